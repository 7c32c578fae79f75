/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says where a capture's records came from, and what that source could not see. */
#ifndef BEE_ANALYSIS_VIEWS_SOURCE_NOTES_H
#define BEE_ANALYSIS_VIEWS_SOURCE_NOTES_H

#include "analysis/profile/table.h"
#include "capture/event.h"

/* NULL for a capture that does not say. */
const char *bee_source_name(const struct bee_machine *machine);
/* Adds none for the module. */
void bee_source_add_notes(const struct bee_machine *machine, struct bee_report *report);

#endif
