/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A whole recording: from the first check to its outputs. */
#ifndef BEE_RECORD_RECORDER_H
#define BEE_RECORD_RECORDER_H

#include "record/request.h"

/* @command_status is as a shell gives it: 126 or 127 if the command could not be run. */
int bee_record(const struct bee_record_request *request, struct bee_error *err,
	       int *command_status);

#endif
