/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a capture gets after its last event: the reason why it ends there, and its names. */
#ifndef BEE_RECORD_ENDING_H
#define BEE_RECORD_ENDING_H

#include "analysis/naming/names.h"
#include "record/session.h"

enum bee_cutoff bee_cutoff_for(const struct bee_error *failure);
/* For a window, a period, or a recording that had to stop: ends it at @end_ns. */
int bee_write_ending(struct bee_writer *writer, const struct bee_session *session, uint64_t end_ns,
		     enum bee_cutoff cutoff, struct bee_error *err);
/* A capture with no room for its names is still worth replaying, so this only warns. */
void bee_add_names(int fd, const char *path, const struct bee_naming_options *options,
		   struct bee_session *session, struct bee_writer *writer);

#endif
