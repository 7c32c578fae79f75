// SPDX-License-Identifier: GPL-2.0-or-later
#include <strings.h>

#include "analysis/views/views.h"
#include "base/hierarchy.h"
#include "cli/options.h"
#include "cli/values.h"

#define HIGHEST_CPU 65535
#define CGROUP_MOUNT "/sys/fs/cgroup"

static int set_view(struct bee_options *options, const char *value, struct bee_error *err)
{
	struct bee_buf names = { 0 };

	for (uint32_t view = 0; view < BEE_NR_VIEWS; view++) {
		if (!strcasecmp(value, bee_view_name(view))) {
			options->filter.view = view;
			options->filter.has_view = true;
			return 0;
		}
	}
	for (uint32_t view = 0; view < BEE_NR_VIEWS; view++) {
		bee_buf_add_text(&names, " ");
		bee_buf_add_text(&names, bee_view_name(view));
	}
	bee_error_set(err, 0, true, "there is no such view; use one of:%s", bee_buf_text(&names));
	bee_vec_free(&names);
	return -1;
}

static int set_off_cpu(struct bee_options *options, const char *value, struct bee_error *err)
{
	(void)value;
	return set_view(options, bee_view_name(BEE_VIEW_OFF_CPU), err);
}

/* Sets @lower or @upper, whichever @bound points to. An upper bound of 0 would mean none. */
static int set_bound(const char *value, uint64_t *bound, const uint64_t *lower,
		     const uint64_t *upper, const char *order, struct bee_error *err)
{
	if (bee_parse_time(value, err, bound) < 0)
		return -1;
	if (bound == upper && !*upper)
		return bee_fail_usage(err, "give a time above zero");
	return *upper && *lower >= *upper ? bee_fail_usage(err, "%s", order) : 0;
}

static int set_window(struct bee_timeline_filter *filter, uint64_t *bound, const char *value,
		      struct bee_error *err)
{
	return set_bound(value, bound, &filter->start_ns, &filter->end_ns,
			 "--replay-start must come before --replay-end", err);
}

static int set_start(struct bee_options *options, const char *value, struct bee_error *err)
{
	return set_window(&options->filter, &options->filter.start_ns, value, err);
}

static int set_end(struct bee_options *options, const char *value, struct bee_error *err)
{
	return set_window(&options->filter, &options->filter.end_ns, value, err);
}

static int set_block_time(struct bee_timeline_filter *filter, uint64_t *bound, const char *value,
			  struct bee_error *err)
{
	return set_bound(value, bound, &filter->min_block_ns, &filter->max_block_ns,
			 "--min-block-time must be below --max-block-time", err);
}

static int set_min_block(struct bee_options *options, const char *value, struct bee_error *err)
{
	return set_block_time(&options->filter, &options->filter.min_block_ns, value, err);
}

static int set_max_block(struct bee_options *options, const char *value, struct bee_error *err)
{
	return set_block_time(&options->filter, &options->filter.max_block_ns, value, err);
}

static int add_rule(struct bee_options *options, struct bee_thread_rule rule, const char *value,
		    struct bee_error *err)
{
	uint64_t number = 0;

	if (rule.kind == BEE_BY_PID || rule.kind == BEE_BY_TID) {
		if (bee_parse_number(value, 1, INT32_MAX, err, &number) < 0)
			return -1;
	} else if (!*value) {
		return bee_fail_usage(err, "the name is empty; give one such as 'worker*'");
	}
	rule.number = (uint32_t)number;
	rule.glob = value;
	bee_vec_push(&options->filter.rules, rule);
	return 0;
}

#define DEFINE_RULE(setter, kind, excludes)                                                       \
	static int setter(struct bee_options *options, const char *value, struct bee_error *err)  \
	{                                                                                         \
		return add_rule(options, (struct bee_thread_rule){ kind, excludes }, value, err); \
	}

DEFINE_RULE(hide_pid, BEE_BY_PID, true)
DEFINE_RULE(show_tid, BEE_BY_TID, false)
DEFINE_RULE(hide_tid, BEE_BY_TID, true)
DEFINE_RULE(show_process, BEE_BY_PROCESS_NAME, false)
DEFINE_RULE(hide_process, BEE_BY_PROCESS_NAME, true)
DEFINE_RULE(show_thread, BEE_BY_THREAD_NAME, false)
DEFINE_RULE(hide_thread, BEE_BY_THREAD_NAME, true)

/* A path may be given as a folder under the usual mount point, or with a slash at its end. */
static const char *cgroup_pattern(struct bee_options *options, const char *value)
{
	static const char *const mounts[] = {
		CGROUP_MOUNT "/unified",     CGROUP_MOUNT "/systemd", CGROUP_MOUNT "/cpu",
		CGROUP_MOUNT "/cpu,cpuacct", CGROUP_MOUNT "/memory",  CGROUP_MOUNT,
	};
	size_t length;

	for (size_t i = 0; i < BEE_ARRAY_LEN(mounts); i++) {
		if (bee_cgroup_is_within(value, mounts[i])) {
			value = value[strlen(mounts[i])] ? value + strlen(mounts[i]) : "/";
			break;
		}
	}
	for (length = strlen(value); length > 1 && value[length - 1] == '/';)
		length--;
	return bee_intern_get(&options->words, bee_intern(&options->words, value, length));
}

static int show_cgroup(struct bee_options *options, const char *value, struct bee_error *err)
{
	if (!*value)
		return bee_fail_usage(err, "give a path such as /system.slice, or a unit's name");
	value = cgroup_pattern(options, value);
	bee_vec_push(&options->record.cgroups, value);
	return add_rule(options, (struct bee_thread_rule){ .kind = BEE_BY_CGROUP }, value, err);
}

static bool take_cpu(const char **text, unsigned long *cpu)
{
	char *end;

	if (**text < '0' || **text > '9')
		return false;
	*cpu = strtoul(*text, &end, 10);
	*text = end;
	return *cpu <= HIGHEST_CPU;
}

static int add_cpus(struct bee_options *options, const char *value, struct bee_error *err)
{
	unsigned long first, last;

	while (take_cpu(&value, &first)) {
		last = first;
		if (*value == '-' && (value++, !take_cpu(&value, &last) || last < first))
			break;
		for (; first <= last; first++)
			*bee_vec_slot(&options->filter.cpus, first) = true;
		if (!*value)
			return 0;
		if (*value++ != ',')
			break;
	}
	return bee_fail_usage(err, "give a list of CPUs such as 0,2-5");
}

BEE_DEFINE_FLAG(set_skip_idle, filter.skip_idle)
BEE_DEFINE_FLAG(set_no_kthread, filter.no_kthread)
BEE_DEFINE_FLAG(set_group_by_cpu, filter.group_by_cpu)
BEE_DEFINE_FLAG(set_group_by_process, filter.group_by_process)
BEE_DEFINE_FLAG(set_group_by_cgroup, filter.group_by_cgroup)
BEE_DEFINE_FLAG(set_group_by_wait, filter.group_by_wait)

static const struct bee_option table[] = {
	{ "view", 0, "VIEW",
	  "what a profile weighs: cpu (default), off-cpu, wall, waker, scopes, heap", set_view },
	{ "off-cpu", 0, NULL, "short for --view off-cpu", set_off_cpu },
	{ "min-block-time", 0, "TIME", "leave out shorter waits", set_min_block },
	{ "max-block-time", 0, "TIME", "leave out longer waits", set_max_block },
	{ "group-by-cpu", 0, NULL, "part a profile's stacks by CPU", set_group_by_cpu },
	{ "group-by-process", 0, NULL, "part a profile's stacks by process", set_group_by_process },
	{ "group-by-cgroup", 0, NULL, "part a profile's stacks by cgroup", set_group_by_cgroup },
	{ "group-by-wait", 0, NULL, "part blocked time by the file, socket or lock waited on",
	  set_group_by_wait },
	{ "replay-start", 0, "TIME", "begin this long after the capture's start", set_start },
	{ "replay-end", 0, "TIME", "end this long after the capture's start", set_end },
	{ "no-pid", 'P', "PID", "leave out this process and its descendants", hide_pid },
	{ "tid", 0, "TID", "show only this thread (repeatable, as are those below)", show_tid },
	{ "no-tid", 0, "TID", "leave out this thread", hide_tid },
	{ "process-name", 'n', "GLOB", "show only processes of this name", show_process },
	{ "no-process-name", 'N', "GLOB", "leave out processes of this name", hide_process },
	{ "thread-name", 0, "GLOB", "show only threads of this name", show_thread },
	{ "no-thread-name", 0, "GLOB", "leave out threads of this name", hide_thread },
	{ "cgroup", 0, "CGROUP",
	  "show only this cgroup and those below it: a path, a systemd unit or a container's id",
	  show_cgroup },
	{ "cpu", 0, "LIST", "show only these CPUs: 0,2-5", add_cpus },
	{ "skip-idle", 0, NULL, "leave out idle CPUs and idle kernel threads", set_skip_idle },
	{ "no-kthread", 0, NULL, "leave out kernel threads", set_no_kthread },
	{ 0 },
};

const struct bee_option_group bee_filter_options = { "Views and filters", table };
