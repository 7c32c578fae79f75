/* SPDX-License-Identifier: MIT */
/*
 * The proxy is a child that makes the system calls that others can block: those on their files, and
 * on their entries in /proc. A call that takes too long costs one of its threads, and fails.
 *
 * It has to be a process. A stuck thread would keep us from exiting, and merely closing a file waits
 * for a FUSE server, also at exit and in every child that has inherited it.
 */
#ifndef BEE_BASE_PROXY_H
#define BEE_BASE_PROXY_H

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

/* Call it before starting a thread. @at_exit runs in the proxy, however we end. */
int bee_proxy_start(void (*at_exit)(void), struct bee_error *err);
void bee_proxy_stop(void);
/* Tells it to end, and does not wait. Any thread may call. */
void bee_proxy_dismiss(void);
/* 0 if none runs. */
pid_t bee_proxy_pid(void);
/* How long a call may stay blocked: a quarter of that while @urgent_fd, if not -1, is readable. */
void bee_proxy_set_patience(unsigned int patience_ms, int urgent_fd);
/* For a thread that has made calls, before it ends. */
void bee_proxy_disconnect(void);

/* Gives 0 or more, or -1 with errno set. @reply starts empty. */
typedef int64_t bee_proxy_fn(const void *request, struct bee_buf *reply);

/*
 * Runs @function in the proxy, or here if there is none. Any thread or child may call. Fails with
 * ETIMEDOUT if patience runs out. @reply may be NULL.
 */
int64_t bee_proxy_call(bee_proxy_fn *function, const void *request, size_t size,
		       struct bee_buf *reply);
/* The same, for a function that gives a descriptor. The caller gets a duplicate. */
int bee_proxy_call_for_fd(bee_proxy_fn *function, const void *request, size_t size);

/* How many of this thread's calls have failed with ETIMEDOUT. */
unsigned int bee_proxy_timeouts(void);

/* A subject is what a call may wait for: a device by its number, or one of these. */
#define BEE_SUBJECT_PROCESS(pid) ((uint64_t)1 << 62 | (pid))
#define BEE_SUBJECT_DIRECTORY(hash) ((uint64_t)1 << 63 | (hash))

/*
 * A proxied function says what it is about to wait for. That fails with ETIMEDOUT while an abandoned
 * call still waits for the same, so each subject costs one timeout however often it is needed.
 */
int bee_proxy_enter(uint64_t subject);
/* For a proxied function: whether its caller has given up. */
bool bee_proxy_is_abandoned(void);
/* For callers: whether calls about @subject still fail at once. */
bool bee_proxy_is_stuck_on(uint64_t subject);
/* A detached thread with a small stack. False if it cannot be had. */
bool bee_proxy_spawn(void *(*function)(void *), void *argument);

#endif
