// SPDX-License-Identifier: GPL-2.0-or-later
/* Rebuilds one unit's .dwo file from a .dwp package. */
#include "symbols/dwp.h"

#include <stdio.h>

#include "base/cursor.h"
#include "elf/sections.h"

#define INDEX_HEADER_BYTES 16
#define MAX_COLUMNS 16
#define STRING_STEP_BYTES 256

/* The sections that naming needs. A unit has a slice of the first four, and shares the strings. */
enum { INFO, ABBREV, STR_OFFSETS, RNGLISTS, STR, CU_INDEX, NR_KINDS, NR_IN_UNIT = CU_INDEX };

static const struct {
	const char *name;
	uint32_t column; /* DW_SECT_ */
} kinds[NR_KINDS] = {
	[INFO] = { .name = "info.dwo", .column = 1 },
	[ABBREV] = { .name = "abbrev.dwo", .column = 3 },
	[STR_OFFSETS] = { .name = "str_offsets.dwo", .column = 6 },
	[RNGLISTS] = { .name = "rnglists.dwo", .column = 8 },
	[STR] = { .name = "str.dwo" },
	[CU_INDEX] = { .name = "cu_index" },
};

/* A section of the package. It stays in the file, unless it is compressed. */
struct section {
	struct bee_extent extent;
	struct bee_buf inflated;
};

struct bee_dwp {
	struct bee_elf *elf;
	struct section sections[NR_KINDS];
	uint64_t version, nr_columns, nr_units, nr_slots;
};

static bool append(struct bee_dwp *dwp, size_t kind, uint64_t position, uint64_t size,
		   struct bee_buf *out)
{
	const struct section *section = &dwp->sections[kind];

	if (position > section->extent.size || size > section->extent.size - position)
		return bee_elf_complain(dwp->elf, "has a damaged index");
	if (section->inflated.len) {
		bee_buf_add(out, section->inflated.at + position, size);
		return true;
	}
	bee_vec_reserve(out, out->len + size);
	if (size &&
	    !bee_elf_read(dwp->elf, section->extent.offset + position, out->at + out->len, size))
		return false;
	out->len += size;
	return true;
}

/* The number at @position of the package's index, or 0 if it cannot be read. */
static uint64_t index_number(struct bee_dwp *dwp, uint64_t position, size_t size)
{
	struct bee_buf bytes = { 0 };

	append(dwp, CU_INDEX, position, size, &bytes);

	struct bee_cursor cur = bee_cursor(bytes.at, bytes.len);
	uint64_t number = bee_take_le(&cur, size);

	bee_vec_free(&bytes);
	return number;
}

struct bee_dwp *bee_dwp_create(struct bee_elf *elf)
{
	struct bee_dwp *dwp = bee_new(struct bee_dwp);

	dwp->elf = elf;
	for (size_t kind = 0; kind < NR_KINDS; kind++) {
		struct section *section = &dwp->sections[kind];
		char name[32];

		snprintf(name, sizeof(name), ".debug_%s", kinds[kind].name);
		if (!bee_elf_section(elf, name, &section->extent) &&
		    bee_elf_inflate_section(elf, kinds[kind].name, SIZE_MAX / 2,
					    &section->inflated))
			section->extent.size = section->inflated.len;
	}
	dwp->version = index_number(dwp, 0, 4);
	dwp->nr_columns = index_number(dwp, 4, 4);
	dwp->nr_units = index_number(dwp, 8, 4);
	dwp->nr_slots = index_number(dwp, 12, 4);
	/* Version 2 is GNU's, for DWARF 4. */
	if ((dwp->version == 2 || dwp->version == 5) && dwp->nr_columns <= MAX_COLUMNS)
		return dwp;
	bee_dwp_destroy(dwp);
	return NULL;
}

void bee_dwp_destroy(struct bee_dwp *dwp)
{
	if (!dwp)
		return;
	for (size_t kind = 0; kind < NR_KINDS; kind++)
		bee_vec_free(&dwp->sections[kind].inflated);
	free(dwp);
}

/* The unit's row, from 1; or 0. The index opens with a hash table of ids, and one of rows. */
static uint64_t find_row(struct bee_dwp *dwp, uint64_t id)
{
	uint64_t mask = dwp->nr_slots - 1, slot = id & mask, stride = (id >> 32 & mask) | 1;

	for (uint64_t tries = 0; tries < dwp->nr_slots; tries++, slot = (slot + stride) & mask) {
		uint64_t row =
			index_number(dwp, INDEX_HEADER_BYTES + 8 * dwp->nr_slots + 4 * slot, 4);

		if (!row || index_number(dwp, INDEX_HEADER_BYTES + 8 * slot, 8) == id)
			return row;
	}
	return 0;
}

/* Then come a row of section kinds, a table of offsets, and a table of sizes. */
static bool read_slices(struct bee_dwp *dwp, uint64_t row, struct bee_buf *slices)
{
	uint64_t row_bytes = 4 * dwp->nr_columns;

	for (uint64_t column = 0; column < dwp->nr_columns; column++) {
		uint64_t top = INDEX_HEADER_BYTES + 12 * dwp->nr_slots + 4 * column;
		uint64_t offset = index_number(dwp, top + row * row_bytes, 4);
		uint64_t size = index_number(dwp, top + (dwp->nr_units + row) * row_bytes, 4);
		uint64_t id = index_number(dwp, top, 4);

		/* In version 2, the number of range lists means macros. */
		for (size_t kind = 0; kind < (dwp->version == 2 ? RNGLISTS : STR); kind++)
			if (kinds[kind].column == id &&
			    !append(dwp, kind, offset, size, &slices[kind]))
				return false;
	}
	return true;
}

static bool append_string(struct bee_dwp *dwp, uint64_t position, struct bee_buf *out)
{
	uint64_t end = dwp->sections[STR].extent.size;

	for (; position < end; position += STRING_STEP_BYTES) {
		size_t start = out->len, size = BEE_MIN(STRING_STEP_BYTES, end - position);

		if (!append(dwp, STR, position, size, out))
			return false;

		size_t length = strlen(bee_buf_text(out) + start);

		if (length < size) {
			out->len = start + length + 1;
			return true;
		}
	}
	return false;
}

/* The package's strings are often most of it, so the unit gets only its own, at new offsets. */
static bool gather_strings(struct bee_dwp *dwp, size_t offset_bytes, struct bee_buf *slices)
{
	struct bee_buf *offsets = &slices[STR_OFFSETS];
	size_t header_bytes = dwp->version == 2 ? 0 : 2 * offset_bytes;

	for (size_t at = header_bytes; at + offset_bytes <= offsets->len; at += offset_bytes) {
		struct bee_cursor cur = bee_cursor(offsets->at + at, offset_bytes);
		uint64_t moved = slices[STR].len;

		if (!append_string(dwp, bee_take_le(&cur, offset_bytes), &slices[STR]))
			return false;
		memcpy(offsets->at + at, &moved, offset_bytes);
	}
	return true;
}

static struct bee_elf *make_file(struct bee_dwp *dwp, const struct bee_buf *slices)
{
	enum { NAMES = NR_IN_UNIT + 1 };
	struct headers {
		Elf64_Ehdr file;
		Elf64_Shdr sections[NAMES + 1];
		char names[NAMES][32];
	} headers = { .file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					     ELFDATA2LSB, EV_CURRENT },
				.e_version = EV_CURRENT,
				.e_shoff = offsetof(struct headers, sections),
				.e_shentsize = sizeof(Elf64_Shdr),
				.e_shnum = NAMES + 1,
				.e_shstrndx = NAMES },
		      .sections[NAMES] = { .sh_type = SHT_STRTAB,
					   .sh_offset = offsetof(struct headers, names),
					   .sh_size = sizeof(headers.names) } };
	struct bee_buf image = { 0 };
	struct bee_elf *elf = NULL;
	struct bee_error ignored;

	bee_buf_add(&image, &headers, sizeof(headers));
	for (size_t kind = 0; kind < NR_IN_UNIT; kind++) {
		snprintf(headers.names[kind + 1], sizeof(*headers.names), ".debug_%s",
			 kinds[kind].name);
		headers.sections[kind + 1] =
			(Elf64_Shdr){ .sh_name = (uint32_t)((kind + 1) * sizeof(*headers.names)),
				      .sh_type = SHT_PROGBITS,
				      .sh_offset = image.len,
				      .sh_size = slices[kind].len };
		bee_buf_add(&image, slices[kind].at, slices[kind].len);
	}
	memcpy(image.at, &headers, sizeof(headers));
	bee_elf_open_image(image.at, image.len, bee_elf_facts(dwp->elf)->path, &ignored, &elf);
	bee_vec_free(&image);
	return elf;
}

struct bee_elf *bee_dwp_extract(struct bee_dwp *dwp, uint64_t unit_id, size_t offset_bytes)
{
	struct bee_buf slices[NR_IN_UNIT] = { { 0 } };
	uint64_t row = find_row(dwp, unit_id);
	struct bee_elf *elf = NULL;

	if (row && read_slices(dwp, row, slices) && gather_strings(dwp, offset_bytes, slices))
		elf = make_file(dwp, slices);
	for (size_t kind = 0; kind < NR_IN_UNIT; kind++)
		bee_vec_free(&slices[kind]);
	return elf;
}
