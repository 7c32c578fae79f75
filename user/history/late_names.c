// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads ahead in a history for late names. Few files need any. */
#include "history/late_names.h"

#include "history/step_reader.h"

/* A name is waited for for a minute, and the step that brings it may begin another file. */
#define MAX_LATENESS_NS ((int64_t)(90 * BEE_NS_PER_S))
#define MAX_FILES 16

/* Gives how long its steps last. */
static int64_t load_file(struct bee_late_names *late, const struct bee_history_file *file)
{
	struct bee_buf bytes = { 0 };
	struct bee_cursor cur = bee_survey_load(late->survey, file, &bytes);
	struct bee_step_reader reader;
	struct bee_stored_step step;
	uint64_t duration_ns = 0;

	bee_step_reader_init(&reader);
	while (duration_ns < BEE_STEPS_MAX_SPAN_NS &&
	       bee_stored_step_take(&cur, &step) == BEE_STEP_WHOLE &&
	       bee_step_reader_add(&reader, &step, false))
		duration_ns += step.duration_us * BEE_NS_PER_US;
	bee_vec_for_each(item, &reader.items[BEE_ITEM_LATE_NAME]) {
		uint32_t id = bee_intern_text(
			&late->tickets, bee_step_reader_text(&reader, item->late_name.ticket));
		uint32_t *name = bee_vec_slot(&late->names, id);

		if (id && !*name)
			*name = bee_intern_text(
				&late->texts, bee_step_reader_text(&reader, item->late_name.name));
	}
	bee_step_reader_free(&reader);
	free(bytes.at);
	return (int64_t)duration_ns;
}

static void load(struct bee_late_names *late)
{
	const struct bee_history_folder *folder = &late->survey->folder;
	const struct bee_history_file *first = late->file, *file = first;
	int64_t until_ns = first->start.boottime_ns + load_file(late, first) + MAX_LATENESS_NS;

	for (size_t nr_files = 1; ++file < folder->files.at + folder->files.len;) {
		if (!file->version)
			continue;
		if (!bee_is_same_boot(&file->start, &first->start) ||
		    file->start.boottime_ns > until_ns || ++nr_files > MAX_FILES)
			break;
		load_file(late, file);
	}
	late->are_loaded = true;
}

const char *bee_late_name(struct bee_late_names *late, const char *ticket)
{
	if (!late->are_loaded)
		load(late);

	uint32_t id = bee_intern_find(&late->tickets, ticket, strlen(ticket));

	return id && late->names.at[id] ? bee_intern_get(&late->texts, late->names.at[id]) : NULL;
}

void bee_late_names_free(struct bee_late_names *late)
{
	bee_intern_free(&late->tickets);
	bee_intern_free(&late->texts);
	bee_vec_free(&late->names);
}
