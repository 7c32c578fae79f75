/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds on to the latest periods, so that those around a stall can be saved as one capture. */
#ifndef BEE_HISTORY_INCIDENTS_H
#define BEE_HISTORY_INCIDENTS_H

#include "history/condense.h"
#include "history/retention.h"
#include "record/store/period.h"

struct bee_held_period {
	struct bee_period period;
	uint64_t bytes;
	uint64_t start_ns, end_ns; /* on the recording's clock */
	struct bee_stamp start;
};

struct bee_held_periods {
	struct bee_held_period *at;
	size_t len, cap;
};

/* Zeroed, it holds nothing. */
struct bee_incidents {
	struct bee_held_periods latest, unsaved; /* each in a row, with no gap */
	uint64_t from_ns, until_ns; /* what the next incident is to cover; 0 if none has begun */
	/* What has been used of a day's allowance, and when that was worked out. */
	uint64_t owed_bytes, owed_at_ns;
};

/* Takes over the period's descriptor. */
void bee_incidents_add(struct bee_incidents *incidents, struct bee_held_period held,
		       struct bee_tripped tripped);
/* Holds a copy of @period in place of its draft, if that is held. */
void bee_incidents_renew(struct bee_incidents *incidents, uint64_t start_ns,
			 const struct bee_period *period);
/* No period will follow on: an incident that has begun ends here. */
void bee_incidents_break_off(struct bee_incidents *incidents);
/* Writes the incident that has ended, if one has, and there is room and allowance for it. */
void bee_incidents_save(struct bee_incidents *incidents, struct bee_history_folder *folder,
			struct bee_retention *retention, uint32_t open_number);
void bee_incidents_free(struct bee_incidents *incidents);

#endif
