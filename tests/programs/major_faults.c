// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: major_faults ROUNDS FILE...
 *
 * Reads pages that are not in memory from each file in turn, all mapped at one address. The thread
 * has the file's name meanwhile. The last stays mapped: it prints "ready", and reads on in that
 * until standard input ends.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define BYTES 65536

static void read_anew(volatile char *page, int fd)
{
	madvise((void *)page, BYTES, MADV_DONTNEED);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	(void)*page;
}

static int map_and_read(void *place, const char *name)
{
	int fd = open(name, O_RDONLY);

	if (fd < 0 || mmap(place, BYTES, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED)
		err(1, "%s", name);
	prctl(PR_SET_NAME, name);
	read_anew(place, fd);
	prctl(PR_SET_NAME, "between");
	return fd;
}

int main(int argc, char **argv)
{
	void *place = mmap(NULL, BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd;

	if (argc < 3)
		errx(2, "usage: major_faults ROUNDS FILE...");
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
		for (int i = 2; i < argc - 1; i++)
			close(map_and_read(place, argv[i]));
	fd = map_and_read(place, argv[argc - 1]);
	prctl(PR_SET_NAME, argv[argc - 1]);
	puts("ready");
	fflush(stdout);
	while (!poll(&(struct pollfd){ .events = POLLIN }, 1, 50))
		read_anew(place, fd);
	return 0;
}
