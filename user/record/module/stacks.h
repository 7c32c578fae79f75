/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unwinds the module's stacks, and writes them to the capture. */
#ifndef BEE_RECORD_MODULE_STACKS_H
#define BEE_RECORD_MODULE_STACKS_H

#include "process/tasks.h"
#include "record/encode/deferred.h"
#include "record/encode/kernel_frames.h"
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

struct bee_stacks {
	struct bee_files *files;
	struct bee_kernel_frames kernel;
	struct bee_stack_record record;
	struct bee_unwound *unwound;
	bool defers_unwinding;
	struct bee_deferrer deferrer;

	struct bee_memos memos;
	BEE_VEC(struct bee_kernel_memo) kernel_memos; /* by CPU and number */
	uint32_t last_kernel_serial;
	/* Ids of @segment: by space version and user memo, and by user stack and kernel serial. */
	struct bee_map user_stacks, whole_stacks;
	uint32_t segment;
	struct bee_memo_counts user_counts, kernel_counts;
};

/* Whose stack it is, and when and where it was taken. */
struct bee_stack_source {
	struct bee_process *process;
	uint64_t time_ns;
	uint32_t cpu;
	bool may_repeat; /* it is from a scheduler probe, and so worth a memo */
};

void bee_stacks_init(struct bee_stacks *stacks, struct bee_files *files, uint64_t address_mask);
void bee_stacks_free(struct bee_stacks *stacks);

/* The id of the stack in @cur; 0 if it makes no sense. */
uint32_t bee_stacks_write(struct bee_stacks *stacks, struct bee_writer *writer,
			  const struct bee_stack_source *source, struct bee_cursor cur);
/* The id of a stack with these kernel frames, under the user frames that are in @unwound. */
uint32_t bee_stacks_write_sleeper(struct bee_stacks *stacks, struct bee_writer *writer,
				  const struct bee_sleeper *sleeper);
/* Defines a loaded file, if this segment lacks it, and gives its id. */
uint32_t bee_list_file(struct bee_writer *writer, struct bee_file *file);

#endif
