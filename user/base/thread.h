/* SPDX-License-Identifier: MIT */
/* Starts beeread's own threads, with small stacks. */
#ifndef BEE_BASE_THREAD_H
#define BEE_BASE_THREAD_H

#include <pthread.h>

#include "base/error.h"

int bee_thread_start(void *(*function)(void *), void *argument, struct bee_error *err,
		     pthread_t *out);
/* The error for a thread, or something that it needs, that could not be made. */
int bee_fail_thread(struct bee_error *err, int code);

#endif
