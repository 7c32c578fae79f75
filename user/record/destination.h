/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a recording goes, and when it must stop because that takes no more. */
#ifndef BEE_RECORD_DESTINATION_H
#define BEE_RECORD_DESTINATION_H

#include "record/session.h"
#include "record/store/stream.h"

/* Set the descriptors to -1 and zero the rest, then open @file. Windows have files of their own. */
struct bee_destination {
	struct bee_outfile file;
	int reserve_fd; /* see bee_capture_file_reserve() */
	uint64_t checked_bytes; /* how much had been written when the disk was last looked at */
	struct bee_stream stream; /* if the file is one */
	int tables_fd; /* a copy of the stream's tables, to name its frames from */
	uint64_t drained_ns; /* when the stream last let us drain the rings */
};

/* Takes a reserve on the file's disk, or has @writer send to the stream. */
void bee_destination_prepare(struct bee_destination *destination, struct bee_writer *writer);
/* After each drain. Fails while the disk has as much room again as the capture takes, for outputs. */
int bee_destination_check_disk(struct bee_destination *destination,
			       const struct bee_session *session, struct bee_error *err);
/* In place of a drain, while the stream is behind. Fails once that has lasted too long. */
int bee_destination_check_stream(const struct bee_destination *destination, uint64_t now_ns,
				 struct bee_error *err);
void bee_destination_free_reserve(struct bee_destination *destination);
/* Sends the rest of a stream. */
int bee_destination_finish_stream(struct bee_destination *destination, bool is_in_haste,
				  struct bee_error *err);
void bee_destination_close(struct bee_destination *destination);

#endif
