/* SPDX-License-Identifier: MIT */
/* Small macros and constants that every layer uses. */
#ifndef BEE_BASE_UTIL_H
#define BEE_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BEE_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define BEE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define BEE_ALWAYS_INLINE inline __attribute__((always_inline))
#define BEE_ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define BEE_CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define BEE_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BEE_MAX(a, b) ((a) > (b) ? (a) : (b))
/* Three-way comparison, for qsort(). */
#define BEE_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define BEE_PRINTF(format_arg, first_arg) __attribute__((format(printf, format_arg, first_arg)))

#define BEE_CACHE_LINE_BYTES 64 /* on most CPUs */
#define BEE_KIB ((uint64_t)1024)
#define BEE_MIB (1024 * BEE_KIB)
#define BEE_NS_PER_US ((uint64_t)1000)
#define BEE_NS_PER_MS (1000 * BEE_NS_PER_US)
#define BEE_NS_PER_S (1000 * BEE_NS_PER_MS)

#endif
