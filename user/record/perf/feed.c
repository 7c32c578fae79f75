// SPDX-License-Identifier: GPL-2.0-or-later
/* Feeds the encoder perf's samples, mappings, and the births, names and exits of threads. */
#include "record/perf/feed.h"

#include <sys/sysmacros.h>

#include "record/encode/sched.h"

#define KTHREADD_PID 2
/* Above any real id, so that it is no outsider's either. */
#define FIRST_UNRECORDED_ID (BEE_OUTSIDER_ID | 1U << 24)

void bee_perf_feed_free(struct bee_perf_feed *feed)
{
	bee_map_free(&feed->own_tids);
	bee_vec_free(&feed->kernel_frames);
	bee_vec_free(&feed->user_frames);
}

static bool has_ids(const struct bee_perf_record *record)
{
	return (int32_t)record->pid > 0 && (int32_t)record->tid > 0;
}

struct bee_task bee_perf_task(const struct bee_perf_feed *feed, uint32_t pid, uint32_t tid)
{
	if (!tid)
		return (struct bee_task){ 0 };

	struct bee_task task = bee_known_task(feed->encoder, (int32_t)pid > 0 ? pid : 0, tid);

	if (task.flags & BEE_TASK_FOLLOWED || tid & BEE_OUTSIDER_ID)
		return task;

	const struct bee_process *process =
		bee_map_get_ptr(&feed->encoder->tasks.processes, task.pid);

	if (feed->follows_all || task.pid == feed->encoder->machine.followed_pid ||
	    (process && process->details.flags & BEE_PROCESS_FOLLOWED))
		task.flags |= BEE_TASK_FOLLOWED;
	return task;
}

struct bee_task bee_perf_unrecorded_task(uint32_t cpu)
{
	return (struct bee_task){ .tid = FIRST_UNRECORDED_ID + cpu,
				  .pid = FIRST_UNRECORDED_ID + cpu,
				  .priority = BEE_DEFAULT_PRIORITY,
				  .name = "[not recorded]" };
}

struct bee_task bee_perf_actor(const struct bee_perf_feed *feed,
			       const struct bee_perf_record *record)
{
	const struct bee_cpu *cpu = &feed->encoder->cpus[record->cpu];

	if ((int32_t)record->tid > 0)
		return bee_perf_task(feed, record->pid, record->tid);
	/* A thread that has been reaped has no id, nor has one outside perf's pid namespace. */
	if (cpu->is_known && cpu->current && (record->tid || cpu->current->tid & BEE_OUTSIDER_ID))
		return bee_perf_task(feed, cpu->current->process->pid, cpu->current->tid);
	if (record->tid || record->mode == BEE_PERF_MODE_USER)
		return bee_perf_unrecorded_task(record->cpu);
	return (struct bee_task){ 0 };
}

struct bee_origin bee_perf_origin(struct bee_perf_feed *feed, const struct bee_perf_record *record,
				  const struct bee_task *task)
{
	struct bee_encoder *encoder = feed->encoder;
	const struct bee_cpu *cpu = &encoder->cpus[record->cpu];

	if (encoder->machine.recorded & BEE_RECORDED_SCHED && !cpu->gap_start_ns[BEE_LOSS_SCHED] &&
	    (!cpu->is_known || cpu->current != bee_tasks_see(&encoder->tasks, task)))
		bee_encode_running(encoder, record->time_ns, record->cpu, task);
	return bee_origin_of_task(encoder, record->time_ns, record->cpu, task);
}

static void feed_culprit(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
			 const struct bee_perf_record *record, const struct bee_task *task)
{
	struct bee_origin origin =
		bee_origin_of_task(feed->encoder, record->time_ns, record->cpu, task);

	if (bee_wants_culprit_sample(feed->encoder, &origin))
		bee_encode_culprit(feed->encoder, origin.thread, record->time_ns,
				   bee_perf_feed_stack(feed, stream, record, &origin));
}

static void feed_sample(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
			const struct bee_perf_record *record)
{
	struct bee_task task = bee_perf_actor(feed, record);

	if (!feed->follows_all && !(task.flags & BEE_TASK_FOLLOWED)) {
		if (feed->encoder->config->seeks_culprits)
			feed_culprit(feed, stream, record, &task);
		return;
	}

	struct bee_origin origin =
		bee_origin_of_task(feed->encoder, record->time_ns, record->cpu, &task);

	if (bee_wants_sample(feed->encoder, &origin))
		bee_encode_sample(
			feed->encoder, &origin,
			&(struct bee_sample_facts){
				.sampler = stream->sampler,
				.stack = bee_perf_feed_stack(feed, stream, record, &origin),
				.period = record->sample.period });
}

static void feed_sideband(struct bee_perf_feed *feed, enum bee_sideband_type type,
			  const struct bee_perf_record *record)
{
	struct bee_sideband_event event = {
		.type = type, .time_ns = record->time_ns, .pid = record->pid, .tid = record->tid
	};

	if (type == BEE_SIDEBAND_FORK) {
		event.parent.pid = record->parent.pid;
		event.parent.tid = record->parent.tid;
	}
	if (feed->has_own_sideband)
		bee_encode_sideband(feed->encoder, &event);
}

static void feed_mapping(struct bee_perf_feed *feed, const struct bee_perf_record *record)
{
	const struct bee_perf_mmap *map = &record->mmap;

	if (!feed->has_own_sideband || !map->is_executable || map->start >= map->end ||
	    record->mode != BEE_PERF_MODE_USER)
		return;
	bee_encode_mapping(feed->encoder, record->time_ns,
			   &(struct bee_mapping){ .pid = record->pid,
						  .tid = record->tid,
						  .start = map->start,
						  .end = map->end,
						  .file_offset = map->file_offset,
						  .device = makedev(map->major, map->minor),
						  .inode = map->inode,
						  .path = map->path });
}

/* A file tells of threads before its events begin. What those did then is not on the timeline. */
static bool is_early(const struct bee_perf_feed *feed, const struct bee_perf_record *record)
{
	return feed->has_own_sideband && record->time_ns <= feed->encoder->machine.start_ns;
}

static void feed_name(struct bee_perf_feed *feed, const struct bee_perf_record *record)
{
	if (record->comm.is_exec)
		feed_sideband(feed, BEE_SIDEBAND_EXEC, record);

	struct bee_task task = bee_perf_task(feed, record->pid, record->tid);

	memset(task.name, 0, sizeof(task.name));
	memcpy(task.name, record->comm.name, strnlen(record->comm.name, sizeof(task.name)));
	if (record->pid == KTHREADD_PID && !strcmp(record->comm.name, "kthreadd"))
		task.flags |= BEE_TASK_KERNEL;
	if (record->comm.is_exec) {
		task.flags &= ~BEE_TASK_KERNEL;
		/* A file has no arguments. The program's name stands for its command line. */
		bee_encode_exec(feed->encoder, record->time_ns, record->cpu, &task, task.tid,
				feed->has_own_sideband ? task.name : NULL,
				strnlen(task.name, sizeof(task.name)));
	} else {
		bee_encode_rename(feed->encoder, record->time_ns, &task);
	}
}

static void feed_fork(struct bee_perf_feed *feed, const struct bee_perf_record *record)
{
	struct bee_encoder *encoder = feed->encoder;
	uint32_t parent_tid = (int32_t)record->parent.tid > 0 ? record->parent.tid : 0;
	struct bee_task parent = bee_perf_task(feed, record->parent.pid, parent_tid);
	struct bee_task child = parent_tid ? parent : bee_perf_task(feed, record->pid, record->tid);

	child.pid = record->pid;
	child.tid = record->tid;
	/* A process that perf found in /proc has mappings of its own by now, and not its parent's. */
	if (record->is_made_up) {
		struct bee_thread *thread = bee_tasks_update(&encoder->tasks, &child);

		if (child.pid == child.tid)
			thread->process->details.parent_pid = record->parent.pid;
		return;
	}
	feed_sideband(feed, BEE_SIDEBAND_FORK, record);
	if (is_early(feed, record)) {
		bee_tasks_update(&encoder->tasks, &child);
		return;
	}

	struct bee_origin origin =
		bee_origin_of_task(encoder, record->time_ns, record->cpu, &parent);

	bee_encode_fork(encoder, &origin, &child);
}

static void feed_exit(struct bee_perf_feed *feed, const struct bee_perf_record *record)
{
	struct bee_task task = bee_perf_task(feed, record->pid, record->tid);

	if (is_early(feed, record)) {
		feed_sideband(feed, BEE_SIDEBAND_EXIT, record);
		return;
	}
	bee_encode_exit(feed->encoder, record->time_ns, record->cpu, &task);
	bee_perf_feed_last_switch(feed, record);
}

bool bee_perf_feed(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
		   const struct bee_perf_record *record)
{
	uint32_t type = record->type;

	if (record->cpu >= feed->encoder->machine.nr_cpus)
		return false;
	if (type == BEE_PERF_SAMPLE && stream->format.kind)
		return bee_perf_feed_tracepoint(feed, stream, record);
	if (type == BEE_PERF_SAMPLE && stream->is_sampler)
		feed_sample(feed, stream, record);
	else if (type == BEE_PERF_SWITCH || type == BEE_PERF_SWITCH_CPU_WIDE)
		bee_perf_feed_switch(feed, record);
	else if (!has_ids(record))
		return true;
	else if (type == BEE_PERF_MMAP || type == BEE_PERF_MMAP2)
		feed_mapping(feed, record);
	else if (type == BEE_PERF_COMM)
		feed_name(feed, record);
	else if (type == BEE_PERF_FORK)
		feed_fork(feed, record);
	else if (type == BEE_PERF_EXIT)
		feed_exit(feed, record);
	return true;
}
