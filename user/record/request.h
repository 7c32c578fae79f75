/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the command line asks of a recording. */
#ifndef BEE_RECORD_REQUEST_H
#define BEE_RECORD_REQUEST_H

#include "analysis/naming/names.h"
#include "record/config/config.h"

struct bee_record_request {
	struct bee_record_config config;
	const char *capture_path; /* NULL for the default */
	const struct bee_naming_options *naming;
	unsigned int last_number; /* the highest that a numbered output has already */
	/*
	 * Makes the outputs from a finished capture. Windows count from 1, and may come in a child
	 * process. The number is 0 for the capture that has the plain name.
	 */
	int (*replay)(const void *context, int fd, const char *path, unsigned int number,
		      struct bee_error *err);
	const void *context;
};

#endif
