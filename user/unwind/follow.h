/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Makes rules from the instructions themselves, by following them and noting what they do to the
 * stack. Other arithmetic is passed over: whatever it does to a callee-saved register, the function
 * must undo by a load before it returns.
 */
#ifndef BEE_UNWIND_FOLLOW_H
#define BEE_UNWIND_FOLLOW_H

#include "unwind/arch.h"
#include "unwind/code.h"

/* From @site on to a return. @out starts zeroed, in this and the next. */
bool bee_rule_from_epilogue(const struct bee_arch *arch, struct bee_code_reader *code,
			    struct bee_site site, struct bee_rule_draft *out);
/* For a function that never returns: from its likely start on to @site. */
bool bee_rule_from_prologue(const struct bee_arch *arch, struct bee_code_reader *code,
			    struct bee_site site, struct bee_rule_draft *out);
/*
 * For interrupted code that keeps frame pointers, but may have no frame of its own just now. Gives
 * a doubtful rule if it is about to return, jump away or make its frame, and else the frame pointer.
 */
void bee_rule_from_next_steps(const struct bee_arch *arch, struct bee_code_reader *code,
			      struct bee_site site, struct bee_rule_draft *out);
/* Whether the code at the offset @start leads to @site, other than by calling it. */
bool bee_code_leads_to(const struct bee_arch *arch, struct bee_code_reader *code, uint64_t start,
		       struct bee_site site);

/* A place that the code may come to. */
struct bee_code_visit {
	uint64_t offset;
	bool is_return; /* from a call, which ends the path */
	bool knows_sp;
	int32_t sp_change; /* since the start */
};

/* Follows the paths from @start for a few hundred steps. @visit gives false to end one. */
void bee_code_tour(const struct bee_arch *arch, struct bee_code_reader *code, uint64_t start,
		   bool (*visit)(void *context, struct bee_code_visit visit), void *context);

/* The rest is for the decoders of instructions. Registers have their DWARF numbers. */

#define BEE_MAX_STORES 24

/* In terms of the registers where the path began. */
struct bee_value {
	enum { BEE_VALUE_UNKNOWN, BEE_VALUE_REG, BEE_VALUE_LOADED } kind : 8;
	uint8_t reg;
	int32_t offset; /* added to @reg; a loaded value is the word that was there */
};

struct bee_path {
	uint64_t pc;
	bool is_thumb;
	uint8_t it_state; /* as Thumb's IT instruction sets it */
	uint8_t assumed; /* an Arm condition that is taken to hold, plus 1; or 0 */
	bool has_called;
	struct bee_value call_sp; /* at the first call */
	struct bee_value
		loaded_sp; /* where a realigned frame kept it; unknown until it is fetched */
	struct bee_value regs[BEE_MAX_REGS];
	size_t nr_stores;
	struct {
		struct bee_value address, value;
	} stores[BEE_MAX_STORES];
};

struct bee_follower {
	const struct bee_arch *arch;
	struct bee_code_reader *code;
	struct bee_path path;
	bool has_used_frame; /* some path has addressed memory below the frame pointer */
};

enum bee_outcome {
	BEE_GOES_ON,
	BEE_CALLS,
	BEE_RETURNS, /* to the value of the pc */
	BEE_MAY_RETURN, /* the same if this is a tail call, but it may be a switch */
	BEE_JUMPS_AWAY, /* the same, and more likely a switch */
	BEE_DEAD_END,
};

struct bee_isa {
	/* Runs one instruction. */
	enum bee_outcome (*step)(struct bee_follower *follower);
	bool (*follows_call)(struct bee_code_reader *code, struct bee_site site);
	/* Whether a function that leads to a site, such as this one, may start here. */
	bool (*may_start)(struct bee_code_reader *code, struct bee_site site);
	uint16_t max_prologue_distance;
	/* The offset that a direct call just before @site leads to, or 0. May be NULL. */
	uint64_t (*call_target)(struct bee_code_reader *code, struct bee_site site);
	/* How far the loader's entry code reaches, if that is further than on other CPUs. */
	uint16_t max_entry_distance;
};

extern const struct bee_isa bee_x86_isa, bee_arm64_isa, bee_arm_isa, bee_riscv_isa, bee_mips_isa;

/* Keeps a copy of the path for later, which goes on at @pc. */
void bee_follow_fork(struct bee_follower *follower, uint64_t pc);
/* Notes that four bytes are a constant, so that no path runs into them. */
void bee_follow_mark_data(struct bee_follower *follower, uint64_t offset);

void bee_follow_add(struct bee_follower *follower, unsigned int to, unsigned int from,
		    int64_t addend);
/* On a machine whose register 0 is always zero, so that a constant is an offset from it. */
void bee_follow_sum(struct bee_follower *follower, unsigned int to, unsigned int first,
		    unsigned int second, bool subtracts);
void bee_follow_load(struct bee_follower *follower, unsigned int reg, unsigned int base,
		     int32_t offset);
void bee_follow_store(struct bee_follower *follower, unsigned int reg, unsigned int base,
		      int32_t offset);

static inline void bee_follow_forget(struct bee_follower *follower, unsigned int reg)
{
	follower->path.regs[reg] = (struct bee_value){ BEE_VALUE_UNKNOWN };
}

/* A jump through @reg, on a machine with a link register. */
enum bee_outcome bee_follow_jump_through(struct bee_follower *follower, unsigned int reg,
					 bool is_tail_call);
/* The same where a tail call and a switch look alike. The path has moved past the jump. */
enum bee_outcome bee_follow_jump_or_switch(struct bee_follower *follower);

#endif
