/* SPDX-License-Identifier: MIT */
/*
 * What the parts of the collector share. A program may change its memory at any moment and in any
 * way, so each value is read from it once, and checked before it is used.
 */
#ifndef BEE_SCOPE_COLLECT_PROGRAM_H
#define BEE_SCOPE_COLLECT_PROGRAM_H

#include "scope/collect/collector.h"
#include "scope/collect/shared.h"

struct bee_program {
	int fd;
	struct bee_shared *shared;
	size_t size_bytes;
	uint32_t pid, serial, epoch, level, nr_blocks;
	uint32_t blocks_left; /* in this look, so that a chain that loops ends all the same */
	uint64_t shift_ns;
	bool is_gone, is_corrupt;
	bool is_wanted, is_unwanted; /* neither, before its first mark */
	bool has_told_bypass[BEE_SHARED_NR_BYPASSES];
	uint32_t lost_frees; /* as last seen */
	bool has_live_samples, has_told_lost_frees;
	BEE_VEC(struct bee_stream *) streams; /* by slot */
	size_t nr_streams;
	struct bee_map names, files; /* by index: a segment, and the id there */
};

/* A process with several copies of the library has several streams for one thread. */
struct bee_marking_thread {
	void *held; /* the host's */
	uint32_t depth, nr_streams;
	uint32_t segment, id;
};

struct bee_stream {
	struct bee_program *program;
	uint32_t slot, tid;
	uint32_t block, position, nr_words;
	uint32_t nr_open; /* scopes */
	uint64_t time_ns; /* of the last record, or of the next once @word is set */
	uint64_t word; /* the first of the next record, or 0 */
	bool is_stale, is_closed;
	char name[17];
	struct bee_marking_thread *thread;
};

/* program.c */

/* Gives 0 or an errno. */
int bee_program_open(int fd, struct bee_program **out);
void bee_program_turn_on(struct bee_program *program, uint32_t level, uint32_t heap_interval_bytes);
/* Turns it off. */
void bee_program_close(struct bee_program *program);
/* The stream in @slot, or NULL if there is none. */
struct bee_stream *bee_program_stream(struct bee_program *program, uint32_t slot);

/* Sets @word and @time_ns, unless the stream has no more for now. */
bool bee_stream_peek(struct bee_stream *stream);
/* Copies the words that follow the first, and gives how many there are. */
size_t bee_stream_take(struct bee_stream *stream, uint64_t extra[BEE_SHARED_MAX_EXTRA_WORDS]);
/* Gives its slot and its last block back, if it is closed. */
void bee_stream_destroy(struct bee_stream *stream);

/* marks.c */

/* Writes a loss for each way past the heap sampler that the program has newly reported. */
void bee_program_write_bypasses(struct bee_collector *collector, struct bee_program *program);
/* If the program has lost frees since the last call, writes a loss that ends its live samples. */
void bee_program_check_frees(struct bee_collector *collector, struct bee_program *program);
void bee_stream_write_mark(struct bee_collector *collector, struct bee_stream *stream);
/* Cuts its open scopes, and lets go of its thread. */
void bee_stream_end_marks(struct bee_collector *collector, struct bee_stream *stream,
			  uint64_t time_ns);

#endif
