// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes side-band events out of what /proc shows. */
#include "process/snapshot.h"

#include <errno.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/children.h"
#include "base/proxy.h"
#include "process/moved_text.h"
#include "process/procfs.h"

#define MAX_PASSES 4
#define MAX_MOVED_PARTS 8
/* Details are dear, and most children soon exec, which changes them. */
#define DRAINS_AFTER_FORK 2
#define MAX_DRAINS_FOR_ARGUMENTS 100
/* With a newcomer's count of drains: it is due as soon as it has arguments. */
#define UNTIL_ARGUMENTS ((uint64_t)1 << 32)
/* Or, the source sends them. */
#define HAS_ARGUMENTS ((uint64_t)1 << 33)

uint64_t bee_sink_now_ns(const struct bee_sideband_sink *sink)
{
	return bee_clock_ns(CLOCK_MONOTONIC) + sink->clock_offset_ns;
}

void bee_sink_add(struct bee_sideband_sink *sink, struct bee_sideband_event event)
{
	event.order = ++sink->last_order;
	bee_vec_push(&sink->events, event);
}

void bee_sink_add_mapping(struct bee_sideband_sink *sink, struct bee_mapping mapping,
			  uint64_t time_ns)
{
	uint64_t age_ns = bee_sink_now_ns(sink) - time_ns;

	if (mapping.start >= mapping.end)
		return;
	mapping.realtime_ns = bee_clock_ns(CLOCK_REALTIME) - age_ns;
	bee_sink_add(sink,
		     (struct bee_sideband_event){
			     BEE_SIDEBAND_MAP, time_ns, .pid = mapping.pid, .tid = mapping.tid,
			     .map = { mapping.start, mapping.end, mapping.file_offset,
				      bee_open_mapping(&sink->opener, &mapping) } });
	if (!mapping.is_from_snapshot)
		bee_watch_for_moved_text(sink, sink->events.at[sink->events.len - 1]);
}

static void add_details(struct bee_sideband_sink *sink, uint32_t pid, uint64_t time_ns,
			struct bee_details details)
{
	bee_sink_add(sink, (struct bee_sideband_event){
				   BEE_SIDEBAND_DETAILS, time_ns, .pid = pid, .tid = pid,
				   .details = bee_memdup(&details, sizeof(details)) });
}

static void snapshot_details(struct bee_sideband_sink *sink, uint32_t pid, bool has_arguments)
{
	uint64_t time_ns = bee_sink_now_ns(sink);
	struct bee_details details = { 0 };

	bee_proc_details(pid, !has_arguments, &details);
	if (details.directory)
		add_details(sink, pid, time_ns, details);
}

void bee_sink_add_newcomer(struct bee_sideband_sink *sink, uint32_t pid, bool is_exec)
{
	uint64_t after_exec = sink->awaits_arguments ? UNTIL_ARGUMENTS | MAX_DRAINS_FOR_ARGUMENTS :
						       HAS_ARGUMENTS | 1;

	bee_map_put(&sink->newcomers, pid, is_exec ? after_exec : DRAINS_AFTER_FORK);
}

static bool lacks_arguments(uint32_t pid)
{
	struct bee_buf text = { 0 };
	bool is_empty = bee_proc_read(pid, "cmdline", &text) && !text.len;

	free(text.at);
	return is_empty;
}

void bee_snapshot_newcomers(struct bee_sideband_sink *sink)
{
	struct bee_map waiting = sink->newcomers;

	sink->newcomers = (struct bee_map){ 0 };
	bee_map_for_each(entry, &waiting) {
		uint32_t pid = (uint32_t)entry->key, drains = (uint32_t)entry->value;

		if (drains == 1 || (entry->value & UNTIL_ARGUMENTS && !lacks_arguments(pid)))
			snapshot_details(sink, pid, entry->value & HAS_ARGUMENTS);
		else
			bee_map_put(&sink->newcomers, pid, entry->value - 1);
	}
	bee_map_free(&waiting);
}

/* "start-end perms offset major:minor inode path". */
static bool parse_mapping(char *at, struct bee_mapping *out, bool *is_code)
{
	out->start = strtoull(at, &at, 16);
	if (*at != '-')
		return false;
	out->end = strtoull(at + 1, &at, 16);
	if (strlen(at) < 5)
		return false;
	*is_code = at[3] == 'x';
	out->file_offset = strtoull(at + 5, &at, 16);

	unsigned int major = (unsigned int)strtoul(at, &at, 16);

	if (*at != ':')
		return false;
	out->device = makedev(major, (unsigned int)strtoul(at + 1, &at, 16));
	out->inode = strtoull(at, &at, 10);
	out->path = at + strspn(at, " ");
	return strcmp(out->path, "[vsyscall]") != 0;
}

/* Gives whether it has turned out to be no file's. */
static bool add_code(struct bee_sideband_sink *sink, const struct bee_mapping *mapping,
		     uint64_t time_ns)
{
	size_t index = sink->events.len;

	bee_sink_add_mapping(sink, *mapping, time_ns);
	return index < sink->events.len &&
	       sink->events.at[index].map.file->key.kind == BEE_FILE_JIT;
}

/* Anonymous code just before a later part of a file may be that file's own, moved. */
static void add_mappings(struct bee_sideband_sink *sink, char *lines, struct bee_mapping mapping,
			 uint64_t time_ns)
{
	struct bee_mapping anonymous[MAX_MOVED_PARTS];
	size_t nr_anonymous = 0;
	bool is_code;
	char *rest;

	for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		if (!parse_mapping(line, &mapping, &is_code))
			continue;
		if (is_code && add_code(sink, &mapping, time_ns)) {
			anonymous[nr_anonymous++ % MAX_MOVED_PARTS] = mapping;
		} else if (mapping.inode) {
			for (size_t i = 0;
			     mapping.file_offset && i < BEE_MIN(nr_anonymous, MAX_MOVED_PARTS); i++)
				bee_find_moved_text(sink, &anonymous[i], mapping, time_ns);
			nr_anonymous = 0;
		}
	}
}

/* It takes the time from before the reading, so what changes meanwhile is applied on top. */
bool bee_snapshot_mappings(struct bee_sideband_sink *sink, uint32_t pid, uint32_t tid)
{
	struct bee_mapping mapping = { .pid = pid, .tid = tid, .is_from_snapshot = true };
	uint64_t time_ns = bee_sink_now_ns(sink);
	struct bee_buf maps = { 0 };
	bool is_read = bee_proc_read(tid, "maps", &maps), is_stuck = !is_read && errno == ETIMEDOUT;

	if (is_read && maps.len) {
		bee_sink_add(sink, (struct bee_sideband_event){ BEE_SIDEBAND_SNAPSHOT, time_ns,
								.pid = pid, .tid = tid });
		add_mappings(sink, bee_buf_text(&maps), mapping, time_ns);
	}
	free(maps.at);
	return !is_stuck;
}

/* Gives one that still runs user code, or 0: the first thread may have ended before the others. */
static uint32_t snapshot_threads(struct bee_sideband_sink *sink, uint32_t pid, uint64_t time_ns,
				 struct bee_details *details)
{
	struct bee_ids tids = { 0 };
	struct bee_proc_stat stat;
	uint32_t live_tid = 0;

	bee_proc_list(pid, &tids);
	bee_vec_for_each(tid, &tids) {
		struct bee_sideband_event event = { BEE_SIDEBAND_THREAD, time_ns, .pid = pid,
						    .tid = *tid };

		if (!bee_proc_stat(*tid, &stat))
			continue;
		event.thread = (struct bee_task){ *tid, pid, (int16_t)stat.priority,
						  stat.is_kernel ? BEE_TASK_KERNEL : 0 };
		memcpy(event.thread.name, stat.name, sizeof(event.thread.name));
		bee_sink_add(sink, event);
		details->parent_pid = stat.parent_pid;
		if (stat.state == 'Z')
			bee_sink_add(sink, (struct bee_sideband_event){ BEE_SIDEBAND_EXIT, time_ns,
									.pid = pid, .tid = *tid });
		else if (!live_tid && !stat.is_kernel)
			live_tid = *tid;
	}
	free(tids.at);
	return live_tid;
}

static void snapshot_process(struct bee_sideband_sink *sink, uint32_t pid, uint32_t followed_pid,
			     bool maps_all)
{
	bool is_ours = bee_is_ours((pid_t)pid) || pid == (uint32_t)bee_proxy_pid();
	struct bee_details details = { .flags = is_ours ? BEE_PROCESS_RECORDER : 0 };
	uint64_t time_ns = bee_sink_now_ns(sink), order = sink->last_order;
	uint32_t live_tid = snapshot_threads(sink, pid, time_ns, &details);

	if (sink->last_order == order)
		return;
	if (!followed_pid || (live_tid && bee_proc_descends(pid, followed_pid)))
		details.flags |= BEE_PROCESS_FOLLOWED;
	if (live_tid)
		bee_proc_details(live_tid, true, &details);
	else
		details.cgroup = bee_proc_cgroup(pid);
	add_details(sink, pid, time_ns, details);
	if (live_tid && (maps_all || details.flags & BEE_PROCESS_FOLLOWED) &&
	    !bee_snapshot_mappings(sink, pid, live_tid))
		bee_sink_add(sink, (struct bee_sideband_event){
					   .type = BEE_SIDEBAND_MAP,
					   .time_ns = time_ns,
					   .pid = pid,
					   .tid = live_tid,
					   .map = { .end = UINT64_MAX,
						    .file = bee_open_unknown_mappings(
							    sink->opener.files, live_tid) } });
}

/* A child born before its parent was read inherits nothing, and is not in the list. So list again. */
void bee_snapshot_all(struct bee_sideband_sink *sink, uint32_t followed_pid, bool maps_all)
{
	struct bee_ids pids = { 0 };
	struct bee_map done = { 0 };
	size_t nr_done = SIZE_MAX;

	for (int pass = 0; pass < MAX_PASSES && nr_done != done.len; pass++) {
		nr_done = done.len;
		bee_proc_list(0, &pids);
		/* The youngest first, since they are the likeliest to run now, and to end soon. */
		for (size_t i = pids.len; i--;) {
			if (!bee_map_get(&done, pids.at[i]))
				snapshot_process(sink, pids.at[i], followed_pid, maps_all);
			bee_map_put(&done, pids.at[i], 1);
		}
	}
	bee_map_free(&done);
	free(pids.at);
}
