/* SPDX-License-Identifier: MIT */
/* Gives each distinct run of bytes a dense id. Id 0 is the empty run. A zeroed table is empty. */
#ifndef BEE_BASE_INTERN_H
#define BEE_BASE_INTERN_H

#include <string.h>

#include "base/vec.h"

struct bee_interned {
	const char *bytes;
	uint32_t size;
	uint32_t hash;
};

struct bee_intern {
	BEE_VEC(struct bee_interned) items; /* item i has id i + 1 */
	uint32_t *slots;
	size_t nr_slots;
	BEE_VEC(char *) blocks;
	char *spare; /* the unused end of the newest block */
	size_t spare_size;
	size_t stored_bytes;
};

uint64_t bee_hash_bytes(const void *bytes, size_t size);

uint32_t bee_intern(struct bee_intern *table, const void *bytes, size_t size);
/* 0 if the bytes were never interned. */
uint32_t bee_intern_find(const struct bee_intern *table, const void *bytes, size_t size);
/* Leaves the table empty and usable. */
void bee_intern_free(struct bee_intern *table);

/* NULL counts as the empty string. */
static inline uint32_t bee_intern_text(struct bee_intern *table, const char *text)
{
	return text ? bee_intern(table, text, strlen(text)) : 0;
}

/* The highest id given so far. */
static inline uint32_t bee_intern_last(const struct bee_intern *table)
{
	return (uint32_t)table->items.len;
}

/* Followed by a NUL, aligned to 8 bytes, and valid until the table is freed. */
static inline const char *bee_intern_get(const struct bee_intern *table, uint32_t id)
{
	return id ? table->items.at[id - 1].bytes : "";
}

static inline size_t bee_intern_size(const struct bee_intern *table, uint32_t id)
{
	return id ? table->items.at[id - 1].size : 0;
}

#endif
