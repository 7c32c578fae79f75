// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: mixed_work MS
 *
 * Spends that much CPU time on everyday work: its own code, the C library's, and system calls.
 */
#include <fcntl.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa))
#define COUNT 200

static SEPARATE int fibonacci(int n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static SEPARATE void format_numbers(char **texts)
{
	for (int i = 0; i < COUNT; i++) {
		texts[i] = malloc(1000);
		snprintf(texts[i], 1000, "%g %d", i * 1.37, fibonacci(i % 12));
	}
}

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static SEPARATE void write_matches(int fd, char **texts)
{
	regex_t pattern;

	regcomp(&pattern, "[0-9]+\\.(1|3)[0-9]* ", REG_EXTENDED);
	for (int i = 0; i < COUNT; i++) {
		char line[strlen(texts[i]) + 1];

		strcpy(line, texts[i]);
		if (regexec(&pattern, line, 0, NULL, 0) == 0 && write(fd, line, sizeof(line)) < 0)
			exit(1);
		free(texts[i]);
	}
	regfree(&pattern);
}

int main(int argc, char **argv)
{
	char *texts[COUNT];
	int fd = open("/dev/null", O_WRONLY);
	clock_t start = clock();

	while (argc == 2 && (clock() - start) / (CLOCKS_PER_SEC / 1000) < atol(argv[1])) {
		format_numbers(texts);
		qsort(texts, COUNT, sizeof(*texts), compare);
		write_matches(fd, texts);
	}
	return argc != 2;
}
