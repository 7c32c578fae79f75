/* SPDX-License-Identifier: GPL-2.0-only */
/* Holding another task's address space, and the lock of its mappings. */
#ifndef BEE_COMPAT_MMAP_LOCK_H
#define BEE_COMPAT_MMAP_LOCK_H

#include "compat/compat.h"

#ifdef BEE_HAVE_SPLIT_SCHED_HEADERS
#include <linux/sched/mm.h>
#endif

#ifndef BEE_HAVE_MMAP_LOCK
#define mmap_read_trylock(mm) down_read_trylock(&(mm)->mmap_sem)
#define mmap_read_unlock(mm) up_read(&(mm)->mmap_sem)
#endif

#endif
