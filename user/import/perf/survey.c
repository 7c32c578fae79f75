// SPDX-License-Identifier: GPL-2.0-or-later
/* Lists the records of perf.data by time, and decides which events give samples and switches. */
#include "import/perf/survey.h"

#include <inttypes.h>

#include "base/radix.h"
#include "record/encode/source.h"

#define MAX_RECORDS 100000000
#define MAX_CPUS BEE_CPU_SET_SIZE
/* For the records of a file without times. What perf read from /proc comes earlier. */
#define UNTIMED_NS 2

static uint64_t time_of(struct bee_perf_survey *survey, const struct bee_perf_attr *attr,
			const struct bee_perf_record *record)
{
	bool is_timed = attr->sample_type & PERF_SAMPLE_TIME && attr->has_sample_id;

	if (record->time_ns)
		return survey->previous_ns = record->time_ns;
	if (record->type == BEE_PERF_SAMPLE ||
	    (record->type == BEE_PERF_COMM && record->comm.is_exec))
		survey->previous_ns = survey->previous_ns ?: UNTIMED_NS;
	return is_timed && record->type != BEE_PERF_SAMPLE &&
			       record->type != BEE_PERF_LOST_SAMPLES ?
		       0 :
		       survey->previous_ns;
}

static void take_note(struct bee_perf_survey *survey, struct bee_perf_file *file,
		      struct bee_perf_file_event *event, const struct bee_perf_record *record)
{
	if (record->type == BEE_PERF_SAMPLE) {
		event->nr_samples++;
		survey->has_kernel_frames |= record->mode == BEE_PERF_MODE_KERNEL;
		file->is_system_wide |= !record->tid && !file->followed_pid;
	}
	if (record->type == BEE_PERF_SWITCH || record->type == BEE_PERF_SWITCH_CPU_WIDE)
		survey->has_switch_records |= !!(event->stream.attr.sample_type & PERF_SAMPLE_CPU);
	file->is_system_wide |= record->type == BEE_PERF_SWITCH_CPU_WIDE;
}

static int list_record(struct bee_perf_survey *survey, struct bee_perf_file *file,
		       struct bee_perf_host *host, uint64_t offset, size_t size)
{
	struct bee_perf_record record;
	struct bee_perf_file_event *event = bee_perf_file_decode(file, offset, size, &record);

	if (!event)
		return -1;
	/* An event that follows a thread on any CPU has this number in what perf makes up. */
	if (record.cpu == UINT32_MAX)
		record.cpu = 0;
	if (record.cpu >= MAX_CPUS || record.time_ns >= BEE_NEVER_NS - 1)
		return bee_perf_file_fail_damaged(file, offset);
	if (survey->entries.len >= MAX_RECORDS)
		return bee_import_fail(file->import,
				       "has more than the limit of 100 million records; "
				       "record for less time, or with --switch-output");

	struct bee_perf_entry entry = { .time_ns = time_of(survey, &event->stream.attr, &record),
					.offset = offset,
					.size = size };
	uint64_t *latest_ns = bee_vec_slot(&survey->latest_ns, record.cpu);

	bee_vec_push(&survey->entries, entry);
	if (record.type == BEE_PERF_LOST && record.nr_lost && *latest_ns &&
	    *latest_ns < entry.time_ns && event->stream.attr.sample_type & PERF_SAMPLE_CPU)
		bee_vec_push(
			&survey->entries,
			{ .time_ns = *latest_ns, .offset = offset, .size = size, .is_gap = 1 });
	*latest_ns = BEE_MAX(*latest_ns, entry.time_ns);
	survey->end_ns = BEE_MAX(survey->end_ns, entry.time_ns);
	if (entry.time_ns)
		survey->start_ns = BEE_MIN(survey->start_ns, entry.time_ns - 1);
	if (record.type == BEE_PERF_MMAP || record.type == BEE_PERF_MMAP2)
		bee_perf_host_see_mapping(host, &record);
	if (entry.time_ns &&
	    (record.type == BEE_PERF_SAMPLE || record.type == BEE_PERF_SWITCH_CPU_WIDE)) {
		survey->first_hit_ns = BEE_MIN(survey->first_hit_ns ?: UINT64_MAX, entry.time_ns);
		survey->last_hit_ns = BEE_MAX(survey->last_hit_ns, entry.time_ns);
	}
	take_note(survey, file, event, &record);
	return 0;
}

static int compare_entries(const void *left, const void *right)
{
	const struct bee_perf_entry *a = left, *b = right;

	return BEE_COMPARE(a->time_ns, b->time_ns) ?: BEE_COMPARE(a->offset, b->offset);
}

static void attach_formats(struct bee_perf_file *file)
{
	bee_vec_for_each(event, &file->events) {
		const struct bee_perf_attr *attr = &event->stream.attr;

		bee_vec_for_each(format, &file->formats)
			if (attr->type == PERF_TYPE_TRACEPOINT && attr->config == format->id)
				event->stream.format = *format;
		if (!(attr->sample_type & PERF_SAMPLE_RAW) ||
		    !(attr->sample_type & PERF_SAMPLE_CPU))
			event->stream.format.kind = BEE_SCHED_NONE;
		if (event->stream.format.kind && (attr->is_by_rate || attr->period > 1)) {
			bee_warn(
				"%s has only some hits of %s, too few for a timeline; -F and -c thin "
				"tracepoints too, so give the rate as in -e cpu-clock/freq=99/",
				file->import->path, event->stream.format.name);
			event->stream.format.kind = BEE_SCHED_NONE;
		}
	}
}

static struct bee_perf_file_event *find_kind(const struct bee_perf_file *file,
					     enum bee_sched_kind kind)
{
	bee_vec_for_each(event, &file->events)
		if (event->stream.format.kind == kind && event->nr_samples)
			return event;
	return NULL;
}

static bool has_stacks(const struct bee_perf_file_event *event)
{
	return event &&
	       event->stream.attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

/* sched_switch alone tells when a followed thread leaves its CPU, but not when it comes back. */
static void choose_sched_events(struct bee_perf_file *file, struct bee_perf_survey *survey)
{
	if (!file->events.at)
		return;

	struct bee_perf_file_event *switches = find_kind(file, BEE_SCHED_SWITCH);
	struct bee_perf_file_event *wakings = find_kind(file, BEE_SCHED_WAKING) ?:
						      find_kind(file, BEE_SCHED_WAKEUP);

	if (survey->has_switch_records || (switches && file->is_system_wide)) {
		survey->recorded |= BEE_RECORDED_SCHED |
				    (has_stacks(switches) ? BEE_RECORDED_OFFCPU_STACKS : 0) |
				    (has_stacks(wakings) ? BEE_RECORDED_WAKER_STACKS : 0);
		survey->traces_switches = switches;
		if (!file->is_system_wide)
			survey->untold |= BEE_UNTOLD_OTHER_THREADS;
		else if ((switches ?: file->events.at)->nr_ids < file->nr_online_cpus)
			survey->untold |= BEE_UNTOLD_OTHER_CPUS;
	} else {
		if (switches || file->events.at[0].stream.attr.has_switches)
			bee_say("%s does not tell when and where its threads ran, so it gives no waits; "
				"record with -a, or with --switch-events --sample-cpu",
				file->import->path);
		switches = wakings = NULL;
	}
	bee_vec_for_each(event, &file->events)
		if (event != switches && event != wakings)
			event->stream.format.kind = BEE_SCHED_NONE;
}

static bool is_clock(const struct bee_perf_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}

/* The views know clocks and cycles by their plain names, without perf's modifiers or PMU. */
static const char *name_of(struct bee_perf_file *file, const struct bee_perf_file_event *event)
{
	const struct bee_perf_attr *attr = &event->stream.attr;

	if (is_clock(attr))
		return attr->config == PERF_COUNT_SW_CPU_CLOCK ? "cpu-clock" : "task-clock";
	if (attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES)
		return "cycles";

	char *made = event->name ? bee_strdup(bee_intern_get(&file->texts, event->name)) :
				   bee_format("event %u:%#" PRIx64, attr->type, attr->config);

	/* In a capture, commas part the events. */
	for (char *comma = made; (comma = strchr(comma, ','));)
		*comma = ' ';

	uint32_t text = bee_intern_text(&file->texts, made);

	free(made);
	return bee_intern_get(&file->texts, text);
}

static int add_sampler(struct bee_perf_file *file, struct bee_perf_file_event *event,
		       struct bee_perf_survey *survey)
{
	struct bee_record_config *config = &survey->config;
	const struct bee_perf_attr *attr = &event->stream.attr;
	const char *name = name_of(file, event);
	uint32_t index = 0;

	while (index < config->nr_samplers && strcmp(config->samplers[index].name, name) != 0)
		index++;
	if (index == BEE_MAX_SAMPLERS)
		return bee_import_fail(
			file->import,
			"has samples of more than the limit of 4 events; " BEE_PERF_TO_TEXT);
	if (!config->nr_samplers && attr->period) {
		uint64_t hz = attr->is_by_rate ? attr->period : BEE_NS_PER_S / attr->period;

		config->sample_hz = attr->is_by_rate || is_clock(attr) ?
					    (uint32_t)BEE_MIN(hz, BEE_NS_PER_S) :
					    0;
	}
	config->samplers[index].name = name;
	config->nr_samplers = (uint16_t)BEE_MAX(config->nr_samplers, index + 1);
	event->stream.is_sampler = true;
	event->stream.sampler = index;
	survey->recorded |= BEE_RECORDED_SAMPLES;
	if (!(attr->sample_type & PERF_SAMPLE_CPU))
		survey->untold |= BEE_UNTOLD_CPUS;
	return 0;
}

static bool is_schedulers(const struct bee_perf_file_event *event)
{
	return !strncmp(event->stream.format.name, "sched_", strlen("sched_"));
}

/* Hits of the scheduler's other tracepoints are counted only where there is nothing else to show. */
static int choose_samplers(struct bee_perf_file *file, struct bee_perf_survey *survey)
{
	bee_vec_for_each(event, &file->events) {
		survey->config.stack_bytes =
			BEE_MAX(survey->config.stack_bytes, event->stream.attr.stack_bytes);

		/* Beside switches, a clock with no samples still tells that little ran. */
		bool counts = event->nr_samples || (is_clock(&event->stream.attr) &&
						    survey->recorded & BEE_RECORDED_SCHED);

		if (counts && !is_schedulers(event) && add_sampler(file, event, survey) < 0)
			return -1;
	}

	bool has_other = survey->recorded & (BEE_RECORDED_SAMPLES | BEE_RECORDED_SCHED);

	bee_vec_for_each(event, &file->events) {
		if (!event->nr_samples || event->stream.is_sampler || event->stream.format.kind)
			continue;
		if (has_other)
			bee_say("%s: the %" PRIu64 " hits of %s are left out", file->import->path,
				event->nr_samples, name_of(file, event));
		else if (add_sampler(file, event, survey) < 0)
			return -1;
	}
	return 0;
}

int bee_perf_survey(struct bee_perf_file *file, struct bee_perf_host *host,
		    struct bee_perf_survey *survey)
{
	uint64_t offset;
	size_t size;
	int result;

	survey->start_ns = UINT64_MAX;
	while ((result = bee_perf_file_next(file, &offset, &size)) > 0)
		if (list_record(survey, file, host, offset, size) < 0)
			return -1;
	if (result < 0)
		return -1;
	if (survey->end_ns) {
		attach_formats(file);
		choose_sched_events(file, survey);
		if (choose_samplers(file, survey) < 0)
			return -1;
	}
	if (!survey->recorded)
		return bee_import_fail(file->import, "is a perf.data file with no samples; %s",
				       file->is_cut ?
					       "it is cut short, so copy or record it again" :
					       "record for longer, or at a higher rate");
	/* On a whole machine, perf follows births and exits for longer than its events are on. */
	if (file->is_system_wide && survey->first_hit_ns) {
		survey->start_ns = survey->first_hit_ns - 1;
		survey->end_ns = survey->last_hit_ns;
	}
	survey->recorded |= BEE_RECORDED_TASKS;
	_Static_assert(sizeof(struct bee_perf_entry) == BEE_RADIX_ITEM_BYTES, "for the sort");
	bee_radix_sort(survey->entries.at, survey->entries.len, compare_entries);
	return 0;
}

void bee_perf_survey_free(struct bee_perf_survey *survey)
{
	bee_vec_free(&survey->entries);
	bee_vec_free(&survey->latest_ns);
}
