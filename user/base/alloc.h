/* SPDX-License-Identifier: MIT */
/* Allocation that never returns NULL: running out of memory ends the program with a message. */
#ifndef BEE_BASE_ALLOC_H
#define BEE_BASE_ALLOC_H

#include <stdlib.h>

#include "base/util.h"

/* Zeroed. */
void *bee_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
/* The same, for an array that is about to be used from end to end. */
void *bee_alloc_dense(size_t count, size_t size) __attribute__((returns_nonnull));
void *bee_realloc(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
/* The copy is followed by a NUL. */
void *bee_memdup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *bee_strdup(const char *text) __attribute__((returns_nonnull));
char *bee_format(const char *format, ...) BEE_PRINTF(1, 2) __attribute__((returns_nonnull));

/* For memory that a library is about to allocate, and for a write that may go to tmpfs. */
void bee_expect_allocation(size_t bytes);
void bee_expect_write(int fd, size_t bytes);
void bee_out_of_memory(void) __attribute__((noreturn));

/* How the memory budget sees those calls. NULL, as in a profiled program, if there is none. */
extern const struct bee_alloc_guard {
	void (*expect_allocation)(size_t bytes); /* these two may be NULL */
	void (*expect_write)(int fd, size_t bytes);
	void (*fail)(void);
} * bee_alloc_guard;

#define bee_new(type) ((type *)bee_alloc(1, sizeof(type)))

#endif
