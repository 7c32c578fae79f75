// SPDX-License-Identifier: GPL-2.0-or-later
/* Inflates steps, checks their records, and adds up their weights. */
#include "history/step_reader.h"

#define RAW_DEFLATE (-15)
/* Far more than any step holds, and little enough that no sum overflows. */
#define MAX_UNITS ((uint64_t)1 << 40)

void bee_step_reader_init(struct bee_step_reader *reader)
{
	*reader = (struct bee_step_reader){ 0 };
	if (inflateInit2(&reader->stream, RAW_DEFLATE) != Z_OK)
		bee_out_of_memory();
	for (size_t kind = BEE_ITEM_TEXT + 1; kind < BEE_NR_ITEMS; kind++)
		(void)bee_vec_slot(&reader->items[kind], 0);
	(void)bee_vec_slot(&reader->texts, 0);
	(void)bee_vec_slot(&reader->depths, 0);
	(void)bee_vec_slot(&reader->weights, 0);
}

void bee_step_reader_free(struct bee_step_reader *reader)
{
	inflateEnd(&reader->stream);
	for (size_t kind = 0; kind < BEE_NR_ITEMS; kind++)
		free(reader->items[kind].at);
	bee_intern_free(&reader->strings);
	free(reader->texts.at);
	free(reader->depths.at);
	free(reader->weights.at);
	free(reader->inflated.at);
}

static bool inflate_step(struct bee_step_reader *reader, struct bee_cursor deflated)
{
	struct bee_buf *out = &reader->inflated;
	z_stream *stream = &reader->stream;

	out->len = 0;
	stream->next_in = (uint8_t *)deflated.at;
	stream->avail_in = (uInt)bee_cursor_left(&deflated);
	do {
		bee_vec_reserve(out, out->len + 4096);
		stream->next_out = out->at + out->len;
		stream->avail_out = (uInt)(out->cap - out->len);

		int code = inflate(stream, Z_SYNC_FLUSH);

		out->len = out->cap - stream->avail_out;
		if ((code != Z_OK && code != Z_BUF_ERROR) ||
		    out->len > BEE_STEP_MAX_INFLATED_BYTES ||
		    stream->total_out > BEE_STEPS_MAX_INFLATED_BYTES)
			return false;
	} while (!stream->avail_out);
	return !stream->avail_in;
}

static uint32_t take_id(const struct bee_step_reader *reader, enum bee_history_record kind,
			uint64_t value, struct bee_cursor *cur)
{
	size_t last = (kind == BEE_ITEM_TEXT ? reader->texts.len : reader->items[kind].len) - 1;

	if (value <= 1)
		return value ? (uint32_t)last : 0;
	if (value - 1 <= last)
		return (uint32_t)(value - 1);
	bee_cursor_fail(cur);
	return 0;
}

/* Fields that an older writer did not know are 0; those of a newer one are passed over. */
static union bee_history_fields take_fields(const struct bee_step_reader *reader,
					    const struct bee_history_schema *schema, uint64_t count,
					    struct bee_cursor *cur)
{
	union bee_history_fields fields = { { 0 } };

	for (uint64_t i = 0; i < count && !cur->failed; i++) {
		uint64_t value = bee_take_varint(cur);

		if (i < schema->nr_ids)
			fields.at[i] = take_id(reader, schema->kinds[i], value, cur);
		else if (i < schema->nr_fields)
			fields.at[i] = (uint32_t)BEE_MIN(value, UINT32_MAX);
	}
	return fields;
}

static bool add_item(struct bee_step_reader *reader, enum bee_history_record kind,
		     const union bee_history_fields *fields)
{
	if (kind == BEE_ITEM_STACK) {
		uint16_t depth = reader->depths.at[fields->stack.caller];

		if (!fields->stack.function || depth >= BEE_STEPS_MAX_DEPTH)
			return false;
		bee_vec_push(&reader->depths, depth + 1);
	}
	if (kind == BEE_ITEM_ROW)
		bee_vec_push(&reader->weights, { .settled_ns = reader->counted_ns });
	bee_vec_push(&reader->items[kind], *fields);
	return true;
}

struct bee_row_weight *bee_step_reader_settle(struct bee_step_reader *reader, uint32_t row)
{
	struct bee_row_weight *weight = &reader->weights.at[row];

	weight->weight +=
		(double)weight->sleepers * (double)(reader->counted_ns - weight->settled_ns);
	weight->settled_ns = reader->counted_ns;
	return weight;
}

static bool take_changes(struct bee_step_reader *reader, enum bee_history_record type,
			 uint64_t count, bool counts, struct bee_cursor *cur)
{
	const union bee_history_fields *rows = reader->items[BEE_ITEM_ROW].at;
	size_t row = 0;

	for (; count >= 2; count -= 2) {
		uint64_t distance = bee_take_varint(cur), value = bee_take_varint(cur);

		if (!distance || distance >= reader->weights.len - row || value >= MAX_UNITS)
			return false;
		row += (size_t)distance;

		double units = value & 1 ? -(double)(value >> 1) - 1 : (double)(value >> 1);
		bool is_cpu = rows[row].row.view == BEE_HISTORY_CPU;

		if (type == BEE_STEP_SLEEPERS)
			bee_step_reader_settle(reader, (uint32_t)row)->sleepers =
				is_cpu ? 0 : (uint32_t)value;
		else if (counts)
			reader->weights.at[row].weight += is_cpu ? units : units * BEE_WAIT_UNIT_NS;
	}
	return !count;
}

static bool take_record(struct bee_step_reader *reader, bool counts, struct bee_cursor *cur)
{
	static const struct bee_history_schema unknown;
	uint64_t type = bee_take_varint(cur), count = bee_take_varint(cur);

	if (type < BEE_NR_ITEMS && ++reader->nr_items > BEE_STEPS_MAX_ITEMS)
		return false;
	if (type == BEE_ITEM_TEXT) {
		const void *bytes = bee_take_bytes(cur, count);

		if (!cur->failed)
			bee_vec_push(&reader->texts,
				     bee_intern(&reader->strings, bytes, (size_t)count));
		return !cur->failed;
	}
	if (type == BEE_STEP_WEIGHTS || type == BEE_STEP_SLEEPERS)
		return take_changes(reader, (enum bee_history_record)type, count, counts, cur);

	const struct bee_history_schema *schema =
		type < BEE_NR_HISTORY_RECORDS ? &bee_history_schemas[type] : &unknown;
	union bee_history_fields fields = take_fields(reader, schema, count, cur);

	if (cur->failed)
		return false;
	if (type < BEE_NR_ITEMS)
		return add_item(reader, (enum bee_history_record)type, &fields);
	if (schema->nr_fields && (counts || type == BEE_STEP_MACHINE))
		reader->on_record(reader->context, (enum bee_history_record)type, &fields);
	return true;
}

bool bee_step_reader_add(struct bee_step_reader *reader, const struct bee_stored_step *step,
			 bool counts)
{
	if (!inflate_step(reader, step->deflated))
		return false;

	struct bee_cursor cur = bee_cursor(reader->inflated.at, reader->inflated.len);

	while (bee_cursor_left(&cur))
		if (!take_record(reader, counts, &cur))
			return false;
	if (counts)
		reader->counted_ns += step->duration_us * BEE_NS_PER_US;
	return !cur.failed;
}
