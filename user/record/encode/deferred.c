// SPDX-License-Identifier: GPL-2.0-or-later
/* Stores a stack's copy in the capture, with the mappings that it needs. */
#include "record/encode/deferred.h"

void bee_deferrer_free(struct bee_deferrer *deferrer)
{
	bee_stack_copy_free(&deferrer->copy);
	bee_vec_free(&deferrer->bytes);
}

uint32_t bee_defer(struct bee_deferrer *deferrer, struct bee_writer *writer, uint32_t stack,
		   const struct bee_user_state *state, const struct bee_space *space,
		   struct bee_files *files,
		   uint32_t (*file_id)(struct bee_writer *writer, struct bee_file *file))
{
	struct bee_stack_copy *copy = &deferrer->copy;

	copy->state = *state;
	copy->mappings.len = 0;
	/* The later walk may lead into any of them, and must know each by its build ID. */
	bee_vec_for_each(code, &space->code) {
		struct bee_file *file = code->owner;

		if (!file->is_loaded)
			bee_files_load(files, file);
		file_id(writer, file);
		bee_vec_push(&copy->mappings,
			     { code->start, code->end, code->file_offset, file->serial });
	}
	bee_stack_copy_encode(copy, &deferrer->bytes);
	return bee_writer_copy(writer, stack, deferrer->bytes.at, deferrer->bytes.len);
}
