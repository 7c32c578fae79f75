/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells what a capture holds: the machine, the counts, the losses and the processes. */
#ifndef BEE_EXPORT_EVENTS_DESCRIBE_H
#define BEE_EXPORT_EVENTS_DESCRIBE_H

#include "export/format.h"

struct bee_view bee_description_begin(struct bee_timeline *timeline, struct bee_export *to);

#endif
