/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the formats made of JSON have in common. */
#ifndef BEE_EXPORT_JSON_H
#define BEE_EXPORT_JSON_H

#include <stdio.h>

#include "analysis/profile/profile.h"

/* Each prints @before, and then a member of an object. */
void bee_json_text(FILE *out, const char *before, const char *key, const char *text);
void bee_json_number(FILE *out, const char *before, const char *key, double number);

/* The members "facts" and "notes", each after a comma. */
void bee_json_facts(FILE *out, const struct bee_report *report);

#endif
