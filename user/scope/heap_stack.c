// SPDX-License-Identifier: MIT
/* Takes a stack with the compiler runtime's unwinder, as files and offsets. */
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unwind.h>

#include "base/cursor.h"
#include "base/intern.h"
#include "scope/library.h"

#define KNOWN_FILES 1024
/* Marks a frame that still holds its address. */
#define UNPLACED ((uint64_t)1 << 63)

struct walk {
	uintptr_t first;
	uint64_t *frames;
	size_t count, nr_unplaced;
	bool is_whole;
};

/* Files that have an entry among the names. An index is set only after its hash. */
static struct known_file {
	uint32_t is_taken, index;
	uint64_t hash;
} known_files[KNOWN_FILES];

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
	struct walk *walk = data;
	int is_exact = 0;
	uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);

	/* An entry point says that it has no caller. A lack of rules just stops the walk. */
	walk->is_whole = !address;
	if (!address || walk->count == BEE_MAX_HEAP_FRAMES)
		return _URC_END_OF_STACK;
	if (walk->count || address == walk->first)
		walk->frames[walk->count++] = UNPLACED | (address - !is_exact);
	return _URC_NO_REASON;
}

static void find_build_id(const struct dl_phdr_info *object, struct bee_shared_file *file)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		struct bee_cursor cur =
			bee_cursor((void *)(object->dlpi_addr + segment->p_vaddr),
				   segment->p_type == PT_NOTE ? segment->p_memsz : 0);
		const ElfW(Nhdr) * note;

		while (bee_cursor_left(&cur) && (note = bee_take_bytes(&cur, sizeof(*note)))) {
			const char *owner = bee_take_bytes(&cur, (note->n_namesz + 3) & ~3u);
			const void *id = bee_take_bytes(&cur, (note->n_descsz + 3) & ~3u);

			if (owner && id && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
			    !memcmp(owner, "GNU", 4) && note->n_descsz <= sizeof(file->build_id)) {
				memcpy(file->build_id, id, note->n_descsz);
				file->build_id_bytes = (uint8_t)note->n_descsz;
			}
		}
	}
}

static __attribute__((noinline)) uint32_t share_file(const char *name, struct bee_shared_file *file)
{
	char resolved[PATH_MAX];
	const char *path = realpath(*name ? name : "/proc/self/exe", resolved) ? resolved : name;
	struct bee_shared_file *entry = bee_memory_take_name(sizeof(*entry) + strlen(path) + 1);
	struct stat st;

	if (!entry)
		return 0;
	if (stat(path, &st) == 0) {
		file->size = (uint64_t)st.st_size;
		file->mtime_ns =
			(uint64_t)st.st_mtim.tv_sec * BEE_NS_PER_S + (uint64_t)st.st_mtim.tv_nsec;
	}
	*entry = *file;
	memcpy(entry + 1, path, strlen(path) + 1);
	return bee_name_index(entry);
}

static uint32_t file_index(const struct dl_phdr_info *object)
{
	struct bee_shared_file file = { 0 };
	uint64_t hash;

	find_build_id(object, &file);
	hash = bee_hash_bytes(object->dlpi_name, strlen(object->dlpi_name)) ^
	       bee_hash_bytes(file.build_id, file.build_id_bytes);
	for (size_t i = 0; i < KNOWN_FILES; i++) {
		struct known_file *known = &known_files[(hash + i) % KNOWN_FILES];
		uint32_t index = BEE_ACQUIRE(known->index);

		if (index && known->hash == hash)
			return index;
		if (index || __atomic_exchange_n(&known->is_taken, true, __ATOMIC_RELAXED))
			continue;
		known->hash = hash;
		index = share_file(object->dlpi_name, &file);
		BEE_RELEASE(known->index, index);
		return index;
	}
	return 0;
}

static int place_frames(struct dl_phdr_info *object, size_t size, void *data)
{
	struct walk *walk = data;
	uint64_t index = 0;

	(void)size;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uint64_t start = UNPLACED | (uintptr_t)(object->dlpi_addr + segment->p_vaddr);

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		for (uint64_t *frame = walk->frames; frame < walk->frames + walk->count; frame++) {
			if (*frame - start >= segment->p_memsz)
				continue;
			index = index ? index : file_index(object);
			if (!index)
				return 0;
			*frame = index << BEE_SHARED_FILE_SHIFT |
				 (*frame - start + segment->p_offset);
			walk->nr_unplaced--;
		}
	}
	return !walk->nr_unplaced;
}

size_t bee_walk_stack(const void *return_address, uint64_t frames[BEE_MAX_HEAP_FRAMES],
		      bool *is_whole)
{
	struct walk walk = { (uintptr_t)return_address, frames };
	size_t count = 0;

#ifdef __arm__
	walk.first &= ~(uintptr_t)1; /* the Thumb bit */
#endif
	_Unwind_Backtrace(add_frame, &walk);
	walk.nr_unplaced = walk.count;
	dl_iterate_phdr(place_frames, &walk);
	while (count < walk.count && !(frames[count] & UNPLACED))
		count++;
	*is_whole = walk.is_whole && count && count == walk.count;
	return count;
}
