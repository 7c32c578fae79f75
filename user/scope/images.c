// SPDX-License-Identifier: MIT
/*
 * Reads the headers and symbols of loaded files, and the list of them that the loader keeps for
 * debuggers. Another thread may change that list at any moment, so nothing in it is trusted.
 */
#include "scope/images.h"

#include <sys/auxv.h>

#define MAX_LIBRARIES 16384
#define MAX_CHAIN 1024

bool bee_image_header(struct bee_walker *walker, const struct bee_image *image, size_t index,
		      ElfW(Phdr) * out)
{
	return index < image->nr_headers &&
	       bee_peek_near(walker, image->headers + index * sizeof(*out), out, sizeof(*out));
}

static bool find_header(struct bee_walker *walker, const struct bee_image *image, uint32_t type,
			ElfW(Phdr) * out)
{
	for (size_t i = 0; bee_image_header(walker, image, i, out); i++)
		if (out->p_type == type)
			return true;
	return false;
}

struct bee_image bee_program_image(struct bee_walker *walker)
{
	struct bee_image image = { .headers = getauxval(AT_PHDR),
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

bool bee_open_library(struct bee_walker *walker, struct bee_image *image)
{
	ElfW(Ehdr) header;

	if (!bee_peek_near(walker, image->bias, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	image->headers = image->bias + header.e_phoff;
	image->nr_headers = header.e_phnum;
	image->entry = image->bias == getauxval(AT_BASE) ? image->bias + header.e_entry : 0;
	return true;
}

/* Gives the address of the dynamic section's entry, or 0. */
static uintptr_t find_tag(struct bee_walker *walker, const struct bee_image *image, intptr_t tag,
			  ElfW(Dyn) * out)
{
	ElfW(Phdr) header;

	if (!find_header(walker, image, PT_DYNAMIC, &header))
		return 0;
	for (uintptr_t at = image->bias + header.p_vaddr;
	     bee_peek_near(walker, at, out, sizeof(*out)) && out->d_tag; at += sizeof(*out))
		if (out->d_tag == tag)
			return at;
	return 0;
}

uintptr_t bee_image_tag(struct bee_walker *walker, const struct bee_image *image, intptr_t tag)
{
	ElfW(Dyn) entry;

	return find_tag(walker, image, tag, &entry) ? entry.d_un.d_ptr : 0;
}

/* Where the loader keeps its struct r_debug, or 0. */
static uintptr_t find_debug(struct bee_walker *walker, const struct bee_image *program)
{
#ifdef __mips__
	/* The dynamic section is read-only here, so it only says where the address is. */
	ElfW(Dyn) entry;
	uintptr_t at = find_tag(walker, program, DT_MIPS_RLD_MAP_REL, &entry);

	at = at ? at + entry.d_un.d_ptr : bee_image_tag(walker, program, DT_MIPS_RLD_MAP);
	return at && bee_peek(walker, at, &at, sizeof(at)) ? at : 0;
#else
	return bee_image_tag(walker, program, DT_DEBUG);
#endif
}

uintptr_t bee_image_table(struct bee_walker *walker, const struct bee_image *image, intptr_t tag)
{
	uintptr_t address = bee_image_tag(walker, image, tag);
	/* EL 7's vDSO is linked for an address in the kernel's half, so its bias wraps around. */
	bool is_prelinked = sizeof(address) == sizeof(uint64_t) && (intptr_t)address < 0;

	/* glibc has added the bias already, if the section is writable. */
	return address && (address < image->bias || is_prelinked) ? image->bias + address : address;
}

struct bee_libraries bee_list_libraries(struct bee_walker *walker, const struct bee_image *program)
{
	uintptr_t at = find_debug(walker, program);
	struct bee_libraries list = { 0 };
	struct bee_image first;
	struct r_debug debug;

	if (at && bee_peek(walker, at, &debug, sizeof(debug)))
		list.next = (uintptr_t)debug.r_map;
	/* The first entry is the program's. */
	bee_next_library(walker, &list, &first);
	return list;
}

bool bee_next_library(struct bee_walker *walker, struct bee_libraries *list, struct bee_image *out)
{
	struct link_map entry;

	if (!list->next || list->count++ >= MAX_LIBRARIES ||
	    !bee_peek(walker, list->next, &entry, sizeof(entry)) ||
	    (uintptr_t)entry.l_prev != list->previous)
		return false;
	*out = (struct bee_image){ .bias = entry.l_addr, .name = (uintptr_t)entry.l_name };
	list->previous = list->next;
	list->next = (uintptr_t)entry.l_next;
	return true;
}

void bee_image_name(struct bee_walker *walker, const struct bee_image *image, char *out,
		    size_t size)
{
	size_t length = 0;

	while (image->name && length < size - 1 &&
	       bee_peek_near(walker, image->name + length, &out[length], 1) && out[length])
		length++;
	out[length] = 0;
}

struct bee_symbols bee_image_symbols(struct bee_walker *walker, const struct bee_image *image)
{
	return (struct bee_symbols){ .table = bee_image_table(walker, image, DT_SYMTAB),
				     .names = bee_image_table(walker, image, DT_STRTAB),
				     .gnu_hash = bee_image_table(walker, image, DT_GNU_HASH),
				     .hash = bee_image_table(walker, image, DT_HASH) };
}

static uint32_t word_at(struct bee_walker *walker, uintptr_t table, uintptr_t index)
{
	uint32_t word;

	return bee_peek_near(walker, table + index * sizeof(word), &word, sizeof(word)) ? word : 0;
}

/* The address of entry @index, if that defines @name. */
static uintptr_t match(struct bee_walker *walker, const struct bee_symbols *symbols, uint32_t index,
		       const char *name)
{
	uintptr_t address = symbols->table + index * sizeof(ElfW(Sym));
	ElfW(Sym) symbol;
	char letter;

	if (!bee_peek(walker, address, &symbol, sizeof(symbol)) || symbol.st_shndx == SHN_UNDEF)
		return 0;
	for (uintptr_t at = symbols->names + symbol.st_name;
	     bee_peek_near(walker, at++, &letter, 1) && letter == *name++;)
		if (!letter)
			return address;
	return 0;
}

/* Four words of header, a Bloom filter, the buckets, and a hash for each defined symbol. */
static uintptr_t find_by_gnu_hash(struct bee_walker *walker, const struct bee_symbols *symbols,
				  const char *name)
{
	uintptr_t table = symbols->gnu_hash, found = 0;
	uint32_t nr_buckets = word_at(walker, table, 0), first = word_at(walker, table, 1);
	uint32_t hash = 5381, index;

	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (uint8_t)*letter;
	table += 16 + word_at(walker, table, 2) * sizeof(uintptr_t);
	index = nr_buckets ? word_at(walker, table, hash % nr_buckets) : 0;
	for (size_t left = MAX_CHAIN; index && left && !found; left--) {
		uint32_t other = word_at(walker, table, nr_buckets + index - first);

		if (other >> 1 == hash >> 1)
			found = match(walker, symbols, index, name);
		index = other & 1 ? 0 : index + 1;
	}
	return found;
}

/* Two words of header, the buckets, and each symbol's successor. */
static uintptr_t find_by_hash(struct bee_walker *walker, const struct bee_symbols *symbols,
			      const char *name)
{
	uint32_t nr_buckets = word_at(walker, symbols->hash, 0), hash = 0, index;
	uintptr_t found = 0;

	for (const char *letter = name; *letter; letter++) {
		hash = (hash << 4) + (uint8_t)*letter;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	index = nr_buckets ? word_at(walker, symbols->hash, 2 + hash % nr_buckets) : 0;
	for (size_t left = MAX_CHAIN; index && left && !found; left--) {
		found = match(walker, symbols, index, name);
		index = word_at(walker, symbols->hash, 2 + nr_buckets + index);
	}
	return found;
}

uintptr_t bee_find_symbol(struct bee_walker *walker, const struct bee_symbols *symbols,
			  const char *name)
{
	if (symbols->gnu_hash)
		return find_by_gnu_hash(walker, symbols, name);
	return symbols->hash ? find_by_hash(walker, symbols, name) : 0;
}
