/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A temporary folder that stands for "/", as a test's state. Include it after cmocka.h. */
#ifndef BEE_TESTS_MADE_UP_ROOT_H
#define BEE_TESTS_MADE_UP_ROOT_H

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"

static void put(void **root, const char *name, const char *text)
{
	char *path = bee_format("%s/%s", (char *)*root, name);

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = 0;
		mkdir(path, 0700);
	}

	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
	fclose(file);
	free(path);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	(void)st, (void)type, (void)walk;
	return remove(path);
}

static int remove_root(void **root)
{
	int result = nftw(*root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

	free(*root);
	return result;
}

#endif
