// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts CPython's frames among the native ones, for 2.7 and for 3.6 to 3.14. */
#include "runtimes/python.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/map.h"
#include "runtimes/decoders.h"
#include "runtimes/loops.h"

#define MAX_FRAMES 2048
#define NR_KNOWN_THREADS 128
#define NAME_THREAD_EVERY_NS BEE_NS_PER_S
#define FIRST_C_OWNER \
	3 /* from 3.12, such a frame only marks a call from C, and lies on its stack */
#define RELEASE_CANDIDATE 0xc
#define NAME_BYTES 16 /* of each function's name, which are copied with the stack */

enum { FRAMES, CFRAMES, GIL_HOLDER }; /* the walks' tags */
/* The words of a frame. After its code's marks comes the start of its name, and from 3.12 its owner. */
enum { ADDRESS, CODE, INSTRUCTION, FIRST_MARK };
enum { FIRST_LINE, FILE_NAME, NAME_HASH, CONTENT, NR_MARKS };
enum { NAME_START = FIRST_MARK + NR_MARKS, KEY_WORDS = 1 + NR_MARKS + NAME_BYTES / 8 };

struct range {
	uint64_t start, end;
};

struct known_thread {
	uint64_t state, serial;
	uint32_t pid, tid;
};

struct python {
	struct bee_runtime runtime;
	struct bee_python_layout layout;
	unsigned int version; /* 0 until it has been read from Py_Version */
	uint64_t version_address, globals, current_thread;
	bool is_whole_file; /* and not linked into a program that has code of its own */
	bool has_other_objects; /* its build links them all, for debugging */
	unsigned int nr_tries;

	struct range mains[2], restore_thread, acquire_thread, acquire_lock, data;
	struct range timed_waits[3], plain_wait; /* in the C library */
	struct bee_loop loop;

	uint64_t interpreter; /* for 2.7 */
	struct bee_load_path marks[NR_MARKS]; /* from a code object */
	struct bee_walk_digest digest; /* its CONTENT, before 3.12 */
	struct known_thread threads[NR_KNOWN_THREADS];
};

static struct python *python_of(struct bee_runtime *runtime)
{
	return BEE_CONTAINER_OF(runtime, struct python, runtime);
}

static bool holds(struct range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

static struct range range_of(struct bee_target *target, const struct bee_image *image,
			     const char *name)
{
	struct bee_exported found;

	if (!bee_image_export(target, image, name, &found))
		return (struct range){ 0 };
	return (struct range){ .start = found.address, .end = found.address + found.size };
}

/* Before 3.11, only the functions that each version brought tell. */
static unsigned int version_by_exports(struct bee_target *target, const struct bee_image *image)
{
	static const struct {
		const char *name;
		unsigned int version;
	} firsts[] = {
		{ "PyIter_Send", BEE_PY(3, 10) },
		{ "PyInterpreterState_Get", BEE_PY(3, 9) },
		{ "PyConfig_InitPythonConfig", BEE_PY(3, 8) },
		{ "PyThread_tss_create", BEE_PY(3, 7) },
		{ "PyOS_FSPath", BEE_PY(3, 6) },
		{ "PyModuleDef_Init", BEE_PY(3, 5) },
		{ "PyMem_RawMalloc", BEE_PY(3, 4) },
		{ "PyBytes_FromString", BEE_PY(3, 3) },
		{ "PyCapsule_New", BEE_PY(2, 7) },
	};

	for (size_t i = 0; i < BEE_ARRAY_LEN(firsts); i++)
		if (bee_image_address(target, image, firsts[i].name))
			return firsts[i].version;
	return BEE_PY(2, 6);
}

static void set_version(struct python *python, unsigned int version, const char *suffix)
{
	python->version = version;
	snprintf(python->runtime.version, sizeof(python->runtime.version), "%u.%u%s", version / 100,
		 version % 100, suffix);
}

/* From 3.13, _PyRuntime starts with a table for debuggers, which a cookie vouches for. */
static bool is_free_threaded(const struct python *python, struct bee_target *target)
{
	struct {
		char cookie[8];
		uint64_t version, free_threaded;
	} table;

	return bee_peek(target, python->globals, &table, sizeof(table)) &&
	       !memcmp(table.cookie, "xdebugpy", sizeof(table.cookie)) && table.free_threaded;
}

/* False if this build's structures are not those of its version. */
static bool read_version(struct python *python, struct bee_target *target)
{
	uint32_t hex = (uint32_t)bee_peek_number(target, python->version_address, sizeof(hex));
	unsigned int version = BEE_PY(hex >> 24, hex >> 16 & 0xff);
	bool is_early = (hex >> 4 & 0xf) < RELEASE_CANDIDATE;
	bool is_free = version >= BEE_PY(3, 13) && is_free_threaded(python, target);

	if (hex)
		set_version(python, version, is_free ? "t" : is_early ? " (a prerelease)" : "");
	return !hex || (!is_free && !is_early);
}

/* Where 2.7 keeps its list of interpreters, under a name that is not exported. */
static struct range find_data(const struct bee_image *image, struct bee_target *target)
{
	uint64_t start = bee_image_address(target, image, "__bss_start");
	uint64_t end = bee_image_address(target, image, "_end");

	return (struct range){ .start = start & ~(uint64_t)7, .end = start ? end : 0 };
}

static struct bee_runtime *create(struct bee_target *target, const struct bee_image *image)
{
	if (!bee_image_address(target, image, "Py_GetVersion"))
		return NULL;

	struct python *python = bee_new(struct python);

	python->is_whole_file = bee_file_has_prefix(image->path, bee_python.file_prefixes);
	python->has_other_objects = bee_image_address(target, image, "PyModule_Create2TraceRefs") ||
				    bee_image_address(target, image, "Py_InitModule4TraceRefs") ||
				    bee_image_address(target, image, "Py_InitModule4TraceRefs_64");
	python->version_address = bee_image_address(target, image, "Py_Version");
	python->globals = bee_image_address(target, image, "_PyRuntime");
	python->current_thread = bee_image_address(target, image, "_PyThreadState_Current");
	if (python->version_address)
		read_version(python, target);
	else
		set_version(python, version_by_exports(target, image), "");
	if (!bee_image_export(target, image, "_PyEval_EvalFrameDefault", &python->loop.function))
		bee_image_export(target, image, "PyEval_EvalFrameEx", &python->loop.function);
	python->mains[0] = range_of(target, image, "Py_RunMain");
	python->mains[1] = range_of(target, image, "Py_Main");
	python->restore_thread = range_of(target, image, "PyEval_RestoreThread");
	python->acquire_thread = range_of(target, image, "PyEval_AcquireThread");
	python->acquire_lock = range_of(target, image, "PyThread_acquire_lock");
	python->data = find_data(image, target);
	return &python->runtime;
}

static void destroy(struct bee_runtime *runtime)
{
	free(python_of(runtime));
}

static int32_t text_offset(const struct python *python)
{
	return python->layout
		.at[python->version < BEE_PY(3, 0) ? BEE_PY_BYTES_DATA : BEE_PY_ASCII_DATA];
}

/* Its file's name, if that has @width bytes for each character, or with 0 if it is ASCII. */
static struct bee_walk_range file_range(const struct python *python, uint16_t width,
					uint16_t nr_others)
{
	const int32_t *at = python->layout.at, word = python->layout.word;
	struct bee_walk_range range = {
		.holder = BEE_LOADS(at[BEE_PY_CODE_FILE]),
		.offset = width ? at[BEE_PY_UNICODE_DATA] : text_offset(python),
		.count_offset = BEE_PY_SIZE_WORD * word,
		.unit_bytes = width ?: 1,
		.max_bytes = (width ?: 1) * BEE_MAX_ROUTINE_TEXT,
		.nr_others = nr_others,
	};

	if (python->version >= BEE_PY(3, 0) && nr_others) {
		range.test_offset = (uint16_t)(BEE_PY_STATE_WORD * word);
		range.test_mask = range.test_value = width ? (uint32_t)width << BEE_PY_KIND_SHIFT :
							     BEE_PY_IS_ASCII;
	}
	return range;
}

/* Its table of lines and its file's name. */
static struct bee_walk_digest choose_digest(const struct python *python)
{
	const int32_t *at = python->layout.at;

	return (struct bee_walk_digest){
		.nr_ranges = python->version < BEE_PY(3, 0) ? 2 : 5,
		.ranges = { { .holder = BEE_LOADS(at[BEE_PY_CODE_LINES]),
			      .offset = at[BEE_PY_BYTES_DATA],
			      .count_offset = BEE_PY_SIZE_WORD * python->layout.word,
			      .unit_bytes = 1,
			      .max_bytes = BEE_DIGESTED_LINE_BYTES },
			    file_range(python, 0, 3),
			    file_range(python, 1, 2),
			    file_range(python, 2, 1),
			    file_range(python, 4, 0) },
	};
}

/*
 * A code object's address is soon used again, and so are those of its strings. The marks, which are
 * taken with each stack, tell it from the next one there.
 */
static void choose_marks(struct python *python)
{
	const int32_t *at = python->layout.at, word = python->layout.word;

	python->marks[FIRST_LINE] = BEE_LOADS(at[BEE_PY_CODE_FIRST_LINE]);
	python->marks[FILE_NAME] = BEE_LOADS(at[BEE_PY_CODE_FILE]);
	python->marks[NAME_HASH] = BEE_LOADS(at[BEE_PY_CODE_NAME], BEE_PY_HASH_WORD * word);
	if (python->version >= BEE_PY(3, 12))
		python->marks[CONTENT] = BEE_LOADS(at[BEE_PY_CODE_VERSION]);
	else
		python->digest = choose_digest(python);
}

static size_t nr_frame_fields(const struct python *python)
{
	return NAME_START - 1 + NAME_BYTES / (size_t)python->layout.word +
	       (python->version >= BEE_PY(3, 12));
}

/* Each of these is given a walk whose root is the thread's state. */
static struct bee_frame_walk walk_frames(const struct python *python, struct bee_frame_walk walk)
{
	const int32_t *at = python->layout.at;
	struct bee_load_path *field = walk.fields;

	walk.tag = FRAMES;
	walk.max_nodes = MAX_FRAMES;
	walk.first.path = at[BEE_PY_CFRAME_PREVIOUS] ?
				  BEE_LOADS(at[BEE_PY_THREAD_FRAME], at[BEE_PY_CFRAME_FRAME]) :
				  BEE_LOADS(at[BEE_PY_THREAD_FRAME]);
	walk.next = BEE_LOADS(at[BEE_PY_FRAME_PREVIOUS]);
	walk.objects[walk.nr_objects++] = BEE_LOADS(at[BEE_PY_FRAME_CODE]);
	walk.nr_root_fields = 1;
	walk.nr_node_fields = (uint8_t)nr_frame_fields(python);
	walk.digest = python->digest;
	walk.digest.field =
		FIRST_MARK + CONTENT; /* the root has a field, and a node's address is none */
	*field++ = BEE_LOADS(at[BEE_PY_THREAD_SERIAL]);
	*field++ = BEE_OBJECT(0);
	*field++ = BEE_LOADS(at[BEE_PY_FRAME_INSTRUCTION]);
	for (size_t i = 0; i < NR_MARKS; i++)
		*field++ = bee_path_join(BEE_OBJECT(0), python->marks[i]);
	for (int32_t offset = 0; offset < NAME_BYTES; offset += python->layout.word)
		*field++ = BEE_OBJECT_LOADS(0, at[BEE_PY_CODE_QUALIFIED_NAME],
					    text_offset(python) + offset);
	if (python->version >= BEE_PY(3, 12))
		*field = BEE_LOADS(at[BEE_PY_FRAME_OWNER]);
	return walk;
}

static struct bee_frame_walk walk_cframes(const struct python *python, struct bee_frame_walk walk)
{
	const int32_t *at = python->layout.at;

	walk.tag = CFRAMES;
	walk.max_nodes = MAX_FRAMES / 2;
	walk.first.path = BEE_LOADS(at[BEE_PY_THREAD_FRAME]);
	walk.next = BEE_LOADS(at[BEE_PY_CFRAME_PREVIOUS]);
	walk.nr_node_fields = 1;
	walk.fields[0] = BEE_LOADS(at[BEE_PY_CFRAME_FRAME]);
	return walk;
}

static struct bee_frame_walk walk_to_holder(const struct python *python, struct bee_frame_walk walk)
{
	const int32_t *at = python->layout.at;

	if (python->version >= BEE_PY(3, 12)) {
		walk.root =
			bee_path_join(walk.root, BEE_LOADS(at[BEE_PY_THREAD_INTERPRETER],
							   at[BEE_PY_GIL], python->layout.word));
	} else {
		walk.base = BEE_WALK_FROM_ZERO;
		walk.start = at[BEE_PY_GIL] ? python->globals + (uint64_t)at[BEE_PY_GIL] :
					      python->current_thread;
		walk.root = BEE_LOADS(0);
	}
	walk.tag = GIL_HOLDER;
	walk.nr_root_fields = 1;
	walk.fields[0] = BEE_LOADS(at[BEE_PY_THREAD_SERIAL]);
	return walk;
}

/* The frames come last, since they may use up all the words that there is room for. */
static size_t make_walks(const struct python *python, const struct bee_frame_walk *to_state,
			 struct bee_frame_walk *out)
{
	size_t count = 0;

	out[count++] = walk_to_holder(python, *to_state);
	if (python->version == BEE_PY(3, 11))
		out[count++] = walk_cframes(python, *to_state);
	out[count++] = walk_frames(python, *to_state);
	return count;
}

static void find_waits(struct python *python, struct bee_target *target)
{
	static const char *const files[] = { "libpthread", "libc.so", "libc-", "ld-musl" };
	static const char *const timed[BEE_ARRAY_LEN(python->timed_waits)] = {
		"pthread_cond_timedwait",
		"__pthread_cond_timedwait64",
		"__pthread_cond_timedwait_time64",
	};
	struct bee_image image;

	for (size_t i = 0; i < BEE_ARRAY_LEN(files) && !python->plain_wait.start; i++) {
		if (!bee_target_image_named(target, files[i], &image))
			continue;
		python->plain_wait = range_of(target, &image, "pthread_cond_wait");
		for (size_t j = 0; j < BEE_ARRAY_LEN(timed); j++)
			python->timed_waits[j] = range_of(target, &image, timed[j]);
	}
}

/* The thread that holds the GIL tells at once. When none does, there has to be a search. */
static bool find_interpreter(struct python *python, const struct bee_python_reader *reader,
			     bool tries_hard)
{
	uint64_t holder = bee_peek_word(reader->target, python->current_thread);

	if (holder)
		python->interpreter = bee_python_field(reader, holder, BEE_PY_THREAD_INTERPRETER);
	else if (tries_hard)
		python->interpreter =
			bee_python_find_interpreter(reader, python->data.start, python->data.end);
	return python->interpreter;
}

static enum bee_readiness prepare(struct bee_runtime *runtime, struct bee_target *target,
				  uint32_t tid)
{
	struct python *python = python_of(runtime);
	struct bee_python_reader reader = { .layout = &python->layout, .target = target };
	struct bee_frame_walk to_state = { 0 }, walks[BEE_MAX_WALKS];
	/* A program may be linked with Python and never start it, so long searches grow rare. */
	unsigned int nr_tries = python->nr_tries++;
	bool tries_hard = nr_tries % 256 == 0 || (nr_tries & (nr_tries - 1)) == 0;

	if (python->version_address && !read_version(python, target))
		return BEE_RUNTIME_UNSUPPORTED;
	if (!python->version)
		return BEE_RUNTIME_STARTING;
	if (python->has_other_objects)
		set_version(python, python->version, " with Py_TRACE_REFS");
	if (python->has_other_objects ||
	    !bee_python_find_layout(python->version, runtime->arch, &python->layout))
		return BEE_RUNTIME_UNSUPPORTED;
	choose_marks(python);
	if (python->version < BEE_PY(3, 0))
		return find_interpreter(python, &reader, tries_hard) ? BEE_RUNTIME_READY :
								       BEE_RUNTIME_STARTING;
	if (!bee_python_find_root(&reader, runtime->arch, tid, tries_hard, &to_state))
		return BEE_RUNTIME_STARTING;
	bee_runtime_set_walks(runtime, walks, make_walks(python, &to_state, walks));
	find_waits(python, target);
	return BEE_RUNTIME_READY;
}

static bool prepare_thread(struct bee_runtime *runtime, struct bee_target *target,
			   struct bee_target_thread *thread)
{
	struct python *python = python_of(runtime);
	struct bee_python_reader reader = { .layout = &python->layout, .target = target };
	struct bee_frame_walk to_state = { .base = BEE_WALK_FROM_ZERO }, walks[BEE_MAX_WALKS];

	if (python->version >= BEE_PY(3, 0))
		return true;
	to_state.start =
		bee_python_find_thread(&reader, python->interpreter, bee_thread_tid(thread));
	if (to_state.start)
		bee_thread_set_walks(thread, runtime, walks, make_walks(python, &to_state, walks));
	return to_state.start;
}

/* One stack, and how far it has been spliced. */
struct job {
	struct python *python;
	struct bee_python_reader reader;
	struct bee_runtime_stack *stack;
	const struct bee_nodes *frames;
	size_t nr_placed;
	const struct bee_routine *outermost;
};

/* The field at @offset, out of the word that a walk has taken for it. */
static uint64_t part_of(const struct python *python, uint64_t word, int32_t offset)
{
	return word >> 8 * (offset % python->layout.word);
}

static uint32_t first_line_of(const struct python *python, const uint64_t *marks)
{
	return (uint32_t)part_of(python, marks[FIRST_LINE],
				 python->layout.at[BEE_PY_CODE_FIRST_LINE]);
}

static uint64_t read_mark(const struct job *job, uint64_t code, size_t index)
{
	const struct bee_load_path *path = &job->python->marks[index];
	uint64_t word = (uint64_t)job->python->layout.word, value = code;

	if (index == CONTENT && job->python->digest.nr_ranges)
		return bee_peek_digest(job->reader.target, &job->python->digest, code);
	for (size_t load = 0; load < path->nr_loads; load++)
		value = bee_peek_word(job->reader.target,
				      (value + (uint64_t)path->offsets[load]) & -word);
	return value;
}

/* A string's page may not have been in memory, and a hash is -1 until it is first needed. */
static bool has_marks(const struct job *job, uint64_t code, const uint64_t *marks)
{
	const struct python *python = job->python;
	uint64_t no_hash = python->layout.word == 4 ? UINT32_MAX : UINT64_MAX;

	for (size_t i = 0; i < NR_MARKS; i++)
		if (read_mark(job, code, i) != marks[i] &&
		    (python->marks[i].nr_loads == 1 || marks[i]) &&
		    (i != NAME_HASH || marks[i] != no_hash))
			return false;
	return bee_python_lives(&job->reader, code, BEE_PY_CODE);
}

/* The frame that forked goes on in both processes, with one and the same code. */
static bool is_also_parents(const struct job *job, const uint64_t *frame, uint64_t code)
{
	struct job parent = *job;

	parent.reader.target = bee_target_parent(job->reader.target);
	if (!parent.reader.target ||
	    bee_python_field(&parent.reader, frame[ADDRESS], BEE_PY_FRAME_CODE) != frame[CODE])
		return false;
	for (size_t i = 0; i < NR_MARKS; i++)
		if (read_mark(&parent, code, i) != read_mark(job, code, i))
			return false;
	return true;
}

/* A code object may span two pages. Any other mark that it holds lies between these. */
static bool are_missed(const uint64_t *marks)
{
	return !marks[FIRST_LINE] || !marks[FILE_NAME];
}

/*
 * A hook cannot read a page that is in swap, or on Arm one that is untouched since a fork. Such code
 * is an outer frame's, and still the same if that frame is still at the same instruction: here, or
 * in the parent if this process has ended.
 */
static void read_missed_marks(const struct job *job, const uint64_t *frame, uint64_t *key)
{
	struct job other = *job;
	const struct bee_python_reader *reader = &other.reader;

	bee_target_for_each_in_line(target, job->reader.target) {
		other.reader.target = target;

		uint64_t code = bee_python_field(reader, frame[ADDRESS], BEE_PY_FRAME_CODE);

		if (!code)
			continue;
		if (code != frame[CODE] ||
		    (bee_python_field(reader, frame[ADDRESS], BEE_PY_FRAME_INSTRUCTION) !=
			     frame[INSTRUCTION] &&
		     !is_also_parents(&other, frame, key[0])))
			return;
		for (size_t i = 0; i < NR_MARKS; i++)
			key[1 + i] = read_mark(&other, key[0], i);
		/* The frame's page may have been cached before the process ended. */
		if (!are_missed(key + 1))
			return;
	}
}

/* Its strings count only if the code still lives once they have been read. */
static bool is_still(const struct job *job, uint64_t code, const uint64_t *marks)
{
	uint8_t header[256];
	size_t size = (size_t)job->python->layout.at[BEE_PY_CODE_LINES] + sizeof(uint64_t);

	return bee_peek_anew(job->reader.target, code, header, size) && has_marks(job, code, marks);
}

/* What a walk has copied of a name, if that is ASCII; the rest is zeros. */
struct name_start {
	char text[NAME_BYTES + 1];
	bool is_whole;
};

static struct name_start name_start_of(const struct python *python, const uint64_t *frame)
{
	const uint64_t *words = frame + NAME_START;
	size_t word = (size_t)python->layout.word, skipped = (size_t)text_offset(python) % word;
	struct name_start start = { 0 };

	for (size_t i = skipped; i < NAME_BYTES && !start.is_whole; i++) {
		uint8_t byte = (uint8_t)(words[i / word] >> 8 * (i % word));

		if (byte && (byte < ' ' || byte > '~'))
			return (struct name_start){ 0 };
		start.text[i - skipped] = (char)byte;
		start.is_whole = !byte;
	}
	/* Other strings have a length in that place, which may pass for one letter. */
	return start.text[1] ? start : (struct name_start){ 0 };
}

static void decode_proved_lines(const struct python *python, struct bee_buf *table,
				const uint64_t *marks, struct bee_buf *out)
{
	bool is_cut = python->digest.nr_ranges && table->len > BEE_DIGESTED_LINE_BYTES;

	if (is_cut)
		table->len = BEE_DIGESTED_LINE_BYTES;
	bee_python_decode_lines(python->version, table, first_line_of(python, marks), out);
	/* The last entry may have been cut in two. */
	if (is_cut && out->len)
		out->len -= sizeof(struct bee_python_range);
}

static const struct bee_routine *read_code(const struct job *job, const uint64_t *key,
					   const char *name_start)
{
	const struct bee_python_reader *reader = &job->reader;
	struct bee_buf name = { 0 }, file = { 0 }, table = { 0 }, lines = { 0 };
	const struct bee_routine *routine = NULL;
	const uint64_t code = key[0], *marks = key + 1;

	if (has_marks(job, code, marks) &&
	    bee_python_read_text(reader, bee_python_field(reader, code, BEE_PY_CODE_QUALIFIED_NAME),
				 &name) &&
	    strncmp(bee_buf_text(&name), name_start, strlen(name_start)) == 0 &&
	    bee_python_read_text(reader, marks[FILE_NAME], &file)) {
		if (bee_python_read_bytes(reader, bee_python_field(reader, code, BEE_PY_CODE_LINES),
					  &table))
			decode_proved_lines(job->python, &table, marks, &lines);
		if (is_still(job, code, marks))
			routine = bee_routine_add(
				reader->target, &job->python->runtime, key, KEY_WORDS,
				&(struct bee_routine){ .function = bee_buf_text(&name),
						       .source = bee_buf_text(&file),
						       .data = lines.at,
						       .data_size = lines.len });
	}
	bee_vec_free(&name);
	bee_vec_free(&file);
	bee_vec_free(&table);
	bee_vec_free(&lines);
	return routine;
}

static const struct bee_routine *read_code_in_family(const struct job *job, const uint64_t *key,
						     const char *name_start)
{
	const struct bee_routine *routine = NULL;
	struct job other = *job;

	bee_target_for_each_in_line(target, job->reader.target) {
		other.reader.target = target;
		routine = routine ?: read_code(&other, key, name_start);
	}
	return routine;
}

/* A frame that has yet to run an instruction is at its function's first line. */
static bool find_line(const struct python *python, const struct bee_routine *routine,
		      const uint64_t *key, const uint64_t *frame, uint32_t *out)
{
	const int32_t *at = python->layout.at;
	int64_t offset =
		(int64_t)(frame[INSTRUCTION] - key[0] - (uint64_t)at[BEE_PY_CODE_BYTECODE]);

	if (python->version < BEE_PY(3, 11))
		offset =
			(int32_t)part_of(python, frame[INSTRUCTION], at[BEE_PY_FRAME_INSTRUCTION]) *
			(int64_t)(python->version == BEE_PY(3, 10) ? 2 : 1);
	if (offset >= 0)
		return bee_python_line_at(routine, (uint64_t)offset, out);
	*out = first_line_of(python, key + 1);
	return true;
}

static void add_frame(struct job *job, size_t native)
{
	const struct python *python = job->python;
	const uint64_t *frame = bee_node_words(job->frames, job->nr_placed++);
	/* From 3.14, the lowest bits say how the reference is counted. */
	uint64_t key[BEE_MAX_ROUTINE_KEY] = { frame[CODE] & ~(uint64_t)3 };
	struct name_start name = name_start_of(python, frame);

	memcpy(key + 1, frame + FIRST_MARK, NR_MARKS * sizeof(*key));
	memcpy(key + 1 + NR_MARKS, name.text, NAME_BYTES);
	if (are_missed(key + 1))
		read_missed_marks(job, frame, key);

	const struct bee_routine *routine =
		bee_routine_find(job->reader.target, &python->runtime, key, KEY_WORDS) ?:
			read_code_in_family(job, key, name.text);
	uint32_t line = 0;
	bool is_past_lines = routine && !find_line(python, routine, key, frame, &line);

	/* From 3.13, such a frame stands between a class's __init__ and its caller. */
	if (routine && !strcmp(routine->source, "__init__"))
		return;
	job->outermost = routine;
	if (routine ? is_past_lines : name.is_whole)
		bee_splice_lack(job->stack, BEE_RUNTIME_LACKS_SOURCE);
	if (!routine && name.is_whole)
		routine = bee_routine_named(job->reader.target, name.text, NULL);
	bee_splice_fold(job->stack, native);
	bee_splice_add(job->stack, native,
		       (struct bee_runtime_frame){ .routine = routine, .line = line });
}

static size_t next_loop(const struct job *job, size_t index)
{
	return bee_loop_next(&job->python->loop, job->stack, index);
}

static bool can_place(const struct job *job, size_t native)
{
	const struct bee_unwound *unwound = job->stack->native;

	return native < unwound->nr_frames ?
		       bee_runtime_holds(&job->python->runtime, unwound->frames[native].address) :
		       bee_stop_lacks_root(unwound->stop);
}

/* Adds the frames up to @end, all of which @native runs. */
static bool add_run(struct job *job, size_t end, size_t native)
{
	if (job->nr_placed < end && !can_place(job, native))
		return false;
	while (job->nr_placed < end)
		add_frame(job, native);
	return true;
}

/* Up to 3.10, each frame has a call of the loop to itself. Those of other greenlets lie outside. */
static bool place_by_count(struct job *job)
{
	const struct bee_unwound *native = job->stack->native;
	size_t nr_loops = 0, index = next_loop(job, 0);

	for (size_t i = index; i < native->nr_frames; i = next_loop(job, i + 1))
		nr_loops++;
	/* That call has yet to take up its frame, or has let go of it. */
	if (!index && nr_loops == job->frames->nr_nodes + 1 && job->frames->end == BEE_WALK_DONE)
		index = next_loop(job, 1);
	if (nr_loops < job->frames->nr_nodes && !bee_stop_lacks_root(native->stop))
		return false;
	for (; job->nr_placed < job->frames->nr_nodes; index = next_loop(job, index + 1))
		add_frame(job, index);
	return true;
}

/* In 3.11, each call of the loop has a _PyCFrame on the stack, which points to its innermost frame. */
static bool place_by_cframes(struct job *job)
{
	const struct bee_nodes *cframes = bee_stack_nodes(job->stack, CFRAMES, 0, 1);
	const struct bee_nodes *frames = job->frames;

	for (size_t i = 0; cframes && i + 1 < cframes->nr_nodes; i++) {
		uint64_t outer = bee_node_words(cframes, i + 1)[1];
		size_t end = job->nr_placed;

		while (end < frames->nr_nodes && bee_node_words(frames, end)[ADDRESS] != outer)
			end++;
		if ((end == frames->nr_nodes && outer && frames->end == BEE_WALK_DONE) ||
		    !add_run(job, end,
			     bee_stack_frame_holding(job->stack,
						     bee_node_words(cframes, i)[ADDRESS])))
			return false;
	}
	return job->nr_placed == frames->nr_nodes;
}

/* From 3.12, each call of the loop has a frame of its own on the stack, before those that it runs. */
static bool place_by_entries(struct job *job)
{
	const struct bee_nodes *frames = job->frames;
	size_t outside = 0;

	for (size_t i = 0; i < frames->nr_nodes; i++) {
		const uint64_t *frame = bee_node_words(frames, i);
		uint8_t owner = (uint8_t)part_of(job->python, frame[frames->nr_node_words - 1],
						 job->python->layout.at[BEE_PY_FRAME_OWNER]);

		if (owner < FIRST_C_OWNER)
			continue;

		size_t native = bee_stack_frame_holding(job->stack, frame[ADDRESS]);

		if (!add_run(job, i, native))
			return false;
		job->nr_placed++;
		outside = native + 1;
	}
	if (job->nr_placed == frames->nr_nodes)
		return true;
	return frames->end != BEE_WALK_DONE &&
	       add_run(job, frames->nr_nodes, next_loop(job, outside));
}

static struct known_thread *known_thread(struct python *python, uint64_t state)
{
	return &python->threads[bee_hash_u64(state) % NR_KNOWN_THREADS];
}

static void add_label(const struct job *job, size_t native, const char *label)
{
	bee_splice_add(job->stack, native,
		       (struct bee_runtime_frame){
			       .routine = bee_routine_named(job->reader.target, label, NULL) });
}

static void add_holder(const struct job *job, size_t native, const struct bee_nodes *holder)
{
	const struct known_thread *known = known_thread(job->python, holder->root[0]);
	struct bee_target *target = job->reader.target;
	const char *name = bee_thread_name(target, known->tid);
	char label[128];

	if (known->state != holder->root[0] || known->serial != holder->root[1] ||
	    known->pid != bee_target_pid(target))
		return;
	if (name || known->tid == known->pid)
		snprintf(label, sizeof(label), "[held by %.100s]", name ?: "MainThread");
	else
		snprintf(label, sizeof(label), "[held by thread %u]", known->tid);
	add_label(job, native, label);
}

static bool takes_gil(const struct job *job, size_t index)
{
	const struct bee_unwound *native = job->stack->native;
	struct python *python = job->python;

	return index < native->nr_frames &&
	       (holds(python->restore_thread, native->frames[index].address) ||
		holds(python->acquire_thread, native->frames[index].address) ||
		next_loop(job, index) == index);
}

/*
 * On Linux, CPython 3 has condition variables for nothing but the GIL. A thread that has been asked
 * to give that up waits on one too, until another has taken it. In 2.7 the GIL is a lock like any.
 */
static bool waits_for_gil(const struct job *job, size_t index, bool was_holder)
{
	const struct python *python = job->python;
	const struct bee_user_frame *frames = job->stack->native->frames;
	bool is_waiting = was_holder && holds(python->plain_wait, frames[index - 1].address);

	if (python->version < BEE_PY(3, 0))
		return holds(python->acquire_lock, frames[index].address) &&
		       takes_gil(job, index + 1);
	for (size_t i = 0; i < BEE_ARRAY_LEN(python->timed_waits); i++)
		is_waiting |= holds(python->timed_waits[i], frames[index - 1].address);
	return is_waiting && (python->is_whole_file || takes_gil(job, index + 1));
}

static bool add_gil_wait(const struct job *job)
{
	const struct bee_nodes *holder = bee_stack_nodes(job->stack, GIL_HOLDER, 1, 0);
	const struct bee_unwound *native = job->stack->native;
	bool was_holder = !holder || holder->root[0] == job->frames->root[0];
	size_t index = 0;

	while (index < native->nr_frames &&
	       !bee_runtime_holds(&job->python->runtime, native->frames[index].address))
		index++;
	if (!index || index == native->nr_frames || !waits_for_gil(job, index, was_holder))
		return false;
	if (!was_holder)
		add_holder(job, index, holder);
	add_label(job, index, "[waiting for the GIL]");
	return true;
}

/* A thread of the threading module starts in a method of its Thread, whose first local is that. */
static void name_thread(const struct job *job)
{
	struct bee_target_thread *thread = job->stack->thread;
	const struct bee_python_reader *reader = &job->reader;
	bool is_old = job->python->version < BEE_PY(3, 0);
	const char *function = job->outermost ? job->outermost->function : "";
	const char *method = strrchr(function, '.') ? strrchr(function, '.') + 1 : function;

	if (strcmp(method, is_old ? "__bootstrap" : "_bootstrap") != 0 ||
	    bee_thread_tid(thread) == bee_target_pid(reader->target))
		return;

	uint64_t *named_ns = bee_thread_data(thread, &job->python->runtime, sizeof(*named_ns));
	uint64_t now_ns = bee_clock_ns(CLOCK_MONOTONIC);
	size_t last = job->frames->nr_nodes - 1 - (job->python->version >= BEE_PY(3, 12));
	struct bee_buf name = { 0 };

	if ((*named_ns && now_ns - *named_ns < NAME_THREAD_EVERY_NS) ||
	    last >= job->frames->nr_nodes)
		return;
	*named_ns = now_ns;

	uint64_t frame = bee_node_words(job->frames, last)[ADDRESS];
	uint64_t self = bee_python_field(reader, frame, BEE_PY_FRAME_LOCALS) & ~(uint64_t)3;

	/* Once the thread has ended, the frame may be another's. */
	if (bee_python_read_text(
		    reader, bee_python_attribute(reader, self, is_old ? "_Thread__name" : "_name"),
		    &name) &&
	    bee_thread_pointer(reader->target, bee_thread_tid(thread)))
		bee_thread_set_name(thread, bee_buf_text(&name));
	bee_vec_free(&name);
}

/* An interpreter may have been given any name. */
static bool runs_main(const struct python *python, const struct bee_unwound *native)
{
	for (size_t i = 0; i < native->nr_frames; i++)
		if (holds(python->mains[0], native->frames[i].address) ||
		    holds(python->mains[1], native->frames[i].address))
			return true;
	return false;
}

static void splice(struct bee_runtime *runtime, struct bee_runtime_stack *stack)
{
	struct python *python = python_of(runtime);
	struct job job = { .python = python,
			   .reader = { .layout = &python->layout, .target = stack->target },
			   .stack = stack,
			   .frames = bee_stack_nodes(stack, FRAMES, 1, nr_frame_fields(python)) };

	if (!job.frames)
		return;
	python->is_whole_file = python->is_whole_file || runs_main(python, stack->native);
	*known_thread(python, job.frames->root[0]) =
		(struct known_thread){ .state = job.frames->root[0],
				       .serial = job.frames->root[1],
				       .pid = bee_target_pid(stack->target),
				       .tid = bee_thread_tid(stack->thread) };
	if (!add_gil_wait(&job) && !job.frames->nr_nodes)
		return;
	if (job.frames->end == BEE_WALK_FAULT ||
	    !(python->version < BEE_PY(3, 11)  ? place_by_count(&job) :
	      python->version == BEE_PY(3, 11) ? place_by_cframes(&job) :
						 place_by_entries(&job))) {
		bee_splice_give_up(stack, BEE_RUNTIME_LACKS_PLACE);
		return;
	}
	if (python->is_whole_file)
		bee_splice_fold_image(stack);
	if (job.frames->end == BEE_WALK_DONE)
		name_thread(&job);
	else
		bee_splice_cut(stack);
}

const struct bee_runtime_ops bee_python = {
	.language = BEE_LANGUAGE_PYTHON,
	.needs_walks = true,
	.file_prefixes = (const char *const[]){ "python", "libpython", "platform-python", NULL },
	.create = create,
	.destroy = destroy,
	.prepare = prepare,
	.prepare_thread = prepare_thread,
	.splice = splice,
};
