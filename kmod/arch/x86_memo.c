// SPDX-License-Identifier: GPL-2.0-only
/*
 * A return address decides how large its frame is, and so where the next one lies, unless the frame
 * is found through the frame pointer. So a walk repeats if the return addresses do, and the saved
 * frame pointers that it followed.
 *
 * System calls may start at a random depth, which the outermost such frame makes up for. Words
 * inside that frame are therefore placed from the probe's frame, and the rest from the stack's top.
 * That lets tasks share a memo, too.
 */
#include "arch/kernel_memo.h"

#include <linux/hash.h>
#include <linux/module.h>
#include <linux/vmalloc.h>
#include <asm/unwind.h>

#include "arch/x86_unwind.h"

#define WAYS 8
#define SETS (BEE_KERNEL_MEMOS / WAYS)
#define MAX_WORDS 40
/* A function pushes the registers that it saves first, and there are six. */
#define SAVED_REGS 6

enum anchor { ANCHOR_NONE, ANCHOR_FRAME, ANCHOR_TOP, NR_ANCHORS };

struct word {
	unsigned long value; /* from its anchor */
	s32 place; /* in bytes from its anchor */
	u8 place_anchor, value_anchor;
};

struct memo {
	u32 key;
	int modules_gone;
	/* From the probe's frame to the top: exactly this, or with a random depth at least this. */
	u32 depth_bytes;
	bool has_exact_depth;
	u8 nr_words; /* 0 while it is empty */
	u8 nr_plain; /* the first words: return addresses that are placed from the frame */
	struct word words[MAX_WORDS];
};

struct bee_kernel_memos {
	struct memo memos[SETS][WAYS];
	u8 next_way[SETS];
	struct memo draft; /* too large for the stack */
};

int bee_kernel_memos_allocate(struct bee_session *session, unsigned int cpu)
{
	struct bee_kernel_memos **memos = &per_cpu_ptr(session->cpus, cpu)->kernel_memos;

	/* It is zeroed before use. Pairs with the acquire in this_cpus_memos(). */
	if (session->config.memo_sets && !*memos)
		smp_store_release(memos, vzalloc(sizeof(**memos)));
	return !session->config.memo_sets || *memos ? 0 : -ENOMEM;
}

void bee_kernel_memos_free(struct bee_session *session)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		vfree(per_cpu_ptr(session->cpus, cpu)->kernel_memos);
}

/* Runs in process context. Other code, with other frames, may come to the module's addresses. */
static int on_module_change(struct notifier_block *block, unsigned long state, void *module)
{
	if (state == MODULE_STATE_GOING)
		atomic_inc(&container_of(block, struct bee_session, module_notifier)->modules_gone);
	return NOTIFY_DONE;
}

int bee_kernel_memos_start(struct bee_session *session)
{
	if (!session->config.memo_sets)
		return 0;
	session->module_notifier.notifier_call = on_module_change;
	return register_module_notifier(&session->module_notifier);
}

void bee_kernel_memos_stop(struct bee_session *session)
{
	if (session->module_notifier.notifier_call)
		unregister_module_notifier(&session->module_notifier);
}

static unsigned long stack_top(void)
{
	return (unsigned long)task_pt_regs(current);
}

static struct bee_kernel_memos *this_cpus_memos(const struct bee_session *session,
						const unsigned long *frame)
{
	if (stack_top() - (unsigned long)frame >= THREAD_SIZE)
		return NULL;
	/* Pairs with the release in bee_kernel_memos_allocate(). */
	return smp_load_acquire(&this_cpu_ptr(session->cpus)->kernel_memos);
}

/* Any guess will do, if it tends to tell stacks apart: the system call, or else the depth. */
static u32 make_key(const unsigned long *frame)
{
	unsigned long hint = current->flags & PF_KTHREAD ? stack_top() - (unsigned long)frame :
							   task_pt_regs(current)->orig_ax;

	return hash_32(frame[1] + hint * 16, 32);
}

static bool matches(const struct memo *memo, const unsigned long *anchors)
{
	unsigned long depth_bytes = anchors[ANCHOR_TOP] - anchors[ANCHOR_FRAME];
	const struct word *word = memo->words, *end = word + memo->nr_words;

	/* This also keeps every read inside the stack. */
	if (memo->has_exact_depth ? depth_bytes != memo->depth_bytes :
				    depth_bytes < memo->depth_bytes)
		return false;
	for (; word < memo->words + memo->nr_plain; word++)
		if (READ_ONCE_NOCHECK(*(unsigned long *)(anchors[ANCHOR_FRAME] + word->place)) !=
		    word->value)
			return false;
	for (; word < end; word++) {
		const unsigned long *place = (void *)(anchors[word->place_anchor] + word->place);

		if (READ_ONCE_NOCHECK(*place) != anchors[word->value_anchor] + word->value)
			return false;
	}
	return memo->nr_words;
}

u16 bee_kernel_memo_find(const struct bee_session *session, const unsigned long *frame)
{
	const unsigned long anchors[NR_ANCHORS] = { 0, (unsigned long)frame, stack_top() };
	const struct bee_kernel_memos *memos = this_cpus_memos(session, frame);
	u32 key = make_key(frame), set = key / (U32_MAX / SETS + 1), way;

	for (way = 0; memos && way < WAYS; way++) {
		const struct memo *memo = &memos->memos[set][way];

		if (memo->key == key && memo->modules_gone == atomic_read(&session->modules_gone) &&
		    matches(memo, anchors))
			return set * WAYS + way + 1;
	}
	return 0;
}

/* A draft's word has its place from the probe's frame, and a value that is as it was read. */
static bool pin(struct memo *draft, const unsigned long *frame, const unsigned long *place,
		bool is_stack_address)
{
	if (draft->nr_words == MAX_WORDS)
		return false;
	draft->words[draft->nr_words++] = (struct word){
		.value = READ_ONCE_NOCHECK(*place),
		.place = (place - frame) * sizeof(*place),
		.value_anchor = is_stack_address ? ANCHOR_FRAME : ANCHOR_NONE,
	};
	return true;
}

/* ORC does not tell who saved the frame pointer, so pin each place where a callee may have. */
static bool pin_frame_pointer(struct memo *draft, const unsigned long *frame, unsigned long bp)
{
	unsigned int i, below, nr_words = draft->nr_words;

	for (i = 0; i < nr_words; i++) {
		const unsigned long *returns = (const void *)frame + draft->words[i].place;

		if (draft->words[i].value_anchor != ANCHOR_NONE)
			continue;
		for (below = 1; below <= SAVED_REGS && returns - below >= frame; below++)
			if (READ_ONCE_NOCHECK(returns[-(int)below]) == bp &&
			    !pin(draft, frame, returns - below, true))
				return false;
	}
	return draft->nr_words > nr_words;
}

/* Such a function keeps its caller's stack pointer among the registers that it saves. */
static bool is_realigned(unsigned long sp, unsigned long bp, unsigned long caller_sp)
{
	const unsigned long *saved = (unsigned long *)bp - SAVED_REGS;

	for (; saved < (unsigned long *)bp; saved++)
		if (saved >= (unsigned long *)sp && READ_ONCE_NOCHECK(*saved) == caller_sp)
			return true;
	return false;
}

/*
 * Gives the outermost frame pointer that was followed, or the top; 0 if there can be no memo. Either
 * way, @state is left at the first frame that @found lacks.
 */
static unsigned long pin_frames(struct memo *draft, const unsigned long *frame,
				struct unwind_state *state, struct bee_walk *found)
{
	unsigned long followed = stack_top(), bp, sp;

	while (!unwind_done(state) && !state->regs) {
		const unsigned long *returns = (unsigned long *)state->sp - 1;

		/* Where the two differ, a tracer has put its trampoline on the stack. */
		if (state->sp > stack_top() || READ_ONCE_NOCHECK(*returns) != state->ip ||
		    !unwind_get_return_address(state) || !pin(draft, frame, returns, false))
			return 0;
		bee_walk_add(found, state->ip);
		bp = state->bp;
		sp = state->sp;
		unwind_next_frame(state);
		if (unwind_done(state) || state->regs || bp < sp || bp >= state->sp)
			continue;
		if (state->sp == bp + 2 * sizeof(long)) {
			if (!pin_frame_pointer(draft, frame, bp))
				return 0;
			followed = bp;
		} else if (is_realigned(sp, bp, state->sp)) {
			return 0;
		}
	}
	/* Saved kernel registers, as of a fault in a system call, could all decide the rest. */
	if (state->regs ? state->regs != task_pt_regs(current) : unwind_error(state))
		return 0;
	return followed;
}

/* Turns the draft's addresses into distances from the anchor that is right for each. */
static void settle(struct memo *draft, unsigned long frame, unsigned long followed)
{
	const unsigned long anchors[NR_ANCHORS] = { 0, frame, stack_top() };
	struct word *word;

	draft->has_exact_depth = followed == stack_top();
	draft->depth_bytes = draft->nr_plain = 0;
	for (word = draft->words; word < draft->words + draft->nr_words; word++) {
		unsigned long place = frame + word->place;

		word->place_anchor = place >= followed ? ANCHOR_TOP : ANCHOR_FRAME;
		word->place = place - anchors[word->place_anchor];
		if (word->value_anchor != ANCHOR_NONE && word->value >= followed)
			word->value_anchor = ANCHOR_TOP;
		word->value -= anchors[word->value_anchor];
		draft->depth_bytes = max_t(u32, draft->depth_bytes, abs(word->place));
		if (word->place_anchor == ANCHOR_FRAME && word->value_anchor == ANCHOR_NONE) {
			swap(*word, draft->words[draft->nr_plain]);
			draft->nr_plain++;
		}
	}
	if (draft->has_exact_depth)
		draft->depth_bytes = stack_top() - frame;
}

/* Gives the id of the draft's new place. */
static u16 keep_draft(struct bee_kernel_memos *memos)
{
	u32 set = memos->draft.key / (U32_MAX / SETS + 1), way = memos->next_way[set]++ % WAYS;

	memos->memos[set][way] = memos->draft;
	return set * WAYS + way + 1;
}

bool bee_kernel_memo_learn(const struct bee_session *session, const unsigned long *frame,
			   struct bee_stack *stack)
{
	struct bee_kernel_memos *memos = this_cpus_memos(session, frame);
	struct bee_walk found = { .frames = (u64 *)(stack + 1), .max = BEE_MAX_KERNEL_FRAMES };
	struct unwind_state state;
	unsigned long followed;

	BUILD_BUG_ON(MAX_WORDS >= BEE_MAX_KERNEL_FRAMES);
	if (!memos)
		return false;
	memos->draft.key = make_key(frame);
	memos->draft.modules_gone = atomic_read(&session->modules_gone);
	memos->draft.nr_words = 0;
	unwind_start(&state, current, NULL, NULL);
	while (!unwind_done(&state) && state.sp < (unsigned long)(frame + 2))
		unwind_next_frame(&state);
	followed = state.sp == (unsigned long)(frame + 2) ?
			   pin_frames(&memos->draft, frame, &state, &found) :
			   0;
	if (!found.count)
		return false;
	if (followed) {
		settle(&memos->draft, (unsigned long)frame, followed);
		stack->kernel_memo = keep_draft(memos);
		stack->flags = BEE_STACK_KERNEL_DEFINES;
	} else if (!bee_unwind_rest(&state, &found) || found.count == found.max) {
		stack->flags = BEE_STACK_KERNEL_CUT;
	}
	stack->nr_kernel_frames = found.count;
	return true;
}
