// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds how a thread gets to its state. CPython 3 keeps that under a pthread key. Neither the key
 * nor the C library's layout is exported, so this looks near one thread's pointer for a state that
 * names that same thread.
 */
#include "runtimes/python.h"

/* No C library's descriptor of a thread is larger. On Arm it lies below the thread pointer. */
#define DESCRIPTOR_BYTES 2560
#define KEYS_IN_BLOCK 32
#define MAX_THREADS 4096
#define MAX_SEARCHED_BYTES (4 * BEE_MIB)

/* The thread's descriptor, if @state is the state of the thread with this @pointer; or 0. */
static uint64_t descriptor_of(const struct bee_python_reader *reader, uint64_t state,
			      uint64_t pointer)
{
	if (!state || state % (uint64_t)reader->layout->word)
		return 0;

	uint64_t ident = bee_python_field(reader, state, BEE_PY_THREAD_IDENT);
	uint64_t interpreter = bee_python_field(reader, state, BEE_PY_THREAD_INTERPRETER);

	/* The descriptor points to itself, and is no state. */
	return pointer - ident < DESCRIPTOR_BYTES && state - ident > DESCRIPTOR_BYTES &&
			       interpreter &&
			       bee_peek(reader->target, interpreter, &(char){ 0 }, 1) ?
		       ident :
		       0;
}

/* In glibc, a key's value follows a count of its uses, which is odd while it is in use. */
static bool follows_odd_count(const struct bee_python_reader *reader, uint64_t slot)
{
	uint64_t count = bee_peek_word(reader->target, slot - (uint64_t)reader->layout->word);

	return count & 1 && count <= UINT16_MAX;
}

/* Where in a block of values the state is, or -1. musl has one block, and glibc some for later keys. */
static int32_t search_block(const struct bee_python_reader *reader, uint64_t block,
			    uint64_t pointer, bool has_counts)
{
	int32_t word = reader->layout->word;

	for (int32_t offset = 0; offset < 2 * KEYS_IN_BLOCK * word; offset += word) {
		uint64_t slot = block + (uint64_t)offset;

		if ((!has_counts || follows_odd_count(reader, slot)) &&
		    descriptor_of(reader, bee_peek_word(reader->target, slot), pointer))
			return offset;
	}
	return -1;
}

bool bee_python_find_root(const struct bee_python_reader *reader, uint32_t tid, bool tries_hard,
			  struct bee_frame_walk *walk)
{
	struct bee_target *target = reader->target;
	uint64_t pointer = bee_thread_pointer(target, tid);
	int32_t word = reader->layout->word;
	struct bee_image image;
	bool is_musl = bee_target_image_named(target, "ld-musl", &image);
	/* On x86 the thread pointer leads to the descriptor's start, which points to itself. */
	int32_t first = bee_peek_word(target, pointer) == pointer ? 0 : -DESCRIPTOR_BYTES;
	int32_t end = first + DESCRIPTOR_BYTES;

	if (!pointer)
		return false;
	walk->base = BEE_WALK_FROM_THREAD_POINTER;
	for (int32_t offset = first; !is_musl && offset < end; offset += word) {
		uint64_t slot = pointer + (uint64_t)offset;

		walk->root = BEE_LOADS(offset);
		if (follows_odd_count(reader, slot) &&
		    descriptor_of(reader, bee_peek_word(target, slot), pointer))
			return true;
	}
	/* musl's descriptor is small, and what lies around it may hold the state only at times. */
	for (int32_t offset = is_musl && first ? -KEYS_IN_BLOCK * word : first;
	     (tries_hard || is_musl) && offset < (is_musl && !first ? KEYS_IN_BLOCK * word : end);
	     offset += word) {
		uint64_t block = bee_peek_word(target, pointer + (uint64_t)offset);
		bool is_apart = block + DESCRIPTOR_BYTES - pointer > 2 * (uint64_t)DESCRIPTOR_BYTES;
		int32_t place = block && is_apart ? search_block(reader, block, pointer, !is_musl) :
						    -1;

		walk->root = BEE_LOADS(offset, place);
		if (place >= 0)
			return true;
	}
	return false;
}

/* An interpreter's second word is its newest thread, and a thread's first word is the next older. */
uint64_t bee_python_find_interpreter(const struct bee_python_reader *reader, uint64_t start,
				     uint64_t end)
{
	uint64_t word = (uint64_t)reader->layout->word;

	for (uint64_t at = start; at < end && at - start < MAX_SEARCHED_BYTES; at += word) {
		uint64_t found = bee_peek_word(reader->target, at);

		/* It is on the heap, and most pointers here are to the file's own data. */
		if (!found || found % word || (found >= start && found < end))
			continue;

		uint64_t thread = bee_peek_word(reader->target, found + word);
		uint64_t ident = thread ? bee_python_field(reader, thread, BEE_PY_THREAD_IDENT) : 0;

		if (ident && thread != found && !bee_peek_word(reader->target, found) &&
		    bee_python_field(reader, thread, BEE_PY_THREAD_INTERPRETER) == found &&
		    bee_peek_word(reader->target, thread) != found)
			return found;
	}
	return 0;
}

uint64_t bee_python_find_thread(const struct bee_python_reader *reader, uint64_t interpreter,
				uint32_t tid)
{
	uint64_t pointer = bee_thread_pointer(reader->target, tid), oldest = 0;
	uint64_t state =
		bee_peek_word(reader->target, interpreter + (uint64_t)reader->layout->word);

	/* A state has the ident of the thread that made it, until its own thread starts. */
	for (size_t i = 0; pointer && state && i < MAX_THREADS; i++) {
		if (descriptor_of(reader, state, pointer))
			oldest = state;
		state = bee_peek_word(reader->target, state);
	}
	return oldest;
}
