// SPDX-License-Identifier: GPL-2.0-only
/*
 * A missing page may be an untouched part of a large frame, or the guard at the end of a fibre's
 * stack, and page tables do not tell which. So reads step over one only inside a stack whose extent
 * is known. Elsewhere they keep to the unbroken run of pages that they start in.
 */
#include "user_copy.h"

#include "thread_stack.h"

#define MAX_CHAIN_STEPS 256
#define CODE_BYTES 512
#define CODE_BYTES_BEFORE_PC 128
#define CHAIN_PIECE_BYTES (sizeof(struct bee_piece) + 2 * sizeof(u64))

static bool is_ram(unsigned long address)
{
	return address < TASK_SIZE && bee_arch_is_ram(address);
}

/* Checks the pages from *@checked up to @end, and moves it past those that are RAM. */
static bool extend_run(unsigned long *checked, unsigned long end)
{
	while (*checked < end && is_ram(*checked))
		*checked = (*checked & PAGE_MASK) + PAGE_SIZE;
	return *checked >= end;
}

bool bee_read_user(void *to, unsigned long address, unsigned long bytes)
{
	unsigned long checked = address;

	return address + bytes >= address && extend_run(&checked, address + bytes) &&
	       bee_arch_read_user(to, address, bytes);
}

bool bee_stack_spans(const struct bee_user_regs *user, unsigned long start, unsigned long end)
{
	struct bee_thread_stack own = bee_thread_stack(user);

	return (bee_thread_stack_holds(own, start) && end <= own.top) || extend_run(&start, end);
}

static bool is_on_signal_stack(unsigned long sp)
{
	return sp > current->sas_ss_sp && sp - current->sas_ss_sp <= current->sas_ss_size;
}

static struct bee_window top_of(struct bee_thread_stack own, unsigned long bytes)
{
	return (struct bee_window){ .start = own.top -
					     round_down(min(own.top - own.bottom, bytes), 8),
				    .end = own.top,
				    .is_all_stack = own.bottom };
}

static unsigned long size_of(const struct bee_window *window)
{
	return window->end - window->start;
}

void bee_copy_plan_other(unsigned long path_end, struct bee_copy_plan *plan)
{
	unsigned long sp;

	if (!path_end || !IS_ALIGNED(path_end, 8) || !bee_read_user(&sp, path_end, sizeof(sp)) ||
	    !sp)
		return;
	plan->others[plan->nr_others].path_end = path_end;
	plan->others[plan->nr_others++].sp = round_down(sp, 8);
}

void bee_copy_plan(const struct bee_user_regs *user, u32 limit_bytes, u32 context_bytes,
		   struct bee_copy_plan *plan)
{
	unsigned long bytes =
		round_down(min(limit_bytes, context_bytes) / (1 + plan->nr_others), 8);
	unsigned long start = round_down(user->sp - user->red_zone_bytes, 8);
	struct bee_thread_stack own = bee_thread_stack(user);
	bool is_own = bee_thread_stack_holds(own, user->sp);

	plan->share_bytes = bytes;
	plan->inner = (struct bee_window){ .start = start, .end = start + bytes };
	plan->end = plan->end_at_limit = limit_bytes > context_bytes ? BEE_COPY_CONTEXT :
								       BEE_COPY_LIMIT;
	if (is_on_signal_stack(user->sp)) {
		plan->known_top = round_up(current->sas_ss_sp + current->sas_ss_size, 8);
		plan->inner.end = start + min(plan->known_top - start, bytes);
		/* Where the signal struck is not known here, so take the top of the thread's own. */
		plan->outer = top_of(own, bytes - size_of(&plan->inner));
	} else if (is_own || (!own.bottom && bee_may_be_stack_top(own.top, user->sp))) {
		plan->known_top = is_own ? own.top : 0;
		if (own.top - start <= bytes) {
			bytes = own.top - start;
			plan->inner.end = own.top;
			plan->outer = top_of(own, is_own ? 0 : bytes);
			plan->end = BEE_COPY_TOP;
		} else {
			/* If one large frame is to blame, its callers are all near the top. */
			plan->outer = top_of(own, bytes / 2);
			plan->inner.end -= size_of(&plan->outer);
		}
	}
	plan->inner.is_all_stack = plan->known_top;
	/* At worst, each page of each window makes a piece. */
	plan->room_bytes = bytes + (bytes / PAGE_SIZE + 4) * sizeof(struct bee_piece);
	if (plan->end != BEE_COPY_TOP)
		plan->room_bytes += MAX_CHAIN_STEPS * CHAIN_PIECE_BYTES;
	plan->room_bytes += CODE_BYTES + sizeof(struct bee_piece) +
			    plan->nr_others * (BEE_PATH_END_BYTES + plan->share_bytes +
					       2 * sizeof(struct bee_piece));
}

/* The pieces of one record, as they are written. */
struct pieces {
	struct bee_stack *stack;
	void *at;
};

static struct bee_piece *begin_piece(struct pieces *pieces, unsigned long address)
{
	struct bee_piece *piece = pieces->at;

	*piece = (struct bee_piece){ .address = address };
	pieces->stack->nr_pieces++;
	return piece;
}

/* A page at a time, since any may be swapped out or untouched. Gives the address that it reached. */
static unsigned long copy_window(const struct bee_window *window, unsigned long sp,
				 struct pieces *pieces)
{
	unsigned long address = window->start, left = size_of(window), bytes;
	struct bee_piece *piece = NULL;

	for (; left; address += bytes, left -= bytes) {
		void *to = piece ? pieces->at : pieces->at + sizeof(*piece);

		bytes = min(left, PAGE_SIZE - offset_in_page(address));
		if (bee_read_user(to, address, bytes)) {
			piece = piece ?: begin_piece(pieces, address);
			piece->size_bytes += bytes;
			pieces->at = to + bytes;
		} else if (window->is_all_stack ||
			   (address == window->start && address < sp && sp - address >= bytes)) {
			piece = NULL; /* The red zone, too, may lie in a page that is not there yet. */
		} else {
			break;
		}
	}
	return address;
}

/* The start of the unbroken run of pages that a window ends with. */
static unsigned long last_run(const struct bee_window *window)
{
	unsigned long start = window->end;

	while (start > window->start && is_ram(start - 1))
		start = (start - 1) & PAGE_MASK;
	return max(window->start, start);
}

/* Between the windows, code that keeps frame pointers can still be unwound from its frame records. */
static void copy_chain(const struct bee_user_regs *user, const struct bee_copy_plan *plan,
		       struct pieces *pieces)
{
	unsigned long fp = user->fp, floor = user->sp, bytes = 2 * user->word_bytes;
	unsigned long top = plan->known_top ?: user->sp + BEE_MAX_STACK_BYTES;
	unsigned long checked = plan->known_top ?: plan->inner.end;
	unsigned int step;

	for (step = 0; step < MAX_CHAIN_STEPS; step++) {
		void *words = pieces->at + sizeof(struct bee_piece);

		if (fp < floor || fp >= top || !IS_ALIGNED(fp, user->word_bytes) ||
		    !extend_run(&checked, fp + bytes) || !bee_read_user(words, fp, bytes))
			break;
		if (fp + bytes > plan->inner.end) {
			begin_piece(pieces, fp)->size_bytes = bytes;
			pieces->at = words + bytes;
		}
		floor = fp + bytes;
		fp = user->word_bytes == sizeof(u32) ? *(u32 *)words : *(unsigned long *)words;
	}
}

/* One piece at most: it ends at the first missing page. Gives whether it got all. */
static bool copy_run(unsigned long start, unsigned long bytes, struct pieces *pieces)
{
	struct bee_window window = { .start = start, .end = start + bytes };

	return copy_window(&window, 0, pieces) == window.end;
}

/* Generated code is in no file, and only its instructions tell whether it has made a frame. */
static void copy_code(const struct bee_user_regs *user, struct pieces *pieces)
{
	unsigned long pc = user->values[user->count - 1]; /* in each ABI that has frame records */
	unsigned long start = round_down(pc - CODE_BYTES_BEFORE_PC, 8);

	if (user->abi != BEE_ABI_ARM)
		copy_run(is_ram(start) ? start : pc & PAGE_MASK, CODE_BYTES, pieces);
}

u32 bee_copy_stack(const struct bee_user_regs *user, const struct bee_copy_plan *plan,
		   struct bee_stack *stack, void *out)
{
	struct bee_window outer = plan->outer;
	struct pieces pieces = { .stack = stack, .at = out };
	unsigned long reached = copy_window(&plan->inner, user->sp, &pieces);
	unsigned int i;

	/* If both windows span the whole stack, the outer takes only what the inner could not. */
	if (plan->end == BEE_COPY_TOP)
		outer.start = max(outer.start, reached);
	if (!outer.is_all_stack)
		outer.start = last_run(&outer);
	copy_window(&outer, 0, &pieces);
	stack->copy_end = reached == plan->inner.end ? plan->end : BEE_COPY_FAULT;
	if (stack->copy_end == BEE_COPY_LIMIT || stack->copy_end == BEE_COPY_CONTEXT)
		copy_chain(user, plan, &pieces);
	if (stack->copy_end != BEE_COPY_TOP)
		bee_thread_stack_request(user);
	for (i = 0; i < plan->nr_others; i++)
		if (copy_run(plan->others[i].path_end, BEE_PATH_END_BYTES, &pieces) &&
		    copy_run(plan->others[i].sp, plan->share_bytes, &pieces))
			stack->copy_end = plan->end_at_limit;
	copy_code(user, &pieces);
	return pieces.at - out;
}
