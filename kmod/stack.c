// SPDX-License-Identifier: GPL-2.0-only
#include "stack.h"

#include "arch/kernel_memo.h"
#include "task.h"
#include "user_copy.h"
#include "user_memo.h"
#include "walks.h"

/* Interrupts are off during a copy. These keep that short where it matters most. */
#define URGENT_COPY_BYTES (32 * 1024)
#define REALTIME_COPY_BYTES (16 * 1024)

static u32 context_limit(bool is_urgent)
{
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		return REALTIME_COPY_BYTES;
	return is_urgent ? URGENT_COPY_BYTES : BEE_MAX_STACK_BYTES;
}

/* A thread can be preempted anywhere, so memos serve it less. It must not starve those that block. */
static bool is_within_rate(struct bee_ring *ring, bool is_preempted)
{
	u32 allowed_bytes = ring->session->config.copy_bytes_per_s / BEE_EPOCHS_PER_S;
	u32 epoch = ring->time_ns >> BEE_EPOCH_SHIFT;

	if (epoch != ring->copy_epoch) {
		ring->copy_epoch = epoch;
		ring->copied_bytes = 0;
	}
	if (is_preempted)
		return ring->copied_bytes < allowed_bytes / 4 && !bee_ring_is_filled(ring, 2);
	return ring->copied_bytes < allowed_bytes;
}

/* An exec keeps the old program, and its registers, until it takes up a new mm that has no code yet. */
static bool has_program(void)
{
	return current->mm && (!current->in_execve || current->mm->end_code) &&
	       !(current->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER | PF_EXITING));
}

/* BEE_COPY_TOP if @user has been filled in, or else why there is nothing to copy. */
static enum bee_copy_end find_user_state(const struct bee_session *session, struct pt_regs *regs,
					 struct bee_user_regs *user)
{
	if (!has_program())
		return BEE_COPY_NO_USER;
	if (bee_task_tid(session, current) & BEE_OUTSIDER_ID)
		return BEE_COPY_OUTSIDER;
	return bee_arch_user_regs(regs, user) ? BEE_COPY_TOP : BEE_COPY_UNSAFE;
}

static bool verifies_memos(const struct bee_session *session)
{
	return session->config.flags & BEE_CONFIG_VERIFY_MEMO;
}

static void walk_kernel_stack(const struct bee_stack_origin *origin, struct bee_stack *stack,
			      u64 *frames)
{
	unsigned int count = 0;
	bool is_whole = false;

	if (origin->caller)
		count = bee_arch_own_stack(&origin->hook, origin->caller, frames,
					   BEE_MAX_KERNEL_FRAMES, &is_whole);
	if (!count && origin->regs)
		count = bee_arch_kernel_stack(origin->regs, !origin->is_urgent, frames,
					      BEE_MAX_KERNEL_FRAMES, &is_whole);
	stack->nr_kernel_frames = count;
	stack->flags = (origin->regs ? BEE_STACK_KERNEL_PC : 0) |
		       (count && is_whole ? 0 : BEE_STACK_KERNEL_CUT);
}

static void write_kernel_half(struct bee_ring *ring, const struct bee_stack_origin *origin,
			      struct bee_stack *stack)
{
	const struct bee_session *session = ring->session;

	if (origin->regs && user_mode(origin->regs))
		return;
	if (origin->probe_frame) {
		stack->kernel_memo = bee_kernel_memo_find(session, origin->probe_frame);
		if (stack->kernel_memo && !verifies_memos(session))
			return;
	}
	bee_budget_time_this(&ring->budget);
	if (!origin->probe_frame || stack->kernel_memo ||
	    !bee_kernel_memo_learn(session, origin->probe_frame, stack))
		walk_kernel_stack(origin, stack, (u64 *)(stack + 1));
}

/* Gives the end of what it wrote. With no @plan, that is only the registers. */
static void *write_user_half(struct bee_ring *ring, const struct bee_user_regs *user,
			     const struct bee_copy_plan *plan, struct bee_stack *stack, void *at)
{
	u32 copied_bytes;

	bee_budget_time_this(&ring->budget);
	stack->abi = user->abi;
	stack->nr_regs = user->count;
	stack->valid_regs = user->valid;
	memcpy(at, user->values, user->count * sizeof(u64));
	at += user->count * sizeof(u64);
	if (!plan) {
		stack->copy_end = BEE_COPY_SHED;
		return at;
	}
	copied_bytes = bee_copy_stack(user, plan, stack, at);
	ring->copied_bytes += copied_bytes;
	return at + copied_bytes;
}

static void plan_copy(struct bee_ring *ring, const struct bee_walk_set *set,
		      const struct bee_user_regs *user, bool is_urgent, struct bee_copy_plan *plan)
{
	*plan = (struct bee_copy_plan){};
	if (set)
		bee_walks_plan_others(ring, set, user, plan);
	bee_copy_plan(user, ring->session->config.stack_bytes, context_limit(is_urgent), plan);
}

static void *reserve_without_stack(struct bee_ring *ring, enum bee_record_class class,
				   u32 *size_bytes)
{
	void *record = bee_ring_reserve(ring, class, *size_bytes + sizeof(struct bee_stack));
	struct bee_stack *stack = record + *size_bytes;

	if (!record)
		return NULL;
	*stack = (struct bee_stack){ .copy_end = BEE_COPY_OVER_BUDGET };
	*size_bytes += sizeof(*stack);
	return record;
}

void *bee_stack_reserve(struct bee_ring *ring, const struct bee_stack_origin *origin,
			u32 *size_bytes)
{
	const struct bee_session *session = ring->session;
	struct bee_user_regs *user = &ring->user;
	struct bee_copy_plan *plan = &ring->plan;
	u32 bare_bytes = *size_bytes + sizeof(struct bee_stack) +
			 BEE_MAX_KERNEL_FRAMES * sizeof(u64) + sizeof(user->values);
	void *roomy = NULL, *record, *at;
	const struct bee_walk_set *set = NULL, *walks = NULL;
	struct bee_stack *stack;
	enum bee_copy_end end;
	u32 memo = 0, walk_bytes = 0;

	if (unlikely(ring->time_ns < ring->budget.shed_until_ns))
		return reserve_without_stack(ring, origin->class, size_bytes);
	end = find_user_state(session, origin->regs, user);
	if (end == BEE_COPY_TOP && origin->probe_frame)
		memo = bee_user_memo_find(session, user);
	if (unlikely(READ_ONCE(session->walks)) && end == BEE_COPY_TOP)
		set = bee_walks_find(session);
	if (set && READ_ONCE(set->nr_walks)) {
		walks = set;
		bare_bytes += BEE_WALK_HEADERS_BYTES;
		walk_bytes = min3((u32)(BEE_WALK_MAX_WORDS * sizeof(u64)), ring->size_bytes / 8,
				  context_limit(false));
	}
	if (memo && !verifies_memos(session))
		end = BEE_COPY_MEMO;
	if (end == BEE_COPY_TOP && is_within_rate(ring, origin->is_preempted)) {
		plan_copy(ring, set, user, origin->is_urgent, plan);
		if (bee_ring_is_filled(ring, 4))
			bee_copy_shorten(user, plan);
		roomy = bee_ring_reserve_spare(ring, bare_bytes + plan->room_bytes + walk_bytes);
	} else if (walks && end == BEE_COPY_MEMO && is_within_rate(ring, origin->is_preempted)) {
		/* Never for a copy, which has no plan here: the reader may just have made room. */
		roomy = bee_ring_reserve_spare(ring, bare_bytes + walk_bytes);
	}
	record = roomy ?: bee_ring_reserve(ring, origin->class, bare_bytes);
	if (!record)
		return NULL;

	stack = record + *size_bytes;
	*stack = (struct bee_stack){ .copy_end = end, .user_memo = memo };
	write_kernel_half(ring, origin, stack);
	at = (u64 *)(stack + 1) + stack->nr_kernel_frames;
	if (end == BEE_COPY_TOP)
		at = write_user_half(ring, user, roomy ? plan : NULL, stack, at);
	if (walks) {
		stack->flags |= BEE_STACK_WALKED;
		at = bee_walks_run(ring, walks, user, roomy ? walk_bytes : 0, at);
	}
	*size_bytes = at - record;
	return record;
}
