/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hardware and software events, by the names that perf gives them. */
#ifndef BEE_RECORD_PERF_PERF_EVENTS_H
#define BEE_RECORD_PERF_PERF_EVENTS_H

#include "base/error.h"
#include "record/config/config.h"

/* Sets the type and config. */
int bee_perf_event_parse(const char *name, struct bee_error *err, struct bee_perf_event *out);
/* Fails, with the event's name, if this machine cannot count one of @config's. */
int bee_perf_events_check(const struct bee_record_config *config, struct bee_error *err);

#endif
