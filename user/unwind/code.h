/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads instructions, for the methods that need no tables. */
#ifndef BEE_UNWIND_CODE_H
#define BEE_UNWIND_CODE_H

#include "base/cursor.h"
#include "elf/file.h"

/* A pc in a file. A caller's is its return address. */
struct bee_site {
	uint64_t offset;
	bool is_caller, is_thumb;
	bool is_certain; /* a caller to which a table has led, so nobody will ask about its call */
};

static inline uint64_t bee_site_pack(struct bee_site site)
{
	return site.offset << 3 | site.is_certain << 2 | site.is_thumb << 1 | site.is_caller;
}

/* Set @elf, and zero @size. Or, for generated code, fill in the rest: offsets are then addresses. */
struct bee_code_reader {
	struct bee_elf *elf;
	uint64_t start;
	size_t size;
	uint8_t bytes[1024];
};

#define BEE_CODE_VIEW_BYTES 32

/* The slow half of the next. */
struct bee_cursor bee_code_load(struct bee_code_reader *reader, uint64_t offset);

/* The bytes from @offset on: fewer than BEE_CODE_VIEW_BYTES only at the end of the file. */
static inline struct bee_cursor bee_code_view(struct bee_code_reader *reader, uint64_t offset)
{
	uint64_t into = offset - reader->start;

	return reader->elf && into < reader->size && reader->size - into >= BEE_CODE_VIEW_BYTES ?
		       bee_cursor(reader->bytes + into, BEE_CODE_VIEW_BYTES) :
		       bee_code_load(reader, offset);
}

/* A little-endian number; 0 outside the file. */
static inline uint32_t bee_code_number(struct bee_code_reader *reader, uint64_t offset, size_t size)
{
	struct bee_cursor cur = bee_code_view(reader, offset);

	return (uint32_t)bee_take_le(&cur, size);
}

static inline uint32_t bee_bits(uint32_t word, unsigned int lowest, unsigned int count)
{
	return word >> lowest & ((1U << count) - 1);
}

static inline int32_t bee_signed_bits(uint32_t word, unsigned int lowest, unsigned int count)
{
	return (int32_t)(word << (32 - lowest - count)) >> (32 - count);
}

#endif
