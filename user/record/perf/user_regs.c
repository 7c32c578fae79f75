// SPDX-License-Identifier: GPL-2.0-or-later
/* perf numbers registers as asm/perf_regs.h does, and the unwinder as DWARF does. */
#include "record/perf/user_regs.h"

#include "unwind/arch.h"

#define NO (-1)

/* ax, bx, cx, dx, si, di, bp, sp, ip; flags and six segments; r8 to r15 */
static const int8_t x86_64_numbers[] = { 0,  3,	 2,  1,	 4, 5, 6,  7,  16, NO, NO, NO,
					 NO, NO, NO, NO, 8, 9, 10, 11, 12, 13, 14, 15 };
static const int8_t i386_numbers[] = { 0, 3, 1, 2, 6, 7, 5, 4, 8 };
static const int8_t arm64_numbers[] = { 0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10,
					11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 };
/* Under an arm64 kernel, only the last is sure to be the pc. */
static const int8_t arm_numbers[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
				      11, 12, 13, 14, 15, NO, NO, NO, NO, NO, NO,
				      NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, 15 };

#define NUMBERS(array) .numbers = (array), .nr_numbers = BEE_ARRAY_LEN(array)

static const struct {
	const int8_t *numbers;
	size_t nr_numbers;
	uint64_t mask; /* of a kernel of this ABI */
	enum bee_user_abi narrow; /* of its 32-bit programs */
} abis[] = {
	[BEE_ABI_X86_64] = { NUMBERS(x86_64_numbers), .mask = 0xff01ff, .narrow = BEE_ABI_I386 },
	[BEE_ABI_I386] = { NUMBERS(i386_numbers), .mask = 0x1ff, .narrow = BEE_ABI_I386 },
	[BEE_ABI_ARM64] = { NUMBERS(arm64_numbers), .mask = 0x1ffffffff, .narrow = BEE_ABI_ARM },
	[BEE_ABI_ARM] = { NUMBERS(arm_numbers), .mask = 0xffff, .narrow = BEE_ABI_ARM },
};

enum bee_user_abi bee_perf_kernel_abi(const char *machine)
{
	if (!strcmp(machine, "x86_64"))
		return BEE_ABI_X86_64;
	if (machine[0] == 'i' && machine[1] && !strcmp(machine + 2, "86"))
		return BEE_ABI_I386;
	if (!strcmp(machine, "aarch64") || !strcmp(machine, "arm64"))
		return BEE_ABI_ARM64;
	return strncmp(machine, "arm", 3) ? BEE_ABI_NONE : BEE_ABI_ARM;
}

uint64_t bee_perf_regs_mask(enum bee_user_abi kernel)
{
	return abis[kernel].mask;
}

bool bee_perf_user_state(enum bee_user_abi kernel, const struct bee_perf_attr *attr,
			 const struct bee_perf_sample *sample, struct bee_memory *piece,
			 struct bee_user_state *out)
{
	bool is_narrow = sample->user_word_bytes == 4;
	enum bee_user_abi abi = is_narrow ? abis[kernel].narrow : kernel;
	const struct bee_arch *arch = bee_arch_of_abi(abi);
	size_t taken = 0;

	if (!arch || !sample->user_word_bytes)
		return false;
	out->abi = abi;
	out->valid_regs = 0;
	for (size_t bit = 0; bit < abis[abi].nr_numbers; bit++) {
		if (!(attr->user_regs >> bit & 1))
			continue;

		uint64_t value = bee_perf_word(sample->user_regs, taken++);
		int number = abis[abi].numbers[bit];

		if (number == NO)
			continue;
		out->regs[number] = is_narrow ? (uint32_t)value : value;
		out->valid_regs |= (uint64_t)1 << number;
	}
	if (!(out->valid_regs >> arch->pc & out->valid_regs >> arch->sp & 1))
		return false;
	*piece = (struct bee_memory){ .address = out->regs[arch->sp],
				      .size = bee_cursor_left(&sample->stack),
				      .bytes = sample->stack.at };
	out->pieces = piece;
	out->nr_pieces = piece->size != 0;
	out->when_missing = sample->stack_is_full ? BEE_STOP_COPY_LIMIT : BEE_STOP_UNREADABLE;
	return true;
}
