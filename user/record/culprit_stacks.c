// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a sleeping culprit's stack, and keeps it once the records show that it slept all along. */
#include "record/culprit_stacks.h"

#include "base/clock.h"

#define READ_EVERY_NS (50 * BEE_NS_PER_MS)

static struct bee_thread *find_sleeper(struct bee_encoder *encoder, uint32_t tid)
{
	struct bee_thread *thread = bee_tasks_find(&encoder->tasks, tid);

	return thread && bee_is_asleep(thread) && !thread->wait.stack ? thread : NULL;
}

static void keep_stacks(struct bee_culprit_stacks *stacks, struct bee_encoder *encoder,
			uint64_t handled_ns)
{
	bee_vec_for_each(read, &stacks->read) {
		struct bee_thread *thread = find_sleeper(encoder, read->tid);

		if (thread && thread->serial == read->serial &&
		    thread->wait.since_ns == read->since_ns && stacks->segment == encoder->segment)
			bee_encode_culprit(encoder, thread, handled_ns, read->stack);
	}
	stacks->read.len = 0;
}

static void read_stacks(struct bee_culprit_stacks *stacks, struct bee_encoder *encoder,
			struct bee_live_source *live)
{
	bee_vec_for_each(tid, &encoder->culprits.asleep) {
		struct bee_thread *thread = find_sleeper(encoder, *tid);
		uint32_t stack = thread ? live->ops->sleeper_stack(live, thread) : 0;

		if (stack)
			bee_vec_push(&stacks->read, { .tid = *tid,
						      .serial = thread->serial,
						      .stack = stack,
						      .since_ns = thread->wait.since_ns });
	}
	stacks->segment = encoder->segment;
	stacks->read_ns = bee_clock_ns(CLOCK_MONOTONIC) + live->source.clock_offset_ns;
}

void bee_culprit_stacks_tend(struct bee_culprit_stacks *stacks, struct bee_encoder *encoder,
			     struct bee_live_source *live, struct bee_sideband *sideband,
			     uint64_t handled_ns)
{
	struct bee_culprits *culprits = &encoder->culprits;

	if (!encoder->config->seeks_culprits || encoder->is_warming_up)
		return;
	if (handled_ns >= stacks->read_ns)
		keep_stacks(stacks, encoder, handled_ns);
	bee_culprits_seek(encoder, handled_ns);
	bee_vec_for_each(tid, &culprits->unmapped) {
		const struct bee_thread *thread = bee_tasks_find(&encoder->tasks, *tid);

		if (thread && !thread->may_be_gone)
			bee_sideband_reread(sideband, thread->process->pid, *tid);
	}
	culprits->unmapped.len = 0;
	if (live->ops->sleeper_stack && handled_ns >= stacks->read_ns + READ_EVERY_NS)
		read_stacks(stacks, encoder, live);
}
