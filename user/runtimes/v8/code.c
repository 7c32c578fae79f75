// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the compiled code that holds a pc, and the functions that are inlined there. */
#include "runtimes/v8/v8.h"

#define CODE_ALIGNMENT 32
#define INSTRUCTIONS_CODE 8
#define CODE_FLAGS 48
#define KIND_MASK 15
#define REGEXP_KIND 3
#define MAX_INLININGS 1024
#define MAX_KNOWN_PCS 8192

/* Indices in the deoptimisation data. */
enum { DEOPT_LITERALS = 2, DEOPT_SHARED = 6, DEOPT_INLININGS = 7 };

/* As V8 keeps it. */
struct packed_inlining {
	uint64_t call;
	int32_t literal; /* negative where a function is inlined into itself */
	int32_t padding;
};

struct inlining {
	struct bee_v8_id id;
	struct bee_v8_position call;
};

/* The data of a routine with no name. Positions follow. */
struct table {
	uint64_t nr_inlinings;
	struct inlining inlinings[];
};

static bool read_code(struct bee_v8 *v8, uint64_t header, struct bee_v8_code *out)
{
	const struct bee_v8_version *version = v8->version;
	uint64_t code = header;

	if (!bee_v8_is(v8, header, BEE_V8_INSTRUCTIONS_TYPE))
		return false;
	if (version->code_instructions) {
		code = bee_v8_field(v8, header, INSTRUCTIONS_CODE);
		if (!bee_v8_is(v8, code, BEE_V8_CODE_TYPE) ||
		    bee_v8_field(v8, code, version->code_instructions) != header)
			return false;
	}

	uint32_t kind = bee_v8_field(v8, code, CODE_FLAGS) & KIND_MASK;
	uint32_t baseline = v8->constants[BEE_V8_BASELINE_KIND];

	*out = (struct bee_v8_code){
		.kind = kind == REGEXP_KIND ? BEE_V8_REGEXP : BEE_V8_STUB,
		.header = header,
		.start = header - 1 + v8->constants[BEE_V8_CODE_HEADER],
		.size = (uint32_t)bee_v8_field(v8, code, version->code_size),
		.data = bee_v8_field(v8, code, version->code_data),
		.positions = bee_v8_field(v8, code, version->code_positions),
	};
	if (kind >= baseline)
		out->kind = kind == baseline ? BEE_V8_BASELINE : BEE_V8_OPTIMISED;
	return true;
}

static bool is_still_there(struct bee_v8 *v8, uint64_t pc, struct bee_v8_code *known)
{
	struct bee_v8_code now;

	if (pc - known->start >= known->size)
		return false;
	/* The process has ended. Its tables are kept by function, and so serve no other one. */
	if (!bee_v8_field(v8, known->header, 0))
		return true;
	if (!read_code(v8, known->header, &now) || pc - now.start >= now.size)
		return false;
	*known = now;
	return true;
}

static void remember(struct bee_v8 *v8, uint64_t pc, const struct bee_v8_code *code)
{
	if (v8->code.len == MAX_KNOWN_PCS) {
		v8->code.len = 0;
		bee_map_free(&v8->code_by_pc);
	}
	bee_vec_push(&v8->code, *code);
	bee_map_put(&v8->code_by_pc, pc, v8->code.len);
	bee_map_put(&v8->code_by_pc, bee_v8_stretch_of(pc), v8->code.len);
}

/* A function's own pointer to its code would miss what it was entered in mid-loop, or has given up. */
bool bee_v8_code_at(struct bee_v8 *v8, uint64_t pc, uint64_t floor, struct bee_v8_code *out)
{
	size_t known = (size_t)bee_map_get(&v8->code_by_pc, pc);
	uint64_t reach = BEE_MIN(pc - floor, BEE_V8_CHUNK_BYTES), word;

	if (!known && reach)
		known = (size_t)bee_map_get(&v8->code_by_pc, bee_v8_stretch_of(pc));
	if (known && is_still_there(v8, pc, &v8->code.at[known - 1])) {
		*out = v8->code.at[known - 1];
		return true;
	}
	for (uint64_t back = pc % CODE_ALIGNMENT + v8->constants[BEE_V8_CODE_HEADER]; back <= reach;
	     back += CODE_ALIGNMENT) {
		if (!bee_peek(v8->target, pc - back, &word, sizeof(word)))
			return false;
		if (!bee_v8_is_pointer(word) || !read_code(v8, pc - back + 1, out))
			continue;
		if (pc - out->start >= out->size)
			return false;
		remember(v8, pc, out);
		return true;
	}
	return false;
}

/* 0 if the array is too short. A weak reference is given as a strong one. */
static uint64_t element(struct bee_v8 *v8, uint64_t array, int32_t index)
{
	if (index >= bee_v8_smi(bee_v8_field(v8, array, BEE_V8_ARRAY_LENGTH)))
		return 0;
	return bee_v8_field(v8, array, BEE_V8_ARRAY_DATA + (uint64_t)index * BEE_V8_WORD) &
	       ~(uint64_t)2;
}

uint64_t bee_v8_code_owner(struct bee_v8 *v8, const struct bee_v8_code *code)
{
	return bee_v8_is(v8, code->data, BEE_V8_DEOPT_TYPE) ?
		       element(v8, code->data, DEOPT_SHARED) :
		       0;
}

static bool add_inlining(struct bee_v8 *v8, const struct bee_v8_code *code, const uint8_t *bytes,
			 struct bee_buf *out)
{
	struct packed_inlining packed;
	struct inlining inlining = { 0 };

	memcpy(&packed, bytes, sizeof(packed));

	uint64_t shared = packed.literal < 0 ? bee_v8_code_owner(v8, code) :
					       element(v8, element(v8, code->data, DEOPT_LITERALS),
						       packed.literal);

	inlining.call = bee_v8_unpack_position(packed.call);
	if (!bee_v8_identify(v8, shared, &inlining.id))
		return false;
	bee_buf_add(out, &inlining, sizeof(inlining));
	return true;
}

static bool read_optimised(struct bee_v8 *v8, const struct bee_v8_code *code, struct bee_buf *out)
{
	struct bee_buf bytes = { 0 };
	bool is_read = bee_v8_read_bytes(v8, element(v8, code->data, DEOPT_INLININGS),
					 BEE_V8_ARRAY_DATA, &bytes);
	uint64_t count = bytes.len / sizeof(struct packed_inlining);

	is_read &= count <= MAX_INLININGS;
	bee_buf_add(out, &count, sizeof(count));
	for (size_t i = 0; is_read && i < count; i++)
		is_read =
			add_inlining(v8, code, bytes.at + i * sizeof(struct packed_inlining), out);
	bee_vec_free(&bytes);
	return is_read && bee_v8_read_positions(v8, code->positions, out);
}

static bool read_table(struct bee_v8 *v8, const struct bee_v8_code *code,
		       const struct bee_v8_id *id, struct bee_buf *out)
{
	if (!bee_v8_script_of(v8, id))
		return false;
	if (code->kind == BEE_V8_OPTIMISED)
		return bee_v8_code_owner(v8, code) == id->shared && read_optimised(v8, code, out);
	bee_buf_add(out, &(struct table){ 0 }, sizeof(struct table));
	if (code->data != bee_v8_bytecode_of(v8, id->shared) ||
	    !bee_v8_read_baseline_positions(v8, code->positions, code->data, out))
		return false;
	/* A huge function keeps its name, at least. */
	if (out->len > BEE_MAX_ROUTINE_DATA)
		out->len = sizeof(struct table);
	return true;
}

static const struct bee_routine *get_table(struct bee_v8 *v8, const struct bee_v8_code *code,
					   const struct bee_v8_id *id)
{
	const uint64_t key[] = { BEE_V8_KEY_CODE, code->start, code->size,   code->positions,
				 id->shared,	  id->number,  id->script_id };
	const struct bee_routine *table =
		bee_routine_find(v8->target, &v8->runtime, key, BEE_ARRAY_LEN(key));
	struct bee_buf data = { 0 };

	if (!table && read_table(v8, code, id, &data) && data.len <= BEE_MAX_ROUTINE_DATA)
		table = bee_routine_add(v8->target, &v8->runtime, key, BEE_ARRAY_LEN(key),
					&(struct bee_routine){ .function = "",
							       .data = data.at,
							       .data_size = data.len });
	bee_vec_free(&data);
	return table;
}

static struct bee_runtime_frame frame_at(struct bee_v8 *v8, const struct bee_routine *routine,
					 int32_t place)
{
	return (struct bee_runtime_frame){
		.routine = routine,
		.line = routine ? bee_v8_line(v8, bee_v8_function_of(routine), place) : 0,
	};
}

size_t bee_v8_code_frames(struct bee_v8 *v8, const struct bee_v8_code *code,
			  const struct bee_routine *routine, uint64_t pc,
			  struct bee_runtime_frame *out)
{
	const struct bee_routine *kept = get_table(v8, code, &bee_v8_function_of(routine)->id);
	size_t count = 0;

	if (!kept)
		return 0;

	const struct table *table = kept->data;
	size_t skipped = sizeof(*table) + (size_t)table->nr_inlinings * sizeof(*table->inlinings);
	struct bee_v8_position at = bee_v8_position_at(kept, skipped, (int64_t)(pc - code->start));

	if (code->kind == BEE_V8_BASELINE) {
		*out = (struct bee_runtime_frame){ .routine = routine };
		if (kept->data_size > skipped)
			out->line = bee_v8_line_of_bytecode(v8, routine, at.place);
		return 1;
	}
	for (; at.inlining >= 0; at = table->inlinings[at.inlining].call) {
		if ((uint64_t)at.inlining >= table->nr_inlinings || count + 1 == BEE_V8_MAX_INLINED)
			return 0;
		out[count] = frame_at(v8, bee_v8_routine(v8, &table->inlinings[at.inlining].id),
				      at.place);
		out[count++].is_inlined = true;
	}
	out[count++] = frame_at(v8, routine, at.place);
	return count;
}
