// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the end of a capture that was cut short, and appends the names to any capture. */
#include "record/ending.h"

#include <errno.h>

#include "record/encode/naming.h"

enum bee_cutoff bee_cutoff_for(const struct bee_error *failure)
{
	if (failure->code == ENOSPC || failure->code == EDQUOT || failure->code == EFBIG)
		return BEE_CUTOFF_DISK_FULL;
	if (failure->code == ENOMEM)
		return BEE_CUTOFF_NO_MEMORY;
	return failure->code == ENOBUFS ? BEE_CUTOFF_STREAM_STALLED : BEE_CUTOFF_FAILURE;
}

int bee_write_ending(struct bee_writer *writer, const struct bee_session *session, uint64_t end_ns,
		     enum bee_cutoff cutoff, struct bee_error *err)
{
	bee_writer_begin_segment(writer, end_ns);
	bee_encoder_write_machine(&session->encoder, writer);
	bee_writer_event(writer, &(struct bee_event){ .type = BEE_EVENT_END,
						      .time_ns = end_ns,
						      .end.cutoff = cutoff });
	return bee_writer_flush(writer, end_ns, err);
}

void bee_add_names(int fd, const char *path, const struct bee_naming_options *options,
		   struct bee_session *session, struct bee_writer *writer)
{
	struct bee_error err;

	if (bee_name_recording(fd, path, options, &session->files, writer, &err) < 0)
		bee_warn("the capture lacks names, so replay needs the programs' files: %s",
			 err.text);
}
