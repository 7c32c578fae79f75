// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts CRuby's frames among the native ones. */
#include <stdio.h>

#include "runtimes/decoders.h"
#include "runtimes/ruby/ruby.h"
#include "runtimes/thread_local.h"

#define MAX_FRAMES 2048
#define REQUIRED "<top (required)>"
#define IS_FINISH 0x20 /* the frame was called from C */
#define MAGIC_MASK 0x7fff0001
#define MAGIC_METHOD 0x11110001
#define MAGIC_BLOCK 0x22220001
#define MAGIC_CLASS 0x33330001
#define MAGIC_TOP 0x44440001
#define MAGIC_CFUNC 0x55550001
#define MAGIC_IFUNC 0x66660001 /* a block that is written in C */
#define MAGIC_EVAL 0x77770001 /* the main script too */
#define MAGIC_RESCUE 0x78880001

enum { CONTEXT_STACK = 0, CONTEXT_STACK_WORDS = 8, CONTEXT_FRAME = 16 };
enum { FRAME_PC = 0, FRAME_SP = 8, FRAME_ISEQ = 16, FRAME_SELF = 24, FRAME_ENV = 32 };
/* Once a method has matched a pattern, $~ takes its entry's place, and points to that. */
enum { ENV_FLAGS = 0, ENV_ENTRY = -16, SPECIAL_VARIABLES_ENTRY = 8 };

enum { FRAMES, THREAD, INNERMOST }; /* the walks' tags */
enum { ISEQ_OBJECT, ENTRY_OBJECT, NR_OBJECTS };
/* The words of a frame, of a thread, and of the innermost frame. */
enum { PC = 1, ISEQ, FLAGS, ENTRY, ENTRY_FLAGS, ENTRY_LINK, ID, INSTRUCTIONS, DIGEST, FIRST_LINE };
enum { LABEL_START = FIRST_LINE + 1, LABEL_REST, NR_FRAME_FIELDS = LABEL_REST };
enum { ADDRESS, NEXT_IN_QUEUE, UNBLOCKER, NR_THREAD_FIELDS = UNBLOCKER };
enum { SELF = 1, ENV, CALLER_SP, RECEIVER, CODE_SIZE, NR_INNERMOST_FIELDS = CODE_SIZE };

static const struct bee_ruby_version versions[] = {
	{ .major = 2,
	  .minor = 7,
	  .frame_bytes = 56,
	  .line_entry_bytes = 8,
	  .context_thread = 56,
	  .thread_context = 32,
	  .thread_ident = 72,
	  .thread_queue = 88,
	  .thread_lock = 192,
	  .last_operator_id = 168,
	  .pushes_first = true },
	{ .major = 3,
	  .minor = 1,
	  .frame_bytes = 64,
	  .line_entry_bytes = 12,
	  .context_thread = 48,
	  .thread_context = 40,
	  .thread_ident = 80,
	  .thread_queue = 104,
	  .thread_lock = 208,
	  .last_operator_id = 169 },
};

static struct bee_ruby *ruby_of(struct bee_runtime *runtime)
{
	return BEE_CONTAINER_OF(runtime, struct bee_ruby, runtime);
}

static struct bee_runtime *create(struct bee_target *target, const struct bee_image *image)
{
	if (!bee_image_address(target, image, "ruby_init"))
		return NULL;

	struct bee_ruby *ruby = bee_new(struct bee_ruby);

	ruby->is_whole_file = bee_file_has_prefix(image->path, bee_ruby.file_prefixes);
	ruby->version_address = bee_image_address(target, image, "ruby_api_version");
	ruby->vm_pointer = bee_image_address(target, image, "ruby_current_vm_ptr");
	bee_image_export(target, image, "ruby_current_ec", &ruby->current_context);
	bee_image_export(target, image, "rb_vm_exec", &ruby->loop.function);
	return &ruby->runtime;
}

static void destroy(struct bee_runtime *runtime)
{
	free(ruby_of(runtime));
}

/* Parent and child go on to give the same IDs to different names. */
static struct bee_runtime *copy(const struct bee_runtime *runtime)
{
	struct bee_ruby *child =
		bee_memdup(ruby_of((struct bee_runtime *)runtime), sizeof(struct bee_ruby));

	child->parent_serial = runtime->serial;
	return &child->runtime;
}

static bool is_thread(const struct bee_state_search *search, uint64_t thread)
{
	const struct bee_ruby_version *at = search->context;
	uint64_t ident = bee_peek_word(search->target, thread + (uint64_t)at->thread_ident);
	uint64_t context = bee_peek_word(search->target, thread + (uint64_t)at->thread_context);

	return bee_is_thread_ident(ident, search->pointer) &&
	       bee_peek_word(search->target, context + (uint64_t)at->context_thread) == thread;
}

static bool is_context(const struct bee_state_search *search, uint64_t context)
{
	const struct bee_ruby_version *at = search->context;
	uint64_t thread = bee_peek_word(search->target, context + (uint64_t)at->context_thread);

	return is_thread(search, thread) &&
	       bee_peek_word(search->target, thread + (uint64_t)at->thread_context) == context;
}

/* Each fiber has an execution context, and this leads to that of the one that a thread runs. */
static bool find_context(const struct bee_ruby *ruby, struct bee_target *target, uint32_t tid,
			 struct bee_frame_walk *walk)
{
	struct bee_state_search search = { .target = target,
					   .arch = ruby->runtime.arch,
					   .pointer = bee_thread_pointer(target, tid),
					   .is_state = is_context,
					   .context = ruby->version };

	if (ruby->current_context.is_thread_local)
		return bee_thread_local_find(&search, ruby->current_context.address, walk);
	search.is_state = is_thread;
	if (!bee_thread_key_find(&search, ruby->nr_tries % 64 == 1, walk))
		return false;
	walk->root.offsets[walk->root.nr_loads++] = ruby->version->thread_context;
	return true;
}

static int32_t mutex_bytes(const struct bee_ruby *ruby, struct bee_target *target)
{
	struct bee_image image;
	bool is_musl = bee_target_image_named(target, "ld-musl", &image);

	return ruby->runtime.arch->machine == EM_AARCH64 && !is_musl ? 48 : 40;
}

#define IN_ENTRY(...) BEE_OBJECT_LOADS(ENTRY_OBJECT, __VA_ARGS__)
#define IN_BODY(...) BEE_OBJECT_LOADS(ISEQ_OBJECT, BEE_RUBY_ISEQ_BODY, __VA_ARGS__)

static void set_walks(struct bee_ruby *ruby, struct bee_target *target,
		      const struct bee_frame_walk *to_context)
{
	const struct bee_ruby_version *at = ruby->version;
	/* The frames come last, since they may use up all the words that there is room for. */
	struct bee_frame_walk walks[] = {
		{ .tag = INNERMOST,
		  .base = to_context->base,
		  .root = to_context->root,
		  .nr_root_fields = NR_INNERMOST_FIELDS,
		  .fields = { BEE_LOADS(FRAME_SELF), BEE_LOADS(FRAME_ENV),
			      BEE_LOADS(at->frame_bytes + FRAME_SP),
			      BEE_LOADS(at->frame_bytes + FRAME_SP, 0),
			      BEE_LOADS(FRAME_ISEQ, BEE_RUBY_ISEQ_BODY, 0) } },
		{ .tag = THREAD,
		  .base = to_context->base,
		  .root = to_context->root,
		  .nr_root_fields = NR_THREAD_FIELDS,
		  .fields = { BEE_LOADS(at->thread_queue),
			      BEE_LOADS(at->thread_lock + mutex_bytes(ruby, target)) } },
		{ .tag = FRAMES,
		  .base = to_context->base,
		  .root = to_context->root,
		  .first = { .path = BEE_LOADS(CONTEXT_FRAME) },
		  .last = { .path = BEE_LOADS(CONTEXT_STACK),
			    .index_offset = CONTEXT_STACK_WORDS,
			    .scale = 8,
			    .offset = -at->frame_bytes },
		  .stride = at->frame_bytes,
		  .max_nodes = MAX_FRAMES,
		  .nr_objects = NR_OBJECTS,
		  .objects = { BEE_LOADS(FRAME_ISEQ), BEE_LOADS(FRAME_ENV, ENV_ENTRY) },
		  .nr_node_fields = NR_FRAME_FIELDS,
		  .fields = { BEE_LOADS(FRAME_PC), BEE_OBJECT(ISEQ_OBJECT),
			      BEE_LOADS(FRAME_ENV, ENV_FLAGS), BEE_OBJECT(ENTRY_OBJECT),
			      IN_ENTRY(0), IN_ENTRY(SPECIAL_VARIABLES_ENTRY),
			      IN_ENTRY(BEE_RUBY_ENTRY_DEFINITION, BEE_RUBY_DEFINITION_ID),
			      IN_BODY(BEE_RUBY_BODY_CODE),
			      BEE_OBJECT_LOADS(ISEQ_OBJECT, BEE_RUBY_ISEQ_BODY),
			      IN_BODY(BEE_RUBY_BODY_FIRST_LINE),
			      IN_BODY(BEE_RUBY_BODY_BASE_LABEL, BEE_RUBY_STRING_BYTES),
			      IN_BODY(BEE_RUBY_BODY_BASE_LABEL, BEE_RUBY_STRING_BYTES + 8) } },
	};

	walks[0].root.offsets[walks[0].root.nr_loads++] = CONTEXT_FRAME;
	walks[1].root.offsets[walks[1].root.nr_loads++] = at->context_thread;
	walks[2].digest = ruby->digest = bee_ruby_choose_digest(at);
	walks[2].digest.field = DIGEST - 1;
	bee_runtime_set_walks(&ruby->runtime, walks + !at->pushes_first,
			      BEE_ARRAY_LEN(walks) - !at->pushes_first);
}

static enum bee_readiness prepare(struct bee_runtime *runtime, struct bee_target *target,
				  uint32_t tid)
{
	struct bee_ruby *ruby = ruby_of(runtime);
	struct bee_ruby_reader reader = { .ruby = ruby, .target = target };
	struct bee_frame_walk to_context = { 0 };
	uint32_t api[2];

	if (!ruby->version_address)
		return BEE_RUNTIME_UNSUPPORTED;
	if (!bee_peek(target, ruby->version_address, api, sizeof(api)) || !api[0])
		return BEE_RUNTIME_STARTING;
	snprintf(runtime->version, sizeof(runtime->version), "%u.%u%s", api[0], api[1],
		 runtime->arch->word_bytes == 8 ? "" : " (32-bit)");
	for (size_t i = 0; i < BEE_ARRAY_LEN(versions); i++)
		if (versions[i].major == api[0] && versions[i].minor == api[1])
			ruby->version = &versions[i];
	if (!ruby->version || runtime->arch->word_bytes != 8 || !ruby->vm_pointer ||
	    !ruby->loop.function.size)
		return BEE_RUNTIME_UNSUPPORTED;
	if (!bee_peek_word(target, ruby->vm_pointer))
		return BEE_RUNTIME_STARTING;
	ruby->nr_tries++;
	if (!find_context(ruby, target, tid, &to_context) ||
	    !(ruby->symbols = bee_ruby_find_symbols(&reader)))
		return BEE_RUNTIME_STARTING;
	set_walks(ruby, target, &to_context);
	return BEE_RUNTIME_READY;
}

/* One stack, and how far it has been spliced. */
struct job {
	struct bee_ruby *ruby;
	struct bee_ruby_reader reader;
	struct bee_runtime_stack *stack;
	const struct bee_nodes *frames;
	size_t loop; /* the native frame that runs the next frame */
	size_t inner; /* no frame that is still to come lies inside this one */
};

static uint64_t magic_of(const uint64_t *frame)
{
	return frame[FLAGS] & MAGIC_MASK;
}

/* One with no pc only gives a scope to C, such as an extension's that is being loaded. */
static bool has_code(const uint64_t *frame)
{
	uint64_t magic = magic_of(frame);

	return frame[PC] && frame[ISEQ] &&
	       (magic == MAGIC_METHOD || magic == MAGIC_BLOCK || magic == MAGIC_CLASS ||
		magic == MAGIC_TOP || magic == MAGIC_EVAL || magic == MAGIC_RESCUE);
}

static bool ends_run(const uint64_t *frame)
{
	return has_code(frame) && frame[FLAGS] & IS_FINISH;
}

static struct bee_ruby_code code_of(const uint64_t *frame)
{
	uint64_t entry_type = frame[ENTRY_FLAGS] & BEE_RUBY_INTERNAL_MASK;
	struct bee_ruby_code code = { 0 };

	if (has_code(frame))
		code = (struct bee_ruby_code){
			.iseq = frame[ISEQ],
			.instructions = frame[INSTRUCTIONS],
			.digest = frame[DIGEST],
			.first_line = frame[FIRST_LINE],
			.base_label = { frame[LABEL_START], frame[LABEL_REST] },
		};
	if (magic_of(frame) != MAGIC_METHOD && magic_of(frame) != MAGIC_CFUNC)
		return code;
	if (entry_type == BEE_RUBY_SPECIAL_VARIABLES && code.iseq)
		code.entry = frame[ENTRY_LINK];
	if (entry_type == BEE_RUBY_METHOD_ENTRY) {
		code.entry = frame[ENTRY];
		code.entry_class = frame[ENTRY_LINK];
		code.id = frame[ID];
	}
	return code;
}

static const struct bee_routine *routine_of(const struct job *job, const uint64_t *frame)
{
	struct bee_ruby_code code = code_of(frame);

	return code.iseq || code.id ? bee_ruby_find_routine(&job->reader, &code) : NULL;
}

/* Whether a method of an extension has called frame @index, with only C between them. */
static bool is_called_by_extension(const struct job *job, size_t index)
{
	while (++index < job->frames->nr_nodes) {
		const uint64_t *caller = bee_node_words(job->frames, index);

		if (has_code(caller))
			break;
		if (magic_of(caller) == MAGIC_CFUNC &&
		    bee_ruby_is_extensions(routine_of(job, caller)))
			return true;
	}
	return false;
}

static bool is_own(const struct job *job, size_t native)
{
	return bee_runtime_holds(&job->ruby->runtime, job->stack->native->frames[native].address);
}

/* The native frame at which the extension that the loop has called comes back into Ruby. */
static size_t find_callback(const struct job *job)
{
	size_t index = job->loop;

	while (index > job->inner && is_own(job, index - 1))
		index--;
	while (index > job->inner && !is_own(job, index - 1))
		index--;
	return index > job->inner ? index - 1 : job->inner;
}

static bool is_outermost(const struct job *job, size_t index)
{
	return job->frames->end == BEE_WALK_DONE && index + 2 == job->frames->nr_nodes;
}

static const struct bee_routine *name_gone(const struct job *job, size_t index)
{
	const uint64_t *frame = bee_node_words(job->frames, index);
	struct bee_ruby_code code = code_of(frame);

	if (magic_of(frame) == MAGIC_EVAL)
		return bee_routine_named(job->reader.target,
					 is_outermost(job, index) ? "<main>" : BEE_RUBY_EVALUATED,
					 NULL);
	/* That label is not kept in its string, so only its length has been copied. */
	if (magic_of(frame) == MAGIC_TOP && code.base_label[0] == strlen(REQUIRED))
		return bee_routine_named(job->reader.target, REQUIRED, NULL);
	if (magic_of(frame) == MAGIC_RESCUE)
		return NULL;
	return bee_ruby_name_gone(&job->reader, &code,
				  magic_of(frame) == MAGIC_BLOCK ? "block in " : "");
}

/* False if its words disagree. So may those of a frame that is being pushed. */
static bool describe(const struct job *job, size_t index, struct bee_runtime_frame *out)
{
	const uint64_t *frame = bee_node_words(job->frames, index);
	/* The pc is past the instruction, unless none has begun. */
	uint64_t position = (frame[PC] - frame[INSTRUCTIONS]) / 8;
	bool is_method = magic_of(frame) == MAGIC_METHOD || magic_of(frame) == MAGIC_CFUNC;

	if (!index && is_method && !code_of(frame).entry)
		return false;
	out->routine = routine_of(job, frame);
	if (out->routine && !*out->routine->function) {
		out->routine = NULL;
		return false;
	}
	if (out->routine && !has_code(frame))
		return true;
	if (out->routine && !bee_ruby_line_at(out->routine, position - (position > 0), &out->line))
		return false;
	out->routine = out->routine ?: name_gone(job, index);
	if (out->routine && !out->line)
		bee_splice_lack(job->stack, BEE_RUNTIME_LACKS_SOURCE);
	return true;
}

/* Whatever fills in a frame has its address, or its caller's, in a register that no call keeps. */
static bool may_be_pushing(const struct job *job, const uint64_t *frame)
{
	const struct bee_user_state *copy = job->stack->copy;
	const struct bee_arch *arch = job->ruby->runtime.arch;
	uint64_t caller = frame[ADDRESS] + (uint64_t)job->ruby->version->frame_bytes;

	if (!job->ruby->version->pushes_first || !job->stack->native->nr_frames || !is_own(job, 0))
		return false;
	bee_stack_forbid_memo(job->stack);
	for (unsigned int reg = 0; reg < arch->nr_regs; reg++)
		if ((copy->valid_regs & ~arch->callee_saved) >> reg & 1 &&
		    (copy->regs[reg] == frame[ADDRESS] || copy->regs[reg] == caller))
			return true;
	return false;
}

/*
 * Tells the innermost frame from what the call before has left in its place. The loop keeps a pointer
 * into the code that it runs. A method in C begins once its caller's stack ends at its receiver.
 */
static bool has_begun(const struct job *job, const uint64_t *frame)
{
	const struct bee_nodes *walked =
		bee_stack_nodes(job->stack, INNERMOST, NR_INNERMOST_FIELDS, 0);
	const uint64_t *words = walked ? walked->root : NULL;
	uint64_t pc;

	if (!words)
		return false;
	if (!has_code(frame))
		return !frame[PC] && words[CALLER_SP] < words[ENV] + (uint64_t)ENV_ENTRY &&
		       words[RECEIVER] == words[SELF];
	return bee_loop_find_pc(job->stack, frame[INSTRUCTIONS],
				frame[INSTRUCTIONS] + 8 * (words[CODE_SIZE] >> 32), &pc);
}

static void add_frame(struct job *job, size_t index)
{
	const uint64_t *frame = bee_node_words(job->frames, index);
	struct bee_runtime_frame added = { 0 };

	if (!has_code(frame) && magic_of(frame) != MAGIC_CFUNC)
		return;
	job->inner = !has_code(frame) && is_called_by_extension(job, index) ? find_callback(job) :
									      job->loop;
	if ((index || !may_be_pushing(job, frame) || has_begun(job, frame)) &&
	    (describe(job, index, &added) || index))
		bee_splice_add(job->stack, job->inner, added);
	bee_splice_fold(job->stack, job->loop);
	if (ends_run(frame))
		job->loop = bee_loop_next(&job->ruby->loop, job->stack, job->loop + 1);
}

/* A thread is in a queue while it waits for the lock, or else while a signal is to end its call. */
static void add_lock_wait(struct job *job)
{
	const struct bee_nodes *thread = bee_stack_nodes(job->stack, THREAD, NR_THREAD_FIELDS, 0);
	size_t index = 0;

	if (!thread || thread->root[UNBLOCKER] || !thread->root[NEXT_IN_QUEUE] ||
	    thread->root[NEXT_IN_QUEUE] ==
		    thread->root[ADDRESS] + (uint64_t)job->ruby->version->thread_queue)
		return;
	while (index < job->loop && !is_own(job, index))
		index++;
	job->inner = index;
	bee_splice_add(job->stack, index,
		       (struct bee_runtime_frame){
			       .routine = bee_routine_named(job->reader.target,
							    "[waiting for the GVL]", NULL) });
}

/*
 * Threads and fibers begin with a block. Their native stacks seem cut just outside it: a thread has
 * its megabyte of Ruby's frames there, and a fiber's first function returns nowhere.
 */
static bool is_rooted(const struct job *job)
{
	uint64_t magic = magic_of(bee_node_words(job->frames, job->frames->nr_nodes - 2));
	size_t nr_native = job->stack->native->nr_frames;

	return (magic == MAGIC_BLOCK || magic == MAGIC_IFUNC) && job->inner + 1 < nr_native &&
	       is_own(job, nr_native - 1);
}

static void splice(struct bee_runtime *runtime, struct bee_runtime_stack *stack)
{
	struct job job = { .ruby = ruby_of(runtime),
			   .reader = { .ruby = ruby_of(runtime), .target = stack->target },
			   .stack = stack,
			   .frames = bee_stack_nodes(stack, FRAMES, 0, NR_FRAME_FIELDS) };
	size_t nr_runs = 0;

	/* The outermost only marks the end. A thread that has ended has none, or a freed stack. */
	if (!job.frames || job.frames->nr_nodes < 2) {
		if (bee_loop_next(&job.ruby->loop, stack, 0) < stack->native->nr_frames)
			bee_splice_lack(stack, BEE_RUNTIME_LACKS_PLACE);
		return;
	}
	for (size_t i = 0; i < job.frames->nr_nodes; i++)
		nr_runs += ends_run(bee_node_words(job.frames, i));
	if (!bee_loop_first(&job.ruby->loop, stack, nr_runs, job.frames->end == BEE_WALK_DONE,
			    &job.loop)) {
		bee_splice_give_up(stack, BEE_RUNTIME_LACKS_PLACE);
		return;
	}
	add_lock_wait(&job);
	for (size_t i = 0; i < job.frames->nr_nodes; i++)
		add_frame(&job, i);
	if (job.ruby->is_whole_file)
		bee_splice_fold_image(stack);
	if (job.frames->end != BEE_WALK_DONE)
		bee_splice_cut(stack);
	else if (is_rooted(&job))
		bee_splice_root(stack);
}

const struct bee_runtime_ops bee_ruby = {
	.language = BEE_LANGUAGE_RUBY,
	.needs_walks = true,
	.file_prefixes = (const char *const[]){ "ruby", "libruby", NULL },
	.create = create,
	.destroy = destroy,
	.prepare = prepare,
	.splice = splice,
	.fork = copy,
};
