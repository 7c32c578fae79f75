/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints rows of numbers in a third of the room that JSON takes. report_packed.js reads them. */
#ifndef BEE_EXPORT_WEB_PACKED_H
#define BEE_EXPORT_WEB_PACKED_H

#include <stdio.h>

#include "base/vec.h"

/* Row after row. NAN stands for no number. */
struct bee_numbers {
	double *at;
	size_t len, cap;
};

/*
 * Prints a member of an object, after a comma, and frees @numbers. Its value is a list of @width
 * columns. One of whole numbers is a string of their differences, and any other is a plain list.
 */
void bee_print_packed(FILE *out, const char *key, struct bee_numbers *numbers, size_t width);

#endif
