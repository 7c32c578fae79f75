// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads CPython's strings, and the attributes of its instances. */
#include "base/utf8.h"
#include "runtimes/python.h"

#define MAX_TABLE_BYTES BEE_MIB
#define MAX_ATTRIBUTES 128
/* Its allocator links a freed block to another of the same pool, where the count of references was. */
#define POOL_BYTES 16384

/* Words of a type. */
enum { NAME_WORD = 3, BASIC_SIZE_WORD, FLAGS_WORD = 21, DICT_OFFSET_WORD = 36 };
enum { INLINE_VALUES = 1 << 2, MANAGED_DICT = 1 << 4 };

static uint64_t word_of(const struct bee_python_reader *reader, uint64_t object, int64_t index)
{
	return bee_peek_word(reader->target, object + (uint64_t)(index * reader->layout->word));
}

/* By name, since a program that is linked with the library may have copies of the types. */
static bool is_type(const struct bee_python_reader *reader, uint64_t address,
		    enum bee_python_type type)
{
	struct bee_python_layout *layout = reader->layout;
	const char *const names[] = { "code", "str",
				      layout->version < BEE_PY(3, 0) ? "str" : "bytes" };
	char name[sizeof("bytes")];
	size_t size = strlen(names[type]) + 1;

	if (!layout->types[type] &&
	    bee_peek(reader->target, word_of(reader, address, NAME_WORD), name, size) &&
	    memcmp(name, names[type], size) == 0)
		layout->types[type] = address;
	return address && address == layout->types[type];
}

bool bee_python_lives(const struct bee_python_reader *reader, uint64_t object,
		      enum bee_python_type type)
{
	uint64_t references = word_of(reader, object, 0);

	return references && (references ^ object) >= POOL_BYTES &&
	       is_type(reader, word_of(reader, object, BEE_PY_TYPE_WORD), type);
}

static bool read_sized(const struct bee_python_reader *reader, uint64_t object, uint64_t size,
		       struct bee_buf *out)
{
	return bee_peek_bytes(reader->target,
			      object + (uint64_t)reader->layout->at[BEE_PY_BYTES_DATA],
			      (size_t)size, out);
}

bool bee_python_read_bytes(const struct bee_python_reader *reader, uint64_t object,
			   struct bee_buf *out)
{
	uint64_t size = word_of(reader, object, BEE_PY_SIZE_WORD);

	return bee_python_lives(reader, object, BEE_PY_BYTES) && size <= MAX_TABLE_BYTES &&
	       read_sized(reader, object, size, out);
}

static void add_utf8(struct bee_buf *out, uint32_t code)
{
	/* That is how a byte of a path is kept, if it is not UTF-8. */
	if (code >= 0xdc80 && code <= 0xdcff)
		bee_vec_push(out, (uint8_t)code);
	else
		bee_buf_add_utf8(out, code);
}

bool bee_python_read_text(const struct bee_python_reader *reader, uint64_t object,
			  struct bee_buf *out)
{
	const struct bee_python_layout *layout = reader->layout;
	uint64_t length = BEE_MIN(word_of(reader, object, BEE_PY_SIZE_WORD), BEE_MAX_ROUTINE_TEXT);

	if (!bee_python_lives(reader, object, BEE_PY_TEXT))
		return false;
	if (layout->version < BEE_PY(3, 0))
		return read_sized(reader, object, length, out);

	uint64_t state = word_of(reader, object, BEE_PY_STATE_WORD);
	size_t width = state >> BEE_PY_KIND_SHIFT & 7;
	int32_t data =
		layout->at[state & BEE_PY_IS_ASCII ? BEE_PY_ASCII_DATA : BEE_PY_UNICODE_DATA];
	uint8_t units[BEE_MAX_ROUTINE_TEXT * sizeof(uint32_t)];

	if (!(state & BEE_PY_IS_COMPACT) || (width != 1 && width != 2 && width != 4) ||
	    !bee_peek(reader->target, object + (uint64_t)data, units, (size_t)length * width))
		return false;
	out->len = 0;
	for (size_t i = 0; i < length; i++) {
		uint32_t code = 0;

		memcpy(&code, units + i * width, width);
		add_utf8(out, code);
	}
	return true;
}

/* A dictionary's entries. A key is followed by its value, unless the values lie apart. */
struct entries {
	uint64_t first_key, count;
	int64_t nr_words;
	uint64_t values; /* or 0 */
};

static struct entries entries_of_keys(const struct bee_python_reader *reader, uint64_t keys,
				      uint64_t values)
{
	const struct bee_python_layout *layout = reader->layout;
	uint64_t word = (uint64_t)layout->word;

	/* A small table has a byte for each of its slots, before the entries. */
	if (layout->version < BEE_PY(3, 11))
		return (struct entries){ .first_key = keys + 6 * word + word_of(reader, keys, 1),
					 .count = word_of(reader, keys, 4),
					 .nr_words = 3,
					 .values = values };

	uint64_t index_bytes = 1ULL << (bee_peek_number(reader->target, keys + word + 1, 1) & 31);
	bool has_hashes = !bee_peek_number(reader->target, keys + word + 2, 1);

	return (struct entries){
		.first_key = keys + 8 + 3 * word + index_bytes + (has_hashes ? word : 0),
		.count = word_of(reader, keys + 8, 2),
		.nr_words = 2 + has_hashes,
		.values = values && layout->version >= BEE_PY(3, 13) ? values + word : values,
	};
}

static struct entries entries_of_dict(const struct bee_python_reader *reader, uint64_t dict)
{
	uint64_t keys = dict + (uint64_t)reader->layout->at[BEE_PY_DICT_KEYS];

	if (reader->layout->version >= BEE_PY(3, 0))
		return entries_of_keys(reader, word_of(reader, keys, 0), word_of(reader, keys, 1));
	return (struct entries){ .first_key =
					 word_of(reader, keys, 0) + (uint64_t)reader->layout->word,
				 .count = word_of(reader, keys, -1) + 1,
				 .nr_words = 3 };
}

/* From 3.11, an instance has no dictionary until one is asked for, and its type has the keys. */
static struct entries entries_of_instance(const struct bee_python_reader *reader, uint64_t object)
{
	unsigned int version = reader->layout->version;
	uint64_t type = word_of(reader, object, BEE_PY_TYPE_WORD);
	uint64_t flags = word_of(reader, type, FLAGS_WORD), values = 0;

	if (version < BEE_PY(3, 11) || !(flags & MANAGED_DICT))
		return entries_of_dict(
			reader,
			word_of(reader, object + word_of(reader, type, DICT_OFFSET_WORD), 0));

	uint64_t dict = word_of(reader, object, -3);

	if (version == BEE_PY(3, 11))
		values = word_of(reader, object, -4);
	else if (version == BEE_PY(3, 12))
		values = dict & 1 ? dict + 1 : 0;
	else if (!dict && flags & INLINE_VALUES)
		values = object + word_of(reader, type, BASIC_SIZE_WORD);
	return values ? entries_of_keys(reader,
					bee_python_field(reader, type, BEE_PY_TYPE_SHARED_KEYS),
					values) :
			entries_of_dict(reader, dict);
}

uint64_t bee_python_attribute(const struct bee_python_reader *reader, uint64_t object,
			      const char *name)
{
	struct entries entries = entries_of_instance(reader, object);
	struct bee_buf text = { 0 };
	uint64_t value = 0;

	for (int64_t i = 0; !value && i < (int64_t)BEE_MIN(entries.count, MAX_ATTRIBUTES); i++) {
		uint64_t key = word_of(reader, entries.first_key, i * entries.nr_words);

		if (!key || word_of(reader, key, BEE_PY_SIZE_WORD) != strlen(name) ||
		    !bee_python_read_text(reader, key, &text) ||
		    strcmp(bee_buf_text(&text), name) != 0)
			continue;
		value = entries.values ?
				word_of(reader, entries.values, i) :
				word_of(reader, entries.first_key, i * entries.nr_words + 1);
	}
	bee_vec_free(&text);
	return value;
}
