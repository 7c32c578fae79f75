// SPDX-License-Identifier: GPL-2.0-or-later
/* Works out, from a Lua function's bytecode, by what name one of its instructions calls another. */
#include "base/intern.h"
#include "base/map.h"
#include "runtimes/lua/lua.h"

#define KEY_WORDS (sizeof(struct bee_lua_proto) / sizeof(uint64_t) + 1)
#define MAX_INSTRUCTIONS 65536
#define MAX_LOCALS 32767
#define MAX_NAME_BYTES 200
#define CONSTANT_BIT 0x100 /* before 5.4, in an operand that may be a register instead */
#define MOVE 0
#define NONE 0xff

/* A tail call follows a call, and three comparisons follow a jump. */
static const struct opcodes {
	uint8_t upvalue, global, field, method, jump, call, closure, extra;
} opcodes[] = {
	{ 4, 5, 6, 11, 22, 28, 36, NONE },
	{ 5, 6, 7, 12, 23, 29, 37, 39 },
	{ 5, 6, 7, 12, 30, 36, 44, 46 },
	{ 9, 11, 14, 20, 56, 68, 79, 82 },
};

struct instruction {
	uint32_t op, a, b;
	int32_t constant; /* the one that is its key, or -1 */
	int32_t distance; /* of a jump */
};

/* Where one part of a name was found. The walk has taken none of this. */
struct origin {
	uint64_t slot, string, hash;
};

/* The data of a call's routine. */
struct origins {
	uint64_t count;
	struct origin at[2];
};

struct search {
	const struct bee_lua_reader *reader;
	const struct bee_lua_proto *proto;
	const struct opcodes *ops;
	struct bee_buf code, name;
	struct origins origins;
};

static struct instruction decode(const struct search *search, uint32_t index)
{
	unsigned int minor = search->reader->lua->minor;
	struct instruction is;
	uint32_t word;

	memcpy(&word, search->code.at + index * sizeof(word), sizeof(word));
	if (minor == 4) {
		is = (struct instruction){ .op = word & 0x7f,
					   .a = word >> 7 & 0xff,
					   .b = word >> 16 & 0xff,
					   .constant = (int32_t)(word >> 24),
					   .distance = (int32_t)(word >> 7) - 0xffffff };
		if (is.op == search->ops->method && !(word >> 15 & 1))
			is.constant = -1;
		return is;
	}
	is = (struct instruction){ .op = word & 0x3f,
				   .a = word >> 6 & 0xff,
				   .b = word >> 23,
				   .constant = word >> 14 & CONSTANT_BIT ?
						       (int32_t)(word >> 14 & 0xff) :
						       -1,
				   .distance = (int32_t)(word >> 14) - 0x1ffff };
	if (minor == 1 && is.op == search->ops->global)
		is.constant = (int32_t)(word >> 14);
	return is;
}

/* In 5.1, what look like instructions after a closure may only list its upvalues. */
static bool may_list_upvalue(const struct search *search, uint32_t index)
{
	struct instruction is = decode(search, index);
	uint32_t first = index;

	while (first && !is.a && (is.op == MOVE || is.op == search->ops->upvalue))
		is = decode(search, --first);
	return search->reader->lua->minor == 1 && first < index && is.op == search->ops->closure;
}

/* The one instruction that has set @reg when @user runs, or -1. */
static int32_t find_setter(const struct search *search, uint32_t user, uint32_t reg)
{
	const struct opcodes *ops = search->ops;
	int32_t setter = (int32_t)user;

	while (--setter >= 0) {
		struct instruction is = decode(search, (uint32_t)setter);

		if (is.a == reg && is.op != ops->extra && is.op - ops->jump > 3)
			break;
	}
	for (int32_t i = 0; i < setter; i++) {
		struct instruction is = decode(search, (uint32_t)i);
		int32_t goal = i + 1 + is.distance;

		if (is.op == ops->jump && goal > setter && goal <= (int32_t)user)
			return -1;
	}
	return setter < 0 || may_list_upvalue(search, (uint32_t)setter) ? -1 : setter;
}

static uint64_t table_of(const struct search *search, int32_t offset)
{
	return bee_lua_pointer(search->reader, search->proto->address, offset);
}

/* Registers go to the locals that are in scope, in their order. */
static uint64_t slot_of_local(const struct search *search, uint32_t reg, uint32_t index)
{
	const struct bee_lua_reader *reader = search->reader;
	const struct bee_lua *lua = reader->lua;
	uint32_t count = bee_lua_int(reader, search->proto->address, lua->at.proto.nr_locals);
	uint64_t local = table_of(search, lua->at.proto.locals);

	for (uint32_t i = 0; i < BEE_MIN(count, MAX_LOCALS); i++, local += (uint64_t)lua->word + 8)
		if (bee_lua_int(reader, local, lua->word) <= index &&
		    index < bee_lua_int(reader, local, lua->word + 4) && !reg--)
			return local;
	return 0;
}

/* What points to the string that names what the instruction loads; or 0. */
static uint64_t slot_of_name(const struct search *search, uint32_t index)
{
	const struct bee_lua_reader *reader = search->reader;
	const struct bee_lua *lua = reader->lua;
	const struct opcodes *ops = search->ops;
	struct instruction is = decode(search, index);

	if (is.op == MOVE)
		return slot_of_local(search, is.b, index);
	if (is.op == ops->upvalue)
		return table_of(search, lua->at.proto.upvalues) +
		       is.b * (uint64_t)lua->word * (lua->minor == 1 ? 1 : 2);
	if ((is.op != ops->global && is.op != ops->field && is.op != ops->method) ||
	    is.constant < 0)
		return 0;

	uint64_t constant = table_of(search, lua->at.proto.constants) +
			    (uint64_t)is.constant * BEE_LUA_VALUE_BYTES;
	uint32_t tag = bee_lua_int(reader, constant, BEE_LUA_VALUE_TAG);

	return (tag & BEE_LUA_TYPE_MASK) == BEE_LUA_STRING ? constant : 0;
}

static bool add_name(struct search *search, int32_t setter)
{
	const struct bee_lua_reader *reader = search->reader;
	uint64_t slot = slot_of_name(search, (uint32_t)setter);
	uint64_t string = bee_lua_pointer(reader, slot, 0);
	struct bee_buf text = { 0 };
	bool is_read = string &&
		       (bee_lua_type_of(reader, string) & BEE_LUA_TYPE_MASK) == BEE_LUA_STRING &&
		       bee_peek_text(reader->target, string + (uint64_t)reader->lua->at.string.text,
				     MAX_NAME_BYTES, &text);

	if (is_read) {
		bee_buf_add_text(&search->name, bee_buf_text(&text));
		search->origins.at[search->origins.count++] = (struct origin){
			.slot = slot,
			.string = string,
			.hash = bee_lua_int(reader, string, reader->lua->at.string.hash),
		};
	}
	bee_vec_free(&text);
	return is_read;
}

/* A field of a global table has that table's name too, as in string.rep. */
static void find_name(struct search *search, uint32_t index)
{
	struct instruction call = decode(search, index);
	int32_t setter = call.op - search->ops->call > 1 ? -1 : find_setter(search, index, call.a);

	if (setter < 0)
		return;

	struct instruction load = decode(search, (uint32_t)setter);
	int32_t table = load.op == search->ops->field && load.b == load.a ?
				find_setter(search, (uint32_t)setter, load.b) :
				-1;

	if (table >= 0 && decode(search, (uint32_t)table).op == search->ops->global &&
	    add_name(search, table))
		bee_buf_add_text(&search->name, ".");
	if (!add_name(search, setter))
		search->name.len = 0;
}

static const struct bee_routine *read_site(const struct bee_lua_reader *reader,
					   const struct bee_lua_proto *proto, uint64_t index,
					   const uint64_t *key)
{
	const struct bee_routine *site = NULL;
	struct search search = { .reader = reader,
				 .proto = proto,
				 .ops = &opcodes[reader->lua->minor - 1] };

	if (bee_peek_bytes(reader->target, proto->code, (size_t)(index + 1) * 4, &search.code))
		find_name(&search, (uint32_t)index);
	if (bee_lua_proto_lives(reader, proto))
		site = bee_routine_add(
			reader->target, &reader->lua->runtime, key, KEY_WORDS,
			&(struct bee_routine){ .function = bee_buf_text(&search.name),
					       .data = &search.origins,
					       .data_size = sizeof(search.origins) });
	bee_vec_free(&search.code);
	bee_vec_free(&search.name);
	return site;
}

/* What has only been freed says nothing, nor does a process that has ended. */
static bool has_other_name(const struct bee_lua_reader *reader, const struct bee_lua_proto *proto,
			   const struct bee_routine *site)
{
	const struct origins *origins = site->data;

	for (const struct origin *part = origins->at; part < origins->at + origins->count; part++) {
		uint32_t hash = bee_lua_int(reader, part->string, reader->lua->at.string.hash);
		uint64_t string = bee_lua_pointer(reader, part->slot, 0);

		if ((hash != part->hash &&
		     bee_lua_type_of(reader, part->string) == BEE_LUA_STRING) ||
		    (string && string != part->string && bee_lua_proto_is_there(reader, proto)))
			return true;
	}
	return false;
}

/*
 * A file that is loaded again may come to the same addresses, and differ only in its names. Once a
 * call has had two, nothing tells which a stack had, so it is noted to have none.
 */
static const char *checked_name(const struct bee_lua_reader *reader,
				const struct bee_lua_proto *proto, const struct bee_routine *site,
				const uint64_t *key)
{
	const struct bee_runtime *runtime = &reader->lua->runtime;
	const uint64_t note[] = { bee_hash_bytes(key, KEY_WORDS * sizeof(*key)), site->hash };

	if (!*site->function)
		return "";
	if (!bee_routine_find(reader->target, runtime, note, BEE_ARRAY_LEN(note))) {
		if (!has_other_name(reader, proto, site))
			return site->function;
		bee_routine_add(reader->target, runtime, note, BEE_ARRAY_LEN(note),
				&(struct bee_routine){ .function = "" });
	}
	bee_splice_lack(reader->stack, BEE_RUNTIME_LACKS_SOURCE);
	return "";
}

/* Generated chunks follow one another at one address all the time, and so name nothing. */
const char *bee_lua_callee_name(const struct bee_lua_reader *reader,
				const struct bee_lua_proto *proto, uint64_t index, uint64_t callee)
{
	struct bee_lua_reader other = *reader;
	uint64_t key[KEY_WORDS] = { bee_hash_u64(callee) + index };

	if (!bee_lua_is_from_file(proto) || index >= BEE_MIN(proto->nr_code, MAX_INSTRUCTIONS))
		return "";
	memcpy(key + 1, proto, sizeof(*proto));

	const struct bee_routine *site =
		bee_routine_find(reader->target, &reader->lua->runtime, key, KEY_WORDS);

	if (site)
		return checked_name(reader, proto, site, key);
	bee_target_for_each_in_line(target, reader->target) {
		other.target = target;
		site = site ?: read_site(&other, proto, index, key);
	}
	return site ? site->function : "";
}
