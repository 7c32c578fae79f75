/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reading many user words with one opening. Before 5.0 those calls changed shape often, and stable
 * series differ among themselves, so there each word is a copy of its own. Include this last.
 */
#ifndef BEE_COMPAT_USER_ACCESS_H
#define BEE_COMPAT_USER_ACCESS_H

#include "arch/arch.h"

#ifndef BEE_HAVE_CHECKED_USER_ACCESS
#undef user_access_begin
#undef user_access_end
#undef unsafe_get_user
#define user_access_begin(from, bytes) true
#define user_access_end() barrier()
#define unsafe_get_user(word, from, failed)                                            \
	do {                                                                           \
		if (!bee_arch_read_user(&(word), (unsigned long)(from), sizeof(word))) \
			goto failed;                                                   \
	} while (0)
#endif

#endif
