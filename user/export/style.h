/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The words and colours that formats for people have in common. */
#ifndef BEE_EXPORT_STYLE_H
#define BEE_EXPORT_STYLE_H

#include "analysis/profile.h"

/* "CPU profile of xz -6". The caller frees it. */
char *bee_heading(const struct bee_profile *profile);
/* "1,234 samples", "2.50 s", "3.00 MiB". */
struct bee_amount bee_weight(const struct bee_profile_view *view, double weight);

/* 0xRRGGBB: a hue for each kind, and within it a shade that depends only on the name. */
uint32_t bee_frame_colour(const char *name, enum bee_frame_kind kind, bool is_inlined);

#endif
