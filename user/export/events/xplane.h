/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An XSpace message, as TensorFlow's and JAX's profilers write. */
#ifndef BEE_EXPORT_EVENTS_XPLANE_H
#define BEE_EXPORT_EVENTS_XPLANE_H

#include <stdio.h>

struct bee_timeline;

void bee_write_xplane(struct bee_timeline *timeline, FILE *out);

#endif
