/* SPDX-License-Identifier: MIT */
/*
 * Others' files, held open by the proxy so that no mount can block us. Each call fails with errno
 * set: to ETIMEDOUT if the mount does not answer.
 */
#ifndef BEE_BASE_HELD_H
#define BEE_BASE_HELD_H

#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/error.h"

/* 0 is none. A handle is never used twice, so one that was closed only fails, with EBADF. */
typedef uint64_t bee_handle;

/* A path, and what following it may have to wait for. */
struct bee_file_path {
	const char *text;
	uint64_t device; /* that the file should be on, or 0 */
	const char *directory; /* if that hangs, other paths that name it fail at once; or NULL */
	uint32_t pid; /* if the path is one of this process's links in /proc */
};

struct bee_held_facts {
	struct stat st;
	bool is_on_our_root; /* that mount cannot be unmounted anyway */
	uint64_t free_bytes; /* of its file system, or UINT64_MAX */
	char magic[4]; /* its first bytes */
};

enum bee_links { BEE_LINKS_UNKNOWN, BEE_LINKS_NONE, BEE_LINKS_SOME };

/* Starts the proxy. Until then, and after bee_proxy_stop(), files are held by this process. */
int bee_held_start(struct bee_error *err);

int bee_path_stat(const struct bee_file_path *path, struct stat *out);
/* Of a link itself. */
int bee_path_lstat(const struct bee_file_path *path, struct stat *out);
int bee_path_statfs(const struct bee_file_path *path, struct statfs *out);

/* Only ever a regular file. These two give 0 if they fail. */
bee_handle bee_held_open(const struct bee_file_path *path, struct bee_held_facts *out);
bee_handle bee_held_open_directory(const struct bee_file_path *path, struct bee_held_facts *out);
void bee_held_close(bee_handle handle);
/* A path to what is held, good only for the calls above. Free it. */
char *bee_held_path(bee_handle handle);

int bee_held_stat(bee_handle handle, struct stat *out);
/* Gives how much it read: less than @size only at the end. @after is taken after the reading. */
int64_t bee_held_read(bee_handle handle, void *bytes, size_t size, uint64_t offset,
		      struct stat *after);
/* Which of many files have been deleted, for the price of one call. */
void bee_held_links(const bee_handle *handles, size_t count, enum bee_links *out);
/* Holds a copy in memory instead, with the same size and mtime, and closes the file itself. */
int bee_held_copy(bee_handle handle);
/* Closes what this process keeps open to read faster. A child calls it when it pauses in its work. */
void bee_held_rest(void);
/* A descriptor of our own, for a child that may block; or -1. */
int bee_held_borrow(bee_handle handle);

#endif
