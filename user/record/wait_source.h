/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the examiner about waits that go on, and merges its answers with the other records. */
#ifndef BEE_RECORD_WAIT_SOURCE_H
#define BEE_RECORD_WAIT_SOURCE_H

#include "record/faults.h"

struct bee_wait_source {
	struct bee_record_source source;
	struct bee_queue queue;
	struct bee_encoder *encoder; /* NULL unless waits are recorded */
	struct bee_examiner examiner;
	struct bee_faults faults; /* the owner starts it */
	struct bee_questions answers; /* about sleepers, until their time comes */
	size_t nr_encoded;
	uint64_t asked_ns;
	/* Each kind of question must wait while the time that it has paid up to lies ahead. */
	uint64_t sleepers_paid_ns, peers_paid_ns;
};

/* @source is zeroed. Even if it has nothing to do, it can be looked at and stopped. */
int bee_wait_source_start(struct bee_wait_source *source, struct bee_encoder *encoder,
			  const struct bee_live_source *live, struct bee_error *err);
/* After each drain. */
void bee_wait_source_tend(struct bee_wait_source *source, uint64_t handled_ns);
/* Asks at once about all that is due. False if nothing is, and no answer is still to come. */
bool bee_wait_source_hurry(struct bee_wait_source *source, uint64_t handled_ns);
/* Waits for the names that the examiner is still looking for, and writes them. May come twice. */
void bee_wait_source_stop(struct bee_wait_source *source);

#endif
