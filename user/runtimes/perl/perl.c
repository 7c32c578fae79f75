// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Puts Perl's frames among the native ones. Perl keeps a context for each call, loop and block, in
 * arrays: a sort, a tied variable or a signal begins a new one. A context that was entered from C
 * begins a run, and each run has a native frame of the interpreter's loop.
 */
#include "runtimes/perl/perl.h"

#include <elf.h>
#include <stdio.h>

#include "runtimes/decoders.h"
#include "runtimes/loops.h"
#include "runtimes/thread_local.h"

#define MAX_ARRAYS (BEE_MAX_WALKS - 1)
#define MAX_CONTEXTS 1024
#define MAX_OPTIONS_BYTES 1024

/* Offsets: in what describes an array, in a context, and in the body of a sub. */
enum { ARRAY_CONTEXTS = 8, ARRAY_PREVIOUS = 16, ARRAY_LAST_INDEX = 32 };
enum { CONTEXT_STATEMENT = 16, CONTEXT_RETURN = 48, CONTEXT_SUB = 72, CONTEXT_BYTES = 104 };
enum { SUB_FIRST_OP = 40 };

/* A context's first byte. */
enum { SORT_BLOCK = 0, SUB = 9, FORMAT = 10, EVAL = 11, DEFER = 13, TYPE_MASK = 0xf };
enum { SUB_IS_REPEATED = 0x10, SUB_IS_IN_PATTERN = 0x40, SUB_IS_STAND_IN = 0x80 };
enum { EVAL_IS_OF_STRING = 0x20, EVAL_IS_OF_BLOCK = 0xc0 };

enum { INTERPRETER, FIRST_ARRAY }; /* the walks' tags */
enum { STATEMENT_OBJECT, SUB_OBJECT }; /* the second is a sub's body */

/* The words that the walks take. */
struct interpreter {
	uint64_t address;
	struct bee_perl_statement statement;
	uint64_t jump; /* its innermost jump buffer */
};

struct context {
	uint64_t address, type, return_op;
	struct bee_perl_statement caller;
	struct bee_perl_sub sub;
};

#define NR_FIELDS(type) (sizeof(type) / sizeof(uint64_t) - 1)

/* Offsets in an interpreter, on x86-64. */
static const struct layout {
	unsigned int version;
	int32_t statement, array, jump;
} layouts[] = {
	{ 32, 224, 240, 776 },
	{ 36, 208, 224, 760 },
};

#define STAT_BYTES_LESS_ON_ARM64 16 /* a struct stat comes before the jump buffer's pointer */

struct perl {
	struct bee_runtime runtime;
	struct layout layout;
	uint64_t version_address, options_address, size_address, first_interpreter;
	uint64_t interpreter_bytes;
	bool is_whole_file, has_own_interpreters; /* the second is of threads */
	struct bee_exported loops[2], run, catchers[4], leavers[2], unwinder;
};

static struct perl *perl_of(struct bee_runtime *runtime)
{
	return BEE_CONTAINER_OF(runtime, struct perl, runtime);
}

static struct bee_exported exported(struct bee_target *target, const struct bee_image *image,
				    const char *name)
{
	struct bee_exported found;

	return bee_image_export(target, image, name, &found) ? found : (struct bee_exported){ 0 };
}

static struct bee_runtime *create(struct bee_target *target, const struct bee_image *image)
{
	struct bee_exported run = exported(target, image, "perl_run");

	if (!run.size)
		return NULL;

	struct perl *perl = bee_new(struct perl);

	*perl = (struct perl){
		.version_address = bee_image_address(target, image, "PL_version"),
		.options_address = bee_image_address(target, image, "PL_bincompat_options"),
		.size_address = bee_image_address(target, image, "PL_interp_size"),
		.first_interpreter = bee_image_address(target, image, "PL_curinterp"),
		.is_whole_file = bee_file_has_prefix(image->path, bee_perl_ops.file_prefixes),
		.loops = { exported(target, image, "Perl_runops_standard"),
			   exported(target, image, "Perl_runops_debug") },
		.run = run,
		.catchers = { exported(target, image, "Perl_pp_entertry"),
			      exported(target, image, "Perl_pp_entertrycatch"),
			      exported(target, image, "Perl_pp_entereval"),
			      exported(target, image, "Perl_pp_require") },
		.leavers = { exported(target, image, "Perl_pp_leavesub"),
			     exported(target, image, "Perl_pp_leavesublv") },
		.unwinder = exported(target, image, "Perl_die_unwind"),
	};
	return &perl->runtime;
}

static void destroy(struct bee_runtime *runtime)
{
	free(perl_of(runtime));
}

/* What about this build moves the fields that are read, or "". */
static const char *find_oddity(const struct perl *perl, const char *options)
{
	if (perl->runtime.arch->word_bytes != 8)
		return " for 32 bits";
	if (!strstr(options, "USE_ITHREADS"))
		return " without threads";
	return strstr(options, "DEBUG") || strstr(options, "PERL_TRACK_MEMPOOL") ?
		       " for debugging" :
		       "";
}

static enum bee_readiness find_layout(struct perl *perl, struct bee_target *target)
{
	unsigned int version = (unsigned int)bee_peek_number(target, perl->version_address, 1);
	struct bee_buf options = { 0 };
	bool is_read = bee_peek_text(target, perl->options_address, MAX_OPTIONS_BYTES, &options);
	const char *oddity = is_read ? find_oddity(perl, bee_buf_text(&options)) : "";

	bee_vec_free(&options);
	if (!perl->version_address || !perl->options_address)
		return BEE_RUNTIME_UNSUPPORTED;
	if (!version || !is_read)
		return BEE_RUNTIME_STARTING;
	snprintf(perl->runtime.version, sizeof(perl->runtime.version), "5.%u%s", version, oddity);
	for (size_t i = 0; i < BEE_ARRAY_LEN(layouts) && !*oddity; i++) {
		if (layouts[i].version != version)
			continue;
		perl->layout = layouts[i];
		if (perl->runtime.arch->machine == EM_AARCH64)
			perl->layout.jump -= STAT_BYTES_LESS_ON_ARM64;
		return BEE_RUNTIME_READY;
	}
	return BEE_RUNTIME_UNSUPPORTED;
}

static bool is_interpreter(const struct bee_state_search *search, uint64_t value)
{
	return value == *(const uint64_t *)search->context;
}

/* Each thread has its interpreter under a pthread key, which the first one's thread gives away. */
static bool find_key(const struct perl *perl, struct bee_target *target, uint32_t tid,
		     uint64_t interpreter, struct bee_frame_walk *walk)
{
	struct bee_state_search search = { .target = target,
					   .arch = perl->runtime.arch,
					   .pointer = bee_thread_pointer(target, tid),
					   .is_state = is_interpreter,
					   .context = &interpreter };
	struct bee_frame_walk found = { 0 };

	if (!bee_thread_key_find(&search, true, &found))
		return false;
	*walk = found;
	return true;
}

/* From @field on, which is one of @walk's. @path leads to the statement. */
static struct bee_load_path *take_statement(struct bee_frame_walk *walk,
					    struct bee_load_path *field, struct bee_load_path path)
{
	*field++ = path;
	*field++ = bee_path_join(path, BEE_LOADS(BEE_PERL_COP_LINE));
	walk->digest = bee_perl_digest;
	walk->digest.field = (uint16_t)(field - walk->fields);
	*field++ = path;
	*field++ = bee_path_join(path, BEE_LOADS(BEE_PERL_COP_FILE, 0));
	return field;
}

/* Before 5.36, a package's name lies past a table of any size, where no path leads. */
static struct bee_load_path path_to_package(const struct layout *layout)
{
	struct bee_load_path stash =
		BEE_OBJECT_LOADS(SUB_OBJECT, BEE_PERL_SUB_NAME, 0, BEE_PERL_GLOB_STASH);

	return layout->version < 36 ?
		       stash :
		       bee_path_join(stash, BEE_LOADS(0, BEE_PERL_HASH_BODY_BYTES, 0));
}

/* Both of these are given a walk whose root is the interpreter. This one also counts the arrays. */
static struct bee_frame_walk walk_interpreter(const struct layout *layout,
					      struct bee_frame_walk walk)
{
	walk.tag = INTERPRETER;
	walk.max_nodes = MAX_ARRAYS;
	walk.first.path = BEE_LOADS(layout->array);
	walk.next = BEE_LOADS(ARRAY_PREVIOUS);
	walk.nr_root_fields = NR_FIELDS(struct interpreter);
	*take_statement(&walk, walk.fields, BEE_LOADS(layout->statement)) = BEE_LOADS(layout->jump);
	return walk;
}

static struct bee_frame_walk walk_array(const struct layout *layout, struct bee_frame_walk walk,
					uint32_t depth)
{
	struct bee_load_path *field = walk.fields;

	for (uint32_t i = 0; i <= depth; i++)
		walk.root.offsets[walk.root.nr_loads++] = i ? ARRAY_PREVIOUS : layout->array;
	walk.tag = FIRST_ARRAY + depth;
	walk.max_nodes = MAX_CONTEXTS;
	walk.stride = -CONTEXT_BYTES;
	walk.first = (struct bee_walk_place){ .path = BEE_LOADS(ARRAY_CONTEXTS),
					      .scale = CONTEXT_BYTES,
					      .index_offset = ARRAY_LAST_INDEX };
	walk.last.path = BEE_LOADS(ARRAY_CONTEXTS);
	walk.nr_node_fields = NR_FIELDS(struct context);
	*field++ = BEE_LOADS(0);
	*field++ = BEE_LOADS(CONTEXT_RETURN);
	walk.objects[walk.nr_objects++] = BEE_LOADS(CONTEXT_STATEMENT);
	walk.objects[walk.nr_objects++] = BEE_LOADS(CONTEXT_SUB, 0);
	field = take_statement(&walk, field, BEE_OBJECT(STATEMENT_OBJECT));
	*field++ = BEE_OBJECT_LOADS(SUB_OBJECT, BEE_PERL_SUB_FLAGS);
	*field++ = BEE_OBJECT_LOADS(SUB_OBJECT, BEE_PERL_SUB_NAME);
	*field++ = BEE_OBJECT_LOADS(SUB_OBJECT, BEE_PERL_SUB_NAME, 0);
	*field++ = BEE_OBJECT_LOADS(SUB_OBJECT, BEE_PERL_SUB_NAME, 0, BEE_PERL_GLOB_NAME, 0);
	*field++ = path_to_package(layout);
	*field = BEE_OBJECT_LOADS(SUB_OBJECT, SUB_FIRST_OP, BEE_PERL_COP_LINE);
	return walk;
}

static enum bee_readiness prepare(struct bee_runtime *runtime, struct bee_target *target,
				  uint32_t tid)
{
	struct perl *perl = perl_of(runtime);
	enum bee_readiness readiness = find_layout(perl, target);
	uint64_t interpreter = bee_peek_word(target, perl->first_interpreter);
	struct bee_frame_walk walks[BEE_MAX_WALKS], root = { .base = BEE_WALK_FROM_ZERO,
							     .start = perl->first_interpreter,
							     .root = BEE_LOADS(0) };

	if (readiness != BEE_RUNTIME_READY)
		return readiness;
	if (!interpreter || !bee_peek_word(target, interpreter + (uint64_t)perl->layout.array))
		return BEE_RUNTIME_STARTING;
	perl->interpreter_bytes = bee_peek_number(target, perl->size_address, 2);
	perl->has_own_interpreters =
		find_key(perl, target, bee_target_pid(target), interpreter, &root) ||
		find_key(perl, target, tid, interpreter, &root);
	walks[0] = walk_interpreter(&perl->layout, root);
	for (uint32_t depth = 0; depth < MAX_ARRAYS; depth++)
		walks[1 + depth] = walk_array(&perl->layout, root, depth);
	bee_runtime_set_walks(runtime, walks, BEE_MAX_WALKS);
	return BEE_RUNTIME_READY;
}

/* One stack, and how far it has been spliced. */
struct job {
	const struct perl *perl;
	struct bee_perl_reader reader;
	const struct bee_unwound *native;
	const struct interpreter *interpreter;
	struct bee_nodes arrays[MAX_ARRAYS];
	size_t nr_contexts;
	bool is_whole; /* the outermost context is among them */

	size_t next; /* context */
	size_t loop; /* the native frame that runs it */
	const struct bee_perl_statement *statement; /* that it runs */
};

/* They are numbered from the innermost, through all arrays. Sets @is_first for an array's first. */
static const struct context *find_context(const struct job *job, size_t index, bool *is_first)
{
	const struct bee_nodes *array = job->arrays;

	for (; index >= array->nr_nodes && array + 1 < job->arrays + MAX_ARRAYS; array++)
		index -= array->nr_nodes;
	*is_first = index + 1 == array->nr_nodes && array->end == BEE_WALK_DONE;
	return (const struct context *)bee_node_words(array, index);
}

static const struct context *context_at(const struct job *job, size_t index)
{
	return find_context(job, index, &(bool){ 0 });
}

static bool is_sub(const struct context *context, uint64_t flags)
{
	return (context->type & TYPE_MASK) == SUB && (!flags || context->type & flags);
}

static bool is_sort_block(const struct job *job, size_t index)
{
	bool is_first;

	return (find_context(job, index, &is_first)->type & TYPE_MASK) == SORT_BLOCK && is_first;
}

/* A context is counted before it is filled in, and a sub's is emptied before it no longer is. */
static bool is_call(const struct job *job, size_t index)
{
	const struct context *context = context_at(job, index);
	uint64_t type = context->type & TYPE_MASK;

	if (type == EVAL)
		return !(context->type & EVAL_IS_OF_BLOCK);
	return type == SUB || type == FORMAT ? index || context->sub.name :
					       is_sort_block(job, index);
}

/* The last op of a sort block or of a pattern's code has no next one to return to either. */
static bool begins_run(const struct job *job, size_t index)
{
	bool is_first;
	const struct context *context = find_context(job, index, &is_first);

	if ((context->type & TYPE_MASK) == DEFER || is_sort_block(job, index))
		return true;
	if (!is_call(job, index) || context->return_op)
		return false;
	return is_first || is_sub(context, SUB_IS_REPEATED) || index + 1 == job->nr_contexts ||
	       !(is_sort_block(job, index + 1) ||
		 is_sub(context_at(job, index + 1), SUB_IS_IN_PATTERN | SUB_IS_STAND_IN));
}

static bool is_in(const struct job *job, size_t frame, const struct bee_exported *functions,
		  size_t count)
{
	for (size_t i = 0; i < count && frame < job->native->nr_frames; i++)
		if (bee_exported_holds(&functions[i], job->native->frames[frame].address))
			return true;
	return false;
}

static bool is_loop(const struct job *job, size_t frame)
{
	return is_in(job, frame, job->perl->loops, BEE_ARRAY_LEN(job->perl->loops));
}

/* To catch an exception in a run that came from C, an eval goes on in a loop of its own. */
static bool only_catches(const struct job *job, size_t loop)
{
	const struct perl *perl = job->perl;

	return (is_loop(job, loop + 2) ||
		is_in(job, loop + 2, perl->catchers, BEE_ARRAY_LEN(perl->catchers))) &&
	       bee_runtime_holds(&perl->runtime, job->native->frames[loop + 1].address);
}

/* The next native frame that has a run, or the number of frames. */
static size_t find_loop(const struct job *job, size_t frame)
{
	while (frame < job->native->nr_frames && (!is_loop(job, frame) || only_catches(job, frame)))
		frame++;
	return BEE_MIN(frame, job->native->nr_frames);
}

/* The main program has a loop, but no context. */
static bool is_main_loop(const struct job *job, size_t loop)
{
	return is_in(job, loop + 1, &job->perl->run, 1) || is_in(job, loop + 2, &job->perl->run, 1);
}

/* Between the calls that a sort or List::Util makes, their context stays, and nothing runs in it. */
static void skip_run(struct job *job)
{
	while (!begins_run(job, job->next))
		job->next++;
	if (is_sub(context_at(job, job->next), SUB_IS_REPEATED))
		job->statement = &context_at(job, job->next)->caller;
	job->next++;
}

static bool is_doing(const struct job *job, const struct bee_exported *functions, size_t count)
{
	for (size_t frame = 0; frame < job->loop; frame++)
		if (is_in(job, frame, functions, count))
			return true;
	return false;
}

/* As subs are left, their contexts go before their statements do. False if the caller's is lost. */
static bool find_statement(struct job *job)
{
	const struct perl *perl = job->perl;

	job->statement = &job->interpreter->statement;
	if (job->nr_contexts && is_sub(context_at(job, 0), 0) && !is_call(job, 0) &&
	    is_doing(job, perl->leavers, BEE_ARRAY_LEN(perl->leavers)))
		job->statement = &context_at(job, 0)->caller;
	return !is_doing(job, &perl->unwinder, 1);
}

/* Pairs the innermost run with its loop. Either may be there a moment longer than the other. */
static bool align(struct job *job)
{
	size_t nr_frames = job->native->nr_frames;
	int surplus = 0;

	if (!job->is_whole || bee_stop_lacks_root(job->native->stop))
		return true;
	for (size_t i = 0; i < job->nr_contexts; i++)
		surplus += begins_run(job, i);
	for (size_t loop = job->loop; loop < nr_frames; loop = find_loop(job, loop + 1))
		surplus -= !is_main_loop(job, loop);
	if (surplus == 1)
		skip_run(job);
	else if (surplus == -1)
		job->loop = find_loop(job, job->loop + 1);
	return abs(surplus) <= 1;
}

/* Until its first statement, and after its last, a call's statement is still its caller's. */
static bool has_begun(const struct job *job, const struct context *context)
{
	const struct bee_perl_statement *statement = job->statement;
	size_t outer = 1;

	if (job->next || is_sort_block(job, 0))
		return true;
	if ((context->type & (TYPE_MASK | EVAL_IS_OF_STRING)) == (EVAL | EVAL_IS_OF_STRING) &&
	    !bee_perl_is_evaluated(statement))
		return statement->file_start != context->caller.file_start;
	if (statement->address != context->caller.address)
		return true;
	while (outer < job->nr_contexts && !is_call(job, outer))
		outer++;
	/* A statement may call its own sub. */
	return outer < job->nr_contexts && is_sub(context, 0) &&
	       memcmp(&context->sub, &context_at(job, outer)->sub, sizeof(context->sub)) == 0;
}

/* NULL for the one in the interpreter itself, which stands for whatever is being compiled. */
static const struct bee_perl_statement *running_statement(const struct job *job)
{
	return job->statement->address - job->interpreter->address < job->perl->interpreter_bytes &&
			       !bee_perl_is_evaluated(job->statement) ?
		       NULL :
		       job->statement;
}

static void add_call(struct job *job, const struct context *context)
{
	const struct bee_perl_statement *statement = running_statement(job);
	uint64_t type = context->type & TYPE_MASK;
	struct bee_runtime_frame frame;

	if (type == SORT_BLOCK)
		frame = bee_perl_frame(&job->reader, "[sort block]", statement);
	else if (type != EVAL)
		frame = bee_perl_sub_frame(&job->reader, &context->sub, statement);
	else if (context->type & EVAL_IS_OF_STRING || bee_perl_is_evaluated(job->statement))
		frame = bee_perl_frame(&job->reader, "[eval]", statement);
	else
		frame = bee_perl_frame(&job->reader, "[top level]", statement);
	bee_splice_add(job->reader.stack, job->loop, frame);
	job->statement = &context->caller;
}

static void place(struct job *job)
{
	for (; job->next < job->nr_contexts; job->next++) {
		const struct context *context = context_at(job, job->next);

		if (is_call(job, job->next) && !is_sub(context, SUB_IS_STAND_IN) &&
		    has_begun(job, context))
			add_call(job, context);
		if (begins_run(job, job->next))
			job->loop = find_loop(job, job->loop + 1);
	}
	if (!job->is_whole)
		bee_splice_cut(job->reader.stack);
	else if (is_main_loop(job, job->loop))
		bee_splice_add(job->reader.stack, job->loop,
			       bee_perl_frame(&job->reader, "[top level]", running_statement(job)));
}

static void gather_contexts(struct job *job, const struct bee_nodes *list)
{
	for (uint32_t depth = 0; depth < BEE_MIN(list->nr_nodes, MAX_ARRAYS); depth++) {
		const struct bee_nodes *array = bee_stack_nodes(
			job->reader.stack, FIRST_ARRAY + depth, 0, NR_FIELDS(struct context));

		if (!array)
			return;
		job->arrays[depth] = *array;
		job->nr_contexts += array->nr_nodes;
		if (array->end != BEE_WALK_DONE)
			return;
	}
	job->is_whole = list->end == BEE_WALK_DONE;
}

/* A host may call a sub without a jump buffer. A thread that makes another borrows its interpreter. */
static bool is_threads_own(const struct job *job)
{
	const struct bee_unwound *native = job->native;

	if (bee_stack_frame_holding(job->reader.stack, job->interpreter->jump) < native->nr_frames)
		return true;
	return job->perl->has_own_interpreters && job->nr_contexts;
}

static void splice(struct bee_runtime *runtime, struct bee_runtime_stack *stack)
{
	const struct perl *perl = perl_of(runtime);
	const struct bee_nodes *list =
		bee_stack_nodes(stack, INTERPRETER, NR_FIELDS(struct interpreter), 0);
	struct job job = { .perl = perl,
			   .reader = { .stack = stack, .version = perl->layout.version },
			   .native = stack->native };

	job.loop = find_loop(&job, 0);
	if (job.loop == job.native->nr_frames)
		return;
	if (!list) {
		bee_splice_lack(stack, BEE_RUNTIME_LACKS_PLACE);
		return;
	}
	job.interpreter = (const struct interpreter *)list->root;
	gather_contexts(&job, list);
	if (!is_threads_own(&job) || !find_statement(&job) || !align(&job)) {
		bee_splice_give_up(stack, BEE_RUNTIME_LACKS_PLACE);
		return;
	}
	place(&job);
	if (perl->is_whole_file)
		bee_splice_fold_image(stack);
}

const struct bee_runtime_ops bee_perl_ops = {
	.language = BEE_LANGUAGE_PERL,
	.needs_walks = true,
	.file_prefixes = (const char *const[]){ "perl", "libperl", NULL },
	.create = create,
	.destroy = destroy,
	.prepare = prepare,
	.splice = splice,
};
