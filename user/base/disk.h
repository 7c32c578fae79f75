/* SPDX-License-Identifier: MIT */
/* How much of a disk beeread may fill. */
#ifndef BEE_BASE_DISK_H
#define BEE_BASE_DISK_H

#include "base/util.h"

/*
 * The bytes that may still be written where @fd lies, or UINT64_MAX if it has no such limit. This
 * leaves others the least of: a 20th of the disk, 1 GiB, and half of what was free at the first call.
 * For one thread only.
 */
uint64_t bee_disk_room(int fd);

#endif
