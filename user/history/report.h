/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts into words what a history covers: its stretches, its gaps, its losses and its incidents. */
#ifndef BEE_HISTORY_REPORT_H
#define BEE_HISTORY_REPORT_H

#include <stdio.h>

#include "history/query.h"

/* What the reader of a profile must know to trust it. */
void bee_history_add_notes(const struct bee_survey *survey, const struct bee_history_tally *tally,
			   struct bee_report *report);
/* The facts, and the tables of gaps and of incidents. */
void bee_history_add_facts(const struct bee_survey *survey, const struct bee_history_tally *tally,
			   struct bee_report *report);
/* For -I. */
void bee_history_describe(const struct bee_survey *survey, const struct bee_history_tally *tally,
			  FILE *out);

#endif
