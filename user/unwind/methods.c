// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/methods.h"

#include <dwarf.h>

#include "elf/go_table.h"
#include "elf/sections.h"
#include "unwind/cfi.h"
#include "unwind/ehabi.h"
#include "unwind/follow.h"
#include "unwind/landmarks.h"

#define MAX_ENTRY_STUB_BYTES 160

struct bee_methods {
	struct bee_elf *elf, *debug_file;
	const struct bee_debug_search *search;
	const struct bee_arch *arch;
	struct bee_fde_table *eh_frame;
	struct bee_fde_table *debug_frame; /* NULL until sought */
	bool has_sought_go, has_go;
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
	struct bee_rule_draft seen = { 0 };

	if (told->kind == BEE_STEP_IS_REG && told->offset == query->arch->word_bytes &&
	    bee_rule_from_epilogue(query->arch, &query->code, query->site, &seen) &&
	    seen.rule.cfa.base == told->base && seen.rule.cfa.offset != told->offset)
		*query->out = seen;
}

static bool use_table(struct query *query, struct bee_fde_table *table)
{
	struct bee_elf *elf = query->methods->elf;
	struct bee_fde fde;
	enum bee_fde_result result = bee_fde_find(table, query->address, &fde);

	if (result != BEE_FDE_FOUND)
		return result == BEE_FDE_DAMAGED;
	/* An entry's CFI need not say from its first instruction on that nothing called it. */
	if (fde.start == bee_elf_facts(elf)->entry && bee_elf_is_program(elf))
		return make_root(query);
	if (!bee_cfi_rule(query->arch, &fde, query->address, query->out)) {
		query->out->rule = (struct bee_rule){ BEE_RULE_DAMAGED };
		bee_elf_complain(elf, "has damaged unwind tables");
	} else if (!query->site.is_caller && is_blank(fde.instructions)) {
		check_against_code(query);
	}
	return true;
}

static bool by_landmark(struct query *query)
{
	return bee_rule_from_landmark(query->arch, &query->code, query->site, query->out);
}

static bool by_eh_frame(struct query *query)
{
	/* Where arm64's vDSO has CFI for its signal trampoline, that skips the interrupted frame. */
	return (query->arch->machine == EM_AARCH64 && by_landmark(query)) ||
	       use_table(query, query->methods->eh_frame);
}

/* The loader's entry has no tables, nor has any program's on armhf or with musl. */
static bool by_entry_point(struct query *query)
{
	struct bee_elf *elf = query->methods->elf;
	uint64_t distance = query->address - bee_elf_facts(elf)->entry;
	uint64_t entry_offset = query->site.offset - query->site.is_caller - distance;

	return distance < MAX_ENTRY_STUB_BYTES && bee_elf_is_program(elf) &&
	       bee_code_leads_to(query->arch, &query->code, entry_offset, query->site) &&
	       make_root(query);
}

static bool by_go_table(struct query *query)
{
	struct bee_methods *methods = query->methods;
	const struct bee_arch *arch = query->arch;
	struct bee_rule_draft *out = query->out;
	struct bee_go_function function;
	int32_t bytes, word = arch->word_bytes;

	if (!methods->has_sought_go)
		methods->has_go = bee_go_table_open(methods->elf, &methods->go);
	methods->has_sought_go = true;
	if (!methods->has_go || !bee_go_find(&methods->go, query->address, &function))
		return false;
	if (function.is_outermost)
		return make_root(query);
	out->rule.kind = BEE_RULE_FRAME_POINTER;
	if (function.switches_stacks ||
	    !bee_go_frame_bytes(&methods->go, &function, query->address, &bytes))
		return true;

	bool is_pushed = arch->return_reg == arch->pc;

	bee_draft_begin(out, 0, arch->return_reg, arch->sp, bytes + (is_pushed ? word : 0));
	if (is_pushed || bytes)
		bee_draft_saved(out, arch->return_reg, is_pushed ? -word : -bytes);
	if (bytes && word == 8)
		bee_draft_saved(out, arch->fp, is_pushed ? -16 : -bytes - 8);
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
	return true;
}

static bool (*const methods_by_trust[])(struct query *query) = {
	by_eh_frame,	  by_landmark, by_go_table, by_entry_point, by_debug_frame,
	by_exidx_at_call, by_epilogue, by_exidx,    by_prologue,    by_frame_pointer,
};

void bee_methods_draft(struct bee_methods *methods, struct bee_site site,
		       struct bee_rule_draft *out)
{
	const struct bee_arch *arch = methods->arch;
	struct query query = { methods, arch, site, .code.elf = methods->elf, .out = out };

	if (!bee_elf_code_address(methods->elf, site.offset - site.is_caller, &query.address))
		return;
	for (size_t i = 0; !methods_by_trust[i](&query);)
		i++;
	if (bee_is_after_clone(arch, &query.code, site))
		out->rule.flags |= BEE_RULE_AFTER_CLONE;
	if (site.is_caller && !(out->rule.flags & BEE_RULE_SIGNAL) &&
	    !arch->isa->follows_call(&query.code, site))
		out->rule.flags |= BEE_RULE_FOLLOWS_NO_CALL;
	if (!bee_elf_is_unchanged(methods->elf))
		out->rule = (struct bee_rule){ BEE_RULE_DAMAGED };
}
