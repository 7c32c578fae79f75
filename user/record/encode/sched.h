/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encodes the scheduler's events. Switches and wakings are inline, being nearly all records. */
#ifndef BEE_RECORD_ENCODE_SCHED_H
#define BEE_RECORD_ENCODE_SCHED_H

#include "capture/event_stream.h"
#include "record/encode/triggers.h"

/* @cpu is online, though who holds it may not be known. */
void bee_encode_online(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu);
/* @cpu is online, and @task holds it: at the start, and after a loss. */
void bee_encode_running(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu,
			const struct bee_task *task);
void bee_encode_migration(struct bee_encoder *encoder, const struct bee_origin *mover,
			  const struct bee_task *target, uint32_t from_cpu, uint32_t to_cpu);
/* Just before a switch: the totals of the CPU's counters. */
void bee_encode_counters(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu,
			 const uint64_t totals[BEE_NR_COUNTERS]);

/* These are for the encoder's own use. */

/* Says who holds @cpu, and whatever else is known of it. */
void bee_write_cpu(struct bee_encoder *encoder, uint32_t cpu, uint64_t time_ns);
/* After a loss, no one knows how the threads stand. */
void bee_forget_waits(struct bee_encoder *encoder);

static inline void bee_set_current(struct bee_encoder *encoder, struct bee_cpu *cpu,
				   struct bee_thread *thread)
{
	struct bee_thread *previous = cpu->current;

	if (thread) {
		thread->references++;
		thread->wait.is_known = false;
		thread->has_been_scheduled = true;
	}
	cpu->current = thread;
	cpu->is_known = encoder->machine.recorded & BEE_RECORDED_SCHED;
	if (BEE_LIKELY(previous && previous->references > 1))
		previous->references--;
	else
		bee_tasks_release(&encoder->tasks, previous);
}

/* The thread of @origin leaves its CPU to @task, in @state and at @stack. @call may be NULL. */
static BEE_ALWAYS_INLINE void bee_encode_switch_in_call(struct bee_encoder *encoder,
							const struct bee_origin *origin,
							enum bee_thread_state state, uint32_t stack,
							const struct bee_syscall *call,
							const struct bee_task *task)
{
	struct bee_thread *previous = origin->thread, *next;
	uint64_t time_ns = origin->time_ns;
	struct bee_event event; /* an initialiser would zero all of its large union */

	event.type = BEE_EVENT_SWITCH;
	event.cpu = origin->cpu;
	event.time_ns = time_ns;
	event.thread = origin->id;
	event.sched_switch.state = state;
	event.sched_switch.stack = stack;
	event.sched_switch.wait = event.sched_switch.holder = 0;
	if (previous) {
		struct bee_blocked_on on = { 0 };
		/* A fault may be preempted between its wait and its end. */
		const void *woken_from =
			state <= BEE_THREAD_RUNNABLE ? bee_last_waited_on(&previous->wait) : NULL;

		if (call) {
			on = bee_waits_find(&encoder->waits, previous, call, time_ns);
			event.sched_switch.wait = on.id;
			event.sched_switch.holder = on.holder;
		}
		previous->wait = (struct bee_wait){ .is_known = true,
						    .state = (uint8_t)state,
						    .cpu = (uint8_t)origin->cpu,
						    .stack = stack,
						    .since_ns = time_ns,
						    .on = on.object,
						    .woken_from = woken_from };
		previous->has_been_scheduled = true;
	}
	next = bee_tasks_see(&encoder->tasks, task);
	if (encoder->watcher.see && BEE_UNLIKELY((next ? time_ns - next->wait.since_ns : 0) >=
						 encoder->watcher.min_wait_ns)) {
		const struct bee_origin copy = *origin; /* which can thus stay in registers */

		encoder->watcher.see(encoder->watcher.context, &copy, next);
	}
	if (BEE_UNLIKELY(time_ns >= encoder->trigger_from_ns) && next)
		bee_check_wait(encoder, next, time_ns);
	event.sched_switch.next = bee_thread_id(encoder, next, time_ns);
	bee_set_current(encoder, &encoder->cpus[origin->cpu], next);
	bee_writer_switch(encoder->writer, &event);
}

static inline void bee_encode_switch(struct bee_encoder *encoder, const struct bee_origin *origin,
				     enum bee_thread_state state, uint32_t stack,
				     const struct bee_task *task)
{
	bee_encode_switch_in_call(encoder, origin, state, stack, NULL, task);
}

/* The thread of @origin, at @stack, wakes @task, which last ran on @last_cpu. */
static BEE_ALWAYS_INLINE void bee_encode_waking(struct bee_encoder *encoder,
						const struct bee_origin *origin,
						enum bee_wake_context context, uint32_t stack,
						const struct bee_task *task, uint32_t last_cpu)
{
	uint64_t time_ns = origin->time_ns;
	struct bee_thread *target;
	struct bee_event event;

	event.type = BEE_EVENT_WAKING;
	event.cpu = origin->cpu;
	event.time_ns = time_ns;
	event.thread = origin->id;
	event.waking.target_cpu = last_cpu;
	event.waking.context = context;
	event.waking.stack = stack;
	target = bee_tasks_see(&encoder->tasks, task);
	if (BEE_UNLIKELY(time_ns >= encoder->trigger_from_ns) && target)
		bee_check_waking(encoder, target, context, time_ns);
	/* A thread that is still on its CPU may not sleep at all. */
	if (target && (target->wait.is_known ? target->wait.state > BEE_THREAD_RUNNABLE :
					       encoder->cpus[last_cpu].current != target)) {
		target->wait = (struct bee_wait){ .is_known = true,
						  .state = BEE_THREAD_RUNNABLE,
						  .cpu = (uint8_t)last_cpu,
						  .since_ns = time_ns,
						  .woken_from = target->wait.on };
		target->has_been_scheduled = true;
	}
	event.waking.target = bee_thread_id(encoder, target, time_ns);
	bee_writer_waking(encoder->writer, &event);
}

#endif
