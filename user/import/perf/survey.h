/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A first pass over perf.data: it puts the records in time order, and settles what each event is. */
#ifndef BEE_IMPORT_PERF_SURVEY_H
#define BEE_IMPORT_PERF_SURVEY_H

#include "import/perf/host.h"

struct bee_perf_entry {
	uint64_t time_ns;
	uint64_t offset : 47, size : 16;
	uint64_t is_gap : 1; /* the loss that the record tells of began at this time */
};

/* Zeroed, it is empty. */
struct bee_perf_survey {
	BEE_VEC(struct bee_perf_entry) entries;
	uint64_t start_ns, end_ns;
	uint64_t first_hit_ns, last_hit_ns; /* of samples and switches */
	BEE_VEC(uint64_t) latest_ns; /* by CPU */
	uint64_t previous_ns;
	bool has_kernel_frames, has_switch_records;

	struct bee_record_config config; /* the samplers and their rate */
	uint32_t recorded; /* enum bee_recorded */
	uint32_t untold; /* enum bee_untold */
	bool traces_switches;
};

/* Also shows @host the mappings, and fills in the streams of the file's events. */
int bee_perf_survey(struct bee_perf_file *file, struct bee_perf_host *host,
		    struct bee_perf_survey *survey);
void bee_perf_survey_free(struct bee_perf_survey *survey);

#endif
