/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The source of marks: finds the followed programs that have libbeescope, and collects theirs. */
#ifndef BEE_RECORD_SCOPES_H
#define BEE_RECORD_SCOPES_H

#include "scope/collect/collector.h"
#include "scope/collect/listener.h"
#include "record/encode/encoder.h"
#include "record/encode/source.h"

struct bee_scope_source {
	struct bee_record_source source;
	struct bee_queue queue;
	struct bee_encoder *encoder; /* NULL until it is started */
	struct bee_collector collector;
	struct bee_listener listener;
	struct bee_map searched; /* by process serial: how it stood then, and how often */
	uint64_t searched_ns;
	uint32_t pid_namespace;
	bool has_warned;
};

/* Puts into our environment what the command is to inherit. */
int bee_scope_source_prepare_command(const struct bee_record_config *config, struct bee_error *err);

/* Turns on the programs that run already. @source is zeroed. */
void bee_scope_source_start(struct bee_scope_source *source, struct bee_encoder *encoder,
			    uint64_t clock_offset_ns);
/* Turns all programs off. With an @end_ns of 0, nothing more is written. It need not have started. */
void bee_scope_source_finish(struct bee_scope_source *source, uint64_t end_ns);

#endif
