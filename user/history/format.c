// SPDX-License-Identifier: GPL-2.0-or-later
/* Encodes and checks the headers of a file of steps, and of each step in it. */
#include "history/format.h"

#include "capture/chunk.h"

#define MAGIC "\211BEH\r\n\032\n"
#define MAGIC_BYTES 8
#define CRC_BYTES 4
#define SYNC_FLUSH "\0\0\377\377"
#define SYNC_FLUSH_BYTES 4
/* About the year 2200. Sums and differences of such times cannot overflow. */
#define MAX_TIME_NS ((uint64_t)7200000000 * BEE_NS_PER_S)
#define MAX_BOOTTIME_NS (MAX_TIME_NS / 8)

#define TEXT BEE_ITEM_TEXT
#define ID BEE_AS_ID
#define CHANGE BEE_AS_CHANGE

const struct bee_history_schema bee_history_schemas[BEE_NR_HISTORY_RECORDS] = {
	[BEE_ITEM_FILE] = { 4, 2, { TEXT, TEXT }, { ID, ID } },
	[BEE_ITEM_FUNCTION] = { 5, 4, { BEE_ITEM_FILE, TEXT, TEXT, TEXT }, { ID, ID, ID, ID } },
	[BEE_ITEM_STACK] = { 2,
			     2,
			     { BEE_ITEM_STACK, BEE_ITEM_FUNCTION },
			     { BEE_AS_ELDER, BEE_AS_CALLEE } },
	[BEE_ITEM_PROCESS] = { 5,
			       3,
			       { BEE_ITEM_PROCESS, TEXT, TEXT },
			       { BEE_AS_ELDER, ID, ID, CHANGE } },
	[BEE_ITEM_THREAD] = { 3, 2, { BEE_ITEM_PROCESS, TEXT }, { CHANGE, ID } },
	[BEE_ITEM_WAIT] = { 2, 2, { TEXT, TEXT }, { ID, ID } },
	[BEE_ITEM_ROW] = { 4,
			   3,
			   { BEE_ITEM_THREAD, BEE_ITEM_STACK, BEE_ITEM_WAIT },
			   { CHANGE, CHANGE, ID } },
	[BEE_ITEM_LATE_NAME] = { 2, 2, { TEXT, TEXT }, { ID, ID } },
	[BEE_STEP_MACHINE] = { 7, 3, { TEXT, TEXT, TEXT } },
	[BEE_STEP_STACKS] = { 2 },
	[BEE_STEP_LOSS] = { 2 },
	[BEE_STEP_NOTE] = { 1, 1, { TEXT } },
	[BEE_STEP_TRIGGER] = { 5, 2, { BEE_ITEM_THREAD, TEXT } },
};

static void add_le(struct bee_buf *out, uint64_t value, size_t size)
{
	for (; size; size--, value >>= 8)
		bee_vec_push(out, (uint8_t)value);
}

static void add_crc(struct bee_buf *out, size_t start)
{
	add_le(out, bee_chunk_crc(out->at + start, out->len - start), CRC_BYTES);
}

static bool take_crc(struct bee_cursor *cur, const uint8_t *start)
{
	size_t size = (size_t)(cur->at - start);

	return bee_take_le(cur, CRC_BYTES) == bee_chunk_crc(start, size) && !cur->failed;
}

void bee_steps_header_add(struct bee_buf *out, const struct bee_stamp *start)
{
	size_t from = out->len;

	bee_buf_add(out, MAGIC, MAGIC_BYTES);
	add_le(out, BEE_HISTORY_VERSION, 4);
	add_le(out, (uint64_t)start->realtime_ns, 8);
	add_le(out, (uint64_t)start->boottime_ns, 8);
	bee_buf_add(out, start->boot_id, BEE_BOOT_ID_BYTES);
	add_crc(out, from);
}

uint32_t bee_steps_header_take(struct bee_cursor *cur, struct bee_stamp *start)
{
	const uint8_t *magic = bee_take_bytes(cur, MAGIC_BYTES);
	uint32_t version = (uint32_t)bee_take_le(cur, 4);
	uint64_t realtime_ns = bee_take_le(cur, 8), boottime_ns = bee_take_le(cur, 8);
	const void *boot_id = bee_take_bytes(cur, BEE_BOOT_ID_BYTES);

	if (cur->failed || memcmp(magic, MAGIC, MAGIC_BYTES) != 0 || !take_crc(cur, magic))
		return 0;
	if (version != BEE_HISTORY_VERSION)
		return version;
	if (realtime_ns > MAX_TIME_NS || boottime_ns > MAX_BOOTTIME_NS)
		return 0;
	start->realtime_ns = (int64_t)realtime_ns;
	start->boottime_ns = (int64_t)boottime_ns;
	memcpy(start->boot_id, boot_id, BEE_BOOT_ID_BYTES);
	return version;
}

void bee_stored_step_add(struct bee_buf *out, const struct bee_stored_step *step)
{
	size_t from = out->len;

	add_le(out, bee_cursor_left(&step->deflated), 4);
	add_le(out, step->duration_us, 4);
	bee_buf_add(out, step->deflated.at, bee_cursor_left(&step->deflated));
	add_crc(out, from);
}

/* A step that was cut short lacks its ending. One that has it has a wrong size. */
static bool holds_an_ending(const uint8_t *bytes, size_t size)
{
	return size > BEE_STEP_HEADER_BYTES &&
	       memmem(bytes + BEE_STEP_HEADER_BYTES - CRC_BYTES, size - BEE_STEP_HEADER_BYTES,
		      SYNC_FLUSH, SYNC_FLUSH_BYTES);
}

enum bee_step_state bee_stored_step_take(struct bee_cursor *cur, struct bee_stored_step *out)
{
	const uint8_t *start = cur->at;
	size_t left = bee_cursor_left(cur);
	uint64_t size = bee_take_le(cur, 4);

	out->duration_us = (uint32_t)bee_take_le(cur, 4);

	const void *bytes = bee_take_bytes(cur, size);

	if (take_crc(cur, start) && size && out->duration_us) {
		out->deflated = bee_cursor(bytes, (size_t)size);
		return BEE_STEP_WHOLE;
	}
	if (cur->failed && holds_an_ending(start, left))
		return BEE_STEP_DAMAGED;
	/* A power cut can leave a file longer than what reached the disk, with zeros for the rest. */
	while (bee_cursor_left(cur))
		if (bee_take_le(cur, 1))
			return BEE_STEP_DAMAGED;
	return BEE_STEP_NONE;
}
