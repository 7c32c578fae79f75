// SPDX-License-Identifier: GPL-2.0-or-later
#include "elf/debug_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/io.h"
#include "elf/sections.h"

#define SYSTEM_DIR "/usr/lib/debug"

struct wanted {
	const uint8_t *id;
	size_t id_size;
	char *id_path; /* ".build-id/ab/cdef.debug", or NULL */
	char *dir; /* of the stripped file */
	char *link; /* from .gnu_debuglink, or NULL */
	uint32_t link_crc;
};

static char *format_id_path(const uint8_t *id, size_t size)
{
	struct bee_buf path = { 0 };
	char digits[3];

	bee_buf_add_text(&path, ".build-id/");
	for (size_t i = 0; i < size; i++) {
		snprintf(digits, sizeof(digits), "%02x", id[i]);
		bee_buf_add_text(&path, digits);
		bee_buf_add_text(&path, i ? "" : "/");
	}
	bee_buf_add_text(&path, ".debug");
	return bee_buf_text(&path);
}

static void read_link(struct bee_elf *elf, struct wanted *wanted)
{
	struct bee_extent section;
	uint8_t bytes[NAME_MAX + 8];

	if (!bee_elf_section(elf, ".gnu_debuglink", &section) || section.size > sizeof(bytes) ||
	    !bee_elf_read(elf, section.offset, bytes, section.size))
		return;

	struct bee_cursor cur = bee_cursor(bytes, section.size);
	const char *name = bee_take_text(&cur);

	bee_take_bytes(&cur, 3 - strlen(name) % 4);
	wanted->link_crc = (uint32_t)bee_take_le(&cur, 4);
	if (!cur.failed && !strchr(name, '/'))
		wanted->link = bee_strdup(name);
}

static bool has_crc(struct bee_elf *elf, uint32_t wanted)
{
	uint64_t size = bee_elf_facts(elf)->size;
	uint8_t bytes[32 * BEE_KIB];
	uLong crc = 0;

	for (uint64_t at = 0; at < size; at += sizeof(bytes)) {
		uInt count = (uInt)BEE_MIN(sizeof(bytes), size - at);

		if (!bee_elf_read(elf, at, bytes, count))
			return false;
		crc = crc32(crc, bytes, count);
	}
	return crc == wanted;
}

static bool is_match(const struct wanted *wanted, struct bee_elf *candidate)
{
	struct bee_extent symbols;
	const uint8_t *id;

	/* A link may lead back to the stripped file itself. */
	if (!bee_elf_section(candidate, ".symtab", &symbols))
		return false;
	if (!wanted->id_size)
		return has_crc(candidate, wanted->link_crc);
	return bee_elf_build_id(candidate, &id) == wanted->id_size &&
	       memcmp(id, wanted->id, wanted->id_size) == 0;
}

static struct bee_elf *try_path(const struct wanted *wanted, int root_fd, const char *prefix,
				const char *dir, const char *name)
{
	if (!name)
		return NULL;

	char *path = bee_format("%s%s/%s", prefix, dir, name);
	int fd = bee_open_regular(root_fd, root_fd == AT_FDCWD ? path : path + strspn(path, "/"));
	struct bee_elf *elf = NULL;
	struct bee_error ignored;

	if (fd >= 0 && bee_elf_open(fd, path, &ignored, &elf) == 0 && !is_match(wanted, elf)) {
		bee_elf_close(elf);
		elf = NULL;
	}
	free(path);
	return elf;
}

static struct bee_elf *try_debug_dir(const struct wanted *wanted, int root_fd, const char *dir)
{
	return try_path(wanted, root_fd, dir, "", wanted->id_path)		 ?:
		       try_path(wanted, root_fd, dir, wanted->dir, wanted->link) ?:
		       try_path(wanted, root_fd, dir, "", wanted->link);
}

static struct bee_elf *try_root(const struct wanted *wanted, int root_fd)
{
	return try_debug_dir(wanted, root_fd, SYSTEM_DIR)			?:
		       try_path(wanted, root_fd, wanted->dir, "", wanted->link) ?:
		       try_path(wanted, root_fd, wanted->dir, "/.debug", wanted->link);
}

struct bee_elf *bee_debug_file_open(struct bee_elf *elf, const struct bee_debug_search *search)
{
	const char *path = bee_elf_facts(elf)->path, *slash = strrchr(path, '/');
	struct wanted wanted = { .dir = bee_memdup(path, slash ? (size_t)(slash - path) : 0) };
	struct bee_elf *found = NULL;

	wanted.id_size = bee_elf_build_id(elf, &wanted.id);
	if (wanted.id_size)
		wanted.id_path = format_id_path(wanted.id, wanted.id_size);
	read_link(elf, &wanted);
	for (size_t i = 0; !found && i < search->nr_dirs; i++)
		found = try_debug_dir(&wanted, AT_FDCWD, search->dirs[i]);
	if (!found && search->root_fd >= 0)
		found = try_root(&wanted, search->root_fd);
	if (!found)
		found = try_root(&wanted, AT_FDCWD);
	free(wanted.id_path);
	free(wanted.dir);
	free(wanted.link);
	return found;
}
