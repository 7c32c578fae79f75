/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chooses the method of unwinding for one place in a file. */
#ifndef BEE_UNWIND_METHODS_H
#define BEE_UNWIND_METHODS_H

#include "elf/debug_file.h"
#include "unwind/arch.h"
#include "unwind/code.h"

/* A file's unwind tables, each found when it is first needed. */
struct bee_methods;

/* @elf and @search must outlive it. */
struct bee_methods *bee_methods_create(struct bee_elf *elf, const struct bee_debug_search *search);
void bee_methods_destroy(struct bee_methods *methods);
size_t bee_methods_bytes(const struct bee_methods *methods);

/* The ways to the stacks that the runtime around @offset switches away from. Gives their number. */
size_t bee_methods_pointer_paths(struct bee_methods *methods, uint64_t offset,
				 struct bee_pointer_path out[BEE_MAX_PATHS]);
/* @out starts zeroed, and stays so, which means damaged, if the file cannot tell. */
void bee_methods_draft(struct bee_methods *methods, struct bee_site site,
		       struct bee_rule_draft *out);

#endif
