/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tells --trigger-blocked what only names can: that a poll or the like is a program's own lock, and
 * that a thread waits for a lock only to be the next that waits for work.
 */
#ifndef BEE_RECORD_LOCK_JUDGE_H
#define BEE_RECORD_LOCK_JUDGE_H

#include "record/encode/encoder.h"
#include "record/stack_names.h"

#define BEE_ENDED_WORK_WAITS 32

struct bee_work_wait {
	uint32_t tid, program; /* the latter is a hash */
	uint32_t segment, stack;
	uint64_t since_ns, until_ns;
};

/* A zeroed one does nothing. */
struct bee_lock_judge {
	struct bee_stack_names names; /* the owner starts these */
	struct bee_encoder *encoder;
	struct bee_path locking, working;
	struct bee_work_wait ended[BEE_ENDED_WORK_WAITS]; /* the latest long ones */
	size_t nr_ended;
};

/* @urgent_fd is readable while a ring fills. */
void bee_lock_judge_start(struct bee_lock_judge *judge, struct bee_encoder *encoder, int urgent_fd);
/* After each drain. */
void bee_lock_judge_tend(struct bee_lock_judge *judge);
void bee_lock_judge_stop(struct bee_lock_judge *judge);

#endif
