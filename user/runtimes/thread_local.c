// SPDX-License-Identifier: GPL-2.0-or-later
/* Searches a thread's descriptor, for glibc and musl. */
#include "runtimes/thread_local.h"

/* No C library's descriptor of a thread is larger. On Arm it lies below the thread pointer. */
#define DESCRIPTOR_BYTES 2560
#define KEYS_IN_BLOCK 32
#define MAX_MODULES 64 /* files with thread-local variables */

bool bee_is_thread_ident(uint64_t ident, uint64_t pointer)
{
	return ident && pointer - ident < DESCRIPTOR_BYTES;
}

static bool holds_state(const struct bee_state_search *search, uint64_t slot)
{
	uint64_t value = bee_peek_word(search->target, slot);

	return value && value % search->arch->word_bytes == 0 && search->is_state(search, value);
}

static bool uses_musl(const struct bee_state_search *search)
{
	struct bee_image image;

	return bee_target_image_named(search->target, "ld-musl", &image);
}

/* On x86 the thread pointer leads to the descriptor's start, which points to itself. */
static bool descriptor_follows(const struct bee_state_search *search)
{
	return bee_peek_word(search->target, search->pointer) == search->pointer;
}

/* The dynamic thread vector has an entry for each file, which begins with the address of its block. */
bool bee_thread_local_find(const struct bee_state_search *search, uint64_t offset,
			   struct bee_frame_walk *walk)
{
	int32_t word = search->arch->word_bytes;
	bool is_musl = uses_musl(search);
	int32_t to_vector = descriptor_follows(search) ? word : is_musl ? -word : 0;
	int32_t entry_bytes = is_musl ? word : 2 * word;
	uint64_t vector = bee_peek_word(search->target, search->pointer + (uint64_t)to_vector);

	if (!search->pointer || !vector || offset > INT32_MAX)
		return false;
	walk->base = BEE_WALK_FROM_THREAD_POINTER;
	for (int32_t entry = entry_bytes; entry <= MAX_MODULES * entry_bytes;
	     entry += entry_bytes) {
		uint64_t block = bee_peek_word(search->target, vector + (uint64_t)entry);

		walk->root = BEE_LOADS(to_vector, entry, (int32_t)offset);
		if (block && holds_state(search, block + offset))
			return true;
	}
	return false;
}

/* In glibc, a key's value follows a count of its uses, which is odd while it is in use. */
static bool follows_odd_count(const struct bee_state_search *search, uint64_t slot)
{
	uint64_t count = bee_peek_word(search->target, slot - search->arch->word_bytes);

	return count & 1 && count <= UINT16_MAX;
}

/* Where in a block of values the state is, or -1. musl has one block, and glibc some for later keys. */
static int32_t search_block(const struct bee_state_search *search, uint64_t block, bool has_counts)
{
	int32_t word = search->arch->word_bytes;

	for (int32_t offset = 0; offset < 2 * KEYS_IN_BLOCK * word; offset += word) {
		uint64_t slot = block + (uint64_t)offset;

		if ((!has_counts || follows_odd_count(search, slot)) && holds_state(search, slot))
			return offset;
	}
	return -1;
}

bool bee_thread_key_find(const struct bee_state_search *search, bool tries_hard,
			 struct bee_frame_walk *walk)
{
	uint64_t pointer = search->pointer;
	int32_t word = search->arch->word_bytes;
	bool is_musl = uses_musl(search);
	int32_t first = descriptor_follows(search) ? 0 : -DESCRIPTOR_BYTES;
	int32_t end = first + DESCRIPTOR_BYTES;

	if (!pointer)
		return false;
	walk->base = BEE_WALK_FROM_THREAD_POINTER;
	for (int32_t offset = first; !is_musl && offset < end; offset += word) {
		uint64_t slot = pointer + (uint64_t)offset;

		walk->root = BEE_LOADS(offset);
		if (follows_odd_count(search, slot) && holds_state(search, slot))
			return true;
	}
	/* musl's descriptor is small, and what lies around it may hold the state only at times. */
	for (int32_t offset = is_musl && first ? -KEYS_IN_BLOCK * word : first;
	     (tries_hard || is_musl) && offset < (is_musl && !first ? KEYS_IN_BLOCK * word : end);
	     offset += word) {
		uint64_t block = bee_peek_word(search->target, pointer + (uint64_t)offset);
		bool is_apart = block + DESCRIPTOR_BYTES - pointer > 2 * (uint64_t)DESCRIPTOR_BYTES;
		int32_t place = block && is_apart ? search_block(search, block, !is_musl) : -1;

		walk->root = BEE_LOADS(offset, place);
		if (place >= 0)
			return true;
	}
	return false;
}
