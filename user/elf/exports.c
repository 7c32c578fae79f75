// SPDX-License-Identifier: GPL-2.0-or-later
/* Searches a file's dynamic symbols through their hash table, which takes only a few reads. */
#include "elf/exports.h"

#include <string.h>

#define MAX_DYNAMIC_ENTRIES 1024
#define MAX_CHAIN 4096
#define MAX_NAME_BYTES 256
#define HIDDEN_VERSION 0x8000

/* Addresses, as linked. */
struct tables {
	struct bee_elf *elf;
	size_t word_bytes;
	uint64_t symbols, strings, versions, hash, gnu_hash;
};

static bool read_at(const struct tables *tables, uint64_t address, void *bytes, size_t size)
{
	struct bee_extent extent;

	return bee_elf_extent_from(tables->elf, address, &extent) && size <= extent.size &&
	       bee_elf_read(tables->elf, extent.offset, bytes, size);
}

/* 0 if it cannot be read. */
static uint64_t number_at(const struct tables *tables, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return read_at(tables, address, &number, size) ? number : 0;
}

static uint64_t word_at(const struct tables *tables, const uint8_t *bytes)
{
	uint64_t word = 0;

	if (tables->word_bytes == sizeof(uint32_t))
		memcpy(&word, bytes, sizeof(uint32_t));
	else
		memcpy(&word, bytes, sizeof(word));
	return word;
}

static bool find_tables(struct tables *tables)
{
	size_t word = tables->word_bytes;
	uint8_t bytes[MAX_DYNAMIC_ENTRIES * sizeof(Elf64_Dyn)];
	struct bee_extent dynamic;

	if (!bee_elf_segment(tables->elf, PT_DYNAMIC, &dynamic))
		return false;

	size_t size = (size_t)BEE_MIN(dynamic.size, sizeof(bytes));

	if (!read_at(tables, dynamic.address, bytes, size))
		return false;
	for (size_t at = 0; at + 2 * word <= size; at += 2 * word) {
		uint64_t tag = word_at(tables, bytes + at);
		uint64_t *place = tag == DT_SYMTAB   ? &tables->symbols :
				  tag == DT_STRTAB   ? &tables->strings :
				  tag == DT_VERSYM   ? &tables->versions :
				  tag == DT_HASH     ? &tables->hash :
				  tag == DT_GNU_HASH ? &tables->gnu_hash :
						       NULL;

		if (tag == DT_NULL)
			break;
		if (place)
			*place = word_at(tables, bytes + at + word);
	}
	return tables->symbols && tables->strings;
}

Elf64_Sym bee_widen_symbol(const Elf32_Sym *narrow)
{
	return (Elf64_Sym){ .st_name = narrow->st_name,
			    .st_info = narrow->st_info,
			    .st_other = narrow->st_other,
			    .st_shndx = narrow->st_shndx,
			    .st_value = narrow->st_value,
			    .st_size = narrow->st_size };
}

static bool read_symbol(const struct tables *tables, uint64_t index, Elf64_Sym *out)
{
	Elf32_Sym narrow;

	if (tables->word_bytes == 8)
		return read_at(tables, tables->symbols + index * sizeof(*out), out, sizeof(*out));
	if (!read_at(tables, tables->symbols + index * sizeof(narrow), &narrow, sizeof(narrow)))
		return false;
	*out = bee_widen_symbol(&narrow);
	return true;
}

static bool match(const struct tables *tables, uint64_t index, const char *name,
		  struct bee_exported *out)
{
	size_t size = strlen(name) + 1;
	char stored[MAX_NAME_BYTES];
	Elf64_Sym symbol;

	if (size > sizeof(stored) || !read_symbol(tables, index, &symbol) ||
	    symbol.st_shndx == SHN_UNDEF ||
	    !read_at(tables, tables->strings + symbol.st_name, stored, size) ||
	    memcmp(stored, name, size) != 0 ||
	    (tables->versions &&
	     number_at(tables, tables->versions + 2 * index, 2) & HIDDEN_VERSION))
		return false;
	*out = (struct bee_exported){ .address = symbol.st_value,
				      .size = symbol.st_size,
				      .is_thread_local = ELF64_ST_TYPE(symbol.st_info) == STT_TLS };
	if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
		out->address =
			bee_without_thumb_bit(bee_elf_facts(tables->elf)->machine, out->address);
	return true;
}

struct gnu_header {
	uint32_t nr_buckets, first_symbol, nr_bloom_words, bloom_shift;
};

/* Most names that are sought are in few files, and the filter tells that in one read. */
static bool passes_filter(const struct tables *tables, const struct gnu_header *header,
			  uint32_t hash)
{
	uint32_t bits = 8 * (uint32_t)tables->word_bytes;
	uint64_t index = hash / bits & (header->nr_bloom_words - 1);
	uint64_t word = number_at(tables,
				  tables->gnu_hash + sizeof(*header) + index * tables->word_bytes,
				  tables->word_bytes);

	return word >> hash % bits & word >> (hash >> header->bloom_shift % 32) % bits & 1;
}

static bool search_gnu(const struct tables *tables, const char *name, struct bee_exported *out)
{
	struct gnu_header header;
	uint32_t hash = 5381;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	if (!read_at(tables, tables->gnu_hash, &header, sizeof(header)) || !header.nr_buckets ||
	    !passes_filter(tables, &header, hash))
		return false;

	uint64_t buckets = tables->gnu_hash + sizeof(header) +
			   (uint64_t)header.nr_bloom_words * tables->word_bytes;
	uint64_t chain = buckets + 4 * (uint64_t)header.nr_buckets;
	uint64_t first = number_at(tables, buckets + 4 * (uint64_t)(hash % header.nr_buckets), 4);

	for (uint64_t i = first; first && i >= header.first_symbol && i < first + MAX_CHAIN; i++) {
		uint64_t stored = number_at(tables, chain + 4 * (i - header.first_symbol), 4);

		if ((stored | 1) == (hash | 1) && match(tables, i, name, out))
			return true;
		if (stored & 1 || !stored)
			break;
	}
	return false;
}

static bool search_sysv(const struct tables *tables, const char *name, struct bee_exported *out)
{
	uint64_t nr_buckets = number_at(tables, tables->hash, 4), buckets = tables->hash + 8;
	uint64_t i =
		nr_buckets ? number_at(tables, buckets + 4 * (elf_hash(name) % nr_buckets), 4) : 0;

	for (size_t steps = 0; i && steps < MAX_CHAIN; steps++) {
		if (match(tables, i, name, out))
			return true;
		i = number_at(tables, buckets + 4 * (nr_buckets + i), 4);
	}
	return false;
}

bool bee_elf_export(struct bee_elf *elf, const char *name, struct bee_exported *out)
{
	struct tables tables = { .elf = elf, .word_bytes = bee_elf_facts(elf)->word_bytes };

	if (!find_tables(&tables))
		return false;
	return tables.gnu_hash ? search_gnu(&tables, name, out) :
				 tables.hash && search_sysv(&tables, name, out);
}
