/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An XSpace message, as TensorFlow's and JAX's profilers write. */
#ifndef BEE_EXPORT_EVENTS_XPLANE_H
#define BEE_EXPORT_EVENTS_XPLANE_H

#include "export/format.h"

struct bee_view bee_xplane_begin(struct bee_timeline *timeline, struct bee_export *to);

#endif
