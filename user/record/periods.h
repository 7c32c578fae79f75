/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cuts a recording into periods, gives each its names and its ending, and sends it to subscribers. */
#ifndef BEE_RECORD_PERIODS_H
#define BEE_RECORD_PERIODS_H

#include "record/request.h"
#include "record/sleepers.h"

/* One that has ended, and waits for its names. */
struct bee_ended_period {
	int fd;
	struct bee_writer *writer; /* appends to it */
	uint64_t end_ns, bytes;
	uint32_t last_batch;
	enum bee_cutoff cutoff;
	bool has_draft;
};

/* Zeroed, there are none, and the names go straight to the capture. */
struct bee_periods {
	const struct bee_record_request *request;
	struct bee_session *session;
	int fd; /* of the one that is being written */
	uint64_t bytes; /* in that */
	uint64_t end_ns; /* when it is due to end */
	BEE_VEC(struct bee_ended_period) ended; /* oldest first */
	struct bee_lost_sleepers sleepers;
};

/* Call it once the session has started. The first period begins with a new segment. */
int bee_periods_start(struct bee_periods *periods, const struct bee_record_request *request,
		      struct bee_session *session, struct bee_error *err);
void bee_periods_free(struct bee_periods *periods);

/* Call it after each drain, which must not go past @end_ns. */
int bee_periods_tend(struct bee_periods *periods, struct bee_error *err);
bool bee_periods_lost_subscriber(struct bee_periods *periods);
/* Sends the last ones, once the session is over. */
void bee_periods_finish(struct bee_periods *periods, enum bee_cutoff cutoff);

#endif
