/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The side-band as a source, which keeps the encoder's processes and mappings up to date. */
#ifndef BEE_RECORD_SIDEBAND_SOURCE_H
#define BEE_RECORD_SIDEBAND_SOURCE_H

#include "process/moved_text.h"
#include "record/encode/live_source.h"
#include "record/unmapping.h"

struct bee_sideband_source {
	struct bee_record_source source;
	struct bee_queue queue;
	struct bee_encoder *encoder;
	struct bee_sideband *sideband; /* NULL unless it runs */
	struct bee_sideband_events events; /* taken from the side-band */
	size_t nr_encoded; /* of those */
	struct bee_unmapping unmapping;
	struct bee_covered_text covered_text;
};

/* To go with @live, which is set up. @source is zeroed. */
int bee_sideband_source_start(struct bee_sideband_source *source, struct bee_encoder *encoder,
			      const struct bee_live_source *live, struct bee_error *err);
/* It need not have started, and may be stopped again. */
void bee_sideband_source_stop(struct bee_sideband_source *source);
/* Looks for the changes of mappings that perf does not report. */
void bee_sideband_source_tend(struct bee_sideband_source *source, uint64_t handled_ns,
			      uint64_t now_ns);

#endif
