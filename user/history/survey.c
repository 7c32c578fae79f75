// SPDX-License-Identifier: GPL-2.0-or-later
/* Walks the headers of the steps in the files that may reach a window. */
#include "history/survey.h"

#include <errno.h>

#include "base/io.h"

/* Steps end on whole seconds only to within a little, which must not bring in the next one. */
#define LEAST_OVERLAP_NS ((int64_t)(20 * BEE_NS_PER_MS))

struct bee_cursor bee_survey_load(const struct bee_survey *survey,
				  const struct bee_history_file *file, struct bee_buf *bytes)
{
	if (file->bytes > BEE_STEPS_MAX_FILE_BYTES ||
	    bee_read_file(survey->folder.fd, file->name, BEE_STEPS_MAX_FILE_BYTES, bytes) < 0 ||
	    bytes->len < BEE_STEPS_HEADER_BYTES)
		return bee_cursor(NULL, 0);
	return bee_cursor(bytes->at + BEE_STEPS_HEADER_BYTES, bytes->len - BEE_STEPS_HEADER_BYTES);
}

static enum bee_step_state take_step(struct bee_cursor *cur, int64_t elapsed_ns,
				     int64_t *duration_ns)
{
	struct bee_stored_step step;
	enum bee_step_state state = bee_stored_step_take(cur, &step);

	*duration_ns = (int64_t)(step.duration_us * BEE_NS_PER_US);
	return state == BEE_STEP_WHOLE &&
			       elapsed_ns + *duration_ns > (int64_t)BEE_STEPS_MAX_SPAN_NS ?
		       BEE_STEP_DAMAGED :
		       state;
}

static bool find_end(struct bee_survey *survey)
{
	struct bee_buf bytes = { 0 };
	int64_t elapsed_ns = 0, duration_ns;

	for (size_t i = survey->folder.files.len; i-- && !elapsed_ns;) {
		const struct bee_history_file *file = &survey->folder.files.at[i];

		if (!file->version)
			continue;

		struct bee_cursor cur = bee_survey_load(survey, file, &bytes);

		while (take_step(&cur, elapsed_ns, &duration_ns) == BEE_STEP_WHOLE)
			elapsed_ns += duration_ns;
		survey->end = bee_stamp_after(file->start, elapsed_ns);
	}
	free(bytes.at);
	return elapsed_ns;
}

int bee_survey_open(int fd, const char *path, struct bee_error *err, struct bee_survey *out)
{
	*out = (struct bee_survey){ 0 };
	if (bee_history_folder_open(fd, path, err, &out->folder) < 0)
		return -1;
	if (!find_end(out))
		return bee_fail(
			err, ENODATA,
			"%s holds no step yet; a recording writes its first within 10 s, so ask again then",
			path);
	return 0;
}

void bee_survey_close(struct bee_survey *survey)
{
	bee_history_folder_close(&survey->folder);
	bee_vec_free(&survey->chosen);
	bee_vec_free(&survey->stretches);
}

/* How long after @stamp the bound lies. "The boot" is the last, and all others came before it. */
static int64_t time_to(const struct bee_survey *survey, struct bee_bound bound,
		       const struct bee_stamp *stamp)
{
	if (!bound.is_from_boot)
		return bound.ns - stamp->realtime_ns;
	return bee_is_same_boot(stamp, &survey->end) ? bound.ns - stamp->boottime_ns : INT64_MAX;
}

static bool overlaps(const struct bee_survey *survey, const struct bee_stamp *start,
		     int64_t duration_ns)
{
	const struct bee_clock_window *window = &survey->window;
	int64_t from_ns = window->since.is_set ? time_to(survey, window->since, start) : 0;
	int64_t until_ns = window->until.is_set ? time_to(survey, window->until, start) :
						  duration_ns;

	if (from_ns >= duration_ns || until_ns <= BEE_MAX(from_ns, 0))
		return false;

	int64_t overlap_ns = BEE_MIN(until_ns, duration_ns) - BEE_MAX(from_ns, 0);

	return overlap_ns >= LEAST_OVERLAP_NS || overlap_ns == duration_ns ||
	       (window->since.is_set && window->until.is_set && from_ns >= 0 &&
		until_ns <= duration_ns);
}

static bool is_slight(int64_t ns)
{
	return ns <= BEE_CLOCK_SLACK_NS && ns >= -BEE_CLOCK_SLACK_NS;
}

struct bee_break bee_break_between(const struct bee_stretch *earlier,
				   const struct bee_stretch *later)
{
	struct bee_stamp end = bee_stretch_end(earlier);
	int64_t by_clock_ns = later->start.realtime_ns - end.realtime_ns;
	int64_t gap_ns = later->start.boottime_ns - end.boottime_ns;

	if (!bee_is_same_boot(&end, &later->start))
		return (struct bee_break){ .is_restart = true,
					   .gap_ns = BEE_MAX(by_clock_ns, 0),
					   .shift_ns = BEE_MIN(by_clock_ns, 0) };
	return (struct bee_break){ .gap_ns = gap_ns > LEAST_OVERLAP_NS ? gap_ns : 0,
				   .shift_ns = is_slight(by_clock_ns - gap_ns) ?
						       0 :
						       by_clock_ns - gap_ns };
}

static void add_stretch(struct bee_survey *survey, struct bee_stretch added)
{
	struct bee_stretch *last =
		survey->stretches.len ? &survey->stretches.at[survey->stretches.len - 1] : NULL;
	struct bee_break between = last ? bee_break_between(last, &added) : (struct bee_break){ 0 };

	survey->first_ns = BEE_MIN(survey->first_ns, added.start.realtime_ns);
	survey->last_ns = BEE_MAX(survey->last_ns, bee_stretch_end(&added).realtime_ns);
	survey->recorded_ns += (uint64_t)added.duration_ns;
	if (last && !between.is_restart && !between.gap_ns && !between.shift_ns)
		last->duration_ns += added.duration_ns;
	else
		bee_vec_push(&survey->stretches, added);
}

static void survey_file(struct bee_survey *survey, const struct bee_history_file *file,
			struct bee_buf *bytes)
{
	struct bee_cursor cur = bee_survey_load(survey, file, bytes);
	struct bee_chosen_steps chosen = { .file = file };
	struct bee_stretch stretch = { 0 };
	int64_t elapsed_ns = 0, duration_ns;
	enum bee_step_state state;

	for (uint32_t index = 0;
	     (state = take_step(&cur, elapsed_ns, &duration_ns)) == BEE_STEP_WHOLE;
	     index++, elapsed_ns += duration_ns) {
		struct bee_stamp start = bee_stamp_after(file->start, elapsed_ns);

		if (!overlaps(survey, &start, duration_ns))
			continue;
		if (!chosen.count++) {
			chosen.first = index;
			stretch.start = start;
		}
		stretch.duration_ns += duration_ns;
	}

	struct bee_stamp end = bee_stamp_after(file->start, elapsed_ns);

	survey->nr_damaged +=
		(state == BEE_STEP_DAMAGED || file->bytes > BEE_STEPS_MAX_FILE_BYTES) &&
		overlaps(survey, &end, (int64_t)BEE_STEPS_MAX_SPAN_NS - elapsed_ns);
	if (!chosen.count)
		return;
	bee_vec_push(&survey->chosen, chosen);
	add_stretch(survey, stretch);
}

static int fail_nothing(const struct bee_survey *survey, struct bee_error *err)
{
	const struct bee_history_file *oldest = survey->folder.files.at;

	while (!oldest->version)
		oldest++;
	return bee_fail(
		err, ERANGE,
		"%s has no record of that time; it reaches from %s, and -I lists its gaps",
		survey->folder.path,
		bee_date_range_text(oldest->start.realtime_ns, survey->end.realtime_ns).text);
}

int bee_survey_choose(struct bee_survey *survey, const struct bee_clock_window *window,
		      struct bee_error *err)
{
	struct bee_buf bytes = { 0 };

	survey->window = *window;
	survey->chosen.len = survey->stretches.len = survey->nr_damaged = 0;
	survey->first_ns = INT64_MAX;
	survey->last_ns = survey->recorded_ns = 0;
	bee_vec_for_each(file, &survey->folder.files) {
		if (file->is_incident || !overlaps(survey, &file->start, BEE_STEPS_MAX_SPAN_NS))
			continue;
		if (file->version)
			survey_file(survey, file, &bytes);
		else
			survey->nr_damaged += file->bytes > BEE_STEPS_HEADER_BYTES;
	}
	free(bytes.at);
	return survey->chosen.len ? 0 : fail_nothing(survey, err);
}

const struct bee_history_file *bee_survey_incident(const struct bee_survey *survey, int64_t from_ns,
						   int64_t until_ns, size_t *nr_found)
{
	const struct bee_history_file *best = NULL;
	int64_t best_ns = 0;

	bee_vec_for_each(file, &survey->folder.files) {
		int64_t end_ns = file->start.realtime_ns + (int64_t)file->duration_ns;
		int64_t overlap_ns =
			BEE_MIN(until_ns, end_ns) - BEE_MAX(from_ns, file->start.realtime_ns);

		if (!file->is_incident ||
		    overlap_ns < BEE_MIN(LEAST_OVERLAP_NS, until_ns - from_ns))
			continue;
		if (nr_found)
			++*nr_found;
		if (overlap_ns >= best_ns) {
			best = file;
			best_ns = overlap_ns;
		}
	}
	return best;
}
