/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Names code that has several symbols. They may be aliases of one function, or functions that were
 * folded into one for having the same code, in which case nothing tells which of them ran.
 */
#ifndef BEE_SYMBOLS_ALIASES_H
#define BEE_SYMBOLS_ALIASES_H

#include "base/buf.h"
#include "elf/file.h"

/* Folding can put thousands of symbols on one address. */
#define BEE_MAX_ALIASES 256

struct bee_alias {
	char *name; /* with its version, if it has one */
	bool is_local, is_weak;
	bool is_function; /* and not a mere label */
};

/* Whether a linker that can fold functions made @elf: gold, lld or mold. */
bool bee_linker_may_fold(struct bee_elf *elf);

/*
 * Sets @out to the best alias, or to "[one of a, b]" for folded functions, for which it gives true.
 * It sorts @aliases.
 */
bool bee_name_aliases(struct bee_alias *aliases, size_t count, bool linker_may_fold,
		      struct bee_buf *out);

#endif
