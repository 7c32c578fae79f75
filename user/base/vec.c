// SPDX-License-Identifier: MIT
/* Grows and sorts the arrays of vec.h. */
#include "base/vec.h"

#include <string.h>

void *bee_vec_grow(void *items, size_t *cap, size_t wanted, size_t item_size)
{
	*cap = BEE_MAX(wanted, *cap + *cap / 2 + 4);
	return bee_realloc(items, *cap, item_size);
}

void *bee_vec_extend(void *items, size_t *len, size_t *cap, size_t wanted, size_t item_size)
{
	if (wanted > *cap)
		items = bee_vec_grow(items, cap, wanted, item_size);
	memset((char *)items + *len * item_size, 0, (wanted - *len) * item_size);
	*len = wanted;
	return items;
}

void bee_vec_qsort(void *items, size_t len, size_t item_size,
		   int (*compare)(const void *, const void *))
{
	if (!len)
		return;
	/* glibc sorts through a copy of the items, or of pointers to them if they are large. */
	bee_expect_allocation(len * BEE_MIN(item_size, 32));
	qsort(items, len, item_size, compare);
}
