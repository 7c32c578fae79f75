/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a history within its age and its size, by removing its oldest files. */
#ifndef BEE_HISTORY_RETENTION_H
#define BEE_HISTORY_RETENTION_H

#include "history/folder.h"

struct bee_retention {
	uint64_t keep_ns, keep_bytes;
	/* The most that the folder has taken, which it may take again on a disk that is short. */
	uint64_t most_bytes;
};

/* With 0, each takes its default. The size is made to suit the disk. */
struct bee_retention bee_retention_for(const struct bee_history_folder *folder, uint64_t keep_ns,
				       uint64_t keep_bytes);

/* Whole files are removed, so these say how large one may grow. */
uint64_t bee_retention_file_ns(const struct bee_retention *retention);
uint64_t bee_retention_file_bytes(const struct bee_retention *retention);
/* What all incidents together may take. */
uint64_t bee_retention_incident_bytes(const struct bee_retention *retention);

/* Removes what is too old at @now. */
void bee_retention_expire(const struct bee_retention *retention, struct bee_history_folder *folder,
			  const struct bee_stamp *now);
/*
 * Removes the oldest files until @bytes more fit, but none from number @open_number on. False, with
 * nothing removed, if that cannot do it.
 */
bool bee_retention_make_room(struct bee_retention *retention, struct bee_history_folder *folder,
			     uint64_t bytes, bool is_incident, uint32_t open_number);

#endif
