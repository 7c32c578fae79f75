/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The one interface behind which each language's runtime is decoded, and all that a decoder may
 * call. A process's memory is untrusted and is read late, when it may have changed: check whatever
 * is read, bound every loop, and give no name rather than a doubtful one.
 */
#ifndef BEE_RUNTIMES_RUNTIME_H
#define BEE_RUNTIMES_RUNTIME_H

#include "base/buf.h"
#include "base/map.h"
#include "capture/event.h"
#include "elf/exports.h"
#include "unwind/arch.h"
#include "unwind/unwind.h"

/* A process that has a runtime, from its fork or exec to its next exec or its exit. */
struct bee_target;
struct bee_target_thread;
struct bee_runtime_stack;

/* A mapped ELF file. Its @path and @elf last only for the call in which a decoder is given them. */
struct bee_image {
	const char *path;
	struct bee_elf *elf; /* NULL under the fuzzer: use the calls below where they will do */
	const struct bee_arch *arch;
	uint64_t bias; /* from the addresses that it was linked for to those in the process */
	uint64_t start, end; /* around all of its code, in the process */
};

enum bee_readiness {
	BEE_RUNTIME_STARTING, /* ask again later */
	BEE_RUNTIME_READY,
	BEE_RUNTIME_UNSUPPORTED, /* its stacks stay native, and a note names its @version */
};

/* Embed it, zeroed, in the decoder's state. A forked child shares it, unless the ops have @fork. */
struct bee_runtime {
	char version[32]; /* the decoder's to set, such as "3.11" */

	/* These are set for it, once @create has returned. */
	const struct bee_runtime_ops *ops;
	const struct bee_arch *arch;
	uint64_t start, end; /* of its image's code */
	enum bee_readiness readiness;
	uint32_t serial, references, walks_version;
	uint32_t nr_walks;
	struct bee_frame_walk walks[BEE_MAX_WALKS];
};

/* Each decoder has one, and a row in decoders.c. */
struct bee_runtime_ops {
	enum bee_language language;
	/* With no module, such a runtime is only named in a note, and is never prepared. */
	bool needs_walks;
	/* Its @splice sets the walks, from what stacks show. */
	bool learns_from_stacks;
	/* Its walker takes any generated code for its own, so another runtime's is tried first. */
	bool walks_any_code;
	/*
	 * How the names of its files begin; ends with NULL. Those are offered to @create as soon as
	 * they are mapped, and any other file when a stack first leads through it.
	 */
	const char *const *file_prefixes;

	/* NULL if the file is not this runtime. That must depend on the file alone, and be quick. */
	struct bee_runtime *(*create)(struct bee_target *target, const struct bee_image *image);
	void (*destroy)(struct bee_runtime *runtime);
	/* Finds layouts and roots, and sets the walks. @tid is any thread of the process. */
	enum bee_readiness (*prepare)(struct bee_runtime *runtime, struct bee_target *target,
				      uint32_t tid);
	/* Adds its frames to a stack of a process in which it is ready. NULL if it only unwinds. */
	void (*splice)(struct bee_runtime *runtime, struct bee_runtime_stack *stack);

	/* The rest may be NULL. This one comes before a thread's stacks, until it gives true. */
	bool (*prepare_thread)(struct bee_runtime *runtime, struct bee_target *target,
			       struct bee_target_thread *thread);
	/* A copy of all of it, for a child. That shares no routines with its parent. */
	struct bee_runtime *(*fork)(const struct bee_runtime *runtime);
	/*
	 * For a runtime that generates code (unwind/generated.h). The first gives the walker for a
	 * stack of @time_ns, which is 0 for a thread that sleeps; or NULL. The second follows the
	 * unwinding, and gives false to have it done again. @splice then names the walker's frames.
	 */
	struct bee_walker *(*begin_walk)(struct bee_runtime *runtime, struct bee_target *target,
					 uint64_t time_ns);
	bool (*end_walk)(struct bee_runtime *runtime);
};

/* Files */

/* The address is that in the process, except for a thread-local variable. */
bool bee_image_export(struct bee_target *target, const struct bee_image *image, const char *name,
		      struct bee_exported *out);
/* The same; 0 if there is none. */
uint64_t bee_image_address(struct bee_target *target, const struct bee_image *image,
			   const char *name);
/* The first file whose name begins so, such as "libc.so". */
bool bee_target_image_named(struct bee_target *target, const char *prefix, struct bee_image *out);

/* Whether the file's name begins with one of @prefixes, which end with NULL. */
bool bee_file_has_prefix(const char *path, const char *const *prefixes);

static inline bool bee_runtime_holds(const struct bee_runtime *runtime, uint64_t address)
{
	return address >= runtime->start && address < runtime->end;
}

/*
 * Memory. It is as it was at some time after the stack in hand was taken. Pages are cached for the
 * stacks that are handled together, so small reads are cheap; each new page takes some 30 us. A read
 * fails if the process is gone or stuck, or has had its share of reads for now.
 */

bool bee_peek(struct bee_target *target, uint64_t address, void *bytes, size_t size);
/* Past the cache: to see that an object still lives, after all that it points to has been read. */
bool bee_peek_anew(struct bee_target *target, uint64_t address, void *bytes, size_t size);
/* The same in one read, for scattered 64-bit words. Each replaces its address; 0 if it is not there. */
bool bee_peek_words_anew(struct bee_target *target, uint64_t *words, size_t count);
/* Later reads give nothing older than this call. */
void bee_peek_forget(struct bee_target *target);
/* These give 0 if they fail. @size is at most 8. */
uint64_t bee_peek_number(struct bee_target *target, uint64_t address, size_t size);
uint64_t bee_peek_word(struct bee_target *target, uint64_t address);
/* These replace the content of @out. A C string fails unless it ends within @max_bytes. */
bool bee_peek_bytes(struct bee_target *target, uint64_t address, size_t size, struct bee_buf *out);
bool bee_peek_text(struct bee_target *target, uint64_t address, size_t max_bytes,
		   struct bee_buf *out);
/* What a walk's digest of @object would be now. */
uint64_t bee_peek_digest(struct bee_target *target, const struct bee_walk_digest *digest,
			 uint64_t object);

/*
 * Prefetching, for 64-bit words that each round needs again. A footprint is the places that were read
 * under one key, which is not 0. First ask for those of a stack, and for any other words, and have
 * them read now. Then turn to each key as its frame is named, and at last to 0.
 */
void bee_prefetch_footprint(struct bee_target *target, uint64_t key);
void bee_prefetch_word(struct bee_target *target, uint64_t address);
void bee_prefetch_now(struct bee_target *target);
void bee_prefetch_turn_to(struct bee_target *target, uint64_t key);
/* As bee_peek_word(). A word that was not prefetched joins the footprint. */
uint64_t bee_peek_prefetched(struct bee_target *target, uint64_t address);

/* On the stacks' clock. */
uint64_t bee_target_now_ns(const struct bee_target *target);
/* The same for all stacks that are handled together, which were taken before any of their reads. */
uint32_t bee_target_round(const struct bee_target *target);

/* Threads */

uint32_t bee_target_pid(const struct bee_target *target);
/* The process that forked it, or NULL. Only what a stack's own words vouch for may be read there. */
struct bee_target *bee_target_parent(const struct bee_target *target);
/* It, and then its nearest forebears. A child may have ended, and the code that it had lives on there. */
#define bee_target_for_each_in_line(other, target)                                        \
	for (struct bee_target *other = (target), *last_ = bee_target_beyond_line(other); \
	     other != last_; other = bee_target_parent(other))
struct bee_target *bee_target_beyond_line(struct bee_target *target);
/* 0 if it is not known, as without the module. */
uint64_t bee_thread_pointer(struct bee_target *target, uint32_t tid);
uint32_t bee_thread_tid(const struct bee_target_thread *thread);
/* In the process's own pid namespace; 0 if the thread is gone. */
uint32_t bee_thread_inner_tid(const struct bee_target_thread *thread);
/* The decoder's own @size bytes for the thread: zeroed at first, and copied by a fork. */
void *bee_thread_data(struct bee_target_thread *thread, const struct bee_runtime *runtime,
		      size_t size);
/* In place of the kernel's name for it. */
void bee_thread_set_name(struct bee_target_thread *thread, const char *name);
/* What has been set, or NULL. */
const char *bee_thread_name(const struct bee_target *target, uint32_t tid);

/* Walks. The low 16 bits of each one's tag are the decoder's, and come back with its words. */

/* False without the module. */
bool bee_target_has_walks(const struct bee_target *target);

/* For a struct bee_load_path. The other two start at a node's object, by its number. */
#define BEE_LOADS(...) BEE_OBJECT_LOADS(-1, __VA_ARGS__)
#define BEE_OBJECT_LOADS(object, ...)                                                     \
	((struct bee_load_path){ .nr_loads = BEE_ARRAY_LEN(((int32_t[]){ __VA_ARGS__ })), \
				 .from = 1 + (object),                                    \
				 .offsets = { __VA_ARGS__ } })
#define BEE_OBJECT(object) ((struct bee_load_path){ .from = 1 + (object) })

/* Together they must have no more loads than one path may. */
static inline struct bee_load_path bee_path_join(struct bee_load_path first,
						 struct bee_load_path second)
{
	for (size_t i = 0; i < second.nr_loads; i++)
		first.offsets[first.nr_loads++] = second.offsets[i];
	return first;
}

/* Stacks that are taken from now on get their words. All runtimes of a process share four walks. */
void bee_runtime_set_walks(struct bee_runtime *runtime, const struct bee_frame_walk *walks,
			   size_t count);
/* The same for one thread, in place of the runtime's. With none, it has those again. */
void bee_thread_set_walks(struct bee_target_thread *thread, const struct bee_runtime *runtime,
			  const struct bee_frame_walk *walks, size_t count);

struct bee_nodes {
	uint32_t tag;
	enum bee_walk_end end;
	const uint64_t *root; /* its address and then its fields; NULL if it was not reached */
	size_t nr_root_words, nr_nodes, nr_node_words;
};

/* The node's address, and then its fields. */
static inline const uint64_t *bee_node_words(const struct bee_nodes *walked, size_t index)
{
	return walked->root + walked->nr_root_words + index * walked->nr_node_words;
}

/*
 * Routines: functions of the language. They are kept in one bounded cache, and so last only while
 * the stack in hand does. A key is an object's address, and all words that were taken with the
 * stack to tell it from any other that has had that address.
 */

#define BEE_MAX_ROUTINE_KEY 8
#define BEE_MAX_ROUTINE_TEXT 1024 /* a longer name is cut */
#define BEE_MAX_ROUTINE_DATA (256 * BEE_KIB)
/* Of a table of lines. Beyond these, the next code at its address may differ, so no line is given. */
#define BEE_DIGESTED_LINE_BYTES 16384

struct bee_routine {
	const char *function, *source;
	uint64_t hash; /* of those two */
	const void *data; /* the decoder's own, such as a table of lines; aligned to 8 bytes */
	size_t data_size;
};

const struct bee_routine *bee_routine_find(struct bee_target *target,
					   const struct bee_runtime *runtime, const uint64_t *key,
					   size_t nr_words);
/* Copies what @routine points to, and works out the hash. @source may be NULL. */
const struct bee_routine *bee_routine_add(struct bee_target *target,
					  const struct bee_runtime *runtime, const uint64_t *key,
					  size_t nr_words, const struct bee_routine *routine);
/* One that is known by its name alone, such as a built-in function. */
const struct bee_routine *bee_routine_named(struct bee_target *target, const char *function,
					    const char *source);

/* Stacks */

struct bee_runtime_stack {
	struct bee_target *target;
	struct bee_target_thread *thread;
	const struct bee_runtime *runtime;
	/* After a hit of a memo, it has only the registers and words that decided the unwinding. */
	const struct bee_user_state *copy;
	const struct bee_unwound *native; /* innermost first, each with its sp */
	struct bee_unwind_trail *trail; /* or NULL */
	size_t nr_walked;
	struct bee_nodes walked[BEE_MAX_WALKS]; /* this runtime's, in their order */
};

/* NULL unless a walk with this tag reached its root, and has so many fields. */
const struct bee_nodes *bee_stack_nodes(const struct bee_runtime_stack *stack, uint32_t tag,
					size_t nr_root_fields, size_t nr_node_fields);
/* A word of the copy. Its memo will match only where this word is the same. */
bool bee_stack_word(struct bee_runtime_stack *stack, uint64_t address, uint64_t *out);
/* A register as native frame @native had it, if the copy tells. The first call unwinds again. */
bool bee_stack_register(struct bee_runtime_stack *stack, size_t native, unsigned int reg,
			uint64_t *out);
/* The native frame that holds @address, a place on the stack; or the number of frames. */
size_t bee_stack_frame_holding(const struct bee_runtime_stack *stack, uint64_t address);
/* Has the next stack like this one come with its whole copy. */
void bee_stack_forbid_memo(struct bee_runtime_stack *stack);

struct bee_runtime_frame {
	const struct bee_routine *routine; /* NULL if it can no longer be named, which is counted */
	uint32_t line; /* or 0 */
	bool is_inlined; /* into its caller */
};

/* Equal for frames that are shown alike. */
static inline uint64_t bee_runtime_frame_key(const struct bee_runtime_frame *frame,
					     enum bee_language language)
{
	return bee_hash_u64((frame->routine ? frame->routine->hash : 0) ^
			    bee_pair(frame->line, 2U * language + frame->is_inlined));
}

/* What is shown in place of a walker's frame. */
struct bee_replacement {
	struct bee_runtime_frame frame;
	uint64_t key;
};

/*
 * Adds frames from the innermost out. Each is shown as called by native frame @native, which runs
 * it. With the number of native frames for @native, it lies beyond the end of a cut stack.
 */
void bee_splice_add(struct bee_runtime_stack *stack, size_t native, struct bee_runtime_frame frame);
/* The native frame is the runtime's own, and is shown only on request. */
void bee_splice_fold(struct bee_runtime_stack *stack, size_t native);
/* The same for all native frames in the runtime's file, but for the stack's root. */
void bee_splice_fold_image(struct bee_runtime_stack *stack);
/* The native frame is generated code for which frames have been added, and is never shown. */
void bee_splice_drop(struct bee_runtime_stack *stack, size_t native);
/*
 * Replaces a walker's frames from @native on, each by @all[its runtime_frame]. Gives the next native
 * frame that is none of the @count. The first of those is zeroed, and all must last until the
 * stack has been written.
 */
size_t bee_splice_replace(struct bee_runtime_stack *stack, size_t native,
			  const struct bee_replacement *all, size_t count);
/* The runtime has more frames than were added, so the stack is cut after the last of them. */
void bee_splice_cut(struct bee_runtime_stack *stack);
/* The same where the copy lacks a word that the next frame needs. The cut is put down to the copy. */
void bee_splice_cut_copy(struct bee_runtime_stack *stack);
/* The last frame added is the first of its thread or fiber, so a cut beyond it loses nothing. */
void bee_splice_root(struct bee_runtime_stack *stack);
/* Counts the stack as one with this lack. */
void bee_splice_lack(struct bee_runtime_stack *stack, enum bee_runtime_lack lack);
/* Takes back all that this runtime has done to the stack, and counts why. */
void bee_splice_give_up(struct bee_runtime_stack *stack, enum bee_runtime_lack why);

#endif
