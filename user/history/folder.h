/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A history's folder: the file that marks and locks it, and the list of its other files. */
#ifndef BEE_HISTORY_FOLDER_H
#define BEE_HISTORY_FOLDER_H

#include "base/error.h"
#include "history/format.h"

#define BEE_HISTORY_MAX_FILES 100000

struct bee_history_file {
	char name[64];
	uint32_t number; /* in the order in which files of either kind were begun */
	bool is_incident; /* a capture; the others hold steps */
	uint32_t version; /* of steps; 0 if their header is not whole */
	struct bee_stamp start; /* of an incident, only the real time, to the second */
	uint64_t duration_ns; /* of an incident, to the second */
	uint64_t bytes;
};

struct bee_history_folder {
	const char *path; /* for messages */
	int fd;
	int mark_fd; /* the writer's lock; or -1 */
	BEE_VEC(struct bee_history_file) files; /* by number */
};

bool bee_is_history(int fd);
/* For reading. @fd is duplicated. Close @out after a failure too. */
int bee_history_folder_open(int fd, const char *path, struct bee_error *err,
			    struct bee_history_folder *out);
/* For the one writer: makes the folder if need be, and locks it. Close @out after a failure too. */
int bee_history_folder_claim(const char *path, struct bee_error *err,
			     struct bee_history_folder *out);
void bee_history_folder_close(struct bee_history_folder *folder);
bool bee_history_folder_is_gone(const struct bee_history_folder *folder);

/* Gives @file a number and a name, creates it, and adds it to the list. Gives -1 or a descriptor. */
int bee_history_folder_add(struct bee_history_folder *folder, struct bee_history_file file);
void bee_history_folder_remove(struct bee_history_folder *folder, size_t index);
/* What the files of one kind, or of both, take on a disk. */
uint64_t bee_history_folder_bytes(const struct bee_history_folder *folder, bool only_incidents);

#endif
