// SPDX-License-Identifier: MIT
/* Encodes protocol buffer fields. */
#include "base/proto.h"

#include <endian.h>

#include "base/text.h"

void bee_proto_fixed64(struct bee_buf *buf, uint32_t field, uint64_t value)
{
	uint64_t little = htole64(value);

	bee_buf_varint(buf, (uint64_t)field << 3 | BEE_WIRE_FIXED64);
	bee_buf_add(buf, &little, sizeof(little));
}

void bee_proto_double(struct bee_buf *buf, uint32_t field, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	bee_proto_fixed64(buf, field, bits);
}

void bee_proto_text(struct bee_buf *buf, uint32_t field, const char *text)
{
	size_t start = bee_proto_begin(buf, field);

	bee_text_add(buf, text, strlen(text));
	bee_proto_end(buf, start);
}

void bee_proto_end_long(struct bee_buf *buf, size_t start)
{
	uint8_t length[BEE_VARINT_MAX_BYTES];
	size_t size = buf->len - start;
	size_t extra = (size_t)(bee_put_varint(length, size) - length) - 1;

	bee_vec_reserve(buf, buf->len + extra);
	memmove(buf->at + start + extra, buf->at + start, size);
	memcpy(buf->at + start - 1, length, extra + 1);
	buf->len += extra;
}

bool bee_proto_next(struct bee_cursor *message, struct bee_proto_field *field)
{
	uint64_t tag;

	if (!bee_cursor_left(message))
		return false;
	tag = bee_take_varint(message);
	*field = (struct bee_proto_field){ .number = tag >> 3,
					   .has_bytes = (tag & 7) == BEE_WIRE_BYTES };
	if ((tag & 7) == BEE_WIRE_VARINT || field->has_bytes)
		field->value = bee_take_varint(message);
	else if ((tag & 7) == BEE_WIRE_FIXED64 || (tag & 7) == BEE_WIRE_FIXED32)
		field->value = bee_take_le(message, (tag & 7) == BEE_WIRE_FIXED64 ? 8 : 4);
	else
		bee_cursor_fail(message);
	if (field->has_bytes) {
		const void *bytes = bee_take_bytes(message, field->value);

		field->bytes = bee_cursor(bytes, bytes ? (size_t)field->value : 0);
	}
	return !message->failed;
}
