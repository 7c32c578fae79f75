// SPDX-License-Identifier: GPL-2.0-or-later
/* Spins for a third of a second with no C library, so that frame pointers reach its entry. x86-64. */
#define SEPARATE __attribute__((noinline, noclone, used))
#define SYS_SETITIMER 38

#ifndef LEAF
#define LEAF leaf
#endif

static volatile long sink;

SEPARATE static void LEAF(void)
{
	volatile char frame[256];

	for (frame[0] = 0;; frame[0]++)
		sink++;
}

SEPARATE static void middle(void)
{
	LEAF();
	sink++;
}

/* The timer's signal ends it. */
SEPARATE static void outer(void)
{
	static const long third_of_a_second[] = { 0, 0, 0, 333333 };
	long result = SYS_SETITIMER;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(1L /* ITIMER_VIRTUAL */), "S"(third_of_a_second), "d"(0L)
			 : "rcx", "r11", "memory");
	middle();
	sink++;
}

__asm__(".text\n.globl _start\n.type _start, @function\n_start:\n.cfi_startproc\n"
	".cfi_undefined rip\nxor %ebp, %ebp\ncall outer\nhlt\n.cfi_endproc\n.size _start, .-_start");
