/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds out how a thread stands that has not run since the hooks were set, without stopping it. */
#ifndef BEE_RECORD_MODULE_SLEEPER_H
#define BEE_RECORD_MODULE_SLEEPER_H

#include "record/module/translator.h"

/*
 * Sets the thread's wait, with its stack if that is wanted. If it runs meanwhile, what is read may
 * be torn; but then its records, which are handled later, replace it.
 */
void bee_find_wait(struct bee_translator *translator, const struct bee_device *device,
		   struct bee_thread *thread);

#endif
