// SPDX-License-Identifier: GPL-2.0-or-later
/* The options that say what to record, and how. */
#include <beeprof/abi.h>

#include "cli/options.h"
#include "cli/values.h"
#include "record/perf/perf_events.h"
#include "record/perf/probes.h"
#include "record/config/features.h"

#define MIN_WINDOW_NS (200 * BEE_NS_PER_MS)

typedef int word_fn(struct bee_options *options, const char *word, struct bee_error *err);

static int set_frequency(struct bee_options *options, const char *value, struct bee_error *err)
{
	uint64_t hz;

	if (bee_parse_number(value, 1, BEE_MAX_SAMPLE_HZ, err, &hz) < 0)
		return -1;
	options->record.sample_hz = (uint32_t)hz;
	return 0;
}

static int set_source(struct bee_options *options, const char *value, struct bee_error *err)
{
	if (strcmp(value, "module") == 0)
		options->record.from = BEE_FROM_MODULE;
	else if (strcmp(value, "perf") == 0)
		options->record.from = BEE_FROM_PERF;
	else
		return bee_fail_usage(err, "give module or perf");
	return 0;
}

static int set_user(struct bee_options *options, const char *value, struct bee_error *err)
{
	options->record.user = value;
	return *value ? 0 : bee_fail_usage(err, "give a user's name or number");
}

static int set_defer_unwind(struct bee_options *options, const char *value, struct bee_error *err)
{
	(void)value, (void)err;
	options->record.defers_unwinding = true;
	return 0;
}

static int set_stack_bytes(struct bee_options *options, const char *value, struct bee_error *err)
{
	uint64_t bytes;

	if (bee_parse_size(value, 256, BEE_MAX_STACK_BYTES, err, &bytes) < 0)
		return -1;
	options->record.stack_bytes = (uint32_t)bytes;
	return 0;
}

static int set_ring_size(struct bee_options *options, const char *value, struct bee_error *err)
{
	uint64_t bytes;

	if (bee_parse_size(value, BEE_MIN_RING_BYTES, BEE_MAX_RING_BYTES, err, &bytes) < 0)
		return -1;
	options->record.ring_bytes = (uint32_t)bytes;
	return 0;
}

static int set_max_overhead(struct bee_options *options, const char *value, struct bee_error *err)
{
	return bee_parse_percent(value, err, &options->record.max_overhead_per_mille);
}

static int for_each_word(word_fn *take, struct bee_options *options, const char *list,
			 struct bee_error *err)
{
	for (size_t size;; list += size + 1) {
		size = strcspn(list, ",");
		if (take(options,
			 bee_intern_get(&options->words, bee_intern(&options->words, list, size)),
			 err) < 0)
			return -1;
		if (!list[size])
			return 0;
	}
}

static uint32_t features_by_word(const char *word)
{
	uint32_t features = 0;

	for (const struct bee_feature *info = bee_features; info->bit; info++)
		if (info->word && strcmp(word, info->word) == 0)
			features |= info->bit;
	return features;
}

static int add_stack_kind(struct bee_options *options, const char *word, struct bee_error *err)
{
	uint32_t kinds = strcmp(word, "all") == 0     ? BEE_STACK_FEATURES :
			 strcmp(word, "off-cpu") == 0 ? BEE_SOURCE_OFFCPU_STACKS :
							features_by_word(word) & BEE_STACK_FEATURES;

	if (!kinds && strcmp(word, "none") != 0)
		return bee_fail_usage(
			err, "give timer, offcpu, waker, all or none, with commas between");
	options->choice.has_stacks = true;
	options->choice.stacks |= kinds;
	return 0;
}

static int add_feature(struct bee_options *options, const char *word, struct bee_error *err)
{
	struct bee_feature_choice *choice = &options->choice;
	bool drops = strncmp(word, "no-", 3) == 0;
	uint32_t features = features_by_word(drops ? word + 3 : word) & ~BEE_STACK_FEATURES;

	if (!features)
		return bee_fail_usage(
			err,
			"give sched, irq, ipi, wq, idle or freq, perhaps after no-, with commas between");
	*(drops ? &choice->dropped : &choice->added) |= features;
	*(drops ? &choice->added : &choice->dropped) &= ~features;
	return 0;
}

static int add_sampler(struct bee_options *options, const char *word, struct bee_error *err)
{
	struct bee_record_config *record = &options->record;
	struct bee_named_event sampler = { word };

	if ((bee_is_probe(word) ? bee_probe_parse : bee_perf_event_parse)(word, err,
									  &sampler.event) < 0)
		return -1;
	/* A profile has one unit. */
	if (record->nr_samplers && !(bee_is_probe(word) && bee_is_probe(record->samplers[0].name)))
		return bee_fail_usage(err, "one event can be sampled; count others with --pmu");
	if (record->nr_samplers == BEE_MAX_SAMPLERS)
		return bee_fail_usage(err, "at most %d probes can be set", BEE_MAX_SAMPLERS);
	if (!bee_is_probe(word))
		sampler.event.flags = BEE_EVENT_BY_RATE;
	record->samplers[record->nr_samplers++] = sampler;
	return 0;
}

static int add_counter(struct bee_options *options, const char *word, struct bee_error *err)
{
	struct bee_record_config *record = &options->record;

	if (record->nr_counters == BEE_MAX_COUNTERS)
		return bee_fail_usage(err, "at most %d events can be counted", BEE_MAX_COUNTERS);
	record->counters[record->nr_counters].name = word;
	return bee_perf_event_parse(word, err, &record->counters[record->nr_counters++].event);
}

#define DEFINE_LIST(setter, take)                                                                \
	static int setter(struct bee_options *options, const char *value, struct bee_error *err) \
	{                                                                                        \
		return for_each_word(take, options, value, err);                                 \
	}

DEFINE_LIST(set_stacks, add_stack_kind)
DEFINE_LIST(set_features, add_feature)
DEFINE_LIST(set_events, add_sampler)
DEFINE_LIST(set_counters, add_counter)
BEE_DEFINE_FLAG(set_verify_memo, record.verifies_memos)

static int parse_window_time(const char *value, struct bee_error *err, uint64_t *out_ns)
{
	if (bee_parse_time(value, err, out_ns) < 0)
		return -1;
	return *out_ns >= MIN_WINDOW_NS ? 0 : bee_fail_usage(err, "give at least 200ms");
}

static int set_flight_record(struct bee_options *options, const char *value, struct bee_error *err)
{
	struct bee_window_config *windows = &options->record.windows;

	windows->keep_ns = windows->keep_bytes = 0;
	/* 5m is minutes, and 5M megabytes. */
	if (strpbrk(value, "bBkKMgG"))
		return bee_parse_size(value, 64 * BEE_KIB, 4096 * BEE_MIB, err,
				      &windows->keep_bytes);
	return parse_window_time(value, err, &windows->keep_ns);
}

static int set_trigger(uint64_t *limit_ns, const char *value, struct bee_error *err)
{
	if (bee_parse_time(value, err, limit_ns) < 0)
		return -1;
	return *limit_ns ? 0 : bee_fail_usage(err, "give a time above zero");
}

#define DEFINE_TRIGGER(setter, kind)                                                             \
	static int setter(struct bee_options *options, const char *value, struct bee_error *err) \
	{                                                                                        \
		return set_trigger(&options->record.windows.trigger_ns[kind], value, err);       \
	}

DEFINE_TRIGGER(set_trigger_latency, BEE_TRIGGER_LATENCY)
DEFINE_TRIGGER(set_trigger_blocked, BEE_TRIGGER_BLOCKED)
DEFINE_TRIGGER(set_trigger_request, BEE_TRIGGER_REQUEST)

static int set_flush_interval(struct bee_options *options, const char *value, struct bee_error *err)
{
	return parse_window_time(value, err, &options->record.windows.every_ns);
}

static const struct bee_option table[] = {
	{ "source", 0, "SOURCE",
	  "where records come from: module or perf (the module if it is loaded)", set_source },
	{ "user", 'u', "USER", "run COMMAND as this user, with their groups and home", set_user },
	{ "frequency", 'F', "HZ", "samples a second on each CPU (99)", set_frequency },
	{ "event", 'e', "EVENT",
	  "what to sample, spelt as in perf (cpu-clock); or take a stack at each hit of tracepoint:SYSTEM:NAME, kprobe:FUNCTION, uprobe:FILE:FUNCTION or usdt:FILE:PROVIDER:NAME",
	  set_events },
	{ "stacks", 'S', "KINDS",
	  "which stacks to take: timer, offcpu, waker, all or none (what the outputs need)",
	  set_stacks },
	{ "features", 'f', "FEATURES",
	  "timeline events to add, or with no- to drop: sched, irq, ipi, wq, idle, freq (sched,irq)",
	  set_features },
	{ "pmu", 0, "EVENT", "count this for each thread and slice (up to 4)", set_counters },
	{ "flight-record", 0, "WINDOW",
	  "run without end and keep only the last 30s or 64MB; SIGUSR1 and Ctrl-C write it",
	  set_flight_record },
	{ "trigger-latency", 0, "TIME",
	  "write that window when a followed thread waits this long for a CPU",
	  set_trigger_latency },
	{ "trigger-blocked", 0, "TIME",
	  "or when one is blocked this long, on a lock, a disk or a peer, and not waiting for work",
	  set_trigger_blocked },
	{ "trigger-request", 0, "TIME", "or when a request takes this long", set_trigger_request },
	{ "flush-interval", 0, "TIME", "run without end and write numbered outputs this often",
	  set_flush_interval },
	{ "stack-bytes", 0, "SIZE",
	  "the most user stack to copy for one sample (64K, up to 1M; through perf 32K, up to 63K)",
	  set_stack_bytes },
	{ "defer-unwind", 0, NULL, "keep stack copies where unwind tables are missing, for --symfs",
	  set_defer_unwind },
	{ "max-overhead", 0, "PERCENT",
	  "the module's share of a CPU, past which it drops stacks and then slows the samples (10)",
	  set_max_overhead },
	{ "ring-size", 0, "SIZE", "the size of each of a CPU's rings (to suit the machine)",
	  set_ring_size },
	{ "verify-memo", 0, NULL,
	  "copy each stack that the module recognises too, and compare the two", set_verify_memo },
	{ 0 },
};

const struct bee_option_group bee_record_options = { "Recording", table, true };
