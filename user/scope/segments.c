// SPDX-License-Identifier: MIT
/* Finds the loaded file that holds an address of code, and tells the reader of it. */
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/map.h"
#include "scope/images.h"

#define KNOWN_FILES 1024
#define LIST_TRIES 4
#define DELETED " (deleted)"
#ifdef __arm__
#define TABLE_SEGMENT PT_ARM_EXIDX
#else
#define TABLE_SEGMENT PT_GNU_EH_FRAME
#endif

/* Files that have an entry among the names. An index is set only after its hash. */
static struct known_file {
	uint32_t is_taken, index;
	uint64_t hash;
} known_files[KNOWN_FILES];

/* The last library that starts at or below @address, or zeros. False if the list was changing. */
static bool find_library(struct bee_walker *walker, const struct bee_image *program,
			 uintptr_t address, struct bee_image *out)
{
	struct bee_libraries list = bee_list_libraries(walker, program);
	struct bee_image library;

	*out = (struct bee_image){ 0 };
	while (bee_next_library(walker, &list, &library))
		if (library.bias <= address && library.bias > out->bias)
			*out = library;
	return !list.next && (!out->bias || bee_open_library(walker, out));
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
static bool describe(struct bee_walker *walker, const struct bee_image *image, uintptr_t address,
		     struct bee_segment *out)
{
	ElfW(Phdr) header;
	uint64_t hash = 0;

	*out = (struct bee_segment){ .entry = image->entry };
	for (size_t i = 0; bee_image_header(walker, image, i, &header); i++) {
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
	bee_image_name(walker, image, walker->path, sizeof(walker->path));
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
	struct bee_image program = bee_program_image(walker), library;

	if (describe(walker, &program, address, out))
		return true;
	for (int tries = 0; tries < LIST_TRIES; tries++)
		if (find_library(walker, &program, address, &library))
			return describe(walker, &library, address, out);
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
