/* SPDX-License-Identifier: GPL-2.0-only */
/* Per-CPU rings. Each has one writer at a time: its CPU, with interrupts off. */
#ifndef BEE_RING_H
#define BEE_RING_H

#include <linux/irq_work.h>
#include <linux/irqflags.h>
#include <linux/ktime.h>
#include <linux/percpu.h>
#include <asm/local.h>

#include <beeprof/walk.h>

#include "budget.h"
#include "user_copy.h"

struct bee_session;

struct bee_ring {
	void *data; /* NULL until its CPU has been seen online */
	struct bee_ring_control *control; /* the reader can write all of this, so trust none */
	u32 size_bytes;
	u32 head;
	u32 easy_bytes; /* what can be written without a look at the tail, the end or the reader */
	bool is_busy;
	bool is_waking; /* the IPI that wakes the reader is not its own record's to lose */
	u64 time_ns; /* of the record in hand, or else of the last one */
	u64 produced;
	struct bee_budget budget;

	bool has_woken;
	u32 next_wake_head;
	struct irq_work wake;
	struct bee_session *session;

	unsigned int gaps; /* the classes that are being dropped, as bits */
	u64 lost[BEE_NR_CLASSES];
	local_t interrupted[BEE_NR_CLASSES]; /* dropped because the ring was busy */

	u32 copy_epoch;
	u32 copied_bytes; /* of user stack, in that epoch */
	/* For the record in hand. They are large for the stack, where some kernels would zero them. */
	struct bee_user_regs user;
	struct bee_copy_plan plan;
	struct bee_walk_runner runner;
	unsigned long walked_pages[64]; /* that it has found to be RAM, by their numbers */
};

/* These run in process context. */
void bee_ring_init(struct bee_ring *ring, struct bee_session *session,
		   struct bee_ring_control *control, u32 size_bytes);
int bee_ring_allocate(struct bee_ring *ring);
bool bee_ring_wants_reader(const struct bee_ring *ring);
/* Reports the last losses. No hook may be able to run any more. */
void bee_ring_finish(struct bee_ring *ring);
void bee_ring_free(struct bee_ring *ring);

/*
 * The rest runs in any context, NMI included. A record is written so:
 *
 *	ring = bee_ring_enter(...);	interrupts are off, and the time is taken
 *	record = bee_ring_reserve(...);	NULL if it is dropped, which has been counted
 *	bee_ring_commit(...);		it may be shorter than what was reserved
 *	bee_ring_leave(...);
 */
void *bee_ring_reserve_slowly(struct bee_ring *ring, enum bee_record_class class, u32 size_bytes);
/* For a record with a stack copy, which gives way first. NULL counts nothing: try without it. */
void *bee_ring_reserve_spare(struct bee_ring *ring, u32 size_bytes);

/* Whether the reader has yet to take one of this many parts of the ring. */
static inline bool bee_ring_is_filled(const struct bee_ring *ring, unsigned int parts)
{
	return READ_ONCE(ring->head) - READ_ONCE(ring->control->tail) >= ring->size_bytes / parts;
}

static __always_inline void bee_ring_lock(struct bee_ring *ring)
{
	u64 now_ns;

	WRITE_ONCE(ring->is_busy, true);
	/* The reader's margin covers the moment in which this store is not yet seen. */
	WRITE_ONCE(ring->control->is_writing, 1);
	barrier(); /* Against an NMI on this CPU. Pairs with the one in bee_ring_leave(). */
	now_ns = ktime_get_mono_fast_ns();
	/* This clock can step back a little while it is being adjusted. */
	if (likely(now_ns > ring->time_ns))
		ring->time_ns = now_ns;
}

/* NULL, and a counted loss, if this has interrupted a write to the same ring. */
static __always_inline struct bee_ring *bee_ring_enter(struct bee_ring __percpu *rings,
						       enum bee_record_class class,
						       unsigned long *flags)
{
	struct bee_ring *ring;

	/* This also pins the CPU, which newer kernels leave to the probe. */
	local_irq_save(*flags);
	ring = this_cpu_ptr(rings);
	if (unlikely(READ_ONCE(ring->is_busy))) {
		if (class != BEE_CLASS_DETAIL || !ring->is_waking)
			local_inc(&ring->interrupted[class]);
		local_irq_restore(*flags);
		return NULL;
	}
	bee_ring_lock(ring);
	ring->produced++;
	return ring;
}

static __always_inline void *bee_ring_at_head(const struct bee_ring *ring)
{
	return ring->data + (ring->head & (ring->size_bytes - 1));
}

static __always_inline void *bee_ring_reserve(struct bee_ring *ring, enum bee_record_class class,
					      u32 size_bytes)
{
	if (likely(size_bytes <= ring->easy_bytes))
		return bee_ring_at_head(ring);
	return bee_ring_reserve_slowly(ring, class, size_bytes);
}

static __always_inline void bee_ring_commit(struct bee_ring *ring, struct bee_record *record,
					    enum bee_record_type type, u8 detail, u16 number,
					    u32 size_bytes)
{
	*record = (struct bee_record){ type, detail, number, size_bytes, ring->time_ns };
	ring->head += size_bytes;
	ring->easy_bytes -= min(size_bytes, ring->easy_bytes);
	/* The record is whole before the reader can see it. Pairs with its acquire of the head. */
	smp_store_release(&ring->control->head, ring->head);
}

static __always_inline void bee_ring_leave(struct bee_ring *ring, unsigned long flags)
{
	if (unlikely(!--ring->budget.until_timing))
		bee_budget_charge(ring);
	/* The head comes first. Pairs with the reader's acquire of this flag. */
	smp_store_release(&ring->control->is_writing, 0);
	barrier(); /* Pairs with the one in bee_ring_lock(). */
	WRITE_ONCE(ring->is_busy, false);
	local_irq_restore(flags);
}

/* Says which task holds this CPU. For smp_call_function_single(): interrupts are off. */
void bee_ring_announce_task(void *ring);

#endif
