/* SPDX-License-Identifier: MIT */
/* The part of heap sampling that every allocation and every free goes through. */
#ifndef BEE_SCOPE_HEAP_H
#define BEE_SCOPE_HEAP_H

#include "scope/library.h"

#define BEE_HEAP_BUCKET_BITS 15

struct bee_heap_sampler {
	size_t quiet_bytes; /* an allocation of less than this is not sampled */
	size_t later_bytes; /* from there to the next point */
	size_t rest_bytes; /* from that point to the end of its window */
	uint32_t interval_bytes;
	uint64_t random;
	bool is_busy;
};

extern BEE_THREAD_LOCAL struct bee_heap_sampler bee_heap_sampler;
/* How many live samples each bucket has. */
extern uint8_t bee_heap_counts[1 << BEE_HEAP_BUCKET_BITS];

/* A key is an address, and not 0. */
void bee_heap_consider(uintptr_t key, size_t bytes, const void *return_address);
void bee_heap_forget(uintptr_t key);

static inline uint32_t bee_heap_bucket(uintptr_t key)
{
	return (uint32_t)(key * 0x9e3779b97f4a7c15 >> (64 - BEE_HEAP_BUCKET_BITS));
}

/* Always inlined, since the stack starts at the caller of the function that it is in. */
static inline __attribute__((always_inline)) void bee_heap_note_alloc(uintptr_t key, size_t bytes)
{
	if (__builtin_expect(bytes < bee_heap_sampler.quiet_bytes, 1))
		bee_heap_sampler.quiet_bytes -= bytes;
	else if (key)
		bee_heap_consider(key, bytes, __builtin_return_address(0));
}

static inline void bee_heap_note_free(uintptr_t key)
{
	if (__builtin_expect(BEE_LOAD(bee_heap_counts[bee_heap_bucket(key)]) != 0, 0) && key)
		bee_heap_forget(key);
}

#endif
