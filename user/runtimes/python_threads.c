// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds how a thread gets to its state. CPython 3 keeps that under a pthread key. */
#include "runtimes/python.h"
#include "runtimes/thread_local.h"

#define MAX_THREADS 4096
#define MAX_SEARCHED_BYTES (4 * BEE_MIB)

static bool is_state_of(const struct bee_python_reader *reader, uint64_t state, uint64_t pointer)
{
	uint64_t ident = bee_python_field(reader, state, BEE_PY_THREAD_IDENT);
	uint64_t interpreter = bee_python_field(reader, state, BEE_PY_THREAD_INTERPRETER);

	/* The thread's descriptor points to itself, and is no state. */
	return bee_is_thread_ident(ident, pointer) && !bee_is_thread_ident(ident, state) &&
	       interpreter && bee_peek(reader->target, interpreter, &(char){ 0 }, 1);
}

static bool is_state(const struct bee_state_search *search, uint64_t value)
{
	return is_state_of(search->context, value, search->pointer);
}

bool bee_python_find_root(const struct bee_python_reader *reader, const struct bee_arch *arch,
			  uint32_t tid, bool tries_hard, struct bee_frame_walk *walk)
{
	struct bee_state_search search = { .target = reader->target,
					   .arch = arch,
					   .pointer = bee_thread_pointer(reader->target, tid),
					   .is_state = is_state,
					   .context = reader };

	return bee_thread_key_find(&search, tries_hard, walk);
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
		if (is_state_of(reader, state, pointer))
			oldest = state;
		state = bee_peek_word(reader->target, state);
	}
	return oldest;
}
