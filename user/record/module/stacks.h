/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives the module's stacks to the encoder, or their known ids where a memo has matched. */
#ifndef BEE_RECORD_MODULE_STACKS_H
#define BEE_RECORD_MODULE_STACKS_H

#include "record/encode/encoder.h"
#include "record/module/memos.h"
#include "record/module/stack_record.h"

/* Of the stacks from scheduler probes. Hits are checked only if the module sends both. */
struct bee_memo_counts {
	uint64_t stacks, hits, checked, differed;
};

struct bee_kernel_memo {
	uint32_t serial; /* 0 while it is undefined */
	uint32_t nr_frames;
	uint64_t *frames;
};

#define BEE_RECENT_HIT_BITS 10

/* What a hit of both memos last stood for. */
struct bee_recent_hit {
	uint64_t user_key; /* the space's version and the user memo */
	uint64_t kernel_key; /* the segment and the kernel memo's serial */
	uint64_t *used_ns; /* the user memo's */
	uint32_t stack;
};

/* Set the encoder, the record's address mask and the memos, and zero the rest. */
struct bee_module_stacks {
	struct bee_encoder *encoder;
	struct bee_stack_record record;
	struct bee_memos memos;
	BEE_VEC(struct bee_kernel_memo) kernel_memos; /* by CPU and number */
	uint32_t last_kernel_serial;
	/* Ids of @segment: by space version and user memo, and by user stack and kernel serial. */
	struct bee_map user_stacks, whole_stacks;
	uint32_t segment;
	struct bee_recent_hit recent_hits[1 << BEE_RECENT_HIT_BITS];
	/* The same for processes with runtimes, by a hash of the walks' words too. Only for one round. */
	struct bee_map spliced_stacks;
	uint32_t round;
	struct bee_memo_counts user_counts, kernel_counts;
	uint64_t nr_recent_hits; /* these count for both, as stacks and as hits */
};

/* Whose stack it is, and when and where it was taken. */
struct bee_stack_owner {
	struct bee_process *process;
	struct bee_thread *thread; /* NULL for idle */
	uint64_t time_ns;
	uint32_t cpu;
	bool may_repeat; /* it is from a scheduler probe, and so worth a memo */
	bool is_preempted;
};

/* @origin has a thread. */
static inline struct bee_stack_owner bee_owner_at_switch(const struct bee_origin *origin)
{
	return (struct bee_stack_owner){ .process = origin->thread->process,
					 .thread = origin->thread,
					 .time_ns = origin->time_ns,
					 .cpu = origin->cpu,
					 .may_repeat = true };
}

void bee_module_stacks_free(struct bee_module_stacks *stacks);

/* The id of the stack in @cur; 0 if it makes no sense. */
uint32_t bee_module_stacks_write(struct bee_module_stacks *stacks,
				 const struct bee_stack_owner *owner, struct bee_cursor cur);

/* For a stack from a scheduler probe that is only its @header. Gives 0 if it makes no sense. */
uint32_t bee_module_stacks_write_hit(struct bee_module_stacks *stacks,
				     const struct bee_origin *origin,
				     const struct bee_stack *header, struct bee_recent_hit *recent,
				     uint64_t kernel_key);

/* The same. Nearly every switch comes this way: two ids, which have lately come together. */
static BEE_ALWAYS_INLINE uint32_t bee_module_stacks_recall(struct bee_module_stacks *stacks,
							   const struct bee_origin *origin,
							   const struct bee_stack *header)
{
	const struct bee_process *process = origin->thread->process;
	size_t index = (size_t)origin->cpu * BEE_KERNEL_MEMOS + header->kernel_memo - 1;
	bool is_plain = header->kernel_memo - 1U < BEE_KERNEL_MEMOS &&
			index < stacks->kernel_memos.len && !header->flags && !process->target;
	uint32_t serial = is_plain ? stacks->kernel_memos.at[index].serial : 0;
	uint64_t kernel_key = bee_pair(stacks->encoder->segment, serial);
	uint32_t hash =
		(header->user_memo + serial * 0x01000193U + process->space.version) * 0x9e3779b1U;
	struct bee_recent_hit *recent = &stacks->recent_hits[hash >> (32 - BEE_RECENT_HIT_BITS)];

	if (BEE_UNLIKELY(recent->kernel_key != kernel_key ||
			 recent->user_key != bee_pair(process->space.version, header->user_memo))) {
		const struct bee_origin copy = *origin; /* which can thus stay in registers */

		return bee_module_stacks_write_hit(stacks, &copy, header, recent, kernel_key);
	}
	stacks->nr_recent_hits++;
	*recent->used_ns = origin->time_ns;
	return recent->stack;
}

#endif
