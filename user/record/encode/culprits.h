/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Picks out the threads that are not followed but hold a followed one up: by holding the CPU that it
 * waits for, or its lock, or by being the peer that it waits on. Only their stacks are kept.
 */
#ifndef BEE_RECORD_ENCODE_CULPRITS_H
#define BEE_RECORD_ENCODE_CULPRITS_H

#include "process/tasks.h"
#include "record/config/config.h"

struct bee_encoder;
struct bee_origin;

/* A zeroed one has found none. */
struct bee_culprits {
	uint64_t sought_ns;
	bool is_cpu_awaited[UINT8_MAX + 1]; /* by the low bits of its number */
	BEE_VEC(uint32_t) unmapped; /* threads whose process's mappings are wanted; for the owner */
	BEE_VEC(uint32_t) asleep; /* holders and peers, as of the latest search */
};

/* A trigger may get only one stall, so every process's mappings are read before it comes. */
static inline bool bee_culprits_are_mapped(const struct bee_record_config *config)
{
	return config->seeks_culprits && bee_has_trigger(&config->windows);
}

/* Goes through the threads' waits, unless that was done a moment ago. */
void bee_culprits_seek(struct bee_encoder *encoder, uint64_t time_ns);
/* Whether a sample of the thread of @origin, which is not followed, is worth unwinding. */
bool bee_wants_culprit_sample(struct bee_encoder *encoder, const struct bee_origin *origin);
/* @thread runs at @stack, or sleeps there. */
void bee_encode_culprit(struct bee_encoder *encoder, struct bee_thread *thread, uint64_t time_ns,
			uint32_t stack);

static inline void bee_culprits_free(struct bee_culprits *culprits)
{
	bee_vec_free(&culprits->unmapped);
	bee_vec_free(&culprits->asleep);
}

#endif
