// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: pingpong ROUNDS
 *
 * Two processes, named "ping" and "pong", pass a byte to and fro through pipes.
 */
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int ping(int to, int from, long rounds)
{
	char ball = 0;

	prctl(PR_SET_NAME, "ping");
	while (rounds-- > 0)
		if (write(to, &ball, 1) != 1 || read(from, &ball, 1) != 1)
			return 1;
	close(to);
	return wait(NULL) < 0;
}

static int pong(int from, int to)
{
	char ball;

	prctl(PR_SET_NAME, "pong");
	while (read(from, &ball, 1) == 1)
		if (write(to, &ball, 1) != 1)
			return 1;
	return 0;
}

int main(int argc, char **argv)
{
	int there[2], back[2];
	pid_t child;

	if (argc != 2 || pipe(there) || pipe(back))
		return 2;
	child = fork();
	if (child)
		return child < 0 || ping(there[1], back[0], strtol(argv[1], NULL, 10));
	close(there[1]);
	return pong(there[0], back[1]);
}
