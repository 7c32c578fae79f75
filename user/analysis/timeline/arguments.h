/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which arguments an output may carry. Outputs get shared, and arguments hold passwords. */
#ifndef BEE_ANALYSIS_TIMELINE_ARGUMENTS_H
#define BEE_ANALYSIS_TIMELINE_ARGUMENTS_H

#include "analysis/timeline/timeline.h"

/* Words with a NUL after each. They belong to the capture. */
struct bee_words {
	const char *first, *end;
};

/* All that the capture knows, which only -I may show. */
struct bee_words bee_recorded_arguments(const struct bee_capture *capture, uint32_t process);

/*
 * For outputs: all of a followed process's arguments, and of any other's just the program. Sets
 * @is_private if it gives away those of a process that beeread did not start.
 */
struct bee_words bee_shown_arguments(struct bee_timeline *timeline, uint32_t process,
				     bool *is_private);

/*
 * What tells a forked process from others of its name, such as "postgres: checkpointer", in
 * @scratch. It is empty unless the process has taken such a title, and its arguments may be shown.
 */
const char *bee_process_title(struct bee_timeline *timeline, uint32_t process, bool *is_private,
			      struct bee_buf *scratch);

/* The words with spaces between them, in @scratch. */
const char *bee_join_words(struct bee_words words, struct bee_buf *scratch);

#endif
