/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds a function's entry (FDE) in .eh_frame or .debug_frame. libdw would load the whole section, megabytes for a
 * compiler or a browser; this reads one entry at a time, so that memory does not follow file size.
 */
#ifndef BEE_ELF_FDE_H
#define BEE_ELF_FDE_H

#include "base/cursor.h"
#include "elf/file.h"

struct bee_fde_table;

struct bee_fde {
	uint64_t start, end;
	uint64_t code_alignment, return_reg;
	int64_t data_alignment;
	bool is_signal_frame;
	/* The CIE's and its own. Valid until the table is next used. */
	struct bee_cursor initial_instructions, instructions;
};

/* A file with no call frame information gives an empty table. @elf must outlive it. */
struct bee_fde_table *bee_fde_table_create(struct bee_elf *elf);
struct bee_fde_table *bee_fde_table_create_debug(struct bee_elf *elf);
void bee_fde_table_destroy(struct bee_fde_table *table);
size_t bee_fde_table_bytes(const struct bee_fde_table *table);

enum bee_fde_result { BEE_FDE_FOUND, BEE_FDE_NONE, BEE_FDE_DAMAGED };

enum bee_fde_result bee_fde_find(struct bee_fde_table *table, uint64_t address,
				 struct bee_fde *out);
/* From the index alone, which spares a read. */
bool bee_fde_starts_at(struct bee_fde_table *table, uint64_t address);

#endif
