// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the names of Perl's subs and the files of its statements, and makes frames of them. */
#include <stdio.h>

#include "runtimes/perl/perl.h"

#define MAX_NAME_BYTES 400
#define EVAL_SOURCE "[eval]"
#define MAIN_PACKAGE "main::"

enum { KEY_LENGTH = 4, KEY_TEXT = 8, KEY_IS_UTF8 = 1 }; /* a key's flags follow its text */
enum { VALUE_FLAGS = 12, VALUE_ARRAY = 16, IS_GLOB = 9, IS_HASH = 12, HAS_AUXILIARY = 0x2000000 };
enum { HASH_LAST_BUCKET = 24, AUXILIARY_NR_NAMES = 28 };
enum { GLOB_SLOTS = 16, SLOT_OF_SUB = 16 };
enum { HAS_BARE_NAME = 0x8000, IS_LEXICAL = 0x10000 };
enum { OP_MASK = 0x1ff, NEXTSTATE = 195, DBSTATE = 196 };

const struct bee_walk_digest bee_perl_digest = {
	.nr_ranges = 2,
	.ranges = { { .offset = BEE_PERL_COP_SEQUENCE, .unit_bytes = 8, .max_bytes = 8 },
		    { .start = { .nr_loads = 1, .offsets = { BEE_PERL_COP_FILE } },
		      .max_bytes = BEE_MAX_ROUTINE_TEXT } },
};

static uint32_t upper_half(uint64_t word)
{
	return (uint32_t)(word >> 32);
}

bool bee_perl_is_evaluated(const struct bee_perl_statement *statement)
{
	return memcmp(&statement->file_start, "(eval ", 6) == 0;
}

static bool is_there(struct bee_target *target, const struct bee_perl_statement *statement)
{
	uint64_t words[BEE_PERL_COP_SEQUENCE / 8 + 1];

	return statement->digest &&
	       bee_peek_anew(target, statement->address, words, sizeof(words)) &&
	       words[BEE_PERL_COP_LINE / 8] == statement->line &&
	       bee_peek_digest(target, &bee_perl_digest, statement->address) == statement->digest;
}

static bool read_file(struct bee_target *target, const struct bee_perl_statement *statement,
		      struct bee_buf *out)
{
	return bee_peek_text(target, bee_peek_word(target, statement->address + BEE_PERL_COP_FILE),
			     BEE_MAX_ROUTINE_TEXT, out) &&
	       strncmp(bee_buf_text(out), (const char *)&statement->file_start, 8) == 0 &&
	       is_there(target, statement);
}

/* A routine without a name, whose source is the statement's file. */
static const struct bee_routine *find_file(const struct bee_runtime_stack *stack,
					   const struct bee_perl_statement *statement)
{
	const uint64_t key[] = { statement->address, statement->line, statement->digest,
				 statement->file_start };
	const struct bee_routine *found =
		bee_routine_find(stack->target, stack->runtime, key, BEE_ARRAY_LEN(key));
	struct bee_buf file = { 0 };

	if (found || !statement->digest || !statement->file_start)
		return found;
	bee_target_for_each_in_line(target, stack->target)
		if (!found && read_file(target, statement, &file))
			found = bee_routine_add(
				target, stack->runtime, key, BEE_ARRAY_LEN(key),
				&(struct bee_routine){ .function = "",
						       .source = bee_buf_text(&file) });
	bee_vec_free(&file);
	return found;
}

/* All strings that are evaluated count as one file. They are soon freed, and their numbers say little. */
static const char *source_of(const struct bee_perl_reader *reader,
			     const struct bee_perl_statement *statement)
{
	if (!statement)
		return NULL;
	if (bee_perl_is_evaluated(statement))
		return EVAL_SOURCE;

	const struct bee_routine *file = find_file(reader->stack, statement);

	if (!file)
		bee_splice_lack(reader->stack, BEE_RUNTIME_LACKS_SOURCE);
	return file ? file->source : NULL;
}

/* A key that is not marked as UTF-8 is in Latin-1. */
static bool add_key(struct bee_target *target, uint64_t key, struct bee_buf *out)
{
	size_t length = bee_peek_number(target, key + KEY_LENGTH, 4);
	uint8_t text[MAX_NAME_BYTES + 2];

	if (!length || length > MAX_NAME_BYTES ||
	    !bee_peek(target, key + KEY_TEXT, text, length + 2) ||
	    memchr(text, 0, length + 1) != text + length)
		return false;
	for (size_t i = 0; i < length; i++) {
		uint8_t pair[] = { 0xc0 | text[i] >> 6, 0x80 | (text[i] & 0x3f) };

		if (text[i] < 0x80 || text[length + 1] & KEY_IS_UTF8)
			bee_buf_add(out, &text[i], 1);
		else
			bee_buf_add(out, pair, sizeof(pair));
	}
	return true;
}

/* What the walk took of a package shows this much of the one that has been read. */
enum proof { IS_OTHER, HAS_ADDRESS, IS_SAME };

static enum proof add_package(const struct bee_perl_reader *reader, struct bee_target *target,
			      uint64_t stash, uint64_t taken, struct bee_buf *out)
{
	uint64_t flags = bee_peek_number(target, stash + VALUE_FLAGS, 4);
	uint64_t body = bee_peek_word(target, stash), auxiliary = body + BEE_PERL_HASH_BODY_BYTES;

	if ((uint8_t)flags != IS_HASH || !(flags & HAS_AUXILIARY))
		return IS_OTHER;
	if (reader->version < 36)
		auxiliary = bee_peek_word(target, stash + VALUE_ARRAY) +
			    8 * (bee_peek_word(target, body + HASH_LAST_BUCKET) + 1);

	uint64_t name = bee_peek_word(target, auxiliary);

	if (bee_peek_number(target, auxiliary + AUXILIARY_NR_NAMES, 4))
		name = bee_peek_word(target, name);
	if (!add_key(target, name, out))
		return IS_OTHER;
	bee_buf_add_text(out, "::");
	if (taken == bee_peek_word(target, name))
		return IS_SAME;
	if (taken != (reader->version < 36 ? stash : name))
		return IS_OTHER;
	return strcmp(bee_buf_text(out), MAIN_PACKAGE) == 0 ? IS_SAME : HAS_ADDRESS;
}

static uint64_t hash_of(const struct bee_perl_sub *sub)
{
	return upper_half(sub->flags) & HAS_BARE_NAME ? sub->bare_hash : sub->glob_hash;
}

/* Its glob has it; or has no other sub of that name, while its code lives on elsewhere. */
static bool still_has_glob(struct bee_target *target, const struct bee_perl_sub *sub,
			   const struct bee_perl_statement *statement)
{
	uint64_t slots = bee_peek_word(target, sub->name + GLOB_SLOTS);
	uint64_t body = bee_peek_word(target, bee_peek_word(target, slots + SLOT_OF_SUB));
	uint32_t number;

	if (bee_peek_word(target, body + BEE_PERL_SUB_NAME) != sub->name)
		return statement && is_there(target, statement);
	return bee_peek_anew(target, body + BEE_PERL_SUB_FLAGS, &number, sizeof(number)) &&
	       number == (uint32_t)sub->flags;
}

/* Only a lexical sub, or one of the main package, does without a glob. */
static enum proof read_name(const struct bee_perl_reader *reader, struct bee_target *target,
			    const struct bee_perl_sub *sub, struct bee_buf *out)
{
	uint32_t flags = upper_half(sub->flags);
	bool is_bare = flags & HAS_BARE_NAME;
	enum proof proof = IS_SAME;

	if (!is_bare && bee_peek_number(target, sub->name + VALUE_FLAGS, 1) != IS_GLOB)
		return IS_OTHER;

	uint64_t glob = is_bare ? 0 : bee_peek_word(target, sub->name), hash_now;
	uint64_t name = is_bare ? sub->name : bee_peek_word(target, glob + BEE_PERL_GLOB_NAME);

	out->len = 0;
	if (!(flags & IS_LEXICAL) && is_bare)
		bee_buf_add_text(out, MAIN_PACKAGE);
	else if (!(flags & IS_LEXICAL))
		proof = add_package(reader, target,
				    bee_peek_word(target, glob + BEE_PERL_GLOB_STASH), sub->package,
				    out);
	if (bee_peek_word(target, name) != hash_of(sub) || !add_key(target, name, out) ||
	    !bee_peek_anew(target, name, &hash_now, sizeof(hash_now)) || hash_now != hash_of(sub))
		return IS_OTHER;
	return proof;
}

/* A name whose package has only its address for proof is kept for just that sub's code. */
static const struct bee_routine *find_name(const struct bee_perl_reader *reader,
					   const struct bee_perl_sub *sub,
					   const struct bee_perl_statement *statement)
{
	const struct bee_runtime_stack *stack = reader->stack;
	uint32_t kind = upper_half(sub->flags) & (HAS_BARE_NAME | IS_LEXICAL);
	const uint64_t key[] = { sub->name, hash_of(sub), kind ?: sub->package,
				 (uint32_t)sub->flags };
	const size_t all = BEE_ARRAY_LEN(key);
	const struct bee_routine *found =
		bee_routine_find(stack->target, stack->runtime, key, all - 1) ?:
			bee_routine_find(stack->target, stack->runtime, key, all);
	struct bee_buf text = { 0 };

	if (found || !hash_of(sub))
		return found;
	bee_target_for_each_in_line(target, stack->target) {
		enum proof proof = found ? IS_OTHER : read_name(reader, target, sub, &text);

		if (proof == IS_SAME ||
		    (proof == HAS_ADDRESS && still_has_glob(target, sub, statement)))
			found = bee_routine_add(
				target, stack->runtime, key, all - (proof == IS_SAME),
				&(struct bee_routine){ .function = bee_buf_text(&text) });
	}
	bee_vec_free(&text);
	return found;
}

static struct bee_runtime_frame make_frame(const struct bee_perl_reader *reader, const char *name,
					   const char *source,
					   const struct bee_perl_statement *statement)
{
	return (struct bee_runtime_frame){
		.routine = bee_routine_named(reader->stack->target, name, source),
		.line = source ? upper_half(statement->line) : 0,
	};
}

struct bee_runtime_frame bee_perl_frame(const struct bee_perl_reader *reader, const char *name,
					const struct bee_perl_statement *statement)
{
	return make_frame(reader, name, source_of(reader, statement), statement);
}

/* Anonymous subs share one name, so each also gets the place of its first statement. */
struct bee_runtime_frame bee_perl_sub_frame(const struct bee_perl_reader *reader,
					    const struct bee_perl_sub *sub,
					    const struct bee_perl_statement *statement)
{
	const struct bee_routine *named = find_name(reader, sub, statement);

	if (!named)
		return (struct bee_runtime_frame){ 0 };

	const char *source = source_of(reader, statement), *name = strrchr(named->function, ':');
	uint64_t first_op = sub->first_op & OP_MASK;
	char label[BEE_MAX_ROUTINE_TEXT];

	if (!source || !name || strcmp(name, ":__ANON__") != 0 ||
	    (first_op != NEXTSTATE && first_op != DBSTATE))
		return make_frame(reader, named->function, source, statement);

	const char *file = strrchr(source, '/') ? strrchr(source, '/') + 1 : source;

	snprintf(label, sizeof(label), "%.600s[%.300s:%u]", named->function,
		 bee_perl_is_evaluated(statement) ? "eval" : file, upper_half(sub->first_op));
	return make_frame(reader, label, source, statement);
}
