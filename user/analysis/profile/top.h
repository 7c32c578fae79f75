/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tables that any profile can give, whatever its source. */
#ifndef BEE_ANALYSIS_PROFILE_TOP_H
#define BEE_ANALYSIS_PROFILE_TOP_H

#include "analysis/profile/profile.h"

/* Goes first in the report: the shown view's functions by cost, or by change if there is a base. */
void bee_report_functions(struct bee_profile *profile);
/* The files in which the shown view has functions with no name. */
void bee_report_unnamed_files(struct bee_profile *profile);

#endif
