// SPDX-License-Identifier: MIT
/* Reads a capture's chunks one by one, and skips to the next sound one after damage. */
#include "capture/scanner.h"

#include <zlib.h>

#include "base/io.h"

#define SEARCH_BYTES (64 * BEE_KIB)

static bool load(const struct bee_scanner *scanner, uint64_t offset, size_t size,
		 struct bee_buf *out)
{
	bee_vec_reserve(out, size + 1);
	out->len = size;
	return bee_read_at(scanner->fd, out->at, size, offset) == 0;
}

/* The offset of the next magic number from @offset on, or of the end. */
static uint64_t find_magic(struct bee_scanner *scanner, uint64_t offset)
{
	struct bee_buf *block = &scanner->stored;

	while (offset + BEE_CHUNK_MAGIC_BYTES <= scanner->file_bytes &&
	       load(scanner, offset, BEE_MIN(SEARCH_BYTES, scanner->file_bytes - offset), block)) {
		const uint8_t *magic =
			memmem(block->at, block->len, BEE_CHUNK_MAGIC, BEE_CHUNK_MAGIC_BYTES);

		if (magic)
			return offset + (uint64_t)(magic - block->at);
		offset += block->len - (BEE_CHUNK_MAGIC_BYTES - 1);
	}
	return scanner->file_bytes;
}

static enum bee_scan read_header(struct bee_scanner *scanner)
{
	static const uint8_t zeros[BEE_CHUNK_HEADER_BYTES];
	uint8_t header[BEE_CHUNK_HEADER_BYTES];
	uint64_t offset = scanner->chunk_offset = scanner->next_offset;

	if (offset == scanner->file_bytes)
		return BEE_SCAN_END;
	scanner->next_offset = scanner->file_bytes;
	if (bee_read_at(scanner->fd, header, sizeof(header), offset) < 0 ||
	    offset + sizeof(header) > scanner->file_bytes)
		return BEE_SCAN_CUT;
	if (!bee_chunk_decode(header, &scanner->chunk)) {
		scanner->next_offset = find_magic(scanner, offset + 1);
		/* A power cut can leave a file longer than what reached the disk. */
		if (scanner->next_offset == scanner->file_bytes &&
		    memcmp(header, zeros, sizeof(header)) == 0)
			return BEE_SCAN_CUT;
		return BEE_SCAN_DAMAGE;
	}
	if (scanner->chunk.version != BEE_CAPTURE_VERSION)
		return BEE_SCAN_OTHER_VERSION;
	offset += sizeof(header) + scanner->chunk.tables_stored_bytes + scanner->chunk.events_bytes;
	if (offset > scanner->file_bytes)
		return BEE_SCAN_CUT;
	scanner->next_offset = offset;
	return BEE_SCAN_CHUNK;
}

enum bee_scan bee_scanner_next(struct bee_scanner *scanner)
{
	for (;;) {
		enum bee_scan found = read_header(scanner);

		if (found != BEE_SCAN_CHUNK && found != BEE_SCAN_DAMAGE)
			return found;
		if (found == BEE_SCAN_CHUNK &&
		    (!scanner->chunk.index || scanner->chunk.index == scanner->next_index)) {
			scanner->is_skipping = false;
			scanner->next_index = scanner->chunk.index + 1;
			return found;
		}
		if (!scanner->is_skipping) {
			bee_scanner_skip_segment(scanner);
			return BEE_SCAN_DAMAGE;
		}
	}
}

void bee_scanner_skip_segment(struct bee_scanner *scanner)
{
	scanner->is_skipping = true;
	scanner->next_index = 0;
}

void bee_scanner_rewind(struct bee_scanner *scanner)
{
	scanner->next_offset = 0;
	scanner->next_index = 0;
	scanner->is_skipping = false;
}

void bee_scanner_free(struct bee_scanner *scanner)
{
	bee_vec_free(&scanner->stored);
	bee_vec_free(&scanner->tables);
	bee_vec_free(&scanner->events);
}

bool bee_scanner_load_tables(struct bee_scanner *scanner)
{
	const struct bee_chunk *chunk = &scanner->chunk;
	bool is_deflated = chunk->flags & BEE_CHUNK_DEFLATED;
	struct bee_buf *stored = is_deflated ? &scanner->stored : &scanner->tables;
	uLongf size = chunk->tables_bytes;

	if (!load(scanner, scanner->chunk_offset + BEE_CHUNK_HEADER_BYTES,
		  chunk->tables_stored_bytes, stored) ||
	    bee_chunk_crc(stored->at, stored->len) != chunk->tables_crc)
		return false;
	if (!is_deflated)
		return true;
	bee_vec_reserve(&scanner->tables, size + 1);
	if (uncompress(scanner->tables.at, &size, stored->at, stored->len) != Z_OK)
		return false;
	scanner->tables.len = size;
	return true;
}

bool bee_scanner_load_events(struct bee_scanner *scanner)
{
	const struct bee_chunk *chunk = &scanner->chunk;

	return load(scanner,
		    scanner->chunk_offset + BEE_CHUNK_HEADER_BYTES + chunk->tables_stored_bytes,
		    chunk->events_bytes, &scanner->events) &&
	       bee_chunk_crc(scanner->events.at, scanner->events.len) == chunk->events_crc;
}
