// SPDX-License-Identifier: MIT
/* Allocates memory, and ends the program with a message if there is none. */
#include "base/alloc.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/syscalls.h"

#define MIN_POPULATED_BYTES (64 * BEE_KIB)

const struct bee_alloc_guard *bee_alloc_guard;

void bee_expect_allocation(size_t bytes)
{
	if (bee_alloc_guard && bee_alloc_guard->expect_allocation)
		bee_alloc_guard->expect_allocation(bytes);
}

void bee_expect_write(int fd, size_t bytes)
{
	if (bee_alloc_guard && bee_alloc_guard->expect_write)
		bee_alloc_guard->expect_write(fd, bytes);
}

void bee_out_of_memory(void)
{
	if (bee_alloc_guard)
		bee_alloc_guard->fail();
	bee_say("out of memory; free some, or work on a shorter capture");
	exit(EXIT_FAILURE);
}

static void *checked(void *memory)
{
	if (!memory)
		bee_out_of_memory();
	return memory;
}

static size_t total_bytes(size_t count, size_t size)
{
	if (size && count > SIZE_MAX / size)
		bee_out_of_memory();
	return BEE_MAX(count * size, 1);
}

void *bee_alloc(size_t count, size_t size)
{
	size_t bytes = total_bytes(count, size);

	bee_expect_allocation(bytes);
	return checked(calloc(bytes, 1));
}

/* A new page that is read and then written faults twice. This asks for all at once. */
void *bee_alloc_dense(size_t count, size_t size)
{
	char *memory = bee_alloc(count, size);
	int saved_errno = errno;

	/* With no guard we are in a profiled program, whose seccomp filter may not know the call. */
	if (bee_alloc_guard && count * size >= MIN_POPULATED_BYTES) {
		size_t skipped = (uintptr_t)memory % (size_t)getpagesize();

		madvise(memory - skipped, skipped + count * size, MADV_POPULATE_WRITE);
	}
	errno = saved_errno;
	return memory;
}

void *bee_realloc(void *old, size_t count, size_t size)
{
	size_t bytes = total_bytes(count, size);
	size_t held = bee_alloc_guard && old ? malloc_usable_size(old) : 0;

	bee_expect_allocation(bytes - BEE_MIN(bytes, held));
	return checked(realloc(old, bytes));
}

void *bee_memdup(const void *bytes, size_t size)
{
	void *copy = bee_alloc(size + 1, 1);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *bee_strdup(const char *text)
{
	bee_expect_allocation(strlen(text) + 1);
	return checked(strdup(text));
}

char *bee_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);

	int length = vasprintf(&text, format, args);

	va_end(args);
	if (length < 0)
		bee_out_of_memory();
	bee_expect_allocation((size_t)length + 1);
	return text;
}
