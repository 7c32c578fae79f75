// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Learns how a thread's walks can reach the Lua states that it runs. No variable holds them, and
 * each coroutine is one. But the native frame of a protected call has its state, and a state's
 * innermost call has the coroutine that it resumes. Of the routes that stacks have shown, those
 * that were of most use lately get the walks. A poor guess only finds nothing.
 */
#include "runtimes/lua/lua.h"

#define MAX_ROUTES 16
#define MAX_CALLS 1024
#define MAX_SLOT_WORDS 128
#define MAX_WORDS_BELOW_JUMP 8
#define STACKS_IN_HALF_LIFE 64

/* The more general come first, and so get the credit for a state that several reach. */
enum kind {
	FREE,
	STATE, /* it is at the address */
	RESUMED, /* the state at the address gave it to coroutine.resume() */
	WRAPPED, /* that state called what coroutine.wrap() made of it */
	SLOT, /* the address is in a protected call's frame, and points to it */
	NR_KINDS
};

struct route {
	enum kind kind;
	uint64_t address;
	uint64_t slot; /* where a STATE was seen */
	uint32_t score;
	bool has_walk, has_run;
};

struct routes {
	struct route at[MAX_ROUTES];
	uint64_t thread_pointer;
	uint32_t nr_stacks;
	int32_t slot_offset, slot_from_jump; /* as the walks have them */
	bool has_changed;
	bool missed_coroutine; /* the last state so far of the stack in hand was one, and was missed */
};

static struct routes *routes_of(const struct bee_lua_reader *reader)
{
	return bee_thread_data(reader->stack->thread, &reader->lua->runtime, sizeof(struct routes));
}

uint64_t bee_lua_thread_pointer(const struct bee_lua_reader *reader)
{
	struct routes *routes = routes_of(reader);

	if (!routes->thread_pointer)
		routes->thread_pointer =
			bee_thread_pointer(reader->target, bee_thread_tid(reader->stack->thread));
	return routes->thread_pointer;
}

static struct bee_frame_walk walk_calls(const struct bee_lua *lua)
{
	const struct bee_lua_layout *at = &lua->at;
	enum { CLOSURE, BODY };
	struct bee_frame_walk walk = { .base = BEE_WALK_FROM_ZERO,
				       .max_nodes = MAX_CALLS,
				       .nr_root_fields = (uint8_t)bee_lua_state_fields(lua),
				       .nr_node_fields = (uint8_t)bee_lua_call_fields(lua),
				       .first.path = BEE_LOADS(at->state.call),
				       .nr_objects = 2,
				       .objects = { BEE_LOADS(at->call.function, 0),
						    BEE_OBJECT_LOADS(CLOSURE, at->closure.body) } };
	struct bee_load_path *field = walk.fields;

	if (lua->minor == 1) {
		walk.stride = -at->call.size;
		walk.last.path = BEE_LOADS(at->state.first_call);
	} else {
		walk.next = BEE_LOADS(at->call.previous);
	}
	*field++ = BEE_LOADS(at->state.jump);
	if (lua->minor == 1)
		*field++ = BEE_LOADS(at->state.pc);
	/* In 5.1, only the closure says whether it is of C. */
	*field++ = lua->minor == 1 ? BEE_OBJECT_LOADS(CLOSURE, lua->word) :
				     BEE_LOADS(at->call.function, BEE_LUA_VALUE_TAG);
	*field++ = BEE_LOADS(at->call.pc);
	*field++ = BEE_LOADS(at->call.status);
	*field++ = BEE_OBJECT(BODY);
	*field++ = BEE_OBJECT_LOADS(BODY, at->proto.code);
	walk.digest = lua->digest;
	walk.digest.field = (uint16_t)(field - walk.fields);
	*field++ = BEE_OBJECT(BODY);
	*field++ = BEE_OBJECT_LOADS(BODY, at->proto.nr_code);
	*field++ = BEE_OBJECT_LOADS(BODY, at->proto.first_line);
	*field++ = BEE_OBJECT_LOADS(BODY, at->proto.source, at->string.hash);
	*field++ = BEE_OBJECT_LOADS(BODY, at->proto.source, at->string.text);
	if (lua->minor > 1)
		*field = BEE_OBJECT(CLOSURE);
	return walk;
}

static int32_t slot_from_jump(const struct bee_lua *lua)
{
	return lua->jump_offset < 0 ? lua->slot_from_jump : lua->slot_offset - lua->jump_offset;
}

static struct bee_frame_walk walk_of(const struct bee_lua *lua, const struct route *route,
				     size_t index)
{
	const struct bee_lua_layout *at = &lua->at;
	struct bee_frame_walk walk = walk_calls(lua);

	walk.tag = (uint32_t)index + MAX_ROUTES * (uint32_t)lua->slot_offset;
	walk.start = route->address;
	if (route->kind == RESUMED)
		walk.root = BEE_LOADS(at->state.call, at->call.function, BEE_LUA_VALUE_BYTES);
	else if (route->kind == WRAPPED)
		walk.root = BEE_LOADS(at->state.call, at->call.function, 0, at->closure.upvalue);
	else if (route->kind == SLOT)
		walk.root = BEE_LOADS(0);
	/* This leads a running state back to itself, and most else to nothing, which spares the ring. */
	if (route->kind != STATE && slot_from_jump(lua))
		walk.root =
			bee_path_join(walk.root, BEE_LOADS(at->state.jump, slot_from_jump(lua)));
	return walk;
}

/* The one with the lowest score, of those with or without a walk; and how many there are. */
static struct route *find_weakest(struct routes *routes, bool has_walk, size_t *count)
{
	struct route *weakest = NULL;

	*count = 0;
	for (struct route *route = routes->at; route < routes->at + MAX_ROUTES; route++) {
		if (route->has_walk != has_walk)
			continue;
		if (!weakest || route->score < weakest->score ||
		    (route->score == weakest->score && route->kind > weakest->kind))
			weakest = route;
		++*count;
	}
	return weakest;
}

static struct route *get_route(struct routes *routes, enum kind kind, uint64_t address)
{
	struct route *route, *spare = NULL;
	size_t count;

	for (route = routes->at; route < routes->at + MAX_ROUTES; route++) {
		if (route->kind == kind && route->address == address)
			return route;
		if (route->kind == FREE)
			spare = route;
	}
	route = spare ?: find_weakest(routes, false, &count);
	*route = (struct route){ .kind = kind, .address = address };
	return route;
}

/* The route would have been of use, and gets a walk once it is of more than another. */
static struct route *want(struct routes *routes, enum kind kind, uint64_t address)
{
	struct route *route = get_route(routes, kind, address);
	size_t nr_walks;
	struct route *weakest = find_weakest(routes, true, &nr_walks);

	if (route->has_walk)
		return route;
	if (++route->score <= (nr_walks == BEE_MAX_WALKS ? weakest->score : 0))
		return route;
	if (nr_walks == BEE_MAX_WALKS)
		weakest->has_walk = false;
	route->has_walk = routes->has_changed = true;
	return route;
}

/* The protected call's frame was not reached, but its jump buffer shows where it is. */
static void learn_from_jump(const struct bee_lua_reader *reader, const struct bee_nodes *walked)
{
	struct bee_lua *lua = reader->lua;
	uint64_t state;

	for (int32_t below = lua->word;
	     !slot_from_jump(lua) && below <= MAX_WORDS_BELOW_JUMP * lua->word; below += lua->word)
		if (bee_stack_word(reader->stack, walked->root[BEE_LUA_JUMP] - (uint64_t)below,
				   &state) &&
		    state == walked->root[BEE_LUA_STATE])
			lua->slot_from_jump = -below;
}

static void learn_from_frame(const struct bee_lua_reader *reader, const struct bee_nodes *walked,
			     size_t frame, bool proves_slot)
{
	struct bee_lua *lua = reader->lua;
	uint64_t sp = reader->stack->native->frames[frame].sp;
	int32_t slot_offset = (int32_t)(walked->tag / MAX_ROUTES);

	if (lua->jump_offset < 0)
		lua->jump_offset = (int32_t)((walked->root[BEE_LUA_JUMP] - sp) & UINT16_MAX);
	/* The walk may be from before any offset was known. */
	if (proves_slot && !lua->is_slot_sure && slot_offset <= MAX_SLOT_WORDS * lua->word) {
		lua->slot_offset = slot_offset;
		lua->is_slot_sure = true;
	}
}

void bee_lua_note_hit(const struct bee_lua_reader *reader, const struct bee_nodes *walked,
		      size_t frame, bool is_resumed)
{
	struct routes *routes = routes_of(reader);
	struct route *route = &routes->at[walked->tag % MAX_ROUTES];
	bool follows_miss = routes->missed_coroutine;

	route->score++;
	routes->missed_coroutine = false;
	if (frame >= reader->stack->native->nr_frames || reader->lua->slot_offset < 0)
		learn_from_jump(reader, walked);
	else
		learn_from_frame(reader, walked, frame, is_resumed && route->kind != STATE);
	/* The coroutine that was missed, or one yet to come, may be this state's. */
	if (route->kind == STATE && (!route->has_run || follows_miss)) {
		uint64_t state = route->address;

		route->has_run = true;
		want(routes, RESUMED, state);
		want(routes, WRAPPED, state);
	}
}

static bool is_walked(const struct bee_runtime_stack *stack, uint64_t state)
{
	for (size_t i = 0; i < stack->nr_walked; i++)
		if (stack->walked[i].root && stack->walked[i].root[BEE_LUA_STATE] == state)
			return true;
	return false;
}

static bool is_new_state(const struct bee_lua_reader *reader, uint64_t address)
{
	const struct bee_lua_layout *at = &reader->lua->at;

	return address && address % (uint64_t)reader->lua->word == 0 &&
	       !is_walked(reader->stack, address) &&
	       bee_lua_type_of(reader, address) == BEE_LUA_THREAD &&
	       bee_lua_pointer(reader, bee_lua_pointer(reader, address, at->state.global), 0) &&
	       bee_lua_pointer(reader, bee_lua_pointer(reader, address, at->state.call),
			       at->call.function);
}

/* Compilers keep the state below the jump buffer, which may have older ones in its unused parts. */
static uint64_t search_frame(const struct bee_lua_reader *reader, size_t index)
{
	struct bee_lua *lua = reader->lua;
	const struct bee_user_frame *frame = &reader->stack->native->frames[index];
	int32_t first = lua->is_slot_sure ? lua->slot_offset : 0;
	int32_t last = lua->is_slot_sure ? first : MAX_SLOT_WORDS * lua->word;
	uint64_t state;

	bee_stack_forbid_memo(reader->stack);
	for (int32_t offset = first; offset <= last; offset += lua->word) {
		uint64_t slot = frame->sp + (uint64_t)offset;

		if (slot < frame[1].sp && bee_stack_word(reader->stack, slot, &state) &&
		    is_new_state(reader, state)) {
			lua->slot_offset = offset;
			return state;
		}
	}
	return 0;
}

void bee_lua_note_miss(const struct bee_lua_reader *reader, size_t frame, bool is_resumed)
{
	struct bee_lua *lua = reader->lua;
	struct routes *routes = routes_of(reader);
	uint64_t state = is_resumed && lua->is_slot_sure ? 0 : search_frame(reader, frame);
	uint64_t slot = reader->stack->native->frames[frame].sp + (uint64_t)lua->slot_offset;
	bool is_one_of_many = is_resumed;

	routes->missed_coroutine = is_resumed;
	if (!state && (!is_resumed || lua->slot_offset < 0))
		return;
	for (const struct route *route = routes->at; route < routes->at + MAX_ROUTES; route++)
		is_one_of_many |= route->slot == slot && route->address != state;
	if (is_one_of_many)
		want(routes, SLOT, slot);
	else
		want(routes, STATE, state)->slot = slot;
}

/* Any word will do that the frames under lua_resume() keep the coroutine in. */
void bee_lua_note_cut_resume(const struct bee_lua_reader *reader, uint64_t place)
{
	struct routes *routes = routes_of(reader);
	uint64_t state;

	routes->missed_coroutine = true;
	for (uint64_t slot = place - BEE_LUA_MAX_PROTECTION_BYTES; slot < place;
	     slot += (uint64_t)reader->lua->word) {
		if (bee_stack_word(reader->stack, slot, &state) && is_new_state(reader, state)) {
			want(routes, SLOT, slot);
			return;
		}
	}
}

/* The main state leads to its coroutines. If that does not run, a host has entered another. */
void bee_lua_note_cut(const struct bee_lua_reader *reader)
{
	const struct bee_unwound *native = reader->stack->native;
	uint64_t state = bee_lua_state_near_cut(reader), first = bee_lua_main_state(reader, state);

	if (!first)
		return;
	if (state == first || !is_walked(reader->stack, first)) {
		want(routes_of(reader), STATE, first);
		return;
	}

	uint64_t resume =
		bee_lua_find_resume(reader, native->frames[native->nr_frames - 1].sp, UINT64_MAX);

	if (resume)
		bee_lua_note_cut_resume(reader, resume);
	else
		want(routes_of(reader), STATE, state);
}

void bee_lua_renew_walks(const struct bee_lua_reader *reader)
{
	const struct bee_lua *lua = reader->lua;
	struct routes *routes = routes_of(reader);
	struct bee_frame_walk walks[BEE_MAX_WALKS];
	size_t count = 0;

	routes->missed_coroutine = false;
	if (++routes->nr_stacks % STACKS_IN_HALF_LIFE == 0)
		for (size_t i = 0; i < MAX_ROUTES; i++)
			routes->at[i].score -= routes->at[i].score / 2;
	if (!routes->has_changed && routes->slot_offset == lua->slot_offset &&
	    routes->slot_from_jump == slot_from_jump(lua))
		return;
	routes->has_changed = false;
	routes->slot_offset = lua->slot_offset;
	routes->slot_from_jump = slot_from_jump(lua);
	for (enum kind kind = STATE; kind < NR_KINDS; kind++)
		for (size_t i = 0; i < MAX_ROUTES && count < BEE_MAX_WALKS; i++)
			if (routes->at[i].has_walk && routes->at[i].kind == kind)
				walks[count++] = walk_of(lua, &routes->at[i], i);
	bee_thread_set_walks(reader->stack->thread, &lua->runtime, walks, count);
}
