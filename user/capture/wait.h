/* SPDX-License-Identifier: MIT */
/* What a blocked thread waits on. Captures store these numbers and fields: append only. */
#ifndef BEE_CAPTURE_WAIT_H
#define BEE_CAPTURE_WAIT_H

#include "base/util.h"

enum bee_wait_kind {
	BEE_WAIT_OTHER, /* only the system call is known, if that */
	BEE_WAIT_FILE, /* on a file, a directory or a disk */
	BEE_WAIT_FAULT, /* for a page */
	BEE_WAIT_SOCKET,
	BEE_WAIT_PIPE,
	BEE_WAIT_DEVICE, /* such as a terminal */
	BEE_WAIT_EVENT, /* an eventfd, inotify, a message queue or the like */
	BEE_WAIT_POLL, /* on any of several descriptors */
	BEE_WAIT_CHILD,
	BEE_WAIT_TIMER,
	BEE_WAIT_SIGNAL,
	BEE_WAIT_FILE_LOCK,
	BEE_WAIT_SEMAPHORE,
	BEE_WAIT_FUTEX, /* the recorder could not tell which of those below, if any */
	BEE_WAIT_MUTEX,
	BEE_WAIT_RWLOCK,
	BEE_WAIT_CONDITION,
	BEE_WAIT_THREAD, /* for its end */
	BEE_NR_WAIT_KINDS
};

enum bee_wait_flags {
	BEE_WAIT_WRITES = 1 << 0, /* for room to write or send, not for something to read */
	/* A socket has at most one of these three. */
	BEE_WAIT_LISTENS = 1 << 1,
	BEE_WAIT_ACCEPTED = 1 << 2, /* the server's end of a connection */
	BEE_WAIT_CONNECTED = 1 << 3, /* the client's end */
	BEE_WAIT_HELD_BY_PROCESS = 1 << 4, /* a holder is only that process's main thread */
	BEE_WAIT_INHERITS = 1 << 5, /* a mutex whose holder gets the waiter's priority */
	BEE_WAIT_KEEPS_NO_OWNER = 1 << 6, /* musl's default mutex */
	/* It has no name, since another thread could have replaced its descriptor. */
	BEE_WAIT_UNCONFIRMED = 1 << 7,
	BEE_WAIT_ABANDONED = 1 << 8, /* a mutex whose owner is no longer a thread of its process */
	BEE_WAIT_HAS_LOCAL_PEER = 1 << 9, /* it is unconfirmed, and so does not say which */
};

struct bee_wait_info {
	uint32_t serial; /* the same in every segment */
	uint32_t kind; /* enum bee_wait_kind */
	uint32_t flags; /* enum bee_wait_flags */
	uint32_t call; /* text: the system call */
	uint32_t name; /* text: a path, a socket's two ends, an address...; none if not known */
	uint32_t frame; /* for a futex in a file's data: the frame whose name is its symbol */
	uint32_t peer_pid; /* the child, or the local process at the other end */
	uint64_t
		identity; /* the same for every wait on one object, by any call and process; or 0 */
};

#endif
