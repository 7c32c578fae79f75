// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns a step's weights into records, and deflates them. */
#include "history/step_writer.h"

#include "base/deflater.h"
#include "history/step_items.h"

/* Names are most of what a file costs, so they last as long as it does. */
#define MAX_LASTING_ITEMS 60000
#define MAX_CALLS 48000
/* The other items are forgotten past this, or past a few times what one step has needed. */
#define USUAL_PASSING_ITEMS 25000
#define MAX_PASSING_ITEMS 120000
#define STEPS_OF_PASSING_ITEMS 3
#define MAX_WRITTEN_ITEMS (BEE_STEPS_MAX_ITEMS / 2)
/* From this size on, texts are worth a block, and so a Huffman code, of their own. */
#define OWN_BLOCK_BYTES 512
#define MAX_WAITS_OF_KIND 256
#define MAX_TEXT_BYTES BEE_MIB
#define MAX_ONE_TEXT_BYTES (16 * BEE_KIB)
#define MAX_RECORD_BYTES (64 * BEE_MIB)

struct row {
	uint64_t weight; /* in this step */
	int32_t rest_ns; /* what rounding has left over so far */
	uint32_t sleepers; /* as last written */
};

struct change {
	uint32_t row;
	uint64_t value;
};

struct changes {
	struct change *at;
	size_t len, cap;
};

struct bee_step_writer {
	struct bee_step_items items;
	BEE_VEC(struct row) rows;
	struct bee_map nr_waits; /* by their kind's text */
	struct bee_buf records; /* about this step */
	struct changes forgotten_sleepers; /* by their rows' ids in the file */
	size_t max_passing_items; /* 0 until a step has ended, and again after forgetting */
	z_stream stream;
};

static const enum bee_history_record passing_kinds[] = { BEE_ITEM_STACK, BEE_ITEM_PROCESS,
							 BEE_ITEM_THREAD, BEE_ITEM_ROW };

struct bee_step_writer *bee_step_writer_create(void)
{
	struct bee_step_writer *writer = bee_new(struct bee_step_writer);

	bee_deflater_init_raw(&writer->stream);
	return writer;
}

void bee_step_writer_destroy(struct bee_step_writer *writer)
{
	if (!writer)
		return;
	bee_step_items_free(&writer->items);
	deflateEnd(&writer->stream);
	bee_map_free(&writer->nr_waits);
	free(writer->rows.at);
	free(writer->forgotten_sleepers.at);
	free(writer->records.at);
	free(writer);
}

uint32_t bee_step_text(struct bee_step_writer *writer, const void *bytes, size_t size)
{
	return bee_intern(&writer->items.tables[BEE_ITEM_TEXT].contents, bytes,
			  BEE_MIN(size, MAX_ONE_TEXT_BYTES));
}

uint32_t bee_step_item(struct bee_step_writer *writer, enum bee_history_record kind,
		       const union bee_history_fields *fields)
{
	return bee_intern(&writer->items.tables[kind].contents, fields,
			  bee_history_schemas[kind].nr_fields * sizeof(uint32_t));
}

uint32_t bee_step_wait(struct bee_step_writer *writer, const char *kind, const char *what)
{
	union bee_history_fields fields = {
		.wait = { .kind = bee_step_text(writer, kind, strlen(kind)),
			  .what = bee_intern_find(&writer->items.tables[BEE_ITEM_TEXT].contents,
						  what, strlen(what)) }
	};
	uint32_t id = bee_intern_find(&writer->items.tables[BEE_ITEM_WAIT].contents, &fields.wait,
				      sizeof(fields.wait));
	uint64_t count = bee_map_get(&writer->nr_waits, fields.wait.kind);

	if (id)
		return id;

	char *text = count < MAX_WAITS_OF_KIND ? bee_strdup(what) :
						 bee_format("[another %s]", kind);

	bee_map_put(&writer->nr_waits, fields.wait.kind, count + 1);
	fields.wait.what = bee_step_text(writer, text, strlen(text));
	free(text);
	return bee_step_item(writer, BEE_ITEM_WAIT, &fields);
}

void bee_step_weigh(struct bee_step_writer *writer, uint32_t row, uint64_t weight)
{
	bee_vec_slot(&writer->rows, row)->weight += weight;
}

void bee_step_record(struct bee_step_writer *writer, enum bee_history_record type,
		     const union bee_history_fields *fields)
{
	const struct bee_history_schema *schema = &bee_history_schemas[type];

	if (type < BEE_NR_ITEMS) {
		bee_step_items_use(&writer->items, type, bee_step_item(writer, type, fields));
		return;
	}
	bee_record_begin(&writer->records, type, schema->nr_fields, 1);
	for (size_t i = 0; i < schema->nr_fields; i++)
		bee_buf_varint(&writer->records,
			       i < schema->nr_ids ?
				       bee_step_items_use(&writer->items, schema->kinds[i],
							  fields->at[i]) :
				       fields->at[i]);
}

static int compare_changes(const void *left, const void *right)
{
	return BEE_COMPARE(((const struct change *)left)->row, ((const struct change *)right)->row);
}

static void write_changes(struct bee_step_writer *writer, enum bee_history_record type,
			  struct changes *changes)
{
	uint32_t last = 0;

	if (!changes->len)
		return;
	bee_vec_sort(changes, compare_changes);
	bee_record_begin(&writer->records, type, 2, changes->len);
	bee_vec_for_each(change, changes) {
		bee_buf_varint(&writer->records, change->row - last);
		last = change->row;
	}
	bee_vec_for_each(change, changes)
		bee_buf_varint(&writer->records, change->value);
	bee_vec_free(changes);
}

/*
 * Most threads sleep through most steps, so a wait is split into a number of such sleepers, which is
 * written only when it changes, and a difference, which this gives.
 */
static int64_t split_wait(struct row *row, uint64_t duration_ns, uint32_t *sleepers)
{
	*sleepers = (uint32_t)((row->weight + duration_ns / 2) / duration_ns);

	int64_t ns = (int64_t)row->weight - (int64_t)(*sleepers * duration_ns) + row->rest_ns;
	int64_t units = (ns + (ns < 0 ? -1 : 1) * (int64_t)(BEE_WAIT_UNIT_NS / 2 - 1)) /
			(int64_t)BEE_WAIT_UNIT_NS;

	row->rest_ns = (int32_t)(ns - units * (int64_t)BEE_WAIT_UNIT_NS);
	return units;
}

static void take_weights(struct bee_step_writer *writer, uint64_t duration_ns,
			 struct changes *weights, struct changes *sleeping)
{
	for (uint32_t id = 1; id < writer->rows.len; id++) {
		struct row *row = &writer->rows.at[id];

		if (!row->weight && !row->sleepers)
			continue;

		uint32_t view = bee_step_items_get(&writer->items, BEE_ITEM_ROW, id)->row.view;
		uint32_t sleepers = 0;
		int64_t units = view == BEE_HISTORY_CPU ? (int64_t)row->weight :
							  split_wait(row, duration_ns, &sleepers);

		if (units)
			bee_vec_push(weights, { .row = id, .value = bee_zigzag(units) });
		if (sleepers != row->sleepers)
			bee_vec_push(sleeping, { .row = id, .value = sleepers });
		row->sleepers = sleepers;
		row->weight = 0;
	}
}

/* Replaces the rows' ids with those in the file. */
static void use_rows(struct bee_step_writer *writer, struct changes *changes)
{
	BEE_VEC(uint32_t) rows = { 0 };

	bee_vec_for_each(change, changes)
		bee_vec_push(&rows, change->row);
	bee_step_items_use_rows(&writer->items, rows.at, rows.len);
	bee_vec_for_each(change, changes)
		change->row = bee_step_items_use(&writer->items, BEE_ITEM_ROW, change->row);
	free(rows.at);
}

static void write_weights(struct bee_step_writer *writer, uint64_t duration_ns)
{
	struct changes weights = { 0 }, sleeping = { 0 };

	take_weights(writer, duration_ns, &weights, &sleeping);
	use_rows(writer, &weights);
	use_rows(writer, &sleeping);
	bee_vec_for_each(change, &writer->forgotten_sleepers)
		bee_vec_push(&sleeping, *change);
	bee_vec_free(&writer->forgotten_sleepers);
	write_changes(writer, BEE_STEP_SLEEPERS, &sleeping);
	write_changes(writer, BEE_STEP_WEIGHTS, &weights);
}

static size_t count_of(const struct bee_step_writer *writer, enum bee_history_record kind)
{
	return bee_intern_last(&writer->items.tables[kind].contents);
}

static size_t nr_passing_items(const struct bee_step_writer *writer)
{
	size_t count = 0;

	for (size_t i = 0; i < BEE_ARRAY_LEN(passing_kinds); i++)
		count += count_of(writer, passing_kinds[i]);
	return count;
}

static void keep_memory_level(struct bee_step_writer *writer)
{
	size_t count = nr_passing_items(writer);

	if (!writer->max_passing_items)
		writer->max_passing_items =
			BEE_MAX(count * STEPS_OF_PASSING_ITEMS, USUAL_PASSING_ITEMS);
	if (count < BEE_MIN(writer->max_passing_items, MAX_PASSING_ITEMS))
		return;
	for (uint32_t id = 1; id < writer->rows.len; id++)
		if (writer->rows.at[id].sleepers)
			bee_vec_push(
				&writer->forgotten_sleepers,
				{ .row = bee_step_items_use(&writer->items, BEE_ITEM_ROW, id) });
	bee_vec_free(&writer->rows);
	for (size_t i = 0; i < BEE_ARRAY_LEN(passing_kinds); i++)
		bee_step_items_forget(&writer->items, passing_kinds[i]);
	writer->max_passing_items = 0;
}

void bee_step_end(struct bee_step_writer *writer, uint32_t duration_us, struct bee_buf *out)
{
	struct bee_buf texts = { 0 }, others = { 0 }, deflated = { 0 };

	write_weights(writer, duration_us * BEE_NS_PER_US);
	/* With no input at all, a second flush in a row would give nothing. */
	if (!writer->records.len)
		bee_record_begin(&writer->records, BEE_STEP_WEIGHTS, 2, 0);
	bee_step_items_write(&writer->items, &texts, &others);
	bee_deflate(&writer->stream, &texts, texts.len >= OWN_BLOCK_BYTES ? Z_BLOCK : Z_NO_FLUSH,
		    &deflated);
	bee_deflate(&writer->stream, &others, Z_NO_FLUSH, &deflated);
	bee_deflate(&writer->stream, &writer->records, Z_SYNC_FLUSH, &deflated);
	bee_stored_step_add(out, &(struct bee_stored_step){
					 .duration_us = duration_us,
					 .deflated = bee_cursor(deflated.at, deflated.len) });
	free(texts.at);
	free(others.at);
	free(deflated.at);
	bee_vec_free(&writer->records);
	keep_memory_level(writer);
}

bool bee_step_is_full(const struct bee_step_writer *writer)
{
	return nr_passing_items(writer) >= MAX_PASSING_ITEMS || bee_step_writer_is_full(writer);
}

bool bee_step_writer_is_full(const struct bee_step_writer *writer)
{
	size_t nr_held = 0, nr_written = 0;

	for (enum bee_history_record kind = 0; kind < BEE_NR_ITEMS; kind++) {
		nr_held += count_of(writer, kind);
		nr_written += writer->items.tables[kind].last_file_id;
	}
	return nr_held - nr_passing_items(writer) >= MAX_LASTING_ITEMS ||
	       writer->items.callees.calls.len >= MAX_CALLS || nr_written >= MAX_WRITTEN_ITEMS ||
	       writer->items.tables[BEE_ITEM_TEXT].contents.stored_bytes >= MAX_TEXT_BYTES ||
	       writer->stream.total_in >= MAX_RECORD_BYTES;
}
