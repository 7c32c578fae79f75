/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Knows a mutex, and its owner, by the words around its futex. */
#ifndef BEE_PROCESS_WAITS_MUTEX_H
#define BEE_PROCESS_WAITS_MUTEX_H

#include <beeprof/abi.h>

#include "base/util.h"

#define BEE_FUTEX_PRIVATE 0x80

/*
 * Whether @call waits for what is surely a mutex. If so, @owner is a thread id in the owner's own
 * pid namespace, or 0 if the mutex keeps none.
 */
bool bee_is_mutex(const struct bee_syscall *call, uint32_t *owner);
/* How far into its mutex the futex of such a @call lies. */
uint32_t bee_mutex_futex_offset(const struct bee_syscall *call);

#endif
