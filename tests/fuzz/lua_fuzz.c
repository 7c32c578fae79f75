// SPDX-License-Identifier: GPL-2.0-or-later
/* The input is a made-up process of Lua, as runtime_input.h describes it. */
#include "fuzz.h"

void fuzz_one(struct bee_cursor input)
{
	fuzz_runtime(input, BEE_LANGUAGE_LUA);
}
