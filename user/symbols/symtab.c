// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads the functions of an ELF symbol table, and searches them by address. */
#include "symbols/symtab.h"

#include "base/budget.h"
#include "base/radix.h"
#include "elf/exports.h"
#include "elf/machines.h"
#include "elf/sections.h"
#include "symbols/aliases.h"

#define MAX_NAME_BYTES (64 * BEE_KIB)
#define MAX_FUNCTION_BYTES ((1U << 28) - 1)
#define SYMBOLS_PER_READ 1024
/* How many symbols may lie between an address and the start of a function that encloses them. */
#define MAX_NESTED 64

struct function {
	uint64_t start;
	uint32_t name;
	uint32_t size : 28, is_sized : 1, is_local : 1, is_weak : 1, is_function : 1;
};

_Static_assert(sizeof(struct function) == BEE_RADIX_ITEM_BYTES, "it is sorted by its start");

struct bee_symtab {
	struct bee_elf *elf;
	uint16_t machine;
	struct bee_extent symbols, strings;
	BEE_VEC(uint64_t) code_ends; /* by section; 0 if it holds no code */
	BEE_VEC(struct function) functions;
	const struct function *named; /* the one that @name is for */
	bool linker_may_fold, is_folded;
	struct bee_buf name, alias;
};

static bool find_sections(struct bee_symtab *symtab, uint32_t type)
{
	const struct bee_sections *sections = bee_elf_sections(symtab->elf);

	for (size_t i = 1; i < sections->len; i++) {
		const GElf_Shdr *header = &sections->at[i].header;

		if (header->sh_flags & SHF_EXECINSTR)
			*bee_vec_slot(&symtab->code_ends, i) = header->sh_addr + header->sh_size;
		if (header->sh_type != type || header->sh_link >= sections->len)
			continue;

		const GElf_Shdr *strings = &sections->at[header->sh_link].header;

		if (strings->sh_type != SHT_STRTAB)
			continue;
		symtab->symbols = (struct bee_extent){ 0, header->sh_offset, header->sh_size };
		symtab->strings = (struct bee_extent){ 0, strings->sh_offset, strings->sh_size };
	}
	return symtab->symbols.size;
}

/* Assembly often leaves the type out. On Arm and RISC-V, such locals only mark code and data. */
static bool is_label(uint16_t machine, const GElf_Sym *symbol)
{
	return GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE &&
	       (GELF_ST_BIND(symbol->st_info) != STB_LOCAL ||
		(machine != EM_ARM && machine != EM_AARCH64 && machine != EM_RISCV));
}

static inline void add_symbol(void *unused, struct bee_symtab *symtab, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info), binding = GELF_ST_BIND(symbol->st_info);

	(void)unused;
	if ((type != STT_FUNC && type != STT_GNU_IFUNC && !is_label(symtab->machine, symbol)) ||
	    !symbol->st_name || symbol->st_shndx >= symtab->code_ends.len)
		return;

	uint64_t start = bee_without_thumb_bit(symtab->machine, symbol->st_value);
	uint64_t end = symtab->code_ends.at[symbol->st_shndx];
	uint64_t size = symbol->st_size ?: end - start;

	if (start < end)
		bee_vec_push(&symtab->functions,
			     { .start = start,
			       .name = symbol->st_name,
			       .size = BEE_MIN(size, MAX_FUNCTION_BYTES),
			       .is_sized = symbol->st_size != 0,
			       .is_local = binding == STB_LOCAL,
			       .is_weak = binding == STB_WEAK,
			       .is_function = type == STT_FUNC && symbol->st_size });
}

static bool has_room(struct bee_elf *elf, uint64_t bytes)
{
	return bee_budget_allows(bytes) ||
	       bee_elf_complain(elf, "has a symbol table that does not fit in memory");
}

/* Makes room for the next batch of symbols. The budget must also cover sorting's copy. */
static bool make_room(struct bee_symtab *symtab)
{
	size_t wanted = symtab->functions.len + SYMBOLS_PER_READ;

	if (wanted <= symtab->functions.cap)
		return true;
	if (!has_room(symtab->elf, (uint64_t)wanted * 2 * sizeof(struct function)))
		return false;
	bee_vec_reserve(&symtab->functions, wanted);
	return true;
}

/* Inlined, and @take with it. */
static BEE_ALWAYS_INLINE bool read_symbols(struct bee_symtab *symtab, bee_symbol_fn *take,
					   void *context)
{
	bool is_wide = bee_elf_facts(symtab->elf)->word_bytes == 8;
	size_t symbol_bytes = is_wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	Elf64_Sym wide[SYMBOLS_PER_READ];
	Elf32_Sym narrow[SYMBOLS_PER_READ];
	void *batch = is_wide ? (void *)wide : narrow;

	if (symtab->symbols.size > BEE_ELF_MAX_SCAN_BYTES)
		return bee_elf_complain(symtab->elf, "has a symbol table of over 1 GiB");
	for (size_t at = 0, size; at < symtab->symbols.size; at += size) {
		size = BEE_MIN(SYMBOLS_PER_READ * symbol_bytes, (size_t)symtab->symbols.size - at);
		if (!make_room(symtab) ||
		    !bee_elf_read(symtab->elf, symtab->symbols.offset + at, batch, size))
			return false;
		for (size_t i = 0; !is_wide && i < size / symbol_bytes; i++)
			wide[i] = bee_widen_symbol(&narrow[i]);
		for (size_t i = 0, count = size / symbol_bytes; i < count; i++)
			take(context, symtab, &wide[i]);
	}
	return true;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return BEE_COMPARE(a->start, b->start)	     ?:
		       b->is_sized - a->is_sized     ?:
		       BEE_COMPARE(b->size, a->size) ?:
		       a->is_local - b->is_local     ?:
						       BEE_COMPARE(a->name, b->name);
}

/* Drops labels inside sized functions, and surplus aliases. */
static void prune(struct bee_symtab *symtab)
{
	struct function *kept = symtab->functions.at;
	uint64_t sized_end = 0;
	size_t count = 0;

	bee_vec_for_each(function, &symtab->functions) {
		if ((!function->is_sized && function->start < sized_end) ||
		    (count >= BEE_MAX_ALIASES &&
		     kept[count - BEE_MAX_ALIASES].start == function->start))
			continue;
		if (function->is_sized)
			sized_end = BEE_MAX(sized_end, function->start + function->size);
		kept[count++] = *function;
	}
	symtab->functions.len = count;
}

struct bee_symtab *bee_symtab_create(struct bee_elf *elf, uint32_t type, bool linker_may_fold)
{
	struct bee_symtab *symtab = bee_new(struct bee_symtab);

	symtab->elf = elf;
	symtab->machine = bee_elf_facts(elf)->machine;
	symtab->linker_may_fold = linker_may_fold;
	if (!find_sections(symtab, type) || !read_symbols(symtab, add_symbol, NULL)) {
		bee_symtab_destroy(symtab);
		return NULL;
	}
	bee_radix_sort(symtab->functions.at, symtab->functions.len, compare_functions);
	prune(symtab);
	return symtab;
}

void bee_symtab_destroy(struct bee_symtab *symtab)
{
	if (!symtab)
		return;
	bee_vec_free(&symtab->code_ends);
	bee_vec_free(&symtab->functions);
	bee_vec_free(&symtab->name);
	bee_vec_free(&symtab->alias);
	free(symtab);
}

static bool read_name(struct bee_symtab *symtab, uint32_t position, struct bee_buf *out)
{
	for (size_t limit = 256; position < symtab->strings.size && limit <= MAX_NAME_BYTES;
	     limit *= 16) {
		size_t size = BEE_MIN(limit, symtab->strings.size - position);

		bee_vec_reserve(out, size);
		if (!bee_elf_read(symtab->elf, symtab->strings.offset + position, out->at, size))
			return false;
		if (memchr(out->at, 0, size))
			return true;
	}
	return bee_elf_complain(symtab->elf, "has a damaged symbol table");
}

bool bee_symtab_scan(struct bee_elf *elf, uint32_t type, bee_symbol_fn *take, void *context)
{
	struct bee_symtab *symtab = bee_new(struct bee_symtab);

	symtab->elf = elf;

	bool is_read = find_sections(symtab, type) && read_symbols(symtab, take, context);

	bee_symtab_destroy(symtab);
	return is_read;
}

char *bee_symtab_copy_name(struct bee_symtab *symtab, const GElf_Sym *symbol)
{
	return read_name(symtab, symbol->st_name, &symtab->alias) && *symtab->alias.at ?
		       bee_strdup((const char *)symtab->alias.at) :
		       NULL;
}

/* @last is the last of its aliases. */
static bool choose_name(struct bee_symtab *symtab, const struct function *last)
{
	BEE_VEC(struct bee_alias) aliases = { 0 };
	bool is_read = true;

	for (size_t i = (size_t)(last - symtab->functions.at) + 1; is_read && i--;) {
		const struct function *alias = &symtab->functions.at[i];

		if (alias->start != last->start || alias->size != last->size)
			break;
		is_read = read_name(symtab, alias->name, &symtab->alias);
		if (is_read)
			bee_vec_push(&aliases, { .name = bee_strdup((const char *)symtab->alias.at),
						 .is_local = alias->is_local,
						 .is_weak = alias->is_weak,
						 .is_function = alias->is_function });
	}
	if (is_read)
		symtab->is_folded = bee_name_aliases(aliases.at, aliases.len,
						     symtab->linker_may_fold, &symtab->name);
	symtab->named = is_read ? last : NULL;
	bee_vec_for_each(alias, &aliases)
		free(alias->name);
	bee_vec_free(&aliases);
	return is_read;
}

static const struct function *find_function(const struct bee_symtab *symtab, uint64_t address)
{
	const struct function *functions = symtab->functions.at;
	size_t above = 0;

	for (size_t high = symtab->functions.len; above < high;) {
		size_t middle = above + (high - above) / 2;

		if (functions[middle].start <= address)
			above = middle + 1;
		else
			high = middle;
	}
	for (size_t i = above; i-- && above - i <= MAX_NESTED;)
		if (address - functions[i].start < functions[i].size &&
		    (functions[i].is_sized || i + 1 == above))
			return &functions[i];
	return NULL;
}

bool bee_symtab_find(struct bee_symtab *symtab, uint64_t address, struct bee_symbol *out)
{
	const struct function *function = find_function(symtab, address);

	if (!function || (function != symtab->named && !choose_name(symtab, function)))
		return false;
	*out = (struct bee_symbol){ .name = bee_buf_text(&symtab->name),
				    .start = function->start,
				    .is_sized = function->is_sized,
				    .is_folded = symtab->is_folded };
	return symtab->name.len;
}

uint64_t bee_symbol_address(struct bee_elf *elf, const char *name)
{
	Elf *handle = bee_elf_begin(elf);
	GElf_Shdr header, strings;
	Elf_Scn *scn = bee_elf_find_section(handle, ".symtab", &header);
	bool fits = scn && gelf_getshdr(elf_getscn(handle, header.sh_link), &strings) &&
		    has_room(elf, header.sh_size + strings.sh_size) &&
		    bee_elf_load(elf, header.sh_offset, header.sh_size) &&
		    bee_elf_load(elf, strings.sh_offset, strings.sh_size);
	Elf_Data *data = fits ? elf_getdata(scn, NULL) : NULL;
	uint64_t address = 0;
	GElf_Sym symbol;

	for (int i = data ? (int)header.sh_info : 0; !address && gelf_getsym(data, i, &symbol); i++)
		if (strcmp(elf_strptr(handle, header.sh_link, symbol.st_name) ?: "", name) == 0)
			address = symbol.st_value;
	elf_end(handle);
	return bee_elf_is_unchanged(elf) ? address : 0;
}
