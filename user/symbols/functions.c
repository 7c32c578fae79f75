// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the function around an address in a file's symbol tables, PLT and Go table. */
#include "symbols/functions.h"

#include "elf/fde.h"
#include "elf/go_table.h"
#include "elf/mini_debug.h"
#include "symbols/aliases.h"
#include "symbols/plt.h"
#include "symbols/symtab.h"

struct bee_functions {
	struct bee_elf *elf, *mini_debug;
	struct bee_symtab *full, *exports; /* MiniDebugInfo is full but for the exports */
	struct bee_plt *plt;
	struct bee_fde_table *fdes;
	uint64_t fde_start, fde_end; /* of the last one found */
	bool has_go, found_folded;
	struct bee_go_table go;
	struct bee_buf name;
};

struct bee_functions *bee_functions_create(struct bee_elf *elf, struct bee_elf *debug_file)
{
	struct bee_functions *functions = bee_new(struct bee_functions);
	bool may_fold = bee_linker_may_fold(elf) || (debug_file && bee_linker_may_fold(debug_file));

	functions->elf = elf;
	functions->full = bee_symtab_create(elf, SHT_SYMTAB, may_fold);
	if (!functions->full && debug_file)
		functions->full = bee_symtab_create(debug_file, SHT_SYMTAB, may_fold);
	if (functions->full)
		return functions;
	functions->exports = bee_symtab_create(elf, SHT_DYNSYM, may_fold);
	functions->mini_debug = bee_mini_debug_open(elf);
	if (functions->mini_debug)
		functions->full = bee_symtab_create(functions->mini_debug, SHT_SYMTAB, may_fold);
	functions->has_go = bee_go_table_open(elf, &functions->go);
	return functions;
}

void bee_functions_destroy(struct bee_functions *functions)
{
	if (!functions)
		return;
	bee_symtab_destroy(functions->full);
	bee_symtab_destroy(functions->exports);
	bee_plt_destroy(functions->plt);
	bee_fde_table_destroy(functions->fdes);
	bee_elf_close(functions->mini_debug);
	bee_vec_free(&functions->name);
	free(functions);
}

static bool find_fde(struct bee_functions *functions, uint64_t address)
{
	struct bee_fde fde;

	if (address >= functions->fde_start && address < functions->fde_end)
		return true;
	if (!functions->fdes)
		functions->fdes = bee_fde_table_create(functions->elf);
	if (bee_fde_find(functions->fdes, address, &fde) != BEE_FDE_FOUND)
		return false;
	functions->fde_start = fde.start;
	functions->fde_end = fde.end;
	return true;
}

static bool find_sized(struct bee_functions *functions, uint64_t address, struct bee_symbol *out)
{
	return (functions->exports && bee_symtab_find(functions->exports, address, out) &&
		out->is_sized) ||
	       (functions->full && bee_symtab_find(functions->full, address, out) && out->is_sized);
}

/* A symbol with no size must not lend its name to a stripped function that follows it. */
static bool find_sizeless(struct bee_functions *functions, uint64_t address, struct bee_symbol *out)
{
	struct bee_symtab *symtab = functions->full ?: functions->exports;

	return symtab && bee_symtab_find(symtab, address, out) &&
	       (find_fde(functions, address) ? functions->fde_start <= out->start :
					       symtab == functions->full);
}

static bool find_in_go(struct bee_functions *functions, uint64_t address, struct bee_symbol *out)
{
	struct bee_go_function function;

	if (!functions->has_go || !bee_go_find(&functions->go, address, &function) ||
	    !bee_go_name(&functions->go, &function, &functions->name))
		return false;
	*out = (struct bee_symbol){ bee_buf_text(&functions->name), function.start };
	return true;
}

static bool find_in_plt(struct bee_functions *functions, uint64_t address, struct bee_symbol *out)
{
	struct bee_plt_target target;

	if (!functions->plt)
		functions->plt = bee_plt_create(functions->elf);
	if (!bee_plt_find(functions->plt, address, &target))
		return false;

	/* The function that picks among a routine's versions bears the routine's name. */
	uint64_t resolver =
		bee_without_thumb_bit(bee_elf_facts(functions->elf)->machine, target.resolver);

	if (!target.name && (!find_sized(functions, resolver, out) || out->start != resolver))
		return false;
	functions->name.len = 0;
	bee_buf_add_text(&functions->name, target.name ?: out->name);
	bee_buf_add_text(&functions->name, "@plt");
	*out = (struct bee_symbol){ bee_buf_text(&functions->name), address };
	return true;
}

const char *bee_functions_find(struct bee_functions *functions, uint64_t address, uint64_t *start)
{
	struct bee_symbol symbol;

	if (find_sized(functions, address, &symbol) || find_in_go(functions, address, &symbol) ||
	    find_in_plt(functions, address, &symbol) ||
	    find_sizeless(functions, address, &symbol)) {
		*start = symbol.start;
		functions->found_folded = symbol.is_folded;
		return symbol.name;
	}
	functions->found_folded = false;
	*start = find_fde(functions, address) ? functions->fde_start : address;
	return NULL;
}

bool bee_functions_found_folded(const struct bee_functions *functions)
{
	return functions->found_folded;
}
