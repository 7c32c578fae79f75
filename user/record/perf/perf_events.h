/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hardware and software events, by the names that perf gives them. */
#ifndef BEE_RECORD_PERF_PERF_EVENTS_H
#define BEE_RECORD_PERF_PERF_EVENTS_H

#include <sys/types.h>

#include "base/error.h"
#include "record/config/config.h"

/* Sets the type and config. */
int bee_perf_event_parse(const char *name, struct bee_error *err, struct bee_perf_event *out);
/* Fails, with the event's name, if no CPU has one of @config's. Fills in what only some lack. */
int bee_perf_events_check(struct bee_record_config *config, struct bee_error *err);

/* Opens an event whose times are on CLOCK_MONOTONIC. Gives a descriptor, or -1 with errno set. */
int bee_perf_event_open(struct perf_event_attr attr, pid_t tid, int cpu);
/* Whether that errno means that the CPU has no such event. */
bool bee_perf_cpu_lacks(uint32_t type, int code);
/* Explains the errno of that call, which failed to do @action. */
int bee_perf_fail_open(struct bee_error *err, const char *action);

#endif
