/* SPDX-License-Identifier: MIT */
/* What the parts that libbeeheap adds to libbeescope share. */
#ifndef BEE_SCOPE_HOOKS_H
#define BEE_SCOPE_HOOKS_H

#include "scope/images.h"

/* An entry point of an allocator, and the function that samples the calls of it. */
struct bee_hook {
	const char *name;
	void *function;
	void **next; /* the allocator's own function, or NULL */
};

/* hooks.c */

extern const struct bee_hook bee_hooks[];
extern const size_t bee_nr_hooks;

/* Sets @next for the malloc family, unless that has been done. */
void bee_find_next_allocator(void);

/* bypass.c */

/* Tells the reader that @image goes past the hooks. Only the first of each kind is named. */
void bee_report_bypass(struct bee_walker *walker, const struct bee_image *image,
		       enum bee_shared_bypass kind);
/* Reports @image if it has an allocator, none of whose calls are followed. */
void bee_check_image(struct bee_walker *walker, const struct bee_image *image);
/* Does that for the libraries that came after the first @nr_checked: now and then, and at exit. */
void bee_watch_libraries(size_t nr_checked);
void bee_check_libraries_if_due(void);

#endif
