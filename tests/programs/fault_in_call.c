// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: fault_in_call FILE
 *
 * Writes to a pipe from a page of FILE that is not in memory, so that it waits inside write().
 */
#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROUNDS 20

int main(int argc, char **argv)
{
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1, ends[2];
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);

	if (page == MAP_FAILED || pipe(ends) < 0)
		err(1, "cannot set up");
	for (int i = 0; i < ROUNDS; i++) {
		madvise(page, 1, MADV_DONTNEED);
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
		if (write(ends[1], page, 1) != 1)
			err(1, "write");
	}
	return 0;
}
