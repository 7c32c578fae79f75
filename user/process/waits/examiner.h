/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread that looks into waits, a batch at a time, so that the recorder never waits for /proc. */
#ifndef BEE_PROCESS_WAITS_EXAMINER_H
#define BEE_PROCESS_WAITS_EXAMINER_H

#include <pthread.h>
#include <semaphore.h>

#include "base/error.h"
#include "base/vec.h"
#include "process/waits/peers.h"
#include "process/waits/sleepers.h"

struct bee_questions {
	BEE_VEC(struct bee_sleeper_question) sleepers;
	BEE_VEC(struct bee_peer_question) peers;
	uint64_t sleepers_cpu_ns, peers_cpu_ns; /* what answering them took */
};

/* Set the first two fields, and zero the rest. */
struct bee_examiner {
	struct bee_file_finder finder;
	uint64_t clock_offset_ns; /* from our CLOCK_MONOTONIC to the records' */

	struct bee_questions batch; /* the thread's while it is busy, and else the owner's */
	bool is_running, is_busy, must_stop;
	sem_t has_work;
	pthread_t thread;
};

int bee_examiner_start(struct bee_examiner *examiner, struct bee_error *err);
/* Sleepers that it has not got to stay unanswered. The batch is then the owner's. */
void bee_examiner_stop(struct bee_examiner *examiner);

void bee_examiner_submit(struct bee_examiner *examiner);
bool bee_examiner_is_busy(const struct bee_examiner *examiner);

/* Leaves them zeroed. */
void bee_questions_free(struct bee_questions *questions);

#endif
