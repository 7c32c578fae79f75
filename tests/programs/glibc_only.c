// SPDX-License-Identifier: GPL-2.0-or-later
/* What Debian's static libraries call and musl lacks, so that a test can link them with musl. */
#define _GNU_SOURCE
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void error(int status, int code, const char *format, ...)
{
	fprintf(stderr, "error: %s\n", format);
	abort();
}

int __snprintf_chk(char *out, size_t size, int flag, size_t room, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(out, size, format, arguments);

	va_end(arguments);
	return length;
}

int __vsnprintf_chk(char *out, size_t size, int flag, size_t room, const char *format,
		    va_list arguments)
{
	return vsnprintf(out, size, format, arguments);
}

int __sprintf_chk(char *out, int flag, size_t room, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = vsprintf(out, format, arguments);

	va_end(arguments);
	return length;
}

int __fprintf_chk(FILE *out, int flag, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = vfprintf(out, format, arguments);

	va_end(arguments);
	return length;
}

void *__memcpy_chk(void *out, const void *in, size_t size, size_t room)
{
	return memcpy(out, in, size);
}
