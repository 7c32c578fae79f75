/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the text of the source lines that a profile's stacks pass through. */
#ifndef BEE_ANALYSIS_PROFILE_SOURCE_TEXT_H
#define BEE_ANALYSIS_PROFILE_SOURCE_TEXT_H

#include "analysis/profile/profile.h"

/*
 * Fills the profile's @source_lines. Looks for each file under @root, unless that is NULL, and then
 * at its own path. Notes tell of files that are newer than the profile, or that none was found.
 */
void bee_profile_read_sources(struct bee_profile *profile, const char *root);

#endif
