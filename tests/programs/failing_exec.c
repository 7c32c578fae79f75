// SPDX-License-Identifier: GPL-2.0-or-later
/* Spends its time in an execve that fails, as a search of $PATH does. */
#include <string.h>
#include <time.h>
#include <unistd.h>

static __attribute__((noipa)) void search_path(char **argv)
{
	char path[4000] = "/run/";

	/* A long way to nowhere, so that nearly all the time goes into following it. */
	while (strlen(path) < sizeof(path) - 16)
		strcat(path, "./");
	strcat(path, "missing");
	while (clock() < CLOCKS_PER_SEC * 7 / 10)
		for (int i = 0; i < 10; i++)
			execv(path, argv);
}

int main(int argc, char **argv)
{
	search_path(argv);
	return 0;
}
