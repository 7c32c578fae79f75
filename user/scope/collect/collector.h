/* SPDX-License-Identifier: MIT */
/* Moves the marks of programs from their shared memory to a capture, in time order. */
#ifndef BEE_SCOPE_COLLECT_COLLECTOR_H
#define BEE_SCOPE_COLLECT_COLLECTOR_H

#include "base/intern.h"
#include "base/map.h"
#include "base/time_heap.h"
#include "capture/writer.h"

/* What differs between beeread and the stand-alone writer. Programs and threads are its own. */
struct bee_collector_host {
	/* Asked at the time of its first mark. NULL wants all. */
	bool (*wants)(void *context, uint32_t pid);
	/* @tid and @name are only the program's word. Never NULL. */
	void *(*hold_thread)(void *context, uint32_t pid, uint32_t tid, const char *name);
	void (*release_thread)(void *context, void *thread);
	/* Its id in the writer's segment. */
	uint32_t (*list_thread)(void *context, void *thread, uint64_t time_ns);
	/* The id there of a file that the process has mapped, or 0 if it knows none. May be NULL. */
	uint32_t (*list_file)(void *context, uint32_t pid, const char *path);
	uint32_t (*new_file_serial)(void *context);
	/* Is shown each mark of a request before it is written. May be NULL. */
	void (*see_request)(void *context, void *thread, const struct bee_event *event);
};

/* Set the first five fields, and zero the rest. */
struct bee_collector {
	const struct bee_collector_host *host;
	void *context;
	struct bee_writer *writer;
	uint32_t level, heap_interval_bytes; /* 0: as the program has them, or the defaults */

	BEE_VEC(struct bee_program *) programs;
	struct bee_time_heap due; /* the streams that have marks */
	struct bee_map threads; /* struct bee_marking_thread, by pid and tid */
	struct bee_intern file_keys;
	BEE_VEC(uint32_t) file_serials; /* by key */
	uint32_t nr_attached;
	uint64_t lost[BEE_NR_MARK_LOSSES]; /* not yet written */
	uint64_t vanished_ns; /* when a program last went without a word: by exec or a crash */
	bool has_uncounted_loss;
};

/*
 * Turns on the program whose memfd is @fd, which stays the caller's. @shift_ns is added to its
 * times. Gives 0, or an errno: EBUSY if it has a reader, EPROTO if it is of another version.
 */
int bee_collector_attach(struct bee_collector *collector, int fd, uint32_t pid, uint64_t shift_ns);
bool bee_collector_has(const struct bee_collector *collector, uint32_t pid);
/* Turns off a program that turned itself on, unless it has a reader. */
void bee_collector_decline(int fd);

/* Finds what has been written since the last look. */
void bee_collector_look(struct bee_collector *collector, uint64_t now_ns);

/* The time of the oldest mark that the last look found and that is not yet written. */
static inline uint64_t bee_collector_next_ns(const struct bee_collector *collector)
{
	return collector->due.len ? collector->due.at[0].time : UINT64_MAX;
}

/* Writes a few from before @until_ns, so that the caller can begin a segment in between. */
void bee_collector_write_some(struct bee_collector *collector, uint64_t until_ns);
/* Writes the count of what was dropped since the last call, if anything was. */
void bee_collector_write_losses(struct bee_collector *collector, uint64_t time_ns);
/* Cuts the open scopes, turns all programs off, and frees the memory. The writer may be NULL. */
void bee_collector_finish(struct bee_collector *collector, uint64_t time_ns);

#endif
