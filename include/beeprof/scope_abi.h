/* SPDX-License-Identifier: MIT */
/*
 * The memory that a program with libbeescope shares with its reader. Applications do not need this.
 *
 * It is a sealed memfd: a struct bee_shared, and from BEE_SHARED_BLOCKS_OFFSET to its end, blocks.
 * The program maps those two parts apart, which tells it from a reader in /proc.
 * Each thread appends records to a chain of blocks, its stream, and the reader frees them. The
 * layout is the same for 32- and 64-bit programs. Within a version, fields take the place of spare
 * ones, and a reader passes over kinds of record that it does not know.
 */
#ifndef BEEPROF_SCOPE_ABI_H
#define BEEPROF_SCOPE_ABI_H

#include <stdint.h>

#define BEE_SHARED_NAME "beeprof-scopes" /* of the memfd, and of beeread's abstract socket */
#define BEE_SHARED_MAGIC 0x53454542u
#define BEE_SHARED_VERSION 1

#define BEE_SHARED_STREAMS 4096
#define BEE_SHARED_NAME_WORDS (1 << 17)
#define BEE_SHARED_BLOCKS_OFFSET (21 << 16)
#define BEE_SHARED_MAX_BLOCKS (1 << 17)
#define BEE_SHARED_BLOCK_WORDS 4095
#define BEE_SHARED_MAX_LEVEL 3
#define BEE_SHARED_MAX_DEPTH 1024
#define BEE_SHARED_TEXT_BYTES 1024 /* with its NUL */

/* Open file description locks on these bytes. The program's lasts as long as its mapping does. */
enum { BEE_SHARED_PROGRAM_LOCK, BEE_SHARED_READER_LOCK };

/* A program sends one of these bytes over a new connection to a reader's socket. */
enum bee_message {
	BEE_MESSAGE_HELLO = 'h', /* with its memfd */
	BEE_MESSAGE_EXIT = 'e', /* these two are answered with an int32_t: 0 or an errno */
	BEE_MESSAGE_STOP = 's',
};

enum bee_stream_state { BEE_STREAM_FREE, BEE_STREAM_TAKEN, BEE_STREAM_OPEN, BEE_STREAM_CLOSED };

struct bee_shared_stream {
	uint32_t state; /* the thread raises it, with a release; the reader frees a closed one */
	uint32_t epoch;
	uint32_t tid; /* in the program's pid namespace */
	uint32_t block; /* the oldest, counted from 1; once it is open, the reader moves it on */
	uint64_t start_ns; /* the program's CLOCK_MONOTONIC */
	char name[16];
	uint32_t spare[6];
};

struct bee_shared_block {
	uint32_t nr_words; /* stored with a release after each record */
	uint32_t next; /* stored with a release once this one is complete */
	uint64_t words[BEE_SHARED_BLOCK_WORDS];
};

/* How a file of the program gets past the heap sampler. */
enum bee_shared_bypass {
	BEE_SHARED_OWN_ALLOCATOR,
	BEE_SHARED_UNSEEN_FREES,
	BEE_SHARED_NR_BYPASSES
};

/* Why a program drops a mark. */
enum bee_shared_drop {
	BEE_SHARED_FULL, /* no block was free */
	BEE_SHARED_TOO_DEEP,
	BEE_SHARED_REENTERED,
	BEE_SHARED_NO_STREAM,
	BEE_SHARED_SAMPLER_FULL, /* no room for another live sample, or no walker */
	BEE_SHARED_NR_DROPS
};

struct bee_shared {
	/* Seldom changed. The magic number and the version stay here in every version. */
	uint32_t magic, version;
	uint32_t level; /* 0: off */
	uint32_t epoch; /* raised for each recording; streams of an earlier one are stale */
	uint32_t heap_interval_bytes;
	uint32_t awaits_reader; /* the program has turned itself on, in this epoch */
	uint32_t has_ended;
	uint32_t heap_bypasses[BEE_SHARED_NR_BYPASSES]; /* the index of a file's name, or 0 */
	uint32_t spare[7];

	uint32_t heartbeat; /* the reader raises it; if it stops, the program turns itself off */
	uint32_t lost; /* marks dropped for want of a block, since the reader last took this */
	uint32_t nr_freed; /* raised after a block is freed */
	uint32_t nr_streams; /* none above this has been used */
	uint32_t lost_frees; /* heap samples' frees that were dropped; it only rises */
	uint32_t lost_otherwise[BEE_SHARED_NR_DROPS - 1]; /* like lost, for each later cause */
	uint32_t more_spare[39];

	uint32_t taken_blocks[BEE_SHARED_MAX_BLOCKS / 32]; /* bits */
	struct bee_shared_stream streams[BEE_SHARED_STREAMS];
	uint64_t names[BEE_SHARED_NAME_WORDS]; /* texts and files, by index from 1; never changed */
};

struct bee_shared_file {
	uint64_t size, mtime_ns;
	uint8_t build_id_bytes, build_id[63];
	/* Its path follows, as a text. */
};

/*
 * A record's first word has its kind in the low 4 bits. For TIME and END, the rest is the
 * nanoseconds since the record before. For the others come 10 bits of how many words follow, 18
 * bits of a name's index, and 32 bits of nanoseconds. The words hold the numbers listed here, then
 * the name if the index is 0, then any text. Each text ends in a NUL.
 */
enum bee_shared_kind {
	BEE_SHARED_TIME = 1,
	BEE_SHARED_END, /* of the innermost scope */
	BEE_SHARED_BEGIN,
	BEE_SHARED_TAG, /* an enum bee_shared_value, and the value; or a text */
	BEE_SHARED_INSTANT,
	BEE_SHARED_COUNTER, /* the bits of a double */
	BEE_SHARED_FLOW, /* an enum bee_shared_phase, and the id */
	BEE_SHARED_REQUEST, /* the same */
	/* id, size, weight, lost_frees << 32 | an enum bee_shared_stop; frames, innermost first */
	BEE_SHARED_ALLOC,
	BEE_SHARED_FREE, /* id */
};

enum bee_shared_value { BEE_SHARED_INTEGER, BEE_SHARED_REAL, BEE_SHARED_TEXT };
enum bee_shared_phase { BEE_SHARED_START, BEE_SHARED_STEP, BEE_SHARED_FINISH, BEE_SHARED_PAUSE };

/* Why a heap sample's stack ends where it does. */
enum bee_shared_stop {
	BEE_SHARED_NO_RULE,
	BEE_SHARED_ROOT,
	BEE_SHARED_NO_FILE, /* the next address lies in none that the loader knows */
	BEE_SHARED_STUCK,
	BEE_SHARED_DEPTH,
	BEE_SHARED_REFUSED, /* the kernel would not copy the stack */
	BEE_SHARED_MUSL, /* no rule, in the file that holds that C library */
	BEE_SHARED_UNCOVERED, /* no rule, in a file that was compiled with tables */
};

#define BEE_SHARED_KIND_BITS 4
#define BEE_SHARED_MAX_EXTRA_WORDS 1023
#define BEE_SHARED_NAME_SHIFT 14
/* A frame is an offset in a file, with the file's index among the names above it. */
#define BEE_SHARED_FILE_SHIFT 40

_Static_assert(sizeof(struct bee_shared_stream) == 64 && sizeof(struct bee_shared_block) == 32768 &&
		       sizeof(struct bee_shared_file) == 80 && sizeof(struct bee_shared) == 1327360,
	       "programs and readers of different builds share this layout");
_Static_assert(sizeof(struct bee_shared) <= BEE_SHARED_BLOCKS_OFFSET, "the blocks follow it");

#endif
