// SPDX-License-Identifier: GPL-2.0-or-later
/* Names CRuby's methods and blocks, and finds their lines. */
#include "base/map.h"
#include "runtimes/ruby/ruby.h"

#define ISEQ 0x701a
#define TYPE_EVAL 6
#define EMBEDDED_BYTES 24 /* of a string */
#define EXTENT_BYTES 20
#define MAX_POSITIONS (BEE_MAX_ROUTINE_DATA / sizeof(uint32_t))

enum { BODY_TYPE = 0, BODY_SIZE = 4, BODY_LABEL = 80, BODY_EXTENT = 96 };
enum { BODY_LINES = 120, BODY_NR_LINES = 136, BODY_INDEX = 144 };
enum { ENTRY_OWNER = 32, DEFINITION_BODY = 8 };

/*
 * The index gives each position in the code its entry among the lines, counted from 1. The first
 * positions have that in 7 bits each. Later ones have a bit each, which is set where an entry begins.
 */
#define NR_DIRECT 54
#define DIRECT_IN_WORD 9
#define BITS_IN_BLOCK 512
#define BLOCK_HEAD_WORDS 2
#define BLOCK_WORDS (BLOCK_HEAD_WORDS + BITS_IN_BLOCK / 64)

/* The text of the string that @holder leads to, if that is not kept in the string itself. */
static struct bee_walk_range text_apart(struct bee_load_path holder, uint16_t nr_others)
{
	return (struct bee_walk_range){
		.holder = holder,
		.start = BEE_LOADS(BEE_RUBY_STRING_POINTER),
		.count_offset = BEE_RUBY_STRING_LENGTH,
		.unit_bytes = 1,
		.max_bytes = BEE_MAX_ROUTINE_TEXT,
		.nr_others = nr_others,
		.test_mask = BEE_RUBY_TYPE_MASK | BEE_RUBY_STRING_IS_APART,
		.test_value = BEE_RUBY_STRING | BEE_RUBY_STRING_IS_APART,
	};
}

static struct bee_walk_range text_within(struct bee_load_path holder, uint16_t nr_others)
{
	return (struct bee_walk_range){ .holder = holder,
					.offset = BEE_RUBY_STRING_BYTES,
					.unit_bytes = EMBEDDED_BYTES,
					.max_bytes = EMBEDDED_BYTES,
					.nr_others = nr_others,
					.test_mask = BEE_RUBY_TYPE_MASK,
					.test_value = BEE_RUBY_STRING };
}

/* Its path, which may be the first of an array; where it begins and ends in that file; its lines. */
struct bee_walk_digest bee_ruby_choose_digest(const struct bee_ruby_version *version)
{
	const struct bee_load_path path = BEE_LOADS(BEE_RUBY_BODY_PATH);
	const struct bee_load_path first = BEE_LOADS(BEE_RUBY_BODY_PATH, BEE_RUBY_ARRAY_EMBEDDED);

	return (struct bee_walk_digest){
		.nr_ranges = 6,
		.ranges = { text_apart(path, 3),
			    text_within(path, 2),
			    text_apart(first, 1),
			    text_within(first, 0),
			    { .offset = BODY_EXTENT,
			      .unit_bytes = EXTENT_BYTES,
			      .max_bytes = EXTENT_BYTES },
			    { .start = BEE_LOADS(BODY_LINES),
			      .count_offset = BODY_NR_LINES,
			      .unit_bytes = (uint16_t)version->line_entry_bytes,
			      .max_bytes = BEE_DIGESTED_LINE_BYTES } },
	};
}

/* Replaces *@entry, which is that of the position before. */
static bool find_entry(struct bee_target *target, uint64_t index, uint64_t position,
		       uint64_t *entry)
{
	uint64_t bit = position - NR_DIRECT, word;
	uint64_t place = position < NR_DIRECT ?
				 position / DIRECT_IN_WORD :
				 NR_DIRECT / DIRECT_IN_WORD + bit / BITS_IN_BLOCK * BLOCK_WORDS +
					 BLOCK_HEAD_WORDS + bit % BITS_IN_BLOCK / 64;

	if (!bee_peek(target, index + 8 * place, &word, sizeof(word)))
		return false;
	*entry = position < NR_DIRECT ? word >> position % DIRECT_IN_WORD * 7 & 0x7f :
					*entry + (word >> bit % 64 & 1);
	return true;
}

/* One for each position. Very long code gets none, nor does any beyond its digest. */
static bool read_lines(const struct bee_ruby_reader *reader, uint64_t body, struct bee_buf *out)
{
	struct bee_target *target = reader->target;
	uint64_t size = bee_peek_number(target, body + BODY_SIZE, 4);
	uint64_t nr_entries = bee_peek_number(target, body + BODY_NR_LINES, 4), entry = 1;
	uint64_t entries = bee_peek_word(target, body + BODY_LINES);
	uint64_t index = bee_peek_word(target, body + BODY_INDEX);
	uint64_t entry_bytes = (uint64_t)reader->ruby->version->line_entry_bytes;
	/* That is a Ruby integer. An instruction that has no line goes with the one before. */
	int32_t last = (int32_t)(bee_peek_word(target, body + BEE_RUBY_BODY_FIRST_LINE) >> 1);

	for (uint64_t position = 0; position < size && size <= MAX_POSITIONS; position++) {
		int32_t line = 0;

		if ((nr_entries > 1 && !find_entry(target, index, position, &entry)) ||
		    (entry - 1 < nr_entries &&
		     !bee_peek(target, entries + (entry - 1) * entry_bytes, &line, sizeof(line))))
			return false;
		last = BEE_MAX(line ?: last, 0);
		if (entry * entry_bytes > BEE_DIGESTED_LINE_BYTES)
			last = 0;
		bee_buf_add(out, &last, sizeof(last));
	}
	return true;
}

bool bee_ruby_line_at(const struct bee_routine *routine, uint64_t position, uint32_t *out)
{
	const uint32_t *lines = routine->data;
	size_t count = routine->data_size / sizeof(*lines);

	*out = position < count ? lines[position] : 0;
	return position < count || !count;
}

static bool is_internal(struct bee_target *target, uint64_t object, uint64_t type)
{
	return (bee_peek_word(target, object) & BEE_RUBY_INTERNAL_MASK) == type;
}

/* The body of the iseq, if that is still the one that the walk met; or 0. */
static uint64_t body_of(const struct bee_ruby_reader *reader, const struct bee_ruby_code *code)
{
	struct bee_target *target = reader->target;
	uint64_t body = bee_peek_word(target, code->iseq + BEE_RUBY_ISEQ_BODY);
	uint64_t label = bee_peek_word(target, body + BEE_RUBY_BODY_BASE_LABEL), text[2];
	bool is_same = is_internal(target, code->iseq, ISEQ) &&
		       bee_peek_word(target, body + BEE_RUBY_BODY_CODE) == code->instructions &&
		       (!code->digest ||
			bee_peek_digest(target, &reader->ruby->digest, body) == code->digest) &&
		       bee_peek_word(target, body + BEE_RUBY_BODY_FIRST_LINE) == code->first_line &&
		       bee_peek(target, label + BEE_RUBY_STRING_BYTES, text, sizeof(text)) &&
		       memcmp(text, code->base_label, sizeof(text)) == 0;

	return is_same ? body : 0;
}

/* The same for the definition of its method. */
static uint64_t definition_of(struct bee_target *target, const struct bee_ruby_code *code)
{
	uint64_t definition = bee_peek_word(target, code->entry + BEE_RUBY_ENTRY_DEFINITION);
	uint64_t id = bee_peek_word(target, definition + BEE_RUBY_DEFINITION_ID);

	if (!is_internal(target, code->entry, BEE_RUBY_METHOD_ENTRY))
		return 0;
	if (!code->id)
		return definition;
	return id == code->id && bee_peek_word(target, code->entry + BEE_RUBY_ENTRY_CLASS) ==
					 code->entry_class ?
		       definition :
		       0;
}

struct parts {
	struct bee_buf name, source, data;
};

static bool is_named_as(const struct bee_ruby_reader *reader, uint64_t id, const char *label)
{
	struct bee_buf name = { 0 };
	bool is_same = bee_ruby_add_id(reader, id, &name) && !strcmp(bee_buf_text(&name), label);

	bee_vec_free(&name);
	return is_same;
}

static bool read_iseq(const struct bee_ruby_reader *reader, const struct bee_ruby_code *code,
		      struct parts *out)
{
	struct bee_target *target = reader->target;
	uint64_t body = body_of(reader, code),
		 path = bee_peek_word(target, body + BEE_RUBY_BODY_PATH);
	size_t label_start = out->name.len;

	if (!body || !bee_ruby_add_path(reader, path, &out->source))
		return false;
	if (bee_peek_number(target, body + BODY_TYPE, 4) == TYPE_EVAL)
		bee_buf_add_text(&out->name, BEE_RUBY_EVALUATED);
	else if (!bee_ruby_add_string(reader, bee_peek_word(target, body + BODY_LABEL), &out->name))
		return false;
	/* Where define_method has been given another method, they have different names. */
	if (code->id && !is_named_as(reader, code->id, bee_buf_text(&out->name) + label_start) &&
	    !definition_of(target, code))
		return false;
	if (!read_lines(reader, body, &out->data))
		return false;

	/* What was read counts only if the code has lived through it. */
	uint64_t anew[] = { code->iseq, code->iseq + BEE_RUBY_ISEQ_BODY, body + BEE_RUBY_BODY_CODE,
			    body + BEE_RUBY_BODY_PATH };

	return bee_peek_words_anew(target, anew, BEE_ARRAY_LEN(anew)) &&
	       (anew[0] & BEE_RUBY_INTERNAL_MASK) == ISEQ && anew[1] == body &&
	       anew[2] == code->instructions && anew[3] == path;
}

static bool read_parts(const struct bee_ruby_reader *reader, const struct bee_ruby_code *code,
		       struct parts *out)
{
	struct bee_target *target = reader->target;
	uint64_t definition = code->entry ? definition_of(target, code) : 0;
	uint64_t body = bee_peek_word(target, definition + DEFINITION_BODY);
	bool is_its_own = definition && (!code->iseq || body == code->iseq);

	if (definition && !is_its_own && code->id)
		return true;
	if (is_its_own)
		bee_ruby_add_owner(reader, bee_peek_word(target, code->entry + ENTRY_OWNER),
				   &out->name);
	if (code->iseq)
		return read_iseq(reader, code, out);
	bee_vec_push(&out->data, definition && !bee_runtime_holds(&reader->ruby->runtime, body));
	return bee_ruby_add_id(reader, code->id, &out->name);
}

bool bee_ruby_is_extensions(const struct bee_routine *routine)
{
	return routine && routine->data_size == 1 && *(const uint8_t *)routine->data;
}

const struct bee_routine *bee_ruby_find_routine(const struct bee_ruby_reader *reader,
						const struct bee_ruby_code *code)
{
	const struct bee_runtime *runtime = &reader->ruby->runtime;
	const uint64_t key[BEE_MAX_ROUTINE_KEY] = {
		code->iseq,
		code->instructions,
		code->digest,
		code->first_line,
		code->base_label[0],
		code->base_label[1],
		code->id,
		bee_hash_u64(code->entry) + code->entry_class,
	};
	const struct bee_routine *routine =
		bee_routine_find(reader->target, runtime, key, BEE_ARRAY_LEN(key));
	struct parts parts = { 0 };

	if (!routine && read_parts(reader, code, &parts))
		routine = bee_routine_add(reader->target, runtime, key, BEE_ARRAY_LEN(key),
					  &(struct bee_routine){
						  .function = bee_buf_text(&parts.name),
						  .source = bee_buf_text(&parts.source),
						  .data = parts.data.at,
						  .data_size = parts.data.len,
					  });
	/* A child may have ended before any of its code was read, most of which was its parent's. */
	if (!routine && reader->ruby->parent_serial &&
	    !bee_peek_word(reader->target, reader->ruby->vm_pointer))
		routine = bee_routine_find(
			reader->target,
			&(struct bee_runtime){ .serial = reader->ruby->parent_serial }, key,
			BEE_ARRAY_LEN(key));
	bee_vec_free(&parts.name);
	bee_vec_free(&parts.source);
	bee_vec_free(&parts.data);
	return routine;
}

/* A short label lies in its string. A long one has its length there, which is under three bytes. */
static bool add_copied_label(const struct bee_ruby_code *code, struct bee_buf *out)
{
	const char *label = (const char *)code->base_label;
	size_t length = strnlen(label, sizeof(code->base_label));

	if (length < 3 || length == sizeof(code->base_label))
		return false;
	bee_buf_add(out, label, length);
	return true;
}

const struct bee_routine *bee_ruby_name_gone(const struct bee_ruby_reader *reader,
					     const struct bee_ruby_code *code, const char *prefix)
{
	struct bee_buf name = { 0 };
	const struct bee_routine *routine = NULL;

	bee_buf_add_text(&name, prefix);
	/* An ID that has named a method is never freed. */
	if ((code->id && bee_ruby_add_id(reader, code->id, &name)) || add_copied_label(code, &name))
		routine = bee_routine_named(reader->target, bee_buf_text(&name), NULL);
	bee_vec_free(&name);
	return routine;
}
