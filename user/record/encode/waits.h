/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encodes what blocked threads wait on, and who holds their locks. */
#ifndef BEE_RECORD_ENCODE_WAITS_H
#define BEE_RECORD_ENCODE_WAITS_H

#include "record/encode/wait_objects.h"

#define BEE_RECENT_CALL_BITS 8

/* What a switch says of its wait. */
struct bee_blocked_on {
	struct bee_wait_object *object; /* or NULL */
	uint32_t id, holder; /* in the capture */
};

struct bee_recent_call {
	uint64_t head, inode, device; /* words of its struct bee_syscall */
	const struct bee_syscall_type *type;
	struct bee_wait_object *object; /* NULL if other arguments have a say */
};

struct bee_waits {
	struct bee_wait_objects objects;
	struct bee_tasks *tasks;
	struct bee_map inner_tids; /* our ids, by a process's serial and its own */
	uint32_t pid_namespace; /* ours, or 0 */
	uint64_t swept_ns;
	uint32_t nr_faults; /* that have got a serial since then */
	struct bee_recent_call recent[1 << BEE_RECENT_CALL_BITS];
};

void bee_waits_free(struct bee_waits *waits);
/* At the start of a segment, before any other call. */
void bee_waits_forget_recent(struct bee_waits *waits);
/* Now and then: forgets the objects that no one has waited on for a while. */
void bee_waits_tend(struct bee_waits *waits, uint64_t handled_ns);

struct bee_blocked_on bee_waits_work_out(struct bee_waits *waits, struct bee_thread *thread,
					 const struct bee_syscall *call, uint64_t time_ns,
					 struct bee_recent_call *recent);

/* For a switch at which @thread blocks in @call. Most repeat a recent one. */
static BEE_ALWAYS_INLINE struct bee_blocked_on bee_waits_find(struct bee_waits *waits,
							      struct bee_thread *thread,
							      const struct bee_syscall *call,
							      uint64_t time_ns)
{
	uint64_t head, inode = 0, device = 0;

	memcpy(&head, call, sizeof(head));
	if (call->has_file) {
		inode = call->file.inode;
		memcpy(&device, &call->file.device, sizeof(device)); /* and the generation */
	}

	uint32_t hash = ((uint32_t)head + (uint32_t)inode * 31) * 0x9e3779b1U;
	struct bee_recent_call *recent = &waits->recent[hash >> (32 - BEE_RECENT_CALL_BITS)];

	if (BEE_UNLIKELY(recent->head != head || recent->inode != inode ||
			 recent->device != device))
		*recent =
			(struct bee_recent_call){ .head = head, .inode = inode, .device = device };
	if (BEE_LIKELY(recent->object))
		return (struct bee_blocked_on){ .object = recent->object,
						.id = recent->object->capture_id.id };
	return bee_waits_work_out(waits, thread, call, time_ns, recent);
}

/* What a blocked @thread was last known to wait on, for the opening of a segment. */
struct bee_blocked_on bee_waits_recall(struct bee_waits *waits, const struct bee_thread *thread,
				       uint64_t time_ns);
/* Writes what is news in @answer, if its thread has been in one wait all along. */
void bee_waits_add_answer(struct bee_waits *waits, const struct bee_sleeper_question *answer);

/* A fault at @pc has been served. Gives the serial of @thread's last wait if it was for that, or 0. */
uint32_t bee_waits_end_fault(struct bee_thread *thread, uint64_t pc);
/* Defines that wait, anew if it was there, and gives its id. @path may be NULL. */
uint32_t bee_waits_write_fault(struct bee_waits *waits, uint32_t serial, const char *path);

#endif
