/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Knows the kinds of file that people mistake for an input, so that they are refused by name. */
#ifndef BEE_IMPORT_FOREIGN_H
#define BEE_IMPORT_FOREIGN_H

#include "base/util.h"

struct bee_foreign_kind {
	const char *name; /* with its article */
	const char *remedy;
};

/* By a file's first bytes; or NULL. Only for a file that cannot be read. */
const struct bee_foreign_kind *bee_foreign_kind_of(const char *bytes, size_t size);

#endif
