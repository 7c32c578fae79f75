/* SPDX-License-Identifier: MIT */
/* Writes and reads protocol buffer fields. Zero values are written like any other. */
#ifndef BEE_BASE_PROTO_H
#define BEE_BASE_PROTO_H

#include "base/buf.h"
#include "base/cursor.h"

enum bee_wire_type {
	BEE_WIRE_VARINT = 0,
	BEE_WIRE_FIXED64 = 1,
	BEE_WIRE_BYTES = 2,
	BEE_WIRE_FIXED32 = 5,
};

/* A field's tag and the number after it: a value or a length. */
static inline void bee_proto_head(struct bee_buf *buf, uint32_t field, enum bee_wire_type type,
				  uint64_t number)
{
	uint8_t *out;

	bee_vec_reserve(buf, buf->len + (size_t)2 * BEE_VARINT_MAX_BYTES);
	out = bee_put_varint(buf->at + buf->len, (uint64_t)field << 3 | type);
	buf->len = (size_t)(bee_put_varint(out, number) - buf->at);
}

/* For uint32, uint64, bool and enum. */
static inline void bee_proto_uint(struct bee_buf *buf, uint32_t field, uint64_t value)
{
	bee_proto_head(buf, field, BEE_WIRE_VARINT, value);
}

/* For int32 and int64: a negative value takes ten bytes. */
static inline void bee_proto_int(struct bee_buf *buf, uint32_t field, int64_t value)
{
	bee_proto_uint(buf, field, (uint64_t)value);
}

/* Also for a finished message, and for a packed array built with bee_buf_varint(). */
static inline void bee_proto_bytes(struct bee_buf *buf, uint32_t field, const void *bytes,
				   size_t size)
{
	bee_proto_head(buf, field, BEE_WIRE_BYTES, size);
	bee_buf_add(buf, bytes, size);
}

void bee_proto_fixed64(struct bee_buf *buf, uint32_t field, uint64_t value);
void bee_proto_double(struct bee_buf *buf, uint32_t field, double value);
/* A string field, which must be UTF-8: other bytes are spelt out, as bee_text_add() does. */
void bee_proto_text(struct bee_buf *buf, uint32_t field, const char *text);

/* Opens a nested message or a packed array. Gives the start that bee_proto_end() closes it by. */
static inline size_t bee_proto_begin(struct bee_buf *buf, uint32_t field)
{
	bee_proto_head(buf, field, BEE_WIRE_BYTES, 0);
	return buf->len;
}

void bee_proto_end_long(struct bee_buf *buf, size_t start);

/* Most messages are short, so one byte was left for the length. A longer one is moved up. */
static inline void bee_proto_end(struct bee_buf *buf, size_t start)
{
	if (buf->len - start < 0x80)
		buf->at[start - 1] = (uint8_t)(buf->len - start);
	else
		bee_proto_end_long(buf, start);
}

struct bee_proto_field {
	uint64_t number, value;
	bool has_bytes;
	struct bee_cursor bytes;
};

/* Reads a message's next field. False at its end, and if it is damaged, which fails the cursor. */
bool bee_proto_next(struct bee_cursor *message, struct bee_proto_field *field);

#endif
