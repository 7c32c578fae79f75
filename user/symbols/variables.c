// SPDX-License-Identifier: GPL-2.0-or-later
/* Few addresses are asked for, so one pass over a symbol table serves, and nothing is kept. */
#include "symbols/variables.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/search.h"
#include "symbols/demangle.h"
#include "symbols/symtab.h"

struct variable {
	uint64_t start;
	char *symbol; /* or NULL */
};

struct search {
	const uint64_t *offsets;
	struct variable *found;
	size_t count;
};

static size_t count_below(const struct search *search, uint64_t address)
{
	return bee_count_leading(i, search->count, search->offsets[i] - BEE_DATA_PLACE < address);
}

static void take_symbol(void *context, struct bee_symtab *symtab, const GElf_Sym *symbol)
{
	const struct search *search = context;

	if (GELF_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_shndx == SHN_UNDEF)
		return;
	for (size_t i = count_below(search, symbol->st_value);
	     i < search->count &&
	     search->offsets[i] - BEE_DATA_PLACE - symbol->st_value < symbol->st_size;
	     i++)
		if (!search->found[i].symbol)
			search->found[i] = (struct variable){
				.start = symbol->st_value,
				.symbol = bee_symtab_copy_name(symtab, symbol),
			};
}

/* A name with an offset behind it could not be demangled later. */
static char *with_offset(const char *symbol, uint64_t offset)
{
	char *plain = offset ? bee_demangle_short(symbol) : NULL;
	char *name = offset ? bee_format("%s+0x%" PRIx64, plain ?: symbol, offset) :
			      bee_strdup(symbol);

	free(plain);
	return name;
}

void bee_name_variables(struct bee_elf *elf, struct bee_elf *debug_file,
			const struct bee_place_query *query, size_t first)
{
	struct search search = { .offsets = query->offsets + first, .count = query->count - first };

	if (!search.count)
		return;
	search.found = bee_alloc(search.count, sizeof(*search.found));
	if (!bee_symtab_scan(elf, SHT_SYMTAB, take_symbol, &search) &&
	    !(debug_file && bee_symtab_scan(debug_file, SHT_SYMTAB, take_symbol, &search)))
		bee_symtab_scan(elf, SHT_DYNSYM, take_symbol, &search);
	for (size_t i = 0; i < search.count; i++) {
		const struct variable *variable = &search.found[i];
		uint64_t address = search.offsets[i] - BEE_DATA_PLACE;
		char *name = variable->symbol ?
				     with_offset(variable->symbol, address - variable->start) :
				     NULL;

		query->answer(query->context, first + i,
			      &(struct bee_place){ .start = address,
						   .nr_functions = name != NULL,
						   .functions = &(struct bee_source_function){
							   .symbol = name, .source = "" } });
		free(name);
		free(variable->symbol);
	}
	free(search.found);
}
