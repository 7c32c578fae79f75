// SPDX-License-Identifier: MIT
/* Builds error messages, and prints warnings. */
#include "base/error.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void bee_error_set(struct bee_error *err, int code, bool is_usage, const char *format, ...)
{
	va_list args;

	err->code = code;
	err->is_usage = is_usage;
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
}

void bee_say(const char *format, ...)
{
	char line[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	/* Names come from other users' processes, and must not drive the terminal. */
	for (char *c = line; *c; c++)
		if (iscntrl((unsigned char)*c))
			*c = '?';
	/* On a terminal, a progress line may be in the way. */
	fprintf(stderr, "%s%s: %s\n", isatty(STDERR_FILENO) ? "\033[K" : "",
		program_invocation_short_name, line);
}
