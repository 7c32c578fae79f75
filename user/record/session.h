/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One session with the module: from its rings and the side-band to a capture writer. */
#ifndef BEE_RECORD_SESSION_H
#define BEE_RECORD_SESSION_H

#include "record/device.h"
#include "record/merge.h"
#include "record/sideband.h"
#include "record/translator.h"

struct bee_session {
	struct bee_device device;
	struct bee_files files;
	struct bee_sideband *sideband;
	struct bee_notes notes; /* taken from the side-band, but not yet due */
	struct bee_merge merge;
	struct bee_translator translator;
	struct bee_status status; /* the latest */
	uint64_t handled_ns; /* every record before this is in the writer */
	uint64_t flushed_ns;
};

/*
 * Does all that is slow or may fail, but sets no hook yet. @session is zeroed but for its device,
 * which is open. After a failure, too, it must be freed.
 */
int bee_session_prepare(struct bee_session *session, const struct bee_record_config *config,
			uint32_t followed_pid, struct bee_error *err);
int bee_session_start(struct bee_session *session, struct bee_writer *writer,
		      struct bee_error *err);
/* Handles the records that no earlier one can still overtake. */
int bee_session_drain(struct bee_session *session, struct bee_error *err);
/* Stops the module, handles the rest and closes the device. The files stay held, for naming. */
int bee_session_finish(struct bee_session *session, struct bee_error *err);
void bee_session_free(struct bee_session *session);

#endif
