// SPDX-License-Identifier: GPL-2.0-or-later
/* Does with a mapped file what a recording does: unwinds through it, and names places in it. */
#include "fuzz.h"
#include "symbols/symbolizer.h"
#include "unwind/arch.h"
#include "unwind/unwind.h"

#define CODE_ADDRESS 0x100000
#define STACK_ADDRESS 0x800000
/* Such a word points into the stack. Any other is an offset in the file. */
#define IN_STACK 0x8000
/* The first few words also serve as pcs. */
#define NR_WALKS 6

struct process {
	const struct bee_arch *arch;
	struct bee_unwinder *unwinder;
	struct bee_code code;
};

/* What the memos rest on: the trail alone must give the same stack. */
static void check_trail(const struct process *process, struct bee_user_state state,
			const struct bee_unwind_trail *trail, const struct bee_unwound *first)
{
	static struct bee_unwound again;
	struct bee_memory pieces[BEE_MEMO_MAX_WORDS];

	for (size_t i = 0; i < trail->nr_words; i++)
		pieces[i] = (struct bee_memory){ trail->words[i].address, process->arch->word_bytes,
						 (const uint8_t *)&trail->words[i].value };
	state.pieces = pieces;
	state.nr_pieces = trail->nr_words;
	state.valid_regs = trail->regs;
	bee_unwind(process->unwinder, &state, &process->code, 1, NULL, &again);
	FUZZ_CHECK(again.stop == first->stop && again.nr_frames == first->nr_frames);
	for (size_t i = 0; i < again.nr_frames; i++)
		FUZZ_CHECK(again.frames[i].address == first->frames[i].address);
}

static void walk(const struct process *process, const uint64_t *offsets, const uint8_t *stack)
{
	static struct bee_unwound unwound;
	const struct bee_arch *arch = process->arch;
	struct bee_memory piece = { STACK_ADDRESS, FUZZ_STACK_WORDS * arch->word_bytes, stack };
	struct bee_user_state state = { BEE_ABI_X86_64, .valid_regs = UINT64_MAX, .pieces = &piece,
					.nr_pieces = 1, .when_missing = BEE_STOP_UNREADABLE };
	struct bee_unwind_trail trail;

	while (bee_arch_of_abi(state.abi) != arch)
		state.abi++;
	for (size_t reg = 0; reg < BEE_MAX_REGS; reg++)
		state.regs[reg] = STACK_ADDRESS + 64;
	state.regs[arch->sp] = STACK_ADDRESS;
	for (size_t i = 0; i < NR_WALKS; i++) {
		state.regs[arch->return_reg] = CODE_ADDRESS + offsets[(i + 1) % NR_WALKS];
		state.regs[arch->pc] = CODE_ADDRESS + offsets[i];
		bee_unwind(process->unwinder, &state, &process->code, 1, &trail, &unwound);
		if (trail.is_complete)
			check_trail(process, state, &trail, &unwound);
	}
}

static void count_answer(void *context, size_t index, const struct bee_place *place)
{
	FUZZ_CHECK(index == (*(size_t *)context)++);
	FUZZ_CHECK(!place->nr_functions || strlen(place->functions->symbol) > 0);
}

static int compare_offsets(const void *left, const void *right)
{
	return BEE_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* DWARF is left out, since a process of its own reads that. */
static void name(struct bee_elf *elf, uint64_t *offsets)
{
	const struct bee_symbol_options options = { .skips_dwarf = true };
	size_t nr_answers = 0;

	qsort(offsets, NR_WALKS, sizeof(*offsets), compare_offsets);
	bee_symbolize_all(elf, &options,
			  &(struct bee_place_query){ offsets, NR_WALKS, count_answer,
						     &nr_answers });
	FUZZ_CHECK(nr_answers == NR_WALKS);
}

void fuzz_stacks(struct bee_cursor words, struct bee_cursor elf_bytes)
{
	uint64_t offsets[FUZZ_STACK_WORDS];
	struct bee_buf stack = { 0 };
	struct bee_error error;
	struct bee_elf *elf;

	if (bee_elf_open(fuzz_file(elf_bytes), "/input", &error, &elf) < 0)
		return;

	struct process process = { bee_arch_of_file(elf) ?: bee_arch_of_abi(BEE_ABI_X86_64),
				   bee_unwinder_create(64 * BEE_KIB),
				   { CODE_ADDRESS, CODE_ADDRESS + IN_STACK } };

	for (size_t i = 0; i < FUZZ_STACK_WORDS; i++) {
		uint64_t word = bee_take_le(&words, 2);

		offsets[i] = word & ~IN_STACK;
		word = offsets[i] + (word & IN_STACK ? STACK_ADDRESS : CODE_ADDRESS);
		bee_buf_add(&stack, &word, process.arch->word_bytes);
	}
	stack.at = bee_realloc(stack.at, stack.len, 1);
	process.code.rules = bee_rules_create(process.unwinder, elf);
	walk(&process, offsets, stack.at);
	name(elf, offsets);
	bee_rules_destroy(process.code.rules);
	bee_unwinder_destroy(process.unwinder);
	bee_elf_close(elf);
	free(stack.at);
}
