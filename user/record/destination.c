// SPDX-License-Identifier: GPL-2.0-or-later
/* Watches over the disk or the stream that a capture goes to. */
#include "record/destination.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/syscalls.h"
#include "record/store/capture_file.h"
#include "record/store/segment_store.h"

#define STREAM_TABLE_BYTES (2 * BEE_MIB)
/* How long a stream's reader may hold us up: as a rule, and once the user has asked us to end. */
#define STREAM_PATIENCE_MS 10000
#define HASTY_STREAM_PATIENCE_MS 2000

void bee_destination_prepare(struct bee_destination *destination, struct bee_writer *writer)
{
	if (!destination->file.is_stream) {
		destination->reserve_fd = bee_capture_file_reserve(&destination->file);
		return;
	}
	destination->stream.file = &destination->file;
	bee_writer_divert(writer, bee_stream_send, &destination->stream);
	destination->tables_fd = bee_memfd_create("tables", MFD_CLOEXEC);
	if (destination->tables_fd >= 0)
		bee_writer_copy_tables(writer, destination->tables_fd, STREAM_TABLE_BYTES);
}

int bee_destination_check_disk(struct bee_destination *destination,
			       const struct bee_session *session, struct bee_error *err)
{
	const struct bee_segment_store *store = session->store;
	uint64_t written = bee_writer_bytes_written(session->encoder.writer);

	if (written == destination->checked_bytes)
		return 0;
	destination->checked_bytes = written;

	int fd = store ? store->segments.at[0].fd : destination->file.fd;

	if (bee_disk_room(fd) >=
	    (store ? bee_segment_store_bytes(store) : (uint64_t)lseek(fd, 0, SEEK_CUR)))
		return 0;
	return bee_fail(
		err, ENOSPC,
		"the disk of %s is nearly full; free some space, or name another disk with -D",
		store ? store->capture_path : destination->file.path);
}

/* Meanwhile the module drops and counts what its rings cannot hold. */
int bee_destination_check_stream(const struct bee_destination *destination, uint64_t now_ns,
				 struct bee_error *err)
{
	if (now_ns - destination->drained_ns < STREAM_PATIENCE_MS * BEE_NS_PER_MS)
		return 0;
	return bee_fail(
		err, ENOBUFS,
		"the stream's reader has held up the recording for %d s; check the link, or record to a file",
		STREAM_PATIENCE_MS / 1000);
}

void bee_destination_free_reserve(struct bee_destination *destination)
{
	if (destination->reserve_fd >= 0)
		close(destination->reserve_fd);
	destination->reserve_fd = -1;
}

int bee_destination_finish_stream(struct bee_destination *destination, bool is_in_haste,
				  struct bee_error *err)
{
	return bee_stream_finish(&destination->stream,
				 is_in_haste ? HASTY_STREAM_PATIENCE_MS : STREAM_PATIENCE_MS, err);
}

void bee_destination_close(struct bee_destination *destination)
{
	bee_destination_free_reserve(destination);
	if (destination->tables_fd >= 0)
		close(destination->tables_fd);
	bee_vec_free(&destination->stream.backlog);
	bee_outfile_close(&destination->file);
}
