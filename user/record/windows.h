/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes parts of a recording that goes on: for the flight recorder, and at each flush interval. */
#ifndef BEE_RECORD_WINDOWS_H
#define BEE_RECORD_WINDOWS_H

#include <sys/types.h>

#include "base/outfile.h"
#include "record/request.h"
#include "record/session.h"

#define BEE_MAX_WINDOW_WRITERS 4

struct bee_windows {
	const struct bee_record_request *request;
	struct bee_session *session;
	struct bee_segment_store store;
	unsigned int last_number, nr_triggered;
	uint64_t next_flush_ns; /* or UINT64_MAX */
	bool is_requested; /* set this to have the window written */
	bool is_put_off; /* every writer was busy when it was due */
	pid_t writers[BEE_MAX_WINDOW_WRITERS];
	bool has_failed; /* one of them has, and has said why */
	bool is_writer; /* this process is one of them, and has written its window */
	struct bee_outfile file; /* the window that this process has written */
	unsigned int number; /* of that */
};

/* Starts @session with a segment store in place of a capture. Harmless to free if zeroed. */
int bee_windows_start(struct bee_windows *windows, const struct bee_record_request *request,
		      const struct bee_outfile *capture, struct bee_session *session,
		      struct bee_error *err);
void bee_windows_free(struct bee_windows *windows);

/*
 * Call this after each drain. A child process writes the window, so that no record is lost to it.
 * That child returns from here too, with @is_writer set, and must touch no more of the session.
 */
int bee_windows_tend(struct bee_windows *windows, struct bee_error *err);
/* Writes the last one, once the session is over. */
int bee_windows_finish(struct bee_windows *windows, enum bee_cutoff cutoff, struct bee_error *err);

#endif
