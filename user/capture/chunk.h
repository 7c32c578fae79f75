/* SPDX-License-Identifier: MIT */
/* The checksummed unit of a capture file. docs/capture-format.md gives the layout. */
#ifndef BEE_CAPTURE_CHUNK_H
#define BEE_CAPTURE_CHUNK_H

#include "base/util.h"

#define BEE_CAPTURE_VERSION 1
#define BEE_CHUNK_MAGIC "\211BEE\r\n\032\n"
#define BEE_CHUNK_MAGIC_BYTES 8
#define BEE_CHUNK_HEADER_BYTES 56
/* For each of the two parts. Writers stay far below it. */
#define BEE_CHUNK_MAX_PART_BYTES (16 * BEE_MIB)

enum bee_chunk_flags {
	BEE_CHUNK_DEFLATED = 1 << 0, /* the tables are a zlib stream */
	BEE_CHUNK_NAMES = 1 << 1, /* its segment only names frames */
};

/* The tables follow the header, and the events follow the tables. */
struct bee_chunk {
	uint32_t version;
	uint32_t flags;
	uint32_t index; /* in its segment */
	uint32_t tables_stored_bytes, tables_bytes, events_bytes;
	uint32_t tables_crc, events_crc;
	uint64_t from_ns, until_ns;
};

uint32_t bee_chunk_crc(const void *bytes, size_t size);
void bee_chunk_encode(const struct bee_chunk *chunk, uint8_t header[BEE_CHUNK_HEADER_BYTES]);
/* False if @header is not a whole one. Of another version, only the version can be trusted. */
bool bee_chunk_decode(const uint8_t header[BEE_CHUNK_HEADER_BYTES], struct bee_chunk *out);

/* A stand-alone writer holds a lock on this byte of its capture until that is complete. */
#define BEE_STANDALONE_LOCK 0x6265

#endif
