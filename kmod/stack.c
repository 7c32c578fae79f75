// SPDX-License-Identifier: GPL-2.0-only
#include "stack.h"

#include "task.h"
#include "user_copy.h"

/* Interrupts are off during a copy. These keep that short where it matters most. */
#define URGENT_COPY_BYTES (32 * 1024)
#define REALTIME_COPY_BYTES (16 * 1024)
/* The byte rate is enforced over 2^27 ns, about an eighth of a second. */
#define EPOCH_SHIFT 27
#define EPOCHS_PER_S 8

static u32 context_limit(bool is_urgent)
{
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		return REALTIME_COPY_BYTES;
	return is_urgent ? URGENT_COPY_BYTES : BEE_MAX_STACK_BYTES;
}

static bool is_within_rate(struct bee_ring *ring)
{
	u32 epoch = ring->time_ns >> EPOCH_SHIFT;

	if (epoch != ring->copy_epoch) {
		ring->copy_epoch = epoch;
		ring->copied_bytes = 0;
	}
	return ring->copied_bytes < ring->session->config.copy_bytes_per_s / EPOCHS_PER_S;
}

/* BEE_COPY_TOP if @user has been filled in, or else why there is nothing to copy. */
static enum bee_copy_end find_user_state(const struct bee_session *session, struct pt_regs *regs,
					 struct bee_user_regs *user)
{
	if (!current->mm || current->in_execve ||
	    current->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER | PF_EXITING))
		return BEE_COPY_NO_USER;
	if (bee_task_tid(session, current) & BEE_OUTSIDER_ID)
		return BEE_COPY_OUTSIDER;
	return bee_arch_user_regs(regs, user) ? BEE_COPY_TOP : BEE_COPY_UNSAFE;
}

static u64 *write_kernel_frames(struct bee_stack *stack, struct pt_regs *regs)
{
	u64 *frames = (u64 *)(stack + 1);
	bool is_whole = true;

	if (!user_mode(regs)) {
		stack->nr_kernel_frames =
			bee_arch_kernel_stack(regs, frames, BEE_MAX_KERNEL_FRAMES, &is_whole);
		stack->flags = BEE_STACK_KERNEL_PC | (is_whole ? 0 : BEE_STACK_KERNEL_CUT);
	}
	return frames + stack->nr_kernel_frames;
}

void *bee_stack_reserve(struct bee_ring *ring, enum bee_record_class class, struct pt_regs *regs,
			u32 *size_bytes)
{
	const struct bee_session *session = ring->session;
	struct bee_user_regs user;
	u32 bare_bytes = *size_bytes + sizeof(struct bee_stack) +
			 BEE_MAX_KERNEL_FRAMES * sizeof(u64) + sizeof(user.values);
	enum bee_copy_end end = find_user_state(session, regs, &user);
	bool has_user = end == BEE_COPY_TOP;
	struct bee_copy_plan plan;
	struct bee_stack *stack;
	void *record = NULL, *at;

	if (has_user && is_within_rate(ring)) {
		bee_copy_plan(&user, session->config.stack_bytes, context_limit(in_nmi()), &plan);
		record = bee_ring_reserve_spare(ring, bare_bytes + plan.room_bytes);
	}
	if (has_user && !record)
		end = BEE_COPY_SHED;
	record = record ?: bee_ring_reserve(ring, class, bare_bytes);
	if (!record)
		return NULL;

	stack = record + *size_bytes;
	*stack = (struct bee_stack){ .copy_end = end };
	at = write_kernel_frames(stack, regs);
	if (has_user) {
		stack->abi = user.abi;
		stack->nr_regs = user.count;
		stack->valid_regs = user.valid;
		memcpy(at, user.values, user.count * sizeof(u64));
		at += user.count * sizeof(u64);
	}
	if (has_user && end != BEE_COPY_SHED) {
		u32 copied_bytes = bee_copy_stack(&user, &plan, stack, at);

		ring->copied_bytes += copied_bytes;
		at += copied_bytes;
	}
	*size_bytes = at - record;
	return record;
}
