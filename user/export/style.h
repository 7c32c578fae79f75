/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The words and colours that the formats have in common. */
#ifndef BEE_EXPORT_STYLE_H
#define BEE_EXPORT_STYLE_H

#include <stdio.h>

#include "analysis/profile/profile.h"

/* "CPU profile of xz -6". The caller frees it. */
char *bee_heading(const struct bee_profile *profile);
/* "1,234 samples", "2.50 s", "3.00 MiB". */
struct bee_amount bee_weight(const struct bee_profile_view *view, double weight);

/* "1,200 samples", and in a comparison "1,200 samples, was 1,000 (+20.0%)". The caller frees it. */
char *bee_weight_and_base(const struct bee_profile_view *view, double weight, const double *base);
/* The same for the whole of the shown view. */
char *bee_totals(const struct bee_profile *profile);

/* For programs: no grouping, and all the digits that mean anything. */
void bee_print_number(FILE *out, double number);

/*
 * From grey to red for growth, and to blue for shrinking. What is new is yellow, and what has gone
 * is green. web/common.js has the same scale.
 */
uint32_t bee_change_colour(double before, double after);
/* 0xRRGGBB: a hue for each kind, and within it a shade that depends only on the name. */
uint32_t bee_frame_colour(const char *name, enum bee_frame_kind kind, bool is_inlined);

#endif
