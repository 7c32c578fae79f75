/* SPDX-License-Identifier: MIT */
/* The program and its libraries as the loader has mapped them. All is read through bee_peek(). */
#ifndef BEE_SCOPE_IMAGES_H
#define BEE_SCOPE_IMAGES_H

#include <link.h>

#include "scope/walk.h"

struct bee_image {
	uintptr_t bias, headers;
	size_t nr_headers;
	uintptr_t entry; /* 0 unless the process began in this file */
	uintptr_t name; /* 0 for the program */
};

/* A place in the loader's list. If it ends with a @next, it was changing. */
struct bee_libraries {
	uintptr_t next, previous;
	size_t count;
};

/* The tables of the dynamic symbols. */
struct bee_symbols {
	uintptr_t table, names, gnu_hash, hash;
};

struct bee_image bee_program_image(struct bee_walker *walker);
struct bee_libraries bee_list_libraries(struct bee_walker *walker, const struct bee_image *program);
/* Gives only a bias and a name, to which bee_open_library() adds the rest. */
bool bee_next_library(struct bee_walker *walker, struct bee_libraries *list, struct bee_image *out);
bool bee_open_library(struct bee_walker *walker, struct bee_image *image);

/* False past the last program header. */
bool bee_image_header(struct bee_walker *walker, const struct bee_image *image, size_t index,
		      ElfW(Phdr) * out);
/* The loader's name for it, which for the program is empty. */
void bee_image_name(struct bee_walker *walker, const struct bee_image *image, char *out,
		    size_t size);
/* An entry of the dynamic section, as a number or as a table's address. 0 if there is none. */
uintptr_t bee_image_tag(struct bee_walker *walker, const struct bee_image *image, intptr_t tag);
uintptr_t bee_image_table(struct bee_walker *walker, const struct bee_image *image, intptr_t tag);

struct bee_symbols bee_image_symbols(struct bee_walker *walker, const struct bee_image *image);
/* The address of the entry that defines @name, or 0. */
uintptr_t bee_find_symbol(struct bee_walker *walker, const struct bee_symbols *symbols,
			  const char *name);

#endif
