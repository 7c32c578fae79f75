/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the command line asks of a recording, and what it gets back. */
#ifndef BEE_RECORD_REQUEST_H
#define BEE_RECORD_REQUEST_H

#include "analysis/naming/names.h"
#include "record/config/config.h"
#include "record/store/period.h"

struct bee_record_request {
	struct bee_record_config config;
	const char *capture_path; /* NULL for the default */
	const struct bee_naming_options *naming;
	unsigned int last_number; /* the highest that a numbered output has already */
	BEE_VEC(struct bee_subscriber *) subscribers; /* they need @config.period_ns */
	bool keeps_no_capture; /* the subscribers are all that it is for */
};

/* A capture that is complete, with its names. */
struct bee_finished_capture {
	int fd;
	const char *path;
	unsigned int number; /* windows count from 1; 0 for the capture that has the plain name */
};

#endif
