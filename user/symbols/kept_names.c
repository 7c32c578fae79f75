// SPDX-License-Identifier: GPL-2.0-or-later
/* Packs the names of a file's frames into bytes, and unpacks them. */
#include "symbols/kept_names.h"

#include "base/cursor.h"

struct entry {
	uint64_t offset;
	struct bee_place place;
	BEE_VEC(struct bee_source_function) functions;
};

void bee_kept_names_add(struct bee_buf *names, uint64_t offset, const struct bee_place *place)
{
	bee_buf_varint(names, offset);
	bee_buf_varint(names, place->start);
	bee_buf_varint(names, place->lack);
	bee_buf_varint(names, place->nr_functions);
	for (size_t i = 0; i < place->nr_functions; i++) {
		const struct bee_source_function *function = &place->functions[i];

		bee_buf_add(names, function->symbol, strlen(function->symbol) + 1);
		bee_buf_add(names, function->source, strlen(function->source) + 1);
		bee_buf_varint(names, function->line);
	}
}

/* False at the end. */
static bool take_entry(struct bee_cursor *cur, struct entry *entry)
{
	entry->offset = bee_take_varint(cur);
	entry->place.start = bee_take_varint(cur);
	entry->place.lack = (enum bee_lack)(bee_take_varint(cur) % BEE_NR_LACKS);
	entry->place.nr_functions = (size_t)bee_take_varint(cur);
	for (entry->functions.len = 0;
	     entry->functions.len < entry->place.nr_functions && !cur->failed;) {
		const char *symbol = bee_take_text(cur), *source = bee_take_text(cur);

		bee_vec_push(&entry->functions, { .symbol = symbol,
						  .source = source,
						  .line = (uint32_t)bee_take_varint(cur) });
	}
	entry->place.functions = entry->functions.at;
	return !cur->failed;
}

void bee_kept_names_answer(const struct bee_buf *names, const struct bee_place_query *query)
{
	struct bee_cursor cur = bee_cursor(names->at, names->len);
	struct entry entry = { 0 };
	bool has_entry = take_entry(&cur, &entry);

	for (size_t i = 0; i < query->count; i++) {
		uint64_t offset = query->offsets[i];

		while (has_entry && entry.offset < offset)
			has_entry = take_entry(&cur, &entry);
		query->answer(query->context, i,
			      has_entry && entry.offset == offset ?
				      &entry.place :
				      &(struct bee_place){ .start = offset });
	}
	bee_vec_free(&entry.functions);
}
