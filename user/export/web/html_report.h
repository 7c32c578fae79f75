/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The HTML report's data on all but the stacks: facts, notes, tables and findings. */
#ifndef BEE_EXPORT_WEB_HTML_REPORT_H
#define BEE_EXPORT_WEB_HTML_REPORT_H

#include <stdio.h>

#include "analysis/profile/table.h"

/* Prints members of a JSON object. A text that may repeat is printed as its id in @texts. */
void bee_html_print_report(FILE *out, const struct bee_report *report, struct bee_intern *texts);

#endif
