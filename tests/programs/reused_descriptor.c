// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: reused_descriptor ROUNDS
 *
 * In each round it waits for a lock on a new file, "file-N", under one descriptor number. The file
 * of the round before is gone by then, and may have left its inode's number too. The thread has the
 * file's name meanwhile.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

static void interrupt(int signal)
{
	(void)signal;
}

int main(int argc, char **argv)
{
	struct itimerval often = { { 0, 5000 }, { 0, 5000 } };
	long rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	char name[32];

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	for (long round = 1; round <= rounds; round++) {
		snprintf(name, sizeof(name), "file-%ld", round);
		prctl(PR_SET_NAME, name);

		int held = open(name, O_RDWR | O_CREAT, 0600), wanted = open(name, O_RDWR);

		if (flock(held, LOCK_EX) || flock(wanted, LOCK_EX) == 0)
			return 1;
		close(wanted);
		close(held);
		unlink(name);
	}
	return !rounds;
}
