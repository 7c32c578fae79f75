/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns one field of many items into small numbers that deflate well, and back. */
#ifndef BEE_HISTORY_CODING_H
#define BEE_HISTORY_CODING_H

#include "base/map.h"
#include "history/format.h"

/* What each function has called so far in a file. It serves one direction. Zeroed, it is empty. */
struct bee_callees {
	struct bee_map calls;
	BEE_VEC(uint32_t) counts; /* by the caller */
};

void bee_callees_free(struct bee_callees *callees);

/* For one field of one record. Zero @last, and keep the last two up to date for each item. */
struct bee_field_coder {
	enum bee_coding coding;
	struct bee_callees *callees;
	uint32_t first_id; /* of the record's items */
	uint32_t last;
	uint32_t id; /* the item's own */
	uint32_t caller; /* for BEE_AS_CALLEE: a function, or 0 */
};

uint64_t bee_field_encode(struct bee_field_coder *coder, uint32_t value);
/* From damage it can give any value, so an id must be checked. */
uint32_t bee_field_decode(struct bee_field_coder *coder, uint64_t code);

static inline uint64_t bee_zigzag(int64_t value)
{
	return value < 0 ? (uint64_t)-value * 2 - 1 : (uint64_t)value * 2;
}

static inline int64_t bee_unzigzag(uint64_t code)
{
	return code & 1 ? -(int64_t)(code >> 1) - 1 : (int64_t)(code >> 1);
}

#endif
