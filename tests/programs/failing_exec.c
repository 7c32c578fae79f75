// SPDX-License-Identifier: GPL-2.0-or-later
/* Spends its time in an execve that fails, as a search of $PATH does. */
#include <string.h>
#include <time.h>
#include <unistd.h>

static __attribute__((noipa)) void search_path(char **argv)
{
	char path[100] = "/run/", way[4000] = ".";

	/* A short name for a long way to nowhere, so that nearly all the time goes into following it. */
	while (strlen(way) < sizeof(way) - 16)
		strcat(way, "/.");
	unlink("/run/w");
	if (symlink(way, "/run/w") != 0)
		_exit(1);
	for (int i = 0; i < 30; i++)
		strcat(path, "w/");
	strcat(path, "missing");
	while (clock() < CLOCKS_PER_SEC * 7 / 10)
		execv(path, argv);
}

int main(int argc, char **argv)
{
	search_path(argv);
	return 0;
}
