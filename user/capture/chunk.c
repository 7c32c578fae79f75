// SPDX-License-Identifier: MIT
/* Encodes and checks the header of a capture's chunk. */
#include "capture/chunk.h"

#include <zlib.h>

#include "base/cursor.h"

#define CHECKED_BYTES (BEE_CHUNK_HEADER_BYTES - 4)

uint32_t bee_chunk_crc(const void *bytes, size_t size)
{
	return size ? (uint32_t)crc32(0, bytes, (uInt)size) : 0;
}

static uint8_t *put_le(uint8_t *at, uint64_t value, size_t size)
{
	for (; size; size--, value >>= 8)
		*at++ = (uint8_t)value;
	return at;
}

void bee_chunk_encode(const struct bee_chunk *chunk, uint8_t header[BEE_CHUNK_HEADER_BYTES])
{
	uint8_t *at = mempcpy(header, BEE_CHUNK_MAGIC, BEE_CHUNK_MAGIC_BYTES);

	at = put_le(at, chunk->version, 2);
	at = put_le(at, chunk->flags, 2);
	at = put_le(at, chunk->index, 4);
	at = put_le(at, chunk->tables_stored_bytes, 4);
	at = put_le(at, chunk->tables_bytes, 4);
	at = put_le(at, chunk->events_bytes, 4);
	at = put_le(at, chunk->tables_crc, 4);
	at = put_le(at, chunk->events_crc, 4);
	at = put_le(at, chunk->from_ns, 8);
	at = put_le(at, chunk->until_ns, 8);
	put_le(at, bee_chunk_crc(header, CHECKED_BYTES), 4);
}

bool bee_chunk_decode(const uint8_t header[BEE_CHUNK_HEADER_BYTES], struct bee_chunk *out)
{
	struct bee_cursor cur = bee_cursor(header, BEE_CHUNK_HEADER_BYTES);

	if (memcmp(header, BEE_CHUNK_MAGIC, BEE_CHUNK_MAGIC_BYTES) != 0)
		return false;
	bee_take_bytes(&cur, BEE_CHUNK_MAGIC_BYTES);
	out->version = (uint32_t)bee_take_le(&cur, 2);
	out->flags = (uint32_t)bee_take_le(&cur, 2);
	out->index = (uint32_t)bee_take_le(&cur, 4);
	out->tables_stored_bytes = (uint32_t)bee_take_le(&cur, 4);
	out->tables_bytes = (uint32_t)bee_take_le(&cur, 4);
	out->events_bytes = (uint32_t)bee_take_le(&cur, 4);
	out->tables_crc = (uint32_t)bee_take_le(&cur, 4);
	out->events_crc = (uint32_t)bee_take_le(&cur, 4);
	out->from_ns = bee_take_le(&cur, 8);
	out->until_ns = bee_take_le(&cur, 8);
	if (bee_take_le(&cur, 4) != bee_chunk_crc(header, CHECKED_BYTES))
		return false;
	return out->version != BEE_CAPTURE_VERSION ||
	       (out->tables_stored_bytes <= BEE_CHUNK_MAX_PART_BYTES &&
		out->tables_bytes <= BEE_CHUNK_MAX_PART_BYTES &&
		out->events_bytes <= BEE_CHUNK_MAX_PART_BYTES && out->from_ns <= out->until_ns &&
		out->until_ns <= INT64_MAX);
}
