// SPDX-License-Identifier: MIT
/* A hash map with 64-bit keys and linear probing. */
#include "base/map.h"

#include "base/alloc.h"

static void grow(struct bee_map *map)
{
	struct bee_map old = *map;

	map->cap = old.cap ? old.cap * 2 : 16;
	map->entries = bee_alloc_dense(map->cap, sizeof(*map->entries));
	/* Not bee_map_for_each(), which makes a call for each entry. */
	for (size_t i = 0; i < old.cap; i++)
		if (old.entries[i].value)
			*bee_map_probe(map, old.entries[i].key) = old.entries[i];
	free(old.entries);
}

void bee_map_put(struct bee_map *map, uint64_t key, uint64_t value)
{
	if (map->len >= map->cap / 4 * 3)
		grow(map);

	struct bee_map_entry *entry = bee_map_probe(map, key);

	map->len += !entry->value;
	*entry = (struct bee_map_entry){ key, value };
}

void bee_map_remove(struct bee_map *map, uint64_t key)
{
	if (!bee_map_get(map, key))
		return;

	size_t mask = map->cap - 1, hole = (size_t)(bee_map_probe(map, key) - map->entries);

	/* Pull back each later entry whose probe sequence crosses the hole. */
	for (size_t i = (hole + 1) & mask; map->entries[i].value; i = (i + 1) & mask) {
		size_t home = bee_hash_u64(map->entries[i].key) & mask;

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole].value = 0;
	map->len--;
}

void bee_map_free(struct bee_map *map)
{
	free(map->entries);
	*map = (struct bee_map){ 0 };
}

struct bee_map_entry *bee_map_next(const struct bee_map *map, struct bee_map_entry *entry)
{
	for (size_t i = entry ? (size_t)(entry - map->entries) + 1 : 0; i < map->cap; i++)
		if (map->entries[i].value)
			return &map->entries[i];
	return NULL;
}
