/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A whole recording: from the first check to a capture with its names. */
#ifndef BEE_RECORD_RECORDER_H
#define BEE_RECORD_RECORDER_H

#include "analysis/names.h"
#include "base/outfile.h"
#include "record/config.h"

struct bee_recording {
	struct bee_outfile capture; /* open, if the recording got as far as to start */
	int command_status; /* as a shell gives it; 126 or 127 if it could not be run */
};

/* @capture_path is NULL for the default. The caller closes the capture, also after a failure. */
int bee_record(const struct bee_record_config *config, const char *capture_path,
	       const struct bee_naming_options *naming, struct bee_error *err,
	       struct bee_recording *out);

#endif
