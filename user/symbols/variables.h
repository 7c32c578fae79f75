/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names addresses in a file's data, such as a mutex's, by the variables around them. */
#ifndef BEE_SYMBOLS_VARIABLES_H
#define BEE_SYMBOLS_VARIABLES_H

#include "elf/file.h"
#include "symbols/place.h"

/* Answers @query from its offset number @first on, which are all data. @debug_file may be NULL. */
void bee_name_variables(struct bee_elf *elf, struct bee_elf *debug_file,
			const struct bee_place_query *query, size_t first);

#endif
