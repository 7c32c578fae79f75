/* SPDX-License-Identifier: GPL-2.0-only */
/* Remembers kernel stacks where a walk is dear, as with ORC. Frame pointers are just walked. */
#ifndef BEE_ARCH_KERNEL_MEMO_H
#define BEE_ARCH_KERNEL_MEMO_H

#include "session.h"

#ifdef CONFIG_UNWINDER_ORC
/* These run in process context, under the session's lock. */
int bee_kernel_memos_allocate(struct bee_session *session, unsigned int cpu);
void bee_kernel_memos_free(struct bee_session *session);
int bee_kernel_memos_start(struct bee_session *session);
void bee_kernel_memos_stop(struct bee_session *session);

/*
 * These run inside the events ring, on the task's own stack. @frame is the probe's frame record: the
 * saved frame pointer, and then the return address at which the stack starts.
 */
u16 bee_kernel_memo_find(const struct bee_session *session, const unsigned long *frame);
/*
 * Walks the stack into the frames that follow @stack, and remembers it if it is of a kind that can
 * be. False if it has found no frame.
 */
bool bee_kernel_memo_learn(const struct bee_session *session, const unsigned long *frame,
			   struct bee_stack *stack);
#else
static inline int bee_kernel_memos_allocate(struct bee_session *session, unsigned int cpu)
{
	return 0;
}

static inline void bee_kernel_memos_free(struct bee_session *session)
{
}

static inline int bee_kernel_memos_start(struct bee_session *session)
{
	return 0;
}

static inline void bee_kernel_memos_stop(struct bee_session *session)
{
}

static inline u16 bee_kernel_memo_find(const struct bee_session *session,
				       const unsigned long *frame)
{
	return 0;
}

static inline bool bee_kernel_memo_learn(const struct bee_session *session,
					 const unsigned long *frame, struct bee_stack *stack)
{
	return false;
}
#endif

#endif
