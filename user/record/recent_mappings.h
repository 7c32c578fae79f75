/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What every process has mapped in the last few seconds, be it code or data. */
#ifndef BEE_RECORD_RECENT_MAPPINGS_H
#define BEE_RECORD_RECENT_MAPPINGS_H

#include "base/vec.h"

#define BEE_MAPPING_CHAINS 256

struct bee_recent_mapping {
	uint64_t time_ns, start, end;
	uint32_t pid;
	char *path; /* NULL for anonymous memory */

	bool owns_path; /* a program tends to map one file again and again, and the last frees it */
	uint64_t previous; /* the number of the one before it in its chain, or 0 */
	uint64_t latest_ns; /* of it and those before it, since CPUs are read one after another */
};

/* A zeroed one is empty. They are numbered from 1, and chained by process. */
struct bee_recent_mappings {
	BEE_VEC(struct bee_recent_mapping) list;
	uint64_t nr_dropped;
	uint64_t chains[BEE_MAPPING_CHAINS]; /* the number of each one's last */
	uint64_t whole_since_ns; /* none that is later is missing */
};

/* Set the first four fields of @mapping. @path is as perf gives it. */
void bee_recent_mappings_add(struct bee_recent_mappings *recent, struct bee_recent_mapping mapping,
			     const char *path);
/* Some up to @time_ns have gone unseen. */
void bee_recent_mappings_lose(struct bee_recent_mappings *recent, uint64_t time_ns);
/* Now and then: forgets the old ones. */
void bee_recent_mappings_trim(struct bee_recent_mappings *recent, uint64_t now_ns);
void bee_recent_mappings_free(struct bee_recent_mappings *recent);

/* The last at @address before @time_ns, if that is known; or NULL. It lasts until the next change. */
const struct bee_recent_mapping *bee_mapping_before(const struct bee_recent_mappings *recent,
						    uint32_t pid, uint64_t address,
						    uint64_t time_ns);
bool bee_may_be_remapped_since(const struct bee_recent_mappings *recent, uint32_t pid,
			       uint64_t address, uint64_t time_ns);

#endif
