/* SPDX-License-Identifier: MIT */
/* Whole reads and writes. Each gives 0, or -1 with errno set. */
#ifndef BEE_BASE_IO_H
#define BEE_BASE_IO_H

#include "base/buf.h"

int bee_write_all(int fd, const void *bytes, size_t size);
/* Fails with ENODATA if the file ends first. */
int bee_read_at(int fd, void *bytes, size_t size, uint64_t offset);
/* Replaces the content of @out with the rest of the file. Fails with EFBIG past @limit bytes. */
int bee_read_all(int fd, size_t limit, struct bee_buf *out);
/* The same for @path, relative to @dir_fd. */
int bee_read_file(int dir_fd, const char *path, size_t limit, struct bee_buf *out);
/* A read-only descriptor, or -1. It never opens or waits on anything but a regular file. */
int bee_open_regular(int dir_fd, const char *path);

#endif
