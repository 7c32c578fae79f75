/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What to record. */
#ifndef BEE_RECORD_CONFIG_H
#define BEE_RECORD_CONFIG_H

#include "base/util.h"

#define BEE_DEFAULT_SAMPLE_HZ 99
#define BEE_DEFAULT_STACK_BYTES (64 * 1024)

struct bee_record_config {
	uint64_t duration_ns; /* 0: until the followed process ends, or Ctrl-C */
	uint32_t sample_hz;
	uint32_t stack_bytes;
	uint32_t ring_bytes; /* 0: to suit the machine */
	uint32_t pid; /* -p, or 0 */
	char **command; /* or NULL */
	bool command_output_to_stderr;
	uint32_t sources; /* enum bee_source */
};

#endif
