// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a file's instructions through a small cache. */
#include "unwind/code.h"

struct bee_cursor bee_code_load(struct bee_code_reader *reader, uint64_t offset)
{
	if (!reader->elf) {
		uint64_t into = BEE_MIN(offset - reader->start, reader->size);

		return bee_cursor(reader->bytes + into, reader->size - (size_t)into);
	}

	uint64_t file_size = bee_elf_facts(reader->elf)->size;
	size_t size = offset < file_size ? BEE_MIN(file_size - offset, BEE_CODE_VIEW_BYTES) : 0;

	if (size && (offset < reader->start || offset + size > reader->start + reader->size)) {
		/* Load some bytes before @offset too, since searches also go backwards. */
		reader->start = offset - BEE_MIN(offset, sizeof(reader->bytes) / 4);
		reader->size = BEE_MIN(file_size - reader->start, sizeof(reader->bytes));
		if (!bee_elf_read_once(reader->elf, reader->start, reader->bytes, reader->size))
			size = reader->size = 0;
	}
	return bee_cursor(size ? reader->bytes + (offset - reader->start) : NULL, size);
}
