/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One CPU's ring buffer of perf, which any number of events write to. */
#ifndef BEE_RECORD_PERF_BUFFER_H
#define BEE_RECORD_PERF_BUFFER_H

#include <linux/perf_event.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "base/error.h"
#include "process/procfs.h"

/* A zeroed one is closed. */
struct bee_perf_buffer {
	void *base; /* NULL while closed */
	size_t data_bytes;
	uint32_t cpu;
	int fd; /* to poll */
	BEE_VEC(int) events;
	unsigned long head; /* as of the last look */
	uint32_t tail;
	struct bee_buf joined; /* a record that wraps around the end */
};

/* Maps the buffer of the event @fd, and takes that over. Fails with EPERM at the limit on locked memory. */
int bee_perf_buffer_map(struct bee_perf_buffer *buffer, int fd, uint32_t cpu, size_t data_bytes,
			struct bee_error *err);
/* The same, for an event of our own that writes nothing. It wakes a poll every @wake_bytes. */
int bee_perf_buffer_open(struct bee_perf_buffer *buffer, uint32_t cpu, size_t data_bytes,
			 uint32_t wake_bytes, struct bee_error *err);
void bee_perf_buffer_close(struct bee_perf_buffer *buffer);

/*
 * Opens an event on the buffer's CPU: for each of @threads and what they start, or with NULL for
 * all that runs there. @filter is a tracepoint's, or NULL. Sets errno on failure.
 */
int bee_perf_buffer_attach(struct bee_perf_buffer *buffer, struct perf_event_attr attr,
			   const struct bee_ids *threads, const char *filter);
void bee_perf_buffer_stop(const struct bee_perf_buffer *buffer);
void bee_perf_buffer_resume(const struct bee_perf_buffer *buffer);

/* Takes in what the kernel has written so far. */
void bee_perf_buffer_look(struct bee_perf_buffer *buffer);
/* The oldest record that the last look found, valid until it is consumed. False if there is none. */
bool bee_perf_buffer_peek(struct bee_perf_buffer *buffer, struct bee_cursor *out);
void bee_perf_buffer_consume(struct bee_perf_buffer *buffer, struct bee_cursor record);
/* How much the kernel has written from @position on. It need not have been looked at. */
size_t bee_perf_buffer_bytes_since(const struct bee_perf_buffer *buffer, uint32_t position);

#endif
