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
/* Walks the stack into @frames and remembers it. 0 if it is of a kind that cannot be. */
u16 bee_kernel_memo_learn(const struct bee_session *session, const unsigned long *frame,
			  u64 *frames, u16 *nr_frames);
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

static inline u16 bee_kernel_memo_learn(const struct bee_session *session,
					const unsigned long *frame, u64 *frames, u16 *nr_frames)
{
	return 0;
}
#endif

#endif
