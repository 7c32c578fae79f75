/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes the stack of a thread that has not run since the hooks were set, without stopping it. */
#ifndef BEE_RECORD_MODULE_SLEEPER_STACK_H
#define BEE_RECORD_MODULE_SLEEPER_STACK_H

#include "record/encode/encoder.h"
#include "record/module/device.h"

/* Its id in the capture, or 0 if the thread has gone. */
uint32_t bee_sleeper_stack(struct bee_encoder *encoder, const struct bee_device *device,
			   struct bee_thread *thread);

#endif
