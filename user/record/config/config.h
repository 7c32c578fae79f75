/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What to record. */
#ifndef BEE_RECORD_CONFIG_CONFIG_H
#define BEE_RECORD_CONFIG_CONFIG_H

#include <beeprof/abi.h>
#include <linux/perf_event.h>

#include "base/vec.h"
#include "capture/event.h"

#define BEE_DEFAULT_SAMPLE_HZ 99
#define BEE_DEFAULT_STACK_BYTES (64 * 1024)
#define BEE_DEFAULT_OVERHEAD_PER_MILLE 100
/* With the other fields, this fits in BEE_MAX_RAW_BYTES. */
#define BEE_REQUEST_NAME_BYTES 208

struct bee_named_event {
	const char *name; /* spelt as in perf */
	struct bee_perf_event event; /* if by rate, the period is filled in from -F */
	struct {
		bool is_marked; /* its hits begin or end requests, and are no samples */
		uint32_t phase; /* enum bee_phase */
		uint32_t id_offset, id_bytes; /* in the raw data */
		uint32_t
			name_offset; /* of a pointer there, which the string's start follows; or 0 */
	} request;
};

static inline bool bee_is_cpu_clock(const struct bee_perf_event *event)
{
	return event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_CPU_CLOCK;
}

struct bee_scope_config {
	bool is_on, is_refused, preloads_heap;
	uint32_t level, heap_interval_bytes; /* 0: the program's own setting, or the default */
	const char *request_probes; /* --requests, or NULL */
	uint32_t request_name; /* the argument of the first that is a string, from 1; or 0 */
	char request_kind[128];
};

/* Zeroed, the whole recording goes to one capture. */
struct bee_window_config {
	uint64_t keep_ns, keep_bytes; /* --flight-record: one or the other */
	uint64_t trigger_ns[BEE_NR_TRIGGERS]; /* 0 for those that are off */
	uint64_t every_ns; /* --flush-interval */
};

static inline bool bee_has_windows(const struct bee_window_config *config)
{
	return config->keep_ns || config->keep_bytes || config->every_ns;
}

static inline bool bee_has_trigger(const struct bee_window_config *windows)
{
	for (size_t kind = 0; kind < BEE_NR_TRIGGERS; kind++)
		if (windows->trigger_ns[kind])
			return true;
	return false;
}

/* Those on waits need the scheduler's events. */
static inline bool bee_has_wait_trigger(const struct bee_window_config *windows)
{
	return windows->trigger_ns[BEE_TRIGGER_LATENCY] || windows->trigger_ns[BEE_TRIGGER_BLOCKED];
}

struct bee_record_config {
	uint64_t duration_ns; /* 0: until the followed process ends, or Ctrl-C */
	uint32_t sample_hz;
	uint32_t stack_bytes; /* 0 until the source has chosen its default */
	uint32_t ring_bytes; /* 0: to suit the machine */
	uint32_t max_overhead_per_mille; /* 1000: no limit */
	uint32_t pid; /* -p, or 0 */
	BEE_VEC(const char *) cgroups; /* --cgroup: only their threads trip a trigger */
	char **command; /* or NULL */
	const char *user; /* whom to run it as, or NULL */
	bool command_output_to_stderr;
	enum bee_from from; /* the source */
	uint32_t features; /* enum bee_source */
	uint32_t needed; /* those of them without which the outputs would make no sense */
	struct bee_named_event samplers[BEE_MAX_SAMPLERS], counters[BEE_MAX_COUNTERS];
	uint16_t nr_samplers, nr_counters;
	char lacking[256]; /* those that only some CPUs have, and the other CPUs */
	bool seeks_culprits; /* among the threads that are not followed */
	bool verifies_memos;
	bool defers_unwinding;
	struct bee_window_config windows;
	uint64_t period_ns; /* for subscribers; 0 if there are none */
	struct bee_scope_config scopes;
};

#endif
