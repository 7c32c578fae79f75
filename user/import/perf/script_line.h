/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes apart one line of perf script's output, whichever fields it was asked for. */
#ifndef BEE_IMPORT_PERF_SCRIPT_LINE_H
#define BEE_IMPORT_PERF_SCRIPT_LINE_H

#include "base/util.h"

/* A part of a line. */
struct bee_script_text {
	const char *at;
	size_t len;
};

/* "ADDRESS FUNCTION+0xOFFSET (FILE)". All but the address may be empty. */
struct bee_script_frame {
	uint64_t address;
	struct bee_script_text function, file;
	bool is_inlined;
};

/* "THREAD PID/TID [CPU] TIME: PERIOD EVENT: REST". Any of them may be missing. */
struct bee_script_header {
	struct bee_script_text thread, event;
	uint32_t pid, tid;
	double time_s, period; /* -1 if missing */
	const char *rest; /* a frame, or a tracepoint's fields */
	bool is_sure; /* it has a time, or an event after a number */
};

/* These take a line with no blanks at its end. */
bool bee_script_parse_frame(const char *line, struct bee_script_frame *out);
void bee_script_parse_header(const char *line, struct bee_script_header *out);
/* Whether it is laid out as a frame of a call chain is, and as no header is. */
bool bee_script_is_chain_line(const char *line);

#endif
