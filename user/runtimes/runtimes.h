/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The runtimes of all processes in a recording, as the encoder sees them. */
#ifndef BEE_RUNTIMES_RUNTIMES_H
#define BEE_RUNTIMES_RUNTIMES_H

#include "runtimes/runtime.h"

#define BEE_MAX_RUNTIMES 4 /* in one process */

/* All that runtimes ask of the machine. Embed it in the host's own state. */
struct bee_runtime_host {
	/* All of it, or false with errno set. It must not block for long. */
	bool (*read)(struct bee_runtime_host *host, uint32_t pid, uint32_t tid, uint64_t address,
		     void *bytes, size_t size);
	/* The executable mappings of @process, which was given to bee_target_create(). */
	size_t (*code)(struct bee_runtime_host *host, void *process, const struct bee_code **out);
	const char *(*path)(struct bee_runtime_host *host, const struct bee_code *code);
	bool (*open_image)(struct bee_runtime_host *host, const struct bee_code *code,
			   struct bee_image *out);
	/* As bee_elf_export(). */
	bool (*find_export)(struct bee_runtime_host *host, const struct bee_image *image,
			    const char *name, struct bee_exported *out);
	struct bee_unwinder *unwinder;
	/* These may be NULL. The first is as bee_proc_read_words(). */
	bool (*read_words)(struct bee_runtime_host *host, uint32_t pid, uint32_t tid,
			   uint64_t *words, size_t count);
	uint32_t (*inner_tid)(struct bee_runtime_host *host, uint32_t tid);
};

/* A source that can take walks with its stacks. */
struct bee_walk_source {
	bool (*set_walks)(struct bee_walk_source *source, const struct bee_walk_set *set);
	uint64_t (*thread_pointer)(struct bee_walk_source *source, uint32_t tid);
};

struct bee_runtimes;

/* Ends with NULL. */
extern const struct bee_runtime_ops *const bee_decoders[];

/* @clock_offset_ns leads from our CLOCK_MONOTONIC to the records' clock. */
struct bee_runtimes *bee_runtimes_create(struct bee_runtime_host *host, uint64_t clock_offset_ns);
/* After all targets. */
void bee_runtimes_destroy(struct bee_runtimes *runtimes);
/* NULL, as at first, if there is none. */
void bee_runtimes_set_source(struct bee_runtimes *runtimes, struct bee_walk_source *source);
/* Comes before records that may be newer than what has been read of any memory. */
void bee_runtimes_begin_round(struct bee_runtimes *runtimes);
/* Changes with each round. */
uint32_t bee_runtimes_round(const struct bee_runtimes *runtimes);
/* After each round: prepares the runtimes that were still starting. */
void bee_runtimes_tend(struct bee_runtimes *runtimes);
/* How long records may wait. Code is likeliest to be new, and soon gone, in a young process. */
uint64_t bee_runtimes_patience_ns(const struct bee_runtimes *runtimes);
/* A program is about to start. */
void bee_runtimes_expect(struct bee_runtimes *runtimes);
/* Whether some decoder would have the file as soon as it is mapped. Any thread may ask. */
bool bee_may_be_runtime(const char *path);

struct bee_target *bee_target_create(struct bee_runtimes *runtimes, uint32_t pid, void *process);
/* For the child of thread @tid, which forked at @time_ns. */
struct bee_target *bee_target_fork(struct bee_target *parent, uint32_t tid, uint32_t pid,
				   void *process, uint64_t time_ns);
/* Takes back its walks, for a process that now runs another program. */
void bee_target_withdraw(struct bee_target *target);
void bee_target_destroy(struct bee_target *target);
void bee_target_forget_thread(struct bee_target *target, uint32_t tid);

/* Whether a runtime has been found in the file that has code at @address. */
bool bee_target_knows(const struct bee_target *target, uint64_t address);
/* Offers the file to each decoder. False if it is no runtime, in any process. */
bool bee_target_examine(struct bee_target *target, const struct bee_code *code);
/* @target may be NULL. */
bool bee_target_has_runtime(const struct bee_target *target);
/* Has the module follow these from now on. A stack of @time_ns has come without what they lead to. */
void bee_target_set_paths(struct bee_target *target, const struct bee_pointer_path *paths,
			  size_t count, uint64_t time_ns);

/*
 * The walker for a stack of @time_ns, which is 0 for a thread that sleeps; or NULL. A stack has only
 * one. Begin with 0 in *@turn, and add 1 to have the next runtime's.
 */
struct bee_walker *bee_target_begin_walk(struct bee_target *target, uint64_t time_ns, size_t *turn);
/* Whether that is worth it, for a stack in which this walker has found nothing. */
bool bee_target_has_other_walker(const struct bee_target *target);
bool bee_has_walkers_frames(const struct bee_unwound *unwound);
/* After unwinding with it. False if what it relied on has changed, so that it must begin again. */
bool bee_target_end_walk(struct bee_target *target);

/* Results of walks, as abi.h lays them out. */
struct bee_walk_words {
	const void *at;
	size_t size;
};

/* Runs the walks of a thread that sleeps, here and now. The words last until the next call. */
struct bee_walk_words bee_target_walk(struct bee_target *target, uint32_t tid,
				      const struct bee_user_state *state, uint64_t thread_pointer);

enum bee_fate { BEE_FATE_KEPT, BEE_FATE_FOLDED, BEE_FATE_DROPPED, BEE_FATE_REPLACED };

struct bee_spliced_frame {
	struct bee_runtime_frame frame;
	enum bee_language language;
	uint32_t native, order;
};

struct bee_lacking {
	enum bee_language language;
	enum bee_runtime_lack lack;
	const char *version;
};

/* What the runtimes have made of a stack. */
struct bee_splice {
	BEE_VEC(struct bee_spliced_frame) frames; /* innermost first */
	const struct bee_replacement *replacements; /* by runtime_frame; NULL if none is replaced */
	enum bee_language replacing_language;
	size_t nr_native; /* fewer than there are, if it is cut */
	bool is_cut;
	enum bee_stop cut; /* why, if it is */
	bool is_rooted; /* though the native frames may end early */
	const char *thread_name; /* if that has changed, or else NULL */
	size_t nr_lacks;
	struct bee_lacking lacks[BEE_MAX_RUNTIMES];
	uint8_t fates[BEE_MAX_FRAMES]; /* by native frame */
};

static inline bool bee_splice_has_frames(const struct bee_splice *splice)
{
	return splice->frames.len || splice->replacements;
}

struct bee_splice_input {
	uint32_t tid;
	uint64_t time_ns; /* 0 for a thread that sleeps */
	const struct bee_user_state *copy;
	const struct bee_unwound *native;
	struct bee_unwind_trail *trail; /* or NULL */
	struct bee_walk_words words;
};

/* The result lasts until the next call. */
const struct bee_splice *bee_target_splice(struct bee_target *target,
					   const struct bee_splice_input *input);
/* For a thread that may give no second stack. True if this one has changed its walks. */
bool bee_target_learn(struct bee_target *target, const struct bee_splice_input *input);
/* Whether this lack is a fact about the process, and it has been told in this @segment before. */
bool bee_target_has_told(struct bee_target *target, const struct bee_lacking *lacking,
			 uint32_t segment);

#endif
