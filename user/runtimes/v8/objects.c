// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads V8's objects: their types, arrays of bytes, and strings. */
#include "base/utf8.h"
#include "runtimes/v8/v8.h"

#define MAP_TYPE_WORD 8
#define MAP_TYPE_SHIFT 32
#define NO_TYPE UINT32_MAX
#define YOUNG_CHUNK_FLAGS 0x18
#define MAX_ARRAY_BYTES BEE_MIB
/* A source has been flattened by the time it is compiled, and a name has few parts. */
#define MAX_STRING_PARTS 64

/* The bits of a string's type. */
enum {
	FORM_MASK = 7,
	SEQUENTIAL = 0,
	CONS = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5,
	ONE_BYTE = 8,
	UNCACHED = 16,
	FIRST_NON_STRING = 128,
};

enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24 };

uint64_t bee_v8_field(struct bee_v8 *v8, uint64_t object, uint64_t offset)
{
	return bee_v8_is_pointer(object) ? bee_peek_prefetched(v8->target, object - 1 + offset) : 0;
}

/* An object that has been moved has an untagged address in place of its map. */
static uint32_t type_of(struct bee_v8 *v8, uint64_t object)
{
	uint64_t word = bee_v8_field(v8, bee_v8_field(v8, object, 0), MAP_TYPE_WORD);

	return word ? (uint16_t)(word >> MAP_TYPE_SHIFT) : NO_TYPE;
}

bool bee_v8_is(struct bee_v8 *v8, uint64_t object, enum bee_v8_constant type)
{
	/* Classes and built-in constructors are functions too, each with a type of its own. */
	uint32_t nr_more = type == BEE_V8_FUNCTION_TYPE ? 16 : 0;
	uint32_t found = type_of(v8, object);

	return found != NO_TYPE && found - v8->constants[type] <= nr_more;
}

bool bee_v8_is_old(struct bee_v8 *v8, uint64_t object)
{
	uint64_t flags = bee_peek_prefetched(v8->target, bee_v8_chunk_flags(v8, object));

	return flags && !(flags & YOUNG_CHUNK_FLAGS);
}

bool bee_v8_is_unmoved(struct bee_v8 *v8, uint64_t object, uint64_t offset)
{
	uint64_t before = bee_v8_field(v8, object, offset), now;

	return bee_peek_anew(v8->target, object - 1 + offset, &now, sizeof(now)) && now == before;
}

bool bee_v8_read_bytes(struct bee_v8 *v8, uint64_t array, uint64_t offset, struct bee_buf *out)
{
	uint64_t length;

	return bee_peek(v8->target, array - 1 + BEE_V8_ARRAY_LENGTH, &length, sizeof(length)) &&
	       bee_v8_is_smi(length) && length >> 32 <= MAX_ARRAY_BYTES &&
	       bee_peek_bytes(v8->target, array - 1 + offset, (size_t)(length >> 32), out);
}

/* Where the collector has copied @object to, or 0. */
static uint64_t copy_of(struct bee_v8 *v8, uint64_t object)
{
	uint64_t word = bee_v8_field(v8, object, 0);

	return word && word % BEE_V8_WORD == 0 ? word + 1 : 0;
}

/*
 * What points to a string is updated some time after it has moved, and on a busy machine the collector
 * may rest in between. Pages in the cache may be older than the move.
 */
static uint64_t follow_move(struct bee_v8 *v8, uint64_t string)
{
	if (!copy_of(v8, string))
		return string;
	bee_peek_forget(v8->target);
	return copy_of(v8, string) ?: string;
}

int32_t bee_v8_string_length(struct bee_v8 *v8, uint64_t string)
{
	int32_t length;

	string = follow_move(v8, string);
	if (type_of(v8, string) >= FIRST_NON_STRING ||
	    !bee_peek(v8->target, string - 1 + STRING_LENGTH, &length, sizeof(length)))
		return -1;
	return length;
}

static bool read_flat(struct bee_v8 *v8, uint64_t string, uint32_t from, uint32_t count,
		      uint16_t *out)
{
	uint32_t type = type_of(v8, string);
	size_t width = type & ONE_BYTE ? 1 : 2;
	uint64_t chars = string - 1 + STRING_FIRST;

	if ((type & FORM_MASK) == EXTERNAL && !(type & UNCACHED))
		chars = bee_v8_field(v8, string, STRING_SECOND);
	else if ((type & FORM_MASK) != SEQUENTIAL)
		return false;
	if (!bee_peek(v8->target, chars + (uint64_t)from * width, out, count * width))
		return false;
	while (width == 1 && count--)
		out[count] = ((const uint8_t *)out)[count];
	return true;
}

/* Narrows a range of a string down to its start that lies in one flat string, which this gives. */
static uint64_t find_flat(struct bee_v8 *v8, uint64_t string, uint32_t *from, uint32_t *count)
{
	for (size_t depth = 0; depth < MAX_STRING_PARTS; depth++) {
		string = follow_move(v8, string);

		int32_t length = bee_v8_string_length(v8, string);
		uint32_t form = type_of(v8, string) & FORM_MASK;

		if (length < 0 || *from >= (uint32_t)length)
			return 0;
		*count = BEE_MIN(*count, (uint32_t)length - *from);
		if (form != CONS && form != SLICED && form != THIN)
			return string;

		uint64_t second = form == THIN ? 0 : bee_v8_field(v8, string, STRING_SECOND);

		string = bee_v8_field(v8, string, STRING_FIRST);
		if (form == SLICED) {
			*from += (uint32_t)bee_v8_smi(second);
		} else if (form == CONS &&
			   *from >= (uint32_t)(length = bee_v8_string_length(v8, string))) {
			*from -= (uint32_t)length;
			string = second;
		}
	}
	return 0;
}

bool bee_v8_read_chars(struct bee_v8 *v8, uint64_t string, uint32_t from, uint32_t count,
		       uint16_t *out)
{
	for (size_t parts = 0; count && parts < MAX_STRING_PARTS; parts++) {
		uint32_t part_from = from, part_count = count;
		uint64_t part = find_flat(v8, string, &part_from, &part_count);

		if (!part || !read_flat(v8, part, part_from, part_count, out))
			return false;
		from += part_count;
		out += part_count;
		count -= part_count;
	}
	return !count;
}

bool bee_v8_add_text(struct bee_v8 *v8, uint64_t string, struct bee_buf *out)
{
	uint16_t chars[BEE_MAX_ROUTINE_TEXT];
	int32_t length = bee_v8_string_length(v8, string);
	uint32_t count = BEE_MIN((uint32_t)length, BEE_ARRAY_LEN(chars));

	if (length < 0 || !bee_v8_read_chars(v8, string, 0, count, chars))
		return false;
	bee_buf_add_utf16(out, chars, count);
	return true;
}
