/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows a recording in a process of its own, and sends each period's profiles to a server. */
#ifndef BEE_PUSH_PUSHER_H
#define BEE_PUSH_PUSHER_H

#include "push/config.h"
#include "record/store/period.h"

int bee_push_subscribe(const struct bee_push_config *config, struct bee_error *err,
		       struct bee_subscriber *out);

#endif
