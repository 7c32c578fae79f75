// SPDX-License-Identifier: MIT
#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

static void *checked(void *memory)
{
	if (memory)
		return memory;
	bee_say("out of memory; free some, or work on a shorter capture");
	exit(EXIT_FAILURE);
}

void *bee_alloc(size_t count, size_t size)
{
	return checked(calloc(BEE_MAX(count, 1), BEE_MAX(size, 1)));
}

void *bee_realloc(void *old, size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes))
		return checked(NULL);
	return checked(realloc(old, BEE_MAX(bytes, 1)));
}

void *bee_memdup(const void *bytes, size_t size)
{
	void *copy = bee_alloc(size + 1, 1);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *bee_strdup(const char *text)
{
	return checked(strdup(text));
}

char *bee_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return checked(text);
}
