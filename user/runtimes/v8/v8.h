/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the parts of V8's decoder share. A pointer to an object is kept as V8 keeps it, with its tag,
 * and a field's offset counts from the object's start.
 */
#ifndef BEE_RUNTIMES_V8_V8_H
#define BEE_RUNTIMES_V8_V8_H

#include "base/map.h"
#include "runtimes/runtime.h"
#include "unwind/generated.h"

/* What is the same in all known versions. */
enum {
	BEE_V8_WORD = 8,
	BEE_V8_ARRAY_LENGTH = 8,
	BEE_V8_ARRAY_DATA = 16,
	BEE_V8_SHARED_DATA = 8,
	BEE_V8_SHARED_NAME = 16,
	BEE_V8_SHARED_SCRIPT = 32,
	BEE_V8_SHARED_FLAGS = 48, /* the upper half of this word numbers it within its script */
	BEE_V8_SCRIPT_SOURCE = 8,
	BEE_V8_SCRIPT_NAME = 16,
	BEE_V8_SCRIPT_LINE_OFFSET = 24,
	BEE_V8_SCRIPT_ID = 64,
	/* From a frame pointer. */
	BEE_V8_SLOT_MARKER = -8, /* a JavaScript frame has its context there */
	BEE_V8_SLOT_FUNCTION = -16,
	BEE_V8_SLOT_BYTECODE = -32,
	BEE_V8_SLOT_OFFSET = -40, /* a baseline frame has its feedback there, or just below */
};

/* The heap is made of chunks, each of which has its flags near its start. */
#define BEE_V8_CHUNK_BYTES (256 * BEE_KIB)

enum bee_v8_constant {
	BEE_V8_MAJOR,
	BEE_V8_MINOR,
	BEE_V8_TAGGED_BYTES,
	BEE_V8_FUNCTION_SHARED,
	BEE_V8_BYTECODE_HEADER,
	BEE_V8_CODE_HEADER,
	BEE_V8_BYTECODE_REGISTER,
	BEE_V8_OFFSET_REGISTER,
	BEE_V8_BASELINE_KIND,
	BEE_V8_ENTRY_FRAME,
	BEE_V8_CONSTRUCT_ENTRY_FRAME,
	BEE_V8_WASM_FRAME,
	BEE_V8_FUNCTION_TYPE,
	BEE_V8_SHARED_TYPE,
	BEE_V8_SCOPE_TYPE,
	BEE_V8_SCRIPT_TYPE,
	BEE_V8_DEBUG_TYPE,
	BEE_V8_BYTECODE_TYPE,
	BEE_V8_CODE_TYPE,
	BEE_V8_INSTRUCTIONS_TYPE, /* of the object that holds machine code */
	BEE_V8_BYTES_TYPE, /* of a table of positions */
	BEE_V8_DEOPT_TYPE,
	BEE_V8_FEEDBACK_TYPE,
	BEE_V8_NR_CONSTANTS
};

/* What differs between versions, and is not exported by all of them. */
struct bee_v8_version {
	uint8_t major, minor;
	uint8_t code_data, code_positions, code_size;
	uint8_t code_instructions; /* 0 if a Code object holds its instructions itself */
	uint8_t bytecode_positions, chunk_flags;
	uint16_t exit_frame; /* where an isolate notes its last call of C++, from its root */
};

struct bee_v8_code {
	enum { BEE_V8_STUB, BEE_V8_REGEXP, BEE_V8_BASELINE, BEE_V8_OPTIMISED } kind;
	uint64_t header, start, size;
	uint64_t data; /* for baseline code, its bytecode */
	uint64_t positions;
};

struct bee_v8 {
	struct bee_runtime runtime;
	struct bee_walker walker;

	uint64_t exports[BEE_V8_NR_CONSTANTS], builtins_getter, builtins_size_getter;
	struct bee_exported bytecode_sizes;
	uint32_t constants[BEE_V8_NR_CONSTANTS];
	const struct bee_v8_version *version;
	uint64_t builtins, builtins_size;

	/* Hints, which are checked at each use. */
	BEE_VEC(struct bee_v8_code) code;
	struct bee_map code_by_pc; /* one more than an index of @code; also by its stretch */
	struct bee_map owners; /* the SharedFunctionInfo, by its bytecode */

	/* Of the stack in hand. */
	struct bee_target *target;
	uint64_t time_ns, root_register;
};

/* layout.c */

/* False if the file is not V8. */
bool bee_v8_find_exports(struct bee_v8 *v8, const struct bee_image *image);
enum bee_readiness bee_v8_read_layout(struct bee_v8 *v8);

/* frames.c */

/* What the walker says of a frame. Above these bits is the number of words up to its frame pointer. */
enum {
	BEE_V8_IN_BUILTINS = 1 << 0,
	BEE_V8_IN_GENERATED = 1 << 1,
	BEE_V8_FRAMELESS = 1 << 2,
	BEE_V8_MAY_LACK_FRAME = 1 << 3, /* so the frame pointer may be its caller's */
	BEE_V8_IS_ENTRY = 1 << 4, /* C++ has called it */
	BEE_V8_FRAME_WORDS_SHIFT = 8,
};

enum bee_walked bee_v8_walk(struct bee_walker *walker, struct bee_walk *walk,
			    const struct bee_code *code, struct bee_frame_site *at,
			    struct bee_unwound *out);

static inline bool bee_v8_is_marker(const struct bee_v8 *v8, uint64_t word,
				    enum bee_v8_constant frame_type)
{
	return word == (uint64_t)v8->constants[frame_type] << 1;
}

/* objects.c */

static inline bool bee_v8_is_pointer(uint64_t word)
{
	return (word & 7) == 1 && !(word >> 48);
}

static inline bool bee_v8_is_smi(uint64_t word)
{
	return !(uint32_t)word;
}

static inline int32_t bee_v8_smi(uint64_t word)
{
	return (int32_t)(word >> 32);
}

/* Their address. */
static inline uint64_t bee_v8_chunk_flags(const struct bee_v8 *v8, uint64_t object)
{
	return (object & ~(uint64_t)(BEE_V8_CHUNK_BYTES - 1)) + v8->version->chunk_flags;
}

/* 0 if it cannot be read. */
uint64_t bee_v8_field(struct bee_v8 *v8, uint64_t object, uint64_t offset);
bool bee_v8_is(struct bee_v8 *v8, uint64_t object, enum bee_v8_constant type);
/* Whether it lies where the collector leaves objects be, until it next compacts the whole heap. */
bool bee_v8_is_old(struct bee_v8 *v8, uint64_t object);
/* Whether a word is still what the cache of pages says, now that all it leads to has been read. */
bool bee_v8_is_unmoved(struct bee_v8 *v8, uint64_t object, uint64_t offset);
/* The content of an array of bytes, which begins at @offset. Replaces that of @out. */
bool bee_v8_read_bytes(struct bee_v8 *v8, uint64_t array, uint64_t offset, struct bee_buf *out);
/* Negative unless it is a string. */
int32_t bee_v8_string_length(struct bee_v8 *v8, uint64_t string);
bool bee_v8_read_chars(struct bee_v8 *v8, uint64_t string, uint32_t from, uint32_t count,
		       uint16_t *out);
/* Adds the start of a string, in UTF-8. */
bool bee_v8_add_text(struct bee_v8 *v8, uint64_t string, struct bee_buf *out);

/* The first word of a routine's key. */
enum bee_v8_key { BEE_V8_KEY_FUNCTION, BEE_V8_KEY_LINES, BEE_V8_KEY_CODE };

/* positions.c */

/* What the code from @offset on came from. */
struct bee_v8_position {
	int32_t offset;
	int32_t place; /* in the source, or negative; for baseline code, in the bytecode */
	int32_t inlining; /* negative outside inlined functions */
};

#define BEE_V8_NOWHERE ((struct bee_v8_position){ .place = -1, .inlining = -1 })

struct bee_v8_position bee_v8_unpack_position(uint64_t packed);
/* These add an array of positions to @out. */
bool bee_v8_read_positions(struct bee_v8 *v8, uint64_t table, struct bee_buf *out);
bool bee_v8_read_baseline_positions(struct bee_v8 *v8, uint64_t table, uint64_t bytecode,
				    struct bee_buf *out);
/* In the array with which the data of @routine ends, after @skipped bytes. */
struct bee_v8_position bee_v8_position_at(const struct bee_routine *routine, size_t skipped,
					  int64_t offset);

/* functions.c */

/* Tells a function from any other whose SharedFunctionInfo has had the same address. */
struct bee_v8_id {
	uint64_t shared, number, script_id;
};

/* The data of a function's routine, before its bytecode's positions. */
struct bee_v8_function {
	struct bee_v8_id id;
	uint64_t script; /* 0 for a built-in function */
	uint64_t bytecode; /* where that was when it was read */
	uint64_t read_ns;
	uint32_t first_line;
	bool is_from_eval;
};

static inline const struct bee_v8_function *bee_v8_function_of(const struct bee_routine *routine)
{
	return routine->data;
}

/* These two tell what is there now. */
bool bee_v8_identify(struct bee_v8 *v8, uint64_t shared, struct bee_v8_id *out);
uint64_t bee_v8_bytecode_of(struct bee_v8 *v8, uint64_t shared);
/* The Script of a function that is still where it was; or 0. */
uint64_t bee_v8_script_of(struct bee_v8 *v8, const struct bee_v8_id *id);
/* NULL if it is gone, and was not read before. */
const struct bee_routine *bee_v8_routine(struct bee_v8 *v8, const struct bee_v8_id *id);
void bee_v8_note_owner(struct bee_v8 *v8, uint64_t bytecode, uint64_t shared);
/* Of a place in the bytecode. */
uint32_t bee_v8_line_of_bytecode(struct bee_v8 *v8, const struct bee_routine *routine,
				 int64_t offset);

/* lines.c */

/* Of a place in the source. If that is negative, the function's first line. 0 if it is not known. */
uint32_t bee_v8_line(struct bee_v8 *v8, const struct bee_v8_function *function, int32_t place);

/* code.c */

#define BEE_V8_MAX_INLINED 64

/* The innermost pc is seldom the same twice, but its stretch of code is. No pc is equal to this. */
static inline uint64_t bee_v8_stretch_of(uint64_t pc)
{
	return ~(pc / 512);
}

/* The code that is at @pc now; or if that cannot be read, that was. It starts at or above @floor. */
bool bee_v8_code_at(struct bee_v8 *v8, uint64_t pc, uint64_t floor, struct bee_v8_code *out);
/* The SharedFunctionInfo that optimised code was made from. */
uint64_t bee_v8_code_owner(struct bee_v8 *v8, const struct bee_v8_code *code);
/*
 * The frames at @pc, from the innermost out to @routine itself. Gives their number, which is 0 if the
 * code is not that function's. @out has room for BEE_V8_MAX_INLINED.
 */
size_t bee_v8_code_frames(struct bee_v8 *v8, const struct bee_v8_code *code,
			  const struct bee_routine *routine, uint64_t pc,
			  struct bee_runtime_frame *out);

/* naming.c */

void bee_v8_set_walks(struct bee_v8 *v8);
void bee_v8_splice(struct bee_v8 *v8, struct bee_runtime_stack *stack);

#endif
