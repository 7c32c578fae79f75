// SPDX-License-Identifier: MIT
/* Stores each distinct run of bytes once, under a dense id. */
#include "base/intern.h"

#include "base/map.h"

/* Blocks grow with the table, since most tables stay small, and some last only for a moment. */
#define MIN_BLOCK_BYTES ((size_t)1024)
#define MAX_BLOCK_BYTES ((size_t)32 * 1024)
#define MAX_INLINE_BYTES 64

static inline uint64_t word_at(const char *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static inline uint64_t hash_bytes(const char *at, size_t size)
{
	uint64_t hash = bee_hash_u64(size), last = 0;

	if (size < sizeof(last)) {
		while (size)
			last = last << 8 | (unsigned char)at[--size];
		return bee_hash_u64(bee_hash_u64(hash ^ last));
	}
	/* The last word may overlap the one before it. */
	last = word_at(at + size - sizeof(last));
	for (; size > sizeof(last); at += sizeof(last), size -= sizeof(last))
		hash = bee_hash_u64(hash ^ word_at(at));
	return bee_hash_u64(bee_hash_u64(hash ^ last));
}

uint64_t bee_hash_bytes(const void *bytes, size_t size)
{
	return hash_bytes(bytes, size);
}

/* Most keys are a few words long, and a call of memcmp() would cost more than comparing those. */
static inline bool are_equal(const char *a, const char *b, size_t size)
{
	if (size < sizeof(uint64_t) || size > MAX_INLINE_BYTES)
		return memcmp(a, b, size) == 0;

	size_t last = size - sizeof(uint64_t);
	uint64_t difference = word_at(a + last) ^ word_at(b + last);

	for (size_t at = 0; at < last; at += sizeof(uint64_t))
		difference |= word_at(a + at) ^ word_at(b + at);
	return !difference;
}

static inline uint32_t *probe(const struct bee_intern *table, const struct bee_interned *key)
{
	size_t mask = table->nr_slots - 1, i = key->hash & mask;

	for (; table->slots[i]; i = (i + 1) & mask) {
		const struct bee_interned *item = &table->items.at[table->slots[i] - 1];

		if (item->hash == key->hash && item->size == key->size &&
		    are_equal(item->bytes, key->bytes, key->size))
			break;
	}
	return &table->slots[i];
}

static void grow(struct bee_intern *table)
{
	free(table->slots);
	table->nr_slots = table->nr_slots ? table->nr_slots * 2 : 64;
	table->slots = bee_alloc_dense(table->nr_slots, sizeof(*table->slots));
	for (uint32_t i = 0; i < table->items.len; i++)
		*probe(table, &table->items.at[i]) = i + 1;
}

static const char *store(struct bee_intern *table, const void *bytes, size_t size)
{
	size_t padded = (size + 8) & ~(size_t)7;

	if (padded > table->spare_size) {
		size_t usual = BEE_MIN(table->stored_bytes + MIN_BLOCK_BYTES, MAX_BLOCK_BYTES);

		table->spare_size = BEE_MAX(padded, usual);
		table->spare = bee_alloc(table->spare_size, 1);
		bee_vec_push(&table->blocks, table->spare);
	}
	const char *copy = memcpy(table->spare, bytes, size);

	table->spare += padded;
	table->spare_size -= padded;
	table->stored_bytes += padded;
	return copy;
}

static inline struct bee_interned make_key(const void *bytes, size_t size)
{
	return (struct bee_interned){ bytes, (uint32_t)size, (uint32_t)hash_bytes(bytes, size) };
}

uint32_t bee_intern(struct bee_intern *table, const void *bytes, size_t size)
{
	if (!size)
		return 0;
	if (table->items.len >= table->nr_slots / 2)
		grow(table);

	struct bee_interned key = make_key(bytes, size);
	uint32_t *slot = probe(table, &key);

	if (!*slot) {
		key.bytes = store(table, bytes, size);
		bee_vec_push(&table->items, key);
		*slot = bee_intern_last(table);
	}
	return *slot;
}

uint32_t bee_intern_find(const struct bee_intern *table, const void *bytes, size_t size)
{
	struct bee_interned key = make_key(bytes, size);

	return table->nr_slots ? *probe(table, &key) : 0;
}

void bee_intern_free(struct bee_intern *table)
{
	bee_vec_for_each(block, &table->blocks)
		free(*block);
	free(table->blocks.at);
	free(table->items.at);
	free(table->slots);
	*table = (struct bee_intern){ 0 };
}
