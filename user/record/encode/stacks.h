/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns a stack, in any of the forms that sources have, into frames in the capture. */
#ifndef BEE_RECORD_ENCODE_STACKS_H
#define BEE_RECORD_ENCODE_STACKS_H

#include "process/tasks.h"
#include "record/encode/deferred.h"
#include "record/encode/kernel_frames.h"
#include "record/encode/runtime_frames.h"

struct bee_kernel_stack {
	const uint64_t *addresses; /* innermost first, with none of perf's context markers */
	size_t len;
	bool starts_at_pc; /* the first is no return address */
	bool is_cut; /* they do not reach their root */
};

struct bee_named_frame {
	const char *function; /* or NULL */
	const char *path; /* of its file, or the name of its module; NULL for the kernel proper */
	enum bee_file_kind kind;
};

/* Set at most one of @copy, @addresses and @names. Lists go from the innermost frame out. */
struct bee_raw_stack {
	struct bee_kernel_stack kernel;
	const struct bee_user_state *copy; /* user registers and stack bytes, to be unwound */
	const uint64_t *addresses; /* the user pc, and then return addresses */
	const struct bee_named_frame *names; /* these may be the kernel's too */
	size_t len; /* of @addresses or @names */
	enum bee_stop stop; /* without @copy: why the list ends, or why there is none */
};

#define BEE_RECENT_FRAME_BITS 12

/* A frame that was written under a caller, and the stack that this gave. */
struct bee_recent_frame {
	uint64_t caller_and_file, offset;
	uint32_t stack, segment;
};

#define BEE_LAST_STACKS 8
#define BEE_LAST_FRAMES 64

/* The outer frames of the last stack that was written under some mappings. */
struct bee_last_stack {
	uint32_t space_version, segment, root, len;
	struct bee_last_frame {
		uint64_t address;
		uint32_t stack;
	} frames[BEE_LAST_FRAMES];
};

struct bee_stacks {
	struct bee_files *files;
	struct bee_kernel_frames kernel;
	struct bee_recent_frame *recent_frames;
	struct bee_unwound *unwound; /* the latest user frames */
	uint32_t space_version; /* of their mappings; 0 if a runtime may have a say */
	struct bee_last_stack last_stacks[BEE_LAST_STACKS];
	struct bee_runtime_frames runtime_frames;
	const struct bee_splice *splice; /* what runtimes have made of those, or NULL */
	bool defers_unwinding;
	struct bee_deferrer deferrer;
	/* For frames that come as names. */
	struct bee_intern paths, functions;
	struct bee_map path_serials; /* by kind and path */
};

void bee_stacks_init(struct bee_stacks *stacks, struct bee_files *files, struct bee_host *host);
void bee_stacks_free(struct bee_stacks *stacks);

/* The id of @stack in the writer's segment. @thread may be NULL. Sources call bee_encode_stack(). */
uint32_t bee_stacks_write(struct bee_stacks *stacks, struct bee_writer *writer,
			  struct bee_process *process, struct bee_thread *thread, uint64_t time_ns,
			  const struct bee_raw_stack *stack);

/* The steps of that for a copy, for a source that remembers the halves of its stacks. */

/* Fills in @stacks->unwound. @time_ns is 0 for a thread that sleeps. @trail may be NULL. */
void bee_stacks_unwind(struct bee_stacks *stacks, struct bee_process *process, uint64_t time_ns,
		       const struct bee_user_state *copy, struct bee_unwind_trail *trail);
/* Has the runtimes of @thread, which may be NULL, add their frames. It fills in the rest of @input. */
void bee_stacks_splice(struct bee_stacks *stacks, struct bee_writer *writer,
		       struct bee_thread *thread, struct bee_splice_input *input);
/* If @copy is worth keeping for --defer-unwind, writes it with those frames. Else gives 0. */
uint32_t bee_stacks_defer(struct bee_stacks *stacks, struct bee_writer *writer,
			  const struct bee_process *process, const struct bee_user_state *copy,
			  const struct bee_kernel_stack *kernel);
/* Writes @stacks->unwound. The stack is marked as cut if @kernel is. */
uint32_t bee_stacks_write_user(struct bee_stacks *stacks, struct bee_writer *writer,
			       const struct bee_kernel_stack *kernel);
uint32_t bee_stacks_add_kernel(struct bee_stacks *stacks, struct bee_writer *writer,
			       uint32_t user_stack, const struct bee_kernel_stack *kernel);

/* Defines a loaded file, if this segment lacks it, and gives its id. */
uint32_t bee_list_file(struct bee_writer *writer, struct bee_file *file);
/* The same for any writer, and slower: the file does not remember its id. */
uint32_t bee_describe_file(struct bee_writer *writer, const struct bee_file *file);

#endif
