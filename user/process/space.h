/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One process's executable mappings. A zeroed space is empty. */
#ifndef BEE_PROCESS_SPACE_H
#define BEE_PROCESS_SPACE_H

#include "process/files.h"

/* Sorted and disjoint. Each one's owner is a struct bee_file, of which it holds a reference. */
struct bee_space {
	BEE_VEC(struct bee_code) code;
	uint32_t version; /* spaces of the same version have the same mappings */
	enum bee_generator generator; /* of its anonymous code */
	/* Whether the files that have rules here are known to be no runtime's. Any change resets it. */
	enum { BEE_SPACE_UNJUDGED, BEE_SPACE_NO_RUNTIME, BEE_SPACE_MAY_HAVE_RUNTIME } verdict;
};

/* The index of the first mapping that ends after @address. */
size_t bee_space_first_after(const struct bee_space *space, uint64_t address);
/* Replaces whatever it overlaps. Takes over the caller's reference to @file. */
void bee_space_map(struct bee_space *space, struct bee_files *files, uint64_t start, uint64_t end,
		   uint64_t file_offset, struct bee_file *file);
void bee_space_copy(struct bee_space *to, const struct bee_space *from, struct bee_files *files);
void bee_space_clear(struct bee_space *space, struct bee_files *files);

/* Unwinds @state, loading the files that the walk leads into. */
void bee_space_unwind(struct bee_space *space, struct bee_files *files,
		      const struct bee_user_state *state, struct bee_unwind_trail *trail,
		      struct bee_unwound *out);

#endif
