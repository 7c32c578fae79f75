// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Puts PHP's frames among the native ones. Without opcache, code dies with each request, long before
 * it can be read. So lines are taken with the stack, and so is the hash that PHP keeps of each name:
 * any text that has this hash is the name, whenever and wherever it is found.
 */
#include <stdio.h>

#include "base/map.h"
#include "runtimes/decoders.h"
#include "runtimes/loops.h"

#define MAX_FRAMES 2048
#define MAX_STRING_BYTES 4096
#define NAME_BYTES 16 /* of each function's name, which are copied with the stack */
#define OPLINE_BYTES 32
#define CALL_TOP (1 << 17) /* the frame was called from C */
#define IS_TRAMPOLINE (1 << 18) /* it has the name that was called, until __call() takes over */
#define X86_64_OPLINE 15 /* the register in which GCC's builds keep it */
#define ARM64_OPLINE 28

/* Offsets that are the same in all known versions. */
enum { GLOBALS_FRAME = 488 };
enum { FRAME_OPLINE = 0, FRAME_FUNCTION = 24, FRAME_CALL = 40, FRAME_PREVIOUS = 48 };
enum { FUNCTION_KIND = 0, FUNCTION_NAME = 8, FUNCTION_CLASS = 16 };
enum { OPLINE_LINE = 24, CLASS_NAME = 8, TABLE_BUCKETS = 16, TABLE_NR_USED = 24 };
enum { STRING_HASH = 8, STRING_LENGTH = 16, STRING_TEXT = 24 };
enum { MODULE_API = 4, MODULE_IS_DEBUG = 8, MODULE_IS_THREAD_SAFE = 9 };

enum kind { BUILT_IN = 1, COMPILED = 2, EVALUATED = 4 };

enum { FRAMES, INNERMOST, REGISTER }; /* the walks' tags */
/* The words of a frame, and of the other walks' roots. */
enum { LINE = 1, CALL, KIND, NAME, NAME_HASH, NAME_START, NAME_REST, CLASS, CLASS_HASH };
enum { SOURCE = CLASS_HASH + 1, SOURCE_HASH, FIRST_LINE, NR_FRAME_FIELDS = FIRST_LINE };
enum { SAVED_OPLINE = 1, OPLINES, NR_OPLINES };
enum { OPLINE, REGISTER_LINE };

static const struct version {
	uint32_t api;
	const char *name;
	int32_t nr_oplines, oplines, source,
		first_line; /* in a function; 0 if they are not known */
	uint32_t closure_flag;
} versions[] = {
	{ .api = 20151012, .name = "7.0" },
	{ .api = 20160303, .name = "7.1" },
	{ .api = 20170718, .name = "7.2" },
	{ .api = 20180731, .name = "7.3" },
	{ 20190902, "7.4", 60, 64, 136, 144, 1 << 20 },
	{ .api = 20200930, .name = "8.0" },
	{ .api = 20210902, .name = "8.1" },
	{ 20220829, "8.2", 80, 88, 152, 160, 1 << 22 },
	{ .api = 20230831, .name = "8.3" },
	{ .api = 20240924, .name = "8.4" },
};

struct php {
	struct bee_runtime runtime;
	const struct version *version;
	uint64_t globals, modules;
	bool is_whole_file; /* and not linked into a program that has code of its own */
	struct bee_loop loop;
	struct bee_exported call_function;
};

static struct php *php_of(struct bee_runtime *runtime)
{
	return BEE_CONTAINER_OF(runtime, struct php, runtime);
}

static struct bee_runtime *create(struct bee_target *target, const struct bee_image *image)
{
	if (!bee_image_address(target, image, "get_zend_version"))
		return NULL;

	struct php *php = bee_new(struct php);

	php->is_whole_file = bee_file_has_prefix(image->path, bee_php.file_prefixes);
	php->globals = bee_image_address(target, image, "executor_globals");
	php->modules = bee_image_address(target, image, "module_registry");
	bee_image_export(target, image, "execute_ex", &php->loop.function);
	bee_image_export(target, image, "zend_call_function", &php->call_function);
	return &php->runtime;
}

static void destroy(struct bee_runtime *runtime)
{
	free(php_of(runtime));
}

/* Each module, such as the core, tells what it was built for. False if that is nothing known. */
static bool read_version(struct php *php, struct bee_target *target, uint64_t module)
{
	uint32_t api = (uint32_t)bee_peek_number(target, module + MODULE_API, sizeof(api));
	const char *build =
		bee_peek_number(target, module + MODULE_IS_THREAD_SAFE, 1) ? " (thread-safe)" :
		bee_peek_number(target, module + MODULE_IS_DEBUG, 1)	   ? " (a debug build)" :
									     "";

	snprintf(php->runtime.version, sizeof(php->runtime.version), "with API %u", api);
	for (const struct version *known = versions; known < versions + BEE_ARRAY_LEN(versions);
	     known++) {
		if (known->api != api)
			continue;
		snprintf(php->runtime.version, sizeof(php->runtime.version), "%s%s", known->name,
			 build);
		php->version = known;
		return known->oplines && !*build;
	}
	return false;
}

static void set_walks(struct php *php)
{
	const struct version *at = php->version;
	/* The frames come last, since they may use up all the words that there is room for. */
	const struct bee_frame_walk walks[] = {
		{ .tag = REGISTER,
		  .base = php->runtime.arch->machine == EM_X86_64 ? X86_64_OPLINE : ARM64_OPLINE,
		  .nr_root_fields = REGISTER_LINE,
		  .fields = { BEE_LOADS(OPLINE_LINE) } },
		{ .tag = INNERMOST,
		  .base = BEE_WALK_FROM_ZERO,
		  .start = php->globals,
		  .root = BEE_LOADS(GLOBALS_FRAME),
		  .nr_root_fields = NR_OPLINES,
		  .fields = { BEE_LOADS(FRAME_OPLINE), BEE_LOADS(FRAME_FUNCTION, at->oplines),
			      BEE_LOADS(FRAME_FUNCTION, at->nr_oplines) } },
		{ .tag = FRAMES,
		  .base = BEE_WALK_FROM_ZERO,
		  .start = php->globals,
		  .root = BEE_LOADS(GLOBALS_FRAME),
		  .next = BEE_LOADS(FRAME_PREVIOUS),
		  .max_nodes = MAX_FRAMES,
		  .nr_objects = 1,
		  .objects = { BEE_LOADS(FRAME_FUNCTION) },
		  .nr_node_fields = NR_FRAME_FIELDS,
		  .fields = { BEE_LOADS(FRAME_OPLINE, OPLINE_LINE), BEE_LOADS(FRAME_CALL),
			      BEE_OBJECT_LOADS(0, FUNCTION_KIND),
			      BEE_OBJECT_LOADS(0, FUNCTION_NAME),
			      BEE_OBJECT_LOADS(0, FUNCTION_NAME, STRING_HASH),
			      BEE_OBJECT_LOADS(0, FUNCTION_NAME, STRING_TEXT),
			      BEE_OBJECT_LOADS(0, FUNCTION_NAME, STRING_TEXT + 8),
			      BEE_OBJECT_LOADS(0, FUNCTION_CLASS, CLASS_NAME),
			      BEE_OBJECT_LOADS(0, FUNCTION_CLASS, CLASS_NAME, STRING_HASH),
			      BEE_OBJECT_LOADS(0, at->source),
			      BEE_OBJECT_LOADS(0, at->source, STRING_HASH),
			      BEE_OBJECT_LOADS(0, at->first_line) } },
	};

	bee_runtime_set_walks(&php->runtime, walks, BEE_ARRAY_LEN(walks));
}

static enum bee_readiness prepare(struct bee_runtime *runtime, struct bee_target *target,
				  uint32_t tid)
{
	struct php *php = php_of(runtime);

	(void)tid;
	if (runtime->arch->word_bytes != 8 || !php->modules)
		return BEE_RUNTIME_UNSUPPORTED;

	uint64_t module =
		bee_peek_word(target, bee_peek_word(target, php->modules + TABLE_BUCKETS));

	/* Until the first is entered, the table holds whatever the heap did. */
	if (!bee_peek_number(target, php->modules + TABLE_NR_USED, 4) ||
	    !bee_peek_number(target, module + MODULE_API, 4))
		return BEE_RUNTIME_STARTING;
	if (!read_version(php, target, module) || !php->globals || !php->loop.function.size)
		return BEE_RUNTIME_UNSUPPORTED;
	set_walks(php);
	return BEE_RUNTIME_READY;
}

/* One stack, and how far it has been spliced. */
struct job {
	struct php *php;
	struct bee_runtime_stack *stack;
	const struct bee_nodes *frames;
	size_t loop; /* the native frame that runs the next frame */
	size_t inner; /* no frame that is still to come lies inside this one */
};

/* Bernstein's, over chars, which have a sign on x86 alone. */
static uint64_t hash_of(const struct job *job, const char *text, size_t length)
{
	bool is_signed = job->php->runtime.arch->machine == EM_X86_64;
	uint64_t hash = 5381;

	for (size_t i = 0; i < length; i++)
		hash = hash * 33 + (is_signed ? (uint64_t)(int8_t)text[i] : (uint8_t)text[i]);
	return hash | 1ULL << 63;
}

static bool read_text(const struct job *job, uint64_t string, uint64_t hash, struct bee_buf *out)
{
	bee_target_for_each_in_line(target, job->stack->target) {
		uint64_t length = bee_peek_word(target, string + STRING_LENGTH);

		if (length && length <= MAX_STRING_BYTES &&
		    bee_peek_bytes(target, string + STRING_TEXT, (size_t)length, out) &&
		    hash_of(job, bee_buf_text(out), (size_t)length) == hash)
			return true;
	}
	return false;
}

/*
 * The text with this @hash: from the string that had it, or else as it was found in another. Or NULL.
 * That hash is weak, so one that is seen with two texts is marked, and stands for neither.
 */
static const char *find_text(const struct job *job, uint64_t string, uint64_t hash)
{
	struct bee_target *target = job->stack->target;
	const struct bee_runtime *runtime = &job->php->runtime;
	const uint64_t key[] = { hash, string }, mark[] = { hash, 0 };
	const struct bee_routine *own = bee_routine_find(target, runtime, key, 2);
	const struct bee_routine *other = bee_routine_find(target, runtime, &hash, 1);
	struct bee_buf text = { 0 };

	if (!own && read_text(job, string, hash, &text)) {
		struct bee_routine found = { .function = bee_buf_text(&text) };

		own = bee_routine_add(target, runtime, key, 2, &found);
		if (own && other && strcmp(own->function, other->function) != 0)
			bee_routine_add(target, runtime, mark, 2, &found);
		else if (!other)
			bee_routine_add(target, runtime, &hash, 1, &found);
	}
	bee_vec_free(&text);
	if (!own && other && !bee_routine_find(target, runtime, mark, 2))
		own = other;
	return own ? own->function : NULL;
}

static enum kind kind_of(const uint64_t *frame)
{
	return (uint8_t)frame[KIND];
}

/* What a frame's words say of its function. */
struct identity {
	char name[NAME_BYTES]; /* its start, and zeros */
	uint64_t name_hash, class_hash, source_hash;
	uint64_t strings; /* a hash of where those three lie */
	uint32_t kind, closure_line;
};

static struct identity identify(const struct job *job, const uint64_t *frame)
{
	struct identity id = { .name_hash = frame[NAME_HASH], .kind = kind_of(frame) };
	const char *name = (const char *)&frame[NAME_START];

	memcpy(id.name, name, strnlen(name, NAME_BYTES));
	/* A file's own code has the class of the method that includes it. */
	if (frame[NAME]) {
		id.class_hash = frame[CLASS_HASH];
		id.strings = bee_hash_u64(bee_hash_u64(frame[NAME]) + frame[CLASS]);
	}
	if (id.kind != BUILT_IN) {
		id.source_hash = frame[SOURCE_HASH];
		id.strings += frame[SOURCE];
	}
	if (id.kind != BUILT_IN && frame[KIND] >> 32 & job->php->version->closure_flag)
		id.closure_line = (uint32_t)frame[FIRST_LINE];
	return id;
}

static const char *find_name(const struct job *job, const uint64_t *frame,
			     const struct identity *id)
{
	if (!frame[NAME])
		return id->kind == EVALUATED ? "{eval}" : "{main}";
	/* Its second word is 0 too, if that lies in a page that could not be read. */
	if (!id->name[NAME_BYTES - 1] && id->name[0] &&
	    (!id->name_hash || hash_of(job, id->name, strlen(id->name)) == id->name_hash))
		return id->name;

	const char *name = find_text(job, frame[NAME], id->name_hash);

	return name && strncmp(name, id->name, strnlen(id->name, NAME_BYTES)) == 0 ? name : NULL;
}

/* As PHP's own traces have it from 8.4, a closure is told from others by its first line. */
static void spell(const char *class, const char *name, uint32_t closure_line, char *out,
		  size_t size)
{
	const char *closure = strstr(name, "{closure}");
	int used = snprintf(out, size / 2, "%s%s", class ?: "", class ? "::" : "");

	used = BEE_MIN(used, (int)size / 2 - 1);
	if (closure)
		snprintf(out + used, size / 2, "{closure:%u}", closure_line);
	else
		snprintf(out + used, size / 2, "%s", name);
}

/* From PHP 8.1, only the names of real files are hashed. A hash is 0 too if it could not be read. */
static const char *find_source(const struct job *job, const uint64_t *frame,
			       const struct identity *id)
{
	uint64_t hash = 0;

	if (id->kind == BUILT_IN)
		return "";
	if (id->source_hash)
		return find_text(job, frame[SOURCE], id->source_hash);
	if (id->kind != EVALUATED &&
	    (!bee_peek(job->stack->target, frame[SOURCE] + STRING_HASH, &hash, sizeof(hash)) ||
	     hash))
		return NULL;
	return "[eval]";
}

static const struct bee_routine *find_routine(const struct job *job, const uint64_t *frame)
{
	struct bee_target *target = job->stack->target;
	struct identity id = identify(job, frame);
	uint64_t key[sizeof(id) / sizeof(uint64_t)];
	char function[2 * BEE_MAX_ROUTINE_TEXT];

	memcpy(key, &id, sizeof(key));

	const struct bee_routine *routine =
		bee_routine_find(target, &job->php->runtime, key, BEE_ARRAY_LEN(key));
	const char *name = routine ? NULL : find_name(job, frame, &id);

	if (!name)
		return routine;

	const char *class = id.class_hash ? find_text(job, frame[CLASS], id.class_hash) : NULL;
	const char *source = find_source(job, frame, &id);

	if (frame[NAME] && frame[CLASS] && !class)
		return NULL;
	spell(class, name, id.closure_line, function, sizeof(function));
	if (source)
		return bee_routine_add(target, &job->php->runtime, key, BEE_ARRAY_LEN(key),
				       &(struct bee_routine){ .function = function,
							      .source = source });
	bee_splice_lack(job->stack, BEE_RUNTIME_LACKS_SOURCE);
	return bee_routine_named(target, function, NULL);
}

static bool has_opline(const struct job *job, const uint64_t *innermost, uint64_t opline)
{
	uint32_t count = (uint32_t)(innermost[NR_OPLINES] >> job->php->version->nr_oplines % 8 * 8);
	uint64_t offset = opline - innermost[OPLINES];

	return offset % OPLINE_BYTES == 0 && offset / OPLINE_BYTES < count;
}

/* Its opline is in a register. The frame gets that before most calls, and at first has another's. */
static uint32_t innermost_line(const struct job *job, const uint64_t *frame)
{
	const struct bee_nodes *innermost = bee_stack_nodes(job->stack, INNERMOST, NR_OPLINES, 0);
	const struct bee_nodes *held = bee_stack_nodes(job->stack, REGISTER, REGISTER_LINE, 0);

	if (!innermost)
		return 0;
	if (held && has_opline(job, innermost->root, held->root[OPLINE]))
		return (uint32_t)held->root[REGISTER_LINE];
	return (uint32_t)
		frame[has_opline(job, innermost->root, innermost->root[SAVED_OPLINE]) ? LINE :
											FIRST_LINE];
}

static bool is_compiled(const uint64_t *frame)
{
	return kind_of(frame) == COMPILED || kind_of(frame) == EVALUATED;
}

static bool ends_run(const uint64_t *frame)
{
	return is_compiled(frame) && frame[CALL] & CALL_TOP;
}

/* The frames beyond are those of whoever resumed the fiber, on another native stack. */
static bool ends_fiber(const struct job *job, size_t index)
{
	const uint64_t *frame = bee_node_words(job->frames, index);

	/* The stand-in for a missing constructor has no name either, but calls nothing. */
	return index && kind_of(frame) == BUILT_IN && !frame[NAME];
}

/* A built-in function that C has called lies inside the frames of that C. */
static size_t place_of(const struct job *job, const uint64_t *frame)
{
	if (is_compiled(frame) || !(frame[CALL] & CALL_TOP))
		return job->loop;
	for (size_t i = job->loop; i-- > job->inner;)
		if (bee_exported_holds(&job->php->call_function,
				       job->stack->native->frames[i].address))
			return i;
	return job->loop;
}

static void add_frame(struct job *job, size_t index)
{
	const uint64_t *frame = bee_node_words(job->frames, index);
	struct bee_runtime_frame added = { 0 };

	if (ends_fiber(job, index))
		job->inner = job->loop = job->stack->native->nr_frames;
	/* Others only hold a place, as between generators, or their code is being freed. */
	if (!is_compiled(frame) && (kind_of(frame) != BUILT_IN || !frame[NAME]))
		return;
	added.routine = find_routine(job, frame);
	if (is_compiled(frame) && added.routine && *added.routine->source)
		added.line = index ? (uint32_t)frame[LINE] : innermost_line(job, frame);
	job->inner = place_of(job, frame);
	bee_splice_fold(job->stack, job->loop);
	if (!(frame[KIND] >> 32 & IS_TRAMPOLINE))
		bee_splice_add(job->stack, job->inner, added);
	if (ends_run(frame))
		job->loop = bee_loop_next(&job->php->loop, job->stack, job->loop + 1);
}

static bool find_first_loop(struct job *job)
{
	bool is_whole = job->frames->end == BEE_WALK_DONE;
	size_t nr_runs = 0;

	for (size_t i = 0; i < job->frames->nr_nodes; i++) {
		if (ends_fiber(job, i)) {
			is_whole = true;
			break;
		}
		nr_runs += ends_run(bee_node_words(job->frames, i));
	}
	return bee_loop_first(&job->php->loop, job->stack, nr_runs, is_whole, &job->loop);
}

static void splice(struct bee_runtime *runtime, struct bee_runtime_stack *stack)
{
	struct job job = { .php = php_of(runtime),
			   .stack = stack,
			   .frames = bee_stack_nodes(stack, FRAMES, 0, NR_FRAME_FIELDS) };
	bool has_frames = job.frames && job.frames->nr_nodes;

	/* The globals are the process's, and an extension may have threads of its own. */
	if ((!has_frames || bee_thread_tid(stack->thread) != bee_target_pid(stack->target)) &&
	    bee_loop_next(&job.php->loop, stack, 0) == stack->native->nr_frames)
		return;
	if (!has_frames || job.frames->end == BEE_WALK_FAULT || !find_first_loop(&job)) {
		bee_splice_give_up(stack, BEE_RUNTIME_LACKS_PLACE);
		return;
	}
	for (size_t i = 0; i < job.frames->nr_nodes; i++)
		add_frame(&job, i);
	if (job.php->is_whole_file)
		bee_splice_fold_image(stack);
	if (job.frames->end != BEE_WALK_DONE)
		bee_splice_cut(stack);
}

const struct bee_runtime_ops bee_php = {
	.language = BEE_LANGUAGE_PHP,
	.needs_walks = true,
	.file_prefixes = (const char *const[]){ "php", "libphp", "mod_php", "lsphp", NULL },
	.create = create,
	.destroy = destroy,
	.prepare = prepare,
	.splice = splice,
};
