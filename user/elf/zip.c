// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds an uncompressed ELF file inside a zip archive. */
#include "elf/zip.h"

#include "base/buf.h"
#include "base/cursor.h"

#define END_MAGIC "PK\5\6"
#define ENTRY_MAGIC "PK\1\2"
#define MAGIC_BYTES 4
#define END_BYTES 22
#define ENTRY_BYTES 46
#define LOCAL_HEADER_BYTES 30
#define MAX_COMMENT_BYTES UINT16_MAX
#define MAX_DIRECTORY_BYTES (4 * BEE_MIB)
#define METHOD_STORED 0

/* Where each record has the fields that are needed. */
enum { END_DIRECTORY_SIZE = 12, END_DIRECTORY_OFFSET = 16, END_COMMENT_SIZE = 20 };
enum {
	ENTRY_METHOD = 10,
	ENTRY_SIZE = 20,
	ENTRY_NAME_SIZE = 28,
	ENTRY_EXTRA_SIZE = 30,
	ENTRY_COMMENT_SIZE = 32,
	ENTRY_HEADER_OFFSET = 42,
};
enum { LOCAL_NAME_SIZE = 26, LOCAL_EXTRA_SIZE = 28 };

static uint64_t field(const uint8_t *record, size_t offset, size_t size)
{
	struct bee_cursor cur = bee_cursor(record + offset, size);

	return bee_take_le(&cur, size);
}

static bool read_part(bee_handle archive, uint64_t offset, uint64_t size, struct bee_buf *out)
{
	struct stat st;

	out->len = (size_t)size;
	bee_vec_reserve(out, out->len + 1);
	return bee_held_read(archive, out->at, out->len, offset, &st) == (int64_t)size;
}

static bool read_directory(bee_handle archive, uint64_t archive_bytes, struct bee_buf *out)
{
	uint64_t tail_bytes = BEE_MIN(archive_bytes, END_BYTES + MAX_COMMENT_BYTES);

	if (!read_part(archive, archive_bytes - tail_bytes, tail_bytes, out))
		return false;
	for (size_t comment = 0; comment + END_BYTES <= out->len; comment++) {
		const uint8_t *end = out->at + out->len - comment - END_BYTES;
		uint64_t size = field(end, END_DIRECTORY_SIZE, 4);

		if (memcmp(end, END_MAGIC, MAGIC_BYTES) == 0 &&
		    field(end, END_COMMENT_SIZE, 2) == comment)
			return size <= MAX_DIRECTORY_BYTES &&
			       read_part(archive, field(end, END_DIRECTORY_OFFSET, 4), size, out);
	}
	return false;
}

/* The last directory entry whose header is at or before @offset, or NULL. */
static const uint8_t *find_entry(const struct bee_buf *directory, uint64_t offset)
{
	struct bee_cursor cur = bee_cursor(directory->at, directory->len);
	const uint8_t *found = NULL, *entry;

	while ((entry = bee_take_bytes(&cur, ENTRY_BYTES)) &&
	       memcmp(entry, ENTRY_MAGIC, MAGIC_BYTES) == 0 &&
	       bee_take_bytes(&cur, field(entry, ENTRY_NAME_SIZE, 2) +
					    field(entry, ENTRY_EXTRA_SIZE, 2) +
					    field(entry, ENTRY_COMMENT_SIZE, 2))) {
		uint64_t header = field(entry, ENTRY_HEADER_OFFSET, 4);

		if (header <= offset && (!found || header > field(found, ENTRY_HEADER_OFFSET, 4)))
			found = entry;
	}
	return found;
}

/* Finds a member's data. Its alignment padding is given by its own header, not by the directory. */
static bool locate_elf(bee_handle archive, const uint8_t *entry, struct bee_member *out)
{
	uint64_t header = field(entry, ENTRY_HEADER_OFFSET, 4);
	struct bee_buf bytes = { 0 };
	bool is_elf = field(entry, ENTRY_METHOD, 2) == METHOD_STORED &&
		      read_part(archive, header, LOCAL_HEADER_BYTES, &bytes) &&
		      memcmp(bytes.at, BEE_ZIP_MAGIC, MAGIC_BYTES) == 0;

	if (is_elf) {
		out->offset = header + LOCAL_HEADER_BYTES + field(bytes.at, LOCAL_NAME_SIZE, 2) +
			      field(bytes.at, LOCAL_EXTRA_SIZE, 2);
		out->size = field(entry, ENTRY_SIZE, 4);
		is_elf = read_part(archive, out->offset, SELFMAG, &bytes) &&
			 memcmp(bytes.at, ELFMAG, SELFMAG) == 0;
	}
	free(bytes.at);
	return is_elf;
}

char *bee_zip_find_elf(bee_handle archive, uint64_t archive_bytes, uint64_t offset,
		       struct bee_member *out)
{
	struct bee_buf directory = { 0 };
	const uint8_t *entry = read_directory(archive, archive_bytes, &directory) ?
				       find_entry(&directory, offset) :
				       NULL;
	char *name = NULL;

	if (entry && locate_elf(archive, entry, out) && offset - out->offset < out->size &&
	    out->offset + out->size <= archive_bytes)
		name = bee_memdup(entry + ENTRY_BYTES, (size_t)field(entry, ENTRY_NAME_SIZE, 2));
	free(directory.at);
	return name;
}
