/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unwinds the module's stacks, and writes them to the capture. */
#ifndef BEE_RECORD_STACKS_H
#define BEE_RECORD_STACKS_H

#include "process/tasks.h"
#include "record/kernel_frames.h"
#include "record/stack_record.h"

struct bee_stacks {
	struct bee_files *files;
	struct bee_kernel_frames kernel;
	struct bee_stack_record record;
	struct bee_unwound *unwound;
};

void bee_stacks_init(struct bee_stacks *stacks, struct bee_files *files, uint64_t address_mask);
void bee_stacks_free(struct bee_stacks *stacks);

/* The id of the stack in @cur, which is that of a thread of @process; 0 if it makes no sense. */
uint32_t bee_stacks_write(struct bee_stacks *stacks, struct bee_writer *writer,
			  struct bee_process *process, struct bee_cursor cur);

#endif
