/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Walks a copy of a user stack to its root. */
#ifndef BEE_UNWIND_UNWIND_H
#define BEE_UNWIND_UNWIND_H

#include <beeprof/abi.h>

#include "base/stop.h"
#include "elf/debug_file.h"

/* Holds the rules of all files, within a budget: past it, those least recently used are dropped. */
struct bee_unwinder;
/* One file's rules, made as its addresses turn up. */
struct bee_rules;
/* See unwind/generated.h. */
struct bee_walker;

struct bee_unwinder *bee_unwinder_create(size_t budget_bytes);
void bee_unwinder_destroy(struct bee_unwinder *unwinder);
/* Where else than in the system's places to seek .debug_frame. What it points to must last. */
void bee_unwinder_set_search(struct bee_unwinder *unwinder, const struct bee_debug_search *search);

/* Reads nothing yet. @elf and @unwinder must outlive the rules. */
struct bee_rules *bee_rules_create(struct bee_unwinder *unwinder, struct bee_elf *elf);
void bee_rules_destroy(struct bee_rules *rules);

/* An executable mapping. */
struct bee_code {
	uint64_t start, end;
	uint64_t file_offset;
	struct bee_rules *rules; /* NULL for anonymous code and for a file that cannot be read */
	bool is_anonymous;
	void *owner; /* the caller's */
};

struct bee_memory {
	uint64_t address;
	size_t size;
	const uint8_t *bytes;
};

struct bee_user_state {
	enum bee_user_abi abi;
	uint64_t regs[BEE_MAX_REGS]; /* numbered as abi.h says */
	uint64_t valid_regs;
	uint64_t address_mask; /* clears pointer authentication from a return address */
	const struct bee_memory *pieces; /* in no particular order */
	size_t nr_pieces;
	enum bee_stop when_missing; /* the reason to give if a needed word is in no piece */
	struct bee_walker *walker; /* for a runtime's generated code; or NULL */
};

struct bee_user_frame {
	const struct bee_code *code;
	uint64_t address; /* for a caller, inside its call instruction */
	uint64_t sp; /* the low end of its frame; 0 if a walker has not said */
	uint32_t runtime_frame; /* what a walker knows it by; 0 for a native frame */
};

/* Everything in the state that decided a walk: any state that agrees on it unwinds alike. */
struct bee_unwind_trail {
	uint64_t regs; /* a mask */
	bool is_complete; /* false if the words did not fit */
	size_t nr_words;
	struct {
		uint64_t address, value; /* as wide as the ABI's pointers */
	} words[BEE_MEMO_MAX_WORDS];
};

#define BEE_MAX_FRAMES_WITH_REGISTERS 256

struct bee_frame_registers {
	uint64_t valid; /* a mask */
	uint64_t values[BEE_MAX_REGS];
};

struct bee_unwound {
	struct bee_frame_registers *registers; /* the caller's, for the innermost frames; or NULL */
	enum bee_stop stop;
	bool may_lack_rules; /* false if every frame's code has them */
	bool lacked_tables; /* some frame of a file had no unwind table that was sure to hold */
	/* With BEE_STOP_STACK_SWITCH: what the module must follow, for later stacks to get further. */
	size_t nr_wanted_paths;
	const struct bee_pointer_path *wanted_paths;
	uint64_t missing_address; /* of the last word that was in no piece, or 0 */
	size_t nr_frames;
	struct bee_user_frame frames[BEE_MAX_FRAMES]; /* innermost first */
};

/* @code is sorted by address and does not overlap. @trail may be NULL. */
void bee_unwind(struct bee_unwinder *unwinder, const struct bee_user_state *state,
		const struct bee_code *code, size_t nr_code, struct bee_unwind_trail *trail,
		struct bee_unwound *out);

#endif
