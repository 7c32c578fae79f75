/* SPDX-License-Identifier: MIT */
/* Passes a descriptor over a Unix socket, along with a message. */
#ifndef BEE_BASE_PASSING_H
#define BEE_BASE_PASSING_H

#include <sys/uio.h>

#include "base/util.h"

/* As sendmsg(), with no SIGPIPE. @fd may be -1. */
ssize_t bee_send_with_fd(int socket, struct iovec *parts, size_t nr_parts, int fd, int flags);
/* As recv(). @fd gets the descriptor that came along, or -1. */
ssize_t bee_receive_with_fd(int socket, struct iovec *parts, size_t nr_parts, int *fd);

#endif
