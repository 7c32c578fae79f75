/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of this folder share. Decoders include only runtime.h. */
#ifndef BEE_RUNTIMES_STATE_H
#define BEE_RUNTIMES_STATE_H

#include "base/clock.h"
#include "base/map.h"
#include "runtimes/runtimes.h"

/* A walk's tag has its runtime's place in the process, and its language, above the decoder's bits. */
#define BEE_TAG_OWNER(slot, language) ((uint32_t)((slot) << 8 | (language)))
#define BEE_TAG_OWNER_SHIFT 16

/* Reads that may still be made. Zeroed, it is full. */
struct bee_read_allowance {
	uint64_t spent_until_ns;
};

struct bee_routines {
	struct bee_map young, old; /* by the hash of the key */
	size_t young_bytes;
};

struct bee_prefetch {
	struct bee_map footprints, words; /* by the key or the address, and the process */
	BEE_VEC(uint64_t) wanted;
	uint64_t key; /* that reads now count for, or 0 */
	uint32_t round; /* of the words */
};

struct bee_runtimes {
	struct bee_runtime_host *host;
	struct bee_walk_source *source;
	uint64_t clock_offset_ns;
	uint32_t round, last_serial;
	uint64_t arrival_ns, novelty_ns; /* when a runtime, and some code, was last new */
	struct bee_map targets; /* by serial */

	struct bee_page *pages;
	struct bee_prefetch prefetch;
	struct bee_read_allowance allowance;
	struct bee_routines routines;

	struct bee_numbered_set *sets; /* by number */
	uint32_t last_number, last_set_id;
	struct bee_buf walk_words;

	struct bee_splice splice;
	size_t own_frames; /* where those of the runtime that is at work begin */
	uint8_t earlier_fates[BEE_MAX_FRAMES]; /* from before it */
	bool has_cut, has_registers;
	struct bee_unwound *unwound_again;
	struct bee_frame_registers *registers;
};

struct bee_thread_part {
	void *data;
	size_t data_size;
	struct bee_frame_walk *walks;
	size_t nr_walks;
	bool is_prepared;
	uint32_t tried_round;
};

struct bee_target_thread {
	struct bee_target *target;
	uint32_t tid;
	char *name;
	bool has_new_name, has_new_walks;
	uint32_t set_number, walks_version;
	uint64_t sent_ns;
	struct bee_thread_part parts[BEE_MAX_RUNTIMES];
};

struct bee_target {
	struct bee_runtimes *all;
	void *process;
	uint32_t serial, parent_serial, pid;
	uint32_t tid; /* of the stack in hand */
	size_t word_bytes;
	uint64_t born_ns, tried_ns;
	struct bee_read_allowance allowance;
	uint32_t page_epoch; /* pages of another are stale */
	struct bee_runtime *walking; /* the one whose @walker has the stack in hand */
	struct bee_walker *walker;
	bool is_forbidden; /* its memory may not be read */
	struct bee_map threads; /* by tid */

	size_t nr_runtimes;
	struct bee_runtime *runtimes[BEE_MAX_RUNTIMES];
	uint32_t tried_rounds[BEE_MAX_RUNTIMES], told_segments[BEE_MAX_RUNTIMES];

	struct bee_pointer_path paths[BEE_MAX_PATHS];
	uint32_t paths_version;
	uint32_t set_number, walks_version;
	uint64_t sent_ns;
	bool lacks_set; /* no number was free, or the module refused it */
};

static inline uint64_t bee_runtimes_now_ns(const struct bee_runtimes *runtimes)
{
	return bee_clock_ns(CLOCK_MONOTONIC) + runtimes->clock_offset_ns;
}

static inline size_t bee_slot_of(const struct bee_target *target, const struct bee_runtime *runtime)
{
	size_t slot = 0;

	while (slot + 1 < target->nr_runtimes && target->runtimes[slot] != runtime)
		slot++;
	return slot;
}

/* target.c: has the next stacks read sooner, since new code has been met, or has been missed. */
void bee_runtimes_note_novelty(struct bee_runtimes *runtimes, const struct bee_runtime *runtime,
			       bool is_missed);
/* Prepares what can be for the thread's stacks, and gives the thread. */
struct bee_target_thread *bee_target_meet(struct bee_target *target, uint32_t tid);

/* memory.c. As bee_peek_words_anew(), but it fails where that would take a read for each word. */
bool bee_peek_words_at_once(struct bee_target *target, uint64_t *words, size_t count);

/* prefetch.c */

/* The word is read anew, and so must all be that is read until the next turn. */
void bee_prefetch_forget(struct bee_target *target, uint64_t address);
void bee_prefetch_free(struct bee_prefetch *prefetch);

/* routines.c. Only between stacks may the cache let go of any. */
void bee_routines_trim(struct bee_routines *routines);
void bee_routines_free(struct bee_routines *routines);

/* walks.c */

/* Sends the walks that have changed. @thread may be NULL. */
void bee_walks_update(struct bee_target *target, struct bee_target_thread *thread);
/* Sends them again, unless the record of @time_ns is older than that. */
void bee_walks_resend(struct bee_target *target, struct bee_target_thread *thread,
		      uint64_t time_ns);
/* The id of the set that the thread's results should name, or 0. */
uint32_t bee_walks_id(const struct bee_target_thread *thread);
void bee_walks_hold(struct bee_runtimes *runtimes, uint32_t number);
void bee_walks_release(struct bee_runtimes *runtimes, uint32_t number);
void bee_walks_free(struct bee_runtimes *runtimes);
/* Gives how many results make sense, up to BEE_MAX_WALKS, and the id of their set. */
size_t bee_walks_parse(struct bee_walk_words words, struct bee_nodes *out, uint32_t *set_id);

#endif
