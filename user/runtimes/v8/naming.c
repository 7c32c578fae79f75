// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Decides which function each of V8's frames ran. A frame points to a closure, which the collector may
 * move or free within milliseconds. The walk has followed that pointer in time. Where it did not get,
 * a closure is believed only if it is old, or if it has the bytecode that the frame has.
 */
#include "runtimes/v8/v8.h"

/* Where the frame pointer is no such thing, a walk may go round and round this often. */
#define MAX_WALKED_FRAMES 128
#define FEEDBACK_SHARED 24
/* How far past its isolate's root the root register points. */
#define X86_ROOT_BIAS 128
#define ARM64_ROOT_BIAS 256
/* Invoke() and Execution::Call(), with which every call from C++ ends. */
#define NR_CALLING_FRAMES 2

enum walk_tag { FROM_FRAME_POINTER, FROM_EXIT_FRAME, NR_WALKS };
enum node_word { ADDRESS, CLOSURE, SHARED, FLAGS, SCRIPT_ID, NR_NODE_WORDS };

struct naming {
	struct bee_v8 *v8;
	struct bee_runtime_stack *stack;
	const struct bee_nodes *walked[NR_WALKS];
	size_t next_node[NR_WALKS];
	bool has_frames, has_missed_walk;
	/* Compiled code that seemed to have no frame, until its caller bears that out. */
	const struct bee_user_frame *leaf;
};

struct frame {
	const struct bee_user_frame *native;
	size_t index;
	uint64_t fp;
	bool is_uncopied; /* some slot that it has lies outside the copy */
	const struct bee_routine *routine; /* if its closure tells for sure */
	size_t nr_found;
	struct bee_runtime_frame found[BEE_V8_MAX_INLINED];
};

static struct bee_frame_walk make_walk(const struct bee_v8 *v8)
{
	int32_t shared = (int32_t)v8->constants[BEE_V8_FUNCTION_SHARED];

	return (struct bee_frame_walk){
		.tag = FROM_FRAME_POINTER,
		.base = v8->runtime.arch->fp,
		.max_nodes = MAX_WALKED_FRAMES,
		.next = BEE_LOADS(0),
		.nr_objects = 1,
		.objects = { BEE_LOADS(BEE_V8_SLOT_FUNCTION, shared) },
		.nr_node_fields = NR_NODE_WORDS - 1,
		.fields = { BEE_LOADS(BEE_V8_SLOT_FUNCTION), BEE_OBJECT(0),
			    BEE_OBJECT_LOADS(0, BEE_V8_SHARED_FLAGS),
			    BEE_OBJECT_LOADS(0, BEE_V8_SHARED_SCRIPT, BEE_V8_SCRIPT_ID) },
	};
}

void bee_v8_set_walks(struct bee_v8 *v8)
{
	struct bee_frame_walk walk = make_walk(v8);

	bee_runtime_set_walks(&v8->runtime, &walk, 1);
}

/* The C library keeps no frame pointers. A thread that waits there needs a root of its own. */
static void walk_from_exit_frame(struct bee_v8 *v8, struct bee_target_thread *thread)
{
	uint64_t *known_root = bee_thread_data(thread, &v8->runtime, sizeof(*known_root));
	struct bee_frame_walk walks[NR_WALKS] = { make_walk(v8), make_walk(v8) };
	struct bee_frame_walk *second = &walks[FROM_EXIT_FRAME];

	if (!v8->root_register || *known_root == v8->root_register)
		return;
	*known_root = v8->root_register;
	second->tag = FROM_EXIT_FRAME;
	second->base = BEE_WALK_FROM_ZERO;
	second->start = *known_root -
			(v8->runtime.arch->machine == EM_X86_64 ? X86_ROOT_BIAS : ARM64_ROOT_BIAS);
	second->root = BEE_LOADS(v8->version->exit_frame);
	bee_thread_set_walks(thread, &v8->runtime, walks, NR_WALKS);
}

/* 0 for one that has yet to be pushed. */
static uint64_t slot(struct naming *naming, struct frame *frame, int offset)
{
	uint64_t address = frame->fp + (uint64_t)(int64_t)offset, word = 0;

	if (address >= frame->native->sp && !bee_stack_word(naming->stack, address, &word))
		frame->is_uncopied = true;
	return word;
}

static const uint64_t *find_node(struct naming *naming, uint64_t fp)
{
	for (size_t i = 0; i < NR_WALKS; i++) {
		const struct bee_nodes *walked = naming->walked[i];

		for (size_t *next = &naming->next_node[i]; walked && *next < walked->nr_nodes;
		     ++*next) {
			const uint64_t *words = bee_node_words(walked, *next);

			if (words[ADDRESS] == fp)
				return words;
			if (words[ADDRESS] > fp)
				break;
		}
	}
	return NULL;
}

/*
 * For a function that was found after the stack was taken. A program that keeps evaluating code may
 * have put a new function just where an old one was, so such a one must also have been seen before.
 */
static const struct bee_routine *read_late(struct bee_v8 *v8, uint64_t shared)
{
	struct bee_v8_id id;
	const struct bee_routine *routine =
		bee_v8_identify(v8, shared, &id) ? bee_v8_routine(v8, &id) : NULL;

	if (routine && v8->time_ns && bee_v8_function_of(routine)->is_from_eval &&
	    bee_v8_function_of(routine)->read_ns > v8->time_ns)
		return NULL;
	return routine;
}

static uint64_t shared_of(struct bee_v8 *v8, uint64_t closure)
{
	if (!bee_v8_is(v8, closure, BEE_V8_FUNCTION_TYPE))
		return 0;
	return bee_v8_field(v8, closure, v8->constants[BEE_V8_FUNCTION_SHARED]);
}

static void find_by_closure(struct naming *naming, struct frame *frame, uint64_t closure)
{
	struct bee_v8 *v8 = naming->v8;
	const uint64_t *node = find_node(naming, frame->fp);

	if (node && node[CLOSURE] == closure && bee_v8_is_pointer(node[SHARED])) {
		const struct bee_v8_id id = { .shared = node[SHARED],
					      .number = node[FLAGS] >> 32,
					      .script_id = node[SCRIPT_ID] };

		frame->routine = bee_v8_routine(v8, &id);
	} else if (bee_v8_is_old(v8, closure)) {
		frame->routine = read_late(v8, shared_of(v8, closure));
	}
	naming->has_missed_walk |= !node && !naming->has_frames;
}

static bool has_bytecode(struct bee_v8 *v8, const struct bee_routine *routine, uint64_t bytecode)
{
	const struct bee_v8_function *function = bee_v8_function_of(routine);

	return bee_v8_is_pointer(bytecode) &&
	       (function->bytecode == bytecode ||
		bee_v8_bytecode_of(v8, function->id.shared) == bytecode);
}

static uint64_t owner_of_feedback(struct bee_v8 *v8, uint64_t feedback)
{
	return bee_v8_is(v8, feedback, BEE_V8_FEEDBACK_TYPE) ?
		       bee_v8_field(v8, feedback, FEEDBACK_SHARED) :
		       0;
}

/* Bytecode does not point to its function, so each that the frame hints at is tried. */
static const struct bee_routine *find_by_bytecode(struct naming *naming, struct frame *frame,
						  uint64_t bytecode)
{
	struct bee_v8 *v8 = naming->v8;
	uint64_t shared = bee_map_get(&v8->owners, bytecode);

	if (bee_v8_bytecode_of(v8, shared) != bytecode)
		shared = shared_of(v8, slot(naming, frame, BEE_V8_SLOT_FUNCTION));
	for (int i = 0; bee_v8_bytecode_of(v8, shared) != bytecode; i++) {
		if (i == 2)
			return NULL;
		shared = owner_of_feedback(v8, slot(naming, frame,
						    BEE_V8_SLOT_OFFSET - i * BEE_V8_WORD));
	}
	bee_v8_note_owner(v8, bytecode, shared);
	return read_late(v8, shared);
}

/* False if the code is not that of the frame's function, or cannot be shown to be. */
static bool name_compiled(struct naming *naming, struct frame *frame,
			  const struct bee_v8_code *code, uint64_t pc)
{
	struct bee_v8 *v8 = naming->v8;
	const struct bee_routine *routine = frame->routine;

	if (code->kind == BEE_V8_BASELINE && !frame->routine) {
		if (slot(naming, frame, BEE_V8_SLOT_BYTECODE) == code->data || frame->is_uncopied)
			routine = find_by_bytecode(naming, frame, code->data);
	} else if (code->kind == BEE_V8_OPTIMISED && !frame->routine) {
		uint64_t owner = bee_v8_code_owner(v8, code);

		if (!(frame->native->runtime_frame & BEE_V8_MAY_LACK_FRAME) ||
		    owner == shared_of(v8, slot(naming, frame, BEE_V8_SLOT_FUNCTION)))
			routine = read_late(v8, owner);
	}
	if (routine && code->kind >= BEE_V8_BASELINE)
		frame->nr_found = bee_v8_code_frames(v8, code, routine, pc, frame->found);
	return frame->nr_found;
}

/* The interpreter keeps its offset in a register, and writes it to the frame only before a call. */
static int64_t bytecode_offset(const struct naming *naming, uint64_t bytecode, uint64_t saved)
{
	const struct bee_user_state *copy = naming->stack->copy;
	const uint32_t *constants = naming->v8->constants;
	uint32_t array = constants[BEE_V8_BYTECODE_REGISTER] % BEE_MAX_REGS;
	uint32_t offset = constants[BEE_V8_OFFSET_REGISTER] % BEE_MAX_REGS;
	int64_t tagged = bee_v8_smi(saved);

	if (!naming->has_frames &&
	    naming->stack->native->frames->runtime_frame & BEE_V8_FRAMELESS &&
	    copy->valid_regs >> array & copy->valid_regs >> offset & 1 &&
	    copy->regs[array] == bytecode && copy->regs[offset] <= INT32_MAX)
		tagged = (int64_t)copy->regs[offset];
	return tagged + 1 - constants[BEE_V8_BYTECODE_HEADER];
}

static bool seems_interpreted(struct naming *naming, struct frame *frame)
{
	uint64_t offset = slot(naming, frame, BEE_V8_SLOT_OFFSET);

	return bee_v8_is_pointer(slot(naming, frame, BEE_V8_SLOT_BYTECODE)) &&
	       bee_v8_is_smi(offset) &&
	       bee_v8_smi(offset) + (int64_t)2 >= naming->v8->constants[BEE_V8_BYTECODE_HEADER];
}

static bool name_interpreted(struct naming *naming, struct frame *frame)
{
	struct bee_v8 *v8 = naming->v8;

	if (!seems_interpreted(naming, frame))
		return false;

	uint64_t bytecode = slot(naming, frame, BEE_V8_SLOT_BYTECODE);
	int64_t offset = bytecode_offset(naming, bytecode, slot(naming, frame, BEE_V8_SLOT_OFFSET));
	const struct bee_routine *routine = frame->routine ?:
						    find_by_bytecode(naming, frame, bytecode);

	if (!routine || !has_bytecode(v8, routine, bytecode))
		return false;
	frame->found[frame->nr_found++] =
		(struct bee_runtime_frame){ .routine = routine,
					    .line = bee_v8_line_of_bytecode(v8, routine, offset) };
	return true;
}

/* A builtin with no frame of its own may have been called from the compiled code of this one. */
static bool name_by_return_address(struct naming *naming, struct frame *frame)
{
	const struct bee_user_state *copy = naming->stack->copy;
	const struct bee_arch *arch = naming->v8->runtime.arch;
	uint64_t pc = copy->regs[arch->return_reg];
	struct bee_v8_code code;

	if (!frame->routine || !bee_v8_function_of(frame->routine)->script ||
	    (arch->return_reg == arch->pc &&
	     !bee_stack_word(naming->stack, frame->native->sp, &pc)))
		return false;
	/* Only a call that has been seen before: any other word would start a long search. */
	return bee_v8_code_at(naming->v8, pc - 1, pc - 1, &code) &&
	       name_compiled(naming, frame, &code, pc - 1);
}

/* A builtin with no name, such as the one that resumes an async function, is left out. */
static void add_found(struct naming *naming, const struct frame *frame)
{
	for (const struct bee_runtime_frame *found = frame->found;
	     found < frame->found + frame->nr_found; found++) {
		if (!found->routine || *found->routine->function)
			bee_splice_add(naming->stack, frame->index, *found);
		if (found->routine && *found->routine->source && !found->line)
			bee_splice_lack(naming->stack, BEE_RUNTIME_LACKS_SOURCE);
	}
	naming->has_frames |= frame->nr_found;
}

static bool find_code(struct naming *naming, const struct bee_user_frame *native,
		      struct bee_v8_code *out)
{
	return bee_v8_code_at(naming->v8, native->address, native->code->start, out);
}

/* It is making its frame or has removed it, so only its code tells who it is. */
static void add_leaf(struct naming *naming)
{
	struct frame frame = { .native = naming->leaf,
			       .index = (size_t)(naming->leaf - naming->stack->native->frames) };
	struct bee_v8_code code;

	if (find_code(naming, naming->leaf, &code) && code.kind == BEE_V8_OPTIMISED &&
	    name_compiled(naming, &frame, &code, naming->leaf->address))
		add_found(naming, &frame);
}

/* Gives a JavaScript frame its functions. @code is what lies at its pc, if that is compiled. */
static void name_function(struct naming *naming, struct frame *frame,
			  const struct bee_v8_code *code)
{
	uint32_t flags = frame->native->runtime_frame;
	uint64_t closure = slot(naming, frame, BEE_V8_SLOT_FUNCTION);
	bool is_builtin = flags & BEE_V8_IN_BUILTINS, is_exact;

	if (bee_v8_is_pointer(closure))
		find_by_closure(naming, frame, closure);
	if (!is_builtin)
		is_exact = code && name_compiled(naming, frame, code, frame->native->address);
	else
		is_exact = (!frame->index && name_by_return_address(naming, frame)) ||
			   name_interpreted(naming, frame) ||
			   (frame->routine && !bee_v8_function_of(frame->routine)->script);
	if (is_exact && naming->leaf)
		add_leaf(naming);
	naming->leaf = NULL;
	if (!frame->nr_found && !frame->routine) {
		/* Half made, or a builtin's own. */
		if (!bee_v8_is_pointer(closure) && !frame->is_uncopied)
			return;
		if (is_builtin && frame->index && !seems_interpreted(naming, frame))
			return;
	}
	if (!frame->nr_found)
		frame->found[frame->nr_found++] =
			(struct bee_runtime_frame){ .routine = frame->routine };
}

static void add_regexp(struct naming *naming, size_t index)
{
	const struct bee_routine *routine =
		bee_routine_named(naming->stack->target, "<regular expression>", NULL);

	bee_splice_add(naming->stack, index, (struct bee_runtime_frame){ .routine = routine });
	bee_splice_drop(naming->stack, index);
	naming->has_frames = true;
}

static void fold_callers(struct naming *naming, size_t entry)
{
	const struct bee_unwound *native = naming->stack->native;

	for (size_t i = entry + 1; i <= entry + NR_CALLING_FRAMES && i < native->nr_frames; i++)
		if (bee_runtime_holds(&naming->v8->runtime, native->frames[i].address))
			bee_splice_fold(naming->stack, i);
}

static void begin_frame(const struct naming *naming, size_t index, struct frame *frame)
{
	const struct bee_user_frame *native = &naming->stack->native->frames[index];

	frame->native = native;
	frame->index = index;
	frame->fp = native->sp +
		    (uint64_t)(native->runtime_frame >> BEE_V8_FRAME_WORDS_SHIFT) * BEE_V8_WORD;
	frame->is_uncopied = false;
	frame->routine = NULL;
	frame->nr_found = 0;
}

static bool is_generated(const struct bee_user_frame *native)
{
	return native->code->is_anonymous && !(native->runtime_frame & BEE_V8_IN_BUILTINS);
}

/* Frames with one key lead to much the same objects. This adds nothing to a memo. */
static uint64_t key_of(struct naming *naming, size_t index, uint64_t *closure)
{
	struct bee_unwind_trail *trail = naming->stack->trail;
	struct frame frame;

	naming->stack->trail = NULL;
	begin_frame(naming, index, &frame);

	uint64_t key = frame.native->address;

	*closure = slot(naming, &frame, BEE_V8_SLOT_FUNCTION);
	if (!is_generated(frame.native))
		key = seems_interpreted(naming, &frame) ?
			      slot(naming, &frame, BEE_V8_SLOT_BYTECODE) :
			      *closure;
	else if (!index)
		key = bee_v8_stretch_of(key);
	naming->stack->trail = trail;
	return key;
}

static bool may_be_v8s(const struct bee_user_frame *native)
{
	return native->runtime_frame || native->code->is_anonymous;
}

static void prefetch(struct naming *naming)
{
	struct bee_runtime_stack *stack = naming->stack;
	size_t nr_walked = naming->walked[FROM_FRAME_POINTER] ? MAX_WALKED_FRAMES : 0;
	uint64_t closure;

	for (size_t i = 0; i < stack->native->nr_frames; i++) {
		if (!may_be_v8s(&stack->native->frames[i]))
			continue;
		bee_prefetch_footprint(stack->target, key_of(naming, i, &closure));
		if (i >= nr_walked && bee_v8_is_pointer(closure))
			bee_prefetch_word(stack->target, bee_v8_chunk_flags(naming->v8, closure));
	}
	bee_prefetch_now(stack->target);
}

/* False if the stack must be cut here. */
static bool name_frame(struct naming *naming, size_t index)
{
	const struct bee_user_frame *native = &naming->stack->native->frames[index];
	uint32_t flags = native->runtime_frame;
	struct frame frame;
	struct bee_v8_code code;
	uint64_t closure;

	begin_frame(naming, index, &frame);
	bee_prefetch_turn_to(naming->stack->target, key_of(naming, index, &closure));

	uint64_t marker = slot(naming, &frame, BEE_V8_SLOT_MARKER);

	if (is_generated(native) && bee_v8_is_marker(naming->v8, marker, BEE_V8_WASM_FRAME))
		return true;

	bool has_code = is_generated(native) && find_code(naming, native, &code);
	bool is_function = has_code && code.kind >= BEE_V8_BASELINE;

	if (has_code && code.kind == BEE_V8_REGEXP) {
		add_regexp(naming, index);
		return true;
	}
	if (bee_v8_is_pointer(marker) || (flags && frame.is_uncopied))
		name_function(naming, &frame, has_code ? &code : NULL);
	else if (is_function && !index && flags)
		naming->leaf = native;
	if (frame.is_uncopied && (!frame.nr_found || !frame.found->routine))
		return false;
	add_found(naming, &frame);
	if (is_generated(native) && (frame.nr_found || is_function))
		bee_splice_drop(naming->stack, index);
	else if (flags & BEE_V8_IN_BUILTINS || has_code || marker)
		bee_splice_fold(naming->stack, index);
	if (flags & BEE_V8_IS_ENTRY)
		fold_callers(naming, index);
	return true;
}

void bee_v8_splice(struct bee_v8 *v8, struct bee_runtime_stack *stack)
{
	struct naming naming = { .v8 = v8, .stack = stack };

	for (uint32_t tag = 0; tag < NR_WALKS; tag++)
		naming.walked[tag] = bee_stack_nodes(stack, tag, 0, NR_NODE_WORDS - 1);
	prefetch(&naming);
	for (size_t i = 0; i < stack->native->nr_frames; i++) {
		if (may_be_v8s(&stack->native->frames[i]) && !name_frame(&naming, i)) {
			bee_splice_cut_copy(stack);
			break;
		}
	}
	bee_prefetch_turn_to(stack->target, 0);
	if (naming.has_missed_walk && stack->nr_walked && !stack->native->frames->runtime_frame)
		walk_from_exit_frame(v8, stack->thread);
}
