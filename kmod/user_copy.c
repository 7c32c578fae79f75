// SPDX-License-Identifier: GPL-2.0-only
#include "user_copy.h"

/* A landmark further than this above the stack pointer belongs to some other stack. */
#define MAX_STACK_SPAN (256UL << 20)
#define MAX_CHAIN_STEPS 256
#define CHAIN_PIECE_BYTES (sizeof(struct bee_piece) + 2 * sizeof(u64))

static bool is_above(unsigned long landmark, unsigned long sp)
{
	return landmark >= sp && landmark - sp < MAX_STACK_SPAN;
}

/*
 * The first thread's frames all lie below its arguments. Thread libraries put a thread's control
 * block, which the thread pointer marks, just above its stack. 0 if neither is near.
 */
static unsigned long find_top(const struct bee_user_regs *user)
{
	unsigned long first = current->mm->start_stack, other = user->thread_pointer;

	if (is_above(other, user->sp) && (other < first || !is_above(first, user->sp)))
		return round_up(other, 8);
	return is_above(first, user->sp) ? round_up(first, 8) + 8 : 0;
}

static bool is_on_signal_stack(unsigned long sp)
{
	return sp > current->sas_ss_sp && sp - current->sas_ss_sp <= current->sas_ss_size;
}

void bee_copy_plan(const struct bee_user_regs *user, u32 limit_bytes, u32 context_bytes,
		   struct bee_copy_plan *plan)
{
	unsigned long bytes = round_down(min(limit_bytes, context_bytes), 8);
	unsigned long start = round_down(user->sp - user->red_zone_bytes, 8);
	bool is_alternate = is_on_signal_stack(user->sp);
	unsigned long top = is_alternate ? round_up(current->sas_ss_sp + current->sas_ss_size, 8) :
					   find_top(user);

	*plan = (struct bee_copy_plan){ .top = top ?: start + MAX_STACK_SPAN };
	plan->end = limit_bytes > context_bytes ? BEE_COPY_CONTEXT : BEE_COPY_LIMIT;
	if (top && top - start <= bytes && !is_alternate)
		plan->end = BEE_COPY_TOP;
	plan->windows[0] = (struct bee_window){ start, start + min(plan->top - start, bytes), top };
	if (is_alternate) {
		/* Where the signal struck is not known here, so take the top of the thread's own. */
		unsigned long spare = bytes - (plan->windows[0].end - start);

		top = round_up(thread_group_leader(current) ? current->mm->start_stack + 8 :
							      user->thread_pointer,
			       8);
		plan->windows[1] = (struct bee_window){ top - min(top, spare), top, true };
	} else {
		bytes = plan->windows[0].end - start;
	}
	/* At worst, each page of each window makes a piece. */
	plan->room_bytes = bytes + (bytes / PAGE_SIZE + 4) * sizeof(struct bee_piece);
	if (plan->end != BEE_COPY_TOP)
		plan->room_bytes += MAX_CHAIN_STEPS * CHAIN_PIECE_BYTES;
}

static struct bee_piece *begin_piece(struct bee_stack *stack, void *at, unsigned long address)
{
	struct bee_piece *piece = at;

	*piece = (struct bee_piece){ .address = address };
	stack->nr_pieces++;
	return piece;
}

/* A page at a time, since any of them may be swapped out or never have been touched. */
static void *copy_window(const struct bee_window *window, struct bee_stack *stack, void *at)
{
	unsigned long address = window->start, left = window->end - window->start, bytes;
	struct bee_piece *piece = NULL;

	for (; left; address += bytes, left -= bytes) {
		void *to = piece ? at : at + sizeof(*piece);

		bytes = min(left, PAGE_SIZE - offset_in_page(address));
		if (bee_arch_read_user(to, address, bytes)) {
			piece = piece ?: begin_piece(stack, at, address);
			piece->size_bytes += bytes;
			at = to + bytes;
		} else if (window->is_all_stack ||
			   (address == window->start && bytes < PAGE_SIZE)) {
			piece = NULL; /* The red zone, too, may lie in a page that is not there yet. */
		} else {
			stack->copy_end = BEE_COPY_FAULT;
			break;
		}
	}
	return at;
}

/* Beyond the copy, code that keeps frame pointers can still be unwound from its frame records. */
static void *copy_chain(const struct bee_user_regs *user, const struct bee_copy_plan *plan,
			struct bee_stack *stack, void *at)
{
	unsigned long fp = user->fp, floor = user->sp, bytes = 2 * user->word_bytes;
	unsigned int step;

	for (step = 0; step < MAX_CHAIN_STEPS; step++) {
		void *words = at + sizeof(struct bee_piece);

		if (fp < floor || fp >= plan->top || !IS_ALIGNED(fp, user->word_bytes) ||
		    !bee_arch_read_user(words, fp, bytes))
			break;
		if (fp + bytes > plan->windows[0].end) {
			begin_piece(stack, at, fp)->size_bytes = bytes;
			at = words + bytes;
		}
		floor = fp + bytes;
		fp = user->word_bytes == sizeof(u32) ? *(u32 *)words : *(unsigned long *)words;
	}
	return at;
}

u32 bee_copy_stack(const struct bee_user_regs *user, const struct bee_copy_plan *plan,
		   struct bee_stack *stack, void *out)
{
	void *at = out;

	stack->copy_end = plan->end;
	at = copy_window(&plan->windows[0], stack, at);
	at = copy_window(&plan->windows[1], stack, at);
	if (stack->copy_end == BEE_COPY_LIMIT || stack->copy_end == BEE_COPY_CONTEXT)
		at = copy_chain(user, plan, stack, at);
	return at - out;
}
