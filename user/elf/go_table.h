/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of functions that Go 1.18 and later keep for their runtime, stripped or not. */
#ifndef BEE_ELF_GO_TABLE_H
#define BEE_ELF_GO_TABLE_H

#include "base/buf.h"
#include "elf/file.h"

/* Positions are file offsets. */
struct bee_go_table {
	struct bee_elf *elf;
	uint64_t nr_functions, text_address;
	uint64_t names, pc_values, functions, end;
	uint8_t pc_step, flags_position;
};

struct bee_go_function {
	uint64_t start;
	bool is_outermost; /* of a goroutine or a thread */
	bool switches_stacks;
	uint32_t name, sp_values;
};

/* False if @elf has none. There is nothing to free. */
bool bee_go_table_open(struct bee_elf *elf, struct bee_go_table *out);
bool bee_go_find(const struct bee_go_table *table, uint64_t address, struct bee_go_function *out);
bool bee_go_name(const struct bee_go_table *table, const struct bee_go_function *function,
		 struct bee_buf *out);
/* How far the function has moved the stack pointer down, when it is at @address. */
bool bee_go_frame_bytes(const struct bee_go_table *table, const struct bee_go_function *function,
			uint64_t address, int32_t *out);

#endif
