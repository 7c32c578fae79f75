// SPDX-License-Identifier: GPL-2.0-or-later
/* Tries each method of unwinding in turn, until one gives a rule for an address. */
#include "unwind/methods.h"

#include <dwarf.h>

#include "elf/go_table.h"
#include "elf/sections.h"
#include "unwind/cfi.h"
#include "unwind/ehabi.h"
#include "unwind/follow.h"
#include "unwind/go.h"
#include "unwind/known_stubs.h"

#define MAX_ENTRY_STUB_BYTES 160U
#define MAX_PLANTED_STUB_BYTES 48
#define MAX_STUB_FUNCTION_BYTES 512
#define COVERAGE_PROBES 64

struct bee_methods {
	struct bee_elf *elf, *debug_file;
	const struct bee_debug_search *search;
	const struct bee_arch *arch;
	struct bee_fde_table *eh_frame;
	struct bee_fde_table *debug_frame; /* NULL until sought */
	bool has_sought_text;
	struct bee_extent text; /* empty if there is none */
	bool has_sought_go, has_go;
	bool has_judged_tables, has_tables;
	struct bee_go_table go;
};

/* One question to the methods. Each gives true if it has settled it. */
struct query {
	struct bee_methods *methods;
	const struct bee_arch *arch;
	struct bee_site site;
	uint64_t address; /* for a caller, inside its call instruction */
	struct bee_code_reader code;
	struct bee_rule_draft *out;
};

struct bee_methods *bee_methods_create(struct bee_elf *elf, const struct bee_debug_search *search)
{
	struct bee_methods *methods = bee_new(struct bee_methods);

	*methods = (struct bee_methods){ elf, NULL, search, bee_arch_of_file(elf),
					 bee_fde_table_create(elf) };
	return methods;
}

void bee_methods_destroy(struct bee_methods *methods)
{
	if (!methods)
		return;
	bee_fde_table_destroy(methods->eh_frame);
	bee_fde_table_destroy(methods->debug_frame);
	bee_elf_close(methods->debug_file);
	bee_elf_rest(methods->elf);
	free(methods);
}

size_t bee_methods_bytes(const struct bee_methods *methods)
{
	return sizeof(*methods) + bee_elf_cached_bytes(methods->elf) +
	       bee_fde_table_bytes(methods->eh_frame) +
	       (methods->debug_frame ? bee_fde_table_bytes(methods->debug_frame) : 0);
}

static bool make_root(struct query *query)
{
	query->out->rule = (struct bee_rule){ BEE_RULE_ROOT };
	return true;
}

static bool is_blank(struct bee_cursor instructions)
{
	while (bee_cursor_left(&instructions))
		if (bee_take_le(&instructions, 1) != DW_CFA_nop)
			return false;
	return true;
}

/* Assembly often declares a function, and then pushes registers without saying so. */
static void check_against_code(struct query *query)
{
	const struct bee_step *told = &query->out->rule.cfa;
	int32_t at_entry = query->arch->has_terse_cfi ? 0 : query->arch->word_bytes;
	struct bee_rule_draft seen = { 0 };

	if (told->kind == BEE_STEP_IS_REG && told->offset == at_entry &&
	    bee_rule_from_epilogue(query->arch, &query->code, query->site, &seen) &&
	    seen.rule.cfa.base == told->base && seen.rule.cfa.offset != told->offset)
		*query->out = seen;
}

static bool use_fde(struct query *query, const struct bee_fde *fde)
{
	struct bee_elf *elf = query->methods->elf;

	/* An entry's CFI need not say from its first instruction on that nothing called it. */
	if (fde->start == bee_elf_facts(elf)->entry && bee_elf_is_program(elf))
		return make_root(query);
	if (!bee_cfi_rule(query->arch, fde, query->address, query->out)) {
		query->out->rule = (struct bee_rule){ BEE_RULE_DAMAGED };
		bee_elf_complain(elf, "has damaged unwind tables");
	} else if ((!query->site.is_caller || query->arch->has_terse_cfi) &&
		   is_blank(fde->instructions)) {
		check_against_code(query);
	}
	return true;
}

static bool use_table(struct query *query, struct bee_fde_table *table)
{
	struct bee_fde fde;
	enum bee_fde_result result = bee_fde_find(table, query->address, &fde);

	return result == BEE_FDE_FOUND ? use_fde(query, &fde) : result == BEE_FDE_DAMAGED;
}

/* Most new addresses are amid a long function. That is no stub, so no code need be read. */
static bool by_table_alone(struct query *query)
{
	struct bee_fde fde;

	return (!query->site.is_caller || query->site.is_certain) &&
	       bee_fde_find(query->methods->eh_frame, query->address, &fde) == BEE_FDE_FOUND &&
	       fde.end - fde.start > MAX_STUB_FUNCTION_BYTES && query->address + 1 < fde.end &&
	       use_fde(query, &fde);
}

static bool by_known_stub(struct query *query)
{
	return bee_rule_from_known_stub(query->arch, &query->code, query->site, query->out);
}

static bool by_eh_frame(struct query *query)
{
	return (query->arch->has_bad_signal_cfi && by_known_stub(query)) ||
	       use_table(query, query->methods->eh_frame);
}

/* The loader's entry has no tables, nor has any program's on armhf or with musl. */
static bool by_entry_point(struct query *query)
{
	struct bee_elf *elf = query->methods->elf;
	uint64_t distance = query->address - bee_elf_facts(elf)->entry;
	uint64_t entry_offset = query->site.offset - query->site.is_caller - distance;

	return distance < (query->arch->isa->max_entry_distance ?: MAX_ENTRY_STUB_BYTES) &&
	       bee_elf_is_program(elf) &&
	       bee_code_leads_to(query->arch, &query->code, entry_offset, query->site) &&
	       make_root(query);
}

static const struct bee_go_table *go_table(struct bee_methods *methods)
{
	if (!methods->has_sought_go)
		methods->has_go = bee_go_table_open(methods->elf, &methods->go);
	methods->has_sought_go = true;
	return methods->has_go ? &methods->go : NULL;
}

static bool by_go_table(struct query *query)
{
	const struct bee_go_table *table = go_table(query->methods);

	return table && bee_go_rule(query->arch, table, &query->code, query->site, query->address,
				    query->out);
}

/* A library may plant a stub of its own as the return address, which ends in abort() or the like. */
static bool is_planted_stub(struct query *query)
{
	struct bee_site start = { .offset = query->site.offset }, end = query->site;
	struct bee_fde fde;

	if (!query->site.is_caller || query->arch->isa->follows_call(&query->code, query->site) ||
	    bee_fde_find(query->methods->eh_frame, query->address + 1, &fde) != BEE_FDE_FOUND ||
	    fde.start != query->address + 1 || fde.end - fde.start > MAX_PLANTED_STUB_BYTES ||
	    fde.is_signal_frame)
		return false;
	end.offset += fde.end - fde.start;
	/* A stub that may return is a tracer's hook, which keeps the real caller elsewhere. */
	return query->arch->isa->call_target && query->arch->isa->call_target(&query->code, end) &&
	       !bee_rule_from_epilogue(query->arch, &query->code, start,
				       &(struct bee_rule_draft){ 0 });
}

static bool by_fibre_entry(struct query *query)
{
	if (!bee_is_fibre_exit(query->arch, &query->code, query->site) && !is_planted_stub(query))
		return false;
	query->out->rule =
		(struct bee_rule){ .kind = BEE_RULE_ROOT, .flags = BEE_RULE_FIBRE_ENTRY };
	return true;
}

static bool by_debug_frame(struct query *query)
{
	struct bee_methods *methods = query->methods;

	if (!methods->debug_frame) {
		if (!bee_elf_has_debug_section(methods->elf, "frame"))
			methods->debug_file = bee_debug_file_open(methods->elf, methods->search);
		methods->debug_frame =
			bee_fde_table_create_debug(methods->debug_file ?: methods->elf);
	}
	return use_table(query, methods->debug_frame);
}

static bool by_exidx(struct query *query)
{
	struct bee_exidx_entry entry;

	if (!bee_exidx_find(query->methods->elf, query->address, &entry) ||
	    !bee_ehabi_rule(&entry, query->out))
		return false;
	if (!query->site.is_caller)
		query->out->rule.flags |= BEE_RULE_INFERRED;
	return true;
}

static bool by_exidx_at_call(struct query *query)
{
	return query->site.is_caller && by_exidx(query);
}

static bool by_epilogue(struct query *query)
{
	return bee_rule_from_epilogue(query->arch, &query->code, query->site, query->out);
}

static bool by_prologue(struct query *query)
{
	return bee_rule_from_prologue(query->arch, &query->code, query->site, query->out);
}

static bool by_frame_pointer(struct query *query)
{
	query->out->rule.kind = BEE_RULE_FRAME_POINTER;
	if (!query->site.is_caller && query->arch->has_frame_records)
		bee_rule_from_next_steps(query->arch, &query->code, query->site, query->out);
	return true;
}

static const struct bee_extent *text_of(struct bee_methods *methods)
{
	if (!methods->has_sought_text && !bee_elf_section(methods->elf, ".text", &methods->text))
		methods->text.size = 0;
	methods->has_sought_text = true;
	return &methods->text;
}

/* Whether the file's compiler wrote tables. The C runtime brings a few, even where it did not. */
static bool has_tables(struct bee_methods *methods)
{
	const struct bee_extent *text = text_of(methods);
	struct bee_fde fde;
	size_t covered = 0;

	if (methods->has_judged_tables)
		return methods->has_tables;
	methods->has_judged_tables = true;
	if (text->size)
		for (uint64_t i = 0; i < COVERAGE_PROBES; i++)
			covered += bee_fde_find(methods->eh_frame,
						text->address + text->size * i / COVERAGE_PROBES,
						&fde) == BEE_FDE_FOUND &&
				   fde.start != bee_elf_facts(methods->elf)->entry;
	return methods->has_tables = covered >= COVERAGE_PROBES / 4 || go_table(methods);
}

/* What the call before a return address tells of its callee. */
static uint16_t describe_call(struct query *query)
{
	const struct bee_isa *isa = query->arch->isa;
	struct bee_elf *elf = query->methods->elf;
	uint64_t target = isa->call_target ? isa->call_target(&query->code, query->site) : 0,
		 address;

	if (!isa->follows_call(&query->code, query->site))
		return BEE_RULE_FOLLOWS_NO_CALL;
	/* Code with no tables may be a runtime's own, whose stubs jump on to generated code. */
	if (!target || query->out->rule.flags & BEE_RULE_INFERRED ||
	    query->out->rule.kind == BEE_RULE_FRAME_POINTER ||
	    !bee_elf_code_address(elf, target, &address))
		return 0;
	if (address - text_of(query->methods)->address < text_of(query->methods)->size &&
	    bee_fde_starts_at(query->methods->eh_frame, address))
		return BEE_RULE_FOLLOWS_DIRECT_CALL | BEE_RULE_CALLED_TABLE_CODE;
	return BEE_RULE_FOLLOWS_DIRECT_CALL;
}

static bool (*const methods_by_trust[])(struct query *query) = {
	by_fibre_entry,	  by_eh_frame, by_known_stub, by_go_table, by_entry_point,   by_debug_frame,
	by_exidx_at_call, by_epilogue, by_exidx,      by_prologue, by_frame_pointer,
};

size_t bee_methods_pointer_paths(struct bee_methods *methods, uint64_t offset,
				 struct bee_pointer_path out[BEE_MAX_PATHS])
{
	const struct bee_go_table *table = go_table(methods);
	uint64_t address;

	if (!table || !bee_elf_code_address(methods->elf, offset, &address))
		return 0;
	return bee_go_pointer_paths(methods->arch, table, address, out);
}

void bee_methods_draft(struct bee_methods *methods, struct bee_site site,
		       struct bee_rule_draft *out)
{
	const struct bee_arch *arch = methods->arch;
	struct query query; /* an initialiser would zero all of the reader's bytes */

	query.methods = methods;
	query.arch = arch;
	query.site = site;
	query.code.elf = methods->elf;
	query.code.start = query.code.size = 0;
	query.out = out;
	if (!bee_elf_code_address(methods->elf, site.offset - site.is_caller, &query.address))
		return;
	if (!by_table_alone(&query)) {
		for (size_t i = 0; !methods_by_trust[i](&query);)
			i++;
		if (bee_is_after_clone(arch, &query.code, site))
			out->rule.flags |= BEE_RULE_AFTER_CLONE;
	}
	if (site.is_caller && !site.is_certain &&
	    !(out->rule.flags & (BEE_RULE_SIGNAL | BEE_RULE_FIBRE_ENTRY)))
		out->rule.flags |= describe_call(&query);
	if ((out->rule.kind == BEE_RULE_FRAME_POINTER || out->rule.flags & BEE_RULE_INFERRED) &&
	    has_tables(methods))
		out->rule.flags |= BEE_RULE_AMID_TABLES;
	if (!bee_elf_is_unchanged(methods->elf))
		out->rule = (struct bee_rule){ BEE_RULE_DAMAGED };
}
