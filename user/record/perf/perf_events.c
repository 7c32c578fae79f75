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

#include "process/cpus.h"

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

static bool is_pmu_event(uint32_t type)
{
	return type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT;
}

int bee_perf_event_open(struct perf_event_attr attr, pid_t tid, int cpu)
{
	attr.size = PERF_ATTR_SIZE_VER4;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;

	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	/* Apple's PMU cannot count in guests, and others refuse to be told whether to. */
	if (fd >= 0 || errno != EOPNOTSUPP || !is_pmu_event(attr.type))
		return fd;
	attr.exclude_guest = 1;
	return (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

bool bee_perf_cpu_lacks(uint32_t type, int code)
{
	return is_pmu_event(type) && (code == ENOENT || code == EINVAL || code == EOPNOTSUPP);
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

/* Gives 0, or the errno of a CPU that could not open the event if none could. */
static int find_lacking(struct perf_event_attr attr, struct bee_cpu_set *lacking)
{
	struct bee_cpu_set online = bee_online_cpus();
	bool is_anywhere = false;
	int code = 0;

	for (uint32_t cpu = 0; cpu < BEE_CPU_SET_SIZE; cpu++) {
		if (!bee_cpu_set_has(&online, cpu))
			continue;

		/* Bound to this thread, so that no other CPU is interrupted. */
		int fd = bee_perf_event_open(attr, 0, (int)cpu);

		if (fd >= 0) {
			is_anywhere = true;
			close(fd);
			continue;
		}
		code = errno;
		if (bee_perf_cpu_lacks(attr.type, code))
			bee_cpu_set_add(lacking, cpu);
	}
	return is_anywhere ? 0 : code;
}

/* The sources pass over a CPU that lacks an event, as one kind of a hybrid processor's cores may. */
static int check(struct bee_record_config *config, const struct bee_named_event *named,
		 bool is_sampled, struct bee_error *err)
{
	struct perf_event_attr attr = { .type = named->event.type,
					.config = named->event.config,
					.sample_period = is_sampled ? INT32_MAX : 0,
					.disabled = 1,
					.exclude_kernel = geteuid() != 0 };
	struct bee_cpu_set lacking = { 0 };
	size_t used = strlen(config->lacking);
	int code = is_pmu_event(attr.type) ? find_lacking(attr, &lacking) : 0;

	if (code)
		return bee_fail(
			err, code,
			"this machine cannot %s %s; it may have no PMU, as many virtual machines do, but cpu-clock and page-faults work everywhere",
			is_sampled ? "sample" : "count", named->name);

	char *cpus = bee_cpus_format(&lacking);

	if (cpus)
		snprintf(config->lacking + used, sizeof(config->lacking) - used, "%s%s on %s",
			 used ? " and " : "", named->name, cpus);
	free(cpus);
	return 0;
}

int bee_perf_events_check(struct bee_record_config *config, struct bee_error *err)
{
	for (size_t i = 0; i < config->nr_samplers; i++)
		if (check(config, &config->samplers[i], true, err) < 0)
			return -1;
	for (size_t i = 0; i < config->nr_counters; i++)
		if (check(config, &config->counters[i], false, err) < 0)
			return -1;
	return 0;
}
