// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes an ELF file that has another's sections, inflated. */
#include "elf/inflated.h"

#include <sys/vfs.h>
#include <unistd.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/disk.h"
#include "base/io.h"
#include "base/outfile.h"
#include "base/syscalls.h"
#include "base/text.h"
#include "elf/mapping.h"
#include "elf/sections.h"

#define MAX_BYTES (4096 * BEE_MIB)
/* A recording may need the rest. */
#define SHARE_OF_ROOM 4
/* A small file must not cause much writing. Even generated code's DWARF shrinks less than this. */
#define MAX_RATIO 100
#define PIECE_BYTES ((size_t)128 * 1024)
#define GNU_MAGIC "ZLIB"
#define GNU_HEADER_BYTES 12

struct part {
	uint64_t from, stored_bytes; /* in the original, past any header of compression */
	bool is_deflated;
	GElf_Shdr header; /* in the copy */
};

struct copy {
	struct bee_elf *elf;
	BEE_VEC(struct part) parts;
	struct bee_buf names;
	uint64_t size, inflated_bytes;
	int fd;
	uint8_t in[PIECE_BYTES], out[PIECE_BYTES];
};

/* False unless zlib can inflate it. */
static bool read_compression(const struct copy *copy, bool is_gnu, struct part *part)
{
	uint8_t bytes[sizeof(Elf64_Chdr)];
	size_t word = bee_elf_facts(copy->elf)->word_bytes,
	       size = is_gnu ? GNU_HEADER_BYTES : 3 * word;
	struct bee_cursor cur = bee_cursor(bytes, size);

	if (part->stored_bytes < size || !bee_elf_read(copy->elf, part->from, bytes, size))
		return false;
	part->from += size;
	part->stored_bytes -= size;
	part->is_deflated = true;

	bool is_zlib = is_gnu ? !memcmp(bee_take_bytes(&cur, 4), GNU_MAGIC, 4) :
				(uint32_t)bee_take_le(&cur, word) == ELFCOMPRESS_ZLIB;

	part->header.sh_size = is_gnu ? __builtin_bswap64(bee_take_le(&cur, 8)) :
					bee_take_le(&cur, word);
	return is_zlib;
}

static void add_part(struct copy *copy, const char *name, struct part part)
{
	part.header.sh_name = (uint32_t)copy->names.len;
	part.header.sh_offset = copy->size;
	part.header.sh_addralign = 1;
	bee_buf_add_text(&copy->names, ".");
	bee_buf_add(&copy->names, name, strlen(name) + 1);
	copy->size += BEE_MIN(part.header.sh_size, MAX_BYTES);
	bee_vec_push(&copy->parts, part);
}

static bool plan(struct copy *copy, bool (*is_wanted)(const char *name))
{
	const struct bee_sections *sections = bee_elf_sections(copy->elf);

	bee_buf_add(&copy->names, "", 1);
	copy->size = sizeof(Elf64_Ehdr);
	bee_vec_for_each(section, sections) {
		const GElf_Shdr *header = &section->header;
		bool is_gnu = bee_starts_with(section->name, ".z");
		struct part part = {
			.from = header->sh_offset,
			.stored_bytes = header->sh_size,
			.header = { .sh_type = SHT_PROGBITS, .sh_size = header->sh_size },
		};

		if (header->sh_type == SHT_NOBITS || !is_wanted(section->name))
			continue;
		if ((is_gnu || header->sh_flags & SHF_COMPRESSED) &&
		    !read_compression(copy, is_gnu, &part))
			return false;
		add_part(copy, section->name + 1 + is_gnu, part);
		if (part.is_deflated)
			copy->inflated_bytes += BEE_MIN(part.header.sh_size, MAX_BYTES);
	}
	return copy->inflated_bytes >= BEE_MIN_MAPPED_BYTES && copy->size < MAX_BYTES &&
	       copy->size / MAX_RATIO <= bee_elf_facts(copy->elf)->size;
}

/* /tmp is often in memory. */
static int create_file(uint64_t size)
{
	char *path = bee_format("%s/beeprof-dwarf", bee_temp_folder("/var/tmp"));
	int fd = bee_outfile_create_nameless(path, &(struct bee_error){ 0 });
	struct statfs fs;

	free(path);
	if (fd < 0 || (fstatfs(fd, &fs) == 0 && !bee_is_in_memory(&fs) &&
		       size <= bee_disk_room(fd) / SHARE_OF_ROOM))
		return fd;
	close(fd);
	return -1;
}

/* Gives how many bytes it has read into @in; 0 at the end, or if that fails. */
static size_t read_piece(struct copy *copy, struct part *part)
{
	size_t size = (size_t)BEE_MIN(part->stored_bytes, PIECE_BYTES);

	if (!bee_elf_read(copy->elf, part->from, copy->in, size))
		return 0;
	part->from += size;
	part->stored_bytes -= size;
	return size;
}

static bool put(const struct copy *copy, const void *bytes, size_t size)
{
	return size <= bee_disk_room(copy->fd) && bee_write_all(copy->fd, bytes, size) == 0;
}

static bool write_plain(struct copy *copy, struct part part)
{
	for (size_t size; (size = read_piece(copy, &part));)
		if (!put(copy, copy->in, size))
			return false;
	return !part.stored_bytes;
}

static bool write_inflated(struct copy *copy, struct part part)
{
	z_stream stream = { 0 };
	int code = inflateInit(&stream);

	while (code == Z_OK) {
		if (!stream.avail_in) {
			stream.next_in = copy->in;
			stream.avail_in = (uInt)read_piece(copy, &part);
		}
		stream.next_out = copy->out;
		stream.avail_out = PIECE_BYTES;
		code = inflate(&stream, Z_NO_FLUSH);
		if (stream.total_out > part.header.sh_size ||
		    !put(copy, copy->out, PIECE_BYTES - stream.avail_out))
			code = Z_ERRNO;
	}
	inflateEnd(&stream);
	return code == Z_STREAM_END && stream.total_out == part.header.sh_size;
}

/* The names and the table of sections follow the parts. DWARF tells its own size of word. */
static bool write_headers(struct copy *copy)
{
	struct bee_buf *rest = &copy->names;
	const Elf64_Shdr first[] = {
		{ .sh_type = SHT_NULL },
		{ .sh_type = SHT_STRTAB, .sh_offset = copy->size, .sh_size = rest->len },
	};

	while ((copy->size + rest->len) % sizeof(uint64_t))
		bee_buf_add(rest, "", 1);

	const Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = bee_elf_facts(copy->elf)->type,
		.e_machine = bee_elf_facts(copy->elf)->machine,
		.e_version = EV_CURRENT,
		.e_shoff = copy->size + rest->len,
		.e_ehsize = sizeof(header),
		.e_shentsize = sizeof(*first),
		.e_shnum = (uint16_t)(BEE_ARRAY_LEN(first) + copy->parts.len),
		.e_shstrndx = 1,
	};

	bee_buf_add(rest, first, sizeof(first));
	bee_vec_for_each(part, &copy->parts)
		bee_buf_add(rest, &part->header, sizeof(part->header));
	return put(copy, rest->at, rest->len) && lseek(copy->fd, 0, SEEK_SET) == 0 &&
	       put(copy, &header, sizeof(header));
}

static bool write_file(struct copy *copy)
{
	if (lseek(copy->fd, sizeof(Elf64_Ehdr), SEEK_SET) < 0)
		return false;
	bee_vec_for_each(part, &copy->parts)
		if (!(part->is_deflated ? write_inflated : write_plain)(copy, *part))
			return false;
	return write_headers(copy);
}

struct bee_elf *bee_elf_inflate_to_disk(struct bee_elf *elf, bool (*is_wanted)(const char *name))
{
	struct copy *copy = bee_new(struct copy);
	struct bee_elf *result = NULL;

	copy->elf = elf;
	copy->fd = plan(copy, is_wanted) ? create_file(copy->size) : -1;
	if (copy->fd >= 0 && write_file(copy))
		bee_elf_open(copy->fd, bee_elf_facts(elf)->path, &(struct bee_error){ 0 }, &result);
	else if (copy->fd >= 0)
		close(copy->fd);
	bee_vec_free(&copy->parts);
	bee_vec_free(&copy->names);
	free(copy);
	return result;
}
