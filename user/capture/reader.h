/* SPDX-License-Identifier: MIT */
/* Reads a capture: its tables when it is opened, and then its events as a stream. */
#ifndef BEE_CAPTURE_READER_H
#define BEE_CAPTURE_READER_H

#include "base/error.h"
#include "base/intern.h"
#include "capture/event.h"

/* Entries of the capture's names, outermost first. */
struct bee_name_range {
	uint32_t first, count;
};

/* Tables are indexed by id, and entry 0 of each is zeroed. Every id in them or in events is valid. */
struct bee_capture {
	char *path;
	struct bee_intern texts;

	/* Complete once the capture is open. */
	struct bee_machine machine;
	BEE_VEC(uint32_t) sample_events; /* texts, by a sample's @sampler; there is at least one */
	uint64_t start_ns, end_ns; /* what the file covers */
	BEE_VEC(struct bee_file_info) files;
	BEE_VEC(struct bee_frame) frames;
	BEE_VEC(struct bee_name_range) frame_names; /* by frame; empty if it was stored unnamed */
	BEE_VEC(struct bee_name_info) names;
	BEE_VEC(struct bee_wait_info) waits;
	bool is_cut; /* the file ends inside a chunk */

	/* These grow as events are read. Threads and processes are as of the latest event. */
	BEE_VEC(struct bee_stack_node) stacks;
	BEE_VEC(struct bee_process_info) processes;
	BEE_VEC(struct bee_thread_info) threads;

	bool folds_frames; /* if set before any event is read, stacks leave out their folded frames */

	/* If set, gives the stack to use for a kept copy, in place of the one that was recorded. */
	uint32_t (*unwind_copy)(void *context, uint32_t recorded, const void *bytes, size_t size);
	void *unwind_context;

	struct bee_decoder *decoder;
};

/* Whether a file that starts with these bytes is a capture. 8 bytes are enough. */
bool bee_is_capture(const void *bytes, size_t size);

/* @fd must be seekable and stays the caller's; its position is not used. @path is for messages. */
int bee_capture_open(int fd, const char *path, struct bee_error *err, struct bee_capture **out);
void bee_capture_close(struct bee_capture *capture);

/*
 * The next event, valid until the next call, or NULL at the end. Damage costs the rest of its
 * segment, and shows as one warning and an event of BEE_LOSS_DAMAGE.
 */
const struct bee_event *bee_capture_next(struct bee_capture *capture);
/* Starts the events again. Ids keep their meaning. */
void bee_capture_rewind(struct bee_capture *capture);

/* For @unwind_copy. Both give a stack, and the second may add a frame. */
uint32_t bee_capture_add_root(struct bee_capture *capture, enum bee_stop stop);
uint32_t bee_capture_add_call(struct bee_capture *capture, uint32_t caller, uint32_t file,
			      uint64_t offset);

static inline const char *bee_capture_text(const struct bee_capture *capture, uint32_t text)
{
	return bee_intern_get(&capture->texts, text);
}

#endif
