// SPDX-License-Identifier: GPL-2.0-or-later
/* Numbers a step's new items, so that most of their fields differ little, and writes them. */
#include "history/step_items.h"

struct sorted_row {
	uint64_t key;
	uint32_t id;
	const struct bee_history_row *row;
};

void bee_step_items_forget(struct bee_step_items *items, enum bee_history_record kind)
{
	bee_intern_free(&items->tables[kind].contents);
	bee_vec_free(&items->tables[kind].file_ids);
	bee_vec_free(&items->tables[kind].unwritten);
}

void bee_step_items_free(struct bee_step_items *items)
{
	for (enum bee_history_record kind = 0; kind < BEE_NR_ITEMS; kind++)
		bee_step_items_forget(items, kind);
	bee_callees_free(&items->callees);
}

static uint32_t file_id(const struct bee_step_items *items, enum bee_history_record kind,
			uint32_t id)
{
	return id < items->tables[kind].file_ids.len ? items->tables[kind].file_ids.at[id] : 0;
}

/* It calls itself at most as deep as a stack is. */
uint32_t bee_step_items_use(struct bee_step_items *items, enum bee_history_record kind, uint32_t id)
{
	struct bee_item_table *table = &items->tables[kind];

	if (!id || file_id(items, kind, id))
		return file_id(items, kind, id);
	if (bee_history_schemas[kind].codings[0] == BEE_AS_ELDER)
		bee_step_items_use(items, kind, bee_step_items_get(items, kind, id)->at[0]);
	bee_vec_push(&table->unwritten, id);
	return *bee_vec_slot(&table->file_ids, id) = ++table->last_file_id;
}

static int compare_rows(const void *left, const void *right)
{
	const struct sorted_row *a = left, *b = right;

	return BEE_COMPARE(a->key, b->key) ?: BEE_COMPARE(a->id, b->id);
}

/* The longest part of @stack that the file has already. */
static uint32_t known_part(const struct bee_step_items *items, uint32_t stack)
{
	while (stack && !file_id(items, BEE_ITEM_STACK, stack))
		stack = bee_step_items_get(items, BEE_ITEM_STACK, stack)->stack.caller;
	return file_id(items, BEE_ITEM_STACK, stack);
}

void bee_step_items_use_rows(struct bee_step_items *items, const uint32_t *rows, size_t count)
{
	BEE_VEC(struct sorted_row) fresh = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct bee_history_row *row =
			&bee_step_items_get(items, BEE_ITEM_ROW, rows[i])->row;

		if (file_id(items, BEE_ITEM_ROW, rows[i]))
			continue;
		bee_step_items_use(items, BEE_ITEM_THREAD, row->thread);
		bee_vec_push(&fresh,
			     { .key = known_part(items, row->stack), .id = rows[i], .row = row });
	}
	bee_vec_sort(&fresh, compare_rows);
	bee_vec_for_each(each, &fresh) {
		uint32_t thread = file_id(items, BEE_ITEM_THREAD, each->row->thread);

		each->key = bee_pair(each->row->view << 31 | thread,
				     bee_step_items_use(items, BEE_ITEM_STACK, each->row->stack));
	}
	bee_vec_sort(&fresh, compare_rows);
	bee_vec_for_each(each, &fresh)
		bee_step_items_use(items, BEE_ITEM_ROW, each->id);
	free(fresh.at);
}

static void use_what_they_refer_to(struct bee_step_items *items, enum bee_history_record kind)
{
	const struct bee_history_schema *schema = &bee_history_schemas[kind];

	for (size_t field = schema->codings[0] == BEE_AS_ELDER; field < schema->nr_ids; field++)
		bee_vec_for_each(id, &items->tables[kind].unwritten)
			bee_step_items_use(items, schema->kinds[field],
					   bee_step_items_get(items, kind, *id)->at[field]);
}

void bee_record_begin(struct bee_buf *out, enum bee_history_record type, size_t nr_fields,
		      size_t nr_items)
{
	bee_buf_varint(out, type);
	bee_buf_varint(out, nr_fields);
	bee_buf_varint(out, nr_items);
}

static uint32_t function_of(const struct bee_step_items *items, uint32_t stack)
{
	return stack ? file_id(items, BEE_ITEM_FUNCTION,
			       bee_step_items_get(items, BEE_ITEM_STACK, stack)->stack.function) :
		       0;
}

static void write_field(struct bee_step_items *items, enum bee_history_record kind, size_t field,
			struct bee_buf *out)
{
	const struct bee_history_schema *schema = &bee_history_schemas[kind];
	const struct bee_item_table *table = &items->tables[kind];
	struct bee_field_coder coder = { .coding = schema->codings[field],
					 .callees = &items->callees,
					 .first_id = file_id(items, kind, *table->unwritten.at) };

	bee_vec_for_each(id, &table->unwritten) {
		const union bee_history_fields *fields = bee_step_items_get(items, kind, *id);
		uint32_t value = fields->at[field];

		if (field < schema->nr_ids)
			value = file_id(items, schema->kinds[field], value);
		if (coder.coding == BEE_AS_CALLEE)
			coder.caller = function_of(items, fields->stack.caller);
		coder.id = file_id(items, kind, *id);
		bee_buf_varint(out, bee_field_encode(&coder, value));
	}
}

static void write_texts(const struct bee_item_table *table, struct bee_buf *out)
{
	bee_vec_for_each(id, &table->unwritten) {
		size_t size = bee_intern_size(&table->contents, *id);

		bee_buf_varint(out, BEE_ITEM_TEXT);
		bee_buf_varint(out, size);
		bee_buf_add(out, bee_intern_get(&table->contents, *id), size);
	}
}

void bee_step_items_write(struct bee_step_items *items, struct bee_buf *texts,
			  struct bee_buf *others)
{
	for (enum bee_history_record kind = BEE_NR_ITEMS; --kind;)
		use_what_they_refer_to(items, kind);
	write_texts(&items->tables[BEE_ITEM_TEXT], texts);
	for (enum bee_history_record kind = 0; kind < BEE_NR_ITEMS; kind++) {
		size_t nr_fields = bee_history_schemas[kind].nr_fields;
		struct bee_item_table *table = &items->tables[kind];

		if (nr_fields && table->unwritten.len) {
			bee_record_begin(others, kind, nr_fields, table->unwritten.len);
			for (size_t field = 0; field < nr_fields; field++)
				write_field(items, kind, field, others);
		}
		bee_vec_free(&table->unwritten);
	}
}
