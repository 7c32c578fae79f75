/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one writer of a history. It gathers a recording's periods into steps, and saves those. */
#ifndef BEE_HISTORY_KEEPER_H
#define BEE_HISTORY_KEEPER_H

#include "history/incidents.h"

#define BEE_MAX_STEP_NS (10 * BEE_NS_PER_S)
/* The least time between two writes to the disk. */
#define BEE_SAVE_EVERY_NS (10 * BEE_NS_PER_S)

struct bee_history_config {
	const char *path;
	uint64_t keep_ns, keep_bytes; /* 0 for the default */
	uint64_t step_ns;
	bool has_trigger;
	const struct bee_timeline_filter *filter; /* its rules say which threads to keep; or NULL */
};

/* A file's new bytes. */
struct bee_unsaved_steps {
	bool begins_file;
	struct bee_stamp start; /* of that file */
	struct bee_buf bytes;
};

struct bee_keeper {
	struct bee_history_config config;
	struct bee_timeline_filter filter;
	struct bee_history_folder folder;
	struct bee_retention retention;
	struct bee_incidents incidents;
	uint8_t boot_id[BEE_BOOT_ID_BYTES];

	/* The file that is being encoded. Times are on the recording's clock. */
	struct bee_step_writer *writer; /* NULL if there is none */
	struct bee_stamp file_start;
	uint64_t file_start_ns, step_start_ns, end_ns;
	uint64_t file_bytes;

	BEE_VEC(struct bee_period) repeats; /* their names go into the next period's step */
	BEE_VEC(struct bee_unsaved_steps) unsaved;
	int fd; /* of the file that was last written, or -1 */
	uint32_t open_number; /* of that */
	bool is_failing; /* and has said so */
};

/* Locks the folder. Close @out after a failure too. */
int bee_keeper_open(const struct bee_history_config *config, struct bee_error *err,
		    struct bee_keeper *out);
/* Does not save. */
void bee_keeper_close(struct bee_keeper *keeper);

/* Takes over the period's descriptor. It writes nothing. */
void bee_keeper_add(struct bee_keeper *keeper, struct bee_period period);
/* Ends the step and the incident that have begun, as no period follows. */
void bee_keeper_break_off(struct bee_keeper *keeper);
/* Writes the steps that have ended, and makes room for them. What cannot be written becomes a gap. */
void bee_keeper_save(struct bee_keeper *keeper);

/* A bee_subscriber_fn that does all of that, for an open keeper. */
int bee_keeper_run(void *keeper, int socket, struct bee_error *err);

#endif
