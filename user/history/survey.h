/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds which of a history's steps lie in a window, and what lies between them, inflating none. */
#ifndef BEE_HISTORY_SURVEY_H
#define BEE_HISTORY_SURVEY_H

#include "base/clock_window.h"
#include "history/folder.h"

/* Steps in a row, with no gap and on one clock. */
struct bee_stretch {
	struct bee_stamp start;
	int64_t duration_ns;
};

/* The steps of one file that lie in the window. */
struct bee_chosen_steps {
	const struct bee_history_file *file;
	uint32_t first, count;
};

struct bee_survey {
	struct bee_history_folder folder;
	struct bee_stamp end; /* of the newest step in the folder */
	struct bee_clock_window window;
	BEE_VEC(struct bee_chosen_steps) chosen;
	BEE_VEC(struct bee_stretch) stretches; /* of those, in the order of their recording */
	int64_t first_ns, last_ns; /* the earliest and latest of their real times */
	uint64_t recorded_ns;
	size_t nr_damaged; /* files that reach the window, and whose rest cannot be read */
};

/* Fails if it has no step at all. Close @out after a failure too. */
int bee_survey_open(int fd, const char *path, struct bee_error *err, struct bee_survey *out);
/* Chooses the steps that overlap @window, in place of any earlier choice. Fails if none does. */
int bee_survey_choose(struct bee_survey *survey, const struct bee_clock_window *window,
		      struct bee_error *err);
void bee_survey_close(struct bee_survey *survey);

/* Gives a cursor over a file's steps, which is empty if it cannot be read. @bytes holds them. */
struct bee_cursor bee_survey_load(const struct bee_survey *survey,
				  const struct bee_history_file *file, struct bee_buf *bytes);

static inline struct bee_stamp bee_stretch_end(const struct bee_stretch *stretch)
{
	return bee_stamp_after(stretch->start, stretch->duration_ns);
}

/* What came between two stretches. */
struct bee_break {
	bool is_restart; /* of the machine */
	int64_t gap_ns; /* with no record; 0 if none is known */
	int64_t shift_ns; /* by which the clock was set; or 0 */
};

struct bee_break bee_break_between(const struct bee_stretch *earlier,
				   const struct bee_stretch *later);
/* The incident whose timeline has the most of this time; or NULL. @nr_found may be NULL. */
const struct bee_history_file *bee_survey_incident(const struct bee_survey *survey, int64_t from_ns,
						   int64_t until_ns, size_t *nr_found);

#endif
