// SPDX-License-Identifier: GPL-2.0-or-later
/* Unpacks MiniDebugInfo, the xz-compressed symbol table in .gnu_debugdata. */
#include "elf/mini_debug.h"

#include <lzma.h>

#include "base/budget.h"
#include "elf/sections.h"

#define MAX_PACKED_BYTES (8 * BEE_MIB)
#define MAX_IMAGE_BYTES (64 * BEE_MIB)
/* Few symbol tables shrink to less than an eighth. */
#define LIKELY_RATIO 8

/*
 * Inflates the section, finding its size by trial. The budget must allow twice that size: for the
 * decoder, and later for a copy.
 */
static bool unpack(struct bee_elf *elf, struct bee_extent section, struct bee_buf *image)
{
	uint8_t *packed = bee_alloc(section.size, 1);
	lzma_ret result = bee_elf_read(elf, section.offset, packed, section.size) ? LZMA_BUF_ERROR :
										    LZMA_DATA_ERROR;

	for (uint64_t size = LIKELY_RATIO * section.size;
	     result == LZMA_BUF_ERROR && image->cap < MAX_IMAGE_BYTES; size *= 2) {
		uint64_t memory_limit = 2 * MAX_IMAGE_BYTES;
		size_t used = 0;

		size = BEE_MIN(size, MAX_IMAGE_BYTES);
		bee_vec_free(image);
		if (!bee_budget_allows(2 * size))
			break;
		bee_vec_reserve(image, size);
		result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed, &used,
						   section.size, image->at, &image->len, size);
	}
	free(packed);
	return result == LZMA_OK;
}

struct bee_elf *bee_mini_debug_open(struct bee_elf *elf)
{
	struct bee_elf *inner = NULL;
	struct bee_buf image = { 0 };
	struct bee_extent section;
	struct bee_error ignored;

	if (!bee_elf_section(elf, ".gnu_debugdata", &section) || !section.size ||
	    section.size > MAX_PACKED_BYTES)
		return NULL;
	if (!bee_budget_allows(section.size) || !unpack(elf, section, &image) ||
	    bee_elf_open_image(image.at, image.len, bee_elf_facts(elf)->path, &ignored, &inner) !=
		    0)
		bee_elf_complain(elf, "has MiniDebugInfo that is damaged or too large");
	bee_vec_free(&image);
	return inner;
}
