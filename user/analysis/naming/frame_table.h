/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The frames that are to be named, with their files: a capture's, or an imported profile's. */
#ifndef BEE_ANALYSIS_NAMING_FRAME_TABLE_H
#define BEE_ANALYSIS_NAMING_FRAME_TABLE_H

#include "capture/reader.h"

/* Tables are indexed by id, and entry 0 is zeroed. They are borrowed, and must not grow meanwhile. */
struct bee_frame_table {
	const struct bee_intern *texts;
	const struct bee_file_info *files;
	const struct bee_frame *frames;
	size_t nr_frames;

	/* The names that came with the frames. Both are NULL if none did. */
	const struct bee_name_range *frame_names; /* by frame */
	const struct bee_name_info *names;
};

static inline struct bee_frame_table bee_frame_table_of(const struct bee_capture *capture)
{
	return (struct bee_frame_table){ .texts = &capture->texts,
					 .files = capture->files.at,
					 .frames = capture->frames.at,
					 .nr_frames = capture->frames.len,
					 .frame_names = capture->frame_names.at,
					 .names = capture->names.at };
}

static inline const char *bee_frame_table_text(const struct bee_frame_table *table, uint32_t text)
{
	return bee_intern_get(table->texts, text);
}

/* Empty if the frame came unnamed. */
static inline struct bee_name_range bee_stored_names(const struct bee_frame_table *table,
						     uint32_t frame)
{
	return table->frame_names ? table->frame_names[frame] : (struct bee_name_range){ 0 };
}

#endif
