/* SPDX-License-Identifier: MIT */
/*
 * Numbers serials from 1, in the order in which they turn up. A zeroed index is empty.
 *
 * Serials mostly come in runs, so neighbours share a cache line. In a hash table of 100,000 threads,
 * each would miss the cache.
 */
#ifndef BEE_CAPTURE_SERIAL_IDS_H
#define BEE_CAPTURE_SERIAL_IDS_H

#include "base/map.h"
#include "base/vec.h"

#define BEE_SERIALS_IN_RUN 16

struct bee_serial_ids {
	struct bee_map runs; /* where each ends in @ids */
	BEE_VEC(uint32_t) ids;
	uint32_t last;
};

/* 0 if @serial has none. */
static inline uint32_t bee_serial_find(const struct bee_serial_ids *ids, uint32_t serial)
{
	uint64_t end = bee_map_get(&ids->runs, serial / BEE_SERIALS_IN_RUN);

	return end ? ids->ids.at[end - BEE_SERIALS_IN_RUN + serial % BEE_SERIALS_IN_RUN] : 0;
}

/* A serial not met before gets the next id. */
static inline uint32_t bee_serial_id(struct bee_serial_ids *ids, uint32_t serial)
{
	size_t end = (size_t)bee_map_get(&ids->runs, serial / BEE_SERIALS_IN_RUN);

	if (!end) {
		end = ids->ids.len + BEE_SERIALS_IN_RUN;
		(void)bee_vec_slot(&ids->ids, end - 1);
		bee_map_put(&ids->runs, serial / BEE_SERIALS_IN_RUN, end);
	}

	uint32_t *id = &ids->ids.at[end - BEE_SERIALS_IN_RUN + serial % BEE_SERIALS_IN_RUN];

	if (!*id)
		*id = ++ids->last;
	return *id;
}

static inline void bee_serial_ids_free(struct bee_serial_ids *ids)
{
	bee_map_free(&ids->runs);
	bee_vec_free(&ids->ids);
	ids->last = 0;
}

#endif
