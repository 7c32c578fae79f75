/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names the frames that a capture stores no name for, a file at a time. */
#ifndef BEE_ANALYSIS_NAMES_LOOKUP_H
#define BEE_ANALYSIS_NAMES_LOOKUP_H

#include "analysis/names.h"

/* As struct bee_name_info, with strings that last only for the call. */
struct bee_found_name {
	uint32_t frame;
	const char *symbol, *source;
	uint32_t line, flags;
};

struct bee_name_lookup {
	const struct bee_capture *capture;
	const struct bee_naming_options *options;
	/* Gets each frame's names in a row, outermost first. */
	void (*found)(void *context, const struct bee_found_name *name);
	void *context;
	BEE_VEC(uint32_t) unnamed; /* frames, by file and then by offset */
};

/* Fills in @unnamed, which the caller frees. */
void bee_name_lookup_start(struct bee_name_lookup *lookup);
/* Where the frames of @file start in @unnamed, and how many there are. */
size_t bee_name_lookup_span(const struct bee_name_lookup *lookup, uint32_t file, size_t *first);
/*
 * Gives every unnamed frame of @file a name, if only "file+0x...". With no file held, it is sought
 * at its path. @held is NULL at replay, when a file that is gone earns a warning.
 */
void bee_name_lookup_file(const struct bee_name_lookup *lookup, uint32_t file,
			  const struct bee_held_file *held);

#endif
