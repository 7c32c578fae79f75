// SPDX-License-Identifier: GPL-2.0-only
#include "ring.h"

#include <linux/vmalloc.h>

#include "session.h"
#include "task.h"

/* Always kept free, for a pad, a GAP of each class, and the LOST that ends them. */
#define REPORT_BYTES 512

static void wake_reader(struct irq_work *work)
{
	wake_up_interruptible(&container_of(work, struct bee_ring, wake)->session->readers);
}

void bee_ring_init(struct bee_ring *ring, struct bee_session *session,
		   struct bee_ring_control *control, u32 size_bytes)
{
	ring->session = session;
	ring->control = control;
	ring->size_bytes = size_bytes;
	ring->budget.until_timing = BEE_RECORDS_PER_TIMING;
	ring->budget.epoch = -BEE_EPOCHS_PER_S; /* so that it starts with full credit */
	/* Not a hard one: on PREEMPT_RT a wait queue's lock sleeps. */
	init_irq_work(&ring->wake, wake_reader);
}

int bee_ring_allocate(struct bee_ring *ring)
{
	void *data = vmalloc_user(ring->size_bytes);

	if (!data)
		return -ENOMEM;
	/* It is zeroed before use. Pairs with the acquires in free_bytes() and bee_session_map(). */
	smp_store_release(&ring->data, data);
	return 0;
}

void bee_ring_free(struct bee_ring *ring)
{
	vfree(ring->data);
}

bool bee_ring_wants_reader(const struct bee_ring *ring)
{
	return bee_ring_is_filled(ring, 8);
}

static u32 free_bytes(const struct bee_ring *ring)
{
	/* The reader is done with the bytes before they are reused. Pairs with its release. */
	u32 used = ring->head - smp_load_acquire(&ring->control->tail);

	/* Pairs with the release in bee_ring_allocate(). */
	if (!smp_load_acquire(&ring->data) || used > ring->size_bytes)
		return 0;
	return ring->size_bytes - used;
}

static u32 bytes_to_end(const struct bee_ring *ring)
{
	return ring->size_bytes - (ring->head & (ring->size_bytes - 1));
}

/* Room in one run that leaves @keep_bytes free, or NULL. */
static void *claim(struct bee_ring *ring, u32 size_bytes, u32 keep_bytes)
{
	u32 pad_bytes = size_bytes > bytes_to_end(ring) ? bytes_to_end(ring) : 0;

	if (pad_bytes + size_bytes + keep_bytes > free_bytes(ring))
		return NULL;
	if (pad_bytes) {
		struct bee_record *pad = bee_ring_at_head(ring);

		pad->type = BEE_RECORD_PAD;
		pad->size_bytes = pad_bytes;
		ring->head += pad_bytes;
	}
	return bee_ring_at_head(ring);
}

static void write_running(struct bee_ring *ring)
{
	struct bee_task_record *record = claim(ring, sizeof(*record), REPORT_BYTES);

	if (!record)
		return;
	bee_task_describe(ring->session, current, &record->task);
	record->tid = record->task.tid;
	bee_ring_commit(ring, &record->header, BEE_RECORD_RUNNING, 0, 0, sizeof(*record));
}

void bee_ring_announce_task(void *argument)
{
	struct bee_ring *ring = argument;
	unsigned long flags;

	local_irq_save(flags);
	bee_ring_lock(ring);
	ring->easy_bytes = 0;
	write_running(ring);
	bee_ring_leave(ring, flags);
}

/* True if there was something to report. */
static bool report_losses(struct bee_ring *ring)
{
	struct bee_lost_record *record;
	unsigned int class;
	u64 any = 0;

	for (class = 0; class < BEE_NR_CLASSES; class ++) {
		long interrupted = local_read(&ring->interrupted[class]);

		local_sub(interrupted, &ring->interrupted[class]);
		ring->produced += interrupted;
		ring->lost[class] += interrupted;
		any |= ring->lost[class];
	}
	record = any ? claim(ring, sizeof(*record), 0) : NULL;
	if (!record)
		return false;
	memcpy(record->counts, ring->lost, sizeof(record->counts));
	bee_ring_commit(ring, &record->header, BEE_RECORD_LOST, 0, 0, sizeof(*record));
	memset(ring->lost, 0, sizeof(ring->lost));
	ring->gaps = 0;
	return true;
}

void bee_ring_finish(struct bee_ring *ring)
{
	/* On PREEMPT_RT each of these takes an RCU grace period. */
	if (ring->has_woken)
		irq_work_sync(&ring->wake);
	ring->time_ns = max(ring->time_ns, ktime_get_mono_fast_ns());
	report_losses(ring);
}

static void drop(struct bee_ring *ring, enum bee_record_class class)
{
	struct bee_record *gap;

	ring->lost[class]++;
	if (ring->gaps & BIT(class))
		return;
	ring->gaps |= BIT(class);
	gap = claim(ring, sizeof(*gap), 0);
	if (gap)
		bee_ring_commit(ring, gap, BEE_RECORD_GAP, class, 0, sizeof(*gap));
}

/* What the quick path leaves undone: reporting losses and waking the reader. */
static void catch_up(struct bee_ring *ring)
{
	ring->easy_bytes = 0;
	/* A gap lasts until there is plenty of room, so that a full ring makes one, not many. */
	if (free_bytes(ring) >= ring->size_bytes / 2 && report_losses(ring) &&
	    ring == this_cpu_ptr(ring->session->rings[BEE_RING_EVENTS]))
		write_running(ring);
	if ((s32)(ring->head - ring->next_wake_head) >= 0) {
		ring->next_wake_head = ring->head + ring->size_bytes / 8;
		/* A CPU on its way offline may never run it, and bee_ring_finish() waits for it. */
		if (bee_ring_wants_reader(ring) && cpu_active(smp_processor_id()) &&
		    !READ_ONCE(this_cpu_ptr(ring->session->cpus)->is_spared)) {
			ring->is_waking = ring->has_woken = true;
			irq_work_queue(&ring->wake);
			ring->is_waking = false;
		}
	}
}

static void *claim_and_ease(struct bee_ring *ring, u32 size_bytes, u32 keep_bytes)
{
	void *record = claim(ring, size_bytes, keep_bytes);
	u32 spare_bytes = free_bytes(ring);

	if (record && !ring->gaps && spare_bytes > ring->size_bytes / 4)
		ring->easy_bytes = min3(spare_bytes - ring->size_bytes / 4, bytes_to_end(ring),
					ring->size_bytes / 16);
	return record;
}

/* Under pressure, stack copies go first, then details, then scheduling, and lifecycles last. */
static u32 bytes_to_keep(const struct bee_ring *ring, enum bee_record_class class)
{
	if (class == BEE_CLASS_DETAIL)
		return ring->size_bytes / 8;
	return class == BEE_CLASS_SCHED ? ring->size_bytes / 32 : REPORT_BYTES;
}

void *bee_ring_reserve_slowly(struct bee_ring *ring, enum bee_record_class class, u32 size_bytes)
{
	void *record = NULL;

	catch_up(ring);
	if (!(ring->gaps & BIT(class)))
		record = claim_and_ease(ring, size_bytes, bytes_to_keep(ring, class));
	if (!record)
		drop(ring, class);
	return record;
}

void *bee_ring_reserve_spare(struct bee_ring *ring, u32 size_bytes)
{
	if (size_bytes <= ring->easy_bytes)
		return bee_ring_at_head(ring);
	catch_up(ring);
	return ring->gaps ? NULL : claim_and_ease(ring, size_bytes, ring->size_bytes / 4);
}
