// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/store/stream.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_BACKLOG_BYTES BEE_MIB

static size_t unsent_bytes(const struct bee_stream *stream)
{
	return stream->failure ? 0 : stream->backlog.len - stream->sent;
}

static bool await_reader(const struct bee_stream *stream, int limit_ms)
{
	return poll(&(struct pollfd){ .fd = stream->file->fd, .events = POLLOUT }, 1, limit_ms) > 0;
}

/* The descriptor may be shared, so it cannot be made non-blocking. But poll() promises PIPE_BUF. */
static size_t piece_bytes(const struct bee_stream *stream)
{
	struct stat st;

	return fstat(stream->file->fd, &st) == 0 && S_ISREG(st.st_mode) ? SIZE_MAX : PIPE_BUF;
}

void bee_stream_pump(struct bee_stream *stream)
{
	struct bee_buf *backlog = &stream->backlog;
	size_t piece = unsent_bytes(stream) > PIPE_BUF ? piece_bytes(stream) : PIPE_BUF;

	while (unsent_bytes(stream) && await_reader(stream, 0)) {
		ssize_t size = write(stream->file->fd, backlog->at + stream->sent,
				     BEE_MIN(unsent_bytes(stream), piece));

		if (size >= 0)
			stream->sent += (size_t)size;
		else if (errno != EINTR && errno != EAGAIN)
			stream->failure = errno;
	}
	if (stream->sent > backlog->len / 2) {
		backlog->len -= stream->sent;
		memmove(backlog->at, backlog->at + stream->sent, backlog->len);
		stream->sent = 0;
	}
}

int bee_stream_send(void *context, const void *bytes, size_t size)
{
	struct bee_stream *stream = context;

	bee_buf_add(&stream->backlog, bytes, size);
	bee_stream_pump(stream);
	errno = stream->failure;
	return stream->failure ? -1 : 0;
}

int bee_stream_fd(const struct bee_stream *stream)
{
	return unsent_bytes(stream) ? stream->file->fd : -1;
}

bool bee_stream_is_behind(const struct bee_stream *stream)
{
	return unsent_bytes(stream) > MAX_BACKLOG_BYTES;
}

int bee_stream_finish(struct bee_stream *stream, int patience_ms, struct bee_error *err)
{
	while (unsent_bytes(stream) && await_reader(stream, patience_ms))
		bee_stream_pump(stream);

	size_t unsent = unsent_bytes(stream);

	bee_vec_free(&stream->backlog);
	if (stream->failure)
		return bee_fail_write(err, stream->file->path, stream->failure);
	if (unsent)
		return bee_fail(
			err, ENOBUFS,
			"the stream's reader has taken nothing for %d s, so the capture lacks its last %zu bytes; check the link, or record to a file",
			patience_ms / 1000, unsent);
	return 0;
}
