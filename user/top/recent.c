// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps a profile of each recent period, and adds them up. */
#include "top/recent.h"

#include <ctype.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/profile/combine.h"
#include "analysis/profile/merge.h"
#include "analysis/stalls/stalls.h"
#include "analysis/views/health.h"
#include "analysis/views/profile_views.h"
#include "base/budget.h"
#include "base/syscalls.h"
#include "top/clock_text.h"

/* On a very busy machine, the window gets shorter. That also bounds the work of each refresh. */
#define MAX_KEPT_BYTES (64 * BEE_MIB)
#define SHARE_OF_MEMORY 8
/* What a profile takes: at the least, and for each node and sample, with its part of the sum. */
#define LEAST_PERIOD_BYTES (128 * BEE_KIB)
#define BYTES_PER_NODE 128

/* Most stalls cross from one period into the next, so each search covers several. */
#define SEARCHED_S 3
#define MAX_SEARCHED_BYTES (8 * BEE_MIB)

/* A period counts if its middle lies in the window. */
static size_t first_in_window(const struct bee_recent *recent, unsigned int window_s)
{
	const struct bee_recent_period *periods = recent->periods.at;
	size_t first = recent->periods.len - 1;
	uint64_t end_ns = periods[first].end_ns;

	while (first && end_ns - (periods[first - 1].start_ns + periods[first - 1].end_ns) / 2 <
				window_s * BEE_NS_PER_S)
		first--;
	return first;
}

static void forget_oldest(struct bee_recent *recent, size_t count)
{
	struct bee_recent_period *periods = recent->periods.at;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		bee_moment_free(&periods[i].moment);
		bee_budget_count_copy(-(int64_t)periods[i].capture.body_bytes);
		close(periods[i].capture.fd);
	}
	recent->periods.len -= count;
	memmove(periods, periods + count, recent->periods.len * sizeof(*periods));
}

/* Of those in the window, the first from which on they fit in @bytes. The latest always does. */
static size_t first_that_fits(const struct bee_recent *recent, unsigned int window_s,
			      uint64_t bytes)
{
	size_t oldest = first_in_window(recent, window_s), first = recent->periods.len;

	for (uint64_t taken = 0; first > oldest; first--) {
		const struct bee_recent_period *period = &recent->periods.at[first - 1];
		const struct bee_profile *profile = period->moment.profile;

		taken += period->capture.body_bytes + LEAST_PERIOD_BYTES +
			 (profile->nodes.len + profile->samples.len) * BYTES_PER_NODE;
		if (taken > bytes && first < recent->periods.len)
			break;
	}
	return first;
}

static int join_from(const struct bee_recent *recent, size_t first, struct bee_error *err)
{
	int fd = bee_memfd_create("moment", MFD_CLOEXEC), result = fd;

	for (size_t i = first; i < recent->periods.len && result >= 0; i++)
		result = bee_period_copy(&recent->periods.at[i].capture,
					 i + 1 == recent->periods.len, fd);
	if (result >= 0)
		return fd;
	bee_error_set(err, errno, false, "cannot hold the last seconds in memory: %s; free some",
		      strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

int bee_recent_capture(const struct bee_recent *recent, unsigned int window_s,
		       struct bee_error *err)
{
	return join_from(recent, first_in_window(recent, window_s), err);
}

struct search {
	struct bee_timeline *timeline;
	struct bee_stalls *stalls;
	struct bee_stall_list *found;
};

static void add_to_search(void *self, const struct bee_event *event)
{
	bee_stalls_add(((struct search *)self)->stalls, event);
}

static void finish_search(void *self)
{
	struct search *search = self;
	const struct bee_capture *capture = search->timeline->capture;
	uint64_t offset_ns = capture->machine.start_realtime_ns - capture->machine.start_ns;

	bee_stall_list_add(search->found, bee_stalls_list(search->stalls, capture->end_ns),
			   (struct bee_searched_time){ .zero_ns = capture->start_ns,
						       .start_ns = capture->start_ns,
						       .to_realtime_ns = offset_ns });
	bee_stalls_destroy(search->stalls);
}

static int find_stalls(struct bee_recent *recent, const struct bee_timeline_filter *filter,
		       struct bee_error *err)
{
	struct bee_period joined = {
		.fd = join_from(recent, first_that_fits(recent, SEARCHED_S, MAX_SEARCHED_BYTES),
				err)
	};
	struct search search = { .found = &recent->stalls };
	struct bee_views views = { 0 };

	if (joined.fd < 0)
		return -1;
	search.timeline = bee_period_open(&joined, filter, err);
	if (search.timeline) {
		bee_vec_push(&views, bee_health_begin(search.timeline));
		search.stalls = bee_stalls_create(search.timeline, BEE_LATEST_FIRST);
		bee_vec_push(&views, (struct bee_view){ .self = &search,
							.add = add_to_search,
							.finish = finish_search });
		bee_views_replay(&views, search.timeline);
		bee_period_close(search.timeline);
	}
	close(joined.fd);
	return search.timeline ? 0 : -1;
}

static struct bee_recent_period read_period(struct bee_timeline *timeline)
{
	struct bee_recent_period period = { .moment.profile = bee_profile_create(),
					    .start_ns = timeline->start_ns,
					    .end_ns = timeline->end_ns };
	struct bee_view view = bee_moment_view_begin(timeline, &period.moment);

	bee_profile_weigh(timeline, period.moment.profile, true, &view);
	return period;
}

int bee_recent_add(struct bee_recent *recent, const struct bee_period *capture,
		   const struct bee_timeline_filter *filter, struct bee_error *err)
{
	struct bee_timeline *timeline = bee_period_open(capture, filter, err);
	struct bee_recent_period period;

	if (!timeline) {
		close(capture->fd);
		return -1;
	}
	period = read_period(timeline);
	bee_period_close(timeline);
	period.capture = *capture;
	bee_budget_count_copy((int64_t)capture->body_bytes);
	if (capture->nr_dropped && recent->periods.len) {
		period.moment.missed_ns =
			period.start_ns - recent->periods.at[recent->periods.len - 1].end_ns;
		forget_oldest(recent, recent->periods.len);
	}
	recent->missed_ns += period.moment.missed_ns;
	recent->lost_records += period.moment.lost_records;
	bee_vec_push(&recent->periods, period);
	forget_oldest(recent, first_that_fits(recent, BEE_LONGEST_WINDOW_S,
					      BEE_MIN(MAX_KEPT_BYTES,
						      bee_budget_basis() / SHARE_OF_MEMORY)));
	return period.moment.recorded & BEE_RECORDED_SCHED ? find_stalls(recent, filter, err) : 0;
}

/* Notes of one kind differ only in their figures and units. */
static uint32_t kind_of_note(struct bee_intern *kinds, const char *note)
{
	struct bee_buf letters = { 0 };
	uint32_t kind;

	for (; *note; note++)
		if (isalpha((unsigned char)*note) && !strchr("smun", *note))
			bee_buf_add(&letters, note, 1);
	kind = bee_intern(kinds, letters.at, letters.len);
	bee_vec_free(&letters);
	return kind;
}

/* The latest note of each kind, and the time of the period that it is about. */
static void add_notes(const struct bee_recent *recent, size_t first, struct bee_report *report)
{
	struct bee_intern kinds = { 0 };

	for (size_t i = recent->periods.len; i-- > first;) {
		const struct bee_moment *moment = &recent->periods.at[i].moment;

		bee_vec_for_each(note, &moment->profile->report.notes) {
			uint32_t nr_known = bee_intern_last(&kinds);

			if (kind_of_note(&kinds, *note) > nr_known)
				bee_report_note(report, "in the second up to %s: %s",
						bee_clock_text(moment->end_realtime_ns).text,
						*note);
		}
	}
	bee_intern_free(&kinds);
}

static void describe(const struct bee_recent *recent, const struct bee_profile *latest,
		     struct bee_moment *sum)
{
	struct bee_report *report = &sum->profile->report;

	sum->profile->title =
		bee_profile_add_text(sum->profile, bee_profile_text(latest, latest->title));
	sum->profile->filters =
		bee_profile_add_text(sum->profile, bee_profile_text(latest, latest->filters));
	sum->profile->is_title_private = latest->is_title_private;
	/* The other facts are figures of one period. */
	bee_vec_for_each(fact, &latest->report.facts)
		if (fact->unit == BEE_UNIT_TEXT)
			bee_report_text(report, fact->key, fact->title, fact->value.text);
	bee_report_number(report, "duration", "Duration", BEE_UNIT_NS,
			  (double)sum->profile->duration_ns);
	if (recent->lost_records)
		bee_report_note(report, "lost %s records in these seconds, and %s since the start",
				bee_amount(BEE_UNIT_COUNT, (double)sum->lost_records).text,
				bee_amount(BEE_UNIT_COUNT, (double)recent->lost_records).text);
	if (recent->missed_ns)
		bee_report_note(
			report,
			"missed %s since the start, while the screen was stopped or too slow",
			bee_amount(BEE_UNIT_NS, (double)recent->missed_ns).text);
	bee_combine_finish(sum->profile, false);
}

/* What is live in a heap cannot be added up from periods, so no input counts as having had it. */
static void withdraw_heap_views(struct bee_profile *profile)
{
	bee_vec_for_each(view, &profile->views)
		if (view->unit == BEE_UNIT_BYTES || !strcmp(view->counted, "objects"))
			view->nr_inputs = 0;
}

struct bee_moment bee_recent_sum(const struct bee_recent *recent, unsigned int window_s)
{
	const struct bee_recent_period *periods = recent->periods.at;
	const struct bee_moment *latest = &periods[recent->periods.len - 1].moment;
	size_t first = first_in_window(recent, window_s);
	struct bee_moment sum = { .profile = bee_profile_create(),
				  .nr_cpus = latest->nr_cpus,
				  .recorded = latest->recorded,
				  .end_realtime_ns = latest->end_realtime_ns };

	sum.profile->nr_inputs = 1;
	sum.profile->start_realtime_ns = periods[first].moment.profile->start_realtime_ns;
	for (size_t i = first; i < recent->periods.len; i++) {
		const struct bee_moment *part = &periods[i].moment;

		bee_profile_merge(sum.profile, part->profile, 0);
		sum.profile->duration_ns += part->profile->duration_ns;
		sum.lost_records += part->lost_records;
		sum.has_losses |= part->has_losses;
		sum.missed_ns += part->missed_ns;
	}
	sum.profile->shown_view =
		bee_profile_add_view(sum.profile, bee_profile_shown(latest->profile));
	withdraw_heap_views(sum.profile);
	describe(recent, latest->profile, &sum);
	add_notes(recent, first, &sum.profile->report);
	sum.stalls = bee_stall_list_copy(&recent->stalls);
	return sum;
}

void bee_recent_free(struct bee_recent *recent)
{
	forget_oldest(recent, recent->periods.len);
	bee_vec_free(&recent->periods);
	bee_stall_list_free(&recent->stalls);
}
