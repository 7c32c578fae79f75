/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One live recording: it merges its sources into the encoder, and tends what they leave behind. */
#ifndef BEE_RECORD_SESSION_H
#define BEE_RECORD_SESSION_H

#include "record/culprit_stacks.h"
#include "record/encode/merge.h"
#include "record/lock_judge.h"
#include "record/refresh.h"
#include "record/retirement.h"
#include "record/scopes.h"
#include "record/sideband_source.h"
#include "record/store/segment_store.h"
#include "record/throttling.h"
#include "record/wait_source.h"

struct bee_session {
	struct bee_live_source *source;
	const struct bee_naming_options *naming; /* for files that are let go */
	struct bee_sideband_source sideband;
	struct bee_wait_source waits;
	struct bee_culprit_stacks culprit_stacks;
	struct bee_lock_judge lock_judge;
	struct bee_scope_source scopes;
	struct bee_merge merge;
	struct bee_encoder encoder;
	struct bee_files files;
	struct bee_retirement retirement;
	struct bee_refresh refresh;
	struct bee_throttling throttling;
	struct bee_live_names names; /* the owner of periods writes these; else the session does */
	bool keeps_no_capture;
	struct bee_segment_store *store; /* if set, each segment goes to a file of its own there */
	uint64_t clock_offset_ns; /* from our CLOCK_MONOTONIC to the source's */
	uint64_t handled_ns; /* every record before this is in the writer */
	uint64_t flushed_ns, tended_ns, named_ns;
};

/*
 * Starts the source and learns how things stand, but writes nothing yet. @session is zeroed but for its
 * source, which it now owns, its naming and @keeps_no_capture. After a failure, too, it must be freed. @path is for
 * messages. It starts the proxy, which the caller stops.
 */
int bee_session_prepare(struct bee_session *session, const struct bee_record_config *config,
			uint32_t followed_pid, const char *path, struct bee_error *err);
/* The capture starts now, in @fd or else in the store. */
int bee_session_start(struct bee_session *session, int fd, struct bee_error *err);
/* Handles the records that no earlier one can still overtake, up to @limit_ns. */
int bee_session_drain(struct bee_session *session, uint64_t limit_ns, struct bee_error *err);
/* Reads from /proc how @thread waits, unless it has been seen to run since the start or a loss. */
void bee_session_find_wait(struct bee_session *session, struct bee_thread *thread);
/* Ends the segment where the records have been handled to. */
int bee_session_cut(struct bee_session *session, struct bee_error *err);
/* The halves of that. The first may write more, and the second adds nothing to the old segment. */
void bee_session_end_segment(struct bee_session *session);
int bee_session_begin_segment(struct bee_session *session, struct bee_error *err);
/*
 * Stops the source, handles the rest up to @limit_ns and closes the source. The files stay held, for
 * naming.
 */
int bee_session_finish(struct bee_session *session, uint64_t limit_ns, struct bee_error *err);
/* In place of that, after a failure: keeps what has been handled. False if that cannot be written. */
bool bee_session_abandon(struct bee_session *session);
/* For a thread that is about to end the program: has the source make no more records. */
void bee_session_halt(struct bee_session *session);
static inline struct bee_runtimes *bee_session_runtimes(const struct bee_session *session)
{
	return session->encoder.stacks.runtime_frames.runtimes;
}

/* On the source's clock, like all times here. */
uint64_t bee_session_now_ns(const struct bee_session *session);
void bee_session_free(struct bee_session *session);

#endif
