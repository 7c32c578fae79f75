// SPDX-License-Identifier: MIT
/* Sorts by the digits in which the keys differ, lowest first, and then sorts equal keys. */
#include "base/radix.h"

#include <string.h>

#include "base/vec.h"

#define DIGIT_BITS 9
#define NR_DIGITS (1U << DIGIT_BITS)
#define MIN_ITEMS 64
#define MAX_INSERTED 8

struct __attribute__((may_alias)) item {
	uint64_t key, rest;
};

static void sort_by_digit(const struct item *from, struct item *to, size_t count,
			  unsigned int shift)
{
	size_t places[NR_DIGITS] = { 0 }, total = 0;

	for (size_t i = 0; i < count; i++)
		places[from[i].key >> shift & (NR_DIGITS - 1)]++;
	for (size_t digit = 0; digit < NR_DIGITS; digit++) {
		total += places[digit];
		places[digit] = total - places[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[places[from[i].key >> shift & (NR_DIGITS - 1)]++] = from[i];
}

static void sort_by_key(struct item *items, size_t count)
{
	struct item *spare = bee_realloc(NULL, count, sizeof(*items)), *from = items, *to = spare;
	uint64_t differing = 0;

	for (size_t i = 0; i < count; i++)
		differing |= items[i].key ^ items->key;
	while (differing) {
		unsigned int shift = (unsigned int)__builtin_ctzll(differing);
		struct item *sorted = to;

		sort_by_digit(from, sorted, count, shift);
		differing &= ~((uint64_t)(NR_DIGITS - 1) << shift);
		to = from;
		from = sorted;
	}
	if (from != items)
		memcpy(items, from, count * sizeof(*items));
	free(spare);
}

/* Most runs of equal keys are two or three long, for which qsort() is slow to start. */
static void sort_run(struct item *items, size_t count, int (*compare)(const void *, const void *))
{
	if (count > MAX_INSERTED) {
		bee_vec_qsort(items, count, sizeof(*items), compare);
		return;
	}
	for (size_t i = 1; i < count; i++) {
		struct item item = items[i];
		size_t place = i;

		for (; place && compare(&items[place - 1], &item) > 0; place--)
			items[place] = items[place - 1];
		items[place] = item;
	}
}

void bee_radix_sort(void *items, size_t count, int (*compare)(const void *, const void *))
{
	struct item *all = items;

	if (count < MIN_ITEMS) {
		bee_vec_qsort(items, count, sizeof(*all), compare);
		return;
	}
	sort_by_key(all, count);
	for (size_t first = 0, end = 1; end <= count; end++) {
		if (end < count && all[end].key == all[first].key)
			continue;
		if (end - first > 1)
			sort_run(all + first, end - first, compare);
		first = end;
	}
}
