// SPDX-License-Identifier: MIT
/*
 * Finds the file that holds an address of code, from the list that the loader keeps for debuggers.
 * Another thread may change that list at any moment, so nothing that is read from it is trusted.
 */
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/map.h"
#include "scope/walk.h"

#define KNOWN_FILES 1024
#define MAX_LIBRARIES 16384
#define LIST_TRIES 4
#define DELETED " (deleted)"
#ifdef __arm__
#define TABLE_SEGMENT PT_ARM_EXIDX
#else
#define TABLE_SEGMENT PT_GNU_EH_FRAME
#endif

/* A loaded file. */
struct image {
	uintptr_t bias, headers, entry;
	size_t nr_headers;
	uintptr_t name; /* 0 for the program */
};

/* Files that have an entry among the names. An index is set only after its hash. */
static struct known_file {
	uint32_t is_taken, index;
	uint64_t hash;
} known_files[KNOWN_FILES];

static bool read_header(struct bee_walker *walker, const struct image *image, size_t index,
			ElfW(Phdr) * out)
{
	return index < image->nr_headers &&
	       bee_peek_near(walker, image->headers + index * sizeof(*out), out, sizeof(*out));
}

static bool find_header(struct bee_walker *walker, const struct image *image, uint32_t type,
			ElfW(Phdr) * out)
{
	for (size_t i = 0; read_header(walker, image, i, out); i++)
		if (out->p_type == type)
			return true;
	return false;
}

static struct image find_program(struct bee_walker *walker)
{
	struct image image = { .headers = getauxval(AT_PHDR),
			       .entry = getauxval(AT_ENTRY),
			       .nr_headers = getauxval(AT_PHNUM) };
	ElfW(Phdr) header;

	/* A static program does not list its headers, which follow the file's own. */
	if (find_header(walker, &image, PT_PHDR, &header))
		image.bias = image.headers - header.p_vaddr;
	else if (find_header(walker, &image, PT_LOAD, &header))
		image.bias = image.headers - sizeof(ElfW(Ehdr)) - header.p_vaddr;
	return image;
}

/* The address of the list's first entry, or 0. */
static uintptr_t find_list(struct bee_walker *walker, const struct image *program)
{
	ElfW(Phdr) header;
	ElfW(Dyn) entry;
	struct r_debug debug;

	if (!find_header(walker, program, PT_DYNAMIC, &header))
		return 0;
	for (uintptr_t at = program->bias + header.p_vaddr;
	     bee_peek_near(walker, at, &entry, sizeof(entry)) && entry.d_tag; at += sizeof(entry))
		if (entry.d_tag == DT_DEBUG &&
		    bee_peek(walker, entry.d_un.d_ptr, &debug, sizeof(debug)))
			return (uintptr_t)debug.r_map;
	return 0;
}

/* The last library that starts at or below @address, or zeros. False if the list was changing. */
static bool find_library(struct bee_walker *walker, uintptr_t list, uintptr_t address,
			 struct image *out)
{
	uintptr_t previous = 0;
	struct link_map entry;
	ElfW(Ehdr) header;

	*out = (struct image){ 0 };
	for (size_t count = 0; list; previous = list, list = (uintptr_t)entry.l_next) {
		if (count++ == MAX_LIBRARIES || !bee_peek(walker, list, &entry, sizeof(entry)) ||
		    (uintptr_t)entry.l_prev != previous)
			return false;
		if (previous && entry.l_addr <= address && entry.l_addr > out->bias)
			*out = (struct image){ .bias = entry.l_addr,
					       .name = (uintptr_t)entry.l_name };
	}
	if (!out->bias)
		return true;
	if (!bee_peek_near(walker, out->bias, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	out->headers = out->bias + header.e_phoff;
	out->nr_headers = header.e_phnum;
	out->entry = out->bias == getauxval(AT_BASE) ? out->bias + header.e_entry : 0;
	return true;
}

static void find_build_id(struct bee_walker *walker, uintptr_t at, uintptr_t end,
			  struct bee_segment *out)
{
	struct {
		ElfW(Nhdr) header;
		char owner[4];
	} note;

	while (at + sizeof(note) < end && bee_peek_near(walker, at, &note, sizeof(note))) {
		uint32_t size = note.header.n_descsz;

		if (note.header.n_type == NT_GNU_BUILD_ID && note.header.n_namesz == 4 &&
		    !memcmp(note.owner, "GNU", 4) && size <= sizeof(out->file.build_id) &&
		    bee_peek_near(walker, at + sizeof(note), out->file.build_id, size)) {
			out->file.build_id_bytes = (uint8_t)size;
			out->build_id_address = at + sizeof(note);
		}
		at += sizeof(note.header) + ((uint16_t)note.header.n_namesz + 3u) / 4 * 4 +
		      ((uint16_t)size + 3u) / 4 * 4;
	}
}

/* Leaves the loader's name for the file in the walker's path. */
static void read_name(struct bee_walker *walker, const struct image *image)
{
	size_t length = 0;

	while (image->name && length < sizeof(walker->path) - 1 &&
	       bee_peek_near(walker, image->name + length, &walker->path[length], 1) &&
	       walker->path[length])
		length++;
	walker->path[length] = 0;
}

static char *put_hex(char *out, uintptr_t number)
{
	if (number >= 16)
		out = put_hex(out, number / 16);
	*out = "0123456789abcdef"[number % 16];
	return out + 1;
}

/* The kernel's name is the one that beeread knows, and asking for it touches no file system. */
static void ask_for_path(struct bee_walker *walker, const struct bee_segment *segment)
{
	uintptr_t page_mask = getauxval(AT_PAGESZ) - 1;
	char link[64] = "/proc/self/map_files/", *at = link + strlen(link);
	ssize_t length;

	at = put_hex(at, segment->start & ~page_mask);
	*at++ = '-';
	put_hex(at, (segment->end + page_mask) & ~page_mask);
	length = readlink(link, walker->path, sizeof(walker->path) - 1);
	if (length < 0 && !*walker->path)
		length = readlink("/proc/self/exe", walker->path, sizeof(walker->path) - 1);
	if (length < 0)
		return;
	walker->path[length] = 0;
	at = strstr(walker->path, DELETED);
	if (at && !at[strlen(DELETED)])
		*at = 0;
}

static uint32_t share_file(struct bee_walker *walker, const struct bee_segment *segment)
{
	struct bee_shared_file *entry;
	struct stat st;

	ask_for_path(walker, segment);
	entry = bee_memory_take_name(sizeof(*entry) + strlen(walker->path) + 1);
	if (!entry)
		return 0;
	*entry = segment->file;
	if (!entry->build_id_bytes && stat(walker->path, &st) == 0) {
		entry->size = (uint64_t)st.st_size;
		entry->mtime_ns =
			(uint64_t)st.st_mtim.tv_sec * BEE_NS_PER_S + (uint64_t)st.st_mtim.tv_nsec;
	}
	memcpy(entry + 1, walker->path, strlen(walker->path) + 1);
	return bee_name_index(entry);
}

static uint32_t file_index(struct bee_walker *walker, const struct bee_segment *segment,
			   uint64_t hash)
{
	for (size_t i = 0; i < KNOWN_FILES; i++) {
		struct known_file *known = &known_files[(hash + i) % KNOWN_FILES];
		uint32_t index = BEE_ACQUIRE(known->index);

		if (index && known->hash == hash)
			return index;
		if (index || __atomic_exchange_n(&known->is_taken, true, __ATOMIC_RELAXED))
			continue;
		known->hash = hash;
		index = share_file(walker, segment);
		BEE_RELEASE(known->index, index);
		return index;
	}
	return 0;
}

/* False if @address is not among the code of @image. */
static bool describe(struct bee_walker *walker, const struct image *image, uintptr_t address,
		     struct bee_segment *out)
{
	ElfW(Phdr) header;
	uint64_t hash = 0;

	*out = (struct bee_segment){ .entry = image->entry };
	for (size_t i = 0; read_header(walker, image, i, &header); i++) {
		uintptr_t start = image->bias + header.p_vaddr;

		hash = bee_hash_u64(hash) ^ bee_hash_bytes(&header, sizeof(header));
		if (header.p_type == PT_NOTE) {
			find_build_id(walker, start, start + header.p_memsz, out);
		} else if (header.p_type == TABLE_SEGMENT) {
			out->table = start;
			out->table_bytes = header.p_memsz;
		} else if (header.p_type == PT_LOAD && header.p_flags & PF_X &&
			   address - start < header.p_memsz) {
			out->start = start;
			out->end = start + header.p_memsz;
			out->file_offset = header.p_offset;
		}
	}
	if (!out->end)
		return false;
	read_name(walker, image);
	hash ^= bee_hash_bytes(walker->path, strlen(walker->path)) ^
		bee_hash_bytes(out->file.build_id, out->file.build_id_bytes);
	out->key = bee_hash_u64(hash + image->bias);
	out->file_index = file_index(walker, out, hash);
	/* The program itself is never unloaded. */
	out->checked_walk = image->name ? walker->nr_walks : UINT64_MAX;
	return true;
}

static bool look_up(struct bee_walker *walker, uintptr_t address, struct bee_segment *out)
{
	struct image image = find_program(walker);
	uintptr_t list;

	if (describe(walker, &image, address, out))
		return true;
	list = find_list(walker, &image);
	for (int tries = 0; tries < LIST_TRIES; tries++)
		if (find_library(walker, list, address, &image))
			return describe(walker, &image, address, out);
	return false;
}

/* Another library may have taken its place. One with no build ID must be looked up afresh. */
static bool is_still_loaded(struct bee_walker *walker, struct bee_segment *segment)
{
	uint8_t id[sizeof(segment->file.build_id)];
	size_t size = segment->file.build_id_bytes;

	if (segment->checked_walk < walker->nr_walks && size &&
	    bee_peek(walker, segment->build_id_address, id, size) &&
	    !memcmp(id, segment->file.build_id, size))
		segment->checked_walk = walker->nr_walks;
	return segment->checked_walk >= walker->nr_walks;
}

const struct bee_segment *bee_segment_of(struct bee_walker *walker, uintptr_t address)
{
	struct bee_segment *segment = walker->segments;
	const struct bee_segment *end = segment + BEE_MIN(walker->nr_loaded, BEE_WALKER_SEGMENTS);

	while (segment < end && (address < segment->start || address >= segment->end))
		segment++;
	if (segment < end && is_still_loaded(walker, segment))
		return segment;

	struct bee_segment found;

	if (!look_up(walker, address, &found))
		return NULL;
	if (segment == end)
		segment = &walker->segments[walker->nr_loaded++ % BEE_WALKER_SEGMENTS];
	*segment = found;
	return segment;
}
