// SPDX-License-Identifier: GPL-2.0-or-later
/* Searches the debug folders for a file's separate debug information, and checks each candidate. */
#include "elf/debug_file.h"

#include <limits.h>
#include <stdio.h>
#include <zlib.h>

#include "base/cursor.h"
#include "elf/debuginfod.h"
#include "elf/sections.h"

#define OUR_ROOT ""
#define SYSTEM_DIR "/usr/lib/debug"

struct wanted {
	const uint8_t *id;
	size_t id_size;
	char *hex_id;
	char *id_path; /* ".build-id/ab/cdef.debug", or NULL */
	char *dir; /* of the stripped file */
	char *link; /* from .gnu_debuglink, or NULL */
	uint32_t link_crc;
	const struct bee_split_file *split; /* if that is what is sought */
};

static void set_id(struct wanted *wanted, const uint8_t *id, size_t size)
{
	if (!size)
		return;
	wanted->id = id;
	wanted->id_size = size;
	wanted->hex_id = bee_alloc(2 * size + 1, 1);
	for (size_t i = 0; i < size; i++)
		snprintf(wanted->hex_id + 2 * i, 3, "%02x", id[i]);
	wanted->id_path = bee_format(".build-id/%.2s/%s.debug", wanted->hex_id, wanted->hex_id + 2);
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

	if (size > BEE_ELF_MAX_SCAN_BYTES)
		return bee_elf_complain(elf, "is over 1 GiB, and has no build ID to be known by");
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
	struct bee_extent section;
	const uint8_t *id;

	if (wanted->split)
		return wanted->split->accepts(wanted->split->context, candidate);
	/* A link may lead back to the stripped file itself. */
	if (!bee_elf_has_debug_section(candidate, "str") &&
	    (!bee_elf_section(candidate, ".symtab", &section) ||
	     bee_elf_section(candidate, ".gnu_debuglink", &section)))
		return false;
	if (!wanted->id_size)
		return has_crc(candidate, wanted->link_crc);
	return bee_elf_build_id(candidate, &id) == wanted->id_size &&
	       memcmp(id, wanted->id, wanted->id_size) == 0;
}

static struct bee_elf *try_path(const struct wanted *wanted, const char *root, const char *prefix,
				const char *dir, const char *name)
{
	if (!name)
		return NULL;

	char *path = bee_format("%s%s/%s", prefix, dir, name);
	char *whole = *root ? bee_format("%s/%s", root, path) : bee_strdup(path);
	char *directory = bee_format("%s%s", root, prefix);
	const struct bee_file_path where = { .text = whole, .directory = directory };
	struct bee_elf *elf = NULL;
	struct bee_error ignored;

	if (bee_elf_open_path(&where, path, &ignored, &elf) == 0 && !is_match(wanted, elf)) {
		bee_elf_close(elf);
		elf = NULL;
	}
	free(directory);
	free(whole);
	free(path);
	return elf;
}

static struct bee_elf *try_debug_dir(const struct wanted *wanted, const char *root, const char *dir)
{
	return try_path(wanted, root, dir, "", wanted->id_path)		      ?:
		       try_path(wanted, root, dir, wanted->dir, wanted->link) ?:
		       try_path(wanted, root, dir, "", wanted->link);
}

static struct bee_elf *try_root(const struct wanted *wanted, const char *root)
{
	return try_debug_dir(wanted, root, SYSTEM_DIR)			     ?:
		       try_path(wanted, root, wanted->dir, "", wanted->link) ?:
		       try_path(wanted, root, wanted->dir, "/.debug", wanted->link);
}

static struct bee_elf *try_servers(const struct wanted *wanted)
{
	char *path = wanted->hex_id ? bee_debuginfod_fetch(wanted->hex_id) : NULL;
	struct bee_elf *found = path ? try_path(wanted, OUR_ROOT, "", "", path + 1) : NULL;

	free(path);
	return found;
}

/* Frees what @wanted holds. */
static struct bee_elf *seek(struct wanted *wanted, const struct bee_debug_search *search)
{
	struct bee_elf *found = NULL;

	for (size_t i = 0; !found && i < search->nr_dirs; i++)
		found = try_debug_dir(wanted, OUR_ROOT, search->dirs[i]);
	if (!found && search->root)
		found = try_root(wanted, search->root);
	if (!found)
		found = try_root(wanted, OUR_ROOT);
	if (!found && search->may_download)
		found = try_servers(wanted);
	free(wanted->hex_id);
	free(wanted->id_path);
	free(wanted->dir);
	free(wanted->link);
	return found;
}

static char *directory_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? bee_memdup(path, (size_t)(slash - path)) : bee_strdup(".");
}

struct bee_elf *bee_debug_file_open(struct bee_elf *elf, const struct bee_debug_search *search)
{
	struct wanted wanted = { .dir = directory_of(bee_elf_facts(elf)->path) };
	const uint8_t *id;
	size_t id_size = bee_elf_build_id(elf, &id);

	set_id(&wanted, id, id_size);
	read_link(elf, &wanted);
	return seek(&wanted, search);
}

struct bee_elf *bee_shared_debug_file_open(struct bee_elf *elf,
					   const struct bee_debug_search *search)
{
	struct bee_extent section;
	uint8_t bytes[PATH_MAX];

	if (!bee_elf_section(elf, ".gnu_debugaltlink", &section) || section.size > sizeof(bytes) ||
	    !bee_elf_read(elf, section.offset, bytes, section.size))
		return NULL;

	struct bee_cursor cur = bee_cursor(bytes, section.size);
	const char *link = bee_take_text(&cur);

	if (!bee_cursor_left(&cur))
		return NULL;

	struct wanted wanted = { .link = bee_strdup(link) };

	/* The link is a whole path, or leads on from where the debug file really is. */
	wanted.dir = *link == '/' ? bee_strdup("") : bee_elf_real_directory(elf);
	set_id(&wanted, cur.at, bee_cursor_left(&cur));
	return seek(&wanted, search);
}

/* Seeks a .dwo or .dwp file as if a debug link in @dir gave its @name. */
static struct bee_elf *seek_split(const struct bee_split_file *file, const char *dir,
				  const char *name, const struct bee_debug_search *search)
{
	struct wanted wanted = { .dir = bee_strdup(dir), .link = bee_strdup(name), .split = file };

	return seek(&wanted, search);
}

struct bee_elf *bee_split_file_open(struct bee_elf *elf, const struct bee_debug_search *search,
				    const struct bee_split_file *file)
{
	const char *name = file->name, *made_in = *name == '/' ? "" : file->compile_dir;
	char *beside = directory_of(bee_elf_facts(elf)->path),
	     *really = bee_elf_real_directory(elf);
	/* A reproducible build gives a relative folder, which is taken to start at the program. */
	char *origin = !made_in || !*made_in || *made_in == '/' ?
			       bee_strdup(made_in ?: really) :
			       bee_format("%s/%s", beside, made_in);
	struct bee_elf *found = seek_split(file, origin, name, search);

	if (!found)
		found = seek_split(file, beside, name, search);
	if (!found && strchr(name, '/'))
		found = seek_split(file, beside, basename(name), search);
	free(origin);
	free(really);
	free(beside);
	return found;
}
