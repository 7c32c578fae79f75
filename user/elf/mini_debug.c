// SPDX-License-Identifier: GPL-2.0-or-later
#include "elf/mini_debug.h"

#include <lzma.h>

#include "elf/sections.h"

#define MAX_PACKED_BYTES (8 * BEE_MIB)
#define MAX_IMAGE_BYTES (64 * BEE_MIB)

struct bee_elf *bee_mini_debug_open(struct bee_elf *elf)
{
	struct bee_elf *inner = NULL;
	struct bee_extent section;
	struct bee_error ignored;

	if (!bee_elf_section(elf, ".gnu_debugdata", &section) || section.size > MAX_PACKED_BYTES)
		return NULL;

	/* Only the pages that are filled cost memory. */
	uint8_t *packed = bee_alloc(section.size, 1), *image = malloc(MAX_IMAGE_BYTES);
	uint64_t memory_limit = 2 * MAX_IMAGE_BYTES;
	size_t used = 0, size = 0;

	if (!image || !bee_elf_read(elf, section.offset, packed, section.size) ||
	    lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed, &used, section.size, image,
				      &size, MAX_IMAGE_BYTES) != LZMA_OK ||
	    bee_elf_open_image(image, size, bee_elf_facts(elf)->path, &ignored, &inner) != 0)
		bee_elf_complain(elf, "has MiniDebugInfo that is damaged or too large");
	free(packed);
	free(image);
	return inner;
}
