// SPDX-License-Identifier: GPL-2.0-or-later
/* Stores names in a capture, so that it replays without the files that it speaks of. */
#include "analysis/naming/lookup.h"

struct appender {
	const struct bee_capture *capture;
	struct bee_writer *writer;
	uint32_t file; /* in the writer's segment; 0 if not yet defined there */
};

static uint32_t copy_text(const struct appender *appender, uint32_t text)
{
	const struct bee_intern *texts = &appender->capture->texts;

	return bee_writer_bytes(appender->writer, bee_intern_get(texts, text),
				bee_intern_size(texts, text));
}

static void write_name(void *context, const struct bee_found_name *found)
{
	struct appender *appender = context;
	struct bee_writer *writer = appender->writer;
	const struct bee_frame *frame = &appender->capture->frames.at[found->frame];
	struct bee_name_info name = { .line = found->line, .flags = found->flags };
	bool is_new;

	if (!(found->flags & BEE_NAME_INLINED) && bee_writer_is_full(writer)) {
		bee_writer_begin_segment(writer, appender->capture->end_ns);
		appender->file = 0;
	}
	if (!appender->file && frame->file) {
		struct bee_file_info file = appender->capture->files.at[frame->file];

		file.path = copy_text(appender, file.path);
		file.build_id = copy_text(appender, file.build_id);
		appender->file = bee_writer_file(writer, &file);
	}
	name.frame = bee_writer_frame(writer, appender->file, frame->offset, &is_new);
	name.function = bee_writer_text(writer, found->symbol);
	name.source = bee_writer_text(writer, found->source);
	bee_writer_name(writer, &name);
}

/* The capture's names, less those that were only to do until now. Free them. */
static struct bee_name_range *final_names(const struct bee_capture *capture)
{
	struct bee_name_range *ranges = bee_alloc(capture->frame_names.len, sizeof(*ranges));

	for (size_t frame = 0; frame < capture->frame_names.len; frame++) {
		struct bee_name_range range = capture->frame_names.at[frame];

		if (range.count && !(capture->names.at[range.first].flags & BEE_NAME_PROVISIONAL))
			ranges[frame] = range;
	}
	return ranges;
}

void bee_append_names(const struct bee_capture *capture, const struct bee_naming_options *options,
		      bee_held_file_fn *held_file, void *context, struct bee_writer *writer)
{
	struct bee_frame_table table = bee_frame_table_of(capture);
	struct appender appender = { .capture = capture, .writer = writer };
	struct bee_name_lookup lookup = { .found = write_name, .context = &appender };
	struct bee_name_range *ranges = final_names(capture);

	table.frame_names = ranges;
	bee_finder_init(&lookup.finder, &table, options);
	bee_name_lookup_start(&lookup);
	if (lookup.frames.len)
		bee_writer_begin_segment(writer, capture->end_ns);
	for (uint32_t file = 0; file < capture->files.len; file++) {
		struct bee_held_file held = { 0 };

		if (!bee_name_lookup_wants(&lookup, file))
			continue;
		if (file)
			held = held_file(context, capture->files.at[file].serial);
		appender.file = 0;
		bee_name_lookup_file(&lookup, file, &held);
	}
	bee_name_lookup_free(&lookup);
	free(ranges);
}
