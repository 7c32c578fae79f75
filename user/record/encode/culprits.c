// SPDX-License-Identifier: GPL-2.0-or-later
/* Marks the CPUs and the processes that followed threads have long been waiting for. */
#include "record/encode/culprits.h"

#include "capture/ordinary_wait.h"
#include "record/encode/encoder.h"

#define SEEK_EVERY_NS (5 * BEE_NS_PER_MS)
#define LEAST_WAIT_NS (10 * BEE_NS_PER_MS)
/* One that has caused a stall may cause the next, which is then seen from its start. */
#define SUSPECT_FOR_NS (10 * BEE_NS_PER_S)
#define MOST_ASLEEP 16

static bool is_outside(const struct bee_process *process)
{
	return !(process->details.flags &
		 (BEE_PROCESS_FOLLOWED | BEE_PROCESS_RECORDER | BEE_PROCESS_OUTSIDER));
}

/* Only followed processes' mappings are read at the start. Gives whether it has any yet. */
static bool ask_for_mappings(struct bee_encoder *encoder, const struct bee_thread *thread)
{
	struct bee_process *process = thread->process;

	if (process->details.flags & BEE_PROCESS_KERNEL)
		return true;
	if (!process->is_mapped_as_culprit && !bee_culprits_are_mapped(encoder->config))
		bee_vec_push(&encoder->culprits.unmapped, thread->tid);
	process->is_mapped_as_culprit = true;
	return process->space.code.len;
}

static void suspect(struct bee_encoder *encoder, uint32_t tid, uint64_t time_ns)
{
	struct bee_culprits *culprits = &encoder->culprits;
	struct bee_thread *thread = tid ? bee_tasks_find(&encoder->tasks, tid) : NULL;

	if (!thread || thread->may_be_gone || !is_outside(thread->process))
		return;
	thread->process->suspected_until_ns = time_ns + SUSPECT_FOR_NS;
	if (ask_for_mappings(encoder, thread) && bee_is_asleep(thread) && !thread->wait.stack &&
	    culprits->asleep.len < MOST_ASLEEP)
		bee_vec_push(&culprits->asleep, tid);
}

/* A culprit's own waits lead on to further ones, such as the command that a script runs. */
static void look_at_wait(struct bee_encoder *encoder, const struct bee_thread *thread,
			 uint64_t time_ns)
{
	const struct bee_wait_object *object = thread->wait.on;

	if (!bee_is_asleep(thread)) {
		encoder->culprits.is_cpu_awaited[thread->wait.cpu] |= thread->wait.state <=
								      BEE_THREAD_RUNNABLE;
		return;
	}
	if (!object)
		return;
	if (object->may_have_holder)
		suspect(encoder, thread->holder_tid, time_ns);
	if (!bee_wait_is_ordinary(thread->wait.state, object->kind, object->flags, "") ||
	    object->kind == BEE_WAIT_CHILD)
		suspect(encoder, object->peer_pid, time_ns);
}

void bee_culprits_seek(struct bee_encoder *encoder, uint64_t time_ns)
{
	struct bee_culprits *culprits = &encoder->culprits;
	uint64_t trigger_ns = encoder->config->windows.trigger_ns[BEE_TRIGGER_LATENCY];
	uint64_t least_ns = trigger_ns ? BEE_MIN(trigger_ns / 2, LEAST_WAIT_NS) : LEAST_WAIT_NS;

	if (time_ns < culprits->sought_ns + SEEK_EVERY_NS)
		return;
	culprits->sought_ns = time_ns;
	culprits->asleep.len = 0;
	memset(culprits->is_cpu_awaited, 0, sizeof(culprits->is_cpu_awaited));
	bee_map_for_each(entry, &encoder->tasks.threads) {
		const struct bee_thread *thread = bee_map_pointer(entry->value);
		const struct bee_process *process = thread->process;

		if (thread->wait.is_known && thread->wait.since_ns + least_ns <= time_ns &&
		    !thread->may_be_gone &&
		    (process->details.flags & BEE_PROCESS_FOLLOWED ||
		     process->suspected_until_ns > time_ns))
			look_at_wait(encoder, thread, time_ns);
	}
}

bool bee_wants_culprit_sample(struct bee_encoder *encoder, const struct bee_origin *origin)
{
	if (!encoder->config->seeks_culprits || encoder->is_warming_up || !origin->thread ||
	    !is_outside(origin->thread->process))
		return false;
	bee_culprits_seek(encoder, origin->time_ns);
	return (encoder->culprits.is_cpu_awaited[(uint8_t)origin->cpu] ||
		origin->thread->process->suspected_until_ns > origin->time_ns) &&
	       ask_for_mappings(encoder, origin->thread);
}

void bee_encode_culprit(struct bee_encoder *encoder, struct bee_thread *thread, uint64_t time_ns,
			uint32_t stack)
{
	if (bee_is_asleep(thread))
		thread->wait.stack = stack;
	bee_writer_event(
		encoder->writer,
		&(struct bee_event){ .type = BEE_EVENT_CULPRIT,
				     .time_ns = time_ns,
				     .culprit = { .thread = bee_thread_id(encoder, thread, time_ns),
						  .stack = stack } });
}
