// SPDX-License-Identifier: GPL-2.0-or-later
/* Maps a large ELF file for libelf, and keeps few of its pages resident. */
#include "elf/mapping.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/children.h"

#define MAX_RESIDENT_BYTES (4 * BEE_MIB)

/* A member of an archive is smaller than the file that is open. */
static bool is_large_whole_file(const struct bee_elf *elf)
{
	uint64_t size = bee_elf_facts(elf)->size;
	struct stat st;

	return size >= BEE_MIN_MAPPED_BYTES && size <= SIZE_MAX / 2 && bee_elf_fd(elf) >= 0 &&
	       fstat(bee_elf_fd(elf), &st) == 0 && (uint64_t)st.st_size == size;
}

static bool find_table(Elf *handle, struct bee_elf_mapping *mapping)
{
	size_t page = (size_t)getpagesize(), count;
	GElf_Ehdr header;

	if (!gelf_getehdr(handle, &header) || elf_getshdrnum(handle, &count) != 0 ||
	    header.e_shoff >= mapping->size)
		return false;

	size_t start = (size_t)header.e_shoff;
	size_t end = BEE_MIN(start + count * sizeof(GElf_Shdr), mapping->size);

	mapping->table_start = start / page * page;
	mapping->table_end = (end + page - 1) / page * page;
	return true;
}

static bool map(struct bee_elf *elf, Elf *handle, struct bee_elf_mapping *out)
{
	struct bee_elf_mapping mapping = { .size = (size_t)bee_elf_facts(elf)->size };

	if (!find_table(handle, &mapping))
		return false;
	mapping.pages = bee_child_map_file(bee_elf_fd(elf), mapping.size);
	if (!mapping.pages)
		return false;
	if (mprotect(mapping.pages + mapping.table_start, mapping.table_end - mapping.table_start,
		     PROT_READ | PROT_WRITE) != 0)
		bee_out_of_memory();
	*out = mapping;
	return true;
}

Elf *bee_elf_begin_mapped(struct bee_elf *elf, struct bee_elf_mapping *out)
{
	Elf *handle = bee_elf_begin(elf);

	*out = (struct bee_elf_mapping){ .pages = NULL };
	if (!handle || !is_large_whole_file(elf) || !map(elf, handle, out))
		return handle;
	elf_end(handle);
	return elf_memory(out->pages, out->size);
}

/* Faults are cheaper to count than pages, but one may map anything from 4 KiB to 2 MiB. */
static bool has_grown(struct bee_elf_mapping *mapping)
{
	struct rusage usage;

	if (getrusage(RUSAGE_SELF, &usage) != 0 ||
	    usage.ru_minflt + usage.ru_majflt == mapping->faults)
		return false;
	mapping->faults = usage.ru_minflt + usage.ru_majflt;
	return bee_resident_file_bytes() > mapping->resident_bytes + MAX_RESIDENT_BYTES;
}

void bee_elf_mapping_trim(struct bee_elf_mapping *mapping)
{
	if (!mapping->pages || !has_grown(mapping))
		return;
	madvise(mapping->pages, mapping->table_start, MADV_DONTNEED);
	if (mapping->table_end < mapping->size)
		madvise(mapping->pages + mapping->table_end, mapping->size - mapping->table_end,
			MADV_DONTNEED);
	mapping->resident_bytes = bee_resident_file_bytes();
}

void bee_elf_mapping_end(struct bee_elf_mapping *mapping)
{
	if (mapping->pages)
		munmap(mapping->pages, mapping->size);
	mapping->pages = NULL;
}
