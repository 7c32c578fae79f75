/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tables that any profile can give, whatever its source. */
#ifndef BEE_ANALYSIS_TOP_H
#define BEE_ANALYSIS_TOP_H

#include "analysis/profile.h"

/* Puts the functions of the shown view first in the profile's report, the costliest on top. */
void bee_report_functions(struct bee_profile *profile);

#endif
