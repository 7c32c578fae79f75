// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: hold_memory MIB
 *
 * Fills that much memory, prints a line, and sleeps.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc != 2 || mmap(NULL, (size_t)atoi(argv[1]) << 20, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
		return 1;
	return write(STDOUT_FILENO, "\n", 1) != 1 || pause();
}
