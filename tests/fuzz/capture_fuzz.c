// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The input is options, and then a capture in which EVENTS_FOLLOW parts each chunk's tables from its
 * events. Such a chunk gets the right sizes and checksums. Any other is left as it is.
 */
#include "capture/chunk.h"
#include "fuzz.h"

#define EVENTS_FOLLOW "\211EVENTS"

static void add_chunk(struct bee_buf *file, struct bee_cursor bytes)
{
	struct bee_cursor events = bytes, tables = fuzz_take_until(&events, EVENTS_FOLLOW);
	bool is_parted = tables.end != bytes.end;
	struct bee_chunk chunk = { 0 };
	uint8_t header[BEE_CHUNK_HEADER_BYTES] = BEE_CHUNK_MAGIC;
	size_t nr_fields_bytes = sizeof(header) - BEE_CHUNK_MAGIC_BYTES;
	const void *fields = bee_take_bytes(&tables, nr_fields_bytes);

	if (!is_parted || !fields) {
		bee_buf_add_text(file, BEE_CHUNK_MAGIC);
		bee_buf_add(file, bytes.at, bee_cursor_left(&bytes));
		return;
	}
	memcpy(header + BEE_CHUNK_MAGIC_BYTES, fields, nr_fields_bytes);
	/* It fills in the fields before it finds the checksum wrong. */
	bee_chunk_decode(header, &chunk);
	chunk.tables_stored_bytes = (uint32_t)bee_cursor_left(&tables);
	chunk.tables_crc = bee_chunk_crc(tables.at, chunk.tables_stored_bytes);
	chunk.events_bytes = (uint32_t)bee_cursor_left(&events);
	chunk.events_crc = bee_chunk_crc(events.at, chunk.events_bytes);
	bee_chunk_encode(&chunk, header);
	bee_buf_add(file, header, sizeof(header));
	bee_buf_add(file, tables.at, chunk.tables_stored_bytes);
	bee_buf_add(file, events.at, chunk.events_bytes);
}

static int make_file(struct bee_cursor bytes)
{
	struct bee_buf file = { 0 };
	int fd;

	fuzz_take_until(&bytes, BEE_CHUNK_MAGIC);
	while (bee_cursor_left(&bytes))
		add_chunk(&file, fuzz_take_until(&bytes, BEE_CHUNK_MAGIC));
	fd = file.len ? fuzz_file(bee_cursor(file.at, file.len)) : -1;
	free(file.at);
	return fd;
}

void fuzz_one(struct bee_cursor input)
{
	fuzz_replay(input, make_file);
}
