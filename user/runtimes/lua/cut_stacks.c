// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Searches a stack that could not be unwound as far as a protected call, as in an interpreter with
 * no unwind tables. Its words may be stale, so they only suggest where to walk, and name nothing.
 */
#include "runtimes/lua/lua.h"

#include "runtimes/loops.h"

#define MAX_STATE_BYTES 256
#define WORDS_AROUND_CUT 64
#define MAX_SEARCH_BYTES (8 * BEE_KIB)

/* The main state is allocated just before what all states share, and points to that too. */
uint64_t bee_lua_main_state(const struct bee_lua_reader *reader, uint64_t state)
{
	const struct bee_lua *lua = reader->lua;
	uint64_t word = (uint64_t)lua->word;

	if (!state || state % word || bee_lua_type_of(reader, state) != BEE_LUA_THREAD)
		return 0;

	uint64_t global = bee_lua_pointer(reader, state, lua->at.state.global);

	for (uint64_t size = (uint64_t)lua->at.state.jump + word;
	     global > MAX_STATE_BYTES && size <= MAX_STATE_BYTES; size += word)
		if (bee_lua_type_of(reader, global - size) == BEE_LUA_THREAD &&
		    bee_lua_pointer(reader, global - size, lua->at.state.global) == global)
			return global - size;
	return 0;
}

/* Nearly every function of Lua's has its state in a register, or has saved its caller's. */
uint64_t bee_lua_state_near_cut(const struct bee_lua_reader *reader)
{
	struct bee_runtime_stack *stack = reader->stack;
	const struct bee_unwound *native = stack->native;
	uint64_t word = (uint64_t)reader->lua->word, cut = native->frames[native->nr_frames - 1].sp;
	uint64_t first = cut - BEE_MIN(cut - native->frames[0].sp, WORDS_AROUND_CUT * word), state;

	for (uint64_t i = 0; i < 2ULL * WORDS_AROUND_CUT; i++)
		if (bee_stack_word(stack, first + i * word, &state) &&
		    bee_lua_main_state(reader, state))
			return state;
	for (unsigned int reg = 0; reg < stack->runtime->arch->nr_regs; reg++)
		if (stack->copy->valid_regs >> reg & 1 &&
		    bee_lua_main_state(reader, stack->copy->regs[reg]))
			return stack->copy->regs[reg];
	return 0;
}

uint64_t bee_lua_find_resume(const struct bee_lua_reader *reader, uint64_t start, uint64_t end)
{
	uint64_t value;

	for (uint64_t at = start;
	     at < end && at - start < MAX_SEARCH_BYTES && bee_stack_word(reader->stack, at, &value);
	     at += (uint64_t)reader->lua->word)
		if (bee_exported_holds(&reader->lua->resume, value))
			return at;
	return 0;
}
