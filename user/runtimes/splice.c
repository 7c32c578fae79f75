// SPDX-License-Identifier: GPL-2.0-or-later
/* Has each runtime of a process put its frames among the native ones of a stack. */
#include "runtimes/state.h"
#include "unwind/walk.h"

/* With the native ones, this must leave a stack that a capture can hold. */
#define MAX_ADDED_FRAMES BEE_MAX_FRAMES

const struct bee_nodes *bee_stack_nodes(const struct bee_runtime_stack *stack, uint32_t tag,
					size_t nr_root_fields, size_t nr_node_fields)
{
	for (const struct bee_nodes *walked = stack->walked;
	     walked < stack->walked + stack->nr_walked; walked++)
		if (walked->tag == tag && walked->nr_root_words == 1 + nr_root_fields &&
		    walked->nr_node_words == 1 + nr_node_fields)
			return walked;
	return NULL;
}

bool bee_stack_word(struct bee_runtime_stack *stack, uint64_t address, uint64_t *out)
{
	size_t size = stack->target->word_bytes;

	for (size_t i = 0; i < stack->copy->nr_pieces; i++) {
		const struct bee_memory *piece = &stack->copy->pieces[i];

		if (!bee_memory_holds(piece, address, size))
			continue;
		*out = 0;
		memcpy(out, piece->bytes + (address - piece->address), size);
		if (stack->trail)
			bee_trail_add(stack->trail, address, *out);
		return true;
	}
	return false;
}

void bee_stack_forbid_memo(struct bee_runtime_stack *stack)
{
	if (stack->trail)
		stack->trail->is_complete = false;
}

static void unwind_again(const struct bee_runtime_stack *stack)
{
	struct bee_runtimes *all = stack->target->all;
	struct bee_user_state state = *stack->copy;
	const struct bee_code *code;
	size_t nr_code = all->host->code(all->host, stack->target->process, &code);

	if (!all->unwound_again) {
		all->unwound_again = bee_new(struct bee_unwound);
		all->registers = bee_alloc(BEE_MAX_FRAMES_WITH_REGISTERS, sizeof(*all->registers));
		all->unwound_again->registers = all->registers;
	}
	state.walker = stack->target->walker;
	bee_unwind(all->host->unwinder, &state, code, nr_code, NULL, all->unwound_again);
	all->has_registers = true;
}

bool bee_stack_register(struct bee_runtime_stack *stack, size_t native, unsigned int reg,
			uint64_t *out)
{
	struct bee_runtimes *all = stack->target->all;

	if (!all->has_registers)
		unwind_again(stack);
	if (native >= BEE_MIN(all->unwound_again->nr_frames, BEE_MAX_FRAMES_WITH_REGISTERS) ||
	    reg >= BEE_MAX_REGS || !(all->registers[native].valid >> reg & 1))
		return false;
	*out = all->registers[native].values[reg];
	return true;
}

size_t bee_stack_frame_holding(const struct bee_runtime_stack *stack, uint64_t address)
{
	const struct bee_unwound *native = stack->native;

	for (size_t i = 0; i + 1 < native->nr_frames; i++)
		if (address >= native->frames[i].sp && address < native->frames[i + 1].sp)
			return i;
	return native->nr_frames;
}

/* A runtime has at most one lack in a stack: the last, unless that is the least of all. */
void bee_splice_lack(struct bee_runtime_stack *stack, enum bee_runtime_lack lack)
{
	struct bee_splice *splice = &stack->target->all->splice;
	const char *version = stack->runtime->version;

	if (stack->runtime->ops->needs_walks &&
	    (lack == BEE_RUNTIME_LACKS_NAME || lack == BEE_RUNTIME_LACKS_SOURCE))
		bee_runtimes_note_novelty(stack->target->all, stack->runtime, true);
	if (splice->nr_lacks && splice->lacks[splice->nr_lacks - 1].version == version) {
		if (lack == BEE_RUNTIME_LACKS_SOURCE)
			return;
		splice->nr_lacks--;
	}
	splice->lacks[splice->nr_lacks++] = (struct bee_lacking){
		.language = stack->runtime->ops->language, .lack = lack, .version = version
	};
}

void bee_splice_add(struct bee_runtime_stack *stack, size_t native, struct bee_runtime_frame frame)
{
	struct bee_splice *splice = &stack->target->all->splice;

	if (splice->frames.len >= MAX_ADDED_FRAMES) {
		bee_splice_cut(stack);
		return;
	}
	if (!frame.routine)
		bee_splice_lack(stack, BEE_RUNTIME_LACKS_NAME);
	bee_vec_push(&splice->frames,
		     { .frame = frame,
		       .language = stack->runtime->ops->language,
		       .native = (uint32_t)BEE_MIN(native, stack->native->nr_frames),
		       .order = (uint32_t)splice->frames.len });
}

static void set_fate(struct bee_runtime_stack *stack, size_t native, enum bee_fate fate)
{
	uint8_t *fates = stack->target->all->splice.fates;

	if (native < stack->native->nr_frames)
		fates[native] = (uint8_t)BEE_MAX(fates[native], fate);
}

void bee_splice_fold(struct bee_runtime_stack *stack, size_t native)
{
	set_fate(stack, native, BEE_FATE_FOLDED);
}

void bee_splice_drop(struct bee_runtime_stack *stack, size_t native)
{
	set_fate(stack, native, BEE_FATE_DROPPED);
}

size_t bee_splice_replace(struct bee_runtime_stack *stack, size_t native,
			  const struct bee_replacement *all, size_t count)
{
	struct bee_splice *splice = &stack->target->all->splice;
	const struct bee_user_frame *first = stack->native->frames + native, *frame = first;
	const struct bee_user_frame *end = stack->native->frames + stack->native->nr_frames;

	splice->replacements = all;
	splice->replacing_language = stack->runtime->ops->language;
	for (; frame < end && frame->runtime_frame < count; frame++) {
		if (all[frame->runtime_frame].frame.routine)
			continue;
		if (!frame->runtime_frame)
			break;
		bee_splice_lack(stack, BEE_RUNTIME_LACKS_NAME);
	}
	memset(splice->fates + native, BEE_FATE_REPLACED, (size_t)(frame - first));
	return native + (size_t)(frame - first);
}

void bee_splice_fold_image(struct bee_runtime_stack *stack)
{
	for (size_t i = 0; i + !bee_stop_lacks_root(stack->native->stop) < stack->native->nr_frames;
	     i++)
		if (bee_runtime_holds(stack->runtime, stack->native->frames[i].address))
			bee_splice_fold(stack, i);
}

void bee_splice_cut(struct bee_runtime_stack *stack)
{
	stack->target->all->has_cut = true;
}

void bee_splice_cut_copy(struct bee_runtime_stack *stack)
{
	struct bee_runtimes *all = stack->target->all;

	all->splice.cut = stack->copy->when_missing;
	bee_stack_forbid_memo(stack);
	if (all->splice.frames.len > all->own_frames)
		bee_splice_cut(stack);
	else
		bee_splice_lack(stack, all->splice.cut == BEE_STOP_SHED ? BEE_RUNTIME_LACKS_ROOM :
									  BEE_RUNTIME_LACKS_START);
}

void bee_splice_root(struct bee_runtime_stack *stack)
{
	stack->target->all->splice.is_rooted = bee_stop_lacks_root(stack->native->stop);
}

void bee_splice_give_up(struct bee_runtime_stack *stack, enum bee_runtime_lack why)
{
	struct bee_runtimes *all = stack->target->all;

	all->splice.frames.len = all->own_frames;
	all->has_cut = false;
	memcpy(all->splice.fates, all->earlier_fates, stack->native->nr_frames);
	bee_splice_lack(stack, why);
}

static bool leads_through(const struct bee_runtime_stack *stack)
{
	for (size_t i = 0; i < stack->native->nr_frames; i++)
		if (bee_runtime_holds(stack->runtime, stack->native->frames[i].address))
			return true;
	return false;
}

/* Why the runtime cannot be asked at all, or BEE_NR_RUNTIME_LACKS. */
static enum bee_runtime_lack find_obstacle(const struct bee_runtime_stack *stack)
{
	const struct bee_target *target = stack->target;

	if (stack->runtime->readiness == BEE_RUNTIME_UNSUPPORTED)
		return BEE_RUNTIME_LACKS_VERSION;
	if (stack->runtime->ops->needs_walks && !target->all->source)
		return BEE_RUNTIME_LACKS_MODULE;
	if (stack->runtime->readiness == BEE_RUNTIME_STARTING)
		return target->is_forbidden ? BEE_RUNTIME_LACKS_PERMISSION :
					      BEE_RUNTIME_LACKS_START;
	return BEE_NR_RUNTIME_LACKS;
}

/* Why the stack has no words, though it should; or BEE_NR_RUNTIME_LACKS. */
static enum bee_runtime_lack find_missing_walk(const struct bee_runtime_stack *stack, size_t slot)
{
	if (stack->nr_walked)
		return stack->walked[0].end == BEE_WALK_NO_ROOM ? BEE_RUNTIME_LACKS_ROOM :
								  BEE_NR_RUNTIME_LACKS;
	if (!stack->runtime->nr_walks && !stack->thread->parts[slot].nr_walks)
		return BEE_NR_RUNTIME_LACKS;
	return bee_walks_id(stack->thread) ? BEE_RUNTIME_LACKS_START : BEE_RUNTIME_LACKS_SET;
}

static void cut_after_last_frame(struct bee_runtime_stack *stack)
{
	struct bee_runtimes *all = stack->target->all;
	struct bee_splice *splice = &all->splice;

	if (splice->frames.len == all->own_frames) {
		bee_splice_give_up(stack, BEE_RUNTIME_LACKS_PLACE);
		return;
	}
	splice->is_cut = true;
	splice->nr_native =
		BEE_MIN(splice->nr_native, splice->frames.at[splice->frames.len - 1].native);
}

bool bee_has_walkers_frames(const struct bee_unwound *unwound)
{
	for (size_t i = 0; i < unwound->nr_frames; i++)
		if (unwound->frames[i].runtime_frame)
			return true;
	return false;
}

/* Each walker has ids of its own for frames, which would mean something else to another. */
static bool has_others_frames(const struct bee_runtime_stack *stack)
{
	const struct bee_target *target = stack->target;

	return stack->runtime->ops->begin_walk && target->walker &&
	       stack->runtime != target->walking && bee_has_walkers_frames(stack->native);
}

static void ask_runtime(struct bee_runtime_stack *stack, size_t slot)
{
	struct bee_runtimes *all = stack->target->all;
	struct bee_runtime *runtime = stack->target->runtimes[slot];
	enum bee_runtime_lack lack = find_obstacle(stack);

	if (lack == BEE_NR_RUNTIME_LACKS) {
		lack = find_missing_walk(stack, slot);
		all->own_frames = all->splice.frames.len;
		all->has_cut = false;
		memcpy(all->earlier_fates, all->splice.fates, stack->native->nr_frames);
		if (runtime->ops->splice && !has_others_frames(stack))
			runtime->ops->splice(runtime, stack);
		if (all->has_cut)
			cut_after_last_frame(stack);
		if (all->splice.frames.len > all->own_frames)
			return;
	}
	if (lack != BEE_NR_RUNTIME_LACKS && leads_through(stack))
		bee_splice_lack(stack, lack);
}

static void pick_walked(struct bee_runtime_stack *stack, size_t slot, const struct bee_nodes *all,
			size_t count)
{
	uint32_t owner = BEE_TAG_OWNER(slot, stack->runtime->ops->language);

	stack->nr_walked = 0;
	for (size_t i = 0; i < count; i++) {
		if (all[i].tag >> BEE_TAG_OWNER_SHIFT != owner)
			continue;
		stack->walked[stack->nr_walked] = all[i];
		stack->walked[stack->nr_walked++].tag = (uint16_t)all[i].tag;
	}
}

static int compare_frames(const void *left, const void *right)
{
	const struct bee_spliced_frame *a = left, *b = right;

	return BEE_COMPARE(a->native, b->native) ?: BEE_COMPARE(a->order, b->order);
}

/* Puts the frames in order, and leaves out those beyond a cut, or beyond the most that a stack holds. */
static void settle(struct bee_splice *splice)
{
	for (size_t i = 1; i < splice->frames.len; i++) {
		if (splice->frames.at[i].native < splice->frames.at[i - 1].native) {
			bee_vec_sort(&splice->frames, compare_frames);
			break;
		}
	}
	while (splice->frames.len) {
		size_t last = splice->frames.at[splice->frames.len - 1].native;

		if (last > splice->nr_native) {
			splice->frames.len--;
		} else if (splice->frames.len + splice->nr_native > BEE_MAX_FRAMES) {
			splice->is_cut = true;
			--*(last == splice->nr_native ? &splice->frames.len : &splice->nr_native);
		} else {
			break;
		}
	}
}

const struct bee_splice *bee_target_splice(struct bee_target *target,
					   const struct bee_splice_input *input)
{
	struct bee_runtimes *all = target->all;
	struct bee_splice *splice = &all->splice;
	struct bee_nodes walked[BEE_MAX_WALKS];
	uint32_t set_id;
	size_t nr_walked = bee_walks_parse(input->words, walked, &set_id);
	struct bee_runtime_stack stack = { .target = target,
					   .copy = input->copy,
					   .native = input->native,
					   .trail = input->trail };

	bee_routines_trim(&all->routines);
	stack.thread = bee_target_meet(target, input->tid);
	splice->frames.len = splice->nr_lacks = 0;
	splice->replacements = NULL;
	splice->nr_native = input->native->nr_frames;
	splice->cut = BEE_STOP_DEPTH;
	splice->is_cut = splice->is_rooted = all->has_registers = false;
	memset(splice->fates, BEE_FATE_KEPT, splice->nr_native);
	for (size_t slot = 0; slot < target->nr_runtimes; slot++) {
		stack.runtime = target->runtimes[slot];
		pick_walked(&stack, slot, walked, nr_walked);
		ask_runtime(&stack, slot);
	}
	settle(splice);
	bee_walks_update(target, stack.thread);
	if (set_id != bee_walks_id(stack.thread))
		bee_walks_resend(target, stack.thread, input->time_ns);
	splice->thread_name = stack.thread->has_new_name ? stack.thread->name : NULL;
	stack.thread->has_new_name = false;
	return splice;
}

bool bee_target_learn(struct bee_target *target, const struct bee_splice_input *input)
{
	struct bee_target_thread *thread = bee_target_meet(target, input->tid);
	uint32_t set_id = bee_walks_id(thread);
	bool learns = false;

	for (size_t slot = 0; slot < target->nr_runtimes; slot++)
		learns |= target->runtimes[slot]->ops->learns_from_stacks;
	if (learns && bee_target_splice(target, input)->thread_name)
		thread->has_new_name = true;
	return bee_walks_id(thread) != set_id;
}

bool bee_target_has_told(struct bee_target *target, const struct bee_lacking *lacking,
			 uint32_t segment)
{
	if (lacking->lack < BEE_FIRST_LACK_OF_PROCESS)
		return false;
	for (size_t slot = 0; slot < target->nr_runtimes; slot++) {
		if (target->runtimes[slot]->version != lacking->version)
			continue;
		if (target->told_segments[slot] == segment)
			return true;
		target->told_segments[slot] = segment;
	}
	return false;
}
