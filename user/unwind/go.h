/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Unwinds Go. Its runtime runs C and much of its own code on the thread's system stack, and notes
 * where it left the goroutine's in a record that it calls a gobuf. Calls into the vDSO
 * have a record of their own, with a stack pointer and a pc.
 */
#ifndef BEE_UNWIND_GO_H
#define BEE_UNWIND_GO_H

#include "elf/go_table.h"
#include "unwind/code.h"
#include "unwind/walk.h"

/* False if the table has no function at @address, which is @site's. @out starts zeroed. */
bool bee_go_rule(const struct bee_arch *arch, const struct bee_go_table *table,
		 struct bee_code_reader *code, struct bee_site site, uint64_t address,
		 struct bee_rule_draft *out);
/* The ways from a thread to those records. @near is an address in the runtime's assembly. */
size_t bee_go_pointer_paths(const struct bee_arch *arch, const struct bee_go_table *table,
			    uint64_t near, struct bee_pointer_path out[BEE_MAX_PATHS]);
/* Takes the registers from the record that a rule of this kind needs. False if none was copied. */
bool bee_go_resume(struct bee_walk *walk, enum bee_rule_kind kind, uint64_t *pc, uint64_t *sp);

#endif
