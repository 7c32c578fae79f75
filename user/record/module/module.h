/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The module, as the source of a recording. */
#ifndef BEE_RECORD_MODULE_MODULE_H
#define BEE_RECORD_MODULE_MODULE_H

#include "record/encode/live_source.h"

/* Opens the device. Fails as bee_device_open() does. */
int bee_module_open(struct bee_error *err, struct bee_live_source **out);

#endif
