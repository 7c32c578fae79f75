// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A deep stack leads to a few words in each of hundreds of pages, and to the same ones in each round.
 * So the places that a frame has needed are remembered, and those of a stack are read all at once.
 */
#include "runtimes/state.h"

#define FOOTPRINT_WORDS 40
#define MAX_FOOTPRINTS 8192
#define MAX_WORDS 32768
#define MAX_WORDS_AT_ONCE 4096

struct bee_footprint {
	uint32_t round; /* in which it was last asked for */
	uint32_t nr_added; /* the latest take the places of the oldest */
	uint64_t addresses[FOOTPRINT_WORDS];
};

static uint64_t key_in(const struct bee_target *target, uint64_t key)
{
	return key ^ bee_hash_u64(target->serial);
}

void bee_prefetch_free(struct bee_prefetch *prefetch)
{
	bee_map_for_each(entry, &prefetch->footprints)
		free(bee_map_pointer(entry->value));
	bee_map_free(&prefetch->footprints);
	bee_map_free(&prefetch->words);
	bee_vec_free(&prefetch->wanted);
	*prefetch = (struct bee_prefetch){ 0 };
}

static struct bee_prefetch *prefetch_of(struct bee_target *target)
{
	struct bee_prefetch *prefetch = &target->all->prefetch;

	if (prefetch->round != target->all->round || prefetch->words.len >= MAX_WORDS)
		bee_map_free(&prefetch->words);
	prefetch->round = target->all->round;
	return prefetch;
}

void bee_prefetch_word(struct bee_target *target, uint64_t address)
{
	struct bee_prefetch *prefetch = prefetch_of(target);

	if (prefetch->wanted.len < MAX_WORDS_AT_ONCE &&
	    !bee_map_get(&prefetch->words, key_in(target, address)))
		bee_vec_push(&prefetch->wanted, address);
}

void bee_prefetch_footprint(struct bee_target *target, uint64_t key)
{
	struct bee_footprint *footprint =
		bee_map_get_ptr(&target->all->prefetch.footprints, key_in(target, key));

	if (!footprint || footprint->round == target->all->round)
		return;
	footprint->round = target->all->round;
	for (size_t i = 0; i < BEE_MIN(footprint->nr_added, FOOTPRINT_WORDS); i++)
		bee_prefetch_word(target, footprint->addresses[i]);
}

/* In order, so that the words of a page are read together. */
void bee_prefetch_now(struct bee_target *target)
{
	struct bee_prefetch *prefetch = prefetch_of(target);
	uint64_t *addresses = prefetch->wanted.at;
	size_t count = 0;

	if (!prefetch->wanted.len)
		return;
	bee_vec_sort(&prefetch->wanted, bee_compare_u64);
	bee_vec_for_each(address, &prefetch->wanted)
		if (!count || *address != addresses[count - 1])
			addresses[count++] = *address;
	prefetch->wanted.len = 0;

	uint64_t *words = bee_memdup(addresses, count * sizeof(*words));

	if (bee_peek_words_at_once(target, words, count))
		for (size_t i = 0; i < count; i++)
			if (words[i])
				bee_map_put(&prefetch->words, key_in(target, addresses[i]),
					    words[i]);
	free(words);
}

void bee_prefetch_turn_to(struct bee_target *target, uint64_t key)
{
	prefetch_of(target)->key = key;
}

static void add_to_footprint(struct bee_target *target, uint64_t address)
{
	struct bee_prefetch *prefetch = &target->all->prefetch;
	uint64_t key = key_in(target, prefetch->key);
	struct bee_footprint *footprint = bee_map_get_ptr(&prefetch->footprints, key);

	if (!footprint) {
		if (prefetch->footprints.len == MAX_FOOTPRINTS)
			bee_prefetch_free(prefetch);
		footprint = bee_new(struct bee_footprint);
		footprint->round = target->all->round;
		bee_map_put_ptr(&prefetch->footprints, key, footprint);
	}
	for (size_t i = 0; i < BEE_MIN(footprint->nr_added, FOOTPRINT_WORDS); i++)
		if (footprint->addresses[i] == address)
			return;
	footprint->addresses[footprint->nr_added++ % FOOTPRINT_WORDS] = address;
}

uint64_t bee_peek_prefetched(struct bee_target *target, uint64_t address)
{
	struct bee_prefetch *prefetch = &target->all->prefetch;
	uint64_t word = prefetch->key ? bee_map_get(&prefetch->words, key_in(target, address)) : 0;

	if (word)
		return word;
	word = bee_peek_word(target, address);
	if (word && prefetch->key)
		add_to_footprint(target, address);
	return word;
}

void bee_prefetch_forget(struct bee_target *target, uint64_t address)
{
	struct bee_prefetch *prefetch = &target->all->prefetch;

	prefetch->key = 0;
	if (bee_map_get(&prefetch->words, key_in(target, address)))
		bee_map_remove(&prefetch->words, key_in(target, address));
}
