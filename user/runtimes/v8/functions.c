// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a function's name, file and positions from its SharedFunctionInfo. */
#include <stdio.h>

#include "runtimes/v8/v8.h"

#define DEBUG_SCRIPT 24
#define SCOPE_NR_LOCALS 24
#define SCOPE_LOCALS 32
#define MAX_LISTED_LOCALS 74 /* more are in a hash table */
#define MAX_OWNERS 8192
#define FILE_SCHEME "file://"

struct reading {
	struct bee_v8_function function;
	struct bee_buf name, file;
	int32_t start; /* in the source, or negative */
};

/* Has the same loads as the walk, so that both give the same for any function. */
bool bee_v8_identify(struct bee_v8 *v8, uint64_t shared, struct bee_v8_id *out)
{
	if (!bee_v8_is(v8, shared, BEE_V8_SHARED_TYPE))
		return false;
	*out = (struct bee_v8_id){
		.shared = shared,
		.number = bee_v8_field(v8, shared, BEE_V8_SHARED_FLAGS) >> 32,
		.script_id = bee_v8_field(v8, bee_v8_field(v8, shared, BEE_V8_SHARED_SCRIPT),
					  BEE_V8_SCRIPT_ID),
	};
	return true;
}

static bool is_there(struct bee_v8 *v8, const struct bee_v8_id *id)
{
	struct bee_v8_id now;

	return bee_v8_identify(v8, id->shared, &now) && memcmp(&now, id, sizeof(now)) == 0;
}

uint64_t bee_v8_bytecode_of(struct bee_v8 *v8, uint64_t shared)
{
	uint64_t data = bee_v8_field(v8, shared, BEE_V8_SHARED_DATA);

	if (bee_v8_is(v8, data, BEE_V8_CODE_TYPE))
		data = bee_v8_field(v8, data, v8->version->code_data);
	return bee_v8_is(v8, data, BEE_V8_BYTECODE_TYPE) ? data : 0;
}

uint64_t bee_v8_script_of(struct bee_v8 *v8, const struct bee_v8_id *id)
{
	uint64_t script = bee_v8_field(v8, id->shared, BEE_V8_SHARED_SCRIPT);

	if (bee_v8_is(v8, script, BEE_V8_DEBUG_TYPE))
		script = bee_v8_field(v8, script, DEBUG_SCRIPT);
	return bee_v8_is(v8, script, BEE_V8_SCRIPT_TYPE) && is_there(v8, id) ? script : 0;
}

/*
 * After its locals, a scope has its function's name, a number, perhaps an inferred name, and where it
 * starts and ends. A name that is not a string stands for none.
 */
static bool read_scope(struct bee_v8 *v8, uint64_t scope, struct reading *out)
{
	uint64_t nr_locals, words[5];

	if (!bee_peek(v8->target, scope - 1 + SCOPE_NR_LOCALS, &nr_locals, sizeof(nr_locals)) ||
	    !bee_v8_is_smi(nr_locals))
		return false;
	nr_locals >>= 32;

	uint64_t skipped = nr_locals + (nr_locals <= MAX_LISTED_LOCALS ? nr_locals : 1);

	if (!bee_peek(v8->target, scope - 1 + SCOPE_LOCALS + skipped * BEE_V8_WORD, words,
		      sizeof(words)))
		return false;

	bool has_inferred = bee_v8_is_pointer(words[2]);
	const uint64_t *range = words + 2 + has_inferred;

	if (!bee_v8_is_smi(words[1]) || !bee_v8_is_smi(range[0]) || !bee_v8_is_smi(range[1]) ||
	    range[0] > range[1])
		return false;
	out->start = bee_v8_smi(range[0]);
	if (!bee_v8_is_smi(words[0]) && !bee_v8_add_text(v8, words[0], &out->name))
		return false;
	return out->name.len || bee_v8_string_length(v8, words[2]) < 0 ||
	       bee_v8_add_text(v8, words[2], &out->name);
}

static bool read_name(struct bee_v8 *v8, uint64_t name, struct reading *out)
{
	if (bee_v8_is(v8, name, BEE_V8_SCOPE_TYPE))
		return read_scope(v8, name, out);
	return bee_v8_is_smi(name) || bee_v8_add_text(v8, name, &out->name);
}

static bool read_file(struct bee_v8 *v8, uint64_t script, struct reading *out)
{
	uint64_t name = bee_v8_field(v8, script, BEE_V8_SCRIPT_NAME);

	if (!name ||
	    (bee_v8_string_length(v8, name) >= 0 && !bee_v8_add_text(v8, name, &out->file)))
		return false;
	out->function.is_from_eval = !out->file.len;
	if (out->function.is_from_eval)
		bee_buf_add_text(&out->file, "<eval>");
	return true;
}

static bool read_function(struct bee_v8 *v8, const struct bee_v8_id *id, struct reading *out)
{
	uint64_t script = bee_v8_script_of(v8, id);

	out->function = (struct bee_v8_function){ .id = *id,
						  .script = script,
						  .bytecode = bee_v8_bytecode_of(v8, id->shared) };
	/* Only a built-in function has no script, and it has no bytecode either. */
	if (!is_there(v8, id) || (!script && out->function.bytecode) ||
	    !read_name(v8, bee_v8_field(v8, id->shared, BEE_V8_SHARED_NAME), out) ||
	    (script &&
	     (!read_file(v8, script, out) || !bee_v8_is_unmoved(v8, script, BEE_V8_SCRIPT_NAME))))
		return false;
	out->function.first_line = bee_v8_line(v8, &out->function, out->start);
	out->function.read_ns = bee_target_now_ns(v8->target);
	return true;
}

/* Its place keeps it apart from all the other functions that have no name. */
static void name_anonymous(const char *file, struct reading *reading)
{
	const char *slash = strrchr(file, '/');
	char line[16] = "";

	if (reading->function.first_line)
		snprintf(line, sizeof(line), ":%u", reading->function.first_line);
	bee_buf_add_text(&reading->name, "<anonymous ");
	bee_buf_add_text(&reading->name, slash ? slash + 1 : file);
	bee_buf_add_text(&reading->name, line);
	bee_buf_add_text(&reading->name, ">");
}

static void describe(struct bee_v8 *v8, struct reading *reading, struct bee_buf *data,
		     struct bee_routine *out)
{
	uint64_t table =
		bee_v8_field(v8, reading->function.bytecode, v8->version->bytecode_positions);
	const char *file = bee_buf_text(&reading->file);

	bee_buf_add(data, &reading->function, sizeof(reading->function));
	if (!bee_v8_read_positions(v8, table, data) || data->len > BEE_MAX_ROUTINE_DATA)
		data->len = sizeof(reading->function);
	if (strncmp(file, FILE_SCHEME, strlen(FILE_SCHEME)) == 0)
		file += strlen(FILE_SCHEME);
	if (!reading->name.len && *file)
		name_anonymous(file, reading);
	*out = (struct bee_routine){ .function = bee_buf_text(&reading->name),
				     .source = file,
				     .data = data->at,
				     .data_size = data->len };
}

void bee_v8_note_owner(struct bee_v8 *v8, uint64_t bytecode, uint64_t shared)
{
	if (v8->owners.len == MAX_OWNERS)
		bee_map_free(&v8->owners);
	if (shared)
		bee_map_put(&v8->owners, bytecode, shared);
}

const struct bee_routine *bee_v8_routine(struct bee_v8 *v8, const struct bee_v8_id *id)
{
	const uint64_t key[] = { BEE_V8_KEY_FUNCTION, id->shared, id->number, id->script_id };
	const struct bee_routine *routine =
		bee_routine_find(v8->target, &v8->runtime, key, BEE_ARRAY_LEN(key));
	struct reading reading = { .start = -1 };
	struct bee_buf data = { 0 };
	struct bee_routine described;

	if (routine)
		return routine;
	if (read_function(v8, id, &reading)) {
		describe(v8, &reading, &data, &described);
		if (bee_v8_is_unmoved(v8, id->shared, BEE_V8_SHARED_NAME) && is_there(v8, id))
			routine = bee_routine_add(v8->target, &v8->runtime, key, BEE_ARRAY_LEN(key),
						  &described);
	}
	if (routine)
		bee_v8_note_owner(v8, reading.function.bytecode, id->shared);
	bee_vec_free(&reading.name);
	bee_vec_free(&reading.file);
	bee_vec_free(&data);
	return routine;
}

uint32_t bee_v8_line_of_bytecode(struct bee_v8 *v8, const struct bee_routine *routine,
				 int64_t offset)
{
	const struct bee_v8_function *function = bee_v8_function_of(routine);

	if (routine->data_size == sizeof(*function))
		return 0;
	return bee_v8_line(v8, function,
			   bee_v8_position_at(routine, sizeof(*function), offset).place);
}
