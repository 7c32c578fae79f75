/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names the bare addresses in an imported profile, just as a capture's are named. */
#ifndef BEE_IMPORT_ADDRESSES_H
#define BEE_IMPORT_ADDRESSES_H

#include "import/import.h"

struct bee_addresses;

struct bee_addresses *bee_addresses_create(struct bee_import *import);
void bee_addresses_destroy(struct bee_addresses *addresses);

/* Both give a file's id. The first is for a known build; the second trusts what is at @path. */
uint32_t bee_addresses_add_build(struct bee_addresses *addresses, const char *path,
				 const void *build_id, size_t build_id_size);
uint32_t bee_addresses_add_path(struct bee_addresses *addresses, const char *path);
/* Gives a frame's id. All frames must be added before the first call is. */
uint32_t bee_addresses_add_frame(struct bee_addresses *addresses, uint32_t file, uint64_t offset);
/* The stack in which @caller calls @frame, and whatever is inlined there. */
uint32_t bee_addresses_add_call(struct bee_addresses *addresses, uint32_t caller, uint32_t frame);

#endif
