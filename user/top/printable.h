/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fits other programs' text to a terminal's columns, with nothing in it that the terminal obeys. */
#ifndef BEE_TOP_PRINTABLE_H
#define BEE_TOP_PRINTABLE_H

#include "base/buf.h"

/*
 * Replaces the content of @out, and gives its width. What cannot be shown is spelt out, as in
 * "\x1b", and text wider than @columns is cut and marked. With @has_utf8, LC_CTYPE must be UTF-8.
 */
int bee_printable(struct bee_buf *out, const char *text, int columns, bool has_utf8);

/* How many of @text's bytes make its first line of @columns, broken at a space if it has one. */
size_t bee_first_line(const char *text, int columns, bool has_utf8);

#endif
