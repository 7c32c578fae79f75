/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a timeline as one JSON object a line. docs/event-log.md gives the schema. */
#ifndef BEE_EXPORT_EVENTS_NDJSON_H
#define BEE_EXPORT_EVENTS_NDJSON_H

#include "export/format.h"

struct bee_view bee_ndjson_begin(struct bee_timeline *timeline, struct bee_export *to);

#endif
