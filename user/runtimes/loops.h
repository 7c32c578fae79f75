/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the native frames of an interpreter's loop. Each has a run of the language's frames: those
 * from one that was called from C, inwards.
 */
#ifndef BEE_RUNTIMES_LOOPS_H
#define BEE_RUNTIMES_LOOPS_H

#include "runtimes/runtime.h"

#define BEE_MAX_LOOP_SITES 32

struct bee_loop {
	struct bee_exported function;
	size_t nr_sites;
	struct bee_loop_site {
		uint64_t address, frame_bytes;
	} sites[BEE_MAX_LOOP_SITES]; /* that have been seen to call it */
};

static inline bool bee_exported_holds(const struct bee_exported *function, uint64_t address)
{
	return address - function->address < function->size;
}

/* The first of its frames from native frame @index out; or the number of frames. */
size_t bee_loop_next(struct bee_loop *loop, const struct bee_runtime_stack *stack, size_t index);
/*
 * The native frame for the innermost of @nr_runs, each of the others having the loop's next frame.
 * False if they do not fit the stack. Unless @is_whole, there are more runs further out.
 */
bool bee_loop_first(struct bee_loop *loop, const struct bee_runtime_stack *stack, size_t nr_runs,
		    bool is_whole, size_t *out);
/* The pointer to an instruction, from @start to @end, that a loop near the top keeps in a register. */
bool bee_loop_find_pc(struct bee_runtime_stack *stack, uint64_t start, uint64_t end, uint64_t *out);

#endif
