/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns tracepoints, kprobes, uprobes and USDT probes into trace events that the module can sample. */
#ifndef BEE_RECORD_PERF_PROBES_H
#define BEE_RECORD_PERF_PROBES_H

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "record/config/config.h"

/* A zeroed one has nothing to close. */
struct bee_probes {
	bool is_open;
	int tracefs;
	char group[40];
};

bool bee_is_probe(const char *name);

/* These check the spelling only. The event's id is filled in by bee_probes_open(). */
int bee_probe_parse(const char *name, struct bee_error *err, struct bee_perf_event *out);
int bee_probe_check_pair(const char *pair, struct bee_error *err);

/*
 * Removes what killed readers left, makes the probes that @config names, and adds samplers for its
 * pair of request probes. Other readers wait until bee_probes_in_use(), or they would remove these.
 */
int bee_probes_open(struct bee_probes *probes, struct bee_record_config *config,
		    struct bee_error *err);
void bee_probes_in_use(struct bee_probes *probes);
/* After the device is closed. Also after a failure. */
void bee_probes_close(struct bee_probes *probes);

/* Prints all that -e can name in a program or library. */
int bee_probes_list(const char *file, FILE *out, struct bee_error *err);

#endif
