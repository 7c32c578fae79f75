/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Names a recording's frames as it goes. New frames are asked about in numbered batches, which are
 * answered in order. These names are provisional: a finished capture gets better ones, from DWARF.
 */
#ifndef BEE_RECORD_LIVE_NAMES_H
#define BEE_RECORD_LIVE_NAMES_H

#include "record/name_server.h"

struct bee_name_batch;

/* Zeroed, it is off, and every call but the first does nothing. */
struct bee_live_names {
	struct bee_files *files;
	const struct bee_naming_options *options;
	struct bee_name_server server;
	struct bee_map
		asked_files; /* by serial: those that have had a frame since they were loaded */
	struct bee_buf forgettings; /* for the next question */
	uint32_t segment, nr_frames; /* of the writer, noted so far */
	BEE_VEC(struct bee_name_batch *) batches; /* the server works on the first */
	uint32_t last_batch, last_done; /* numbers */
	bool is_answered; /* the first batch */
	bool has_urgent; /* a file waits to be closed */
	uint64_t cpu_ns; /* what the last answer cost */
};

/* Call it early, since the child shares all that this process holds by then. */
void bee_live_names_start(struct bee_live_names *names, struct bee_files *files,
			  const struct bee_naming_options *options);
void bee_live_names_free(struct bee_live_names *names);

/* Notes the writer's new frames. Call it before files are closed, and before a segment ends. */
void bee_live_names_note(struct bee_live_names *names, const struct bee_writer *writer);
/* Asks about all that has been noted. Gives the number of the last batch that holds any of it. */
uint32_t bee_live_names_ask(struct bee_live_names *names);
/* Before @file is unloaded or closed. False until its frames have been named, which this hastens. */
bool bee_live_names_release(struct bee_live_names *names, const struct bee_file *file);

/* Readable when there is something for the next call to do; or -1. */
int bee_live_names_fd(const struct bee_live_names *names);
/* Never waits. Gives the number of the batch whose names can now be written, or 0. */
uint32_t bee_live_names_poll(struct bee_live_names *names);
/* Writes those to the writer's segment, and goes on to the next batch. */
void bee_live_names_write(struct bee_live_names *names, struct bee_writer *writer);
/* Drops the batches up to @number that the server has not begun. */
void bee_live_names_give_up(struct bee_live_names *names, uint32_t number);

#endif
