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

/* For bee_copy_shorten(). */
#define MIN_CHAIN_RECORDS 2 /* fewer may be a chain by chance */
#define ENTRY_FRAMES_BYTES 1024 /* kept above the last record, for a thread's entry code */
#define SHORT_END_BYTES 8192UL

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

bool bee_stack_covers(const struct bee_user_regs *user, unsigned long start, unsigned long end)
{
	struct bee_thread_stack own = bee_thread_stack(user);

	if (bee_thread_stack_covers(own, start, end))
		return true;
	bee_thread_stack_request(user); /* to spare the next call this walk */
	return extend_run(&start, end);
}

static bool is_on_signal_stack(unsigned long sp)
{
	return sp > current->sas_ss_sp && sp - current->sas_ss_sp <= current->sas_ss_size;
}

static struct bee_region top_of(struct bee_thread_stack own, unsigned long bytes)
{
	return (struct bee_region){ .start = own.top -
					     round_down(min(own.top - own.bottom, bytes), 8),
				    .end = own.top,
				    .is_all_stack = own.bottom };
}

static unsigned long size_of(const struct bee_region *region)
{
	return region->end - region->start;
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

/* At worst, each page of each region makes a piece. */
static u32 room_for(const struct bee_copy_plan *plan, unsigned long bytes)
{
	u32 other_bytes = BEE_PATH_END_BYTES + plan->share_bytes + 2 * sizeof(struct bee_piece);

	return bytes + (bytes / PAGE_SIZE + 4) * sizeof(struct bee_piece) +
	       (plan->end == BEE_COPY_TOP ? 0 : MAX_CHAIN_STEPS * CHAIN_PIECE_BYTES) +
	       plan->nr_others * other_bytes + CODE_BYTES + sizeof(struct bee_piece);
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
	plan->inner = (struct bee_region){ .start = start, .end = start + bytes };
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
			if (own.top - start <= context_bytes / (1 + plan->nr_others))
				plan->needed_bytes = (own.top - start) * (1 + plan->nr_others);
		}
	}
	plan->inner.is_all_stack = plan->known_top;
	plan->room_bytes = room_for(plan, bytes);
}

/* A walk up the frame records, each of which holds the next one's address and a return address. */
struct chain {
	unsigned long fp; /* the next record */
	unsigned long floor; /* the end of the last */
	unsigned long top, checked;
	unsigned int word_bytes, steps;
};

/* The pages from the stack pointer up to @checked are known to be on its stack. */
static struct chain begin_chain(const struct bee_user_regs *user, const struct bee_copy_plan *plan,
				unsigned long checked)
{
	return (struct chain){ .fp = user->fp,
			       .floor = user->sp,
			       .top = plan->known_top ?: user->sp + BEE_MAX_STACK_BYTES,
			       .checked = plan->known_top ?: checked,
			       .word_bytes = user->word_bytes };
}

/* Reads the next record into @words. */
static bool follow_chain(struct chain *chain, void *words)
{
	unsigned long fp = chain->fp, bytes = 2 * chain->word_bytes;

	if (chain->steps == MAX_CHAIN_STEPS || fp < chain->floor || fp >= chain->top ||
	    !IS_ALIGNED(fp, chain->word_bytes) || !extend_run(&chain->checked, fp + bytes) ||
	    !bee_read_user(words, fp, bytes))
		return false;
	chain->steps++;
	chain->floor = fp + bytes;
	chain->fp = chain->word_bytes == sizeof(u32) ? *(u32 *)words : *(unsigned long *)words;
	return true;
}

/* Where a chain within the inner region ends with a null pointer, and a little above; or 0. */
static unsigned long find_chain_end(const struct bee_user_regs *user,
				    const struct bee_copy_plan *plan)
{
	struct chain chain = begin_chain(user, plan, user->sp);
	unsigned long words[2], end;

	chain.top = plan->inner.end;
	while (follow_chain(&chain, words))
		;
	end = round_down(chain.floor + ENTRY_FRAMES_BYTES, 8);
	return !chain.fp && chain.steps >= MIN_CHAIN_RECORDS && end < plan->inner.end ? end : 0;
}

void bee_copy_shorten(const struct bee_user_regs *user, struct bee_copy_plan *plan)
{
	unsigned long chain_end;

	if (is_on_signal_stack(user->sp))
		return;
	chain_end = find_chain_end(user, plan);
	if (chain_end) {
		/* A goroutine's stack has no known top, so most of its copy was other memory. */
		plan->inner.end = chain_end;
		plan->outer.start = plan->outer.end;
	} else if (plan->end != BEE_COPY_TOP && size_of(&plan->outer) > SHORT_END_BYTES) {
		/* Most of what lies between the ends was part of a large frame, or of no use. */
		plan->inner.end = plan->inner.start + SHORT_END_BYTES;
		plan->outer.start = plan->outer.end - SHORT_END_BYTES;
	} else if (plan->nr_others) {
		/* A runtime leaves a stack only to make a few calls on another. */
		plan->inner.end = plan->inner.start + min(size_of(&plan->inner), SHORT_END_BYTES);
		plan->outer.start = plan->outer.end;
	} else {
		return;
	}
	plan->share_bytes = min(plan->share_bytes, SHORT_END_BYTES);
	plan->end = plan->end_at_limit = BEE_COPY_SHED;
	plan->room_bytes = room_for(plan, size_of(&plan->inner) + size_of(&plan->outer));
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
static unsigned long copy_region(const struct bee_region *region, unsigned long sp,
				 struct pieces *pieces)
{
	unsigned long address = region->start, left = size_of(region), bytes;
	struct bee_piece *piece = NULL;

	for (; left; address += bytes, left -= bytes) {
		void *to = piece ? pieces->at : pieces->at + sizeof(*piece);

		bytes = min(left, PAGE_SIZE - offset_in_page(address));
		if (bee_read_user(to, address, bytes)) {
			piece = piece ?: begin_piece(pieces, address);
			piece->size_bytes += bytes;
			pieces->at = to + bytes;
		} else if (region->is_all_stack ||
			   (address == region->start && address < sp && sp - address >= bytes)) {
			piece = NULL; /* The red zone, too, may lie in a page that is not there yet. */
		} else {
			break;
		}
	}
	return address;
}

/* The start of the unbroken run of pages that a region ends with. */
static unsigned long last_run(const struct bee_region *region)
{
	unsigned long start = region->end;

	while (start > region->start && is_ram(start - 1))
		start = (start - 1) & PAGE_MASK;
	return max(region->start, start);
}

/* Between the regions, code that keeps frame pointers can still be unwound from its frame records. */
static void copy_chain(const struct bee_user_regs *user, const struct bee_copy_plan *plan,
		       struct pieces *pieces)
{
	struct chain chain = begin_chain(user, plan, plan->inner.end);
	unsigned long bytes = 2 * user->word_bytes;

	while (follow_chain(&chain, pieces->at + sizeof(struct bee_piece))) {
		if (chain.floor > plan->inner.end) {
			begin_piece(pieces, chain.floor - bytes)->size_bytes = bytes;
			pieces->at += sizeof(struct bee_piece) + bytes;
		}
	}
}

/* One piece at most: it ends at the first missing page. Gives whether it got all. */
static bool copy_run(unsigned long start, unsigned long bytes, struct pieces *pieces)
{
	struct bee_region region = { .start = start, .end = start + bytes };

	return copy_region(&region, 0, pieces) == region.end;
}

/* Generated code is in no file, and only its instructions tell whether it has made a frame. */
static void copy_code(const struct bee_user_regs *user, struct pieces *pieces)
{
	unsigned long pc = user->values[user->count - 1];
	unsigned long start = round_down(pc - CODE_BYTES_BEFORE_PC, 8), page = pc & PAGE_MASK;

	if (bee_abi_has_frame_records(user->abi))
		copy_run(start >= page || is_ram(start) ? start : page, CODE_BYTES, pieces);
}

u32 bee_copy_stack(const struct bee_user_regs *user, const struct bee_copy_plan *plan,
		   struct bee_stack *stack, void *out)
{
	struct bee_region outer = plan->outer;
	struct pieces pieces = { .stack = stack, .at = out };
	unsigned long reached = copy_region(&plan->inner, user->sp, &pieces);
	unsigned int i;

	/* If both regions cover the whole stack, the outer takes only what the inner could not. */
	if (plan->end == BEE_COPY_TOP)
		outer.start = max(outer.start, reached);
	if (!outer.is_all_stack)
		outer.start = last_run(&outer);
	copy_region(&outer, 0, &pieces);
	stack->copy_end = reached == plan->inner.end ? plan->end : BEE_COPY_FAULT;
	stack->needed_kib = DIV_ROUND_UP(plan->needed_bytes, 1024);
	if (stack->copy_end != BEE_COPY_TOP && stack->copy_end != BEE_COPY_FAULT)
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
