/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds names for a table's frames, a file at a time. */
#ifndef BEE_ANALYSIS_NAMING_LOOKUP_H
#define BEE_ANALYSIS_NAMING_LOOKUP_H

#include "analysis/naming/finder.h"

/* As struct bee_name_info, with strings that last only for the call. */
struct bee_found_name {
	uint32_t frame;
	const char *symbol, *source;
	uint32_t line, flags;
};

struct bee_name_lookup {
	struct bee_finder finder;
	/* Gets each frame's names in a row, outermost first. */
	void (*found)(void *context, const struct bee_found_name *name);
	void *context;
	BEE_VEC(uint32_t) frames; /* those to look up, by file and then by offset */
	BEE_VEC(uint32_t) lacks; /* by file: which of BEE_NAME_LACKS its names have */
};

/* Whether the user has offered files that the recorder may not have had. */
bool bee_has_more_files(const struct bee_finder *finder);

/* Stands for code that no symbol covers, from @start on. Free it. */
char *bee_unknown_name(uint64_t file_kind, const char *path, uint64_t start);
/* As enum bee_name_flags. */
uint32_t bee_flags_of_lack(enum bee_lack lack);

/* Set the other fields first. */
void bee_name_lookup_start(struct bee_name_lookup *lookup);
void bee_name_lookup_free(struct bee_name_lookup *lookup);
bool bee_name_lookup_wants(const struct bee_name_lookup *lookup, uint32_t file);
/*
 * Gives every unnamed frame of @file a name, if only "file+0x...", and a named one a better name if
 * there is one. @held is NULL at replay.
 */
void bee_name_lookup_file(struct bee_name_lookup *lookup, uint32_t file,
			  const struct bee_held_file *held);

/* Tells what the stored names lack, and those that have been looked up so far. */
void bee_name_lookup_add_notes(const struct bee_name_lookup *lookup, struct bee_report *report);

#endif
