// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns a step's weights into records, and deflates them. */
#include "history/step_writer.h"

#include "base/deflater.h"
#include "base/intern.h"
#include "base/map.h"

#define MAX_ITEMS 120000
#define MAX_WAITS_OF_KIND 256
#define MAX_TEXT_BYTES BEE_MIB
#define MAX_ONE_TEXT_BYTES (16 * BEE_KIB)
#define MAX_RECORD_BYTES (64 * BEE_MIB)

struct row {
	uint64_t weight; /* in this step */
	int32_t rest_ns; /* what rounding has left over so far */
	uint32_t sleepers; /* as last written */
};

/* An item has one id in memory, and another in the file, once it has been written. */
struct items {
	struct bee_intern table;
	BEE_VEC(uint32_t) file_ids;
	uint32_t last_file_id;
};

struct bee_step_writer {
	struct items items[BEE_NR_ITEMS];
	BEE_VEC(struct row) rows;
	struct bee_map nr_waits; /* by their kind's text */
	struct bee_buf records; /* of this step */
	z_stream stream;
};

struct change {
	uint32_t row; /* in the file */
	uint64_t value;
};

struct changes {
	struct change *at;
	size_t len, cap;
};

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
	for (size_t kind = 0; kind < BEE_NR_ITEMS; kind++) {
		bee_intern_free(&writer->items[kind].table);
		free(writer->items[kind].file_ids.at);
	}
	deflateEnd(&writer->stream);
	bee_map_free(&writer->nr_waits);
	free(writer->rows.at);
	free(writer->records.at);
	free(writer);
}

uint32_t bee_step_text(struct bee_step_writer *writer, const void *bytes, size_t size)
{
	return bee_intern(&writer->items[BEE_ITEM_TEXT].table, bytes,
			  BEE_MIN(size, MAX_ONE_TEXT_BYTES));
}

uint32_t bee_step_item(struct bee_step_writer *writer, enum bee_history_record kind,
		       const union bee_history_fields *fields)
{
	return bee_intern(&writer->items[kind].table, fields,
			  bee_history_schemas[kind].nr_fields * sizeof(uint32_t));
}

uint32_t bee_step_wait(struct bee_step_writer *writer, const char *kind, const char *what)
{
	union bee_history_fields fields = {
		.wait = { .kind = bee_step_text(writer, kind, strlen(kind)),
			  .what = bee_intern_find(&writer->items[BEE_ITEM_TEXT].table, what,
						  strlen(what)) }
	};
	uint32_t id = bee_intern_find(&writer->items[BEE_ITEM_WAIT].table, &fields.wait,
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

static uint32_t file_id(struct bee_step_writer *writer, enum bee_history_record kind, uint32_t id);

/* It calls itself for the items that it needs, at most as deep as a stack is. */
static void write_record(struct bee_step_writer *writer, enum bee_history_record type,
			 const uint32_t *fields)
{
	const struct bee_history_schema *schema = &bee_history_schemas[type];
	uint32_t ids[BEE_MAX_RECORD_FIELDS] = { 0 };

	for (size_t i = 0; i < schema->nr_ids; i++)
		ids[i] = file_id(writer, schema->kinds[i], fields[i]);
	bee_buf_varint(&writer->records, type);
	bee_buf_varint(&writer->records, schema->nr_fields);
	/* Most ids are the newest of their kind, and a run of ones deflates well. */
	for (size_t i = 0; i < schema->nr_ids; i++) {
		bool is_newest = ids[i] == writer->items[schema->kinds[i]].last_file_id;

		bee_buf_varint(&writer->records, !ids[i] ? 0 : is_newest ? 1 : ids[i] + 1);
	}
	for (size_t i = schema->nr_ids; i < schema->nr_fields; i++)
		bee_buf_varint(&writer->records, fields[i]);
}

static uint32_t file_id(struct bee_step_writer *writer, enum bee_history_record kind, uint32_t id)
{
	struct items *items = &writer->items[kind];
	const void *content = bee_intern_get(&items->table, id);

	if (!id || *bee_vec_slot(&items->file_ids, id))
		return id ? items->file_ids.at[id] : 0;
	if (kind == BEE_ITEM_TEXT) {
		bee_buf_varint(&writer->records, kind);
		bee_buf_varint(&writer->records, bee_intern_size(&items->table, id));
		bee_buf_add(&writer->records, content, bee_intern_size(&items->table, id));
	} else {
		write_record(writer, kind, content);
	}
	return items->file_ids.at[id] = ++items->last_file_id;
}

void bee_step_weigh(struct bee_step_writer *writer, uint32_t row, uint64_t weight)
{
	bee_vec_slot(&writer->rows, row)->weight += weight;
}

void bee_step_record(struct bee_step_writer *writer, enum bee_history_record type,
		     const union bee_history_fields *fields)
{
	write_record(writer, type, fields->at);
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
	bee_buf_varint(&writer->records, type);
	bee_buf_varint(&writer->records, 2 * changes->len);
	bee_vec_for_each(change, changes) {
		bee_buf_varint(&writer->records, change->row - last);
		bee_buf_varint(&writer->records, change->value);
		last = change->row;
	}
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

static void write_weights(struct bee_step_writer *writer, uint64_t duration_ns)
{
	struct changes weights = { 0 }, sleeping = { 0 };

	for (uint32_t id = 1; id < writer->rows.len; id++) {
		struct row *row = &writer->rows.at[id];

		if (!row->weight && !row->sleepers)
			continue;

		const struct bee_history_row *about =
			(const void *)writer->items[BEE_ITEM_ROW].table.items.at[id - 1].bytes;
		uint32_t sleepers = 0;
		int64_t units = about->view == BEE_HISTORY_CPU ?
					(int64_t)row->weight :
					split_wait(row, duration_ns, &sleepers);

		if (units)
			bee_vec_push(&weights, { .row = file_id(writer, BEE_ITEM_ROW, id),
						 .value = units < 0 ? (uint64_t)-units * 2 - 1 :
								      (uint64_t)units * 2 });
		if (sleepers != row->sleepers)
			bee_vec_push(&sleeping, { .row = file_id(writer, BEE_ITEM_ROW, id),
						  .value = sleepers });
		row->sleepers = sleepers;
		row->weight = 0;
	}
	write_changes(writer, BEE_STEP_SLEEPERS, &sleeping);
	write_changes(writer, BEE_STEP_WEIGHTS, &weights);
}

void bee_step_end(struct bee_step_writer *writer, uint32_t duration_us, struct bee_buf *out)
{
	struct bee_buf deflated = { 0 };

	write_weights(writer, duration_us * BEE_NS_PER_US);
	/* With no input at all, a second flush in a row would give nothing. */
	if (!writer->records.len)
		bee_buf_add(&writer->records, (uint8_t[]){ BEE_STEP_WEIGHTS, 0 }, 2);
	bee_deflate(&writer->stream, &writer->records, Z_SYNC_FLUSH, &deflated);
	bee_stored_step_add(out, &(struct bee_stored_step){
					 .duration_us = duration_us,
					 .deflated = bee_cursor(deflated.at, deflated.len) });
	free(deflated.at);
	bee_vec_free(&writer->records);
}

bool bee_step_writer_is_full(const struct bee_step_writer *writer)
{
	size_t nr_items = 0;

	for (size_t kind = 0; kind < BEE_NR_ITEMS; kind++)
		nr_items += bee_intern_last(&writer->items[kind].table);
	return nr_items >= MAX_ITEMS ||
	       writer->items[BEE_ITEM_TEXT].table.stored_bytes >= MAX_TEXT_BYTES ||
	       writer->stream.total_in >= MAX_RECORD_BYTES;
}
