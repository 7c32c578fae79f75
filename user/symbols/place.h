/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asking for names. Places are asked for all at once, so that each source is read only once. */
#ifndef BEE_SYMBOLS_PLACE_H
#define BEE_SYMBOLS_PLACE_H

#include "base/util.h"

struct bee_source_function {
	const char *symbol; /* mangled */
	const char *source; /* "" if unknown */
	uint32_t line; /* of the place, or of the call that was inlined there */
};

/* Why a place may have less than its file could tell. */
enum bee_lack {
	BEE_LACKS_NOTHING,
	BEE_LACKS_SPLIT_DWARF,
	BEE_LACKS_ROOM_FOR_SYMBOLS,
	BEE_LACKS_ROOM_FOR_DWARF,
	BEE_LACKS_SOUND_DWARF,
	BEE_LACKS_FILE,
	BEE_LACKS_ANSWER, /* from a mount */
	BEE_LACKS_PERMISSION,
	BEE_LACKS_DESCRIPTORS,
	BEE_LACKS_ROOM_TO_KEEP, /* the file, or its names */
	BEE_LACKS_NEW_JIT_MAP,
	BEE_LACKS_NEW_LIBDW,
	BEE_LACKS_BUILD, /* the one that perf recorded */
	BEE_NR_LACKS
};

struct bee_place {
	uint64_t start; /* if it has no name: its function's address, or failing that its own */
	size_t nr_functions; /* 0 if it has no name */
	const struct bee_source_function *functions; /* each is inlined into the one before */
	enum bee_lack lack;
};

/* An offset from here on is no place in the file: it is this, plus an address in the file's data. */
#define BEE_DATA_PLACE ((uint64_t)1 << 60)

struct bee_place_query {
	const uint64_t *offsets; /* in rising order */
	size_t count;
	/* Called once for each offset, in order. @place lasts only for the call. */
	void (*answer)(void *context, size_t index, const struct bee_place *place);
	void *context;
};

#endif
