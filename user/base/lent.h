/* SPDX-License-Identifier: MIT */
/*
 * Descriptors of our own for the held files that cannot block us, since a call to the proxy costs
 * ten times what the read does. Only for held.c. Any thread may call, and a child starts with none.
 */
#ifndef BEE_BASE_LENT_H
#define BEE_BASE_LENT_H

#include "base/held.h"

/* A handle's marks. Its file is in memory, or on the disk that our own code is paged in from. */
#define BEE_HANDLE_IN_MEMORY (1U << 31)
#define BEE_HANDLE_ON_OUR_DISK (1U << 30)
#define BEE_HANDLE_MARKS (BEE_HANDLE_IN_MEMORY | BEE_HANDLE_ON_OUR_DISK)

/* For the proxy: the mark of a regular file on @fs, or 0. */
uint32_t bee_lent_mark(const struct statfs *fs, bool is_on_our_root);

/* Before a thread is started. */
void bee_lent_set_up(void);
/* As bee_held_read(). False unless all was at hand, and then the proxy must be asked. */
bool bee_lent_read(bee_handle handle, void *bytes, size_t size, uint64_t offset,
		   struct stat *after);
/* These two go around a call that closes @handle's file in the proxy. */
void bee_lent_suspend(bee_handle handle);
void bee_lent_resume(bee_handle handle);

#endif
