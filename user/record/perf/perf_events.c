// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses the names of perf's events, and opens events. */
#include "record/perf/perf_events.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define HARDWARE(name, config)                                   \
	{                                                        \
		name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config \
	}
#define SOFTWARE(name, config)                                   \
	{                                                        \
		name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config \
	}

static const struct {
	const char *name;
	uint32_t type, config;
} events[] = {
	HARDWARE("cycles", CPU_CYCLES),
	HARDWARE("cpu-cycles", CPU_CYCLES),
	HARDWARE("instructions", INSTRUCTIONS),
	HARDWARE("cache-references", CACHE_REFERENCES),
	HARDWARE("cache-misses", CACHE_MISSES),
	HARDWARE("branches", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", BRANCH_MISSES),
	HARDWARE("bus-cycles", BUS_CYCLES),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("ref-cycles", REF_CPU_CYCLES),
	SOFTWARE("cpu-clock", CPU_CLOCK),
	SOFTWARE("task-clock", CPU_CLOCK), /* the same, since every count goes to a task */
	SOFTWARE("page-faults", PAGE_FAULTS),
	SOFTWARE("faults", PAGE_FAULTS),
	SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
	SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
	SOFTWARE("context-switches", CONTEXT_SWITCHES),
	SOFTWARE("cs", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
	SOFTWARE("migrations", CPU_MIGRATIONS),
	SOFTWARE("alignment-faults", ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", EMULATION_FAULTS),
};

/* As in L1-dcache-load-misses. Each list is in the kernel's order. */
static bool parse_cache_event(const char *name, struct bee_perf_event *out)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const uses[][2] = { { "loads", "load-misses" },
					       { "stores", "store-misses" },
					       { "prefetches", "prefetch-misses" } };
	char candidate[32];

	for (uint64_t i = 0; i < BEE_ARRAY_LEN(caches) * BEE_ARRAY_LEN(uses) * 2; i++) {
		uint64_t is_miss = i % 2, use = i / 2 % BEE_ARRAY_LEN(uses),
			 cache = i / 2 / BEE_ARRAY_LEN(uses);

		snprintf(candidate, sizeof(candidate), "%s-%s", caches[cache], uses[use][is_miss]);
		if (strcasecmp(name, candidate) == 0) {
			*out = (struct bee_perf_event){
				PERF_TYPE_HW_CACHE, .config = cache | use << 8 | is_miss << 16
			};
			return true;
		}
	}
	return false;
}

int bee_perf_event_parse(const char *name, struct bee_error *err, struct bee_perf_event *out)
{
	size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	for (size_t i = 0; i < BEE_ARRAY_LEN(events); i++) {
		if (strcmp(name, events[i].name) == 0) {
			*out = (struct bee_perf_event){ events[i].type,
							.config = events[i].config };
			return 0;
		}
	}
	if (digits && digits <= 16 && !name[digits + 1]) {
		*out = (struct bee_perf_event){ PERF_TYPE_RAW,
						.config = strtoull(name + 1, NULL, 16) };
		return 0;
	}
	if (parse_cache_event(name, out))
		return 0;
	return bee_fail_usage(
		err,
		"unknown event '%s'; give one as perf spells it, with no modifier, such as cpu-clock, cycles, instructions, cache-misses, page-faults or r01c2",
		name);
}

int bee_perf_event_open(struct perf_event_attr attr, pid_t tid, int cpu)
{
	attr.size = PERF_ATTR_SIZE_VER4;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	return (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int bee_perf_fail_open(struct bee_error *err, const char *action)
{
	const char *remedy =
		errno == EMFILE ?
			"raise ulimit -n" :
		errno == ENOSYS ?
			"the kernel needs CONFIG_PERF_EVENTS" :
		errno == EACCES ?
			"run as root, or lower kernel.perf_event_paranoid" :
		errno == EPERM ?
			"run as root, outside any seccomp filter or lockdown that forbids it" :
			"the kernel's perf events may be too old for it";

	return bee_fail(err, errno, "cannot %s through perf_event_open: %s; %s", action,
			strerror(errno), remedy);
}

/* The module would say only that one of them failed. */
static int check(const struct bee_named_event *named, bool is_sampled, struct bee_error *err)
{
	struct perf_event_attr attr = { .type = named->event.type,
					.config = named->event.config,
					.disabled = 1,
					.exclude_kernel = geteuid() != 0 };

	if (attr.type == PERF_TYPE_SOFTWARE || attr.type == PERF_TYPE_TRACEPOINT)
		return 0;
	attr.sample_period = is_sampled ? INT32_MAX : 0;

	int fd = bee_perf_event_open(attr, 0, -1);

	if (fd < 0)
		return bee_fail(
			err, errno,
			"this machine cannot %s %s; it may have no PMU, as many virtual machines do, but cpu-clock and page-faults work everywhere",
			is_sampled ? "sample" : "count", named->name);
	close(fd);
	return 0;
}

int bee_perf_events_check(const struct bee_record_config *config, struct bee_error *err)
{
	for (size_t i = 0; i < config->nr_samplers; i++)
		if (check(&config->samplers[i], true, err) < 0)
			return -1;
	for (size_t i = 0; i < config->nr_counters; i++)
		if (check(&config->counters[i], false, err) < 0)
			return -1;
	return 0;
}
