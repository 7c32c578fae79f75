// SPDX-License-Identifier: GPL-2.0-or-later
/* Indexes .eh_frame or .debug_frame, and reads one function's entry (FDE) at a time. */
#include "elf/fde.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "elf/sections.h"

#define MAX_ENTRY_BYTES (256 * BEE_KIB)
#define MAX_INFLATED_BYTES (16 * BEE_MIB)
#define MAX_ROWS (4U << 20)
#define ROWS_PER_BLOCK 32
#define BUFFER_BYTES 256
#define UNREAD INT32_MIN

/* As in .eh_frame_hdr. Both are addresses less the table's base, once the section has one. */
struct row {
	int32_t start, entry;
};

/* Some bytes of the section. */
struct buffer {
	struct bee_buf bytes;
	uint64_t position;
};

struct cie {
	bool is_valid;
	uint64_t position;
	Dwarf_CIE fields;
	uint8_t address_encoding;
};

struct bee_fde_table {
	struct bee_elf *elf;
	struct bee_extent section;
	bool is_debug; /* .debug_frame, which differs in how an FDE points to its CIE */
	struct bee_buf inflated; /* all of the section, if it was compressed */
	bool is_damaged;

	uint64_t base;
	size_t nr_rows;
	/* The rows stay in the file if it has them, and only each block's first start is kept. */
	uint64_t rows_offset;
	int32_t *block_starts;
	BEE_VEC(struct row) built_rows;

	struct buffer fde_buffer, cie_buffer;
	struct cie cie; /* the last one used */
};

static bool fail(struct bee_fde_table *table)
{
	return bee_elf_complain(table->elf, "has damaged unwind tables");
}

/* A number in a DW_EH_PE_ encoding. @here is its own address. */
static uint64_t take_encoded(const struct bee_fde_table *table, struct bee_cursor *cur,
			     uint8_t encoding, uint64_t here)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? here : 0;

	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return base + bee_take_le(cur, bee_elf_facts(table->elf)->word_bytes);
	case DW_EH_PE_uleb128:
		return base + bee_take_varint(cur);
	case DW_EH_PE_sleb128:
		return base + bee_take_signed_varint(cur);
	case DW_EH_PE_udata2:
		return base + bee_take_le(cur, 2);
	case DW_EH_PE_sdata2:
		return base + (uint64_t)(int16_t)bee_take_le(cur, 2);
	case DW_EH_PE_udata4:
		return base + bee_take_le(cur, 4);
	case DW_EH_PE_sdata4:
		return base + (uint64_t)(int32_t)bee_take_le(cur, 4);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + bee_take_le(cur, 8);
	default:
		bee_cursor_fail(cur);
		return 0;
	}
}

static struct bee_cursor view(struct bee_fde_table *table, struct buffer *buffer, uint64_t position,
			      uint64_t size)
{
	const struct bee_cursor failed = { .failed = true };
	struct bee_buf *bytes = &buffer->bytes;

	if (position > table->section.size || size > table->section.size - position ||
	    size > MAX_ENTRY_BYTES)
		return failed;
	if (table->inflated.len)
		return bee_cursor(table->inflated.at + position, size);
	if (position < buffer->position || position + size > buffer->position + bytes->len) {
		size_t wanted =
			BEE_MIN(BEE_MAX(size, BUFFER_BYTES), table->section.size - position);

		bytes->len = 0;
		bee_vec_reserve(bytes, wanted);
		if (!bee_elf_read(table->elf, table->section.offset + position, bytes->at, wanted))
			return failed;
		bytes->len = wanted;
		buffer->position = position;
	}
	return bee_cursor(bytes->at + (position - buffer->position), size);
}

/* A whole CIE or FDE, with its length field. */
static struct bee_cursor view_entry(struct bee_fde_table *table, struct buffer *buffer,
				    uint64_t position)
{
	struct bee_cursor length = view(table, buffer, position, 4);

	return view(table, buffer, position, 4 + bee_take_le(&length, 4));
}

static bool read_augmentation(const struct bee_fde_table *table, struct cie *cie)
{
	const char *letter = cie->fields.augmentation;
	struct bee_cursor data =
		bee_cursor(cie->fields.augmentation_data, cie->fields.augmentation_data_size);

	cie->address_encoding = DW_EH_PE_absptr;
	if (*letter != 'z')
		return !*letter || strcmp(letter, "S") == 0;
	while (*++letter) {
		if (*letter == 'R')
			cie->address_encoding = (uint8_t)bee_take_le(&data, 1);
		else if (*letter == 'L')
			bee_take_le(&data, 1);
		else if (*letter == 'P')
			take_encoded(table, &data, (uint8_t)bee_take_le(&data, 1), 0);
	}
	return !data.failed && (cie->address_encoding & 0xf0) <= DW_EH_PE_pcrel;
}

static bool load_cie(struct bee_fde_table *table, uint64_t position)
{
	struct cie *cie = &table->cie;

	if (cie->is_valid && cie->position == position)
		return true;

	struct bee_cursor bytes = view_entry(table, &table->cie_buffer, position);
	const unsigned char ident[EI_NIDENT] = {
		[EI_CLASS] = bee_elf_facts(table->elf)->word_bytes == 4 ? ELFCLASS32 : ELFCLASS64,
		[EI_DATA] = ELFDATA2LSB,
	};
	Elf_Data data = { .d_buf = (void *)bytes.at, .d_size = bee_cursor_left(&bytes) };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	cie->is_valid = false;
	if (bytes.failed || dwarf_next_cfi(ident, &data, !table->is_debug, 0, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry) || entry.cie.initial_instructions > bytes.end)
		return false;
	cie->position = position;
	cie->fields = entry.cie;
	cie->is_valid = read_augmentation(table, cie);
	return cie->is_valid;
}

static bool is_cie(const struct bee_fde_table *table, uint64_t link)
{
	return link == (table->is_debug ? DW_CIE_ID_32 : 0);
}

static bool read_fde(struct bee_fde_table *table, uint64_t position, struct bee_fde *out)
{
	struct bee_cursor cur = view_entry(table, &table->fde_buffer, position);
	const Dwarf_CIE *cie = &table->cie.fields;

	bee_take_le(&cur, 4);

	uint64_t link = bee_take_le(&cur, 4);

	if (is_cie(table, link) || !load_cie(table, table->is_debug ? link : position + 4 - link))
		return false;

	uint8_t encoding = table->cie.address_encoding;

	out->start = take_encoded(table, &cur, encoding, table->section.address + position + 8);
	out->start = bee_without_thumb_bit(bee_elf_facts(table->elf)->machine, out->start);
	out->end = out->start + take_encoded(table, &cur, encoding & 0x0f, 0);
	if (cie->augmentation[0] == 'z')
		bee_take_bytes(&cur, bee_take_varint(&cur));
	out->code_alignment = cie->code_alignment_factor;
	out->data_alignment = cie->data_alignment_factor;
	out->return_reg = cie->return_address_register;
	out->is_signal_frame = strchr(cie->augmentation, 'S');
	out->initial_instructions =
		(struct bee_cursor){ cie->initial_instructions, cie->initial_instructions_end };
	out->instructions = cur;
	return !cur.failed;
}

static bool use_header(struct bee_fde_table *table)
{
	struct bee_extent header;
	uint8_t bytes[20];

	if (!bee_elf_segment(table->elf, PT_GNU_EH_FRAME, &header) || header.size < sizeof(bytes))
		return false;
	table->is_damaged = !bee_elf_read(table->elf, header.offset, bytes, sizeof(bytes));
	if (table->is_damaged || bytes[0] != 1 || bytes[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return false;

	struct bee_cursor cur = bee_cursor(bytes + 4, sizeof(bytes) - 4);
	uint64_t section = take_encoded(table, &cur, bytes[1], header.address + 4);
	uint64_t nr_rows = take_encoded(table, &cur, bytes[2], 0);
	size_t used = sizeof(bytes) - bee_cursor_left(&cur);

	if (cur.failed || nr_rows > BEE_MIN(MAX_ROWS, (header.size - used) / sizeof(struct row)) ||
	    !bee_elf_extent_from(table->elf, section, &table->section))
		return false;
	table->base = header.address;
	table->nr_rows = nr_rows;
	table->rows_offset = header.offset + used;
	table->block_starts = bee_alloc(nr_rows / ROWS_PER_BLOCK + 1, sizeof(int32_t));
	for (size_t i = 0; i <= nr_rows / ROWS_PER_BLOCK; i++)
		table->block_starts[i] = UNREAD;
	return true;
}

static int compare_rows(const void *a, const void *b)
{
	return BEE_COMPARE(((const struct row *)a)->start, ((const struct row *)b)->start);
}

/* Static programs often have no header. */
static bool build_rows(struct bee_fde_table *table)
{
	uint64_t position = 0;
	struct bee_fde fde;

	table->base = table->section.address;
	while (position + 4 <= table->section.size) {
		struct bee_cursor cur = view_entry(table, &table->fde_buffer, position);
		uint64_t length = bee_take_le(&cur, 4);

		if (cur.failed || table->built_rows.len == MAX_ROWS)
			return fail(table);
		if (!length)
			break;
		if (!is_cie(table, bee_take_le(&cur, 4))) {
			if (!read_fde(table, position, &fde))
				return fail(table);
			/* A function that the linker dropped is left at address 0. */
			if (fde.start && fde.end > fde.start)
				bee_vec_push(&table->built_rows,
					     { (int32_t)(fde.start - table->base),
					       (int32_t)position });
		}
		position += 4 + length;
	}
	bee_vec_sort(&table->built_rows, compare_rows);
	table->nr_rows = table->built_rows.len;
	return true;
}

struct bee_fde_table *bee_fde_table_create(struct bee_elf *elf)
{
	struct bee_fde_table *table = bee_new(struct bee_fde_table);

	table->elf = elf;
	if (!use_header(table) && bee_elf_section(elf, ".eh_frame", &table->section))
		table->is_damaged = !build_rows(table);
	return table;
}

struct bee_fde_table *bee_fde_table_create_debug(struct bee_elf *elf)
{
	struct bee_fde_table *table = bee_new(struct bee_fde_table);

	table->elf = elf;
	table->is_debug = true;
	if (!bee_elf_section(elf, ".debug_frame", &table->section) &&
	    bee_elf_inflate_section(elf, "frame", MAX_INFLATED_BYTES, &table->inflated))
		table->section.size = table->inflated.len;
	/* Rows reach 2 GiB either way, and the entry point is among the code. */
	table->section.address = bee_elf_facts(elf)->entry;
	table->is_damaged = !build_rows(table);
	return table;
}

void bee_fde_table_destroy(struct bee_fde_table *table)
{
	if (!table)
		return;
	free(table->block_starts);
	bee_vec_free(&table->inflated);
	bee_vec_free(&table->built_rows);
	bee_vec_free(&table->fde_buffer.bytes);
	bee_vec_free(&table->cie_buffer.bytes);
	free(table);
}

size_t bee_fde_table_bytes(const struct bee_fde_table *table)
{
	return sizeof(*table) + table->nr_rows / ROWS_PER_BLOCK * sizeof(int32_t) +
	       table->built_rows.cap * sizeof(struct row) + table->fde_buffer.bytes.cap +
	       table->cie_buffer.bytes.cap + table->inflated.cap;
}

static bool read_rows(struct bee_fde_table *table, size_t first, size_t count, struct row *out)
{
	return bee_elf_read(table->elf, table->rows_offset + first * sizeof(*out), out,
			    count * sizeof(*out));
}

/* The last block that starts at or below @start, or else the first. */
static bool find_block(struct bee_fde_table *table, int64_t start, size_t *block)
{
	size_t low = 0, high = (table->nr_rows + ROWS_PER_BLOCK - 1) / ROWS_PER_BLOCK;
	struct row row;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (table->block_starts[middle] == UNREAD) {
			if (!read_rows(table, middle * ROWS_PER_BLOCK, 1, &row))
				return false;
			table->block_starts[middle] = row.start;
		}
		*(table->block_starts[middle] <= start ? &low : &high) = middle;
	}
	*block = low;
	return true;
}

/* The last row that starts at or below @address. */
static enum bee_fde_result find_row(struct bee_fde_table *table, uint64_t address, struct row *out)
{
	struct row block_rows[ROWS_PER_BLOCK];
	const struct row *rows = table->built_rows.at;
	int64_t start = (int64_t)(address - table->base);
	size_t count = table->nr_rows, block, above = 0;

	if (table->is_damaged)
		return BEE_FDE_DAMAGED;
	if (table->block_starts) {
		if (!find_block(table, start, &block))
			return BEE_FDE_DAMAGED;
		count = BEE_MIN(count - block * ROWS_PER_BLOCK, ROWS_PER_BLOCK);
		if (!read_rows(table, block * ROWS_PER_BLOCK, count, block_rows))
			return BEE_FDE_DAMAGED;
		rows = block_rows;
	}
	for (size_t high = count; above < high;) {
		size_t middle = above + (high - above) / 2;

		if (rows[middle].start <= start)
			above = middle + 1;
		else
			high = middle;
	}
	if (!above)
		return BEE_FDE_NONE;
	*out = rows[above - 1];
	return BEE_FDE_FOUND;
}

enum bee_fde_result bee_fde_find(struct bee_fde_table *table, uint64_t address, struct bee_fde *out)
{
	struct row row;
	enum bee_fde_result result = find_row(table, address, &row);

	if (result != BEE_FDE_FOUND)
		return result;
	if (!read_fde(table, table->base + (uint64_t)row.entry - table->section.address, out) ||
	    out->start != table->base + (uint64_t)row.start) {
		fail(table);
		return BEE_FDE_DAMAGED;
	}
	return address < out->end ? BEE_FDE_FOUND : BEE_FDE_NONE;
}

bool bee_fde_starts_at(struct bee_fde_table *table, uint64_t address)
{
	struct row row;

	return find_row(table, address, &row) == BEE_FDE_FOUND &&
	       table->base + (uint64_t)row.start == address;
}
