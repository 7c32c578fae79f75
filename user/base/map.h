/* SPDX-License-Identifier: MIT */
/* A hash map from 64-bit keys to nonzero 64-bit values or to pointers. A zeroed one is empty. */
#ifndef BEE_BASE_MAP_H
#define BEE_BASE_MAP_H

#include "base/util.h"

struct bee_map_entry {
	uint64_t key;
	uint64_t value; /* 0 marks a free entry */
};

struct bee_map {
	struct bee_map_entry *entries;
	size_t len;
	size_t cap; /* 0 or a power of two */
};

static inline uint64_t bee_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static inline uint64_t bee_hash_u64(uint64_t key)
{
	key = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
	return key ^ key >> 32;
}

/* The entry that holds @key, or the free one where it would go. The map must have room. */
static inline struct bee_map_entry *bee_map_probe(const struct bee_map *map, uint64_t key)
{
	size_t mask = map->cap - 1, i = bee_hash_u64(key) & mask;

	while (map->entries[i].value && map->entries[i].key != key)
		i = (i + 1) & mask;
	return &map->entries[i];
}

/* 0 if @key is absent. */
static inline uint64_t bee_map_get(const struct bee_map *map, uint64_t key)
{
	return map->cap ? bee_map_probe(map, key)->value : 0;
}

/* Starts to load what a search for @key will read. Unless inlined early, gcc drops the call as idle. */
static BEE_ALWAYS_INLINE void bee_map_prefetch(const struct bee_map *map, uint64_t key)
{
	if (map->cap)
		__builtin_prefetch(&map->entries[bee_hash_u64(key) & (map->cap - 1)]);
}

void bee_map_put(struct bee_map *map, uint64_t key, uint64_t value);
void bee_map_remove(struct bee_map *map, uint64_t key);
/* Leaves the map empty and usable. */
void bee_map_free(struct bee_map *map);

static inline void *bee_map_pointer(uint64_t value)
{
	return (void *)(uintptr_t)value; /* NOLINT(performance-no-int-to-ptr) */
}

static inline void *bee_map_get_ptr(const struct bee_map *map, uint64_t key)
{
	return bee_map_pointer(bee_map_get(map, key));
}

static inline void bee_map_put_ptr(struct bee_map *map, uint64_t key, const void *pointer)
{
	bee_map_put(map, key, (uintptr_t)pointer);
}

/* The used entry after @entry (NULL: the first), or NULL at the end. */
struct bee_map_entry *bee_map_next(const struct bee_map *map, struct bee_map_entry *entry);

/* In no particular order. Keys must not be added or removed meanwhile. */
#define bee_map_for_each(entry, map)                                       \
	for (struct bee_map_entry *entry = bee_map_next(map, NULL); entry; \
	     entry = bee_map_next(map, entry))

#endif
