// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the source and the lines of a Lua function's prototype, and makes its frames. */
#include <stdio.h>

#include "runtimes/lua/lua.h"

#define KEY_WORDS (sizeof(struct bee_lua_proto) / sizeof(uint64_t))
#define MAX_LINE 10000000
#define ABSOLUTE_LINE (-128) /* in 5.4, in place of a step: the line is in a second table */
#define MAX_HASHED_BYTES 31 /* 5.1 hashes only some bytes of a longer string */
#define DIGESTED_BYTES 256
#define ABSOLUTE_LINE_BYTES 8

static uint16_t line_bytes(const struct bee_lua *lua)
{
	return lua->minor < 4 ? 4 : 1;
}

/* Its source, its lines, and its constants, which have the names of what it calls. */
struct bee_walk_digest bee_lua_choose_digest(const struct bee_lua *lua)
{
	const struct bee_lua_layout *at = &lua->at;

	return (struct bee_walk_digest){
		.nr_ranges = 4 + (lua->minor == 4),
		.ranges = { { .holder = BEE_LOADS(at->proto.source),
			      .offset = at->string.text,
			      .max_bytes = BEE_MAX_ROUTINE_TEXT,
			      .test_offset = (uint16_t)at->string.text,
			      .nr_others = 1,
			      .test_mask = 0xff,
			      .test_value = '@' },
			    { .holder = BEE_LOADS(at->proto.source),
			      .offset = at->string.text,
			      .max_bytes = DIGESTED_BYTES },
			    { .start = BEE_LOADS(at->proto.lines),
			      .count_offset = at->proto.nr_lines,
			      .unit_bytes = line_bytes(lua),
			      .max_bytes = BEE_DIGESTED_LINE_BYTES },
			    { .start = BEE_LOADS(at->proto.constants),
			      .count_offset = at->proto.nr_code - 4, /* their number comes before */
			      .unit_bytes = BEE_LUA_VALUE_BYTES,
			      .max_bytes = DIGESTED_BYTES },
			    { .start = BEE_LOADS(at->proto.absolute_lines),
			      .count_offset = at->proto.nr_absolute_lines,
			      .unit_bytes = ABSOLUTE_LINE_BYTES,
			      .max_bytes = BEE_DIGESTED_LINE_BYTES } },
	};
}

struct bee_lua_proto bee_lua_proto_of(const struct bee_lua *lua, const uint64_t *call)
{
	return (struct bee_lua_proto){
		.address = call[BEE_LUA_BODY],
		.code = call[BEE_LUA_CODE],
		.digest = call[BEE_LUA_DIGEST],
		.nr_code = bee_lua_part(lua, call[BEE_LUA_NR_CODE], lua->at.proto.nr_code),
		.first_line = bee_lua_part(lua, call[BEE_LUA_FIRST_LINE], lua->at.proto.first_line),
		.source_hash = bee_lua_part(lua, call[BEE_LUA_SOURCE_HASH], lua->at.string.hash),
		.source_start = call[BEE_LUA_SOURCE_START],
	};
}

static uint64_t source_of(const struct bee_lua_reader *reader, const struct bee_lua_proto *proto)
{
	return bee_lua_pointer(reader, proto->address, reader->lua->at.proto.source);
}

bool bee_lua_proto_is_there(const struct bee_lua_reader *reader, const struct bee_lua_proto *proto)
{
	const struct bee_lua_layout *at = &reader->lua->at;
	uint64_t address = proto->address, source = source_of(reader, proto);

	return bee_lua_type_of(reader, address) == (reader->lua->minor < 4 ? 9 : 10) &&
	       bee_lua_pointer(reader, address, at->proto.code) == proto->code &&
	       bee_lua_int(reader, address, at->proto.nr_code) == proto->nr_code &&
	       bee_lua_int(reader, address, at->proto.first_line) == proto->first_line &&
	       bee_lua_int(reader, source, at->string.hash) == proto->source_hash &&
	       bee_lua_pointer(reader, source, at->string.text) == proto->source_start &&
	       (!proto->digest ||
		bee_peek_digest(reader->target, &reader->lua->digest, address) == proto->digest);
}

bool bee_lua_proto_lives(const struct bee_lua_reader *reader, const struct bee_lua_proto *proto)
{
	uint8_t bytes[128];

	return bee_peek_anew(reader->target, proto->address, bytes,
			     (size_t)reader->lua->at.proto.source + (size_t)reader->lua->word) &&
	       bee_lua_proto_is_there(reader, proto);
}

/*
 * The source, if the word that was taken of it tells. A chunk that was given no name has its text
 * for one, and the next at its address may begin alike.
 */
static const char *short_source(const struct bee_lua *lua, const struct bee_lua_proto *proto)
{
	const char *text = (const char *)&proto->source_start;

	if (!proto->source_start)
		return proto->digest ? "?" : NULL;
	if (*text != '@' && *text != '=')
		return "[string]";
	return memchr(text, 0, (size_t)lua->word) ? text + 1 : NULL;
}

static bool read_source(const struct bee_lua_reader *reader, const struct bee_lua_proto *proto,
			struct bee_buf *out)
{
	const char *known = short_source(reader->lua, proto);

	if (known)
		bee_buf_add_text(out, known);
	return known ||
	       bee_peek_text(reader->target,
			     source_of(reader, proto) + (uint64_t)reader->lua->at.string.text + 1,
			     BEE_MAX_ROUTINE_TEXT, out);
}

/* The line of each instruction. False if one is not the function's, as when the table was freed. */
static bool read_lines(const struct bee_lua_reader *reader, const struct bee_lua_proto *proto,
		       struct bee_buf *out)
{
	const struct bee_lua_layout *at = &reader->lua->at;
	uint64_t table = bee_lua_pointer(reader, proto->address, at->proto.lines);
	uint64_t absolute = bee_lua_pointer(reader, proto->address, at->proto.absolute_lines);
	uint32_t last = bee_lua_int(reader, proto->address, at->proto.first_line + 4) ?: MAX_LINE;
	uint32_t line = (uint32_t)proto->first_line;

	if (bee_lua_int(reader, proto->address, at->proto.nr_lines) != proto->nr_code ||
	    proto->nr_code > BEE_MAX_ROUTINE_DATA / sizeof(line))
		return true;
	for (int32_t i = 0; i < (int32_t)proto->nr_code; i++) {
		int8_t step;

		if (reader->lua->minor < 4) {
			line = bee_lua_int(reader, table, 4 * i);
		} else if (!bee_peek(reader->target, table + (uint64_t)i, &step, 1)) {
			return false;
		} else if (step == ABSOLUTE_LINE) {
			line = bee_lua_int(reader, absolute, 4);
			absolute += ABSOLUTE_LINE_BYTES;
		} else {
			line += (uint32_t)step;
		}
		if (line < proto->first_line || line > last)
			return false;
		bee_buf_add(out, &line, sizeof(line));
	}
	return true;
}

/* Then its hash stands for all of its text. */
static bool is_short(const struct bee_lua_reader *reader, uint64_t string)
{
	if (reader->lua->minor == 1)
		return bee_lua_int(reader, string, reader->lua->at.string.hash + 4) <=
		       MAX_HASHED_BYTES;
	return bee_lua_type_of(reader, string) == BEE_LUA_STRING;
}

static const struct bee_routine *read_proto(const struct bee_lua_reader *reader,
					    const struct bee_lua_proto *proto, const uint64_t *key)
{
	const struct bee_runtime *runtime = &reader->lua->runtime;
	const struct bee_routine *found = NULL;
	struct bee_buf source = { 0 }, lines = { 0 };

	if (bee_lua_proto_is_there(reader, proto) && read_source(reader, proto, &source) &&
	    read_lines(reader, proto, &lines) && bee_lua_proto_lives(reader, proto)) {
		struct bee_routine routine = { .function = "", .source = bee_buf_text(&source) };

		if (proto->source_hash && is_short(reader, source_of(reader, proto)))
			bee_routine_add(reader->target, runtime, &proto->source_hash, 1, &routine);
		routine.data = lines.at;
		routine.data_size = lines.len;
		found = bee_routine_add(reader->target, runtime, key, KEY_WORDS, &routine);
	}
	bee_vec_free(&source);
	bee_vec_free(&lines);
	return found;
}

/* A routine without a name, which has the source and the lines. */
static const struct bee_routine *find_proto(const struct bee_lua_reader *reader,
					    const struct bee_lua_proto *proto)
{
	struct bee_lua_reader other = *reader;
	uint64_t key[KEY_WORDS];

	memcpy(key, proto, sizeof(key));

	const struct bee_routine *found =
		bee_routine_find(reader->target, &reader->lua->runtime, key, KEY_WORDS);

	if (found)
		return found;
	bee_target_for_each_in_line(target, reader->target) {
		other.target = target;
		found = found ?: read_proto(&other, proto, key);
	}
	return found;
}

/* A function has no name of its own, so where it was defined tells it from others. */
static const struct bee_routine *label(const struct bee_lua_reader *reader, const char *name,
				       const char *source, uint64_t first_line)
{
	const char *file = strrchr(source, '/') ? strrchr(source, '/') + 1 : source;
	char text[BEE_MAX_ROUTINE_TEXT];

	if (first_line)
		snprintf(text, sizeof(text), "%s%s<%.300s:%u>", name, *name ? " " : "", file,
			 (unsigned int)first_line);
	else
		snprintf(text, sizeof(text), "main chunk <%.300s>", file);
	return bee_routine_named(reader->target, text, source);
}

struct bee_runtime_frame bee_lua_frame(const struct bee_lua_reader *reader,
				       const struct bee_lua_proto *proto, const char *name,
				       uint64_t index)
{
	const struct bee_routine *found = find_proto(reader, proto);
	const uint32_t *lines = found ? found->data : NULL;

	if (index < proto->nr_code && index >= BEE_DIGESTED_LINE_BYTES / line_bytes(reader->lua)) {
		bee_splice_lack(reader->stack, BEE_RUNTIME_LACKS_SOURCE);
		index = UINT64_MAX;
	}
	if (found)
		return (struct bee_runtime_frame){
			.routine = label(reader, name, found->source, proto->first_line),
			.line = index < found->data_size / sizeof(*lines) ? lines[index] : 0,
		};
	/* It is gone, but another function of its source may have been read. */
	found = bee_routine_find(reader->target, &reader->lua->runtime, &proto->source_hash, 1);

	const char *source = found ? found->source : short_source(reader->lua, proto);

	bee_splice_lack(reader->stack, BEE_RUNTIME_LACKS_SOURCE);
	return (struct bee_runtime_frame){
		.routine = source ? label(reader, name, source, proto->first_line) : NULL
	};
}
