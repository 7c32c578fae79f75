/* SPDX-License-Identifier: MIT */
/* All outside bytes pass through this bounds-checked reader. */
#ifndef BEE_BASE_CURSOR_H
#define BEE_BASE_CURSOR_H

#include <endian.h>
#include <string.h>

#include "base/util.h"

/* Reading past the end gives zeros and sets @failed for good, so one check can cover many reads. */
struct bee_cursor {
	const uint8_t *at, *end;
	bool failed;
};

static inline struct bee_cursor bee_cursor(const void *bytes, size_t size)
{
	const uint8_t *start = bytes;

	return (struct bee_cursor){ start, size ? start + size : start, false };
}

static inline size_t bee_cursor_left(const struct bee_cursor *cur)
{
	return (size_t)(cur->end - cur->at);
}

static inline void bee_cursor_fail(struct bee_cursor *cur)
{
	cur->at = cur->end;
	cur->failed = true;
}

/* NULL if fewer than @size bytes are left. */
static inline const void *bee_take_bytes(struct bee_cursor *cur, uint64_t size)
{
	const uint8_t *bytes = cur->at;

	if (size > bee_cursor_left(cur)) {
		bee_cursor_fail(cur);
		return NULL;
	}
	if (size) /* an empty cursor may be NULL */
		cur->at += size;
	return bytes;
}

/* A little-endian number of up to 8 bytes. */
static BEE_ALWAYS_INLINE uint64_t bee_take_le(struct bee_cursor *cur, size_t size)
{
	const uint8_t *bytes = bee_take_bytes(cur, size);
	uint64_t value = 0;

	if (bytes && __builtin_constant_p(size) && size <= sizeof(value)) {
		memcpy(&value, bytes, size); /* which is then one load */
		return le64toh(value);
	}
	while (bytes && size--)
		value = value << 8 | bytes[size];
	return value;
}

/* Unsigned LEB128. */
static inline uint64_t bee_take_varint(struct bee_cursor *cur)
{
	uint64_t value = 0;

	if (BEE_LIKELY(cur->at != cur->end && *cur->at < 0x80))
		return *cur->at++;
	for (unsigned int shift = 0; cur->at != cur->end && shift < 64; shift += 7) {
		uint8_t byte = *cur->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	bee_cursor_fail(cur);
	return 0;
}

/* Signed LEB128, in two's complement. */
static inline uint64_t bee_take_signed_varint(struct bee_cursor *cur)
{
	size_t before = bee_cursor_left(cur);
	uint64_t value = bee_take_varint(cur);
	size_t bits = 7 * (before - bee_cursor_left(cur));

	return bits && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

/* A NUL-ended string; "" if it has no end. */
static inline const char *bee_take_text(struct bee_cursor *cur)
{
	const uint8_t *nul = cur->at != cur->end ? memchr(cur->at, 0, bee_cursor_left(cur)) : NULL;
	const char *text = (const char *)cur->at;

	if (!nul) {
		bee_cursor_fail(cur);
		return "";
	}
	cur->at = nul + 1;
	return text;
}

#endif
