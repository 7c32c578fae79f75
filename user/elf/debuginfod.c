// SPDX-License-Identifier: GPL-2.0-or-later
#include "elf/debuginfod.h"

#include <limits.h>
#include <stdio.h>

#include "base/alloc.h"

/* A program and not the library, which a static beeread could not load. */
char *bee_debuginfod_fetch(const char *hex_build_id)
{
	char *command = bee_format("exec debuginfod-find debuginfo %s 2>/dev/null", hex_build_id);
	FILE *output = popen(command, "re"); /* NOLINT(cert-env33-c): only hex digits vary */
	char path[PATH_MAX];

	free(command);
	if (!output)
		return NULL;

	bool has_path = fscanf(output, "%4095[^\n]", path) == 1;

	pclose(output);
	return has_path ? bee_strdup(path) : NULL;
}
