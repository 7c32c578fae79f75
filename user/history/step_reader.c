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
	bee_callees_free(&reader->callees);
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

/* A record's fields follow one after the other, each for all of its items. */
struct record {
	enum bee_history_record type;
	size_t nr_fields, count;
};

static uint32_t last_id(const struct bee_step_reader *reader, enum bee_history_record kind)
{
	return (uint32_t)(kind == BEE_ITEM_TEXT ? reader->texts.len : reader->items[kind].len) - 1;
}

static void skip_numbers(struct bee_cursor *cur, size_t count)
{
	while (count--)
		bee_take_varint(cur);
}

static void take_field(struct bee_step_reader *reader, const struct record *record, size_t field,
		       struct bee_cursor *cur, union bee_history_fields *items)
{
	const struct bee_history_schema *schema = &bee_history_schemas[record->type];
	uint32_t limit = field < schema->nr_ids ? last_id(reader, schema->kinds[field]) :
						  UINT32_MAX;
	struct bee_field_coder coder = { .coding = schema->codings[field],
					 .callees = &reader->callees };

	for (size_t i = 0; i < record->count && !cur->failed; i++) {
		if (coder.coding == BEE_AS_ELDER) {
			coder.id = (uint32_t)(&items[i] - reader->items[record->type].at);
			limit = coder.id - 1;
		} else if (coder.coding == BEE_AS_CALLEE) {
			coder.caller = reader->items[BEE_ITEM_STACK]
					       .at[items[i].stack.caller]
					       .stack.function;
		}

		uint32_t value = bee_field_decode(&coder, bee_take_varint(cur));

		if (value > limit)
			bee_cursor_fail(cur);
		else
			items[i].at[field] = value;
	}
}

/* Fields that an older writer did not know stay 0; those of a newer one are passed over. */
static void take_fields(struct bee_step_reader *reader, const struct record *record,
			struct bee_cursor *cur, union bee_history_fields *items)
{
	size_t nr_known = BEE_MIN(record->nr_fields, bee_history_schemas[record->type].nr_fields);

	for (size_t field = 0; field < nr_known; field++)
		take_field(reader, record, field, cur, items);
	skip_numbers(cur, (record->nr_fields - nr_known) * record->count);
}

static bool check_stack(struct bee_step_reader *reader, const struct bee_history_stack *stack)
{
	uint16_t depth = reader->depths.at[stack->caller];

	bee_vec_push(&reader->depths, depth + 1);
	return stack->function && depth < BEE_STEPS_MAX_DEPTH;
}

static bool take_items(struct bee_step_reader *reader, const struct record *record,
		       struct bee_cursor *cur)
{
	size_t first = reader->items[record->type].len;

	if ((reader->nr_items += record->count) > BEE_STEPS_MAX_ITEMS)
		return false;
	(void)bee_vec_slot(&reader->items[record->type], first + record->count - 1);

	union bee_history_fields *items = reader->items[record->type].at + first;

	take_fields(reader, record, cur, items);
	for (size_t i = 0; i < record->count && !cur->failed; i++) {
		if (record->type == BEE_ITEM_STACK && !check_stack(reader, &items[i].stack))
			bee_cursor_fail(cur);
		if (record->type == BEE_ITEM_ROW)
			bee_vec_push(&reader->weights, { .settled_ns = reader->counted_ns });
	}
	if (cur->failed)
		reader->items[record->type].len = first;
	return !cur->failed;
}

struct bee_row_weight *bee_step_reader_settle(struct bee_step_reader *reader, uint32_t row)
{
	struct bee_row_weight *weight = &reader->weights.at[row];

	weight->weight +=
		(double)weight->sleepers * (double)(reader->counted_ns - weight->settled_ns);
	weight->settled_ns = reader->counted_ns;
	return weight;
}

static bool take_changes(struct bee_step_reader *reader, const struct record *record, bool counts,
			 struct bee_cursor *cur)
{
	const union bee_history_fields *rows = reader->items[BEE_ITEM_ROW].at;
	struct bee_cursor distances = *cur;
	size_t row = 0;

	if (record->nr_fields < 2)
		return false;
	skip_numbers(cur, record->count);
	for (size_t i = 0; i < record->count; i++) {
		uint64_t distance = bee_take_varint(&distances), value = bee_take_varint(cur);

		if (!distance || distance >= reader->weights.len - row || value >= MAX_UNITS)
			return false;
		row += (size_t)distance;

		double units = (double)bee_unzigzag(value);
		bool is_cpu = rows[row].row.view == BEE_HISTORY_CPU;

		if (record->type == BEE_STEP_SLEEPERS)
			bee_step_reader_settle(reader, (uint32_t)row)->sleepers =
				is_cpu ? 0 : (uint32_t)value;
		else if (counts)
			reader->weights.at[row].weight += is_cpu ? units : units * BEE_WAIT_UNIT_NS;
	}
	skip_numbers(cur, (record->nr_fields - 2) * record->count);
	return true;
}

static bool take_text(struct bee_step_reader *reader, struct bee_cursor *cur)
{
	uint64_t size = bee_take_varint(cur);
	const void *bytes = bee_take_bytes(cur, size);

	if (cur->failed || ++reader->nr_items > BEE_STEPS_MAX_ITEMS)
		return false;
	bee_vec_push(&reader->texts, bee_intern(&reader->strings, bytes, (size_t)size));
	return true;
}

static bool take_record(struct bee_step_reader *reader, bool counts, struct bee_cursor *cur)
{
	uint64_t type = bee_take_varint(cur);

	if (type == BEE_ITEM_TEXT)
		return take_text(reader, cur);

	uint64_t nr_fields = bee_take_varint(cur), count = bee_take_varint(cur);
	struct record record = { .type = (enum bee_history_record)BEE_MIN(type,
									  BEE_NR_HISTORY_RECORDS),
				 .nr_fields = (size_t)nr_fields,
				 .count = (size_t)count };
	union bee_history_fields fields = { { 0 } };

	if (!nr_fields || count > bee_cursor_left(cur) / nr_fields)
		return false;
	if (type < BEE_NR_ITEMS)
		return take_items(reader, &record, cur);
	if (type == BEE_STEP_WEIGHTS || type == BEE_STEP_SLEEPERS)
		return take_changes(reader, &record, counts, cur);
	if (type >= BEE_NR_HISTORY_RECORDS || !bee_history_schemas[type].nr_fields) {
		skip_numbers(cur, record.nr_fields * record.count);
		return true;
	}
	if (count != 1)
		return false;
	take_fields(reader, &record, cur, &fields);
	if (!cur->failed && reader->on_record && (counts || type == BEE_STEP_MACHINE))
		reader->on_record(reader->context, record.type, &fields);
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
