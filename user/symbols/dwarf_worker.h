/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads one file's DWARF in a child process. libdw keeps all that it has read, and can crash or
 * loop on a hostile file; this way both end with the child. The child is held to the memory budget.
 */
#ifndef BEE_SYMBOLS_DWARF_WORKER_H
#define BEE_SYMBOLS_DWARF_WORKER_H

#include "symbols/dwarf_file.h"
#include "symbols/place.h"

struct bee_dwarf_worker;

struct bee_dwarf_worker *bee_dwarf_worker_start(const struct bee_dwarf_source *source,
						const uint64_t *addresses, size_t count);
void bee_dwarf_worker_end(struct bee_dwarf_worker *worker);

/* As bee_dwarf_find(), for the next of the addresses. The caller may change what it gets. */
size_t bee_dwarf_worker_next(struct bee_dwarf_worker *worker, struct bee_source_function **out,
			     enum bee_lack *lack);

#endif
