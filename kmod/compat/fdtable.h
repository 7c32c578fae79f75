/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BEE_COMPAT_FDTABLE_H
#define BEE_COMPAT_FDTABLE_H

#include <linux/fdtable.h>
#include <linux/mount.h> /* which fs.h includes only in later kernels */

#ifdef fcheck /* Both were renamed in 5.11. */
#define files_lookup_fd_raw __fcheck_files
#endif

#endif
