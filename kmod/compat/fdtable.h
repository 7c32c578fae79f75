/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BEE_COMPAT_FDTABLE_H
#define BEE_COMPAT_FDTABLE_H

#include <linux/fdtable.h>
#include <linux/mount.h> /* which fs.h includes only in later kernels */

#ifdef BEE_HAVE_OLD_TRACEPOINTS /* A kernel of that age has only the checked form. */
#define files_lookup_fd_raw fcheck_files
#elif defined(fcheck) /* Both were renamed in 5.11. */
#define files_lookup_fd_raw __fcheck_files
#endif

#endif
