/* SPDX-License-Identifier: MIT */
/* Finds a frame's id by its file and offset. A zeroed index is empty. */
#ifndef BEE_CAPTURE_FRAME_IDS_H
#define BEE_CAPTURE_FRAME_IDS_H

#include "base/map.h"
#include "base/vec.h"

struct bee_frame_ids {
	BEE_VEC(struct bee_map) by_file;
	uint32_t last;
};

/* A frame not met before gets the next id. */
static inline uint32_t bee_frame_id(struct bee_frame_ids *ids, uint32_t file, uint64_t offset,
				    bool *is_new)
{
	struct bee_map *by_offset = bee_vec_slot(&ids->by_file, file);
	uint32_t id = (uint32_t)bee_map_get(by_offset, offset);

	*is_new = !id;
	if (*is_new) {
		id = ++ids->last;
		bee_map_put(by_offset, offset, id);
	}
	return id;
}

static inline void bee_frame_ids_free(struct bee_frame_ids *ids)
{
	bee_vec_for_each(by_offset, &ids->by_file)
		bee_map_free(by_offset);
	bee_vec_free(&ids->by_file);
	ids->last = 0;
}

#endif
