// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads CRuby's strings, and the names of its IDs and classes. */
#include "runtimes/ruby/ruby.h"

#define IS_SINGLETON (1 << 12)
#define ARRAY_IS_EMBEDDED (1 << 13)
#define ID_SCOPE_BITS 4
#define IDS_IN_CHUNK 512 /* each has its string and its symbol there */
#define MAX_SEARCHED_BYTES BEE_MIB
#define MAX_CLASS_VARIABLES 64

enum type { CLASS = 2, MODULE = 3, STRING = BEE_RUBY_STRING, ARRAY = 7 };

enum { ARRAY_LENGTH = 16, ARRAY_POINTER = 32 };
enum { CLASS_EXTENSION = 24, EXTENSION_VARIABLES = 8 };
enum { TABLE_START = 32, TABLE_END = 40, TABLE_ENTRIES = 48 };
enum { SYMBOLS_IDS = 16 };

/* Its flags; 0 if it is none of this type. Small numbers, nil and the like are not aligned. */
static uint64_t flags_if(struct bee_target *target, uint64_t object, enum type type)
{
	uint64_t flags = object % 8 ? 0 : bee_peek_word(target, object);

	return (flags & BEE_RUBY_TYPE_MASK) == type ? flags : 0;
}

/* 0 if there is none. */
static uint64_t element_of(struct bee_target *target, uint64_t array, uint64_t index)
{
	uint64_t flags = flags_if(target, array, ARRAY);

	if (flags & ARRAY_IS_EMBEDDED)
		return index < (flags >> 15 & 3) ?
			       bee_peek_word(target, array + BEE_RUBY_ARRAY_EMBEDDED + 8 * index) :
			       0;
	if (!flags || index >= bee_peek_word(target, array + ARRAY_LENGTH))
		return 0;
	return bee_peek_word(target, bee_peek_word(target, array + ARRAY_POINTER) + 8 * index);
}

bool bee_ruby_add_string(const struct bee_ruby_reader *reader, uint64_t string, struct bee_buf *out)
{
	struct bee_target *target = reader->target;
	uint64_t flags = flags_if(target, string, STRING);
	uint64_t length = flags >> 14 & 0x1f, bytes = string + BEE_RUBY_STRING_BYTES;
	char text[BEE_MAX_ROUTINE_TEXT];

	if (flags & BEE_RUBY_STRING_IS_APART) {
		length = BEE_MIN(bee_peek_word(target, string + BEE_RUBY_STRING_LENGTH),
				 sizeof(text));
		bytes = bee_peek_word(target, string + BEE_RUBY_STRING_POINTER);
	}
	if (!flags || !bee_peek(target, bytes, text, (size_t)length))
		return false;
	bee_buf_add(out, text, strnlen(text, (size_t)length));
	return true;
}

bool bee_ruby_add_path(const struct bee_ruby_reader *reader, uint64_t path, struct bee_buf *out)
{
	/* The second is the real path, which the digest does not prove. */
	return bee_ruby_add_string(reader, path, out) ||
	       bee_ruby_add_string(reader, element_of(reader->target, path, 0), out);
}

static uint64_t string_of_id(const struct bee_ruby_reader *reader, uint64_t symbols, uint64_t id)
{
	struct bee_target *target = reader->target;
	uint64_t serial = id > reader->ruby->version->last_operator_id ? id >> ID_SCOPE_BITS : id;
	uint64_t chunks = bee_peek_word(target, symbols + SYMBOLS_IDS);

	return element_of(target, element_of(target, chunks, serial / IDS_IN_CHUNK),
			  serial % IDS_IN_CHUNK * 2);
}

bool bee_ruby_add_id(const struct bee_ruby_reader *reader, uint64_t id, struct bee_buf *out)
{
	return bee_ruby_add_string(reader, string_of_id(reader, reader->ruby->symbols, id), out);
}

static bool id_is(const struct bee_ruby_reader *reader, uint64_t symbols, uint64_t id,
		  const char *name)
{
	struct bee_buf text = { 0 };
	bool is_same = bee_ruby_add_string(reader, string_of_id(reader, symbols, id), &text) &&
		       strcmp(bee_buf_text(&text), name) == 0;

	bee_vec_free(&text);
	return is_same;
}

/* The table is not exported. It is in the file's data, before the zeroed variables. */
uint64_t bee_ruby_find_symbols(const struct bee_ruby_reader *reader)
{
	uint64_t start = reader->ruby->vm_pointer;
	struct {
		uint64_t last_id, by_name, ids, dynamic;
	} found;

	for (uint64_t at = start - sizeof(found);
	     start - at < MAX_SEARCHED_BYTES && bee_peek(reader->target, at, &found, sizeof(found));
	     at -= 8)
		if (found.last_id > reader->ruby->version->last_operator_id &&
		    found.last_id <= INT32_MAX && found.by_name && found.ids && found.dynamic &&
		    (found.by_name | found.ids | found.dynamic) % 8 == 0 &&
		    id_is(reader, at, '+', "+") && id_is(reader, at, '-', "-"))
			return at;
	return 0;
}

/* One of those that the interpreter hides among a class's instance variables; or 0. */
static uint64_t variable_of(const struct bee_ruby_reader *reader, uint64_t class, const char *name)
{
	struct bee_target *target = reader->target;
	uint64_t table = bee_peek_word(target, bee_peek_word(target, class + CLASS_EXTENSION) +
						       EXTENSION_VARIABLES);
	uint64_t start = bee_peek_word(target, table + TABLE_START);
	uint64_t end = bee_peek_word(target, table + TABLE_END);
	uint64_t entries = bee_peek_word(target, table + TABLE_ENTRIES);
	struct {
		uint64_t hash, id, value;
	} entry;

	for (uint64_t i = start; i < end && i - start < MAX_CLASS_VARIABLES; i++)
		if (bee_peek(target, entries + i * sizeof(entry), &entry, sizeof(entry)) &&
		    entry.hash != UINT64_MAX &&
		    id_is(reader, reader->ruby->symbols, entry.id, name))
			return entry.value;
	return 0;
}

static uint64_t flags_of_class(struct bee_target *target, uint64_t object)
{
	return flags_if(target, object, CLASS) ?: flags_if(target, object, MODULE);
}

void bee_ruby_add_owner(const struct bee_ruby_reader *reader, uint64_t owner, struct bee_buf *out)
{
	bool is_singleton = flags_of_class(reader->target, owner) & IS_SINGLETON;

	if (is_singleton)
		owner = variable_of(reader, owner, "__attached__");
	if (flags_of_class(reader->target, owner) &&
	    bee_ruby_add_string(reader, variable_of(reader, owner, "__classpath__"), out))
		bee_buf_add_text(out, is_singleton ? "." : "#");
}
