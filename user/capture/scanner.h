/* SPDX-License-Identifier: MIT */
/* Steps through the chunks of a capture file, and finds its way past damage. */
#ifndef BEE_CAPTURE_SCANNER_H
#define BEE_CAPTURE_SCANNER_H

#include "base/buf.h"
#include "capture/chunk.h"

enum bee_scan {
	BEE_SCAN_CHUNK,
	BEE_SCAN_DAMAGE, /* the next chunk, if there is one, starts a segment */
	BEE_SCAN_OTHER_VERSION,
	BEE_SCAN_CUT, /* the file ends inside a chunk */
	BEE_SCAN_END,
};

/* Set @fd and @file_bytes, and zero the rest. */
struct bee_scanner {
	int fd;
	uint64_t file_bytes;
	struct bee_chunk chunk;
	uint64_t chunk_offset; /* of the latest chunk or damage */
	uint64_t next_offset;
	uint32_t next_index;
	bool is_skipping;
	struct bee_buf stored, tables, events;
};

enum bee_scan bee_scanner_next(struct bee_scanner *scanner);
/* Gives up the rest of the segment. */
void bee_scanner_skip_segment(struct bee_scanner *scanner);
void bee_scanner_rewind(struct bee_scanner *scanner);
void bee_scanner_free(struct bee_scanner *scanner);

/* These load a part of the current chunk into the buffer of its name. False if it is damaged. */
bool bee_scanner_load_tables(struct bee_scanner *scanner);
bool bee_scanner_load_events(struct bee_scanner *scanner);

#endif
