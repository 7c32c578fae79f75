// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps routines in two generations. When the young one is full, what is still in the old one goes. */
#include "base/intern.h"
#include "runtimes/state.h"

#define GENERATION_BYTES (6 * BEE_MIB)
#define ENTRY_OVERHEAD_BYTES 48 /* in the map and in malloc() */

struct key {
	uint64_t owner, nr_words;
	uint64_t words[BEE_MAX_ROUTINE_KEY];
};

/* Followed by its key, its data and its texts. */
struct entry {
	struct bee_routine routine;
	size_t size;
	uint64_t key[];
};

static size_t size_of(const struct key *key)
{
	return offsetof(struct key, words) + (size_t)key->nr_words * sizeof(*key->words);
}

static void make_key(uint32_t owner, const uint64_t *words, size_t nr_words, struct key *out)
{
	out->owner = owner;
	out->nr_words = BEE_MIN(nr_words, BEE_MAX_ROUTINE_KEY);
	memcpy(out->words, words, (size_t)out->nr_words * sizeof(*words));
}

static uint64_t hash_of(const struct key *key)
{
	uint64_t hash = key->owner;

	for (size_t i = 0; i < key->nr_words; i++)
		hash = bee_hash_u64(hash) + key->words[i];
	return hash;
}

static bool has_key(const struct entry *entry, const struct key *key)
{
	return entry->key[1] == key->nr_words && memcmp(entry->key, key, size_of(key)) == 0;
}

/* The place of @key in @map, or where it would go. An entry never moves, or gives way to another. */
static uint64_t probe(const struct bee_map *map, const struct key *key, struct entry **out)
{
	uint64_t hash = hash_of(key);

	while ((*out = bee_map_get_ptr(map, hash)) && !has_key(*out, key))
		hash++;
	return hash;
}

static const struct bee_routine *find(struct bee_routines *routines, const struct key *key)
{
	struct entry *entry;
	uint64_t young_place = probe(&routines->young, key, &entry);

	if (entry)
		return &entry->routine;

	uint64_t old_place = probe(&routines->old, key, &entry);

	if (!entry)
		return NULL;
	bee_map_remove(&routines->old, old_place);
	bee_map_put_ptr(&routines->young, young_place, entry);
	routines->young_bytes += entry->size;
	return &entry->routine;
}

static uint64_t hash_names(const char *function, const char *source)
{
	return bee_hash_u64(bee_hash_bytes(function, strlen(function))) +
	       bee_hash_bytes(source, strlen(source));
}

static struct entry *create_entry(const struct key *key, const struct bee_routine *from)
{
	size_t function_size = strnlen(from->function, BEE_MAX_ROUTINE_TEXT);
	size_t source_size = strnlen(from->source ?: "", BEE_MAX_ROUTINE_TEXT);
	size_t data_size = from->data_size <= BEE_MAX_ROUTINE_DATA ? from->data_size : 0;
	size_t size =
		sizeof(struct entry) + size_of(key) + data_size + function_size + source_size + 2;
	struct entry *entry = bee_alloc(size, 1);
	char *data = (char *)entry->key + size_of(key);
	char *function = data + data_size, *source = function + function_size + 1;

	memcpy(entry->key, key, size_of(key));
	if (data_size)
		memcpy(data, from->data, data_size);
	memcpy(function, from->function, function_size);
	memcpy(source, from->source ?: "", source_size);
	entry->size = size + ENTRY_OVERHEAD_BYTES;
	entry->routine = (struct bee_routine){ .function = function,
					       .source = source,
					       .hash = hash_names(function, source),
					       .data = data,
					       .data_size = data_size };
	return entry;
}

static const struct bee_routine *add(struct bee_routines *routines, const struct key *key,
				     const struct bee_routine *routine)
{
	const struct bee_routine *known = find(routines, key);
	struct entry *entry;

	/* One stack can add only so much before the cache may be trimmed. */
	if (known || routines->young_bytes > 2 * GENERATION_BYTES)
		return known;

	uint64_t place = probe(&routines->young, key, &entry);

	entry = create_entry(key, routine);
	bee_map_put_ptr(&routines->young, place, entry);
	routines->young_bytes += entry->size;
	return &entry->routine;
}

const struct bee_routine *bee_routine_find(struct bee_target *target,
					   const struct bee_runtime *runtime, const uint64_t *words,
					   size_t nr_words)
{
	struct key key;

	make_key(runtime->serial, words, nr_words, &key);
	return find(&target->all->routines, &key);
}

const struct bee_routine *bee_routine_add(struct bee_target *target,
					  const struct bee_runtime *runtime, const uint64_t *words,
					  size_t nr_words, const struct bee_routine *routine)
{
	struct key key;

	make_key(runtime->serial, words, nr_words, &key);
	bee_runtimes_note_novelty(target->all, runtime, false);
	return add(&target->all->routines, &key, routine);
}

const struct bee_routine *bee_routine_named(struct bee_target *target, const char *function,
					    const char *source)
{
	struct key key = { .nr_words = 1, .words = { hash_names(function, source ?: "") } };

	return add(&target->all->routines, &key,
		   &(struct bee_routine){ .function = function, .source = source });
}

static void free_generation(struct bee_map *map)
{
	bee_map_for_each(entry, map)
		free(bee_map_pointer(entry->value));
	bee_map_free(map);
}

void bee_routines_trim(struct bee_routines *routines)
{
	if (routines->young_bytes < GENERATION_BYTES)
		return;
	free_generation(&routines->old);
	*routines = (struct bee_routines){ .old = routines->young };
}

void bee_routines_free(struct bee_routines *routines)
{
	free_generation(&routines->young);
	free_generation(&routines->old);
}
