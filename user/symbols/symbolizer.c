// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/symbolizer.h"

#include "base/alloc.h"
#include "elf/fde.h"
#include "symbols/symtab.h"

struct bee_symbolizer {
	struct bee_elf *elf, *debug_file;
	struct bee_symtab *symtab;
	bool has_only_exports;
	struct bee_fde_table *fdes; /* made when first needed */
	uint64_t fde_start, fde_end; /* of the last one found */
};

struct bee_symbolizer *bee_symbolizer_create(struct bee_elf *elf,
					     const struct bee_debug_search *search)
{
	struct bee_symbolizer *symbolizer = bee_new(struct bee_symbolizer);

	symbolizer->elf = elf;
	symbolizer->symtab = bee_symtab_create(elf, SHT_SYMTAB);
	if (!symbolizer->symtab)
		symbolizer->debug_file = bee_debug_file_open(elf, search);
	if (symbolizer->debug_file)
		symbolizer->symtab = bee_symtab_create(symbolizer->debug_file, SHT_SYMTAB);
	symbolizer->has_only_exports = !symbolizer->symtab;
	if (symbolizer->has_only_exports)
		symbolizer->symtab = bee_symtab_create(elf, SHT_DYNSYM);
	return symbolizer;
}

void bee_symbolizer_destroy(struct bee_symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	bee_fde_table_destroy(symbolizer->fdes);
	bee_symtab_destroy(symbolizer->symtab);
	bee_elf_close(symbolizer->debug_file);
	free(symbolizer);
}

static bool find_fde(struct bee_symbolizer *symbolizer, uint64_t address)
{
	struct bee_fde fde;

	if (address >= symbolizer->fde_start && address < symbolizer->fde_end)
		return true;
	if (!symbolizer->fdes)
		symbolizer->fdes = bee_fde_table_create(symbolizer->elf);
	if (bee_fde_find(symbolizer->fdes, address, &fde) != BEE_FDE_FOUND)
		return false;
	symbolizer->fde_start = fde.start;
	symbolizer->fde_end = fde.end;
	return true;
}

struct bee_place bee_symbolize(struct bee_symbolizer *symbolizer, uint64_t file_offset)
{
	struct bee_symbol symbol = { 0 };
	uint64_t address;

	if (!bee_elf_code_address(symbolizer->elf, file_offset, &address))
		return (struct bee_place){ NULL, file_offset };

	bool has_symbol = symbolizer->symtab &&
			  bee_symtab_find(symbolizer->symtab, address, &symbol);

	if (has_symbol && symbol.is_sized)
		return (struct bee_place){ symbol.name, symbol.start };

	/* A symbol with no size must not lend its name to a stripped function that follows it. */
	bool has_fde = find_fde(symbolizer, address);

	if (has_symbol &&
	    (has_fde ? symbolizer->fde_start <= symbol.start : !symbolizer->has_only_exports))
		return (struct bee_place){ symbol.name, symbol.start };
	return (struct bee_place){ NULL, has_fde ? symbolizer->fde_start : address };
}
