/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The few lines that end a run, on standard error. */
#ifndef BEE_CLI_SUMMARY_H
#define BEE_CLI_SUMMARY_H

#include "analysis/timeline/timeline.h"

/* Samples, whole and cut stacks, losses, and what to do about them. */
void bee_summarize_timeline(struct bee_timeline *timeline);
/* One line for the files that were written; none if there are none. "-" is left out. */
void bee_summarize_files(const char *const *paths, size_t nr_paths);

#endif
