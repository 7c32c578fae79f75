/* SPDX-License-Identifier: MIT */
/* Errors travel up to main(), which prints them. Warnings are printed where they arise. */
#ifndef BEE_BASE_ERROR_H
#define BEE_BASE_ERROR_H

#include "base/util.h"

struct bee_error {
	int code; /* an errno value */
	bool is_usage; /* the command line is at fault */
	char text[1024]; /* one line: the object, the cause and the remedy */
};

void bee_error_set(struct bee_error *err, int code, bool is_usage, const char *format, ...)
	BEE_PRINTF(4, 5);

/* Both fill in the error and give -1, so that a failure is one return statement. */
#define bee_fail(err, code, ...) (bee_error_set(err, code, false, __VA_ARGS__), -1)
#define bee_fail_usage(err, ...) (bee_error_set(err, 0, true, __VA_ARGS__), -1)

/* One line on standard error. Control characters in it are shown as '?'. */
void bee_say(const char *format, ...) BEE_PRINTF(1, 2);
#define bee_warn(...) bee_say("warning: " __VA_ARGS__)

#endif
