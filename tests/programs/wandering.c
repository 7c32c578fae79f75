// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: wandering ROUNDS
 *
 * As pingpong, but each wait comes by the next of 256 paths of calls, all with one pc and sp. The
 * memo keeps four of them, so nearly every stack misses it. It rests now and then, to stay under
 * the rate past which the module copies no more stacks.
 */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define TURNS 8
#define ROUNDS_PER_REST 1000

static int from, to;

static int descend(long path, int depth);

static __attribute__((noipa)) int left(long path, int depth)
{
	return descend(path, depth) > 0;
}

static __attribute__((noipa)) int right(long path, int depth)
{
	return descend(path, depth) != 0;
}

static __attribute__((noipa)) int descend(long path, int depth)
{
	char ball = 0;

	if (depth == TURNS)
		return write(to, &ball, 1) == 1 && read(from, &ball, 1) == 1;
	return (path >> depth & 1 ? left : right)(path, depth + 1) != 0;
}

int main(int argc, char **argv)
{
	int there[2], back[2];
	pid_t child;
	char ball;

	if (argc != 2 || pipe(there) || pipe(back) || (child = fork()) < 0)
		return 2;
	from = child ? back[0] : there[0];
	to = child ? there[1] : back[1];
	if (!child && read(from, &ball, 1) != 1)
		return 1;
	for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
		if (child && round % ROUNDS_PER_REST == 0)
			usleep(140000);
		if (!descend(round, 0))
			return 1;
	}
	return child && (write(to, "", 1) != 1 || wait(NULL) < 0);
}
