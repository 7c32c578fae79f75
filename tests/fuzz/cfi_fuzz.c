// SPDX-License-Identifier: GPL-2.0-or-later
/* The input is a stack, and then an ELF file: with CFI, with EXIDX, or with only its code to go by. */
#include "fuzz.h"

void fuzz_one(struct bee_cursor input)
{
	const void *words = bee_take_bytes(&input, 2 * FUZZ_STACK_WORDS);

	if (words)
		fuzz_stacks(bee_cursor(words, 2 * FUZZ_STACK_WORDS), input);
}
