/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A whole recording: from the first check to its last capture. */
#ifndef BEE_RECORD_RECORDER_H
#define BEE_RECORD_RECORDER_H

#include "record/request.h"

struct bee_recorder;

/* @request must outlive it. Nothing can fail yet. */
struct bee_recorder *bee_recorder_create(const struct bee_record_request *request);
/*
 * Records until a capture is finished, for the caller to make outputs from. False if none is to come.
 * Like fork(), it also returns in a child process, once for each window that is written on the way.
 * Each return, in whichever process, is to be followed by the next function.
 */
bool bee_recorder_run(struct bee_recorder *recorder, struct bee_finished_capture *out);
/*
 * @failure is that of the outputs, or NULL. A window's child exits here. Otherwise this gives how the
 * whole went. @command_status is as a shell gives it: 126 or 127 if the command could not be run.
 */
int bee_recorder_finish(struct bee_recorder *recorder, const struct bee_error *failure,
			struct bee_error *err, int *command_status);

#endif
