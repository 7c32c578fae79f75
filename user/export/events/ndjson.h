/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a timeline as one JSON object a line. docs/event-log.md gives the schema. */
#ifndef BEE_EXPORT_EVENTS_NDJSON_H
#define BEE_EXPORT_EVENTS_NDJSON_H

#include <stdio.h>

#include "analysis/timeline/timeline.h"

/* The caller checks @out for errors. */
void bee_write_ndjson(struct bee_timeline *timeline, FILE *out);

#endif
