// SPDX-License-Identifier: GPL-2.0-or-later
/* Infers an unwind rule by following a function's instructions, on any architecture. */
#include "unwind/follow.h"

#include <dwarf.h>
#include <string.h>

#include "base/map.h"
#include "base/vec.h"

#define MAX_INSTRUCTIONS 4096
#define MAX_TOUR_STEPS 256
#define MAX_WAITING 192
#define MAX_STARTS_TRIED 16
#define MAX_OFFSET (1 << 24)
#define NO_GOAL UINT64_MAX
/* Stands for the value of a path's loaded_sp, as if that were one more register. */
#define LOADED_SP BEE_MAX_REGS

struct search {
	struct bee_follower follower; /* first, so that it leads back here */
	struct bee_map visited;
	/* A call may never return, and then junk follows it. So such paths wait for all others. */
	BEE_VEC(struct bee_path) forks, after_calls;
	size_t next_after_call;
	bool keeps_records; /* the code is taken to make a frame record before any call */
	bool has_met_call;
	bool has_guess;
	struct bee_path guess;
};

static struct search *search_of(struct bee_follower *follower)
{
	return (struct search *)follower;
}

static bool are_same(struct bee_value a, struct bee_value b)
{
	return a.kind == b.kind && a.reg == b.reg && a.offset == b.offset;
}

static struct bee_value original(unsigned int reg)
{
	return (struct bee_value){ BEE_VALUE_REG, (uint8_t)reg };
}

static struct bee_value plus(struct bee_value value, int64_t addend)
{
	int64_t sum = value.offset + addend;

	if (addend && (value.kind != BEE_VALUE_REG || sum < -MAX_OFFSET || sum > MAX_OFFSET))
		return (struct bee_value){ BEE_VALUE_UNKNOWN };
	value.offset = (int32_t)sum;
	return value;
}

void bee_follow_fork(struct bee_follower *follower, uint64_t pc)
{
	struct search *search = search_of(follower);

	if (search->forks.len == MAX_WAITING)
		return;
	bee_vec_push(&search->forks, follower->path);
	search->forks.at[search->forks.len - 1].pc = pc;
}

void bee_follow_mark_data(struct bee_follower *follower, uint64_t offset)
{
	bee_map_put(&search_of(follower)->visited, offset, 1);
	bee_map_put(&search_of(follower)->visited, offset + 2, 1);
}

void bee_follow_add(struct bee_follower *follower, unsigned int to, unsigned int from,
		    int64_t addend)
{
	follower->path.regs[to] = plus(follower->path.regs[from], addend);
}

static bool is_constant(struct bee_value value)
{
	return value.kind == BEE_VALUE_REG && value.reg == 0;
}

void bee_follow_sum(struct bee_follower *follower, unsigned int to, unsigned int first,
		    unsigned int second, bool subtracts)
{
	const struct bee_value *regs = follower->path.regs;

	if (is_constant(regs[second]))
		bee_follow_add(follower, to, first,
			       subtracts ? -regs[second].offset : regs[second].offset);
	else if (is_constant(regs[first]) && !subtracts)
		bee_follow_add(follower, to, second, regs[first].offset);
	else
		bee_follow_forget(follower, to);
}

/* Code that realigns its stack fetches the old stack pointer from its frame before it returns. */
static void name_loaded_sp(const struct bee_arch *arch, struct bee_path *path)
{
	struct bee_value sp = path->regs[arch->sp];

	if (sp.kind != BEE_VALUE_LOADED || sp.reg != arch->sp ||
	    path->loaded_sp.kind != BEE_VALUE_UNKNOWN || !arch->has_frame_records)
		return;
	path->loaded_sp = sp;
	path->regs[arch->sp] = original(LOADED_SP);
}

static size_t find_store(const struct bee_path *path, struct bee_value address)
{
	size_t i = 0;

	while (i < path->nr_stores && !are_same(path->stores[i].address, address))
		i++;
	return i;
}

void bee_follow_load(struct bee_follower *follower, unsigned int reg, unsigned int base,
		     int32_t offset)
{
	struct bee_path *path = &follower->path;
	struct bee_value address = plus(path->regs[base], offset);
	size_t store = find_store(path, address);
	bool was_free = address.reg == follower->arch->sp && address.offset < 0;

	if (store < path->nr_stores)
		path->regs[reg] = path->stores[store].value;
	else if (address.kind != BEE_VALUE_REG || was_free)
		bee_follow_forget(follower, reg);
	else
		path->regs[reg] =
			(struct bee_value){ BEE_VALUE_LOADED, address.reg, address.offset };
}

void bee_follow_store(struct bee_follower *follower, unsigned int reg, unsigned int base,
		      int32_t offset)
{
	const struct bee_arch *arch = follower->arch;
	struct bee_path *path = &follower->path;
	struct bee_value address = plus(path->regs[base], offset);
	size_t store = find_store(path, address);
	bool matters = arch->callee_saved >> reg & 1 || reg == arch->return_reg ||
		       are_same(address, path->regs[arch->sp]); /* it may push a return address */

	/* A later load must not take this for a stack pointer that is already saved there. */
	matters |= arch->return_reg == arch->pc && path->nr_stores < BEE_MAX_STORES / 2;

	/*
	 * Once the table is full, drop later stores: the prologue's, which matter most, are in it.
	 */
	if (!matters || address.kind != BEE_VALUE_REG || store == BEE_MAX_STORES)
		return;
	path->stores[store].address = address;
	path->stores[store].value = path->regs[reg];
	path->nr_stores += store == path->nr_stores;
}

enum bee_outcome bee_follow_jump_through(struct bee_follower *follower, unsigned int reg,
					 bool is_tail_call)
{
	const struct bee_arch *arch = follower->arch;

	bee_follow_add(follower, arch->pc, arch->return_reg, 0);
	return is_tail_call || reg == arch->return_reg ? BEE_RETURNS : BEE_MAY_RETURN;
}

/* Whether the path has given up a frame: the one that it began in, or one that it made. */
static bool has_left_frame(const struct bee_arch *arch, const struct bee_path *path)
{
	struct bee_value sp = path->regs[arch->sp];

	if (sp.kind != BEE_VALUE_REG || sp.reg != arch->sp || sp.offset)
		return sp.kind == BEE_VALUE_REG && (sp.reg != arch->sp || sp.offset > 0);
	for (size_t i = 0; i < path->nr_stores; i++)
		if (path->stores[i].address.reg == arch->sp && path->stores[i].address.offset < 0)
			return true;
	return false;
}

enum bee_outcome bee_follow_jump_or_switch(struct bee_follower *follower)
{
	const struct bee_arch *arch = follower->arch;
	struct bee_site next = { .offset = follower->path.pc };
	bool is_tail_call = has_left_frame(arch, &follower->path);

	/* What follows a switch is one of its cases, unless it is the next function. */
	if (!is_tail_call && !arch->isa->may_start(follower->code, next))
		return BEE_GOES_ON;
	return bee_follow_jump_through(follower, arch->pc, is_tail_call);
}

/* Whether the stack pointer is as it must be at a call, going by the path's first. */
static bool is_aligned(const struct bee_follower *follower)
{
	struct bee_value sp = follower->path.regs[follower->arch->sp],
			 first = follower->path.call_sp;

	/* The i386 vDSO keeps no alignment. But all its calls return, which is what this is to test. */
	if (follower->arch->machine == EM_386 && follower->code->elf &&
	    bee_elf_facts(follower->code->elf)->is_image)
		return true;
	return first.kind != BEE_VALUE_REG || sp.kind != BEE_VALUE_REG || first.reg != sp.reg ||
	       (sp.offset - first.offset) % follower->arch->call_alignment == 0;
}

static void note_call(struct bee_follower *follower)
{
	struct bee_path *path = &follower->path;

	if (!path->has_called)
		path->call_sp = path->regs[follower->arch->sp];
	path->has_called = true;
	bee_follow_forget(follower, follower->arch->return_reg);
}

static uint8_t frame_reg(const struct bee_arch *arch, const struct bee_path *path)
{
	return path->is_thumb ? 7 : arch->fp;
}

/* Code that follows a call with no return is another function's, and rarely passes these tests. */
static bool is_credible_return(const struct bee_follower *follower)
{
	const struct bee_arch *arch = follower->arch;
	const struct bee_path *path = &follower->path;
	struct bee_value sp = path->regs[arch->sp], pc = path->regs[arch->pc];

	if (sp.kind != BEE_VALUE_REG || (sp.reg == arch->sp && sp.offset < 0) ||
	    (sp.reg != arch->sp && sp.reg != frame_reg(arch, path) && sp.reg != LOADED_SP))
		return false;
	if (!is_aligned(follower))
		return false;
	if (pc.kind == BEE_VALUE_LOADED)
		return pc.reg == sp.reg && pc.offset < sp.offset;
	return arch->return_reg != arch->pc && are_same(pc, original(arch->return_reg));
}

static bool take_waiting_path(struct search *search)
{
	if (search->forks.len)
		search->follower.path = search->forks.at[--search->forks.len];
	else if (search->next_after_call < search->after_calls.len)
		search->follower.path = search->after_calls.at[search->next_after_call++];
	else
		return false;
	return true;
}

static enum bee_outcome step_once(struct search *search)
{
	struct bee_follower *follower = &search->follower;
	const struct bee_path *path = &follower->path;

	/* Conditional instructions are run both ways. */
	if (!path->assumed && !path->it_state) {
		if (bee_map_get(&search->visited, path->pc))
			return BEE_DEAD_END;
		bee_map_put(&search->visited, path->pc, 1);
	}

	enum bee_outcome outcome = follower->arch->isa->step(follower);

	name_loaded_sp(follower->arch, &follower->path);
	return outcome;
}

/* Whether the path has just pointed the frame pointer at a new frame record. */
static bool has_made_record(const struct bee_arch *arch, const struct bee_path *path)
{
	struct bee_value fp = path->regs[arch->fp];

	if (fp.kind != BEE_VALUE_REG || fp.reg != arch->sp)
		return false;
	/*
	 * If the path has no store of the old frame pointer, that was saved before the path began.
	 */
	for (size_t i = 0; i < path->nr_stores; i++)
		if (are_same(path->stores[i].value, original(arch->fp)))
			return are_same(path->stores[i].address, fp);
	return true;
}

/* A new record holds all that a return would restore, so the rest of the function is not needed. */
static enum bee_outcome return_by_record(struct bee_follower *follower)
{
	const struct bee_arch *arch = follower->arch;
	struct bee_path *path = &follower->path;

	if (path->has_called)
		return BEE_DEAD_END; /* The path has run into the next function. */
	bee_follow_load(follower, arch->pc, arch->fp, arch->word_bytes);
	bee_follow_add(follower, arch->sp, arch->fp, 2 * (int64_t)arch->word_bytes);
	bee_follow_load(follower, arch->fp, arch->fp, 0);
	path->regs[arch->sp].offset = BEE_MAX(path->regs[arch->sp].offset, 0);
	return BEE_RETURNS;
}

static enum bee_outcome judge(struct search *search, enum bee_outcome outcome)
{
	struct bee_follower *follower = &search->follower;

	search->has_met_call |= outcome == BEE_CALLS;
	if (!search->keeps_records)
		return outcome == BEE_JUMPS_AWAY ? BEE_DEAD_END : outcome;
	/* A link register is no evidence for a tail call: it holds a stale address after any call. */
	if (outcome == BEE_MAY_RETURN || (outcome == BEE_JUMPS_AWAY && follower->path.has_called))
		return BEE_DEAD_END;
	if (outcome == BEE_GOES_ON && has_made_record(follower->arch, &follower->path))
		return return_by_record(follower);
	return outcome;
}

/* Leaves the path at @goal, or if there is none, just past a return. */
static bool explore(struct search *search, uint64_t goal)
{
	struct bee_follower *follower = &search->follower;

	for (size_t count = 0; count < MAX_INSTRUCTIONS; count++) {
		if (follower->path.pc == goal)
			return true;

		enum bee_outcome outcome = judge(search, step_once(search));

		if (outcome == BEE_GOES_ON)
			continue;
		if (outcome == BEE_CALLS && !is_aligned(follower))
			outcome = BEE_DEAD_END;
		if (outcome == BEE_CALLS) {
			note_call(follower);
			if (follower->path.pc == goal)
				return true;
			if (search->after_calls.len < MAX_WAITING)
				bee_vec_push(&search->after_calls, follower->path);
		} else if (outcome != BEE_DEAD_END && goal == NO_GOAL &&
			   is_credible_return(follower)) {
			if (outcome == BEE_RETURNS)
				return true;
			if (!search->has_guess)
				search->guess = follower->path;
			search->has_guess = true;
		}
		if (!take_waiting_path(search))
			break;
	}
	follower->path = search->guess;
	return search->has_guess;
}

static void begin_search(struct search *search, struct bee_site start)
{
	struct bee_follower *follower = &search->follower;

	follower->path = (struct bee_path){ .pc = start.offset, .is_thumb = start.is_thumb };
	for (unsigned int reg = 0; reg < follower->arch->nr_regs; reg++)
		follower->path.regs[reg] = original(reg);
	if (start.is_caller)
		note_call(follower);
}

static void end_search(struct search *search)
{
	bee_map_free(&search->visited);
	bee_vec_free(&search->forks);
	bee_vec_free(&search->after_calls);
}

static bool run_search(struct search *search, struct bee_site start, uint64_t goal)
{
	begin_search(search, start);

	bool is_found = explore(search, goal);

	end_search(search);
	return is_found;
}

static struct bee_code_visit visit_of(const struct bee_follower *follower, bool is_return)
{
	struct bee_value sp = follower->path.regs[follower->arch->sp];

	return (struct bee_code_visit){
		.offset = follower->path.pc,
		.is_return = is_return,
		.knows_sp = sp.kind == BEE_VALUE_REG && sp.reg == follower->arch->sp,
		.sp_change = sp.offset,
	};
}

void bee_code_tour(const struct bee_arch *arch, struct bee_code_reader *code, uint64_t start,
		   bool (*visit)(void *context, struct bee_code_visit visit), void *context)
{
	struct search search = { .follower = { .arch = arch, .code = code } };

	begin_search(&search, (struct bee_site){ .offset = start });
	for (size_t count = 0; count < MAX_TOUR_STEPS; count++) {
		enum bee_outcome outcome = visit(context, visit_of(&search.follower, false)) ?
						   step_once(&search) :
						   BEE_DEAD_END;

		if (outcome == BEE_CALLS)
			visit(context, visit_of(&search.follower, true));
		if (outcome != BEE_GOES_ON && !take_waiting_path(&search))
			break;
	}
	end_search(&search);
}

static bool follow(const struct bee_arch *arch, struct bee_code_reader *code, struct bee_site start,
		   uint64_t goal, struct bee_path *out)
{
	struct search search = { .follower = { .arch = arch, .code = code } };
	bool is_found = run_search(&search, start, goal);

	*out = search.follower.path;
	return is_found;
}

static void restore(struct bee_rule_draft *out, uint8_t reg, struct bee_value value,
		    struct bee_value cfa)
{
	if (value.kind == BEE_VALUE_LOADED && value.reg == cfa.reg)
		bee_draft_saved(out, reg, value.offset - cfa.offset);
	else if (!are_same(value, original(reg)))
		bee_draft_step(out, (struct bee_step){ .reg = reg, .kind = BEE_STEP_LOST });
}

/* @path has just returned. */
static void rule_from_return(const struct bee_arch *arch, const struct bee_path *path,
			     struct bee_rule_draft *out)
{
	struct bee_value cfa = path->regs[arch->sp];

	bee_draft_begin(out, BEE_RULE_INFERRED, arch->return_reg, cfa.reg, cfa.offset);
	restore(out, arch->return_reg, path->regs[arch->pc], cfa);
	for (uint8_t reg = 0; reg < 32; reg++)
		if (arch->callee_saved >> reg & 1)
			restore(out, reg, path->regs[reg], cfa);
	if (cfa.reg != LOADED_SP)
		return;

	const struct bee_op ops[] = {
		{ .atom = DW_OP_bregx,
		  .reg = arch->sp,
		  .operand = (uint64_t)path->loaded_sp.offset },
		{ .atom = DW_OP_deref },
		{ .atom = DW_OP_plus_uconst, .operand = (uint64_t)cfa.offset },
	};

	memcpy(out->ops, ops, sizeof(ops));
	out->rule.nr_ops = BEE_ARRAY_LEN(ops);
	out->rule.cfa =
		(struct bee_step){ .kind = BEE_STEP_IS_EXPRESSION, .nr_ops = BEE_ARRAY_LEN(ops) };
}

bool bee_rule_from_epilogue(const struct bee_arch *arch, struct bee_code_reader *code,
			    struct bee_site site, struct bee_rule_draft *out)
{
	struct bee_path path;

	if (!follow(arch, code, site, NO_GOAL, &path))
		return false;
	rule_from_return(arch, &path, out);
	return true;
}

void bee_rule_from_next_steps(const struct bee_arch *arch, struct bee_code_reader *code,
			      struct bee_site site, struct bee_rule_draft *out)
{
	struct search search = { .follower = { .arch = arch, .code = code },
				 .keeps_records = true };
	const struct bee_path *path = &search.follower.path;

	out->rule = (struct bee_rule){ .kind = BEE_RULE_FRAME_POINTER };
	if (!run_search(&search, site, NO_GOAL)) {
		/* A runtime's own stubs, which lie in a file, may work in their caller's frame. */
		if (!search.has_met_call && (code->elf || !search.follower.has_used_frame))
			out->rule.flags = BEE_RULE_MAY_LACK_FRAME;
	} else if (path->regs[arch->sp].reg == arch->sp) {
		rule_from_return(arch, path, out);
		out->rule.flags |= BEE_RULE_DOUBTFUL;
	}
}

/* Code that keeps one, as a JIT's runtime does, may move its stack pointer in any way. */
static bool has_frame_record(const struct bee_arch *arch, const struct bee_path *path)
{
	size_t store = find_store(path, path->regs[arch->fp]);

	return arch->has_frame_records && store < path->nr_stores &&
	       are_same(path->stores[store].value, original(arch->fp));
}

/* @path began at the function's entry. */
static bool rule_from_stores(const struct bee_arch *arch, const struct bee_path *path,
			     bool is_caller, struct bee_rule_draft *out)
{
	int32_t pushed = arch->return_reg == arch->pc ? arch->word_bytes : 0;
	bool trusts_sp = path->regs[arch->sp].kind == BEE_VALUE_REG &&
			 !has_frame_record(arch, path);
	uint8_t base = trusts_sp ? arch->sp : frame_reg(arch, path);
	struct bee_value anchor = path->regs[base];
	uint64_t saved = 0;

	if (anchor.kind != BEE_VALUE_REG || anchor.reg != arch->sp || anchor.offset > 0 ||
	    (is_caller && base == arch->sp && (pushed - anchor.offset) % arch->call_alignment))
		return false;
	/* On i386 a callee may pop an argument, which only the alignment at a later call gives away. */
	if (arch->machine == EM_386 && path->has_called && !is_caller)
		return false;
	bee_draft_begin(out, BEE_RULE_INFERRED, arch->return_reg, base, pushed - anchor.offset);
	if (pushed)
		bee_draft_saved(out, arch->pc, -pushed);
	for (size_t i = 0; i < path->nr_stores; i++) {
		struct bee_value address = path->stores[i].address, value = path->stores[i].value;

		if (address.reg != arch->sp || !are_same(value, original(value.reg)) ||
		    value.reg == arch->sp || value.reg == arch->pc || value.reg == LOADED_SP ||
		    saved >> value.reg & 1)
			continue;
		saved |= (uint64_t)1 << value.reg;
		bee_draft_saved(out, value.reg, address.offset - pushed);
	}
	return pushed || saved >> arch->return_reg & 1 || !path->has_called;
}

bool bee_rule_from_prologue(const struct bee_arch *arch, struct bee_code_reader *code,
			    struct bee_site site, struct bee_rule_draft *out)
{
	uint64_t lowest = site.offset - BEE_MIN(site.offset, arch->isa->max_prologue_distance);
	struct bee_site start = site;
	struct bee_path path;

	start.offset += !site.is_caller; /* it may be the start itself */
	for (size_t tries = 0; tries < MAX_STARTS_TRIED && start.offset-- > lowest;) {
		if (!arch->isa->may_start(code, start))
			continue;
		tries++;
		if (follow(arch, code, (struct bee_site){ start.offset, false, site.is_thumb },
			   site.offset, &path) &&
		    rule_from_stores(arch, &path, site.is_caller, out))
			return true;
	}
	out->rule = (struct bee_rule){ 0 };
	return false;
}

bool bee_code_leads_to(const struct bee_arch *arch, struct bee_code_reader *code, uint64_t start,
		       struct bee_site site)
{
	struct bee_path path;

	return follow(arch, code, (struct bee_site){ start, false, site.is_thumb }, site.offset,
		      &path);
}
