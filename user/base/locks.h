/* SPDX-License-Identifier: MIT */
/* Locks on single bytes of a file, by which a process shows others that it is still at work. */
#ifndef BEE_BASE_LOCKS_H
#define BEE_BASE_LOCKS_H

#include <fcntl.h>

#include "base/syscalls.h"
#include "base/util.h"

static inline struct flock bee_byte_lock(off_t byte)
{
	return (struct flock){
		.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
	};
}

static inline bool bee_lock_byte(int fd, off_t byte)
{
	struct flock lock = bee_byte_lock(byte);

	return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

/* By another open file description. */
static inline bool bee_byte_is_locked(int fd, off_t byte)
{
	struct flock lock = bee_byte_lock(byte);

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

#endif
