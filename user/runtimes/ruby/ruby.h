/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the decoder for CRuby share. */
#ifndef BEE_RUNTIMES_RUBY_RUBY_H
#define BEE_RUNTIMES_RUBY_RUBY_H

#include "runtimes/loops.h"

/* Offsets that are the same in all known versions, on x86-64 and arm64. */
enum { BEE_RUBY_STRING_BYTES = 16, BEE_RUBY_STRING_LENGTH = 16, BEE_RUBY_STRING_POINTER = 24 };
enum { BEE_RUBY_ARRAY_EMBEDDED = 16, BEE_RUBY_ISEQ_BODY = 16 };
enum {
	BEE_RUBY_BODY_CODE = 8,
	BEE_RUBY_BODY_PATH = 64,
	BEE_RUBY_BODY_BASE_LABEL = 72,
	BEE_RUBY_BODY_FIRST_LINE = 88
};
enum { BEE_RUBY_ENTRY_CLASS = 8, BEE_RUBY_ENTRY_DEFINITION = 16, BEE_RUBY_DEFINITION_ID = 32 };

/* In an object's flags. */
enum { BEE_RUBY_TYPE_MASK = 0x1f, BEE_RUBY_STRING = 5, BEE_RUBY_STRING_IS_APART = 1 << 13 };

/* The low bits of those, for two of the interpreter's own types. */
#define BEE_RUBY_INTERNAL_MASK 0xf01f
#define BEE_RUBY_METHOD_ENTRY 0x601a
#define BEE_RUBY_SPECIAL_VARIABLES 0x201a

/* Ruby gives evaluated code the label of its caller, which would look like recursion. */
#define BEE_RUBY_EVALUATED "<eval>"

struct bee_ruby_version {
	uint32_t major, minor;
	int32_t frame_bytes, line_entry_bytes;
	int32_t context_thread; /* in an execution context */
	int32_t thread_context, thread_ident, thread_queue, thread_lock;
	uint32_t last_operator_id;
	bool pushes_first; /* and only then overwrites what the frame held */
};

struct bee_ruby {
	struct bee_runtime runtime;
	const struct bee_ruby_version *version;
	uint64_t version_address, vm_pointer;
	struct bee_exported current_context;
	bool is_whole_file; /* and not linked into a program that has code of its own */
	unsigned int nr_tries;
	struct bee_loop loop;
	uint32_t parent_serial; /* of the runtime that it was forked from, or 0 */
	struct bee_walk_digest digest; /* of an iseq's body */
	uint64_t symbols; /* the table of all names */
};

struct bee_ruby_reader {
	const struct bee_ruby *ruby;
	struct bee_target *target;
};

/* objects.c */

/* Where the table of all names is; 0 if there is none yet. */
uint64_t bee_ruby_find_symbols(const struct bee_ruby_reader *reader);
/* These append to @out, or fail and leave it alone. A path may be a string or an array of two. */
bool bee_ruby_add_string(const struct bee_ruby_reader *reader, uint64_t string,
			 struct bee_buf *out);
bool bee_ruby_add_path(const struct bee_ruby_reader *reader, uint64_t path, struct bee_buf *out);
bool bee_ruby_add_id(const struct bee_ruby_reader *reader, uint64_t id, struct bee_buf *out);
/* "Class#" or "Class.", for the class that owns a method; nothing if that has no name. */
void bee_ruby_add_owner(const struct bee_ruby_reader *reader, uint64_t owner, struct bee_buf *out);

/* code.c */

/* What a walk has taken of a frame's code. Addresses are soon used again, but not all at once. */
struct bee_ruby_code {
	uint64_t iseq; /* 0 for a method that is written in C */
	uint64_t instructions, digest, first_line, base_label[2];
	uint64_t entry, entry_class, id; /* a method's, as far as they are known; or 0 */
};

struct bee_walk_digest bee_ruby_choose_digest(const struct bee_ruby_version *version);
/* NULL if the code is gone. If it is not its method's, as in a half-made frame, it has no name. */
const struct bee_routine *bee_ruby_find_routine(const struct bee_ruby_reader *reader,
						const struct bee_ruby_code *code);
/* The name alone, after @prefix, of code that is gone; or NULL. */
const struct bee_routine *bee_ruby_name_gone(const struct bee_ruby_reader *reader,
					     const struct bee_ruby_code *code, const char *prefix);
/* @position counts words of code. False if the routine has no such place. */
bool bee_ruby_line_at(const struct bee_routine *routine, uint64_t position, uint32_t *out);
/* For a method that is written in C. */
bool bee_ruby_is_extensions(const struct bee_routine *routine);

#endif
