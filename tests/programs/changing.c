// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * changing MODE MS [PATH...]
 *
 * Spends MS of CPU time in a function that is named when this is built, with -DSPIN=name, while the
 * process changes as MODE says. Builds differ only in that name, so a mix-up shows as a wrong one.
 * Built with -shared, it is also the library that "dlopen" loads.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char **arguments;

static long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static __attribute__((noipa)) void SPIN(long ms)
{
	for (long end = cpu_ms() + ms; cpu_ms() < end;)
		for (volatile int i = 0; i < 50000;)
			i++;
}

void (*const spin)(long ms) = SPIN;

static void *spin_as_told(void *unused)
{
	SPIN(atol(arguments[2]));
	return unused;
}

static void *exec_next(void *unused)
{
	execl(arguments[3], arguments[3], "plain", arguments[2], NULL);
	return unused;
}

/* The thread takes each library's name while it is in there. */
static int load_in_turn(void)
{
	void *first = NULL;

	for (char **path = arguments + 3; *path; path++) {
		void *library = dlopen(*path, RTLD_NOW);
		void (*const *function)(long) = library ? dlsym(library, "spin") : NULL;

		if (!function || (first && first != function))
			return fprintf(stderr, "%s is not at the address of the first\n", *path);
		first = (void *)function;
		prctl(PR_SET_NAME, strrchr(*path, '/') + 1);
		(*function)(atol(arguments[2]));
		dlclose(library);
	}
	return 0;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[1] : "";
	pthread_t thread;

	arguments = argv;
	if (strcmp(mode, "dlopen") == 0)
		return load_in_turn();
	if (strcmp(mode, "fork") == 0 && fork() != 0)
		return wait(NULL) < 0;
	if (strcmp(mode, "delete") == 0 && unlink(argv[0]) != 0)
		return 1;
	if (strcmp(mode, "replace") == 0 && rename(argv[3], argv[0]) != 0)
		return 1;
	if (strcmp(mode, "thread-execs") == 0 && !pthread_create(&thread, NULL, exec_next, NULL))
		return pthread_join(thread, NULL) + 1;
	if (strcmp(mode, "main-exits") == 0 && !pthread_create(&thread, NULL, spin_as_told, NULL))
		pthread_exit(NULL);
	spin_as_told(NULL);
	return 0;
}
