// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds out what perf's events may record for this user, and holds a recording to that. */
#include "record/perf/access.h"

#include <errno.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "record/config/features.h"
#include "record/perf/feed.h"
#include "record/perf/perf_events.h"
#include "record/perf/probe_tracefs.h"

#define INITIAL_PID_NAMESPACE 0xeffffffc
#define SCHED_FEATURES (BEE_SOURCE_SCHED | BEE_SOURCE_OFFCPU_STACKS | BEE_SOURCE_WAKER_STACKS)
/* A record has 16 bits for its size, and the kernel's frames and the registers come on top. */
#define MAX_STACK_BYTES (63 * BEE_KIB)
#define USE_MODULE "load it with 'modprobe beeprof', and record with --source module"

static bool can_open(struct perf_event_attr attr, pid_t tid)
{
	attr.disabled = 1;

	int fd = bee_perf_event_open(attr, tid, tid < 0 ? sched_getcpu() : -1);

	return fd >= 0 && close(fd) == 0;
}

static bool is_in_pid_namespace(void)
{
	struct stat st;

	return stat("/proc/self/ns/pid", &st) == 0 && st.st_ino != INITIAL_PID_NAMESPACE;
}

static bool read_format(int tracefs, const char *event, struct bee_sched_format *out)
{
	struct bee_buf text = { 0 };

	if (bee_tracefs_read(tracefs, event, "format", &text))
		bee_sched_format_parse(bee_buf_text(&text), out);
	bee_vec_free(&text);
	return out->kind != BEE_SCHED_NONE;
}

/* Gives NULL, or the remedy. */
static const char *find_tracepoints(struct bee_perf_access *access)
{
	int tracefs = bee_tracefs_open(true);
	bool has_switches = tracefs >= 0 &&
			    read_format(tracefs, "sched/sched_switch", &access->switches);
	bool has_formats = has_switches &&
			   read_format(tracefs, "sched/sched_waking", &access->wakings);
	struct bee_sched_format sys_enter = { 0 };

	if (tracefs >= 0 && access->has_partial_regs)
		read_format(tracefs, "raw_syscalls/sys_enter", &sys_enter);
	access->sys_enter_id = sys_enter.id;
	if (tracefs >= 0)
		close(tracefs);
	if (!access->sees_all || (!has_formats && geteuid() != 0))
		return "needs root";
	/* The tracepoints give the host's thread ids, which nothing here could translate. */
	if (is_in_pid_namespace())
		return "needs the module, inside a pid namespace";
	if (has_switches && !has_formats)
		return "needs the module, on a kernel without sched_waking";
	if (!has_formats)
		return "needs tracefs, and tracepoints (CONFIG_FTRACE with CONFIG_ENABLE_DEFAULT_TRACERS)";
	/* Opening a tracepoint would patch the kernel. The right to its fields is checked here too. */
	return geteuid() == 0 ||
			       can_open((struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
								  .config = access->switches.id,
								  .sample_period = 1,
								  .sample_type = PERF_SAMPLE_RAW },
					-1) ?
		       NULL :
		       "needs root";
}

int bee_perf_access_find(struct bee_error *err, struct bee_perf_access *out)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY };
	struct utsname names;

	uname(&names);
	*out = (struct bee_perf_access){ .sees_all = can_open(attr, -1),
					 .has_partial_regs = bee_perf_has_partial_regs(
						 bee_arch_of_name(names.machine), names.release) };
	out->sees_kernel = out->sees_all || can_open(attr, 0);
	attr.exclude_kernel = 1;
	if (!out->sees_kernel && !can_open(attr, 0))
		return bee_perf_fail_open(err, "record without the module");
	out->sched_remedy = find_tracepoints(out);
	out->available = BEE_SOURCE_SAMPLES | BEE_SOURCE_TASKS |
			 (out->sees_kernel ? BEE_SOURCE_KERNEL_STACKS : 0) |
			 (out->sched_remedy ? 0 : SCHED_FEATURES);
	return 0;
}

const char *bee_perf_access_remedy(const struct bee_perf_access *access, uint32_t feature)
{
	return feature & SCHED_FEATURES ? access->sched_remedy : "needs the module";
}

/* The option that only the module can serve, or NULL. */
static const char *find_module_option(const struct bee_record_config *config)
{
	if (config->nr_counters)
		return "--pmu";
	if (config->scopes.request_probes)
		return "--requests";
	if (config->nr_samplers > 1)
		return "-e with several probes";
	if (config->stack_bytes > MAX_STACK_BYTES)
		return "--stack-bytes above 63K";
	if (config->max_overhead_per_mille % 1000)
		return "--max-overhead";
	return config->verifies_memos ? "--verify-memo" : NULL;
}

static int check_whom(const struct bee_perf_access *access, const struct bee_record_config *config,
		      struct bee_error *err)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = 1 };

	if (!access->sees_all && !config->command && !config->pid)
		return bee_fail(
			err, EACCES,
			"only root may record the whole machine; use sudo, or name a command of your own after --");
	if (!access->sees_all && config->pid && !can_open(attr, (pid_t)config->pid) &&
	    errno != ESRCH)
		return bee_fail(err, errno,
				"no permission to watch process %u; run beeread as root",
				config->pid);
	if (!config->command && !config->pid && is_in_pid_namespace())
		return bee_fail(
			err, ENOTSUP,
			"inside a pid namespace, perf cannot tell the tasks outside it from idle time; name a command or -p, or load the module");
	return 0;
}

int bee_perf_access_limit(const struct bee_perf_access *access, struct bee_record_config *config,
			  struct bee_error *err)
{
	const char *option = find_module_option(config);
	uint32_t missing = config->features & ~access->available;

	if (option)
		return bee_fail(err, ENOTSUP, "%s needs the module; " USE_MODULE, option);
	if (check_whom(access, config, err) < 0)
		return -1;
	for (const struct bee_feature *info = bee_features; info->bit; info++)
		if (missing & config->needed & info->bit)
			return bee_fail(err, ENOTSUP,
					"these options need %s; through perf, that %s", info->title,
					bee_perf_access_remedy(access, info->bit));
	/* One note will do for all that goes with the scheduler. */
	if (missing & BEE_SOURCE_SCHED)
		missing = BEE_SOURCE_SCHED;
	for (const struct bee_feature *info = bee_features; info->bit; info++)
		if (missing & info->bit)
			bee_say("note: no %s through perf; that %s", info->title,
				bee_perf_access_remedy(access, info->bit));
	config->features &= access->available;
	return 0;
}
