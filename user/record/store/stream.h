/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sends a capture down a pipe or socket without waiting for its reader, who may stall. */
#ifndef BEE_RECORD_STORE_STREAM_H
#define BEE_RECORD_STORE_STREAM_H

#include "base/buf.h"
#include "base/error.h"
#include "base/outfile.h"

/* Set @file, and zero the rest. A zeroed one has nothing to send. */
struct bee_stream {
	const struct bee_outfile *file;
	struct bee_buf backlog;
	size_t sent; /* of the backlog */
	int failure; /* an errno */
};

/* A bee_send_fn. What the reader does not take at once joins the backlog. */
int bee_stream_send(void *stream, const void *bytes, size_t size);
/* Sends what the reader takes at once. */
void bee_stream_pump(struct bee_stream *stream);
/* The descriptor to poll for POLLOUT, or -1 if nothing waits. */
int bee_stream_fd(const struct bee_stream *stream);
/* Whether the backlog is so long that no more should be added. */
bool bee_stream_is_behind(const struct bee_stream *stream);
/* Sends the rest, unless the reader takes nothing for @patience_ms, and frees the backlog. */
int bee_stream_finish(struct bee_stream *stream, int patience_ms, struct bee_error *err);

#endif
