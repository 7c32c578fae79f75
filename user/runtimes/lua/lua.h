/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of Lua's decoder share. */
#ifndef BEE_RUNTIMES_LUA_LUA_H
#define BEE_RUNTIMES_LUA_LUA_H

#include "runtimes/runtime.h"

#define BEE_LUA_VALUE_BYTES 16
#define BEE_LUA_VALUE_TAG 8 /* its offset */
#define BEE_LUA_TYPE_MASK 0xf
#define BEE_LUA_MAX_PROTECTION_BYTES 512 /* of the native frame that has a jump buffer */

enum bee_lua_type { BEE_LUA_STRING = 4, BEE_LUA_FUNCTION = 6, BEE_LUA_THREAD = 8 };

/* Offsets and sizes. Those that a version lacks are 0. An object's type is in its second word. */
struct bee_lua_layout {
	struct {
		int32_t global, call, jump, pc, first_call;
	} state; /* lua_State */
	struct {
		int32_t function, previous, pc, status, size;
	} call; /* CallInfo */
	struct {
		int32_t body, upvalue; /* the body is a prototype, or a C function */
	} closure;
	struct {
		int32_t code, constants, lines, absolute_lines, locals, upvalues, source;
		int32_t nr_code, nr_lines, nr_absolute_lines, nr_locals, first_line;
	} proto;
	struct {
		int32_t hash, text;
	} string;
};

struct bee_lua {
	struct bee_runtime runtime;
	unsigned int minor; /* the 4 of 5.4 */
	int32_t word;
	struct bee_lua_layout at;
	struct bee_walk_digest digest; /* of a prototype */
	uint64_t ident;
	struct bee_exported resume, protected_calls[3];
	uint64_t core_start, core_end; /* Lua's own code, in a file that may have other code too */

	/* Where a protected call keeps its state and its jump buffer, in its native frame; or -1. */
	int32_t slot_offset, jump_offset;
	bool is_slot_sure;
	int32_t slot_from_jump; /* the one less the other, as a cut stack has shown it; or 0 */
};

/* The words that a walk takes of a state, and of each of its calls. */
enum { BEE_LUA_STATE, BEE_LUA_JUMP, BEE_LUA_STATE_PC /* only in 5.1 */ };

enum {
	BEE_LUA_TAG = 1,
	BEE_LUA_PC,
	BEE_LUA_STATUS,
	/* These tell a prototype from the next one at its address. */
	BEE_LUA_BODY,
	BEE_LUA_CODE,
	BEE_LUA_DIGEST, /* 0 if a page of it was not in memory */
	BEE_LUA_NR_CODE,
	BEE_LUA_FIRST_LINE,
	BEE_LUA_SOURCE_HASH,
	BEE_LUA_SOURCE_START,
	BEE_LUA_VALUE, /* from 5.2, in which a C function may have no closure */
};

static inline size_t bee_lua_state_fields(const struct bee_lua *lua)
{
	return lua->minor == 1 ? BEE_LUA_STATE_PC : BEE_LUA_JUMP;
}

static inline size_t bee_lua_call_fields(const struct bee_lua *lua)
{
	return lua->minor == 1 ? BEE_LUA_SOURCE_START : BEE_LUA_VALUE;
}

/* Those words of a prototype, each cut to its field. */
struct bee_lua_proto {
	uint64_t address, code, digest, nr_code, first_line, source_hash, source_start;
};

static inline bool bee_lua_is_from_file(const struct bee_lua_proto *proto)
{
	return (uint8_t)proto->source_start == '@';
}

/* The field at @offset, out of the word that a walk has taken for it. */
static inline uint32_t bee_lua_part(const struct bee_lua *lua, uint64_t word, int32_t offset)
{
	return (uint32_t)(word >> 8 * (offset % lua->word));
}

/* One decoder at work on one stack. */
struct bee_lua_reader {
	struct bee_lua *lua;
	struct bee_target *target;
	struct bee_runtime_stack *stack;
};

static inline uint64_t bee_lua_pointer(const struct bee_lua_reader *reader, uint64_t object,
				       int32_t offset)
{
	return bee_peek_word(reader->target, object + (uint64_t)offset);
}

static inline uint32_t bee_lua_int(const struct bee_lua_reader *reader, uint64_t object,
				   int32_t offset)
{
	return (uint32_t)bee_peek_number(reader->target, object + (uint64_t)offset, 4);
}

static inline uint8_t bee_lua_type_of(const struct bee_lua_reader *reader, uint64_t object)
{
	return (uint8_t)bee_lua_int(reader, object, reader->lua->word);
}

/* layouts.c */

bool bee_lua_find_layout(unsigned int minor, unsigned int release, const struct bee_arch *arch,
			 struct bee_lua_layout *out);

/* cut_stacks.c. Each gives 0 if it finds none. */

/* That to which @state belongs, if it is a state at all. */
uint64_t bee_lua_main_state(const struct bee_lua_reader *reader, uint64_t state);
/* A state that the native frames on either side of the cut hold. */
uint64_t bee_lua_state_near_cut(const struct bee_lua_reader *reader);
/* The first place in this part of the stack that has a return address in lua_resume(). */
uint64_t bee_lua_find_resume(const struct bee_lua_reader *reader, uint64_t start, uint64_t end);

/* protos.c */

struct bee_walk_digest bee_lua_choose_digest(const struct bee_lua *lua);
struct bee_lua_proto bee_lua_proto_of(const struct bee_lua *lua, const uint64_t *call);
bool bee_lua_proto_is_there(const struct bee_lua_reader *reader, const struct bee_lua_proto *proto);
/* The same, after all that has been read of it so far. */
bool bee_lua_proto_lives(const struct bee_lua_reader *reader, const struct bee_lua_proto *proto);
/* @name is what its caller calls it, or "". @index is that of an instruction, or out of range. */
struct bee_runtime_frame bee_lua_frame(const struct bee_lua_reader *reader,
				       const struct bee_lua_proto *proto, const char *name,
				       uint64_t index);

/* call_sites.c */

/* The name by which instruction @index calls a function, or "". @callee is any number for that. */
const char *bee_lua_callee_name(const struct bee_lua_reader *reader,
				const struct bee_lua_proto *proto, uint64_t index, uint64_t callee);

/* routes.c. A protected call's native frame is given by its index. */

/* As bee_thread_pointer(), but asked only once, so that it outlasts the thread. */
uint64_t bee_lua_thread_pointer(const struct bee_lua_reader *reader);
/* The walk found a state that is running, and whose innermost protected call is in @frame. */
void bee_lua_note_hit(const struct bee_lua_reader *reader, const struct bee_nodes *walked,
		      size_t frame, bool is_resumed);
/* No walk found the state that runs under the protected call in @frame. */
void bee_lua_note_miss(const struct bee_lua_reader *reader, size_t frame, bool is_resumed);
/* Nor the coroutine whose return to lua_resume() lies at @place, beyond the cut of the stack. */
void bee_lua_note_cut_resume(const struct bee_lua_reader *reader, uint64_t place);
/* Nor any state, though the stack is cut in Lua's own code. */
void bee_lua_note_cut(const struct bee_lua_reader *reader);
/* After those, once for each stack. */
void bee_lua_renew_walks(const struct bee_lua_reader *reader);

#endif
