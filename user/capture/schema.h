/* SPDX-License-Identifier: MIT */
/* How each type of record is stored: a tag byte, then its fields as varints. */
#ifndef BEE_CAPTURE_SCHEMA_H
#define BEE_CAPTURE_SCHEMA_H

#include "capture/event.h"

#define BEE_TAG_TYPE 0x3f
#define BEE_TAG_CPU 0x40 /* the CPU follows; otherwise it is that of the last event */
#define BEE_TAG_THREAD 0x80 /* the thread follows; otherwise it is the CPU's last */

#define BEE_MAX_CPUS 8192

/* The first few are ids, and index a segment's tables. */
enum bee_field_kind {
	BEE_FIELD_TEXT,
	BEE_FIELD_FILE,
	BEE_FIELD_FRAME,
	BEE_FIELD_STACK,
	BEE_FIELD_PROCESS,
	BEE_FIELD_THREAD,
	BEE_FIELD_WAIT,
	BEE_NR_ID_KINDS,
	BEE_FIELD_U32 = BEE_NR_ID_KINDS,
	BEE_FIELD_U64,
	BEE_FIELD_CPU,
};

struct bee_field {
	uint8_t kind;
	uint8_t offset; /* in struct bee_event */
	uint16_t limit; /* if not 0, a number is below this */
};

enum bee_placement {
	BEE_IN_TABLES,
	BEE_AMONG_EVENTS, /* with no time */
	BEE_TIMED,
	BEE_ON_CPU, /* with a time, a CPU and a thread */
};

struct bee_schema {
	enum bee_placement placement;
	unsigned int nr_fields;
	const struct bee_field *fields;
};

extern const struct bee_schema bee_schemas[BEE_NR_EVENT_TYPES];

#endif
