/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the stalls and slow requests of a timeline, in one pass and in bounded memory. */
#ifndef BEE_ANALYSIS_STALLS_STALLS_H
#define BEE_ANALYSIS_STALLS_STALLS_H

#include "analysis/profile/finding.h"
#include "analysis/views/view.h"

enum bee_stall_order { BEE_LONGEST_FIRST, BEE_LATEST_FIRST };

struct bee_stalls;

/* @order says which findings are kept, as well as how they are listed. */
struct bee_stalls *bee_stalls_create(struct bee_timeline *timeline, enum bee_stall_order order);
void bee_stalls_destroy(struct bee_stalls *stalls);
/* Takes every event of the timeline. */
void bee_stalls_add(struct bee_stalls *stalls, const struct bee_event *event);

/*
 * The findings so far, with those that still go on at @now_ns, which is on the events' clock. More
 * events may follow. The list is valid until the next call of any of these functions.
 */
const struct bee_finding_list *bee_stalls_list(struct bee_stalls *stalls, uint64_t now_ns);

/* At the timeline's end: gives @report the findings and the table of locks, and destroys @stalls. */
void bee_stalls_finish(struct bee_stalls *stalls, struct bee_report *report);

/* A view that gives @report its findings, and the tables of their causes and of locks. */
struct bee_view bee_stalls_report_begin(struct bee_timeline *timeline, struct bee_report *report);

#endif
