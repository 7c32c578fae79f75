/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --defer-unwind: keeps the copies of stacks that other builds of the files may unwind better. */
#ifndef BEE_RECORD_ENCODE_DEFERRED_H
#define BEE_RECORD_ENCODE_DEFERRED_H

#include "capture/writer.h"
#include "process/space.h"
#include "unwind/copy.h"

/* Zeroed, it is ready. */
struct bee_deferrer {
	struct bee_stack_copy copy;
	struct bee_buf bytes;
};

void bee_deferrer_free(struct bee_deferrer *deferrer);

static inline bool bee_is_worth_deferring(const struct bee_unwound *unwound)
{
	return unwound->lacked_tables || unwound->stop == BEE_STOP_NO_FILE;
}

/* Gives a stack that is @stack, until replay can do better. @file_id defines a file. */
uint32_t bee_defer(struct bee_deferrer *deferrer, struct bee_writer *writer, uint32_t stack,
		   const struct bee_user_state *state, const struct bee_space *space,
		   struct bee_files *files,
		   uint32_t (*file_id)(struct bee_writer *writer, struct bee_file *file));

#endif
