/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds, on this machine, the very builds that a table of frames speaks of. */
#ifndef BEE_ANALYSIS_NAMING_FINDER_H
#define BEE_ANALYSIS_NAMING_FINDER_H

#include "analysis/naming/names.h"
#include "base/map.h"
#include "elf/debug_file.h"

struct bee_finder {
	struct bee_frame_table table;
	const struct bee_naming_options *options;
	struct bee_debug_search search;
	struct bee_map warned; /* by file */
};

void bee_finder_init(struct bee_finder *finder, const struct bee_frame_table *table,
		     const struct bee_naming_options *options);
void bee_finder_free(struct bee_finder *finder);

/* What is lost without the file, and so whether its absence earns a warning. */
enum bee_want { BEE_WANT_QUIETLY, BEE_WANT_NAMES, BEE_WANT_UNWINDING };

/*
 * Looks under --symfs and then at the recorded path, or for the kernel at --vmlinux. NULL if it is
 * not there. Warns at most once for each file.
 */
struct bee_elf *bee_finder_open(struct bee_finder *finder, uint32_t file, enum bee_want want);

#endif
