// SPDX-License-Identifier: MIT
/* Sorts waits by the thread's state and by what they are on. */
#include "capture/ordinary_wait.h"

#include <string.h>

/* Such as /proc/kmsg, which a logger reads for as long as it lives. */
static bool is_kernel_stream(const char *path)
{
	return !strncmp(path, "/proc/", strlen("/proc/")) ||
	       !strncmp(path, "/sys/", strlen("/sys/"));
}

bool bee_wait_is_ordinary(enum bee_thread_state state, enum bee_wait_kind kind, uint32_t flags,
			  const char *name)
{
	if (state != BEE_THREAD_SLEEPING)
		return state == BEE_THREAD_IDLE || state == BEE_THREAD_PARKED;
	switch (kind) {
	case BEE_WAIT_FILE:
		return is_kernel_stream(name);
	case BEE_WAIT_FAULT:
	case BEE_WAIT_FILE_LOCK:
	case BEE_WAIT_MUTEX:
	case BEE_WAIT_RWLOCK:
		return false;
	case BEE_WAIT_SOCKET:
		/* A server reads to get work; a client, to get an answer. */
		return !(flags & (BEE_WAIT_WRITES | BEE_WAIT_CONNECTED));
	case BEE_WAIT_PIPE:
	case BEE_WAIT_DEVICE:
		return !(flags & BEE_WAIT_WRITES);
	default:
		return true;
	}
}
