/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the names that were written after the steps that need them. */
#ifndef BEE_HISTORY_LATE_NAMES_H
#define BEE_HISTORY_LATE_NAMES_H

#include "base/intern.h"
#include "history/survey.h"

/* For one file of steps. Set the first two fields, and zero the rest. */
struct bee_late_names {
	const struct bee_survey *survey;
	const struct bee_history_file *file;
	bool are_loaded;
	struct bee_intern tickets, texts;
	BEE_VEC(uint32_t) names; /* in @texts, by the ticket's id */
};

/* NULL if the name never came. The first call reads the file, and those that soon follow it. */
const char *bee_late_name(struct bee_late_names *late, const char *ticket);
void bee_late_names_free(struct bee_late_names *late);

#endif
