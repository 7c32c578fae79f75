/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the names in a jit-PID.dump, which a runtime announces by mapping it as code. */
#ifndef BEE_SYMBOLS_JITDUMP_H
#define BEE_SYMBOLS_JITDUMP_H

#include "base/held.h"

/* As a little-endian machine writes it. */
#define BEE_JITDUMP_MAGIC "DTiJ"
#define BEE_JITDUMP_MAGIC_BYTES 4

/* An empty @name is code whose name is not known. */
typedef void bee_jit_range_fn(void *context, uint64_t start, uint64_t size, const char *name);

enum bee_jitdump_end {
	BEE_JITDUMP_READ, /* all of it, but for a record that is still being written */
	BEE_JITDUMP_DAMAGED, /* what follows the damage has not been read */
	BEE_JITDUMP_UNANSWERED,
};

/* Calls @on_range for each piece of code that was loaded or moved, in no particular order. */
enum bee_jitdump_end bee_jitdump_read(bee_handle dump, uint64_t file_bytes,
				      bee_jit_range_fn *on_range, void *context);

#endif
