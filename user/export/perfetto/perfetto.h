/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a timeline as a Perfetto trace. */
#ifndef BEE_EXPORT_PERFETTO_PERFETTO_H
#define BEE_EXPORT_PERFETTO_PERFETTO_H

#include "export/format.h"

struct bee_view bee_perfetto_begin(struct bee_timeline *timeline, struct bee_export *to);

#endif
