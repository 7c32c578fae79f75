/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BEE_COMPAT_FDTABLE_H
#define BEE_COMPAT_FDTABLE_H

#include <linux/fdtable.h>

#ifdef fcheck /* Both were renamed in 5.11. */
#define files_lookup_fd_raw __fcheck_files
#endif

#endif
