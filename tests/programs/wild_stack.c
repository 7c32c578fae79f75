// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: wild_stack ADDRESS
 *
 * For x86-64. Spins and sleeps for ever, with its stack and frame pointers at that address.
 */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>

int main(int argc, char **argv)
{
	static const struct timespec nap = { 0, 100000000 };

	if (argc != 2)
		return 2;
	asm volatile("mov %0, %%rsp; mov %0, %%rbp\n"
		     "1: mov $500000, %%ecx\n"
		     "2: dec %%ecx; jnz 2b\n"
		     "mov %1, %%eax; syscall; jmp 1b"
		     :
		     : "b"(strtoull(argv[1], NULL, 0)), "i"(SYS_nanosleep), "D"(&nap), "S"(0L));
}
