/* SPDX-License-Identifier: MIT */
/* A file that takes its name only once it is worth having, so a failure destroys nothing. */
#ifndef BEE_BASE_OUTFILE_H
#define BEE_BASE_OUTFILE_H

#include <sys/types.h>

#include "base/error.h"

struct bee_outfile {
	int fd; /* open for reading too, unless this is a stream */
	char *path;
	char *temp_path; /* NULL once published, and for a stream */
	bool is_stream; /* standard output ("-"), a pipe or a device: written in place */
};

/* Under sudo, the file belongs to the user who called it. The umask applies to @mode. */
int bee_outfile_open(const char *path, mode_t mode, struct bee_error *err, struct bee_outfile *out);
/* The same for a name that beeread chose, where a pipe or device can only be a trap. */
int bee_outfile_create(const char *path, mode_t mode, struct bee_error *err,
		       struct bee_outfile *out);
/* A private file beside @path, with no name, so nothing is left however we end. Gives -1 or its fd. */
int bee_outfile_create_nameless(const char *path, struct bee_error *err);
/* $TMPDIR, or @usual if that is not set. */
const char *bee_temp_folder(const char *usual);
void bee_outfile_set_mode(const struct bee_outfile *file, mode_t mode);
/* Renames the file into place. It stays open. */
int bee_outfile_publish(struct bee_outfile *file, struct bee_error *err);
/* The same, but fails with EEXIST rather than replace anything. */
int bee_outfile_publish_new(struct bee_outfile *file, struct bee_error *err);
/* Removes the file if it was not published. Harmless on a zeroed one. */
void bee_outfile_close(struct bee_outfile *file);

/* Does nothing unless this is root under sudo. */
void bee_give_to_sudo_user(int fd);
bool bee_is_standard_output(const char *path);
bool bee_is_stream(const char *path);
/* Finds out whether @path could be written, and leaves nothing behind. */
int bee_outfile_check(const char *path, struct bee_error *err);
/* The error for a failed write to @path. */
int bee_fail_write(struct bee_error *err, const char *path, int code);

#endif
