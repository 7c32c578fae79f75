/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says where a capture's records came from, and what that source could not see. */
#ifndef BEE_ANALYSIS_VIEWS_SOURCE_NOTES_H
#define BEE_ANALYSIS_VIEWS_SOURCE_NOTES_H

#include "analysis/profile/table.h"
#include "capture/reader.h"

/* NULL for a capture that does not say. */
const char *bee_source_name(const struct bee_machine *machine);
void bee_source_add_notes(const struct bee_capture *capture, struct bee_report *report);

#endif
