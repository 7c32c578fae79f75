/* SPDX-License-Identifier: MIT */
/* The part of heap sampling that every allocation and every free goes through. */
#ifndef BEE_SCOPE_HEAP_H
#define BEE_SCOPE_HEAP_H

#include "base/util.h"
#include "scope/library.h"

#define BEE_HEAP_PAGES 16384

struct bee_heap_sampler {
	size_t quiet_bytes; /* an allocation of less than this is not sampled */
	size_t later_bytes; /* from there to the next point */
	size_t rest_bytes; /* from that point to the end of its stretch */
	uint32_t interval_bytes;
	uint32_t nr_hooked; /* allocations that have come out of a hook */
	uint64_t random;
	bool is_busy;
};

extern BEE_THREAD_LOCAL struct bee_heap_sampler bee_heap_sampler;
/* How many live samples lie in each page, or in those that share its number here. */
extern uint32_t bee_heap_pages[BEE_HEAP_PAGES];

/* A key is an address. This is for an allocation that is not quiet; a key of 0 is a failed one. */
void bee_heap_consider(uintptr_t key, size_t bytes, const void *return_address);
void bee_heap_forget(uintptr_t key);

/* Counts an allocation, if it is sure not to be sampled. */
static inline bool bee_heap_is_quiet(size_t bytes)
{
	if (BEE_UNLIKELY(bytes >= bee_heap_sampler.quiet_bytes))
		return false;
	bee_heap_sampler.quiet_bytes -= bytes;
	return true;
}

/* Not hashed, so that the frees of neighbours read one cache line. */
static inline uint32_t *bee_heap_page(uintptr_t key)
{
	return &bee_heap_pages[key / 4096 % BEE_HEAP_PAGES];
}

static inline bool bee_heap_may_be_sampled(uintptr_t key)
{
	return BEE_UNLIKELY(BEE_LOAD(*bee_heap_page(key)));
}

#endif
