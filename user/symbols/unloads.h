/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts the kernel modules that are unloaded, since one may come and go between two looks. */
#ifndef BEE_SYMBOLS_UNLOADS_H
#define BEE_SYMBOLS_UNLOADS_H

#include "base/util.h"

/* A descriptor to close, or -1 if the kernel sends no events. */
int bee_unloads_open(void);
/* How many since the last call; SIZE_MAX if events were lost. */
size_t bee_unloads_take(int fd);

#endif
