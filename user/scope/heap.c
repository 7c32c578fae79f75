// SPDX-License-Identifier: MIT
/*
 * Samples allocations. A thread's allocated bytes are cut into stretches of one interval, with one
 * point at random in each, and an allocation weighs an interval for each point that it covers. That
 * is unbiased, and steadier than independent points. One as large as an interval is always taken,
 * at its own size.
 */
#include "scope/heap.h"

#include <errno.h>

#include "base/map.h"

#define BUCKET_BITS 15
#define BUCKET_SLOTS 16
/* While sampling is off, a thread checks for a reader each time it has allocated this much. */
#define IDLE_BYTES 4096

BEE_THREAD_LOCAL struct bee_heap_sampler bee_heap_sampler;
uint32_t bee_heap_pages[BEE_HEAP_PAGES];

/* The live samples' keys. A sample's id is its place here, so no address reaches a capture. */
static uintptr_t keys[(1 << BUCKET_BITS) * BUCKET_SLOTS];
static uint8_t bucket_counts[1 << BUCKET_BITS];

/* Gives the distance from one point to the next. */
static size_t draw_gap(struct bee_heap_sampler *sampler)
{
	uint64_t random = bee_hash_u64(bee_hash_u64(sampler->random += 0x9e3779b97f4a7c15));
	size_t offset = (size_t)((random >> 32) * sampler->interval_bytes >> 32) + 1;
	size_t gap = sampler->rest_bytes + offset;

	sampler->rest_bytes = sampler->interval_bytes - offset;
	return gap;
}

static uint64_t weigh(struct bee_heap_sampler *sampler, size_t bytes, uint32_t interval_bytes)
{
	size_t to_point = sampler->quiet_bytes + sampler->later_bytes;
	uint64_t weight = 0;

	if (sampler->interval_bytes != interval_bytes) {
		sampler->interval_bytes = interval_bytes;
		sampler->random = bee_clock_ns(CLOCK_MONOTONIC) ^ (uintptr_t)sampler;
		sampler->rest_bytes = 0;
		to_point = draw_gap(sampler);
	}
	if (bytes >= interval_bytes) {
		weight = bytes;
	} else {
		for (; to_point <= bytes; to_point += draw_gap(sampler))
			weight += interval_bytes;
		to_point -= bytes;
	}
	sampler->quiet_bytes = BEE_MIN(to_point, interval_bytes);
	sampler->later_bytes = to_point - sampler->quiet_bytes;
	return weight;
}

static uint32_t bucket_of(uintptr_t key)
{
	return (uint32_t)(key * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS));
}

static bool remember(uintptr_t key, uint64_t *id)
{
	uint32_t bucket = bucket_of(key);

	for (*id = bucket * BUCKET_SLOTS; *id < (bucket + 1) * BUCKET_SLOTS; ++*id) {
		/* Pairs with the release in bee_heap_forget(). */
		if (__atomic_compare_exchange_n(&keys[*id], &(uintptr_t){ 0 }, key, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
			__atomic_fetch_add(&bucket_counts[bucket], 1, __ATOMIC_RELAXED);
			__atomic_fetch_add(bee_heap_page(key), 1, __ATOMIC_RELAXED);
			return true;
		}
	}
	return false;
}

static __attribute__((noinline)) void sample(uintptr_t key, size_t bytes, uint64_t weight,
					     const void *return_address)
{
	int code = errno;
	uint64_t id;

	/*
	 * The address may still count as live, if its pool was reset without reporting any frees.
	 */
	bee_heap_forget(key);
	if (remember(key, &id))
		bee_write_sample(id, bytes, weight, return_address);
	else
		bee_count_loss(BEE_SHARED_SAMPLER_FULL);
	errno = code;
}

void bee_heap_consider(uintptr_t key, size_t bytes, const void *return_address)
{
	struct bee_heap_sampler *sampler = &bee_heap_sampler;
	uint32_t interval_bytes;
	uint64_t weight;

	if (sampler->is_busy || !key)
		return;
	if (!BEE_IS_ON(1)) {
		*sampler = (struct bee_heap_sampler){ IDLE_BYTES };
		return;
	}
	interval_bytes = BEE_LOAD(bee_shared->heap_interval_bytes);
	if (!interval_bytes || interval_bytes > BEE_MAX_HEAP_INTERVAL)
		interval_bytes = BEE_DEFAULT_HEAP_INTERVAL;
	sampler->is_busy = true;
	weight = weigh(sampler, bytes, interval_bytes);
	if (weight)
		sample(key, bytes, weight, return_address);
	sampler->is_busy = false;
}

void bee_heap_forget(uintptr_t key)
{
	uint32_t bucket = bucket_of(key);

	if (!key || !BEE_LOAD(bucket_counts[bucket]))
		return;
	for (uint64_t id = bucket * BUCKET_SLOTS; id < (bucket + 1) * BUCKET_SLOTS; id++) {
		if (BEE_LOAD(keys[id]) != key)
			continue;
		/*
		 * Write the free before releasing the id, so that its next sample has a later time.
		 */
		bee_thread_write(&(struct bee_record_parts){ BEE_SHARED_FREE, &id, 1 });
		__atomic_fetch_sub(&bucket_counts[bucket], 1, __ATOMIC_RELAXED);
		__atomic_fetch_sub(bee_heap_page(key), 1, __ATOMIC_RELAXED);
		BEE_RELEASE(keys[id], 0);
		return;
	}
}

/*
 * A pool's key is the inverted address, since its first object may share one with a malloc() block.
 */
void bee_heap_alloc(const void *address, size_t bytes)
{
	if (address && !bee_heap_is_quiet(bytes))
		bee_heap_consider(~(uintptr_t)address, bytes, __builtin_return_address(0));
}

void bee_heap_free(const void *address)
{
	if (bee_heap_may_be_sampled(~(uintptr_t)address))
		bee_heap_forget(~(uintptr_t)address);
}

void bee_heap_restart(void)
{
	bee_heap_sampler = (struct bee_heap_sampler){ 0 };
}
