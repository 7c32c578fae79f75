/* SPDX-License-Identifier: MIT */
/* Decodes records, and turns a segment's ids into those of the whole capture. */
#ifndef BEE_CAPTURE_DECODER_H
#define BEE_CAPTURE_DECODER_H

#include "base/cursor.h"
#include "capture/frame_ids.h"
#include "capture/reader.h"
#include "capture/scanner.h"
#include "capture/serial_ids.h"
#include "capture/schema.h"

struct bee_decoder {
	struct bee_scanner scanner;
	struct bee_cursor events;
	struct bee_event event;
	uint64_t time_ns;
	bool is_opening; /* the first pass, which reads only tables */
	uint64_t warned_offset; /* damage before this has had its warning */

	/* The capture's ids, by what identifies them in any segment. */
	struct bee_serial_ids files, processes, threads, waits;
	struct bee_map stacks;
	struct bee_frame_ids frames;
	BEE_VEC(uint16_t) stack_depths;

	/* The current segment. */
	BEE_VEC(uint32_t) ids[BEE_NR_ID_KINDS];
	/* By an id in the capture: a bit for each kind of which it has an id in the segment. */
	BEE_VEC(uint16_t) defined;
	uint8_t nr_fields[BEE_NR_EVENT_TYPES];
	BEE_VEC(uint32_t) thread_by_cpu;
	uint32_t cpu;
};

enum bee_decoded { BEE_DECODED_EVENT, BEE_DECODED_ALL, BEE_DECODED_DAMAGE };

void bee_decoder_init(struct bee_capture *capture);
void bee_decoder_free(struct bee_decoder *decoder);

/* Absorbs the tables that the scanner has loaded. False if they make no sense. */
bool bee_decode_tables(struct bee_capture *capture);
/* Moves the next of @events into @event. */
enum bee_decoded bee_decode_event(struct bee_capture *capture);

#endif
