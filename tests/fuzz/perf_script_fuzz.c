// SPDX-License-Identifier: GPL-2.0-or-later
/* The input is options, and then the text that perf script prints. */
#include "fuzz.h"

void fuzz_one(struct bee_cursor input)
{
	fuzz_replay(input, fuzz_file);
}
