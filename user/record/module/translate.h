/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the translator's parts share. Each part gives false for a record that makes no sense. */
#ifndef BEE_RECORD_MODULE_TRANSLATE_H
#define BEE_RECORD_MODULE_TRANSLATE_H

#include "record/encode/capture_ids.h"
#include "record/module/translator.h"

static inline uint32_t bee_thread_id(struct bee_translator *translator, struct bee_thread *thread,
				     uint64_t time_ns)
{
	if (!thread)
		return 0;
	return BEE_LIKELY(thread->capture_id.segment == translator->segment) ?
		       thread->capture_id.id :
		       bee_list_thread(translator->writer, thread, time_ns);
}

struct bee_thread *bee_find_unexpected_actor(struct bee_translator *translator,
					     const struct bee_cpu *cpu, uint32_t tid);

/* The thread that holds @cpu, which a record calls @tid; NULL for idle. */
static inline struct bee_thread *bee_find_actor(struct bee_translator *translator, uint32_t cpu,
						uint32_t tid)
{
	const struct bee_cpu *state = &translator->cpus[cpu];

	if (BEE_LIKELY(state->is_known && state->current && state->current->tid == tid))
		return state->current;
	return tid ? bee_find_unexpected_actor(translator, state, tid) : NULL;
}

static inline struct bee_cursor bee_bytes_after(const struct bee_record *record, size_t fixed_bytes)
{
	return bee_cursor((const uint8_t *)record + fixed_bytes, record->size_bytes - fixed_bytes);
}

/* The translator has seen to it that a record is as large as its type's smallest. */
typedef bool bee_translate_fn(struct bee_translator *translator, uint32_t cpu,
			      const struct bee_record *header);

/* Any record but a switch or a waking, of any size. */
bee_translate_fn bee_translate_other;
bee_translate_fn bee_translate_running, bee_translate_migrate, bee_translate_counters;
bee_translate_fn bee_translate_fork, bee_translate_exec, bee_translate_rename, bee_translate_exit;
bee_translate_fn bee_translate_span, bee_translate_ipi, bee_translate_power;

/* Stops at @until_ns, or after @limit records. */
bool bee_translate_ring(struct bee_translator *translator, struct bee_ring *ring, uint64_t until_ns,
			uint32_t limit);

/* Says who holds @cpu, and whatever else is known of it. */
void bee_write_cpu(struct bee_translator *translator, uint32_t cpu, uint64_t time_ns);
/* After a loss, no one knows how the threads stand. */
void bee_forget_waits(struct bee_translator *translator);

#endif
