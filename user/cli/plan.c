// SPDX-License-Identifier: GPL-2.0-or-later
/* Decides what to record: what the outputs need, unless -S or -f says otherwise. */
#include "cli/plan.h"

#include "analysis/views/views.h"
#include "cli/outputs.h"
#include "cli/replay.h"
#include "record/module/device.h"
#include "record/perf/perf_events.h"
#include "record/config/features.h"
#include "record/windows.h"

#define DEFAULT_DURATION_NS (10 * BEE_NS_PER_S)
#define TIMELINE_FEATURES (BEE_SOURCE_SAMPLES | BEE_SOURCE_SCHED)
/* perf's events have no interrupts, and would copy a whole stack at each switch. */
#define MODULE_TIMELINE_FEATURES (BEE_SOURCE_OFFCPU_STACKS | BEE_SOURCE_IRQ)

/* What a report needs to explain a stall. Through perf, a whole machine's would cost too much. */
static uint32_t stall_features(const struct bee_options *options, bool has_module)
{
	const struct bee_record_config *record = &options->record;

	if (!bee_outputs_want(options).report && !bee_has_trigger(&record->windows))
		return 0;
	return has_module || record->pid || record->command ?
		       BEE_SOURCE_OFFCPU_STACKS | BEE_SOURCE_WAKER_STACKS :
		       0;
}

static uint32_t choose_features(const struct bee_options *options,
				const struct bee_output_needs *needs, uint32_t for_view,
				bool has_module)
{
	const struct bee_feature_choice *choice = &options->choice;
	uint32_t features = for_view | BEE_SOURCE_TASKS | stall_features(options, has_module);

	if (needs->timeline || bee_has_trigger(&options->record.windows))
		features |= TIMELINE_FEATURES | (has_module ? MODULE_TIMELINE_FEATURES : 0);
	/* With them comes what each wait is on, which tells a stall from a wait for work. */
	if (options->record.windows.trigger_ns[BEE_TRIGGER_BLOCKED])
		features |= BEE_SOURCE_OFFCPU_STACKS;
	if (bee_records_steps(options))
		features |= TIMELINE_FEATURES | (has_module ? BEE_SOURCE_OFFCPU_STACKS : 0);
	/* The module needs something to do, also when the programs supply all that is shown. */
	if (bee_view_needs(options->filter.view) & BEE_RECORDED_SCOPES)
		features |= BEE_SOURCE_SAMPLES;
	/* So that a wakeup by an interrupt is credited to it by name. */
	if (for_view & BEE_SOURCE_WAKER_STACKS && has_module)
		features |= BEE_SOURCE_IRQ;
	/* Dropping the scheduler drops all that hangs on it, unless that was asked for. */
	if (choice->dropped & BEE_SOURCE_SCHED)
		features &= BEE_FEATURES_WITHOUT_SCHED;
	if (choice->has_stacks)
		features = (features & ~BEE_STACK_FEATURES) | choice->stacks;
	else if (options->record.nr_samplers)
		features |= BEE_SOURCE_SAMPLES;
	if (options->record.nr_counters)
		features |= BEE_SOURCE_COUNTERS;
	features = (features | choice->added) & ~choice->dropped;
	return features & ~BEE_FEATURES_WITHOUT_SCHED ? features | BEE_SOURCE_SCHED : features;
}

static bool writes_profile(const struct bee_options *options)
{
	bee_vec_for_each(output, &options->output.files)
		if (!output->format->begin_timeline && !output->format->shows_report)
			return true;
	return options->filter.has_view;
}

static int check_features(const struct bee_options *options, uint32_t features, uint32_t for_view,
			  struct bee_error *err)
{
	if (features & options->choice.dropped & BEE_SOURCE_SCHED ||
	    (bee_has_wait_trigger(&options->record.windows) && !(features & BEE_SOURCE_SCHED)))
		return bee_fail_usage(
			err,
			"the other options need the scheduler's events; leave out -f no-sched");
	if (options->record.windows.trigger_ns[BEE_TRIGGER_BLOCKED] &&
	    !(features & BEE_SOURCE_OFFCPU_STACKS))
		return bee_fail_usage(err,
				      "--trigger-blocked needs off-CPU stacks; add offcpu to -S");
	if (options->record.nr_samplers && !(features & BEE_SOURCE_SAMPLES))
		return bee_fail_usage(
			err, "-e says what to sample, but -S takes no samples; add timer to it");
	if (!(features & (BEE_SOURCE_SAMPLES | BEE_SOURCE_SCHED)))
		return bee_fail_usage(err,
				      "that leaves nothing to record; add -S timer or -f sched");
	for (const struct bee_feature *info = bee_features; info->bit; info++)
		if (writes_profile(options) && for_view & ~features & info->bit)
			return bee_fail_usage(
				err, "the %s view needs %s; add %s %s, or choose another --view",
				bee_view_name(options->filter.view), info->title,
				info->bit & BEE_STACK_FEATURES ? "-S" : "-f", info->word);
	return 0;
}

static int check_windows(const struct bee_window_config *windows, bool has_history,
			 struct bee_error *err)
{
	bool keeps_window = windows->keep_ns || windows->keep_bytes;

	if (keeps_window && windows->every_ns)
		return bee_fail_usage(
			err,
			"--flight-record keeps the last part, and --flush-interval all parts; give one");
	if (bee_has_trigger(windows) && !keeps_window && !has_history)
		return bee_fail_usage(
			err,
			"a trigger writes the flight recorder's window; add --flight-record=30s, or --history DIR");
	return 0;
}

static int plan_scopes(const struct bee_options *options, const struct bee_output_needs *needs,
		       struct bee_error *err, struct bee_scope_config *scopes)
{
	bool are_asked_for = bee_view_needs(options->filter.view) & BEE_RECORDED_SCOPES ||
			     scopes->level || scopes->heap_interval_bytes ||
			     scopes->request_probes ||
			     options->record.windows.trigger_ns[BEE_TRIGGER_REQUEST];

	if (scopes->request_name && !scopes->request_probes)
		return bee_fail_usage(err,
				      "--request-name is for the probes of --requests; add that");
	if (are_asked_for && scopes->is_refused)
		return bee_fail_usage(err,
				      "the other options need scopes; leave out --scope-level 0");
	scopes->is_on = are_asked_for || (needs->timeline && !scopes->is_refused);
	scopes->preloads_heap = options->record.command && (options->filter.view == BEE_VIEW_HEAP ||
							    scopes->heap_interval_bytes);
	return 0;
}

int bee_plan_recording(const struct bee_options *options, const struct bee_output_needs *needs,
		       struct bee_error *err, struct bee_record_config *out)
{
	uint32_t for_view = bee_features_for(bee_view_needs(options->filter.view));

	*out = options->record;
	if (!out->from)
		out->from = bee_module_is_loaded() ? BEE_FROM_MODULE : BEE_FROM_PERF;
	out->features = choose_features(options, needs, for_view, out->from == BEE_FROM_MODULE);
	out->seeks_culprits = (out->pid || out->command) &&
			      out->features & BEE_SOURCE_WAKER_STACKS &&
			      stall_features(options, out->from == BEE_FROM_MODULE);
	out->needed = (writes_profile(options) ? for_view : 0) |
		      (bee_has_wait_trigger(&out->windows) ? BEE_SOURCE_SCHED : 0);
	if (check_windows(&out->windows, options->history.config.path, err) < 0 ||
	    plan_scopes(options, needs, err, &out->scopes) < 0 ||
	    check_features(options, out->features, for_view, err) < 0)
		return -1;
	if (out->features & BEE_SOURCE_SAMPLES && !out->nr_samplers) {
		struct bee_named_event *sampler = &out->samplers[out->nr_samplers++];

		sampler->name = "cpu-clock";
		bee_perf_event_parse(sampler->name, err, &sampler->event);
		sampler->event.flags = BEE_EVENT_BY_RATE;
	}
	if (!out->sample_hz)
		out->sample_hz = BEE_DEFAULT_SAMPLE_HZ;
	if (!out->max_overhead_per_mille && out->from == BEE_FROM_MODULE)
		out->max_overhead_per_mille = BEE_DEFAULT_OVERHEAD_PER_MILLE;
	if (!out->stack_bytes && out->from == BEE_FROM_MODULE)
		out->stack_bytes = BEE_DEFAULT_STACK_BYTES;
	if (!out->duration_ns && !out->command && !out->pid && !bee_has_windows(&out->windows) &&
	    !out->period_ns)
		out->duration_ns = DEFAULT_DURATION_NS;
	out->command_output_to_stderr = needs->standard_output;
	return 0;
}
