// SPDX-License-Identifier: GPL-2.0-or-later
/* Names addresses in one ELF file, by combining its symbols with its DWARF. */
#include "symbols/symbolizer.h"

#include "base/budget.h"
#include "base/proxy.h"
#include "elf/sections.h"
#include "symbols/dwarf_worker.h"
#include "symbols/functions.h"
#include "symbols/symtab.h"
#include "symbols/variables.h"

/* Stands for a place with no address. No code lies at 0. */
#define NO_ADDRESS 0
#define MAX_IDLE_CACHE_BYTES (64 * BEE_KIB)

static uint64_t *find_addresses(struct bee_elf *elf, bool is_kernel,
				const struct bee_place_query *query)
{
	uint64_t *addresses = bee_alloc(query->count, sizeof(*addresses));
	uint64_t base = is_kernel ? bee_symbol_address(elf, "_stext") : NO_ADDRESS;

	if (is_kernel && base == NO_ADDRESS)
		bee_elf_complain(elf, "is stripped, or is not a kernel");
	for (size_t i = 0; i < query->count; i++)
		if (!is_kernel)
			bee_elf_code_address(elf, query->offsets[i], &addresses[i]);
		else if (base != NO_ADDRESS)
			addresses[i] = base + query->offsets[i];
	return addresses;
}

/*
 * The symbol table names the outermost function, since DWARF may have an internal alias. But of a
 * part or a clone, such as parse.cold or parse.isra.0, DWARF tells whose it is.
 */
static size_t merge(const char *symbol, struct bee_source_function *chain, size_t count)
{
	size_t kept = 0;

	if (symbol && !(*chain->symbol && strchr(symbol, '.') && strncmp(symbol, "_Z", 2) != 0))
		chain->symbol = symbol;
	if (!*chain->symbol)
		return 0;
	for (size_t i = 0; i < count; i++)
		if (*chain[i].symbol)
			chain[kept++] = chain[i];
	return kept;
}

/* @chain is what DWARF says of the place. */
static void add_symbol(struct bee_functions *functions, uint64_t address,
		       struct bee_source_function *chain, size_t count, struct bee_place *place)
{
	const char *symbol = bee_functions_find(functions, address, &place->start);

	/* The inlined calls and lines are those of just one of the folded functions. */
	if (bee_functions_found_folded(functions)) {
		*chain = (struct bee_source_function){ .symbol = "", .source = "" };
		count = 1;
	}
	place->nr_functions = merge(symbol, chain, count);
}

static void answer_all(struct bee_functions *functions, struct bee_dwarf_worker *worker,
		       const uint64_t *addresses, bool lacks_symbols, unsigned int timeouts,
		       const struct bee_place_query *query)
{
	for (size_t i = 0; i < query->count; i++) {
		struct bee_source_function plain = { "", "" }, *chain = &plain;
		struct bee_place place = { .start = query->offsets[i] };
		size_t count = worker ? bee_dwarf_worker_next(worker, &chain, &place.lack) : 0;

		place.functions = count ? chain : &plain;
		if (addresses[i] != NO_ADDRESS)
			add_symbol(functions, addresses[i], count ? chain : &plain, count ?: 1,
				   &place);
		if (lacks_symbols && !place.nr_functions)
			place.lack = BEE_LACKS_ROOM_FOR_SYMBOLS;
		if (bee_proxy_timeouts() != timeouts)
			place.lack = BEE_LACKS_ANSWER;
		query->answer(query->context, i, &place);
	}
}

/* The part of @query that is about code. Places in data follow it. */
static struct bee_place_query code_of(const struct bee_place_query *query, bool is_kernel)
{
	struct bee_place_query code = *query;

	while (!is_kernel && code.count && code.offsets[code.count - 1] >= BEE_DATA_PLACE)
		code.count--;
	return code;
}

void bee_symbolize_all(struct bee_elf *elf, const struct bee_symbol_options *options,
		       const struct bee_place_query *query)
{
	struct bee_place_query code = code_of(query, options->is_kernel);
	unsigned int refusals = bee_budget_refusals(), timeouts = bee_proxy_timeouts();
	bool has_dwarf = bee_elf_has_debug_section(elf, "info");
	struct bee_elf *debug_file = has_dwarf ? NULL : bee_debug_file_open(elf, &options->search);
	uint64_t *addresses = find_addresses(elf, options->is_kernel, &code);
	/* Symbols come first, and DWARF gets the memory that they leave. */
	struct bee_functions *functions = bee_functions_create(elf, debug_file);
	struct bee_dwarf_worker *worker = NULL;
	const struct bee_dwarf_source source = { .program = elf,
						 .elf = debug_file ?: elf,
						 .search = &options->search };

	if (debug_file)
		has_dwarf = bee_elf_has_debug_section(debug_file, "info");
	if (has_dwarf && !options->skips_dwarf && code.count)
		worker = bee_dwarf_worker_start(&source, addresses, code.count);
	answer_all(functions, worker, addresses, bee_budget_refusals() != refusals, timeouts,
		   &code);
	bee_name_variables(elf, debug_file, query, code.count);
	bee_dwarf_worker_end(worker);
	bee_functions_destroy(functions);
	bee_elf_close(debug_file);
	bee_elf_rest(elf);
	free(addresses);
}

struct bee_symbols {
	struct bee_elf *elf, *debug_file;
	struct bee_functions *functions;
	bool were_refused, has_timed_out; /* while they were loaded */
};

struct bee_symbols *bee_symbols_open(struct bee_elf *elf, const struct bee_debug_search *search)
{
	struct bee_symbols *symbols = bee_new(struct bee_symbols);
	unsigned int refusals = bee_budget_refusals(), timeouts = bee_proxy_timeouts();

	symbols->elf = elf;
	if (!bee_elf_has_debug_section(elf, "info"))
		symbols->debug_file = bee_debug_file_open(elf, search);
	symbols->functions = bee_functions_create(elf, symbols->debug_file);
	symbols->were_refused = bee_budget_refusals() != refusals;
	symbols->has_timed_out = bee_proxy_timeouts() != timeouts;
	bee_elf_rest(elf);
	if (symbols->debug_file)
		bee_elf_rest(symbols->debug_file);
	return symbols;
}

void bee_symbols_close(struct bee_symbols *symbols)
{
	if (!symbols)
		return;
	bee_functions_destroy(symbols->functions);
	bee_elf_close(symbols->debug_file);
	free(symbols);
}

/* The next question is mostly about the same functions, and each read is a call to the proxy. */
static void rest_if_large(struct bee_elf *elf)
{
	if (elf && bee_elf_cached_bytes(elf) > MAX_IDLE_CACHE_BYTES)
		bee_elf_rest(elf);
}

void bee_symbols_name(struct bee_symbols *symbols, const struct bee_place_query *query)
{
	struct bee_place_query code = code_of(query, false);
	uint64_t *addresses = find_addresses(symbols->elf, false, &code);

	answer_all(symbols->functions, NULL, addresses, symbols->were_refused,
		   bee_proxy_timeouts() - symbols->has_timed_out, &code);
	bee_name_variables(symbols->elf, symbols->debug_file, query, code.count);
	rest_if_large(symbols->elf);
	rest_if_large(symbols->debug_file);
	free(addresses);
}
