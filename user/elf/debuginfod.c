// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs debuginfod-find to fetch a debug file. */
#include "elf/debuginfod.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/children.h"
#include "base/io.h"

/* What the client takes, with its TLS library. It streams the file to its cache. */
#define CLIENT_BYTES (16 * BEE_MIB)

/* A program and not the library, which a static beeread could not load. */
static void __attribute__((noreturn)) become_client(const char *hex_build_id, int output)
{
	dup2(output, STDOUT_FILENO);
	dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
	execlp("debuginfod-find", "debuginfod-find", "debuginfo", hex_build_id, (char *)NULL);
	_exit(EXIT_FAILURE);
}

char *bee_debuginfod_fetch(const char *hex_build_id)
{
	struct bee_buf output = { 0 };
	char *path = NULL;
	int ends[2];

	if (!bee_budget_allows(CLIENT_BYTES) || pipe2(ends, O_CLOEXEC) != 0)
		return NULL;

	pid_t client = bee_child_fork();

	if (client == 0)
		become_client(hex_build_id, ends[1]);
	close(ends[1]);
	if (bee_read_all(ends[0], PATH_MAX, &output) == 0 && output.len)
		path = bee_memdup(output.at, strcspn(bee_buf_text(&output), "\n"));
	close(ends[0]);
	if (client > 0)
		bee_child_wait(client, NULL, 0);
	bee_vec_free(&output);
	return path;
}
