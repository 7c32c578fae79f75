/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of CPython's decoder share: the layouts of its structures, and reading objects. */
#ifndef BEE_RUNTIMES_PYTHON_H
#define BEE_RUNTIMES_PYTHON_H

#include "runtimes/runtime.h"

/* A version is the major number times 100, plus the minor one. */
#define BEE_PY(major, minor) ((major)*100U + (minor))

enum bee_python_field {
	BEE_PY_THREAD_INTERPRETER,
	BEE_PY_THREAD_FRAME, /* in 3.11 and 3.12, its innermost _PyCFrame */
	BEE_PY_THREAD_IDENT, /* its pthread_t */
	BEE_PY_THREAD_SERIAL, /* before 3.7, there is only the ident */
	BEE_PY_CFRAME_FRAME,
	BEE_PY_CFRAME_PREVIOUS,
	BEE_PY_FRAME_PREVIOUS,
	BEE_PY_FRAME_CODE,
	BEE_PY_FRAME_INSTRUCTION, /* an index, and from 3.11 a pointer */
	BEE_PY_FRAME_OWNER,
	BEE_PY_FRAME_LOCALS,
	BEE_PY_CODE_NAME,
	BEE_PY_CODE_QUALIFIED_NAME,
	BEE_PY_CODE_FILE,
	BEE_PY_CODE_FIRST_LINE,
	BEE_PY_CODE_LINES,
	BEE_PY_CODE_VERSION,
	BEE_PY_CODE_BYTECODE,
	BEE_PY_GIL, /* its last holder in _PyRuntime; from 3.12, an interpreter's pointer to it */
	BEE_PY_ASCII_DATA,
	BEE_PY_UNICODE_DATA,
	BEE_PY_BYTES_DATA,
	BEE_PY_DICT_KEYS,
	BEE_PY_TYPE_SHARED_KEYS,
	BEE_PY_NR_FIELDS
};

/* These lie at the same word of an object in every version. */
enum { BEE_PY_TYPE_WORD = 1, BEE_PY_SIZE_WORD, BEE_PY_HASH_WORD };
/* A string's state follows its hash. Its kind is the number of bytes for each character. */
enum { BEE_PY_STATE_WORD = BEE_PY_HASH_WORD + 1, BEE_PY_KIND_SHIFT = 2 };
enum { BEE_PY_IS_COMPACT = 1 << 5, BEE_PY_IS_ASCII = 1 << 6 };

enum bee_python_type { BEE_PY_CODE, BEE_PY_TEXT, BEE_PY_BYTES, BEE_PY_NR_TYPES };

struct bee_python_layout {
	unsigned int version;
	int32_t word; /* its size */
	int32_t at[BEE_PY_NR_FIELDS];
	uint64_t types[BEE_PY_NR_TYPES]; /* their addresses, as they are met */
};

/* python_layouts.c. False for a version that it does not know. */
bool bee_python_find_layout(unsigned int version, const struct bee_arch *arch,
			    struct bee_python_layout *out);

/* python_objects.c */

struct bee_python_reader {
	struct bee_python_layout *layout;
	struct bee_target *target;
};

static inline uint64_t bee_python_field(const struct bee_python_reader *reader, uint64_t object,
					enum bee_python_field field)
{
	return bee_peek_word(reader->target, object + (uint64_t)reader->layout->at[field]);
}

/* Whether an object of this type is at @object, and has not been freed. */
bool bee_python_lives(const struct bee_python_reader *reader, uint64_t object,
		      enum bee_python_type type);
/* These replace the content of @out. Text is made UTF-8, and a long one is cut. */
bool bee_python_read_text(const struct bee_python_reader *reader, uint64_t object,
			  struct bee_buf *out);
bool bee_python_read_bytes(const struct bee_python_reader *reader, uint64_t object,
			   struct bee_buf *out);
/* The value of an instance's attribute, or 0. */
uint64_t bee_python_attribute(const struct bee_python_reader *reader, uint64_t object,
			      const char *name);

/* python_lines.c */

/* The bytecode from the end of the range before, up to @end, is of this line; or with 0, of none. */
struct bee_python_range {
	uint32_t end, line;
};

/* Appends the ranges of a code object's table of lines to @out. */
void bee_python_decode_lines(unsigned int version, const struct bee_buf *table, uint32_t first_line,
			     struct bee_buf *out);
/* @offset counts bytes. False if it lies past the last range. */
bool bee_python_line_at(const struct bee_routine *routine, uint64_t offset, uint32_t *out);

/* python_threads.c */

/* How a thread finds its state: the start and root of a walk. False until some thread has one. */
bool bee_python_find_root(const struct bee_python_reader *reader, const struct bee_arch *arch,
			  uint32_t tid, bool tries_hard, struct bee_frame_walk *walk);
/* For 2.7, which has no such place. These give 0 if there is none. */
uint64_t bee_python_find_interpreter(const struct bee_python_reader *reader, uint64_t start,
				     uint64_t end);
uint64_t bee_python_find_thread(const struct bee_python_reader *reader, uint64_t interpreter,
				uint32_t tid);

#endif
