/* SPDX-License-Identifier: MIT */
/* A growable run of bytes. A zeroed one is empty; bee_vec_free() frees it. */
#ifndef BEE_BASE_BUF_H
#define BEE_BASE_BUF_H

#include <string.h>

#include "base/vec.h"

#define BEE_VARINT_MAX_BYTES 10

struct bee_buf {
	uint8_t *at;
	size_t len, cap;
};

/* Writes LEB128 to memory that has room for it, and gives the end. */
static inline uint8_t *bee_put_varint(uint8_t *out, uint64_t value)
{
	for (; BEE_UNLIKELY(value > 0x7f); value >>= 7)
		*out++ = (uint8_t)(value | 0x80);
	*out++ = (uint8_t)value;
	return out;
}

static inline void bee_buf_varint(struct bee_buf *buf, uint64_t value)
{
	bee_vec_reserve(buf, buf->len + BEE_VARINT_MAX_BYTES);
	buf->len = (size_t)(bee_put_varint(buf->at + buf->len, value) - buf->at);
}

static inline void bee_buf_add(struct bee_buf *buf, const void *bytes, size_t size)
{
	if (!size)
		return;
	bee_vec_reserve(buf, buf->len + size);
	memcpy(buf->at + buf->len, bytes, size);
	buf->len += size;
}

static inline void bee_buf_add_text(struct bee_buf *buf, const char *text)
{
	bee_buf_add(buf, text, strlen(text));
}

/* The bytes as a C string, valid until the next change. */
static inline char *bee_buf_text(struct bee_buf *buf)
{
	bee_vec_reserve(buf, buf->len + 1);
	buf->at[buf->len] = 0;
	return (char *)buf->at;
}

#endif
