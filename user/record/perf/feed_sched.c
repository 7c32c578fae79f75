// SPDX-License-Identifier: GPL-2.0-or-later
/* Feeds the encoder switches and wakings, from tracepoints and from perf's own SWITCH records. */
#include <linux/perf_event.h>

#include "record/encode/sched.h"
#include "record/perf/feed.h"

#define MIGRATOR "migration/"

/* A tracepoint's hit has its thread's id in both namespaces. */
static void learn_tid(struct bee_perf_feed *feed, const struct bee_perf_record *record,
		      uint32_t initial_tid)
{
	if (record->tid == UINT32_MAX)
		return;
	feed->is_in_pid_namespace |= record->tid != initial_tid;
	if (feed->is_in_pid_namespace && record->tid)
		bee_map_put(&feed->own_tids, initial_tid, record->tid);
}

static struct bee_task traced_task(const struct bee_perf_feed *feed, uint32_t pid,
				   const struct bee_sched_task *traced)
{
	uint32_t tid = traced->tid;

	if (tid && feed->is_in_pid_namespace)
		tid = (uint32_t)bee_map_get(&feed->own_tids, tid) ?: tid | BEE_OUTSIDER_ID;

	struct bee_task task = bee_perf_task(feed, pid, tid);

	task.priority = traced->priority;
	memcpy(task.name, traced->name, sizeof(task.name));
	return task;
}

static uint32_t stack_if_followed(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
				  const struct bee_perf_record *record,
				  const struct bee_origin *origin)
{
	if (!origin->thread || !(origin->thread->process->details.flags & BEE_PROCESS_FOLLOWED))
		return 0;
	if (stream->stack_was_shed)
		return bee_encode_stack(feed->encoder, origin,
					&(struct bee_raw_stack){ .stop = BEE_STOP_SHED });
	if (!(stream->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)))
		return 0;
	return bee_perf_feed_stack(feed, stream, record, origin);
}

/*
 * Idle waits are those of kernel threads. A thread of unknown kind is taken for one if the CPU then
 * idles, which after a preemption it does only for a throttled cgroup.
 */
static enum bee_thread_state state_left_in(const struct bee_sched_hit *hit,
					   const struct bee_origin *origin)
{
	if (!hit->may_be_idle || !origin->thread)
		return hit->state;

	const struct bee_process *process = origin->thread->process;

	if (process->details.flags & BEE_PROCESS_KERNEL)
		return BEE_THREAD_IDLE;
	return !hit->target.tid && !process->space.code.len ? BEE_THREAD_IDLE : hit->state;
}

static void feed_traced_switch(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
			       const struct bee_perf_record *record,
			       const struct bee_sched_hit *hit)
{
	struct bee_task previous = traced_task(feed, record->pid, &hit->previous);
	/* A switch away from a thread that is not followed would not be seen. */
	struct bee_task next = feed->sees_all_switches ? traced_task(feed, 0, &hit->target) :
							 bee_perf_unrecorded_task(record->cpu);
	struct bee_origin origin = bee_perf_origin(feed, record, &previous);
	bool is_gone = hit->state == BEE_THREAD_DEAD || hit->state == BEE_THREAD_ZOMBIE;

	bee_encode_switch(feed->encoder, &origin, state_left_in(hit, &origin),
			  is_gone ? 0 : stack_if_followed(feed, stream, record, &origin), &next);
	if (is_gone)
		bee_map_remove(&feed->own_tids, hit->previous.tid);
}

/*
 * A waker may leave its target on another CPU's list. sched_wakeup then fires there: in an interrupt,
 * in the idle loop, or in the thread that migrates others.
 */
static bool may_be_bystander(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
			     const struct bee_perf_record *record, const struct bee_sched_hit *hit,
			     const struct bee_task *actor)
{
	bool empties_list = !hit->actor_tid || !strncmp(actor->name, MIGRATOR, strlen(MIGRATOR));

	return stream->format.kind == BEE_SCHED_WAKEUP && hit->target_cpu == record->cpu &&
	       (hit->context == BEE_WAKE_HARDIRQ ||
		(hit->context == BEE_WAKE_TASK && empties_list)) &&
	       !bee_perf_feed_is_in_waker(feed, stream, record);
}

static void feed_waking(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
			const struct bee_perf_record *record, const struct bee_sched_hit *hit)
{
	struct bee_task waker = bee_perf_actor(feed, record);
	struct bee_task target = traced_task(feed, 0, &hit->target);
	struct bee_origin origin =
		bee_origin_of_task(feed->encoder, record->time_ns, record->cpu, &waker);
	const struct bee_thread *known = bee_tasks_find(&feed->encoder->tasks, target.tid);

	/* Its run would go unseen, and it would seem to wait for a CPU for ever. */
	if (!feed->sees_all_switches && !known)
		return;
	if (may_be_bystander(feed, stream, record, hit, &waker))
		bee_encode_waking(feed->encoder, &origin, BEE_WAKE_UNKNOWN, 0, &target,
				  hit->target_cpu);
	else
		bee_encode_waking(feed->encoder, &origin, hit->context,
				  stack_if_followed(feed, stream, record, &origin), &target,
				  hit->target_cpu);
}

bool bee_perf_feed_tracepoint(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
			      const struct bee_perf_record *record)
{
	enum bee_sched_kind kind = stream->format.kind;
	struct bee_sched_hit hit;

	if (!bee_sched_decode(&stream->format, record->sample.raw, &hit) ||
	    hit.target_cpu >= feed->encoder->machine.nr_cpus)
		return false;
	learn_tid(feed, record, hit.actor_tid);
	/* A fork has already made a new thread runnable. */
	if (kind == BEE_SCHED_SWITCH)
		feed_traced_switch(feed, stream, record, &hit);
	else if (kind != BEE_SCHED_WAKEUP_NEW && hit.target.tid)
		feed_waking(feed, stream, record, &hit);
	return true;
}

static void switch_in(struct bee_perf_feed *feed, const struct bee_perf_record *record)
{
	struct bee_encoder *encoder = feed->encoder;
	const struct bee_cpu *cpu = &encoder->cpus[record->cpu];
	struct bee_task task = bee_perf_actor(feed, record);
	struct bee_task other = bee_perf_unrecorded_task(record->cpu);

	/* Where all switches are seen, the one away from the previous thread has told of this. */
	if (feed->sees_all_switches ||
	    (cpu->is_known && cpu->current && cpu->current->tid == task.tid)) {
		bee_perf_origin(feed, record, &task);
		return;
	}

	struct bee_origin origin = bee_perf_origin(feed, record, &other);

	bee_encode_switch(encoder, &origin, BEE_THREAD_IDLE, 0, &task);
}

static void switch_out(struct bee_perf_feed *feed, const struct bee_perf_record *record)
{
	struct bee_task previous = bee_perf_actor(feed, record);
	struct bee_task next = bee_perf_unrecorded_task(record->cpu);
	struct bee_origin origin = bee_perf_origin(feed, record, &previous);
	enum bee_thread_state state = BEE_THREAD_SLEEPING;

	if (record->type == BEE_PERF_SWITCH_CPU_WIDE &&
	    (int32_t)record->context_switch.other_tid >= 0)
		next = bee_perf_task(feed, record->context_switch.other_pid,
				     record->context_switch.other_tid);
	if (record->context_switch.is_preempted)
		state = BEE_THREAD_PREEMPTED;
	else if (origin.thread && origin.thread->may_be_gone)
		state = BEE_THREAD_DEAD;
	bee_encode_switch(feed->encoder, &origin, state, 0, &next);
}

void bee_perf_feed_switch(struct bee_perf_feed *feed, const struct bee_perf_record *record)
{
	if (!(feed->encoder->machine.recorded & BEE_RECORDED_SCHED) ||
	    (feed->traces_switches && feed->sees_all_switches))
		return;
	if (!record->context_switch.is_out)
		switch_in(feed, record);
	else if (!feed->traces_switches)
		switch_out(feed, record);
}

void bee_perf_feed_last_switch(struct bee_perf_feed *feed, const struct bee_perf_record *record)
{
	const struct bee_cpu *cpu = &feed->encoder->cpus[record->cpu];
	struct bee_task next = bee_perf_unrecorded_task(record->cpu);

	if (feed->sees_all_switches || !cpu->is_known || !cpu->current ||
	    cpu->current->tid != record->tid)
		return;

	struct bee_origin origin =
		bee_origin_of_thread(feed->encoder, record->time_ns, record->cpu, cpu->current);

	bee_encode_switch(feed->encoder, &origin, BEE_THREAD_DEAD, 0, &next);
}
