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
	/* The same for processes with runtimes, by a hash of the walks' words too. Only for one round. */
	struct bee_map spliced_stacks;
	uint32_t round;
	struct bee_memo_counts user_counts, kernel_counts;
};

/* Whose stack it is, and when and where it was taken. */
struct bee_stack_owner {
	struct bee_process *process;
	struct bee_thread *thread; /* NULL for idle */
	uint64_t time_ns;
	uint32_t cpu;
	bool may_repeat; /* it is from a scheduler probe, and so worth a memo */
};

void bee_module_stacks_free(struct bee_module_stacks *stacks);

/* The id of the stack in @cur; 0 if it makes no sense. */
uint32_t bee_module_stacks_write(struct bee_module_stacks *stacks,
				 const struct bee_stack_owner *owner, struct bee_cursor cur);

#endif
