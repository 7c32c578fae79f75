/* SPDX-License-Identifier: MIT */
/*
 * Names come from other programs and may hold any bytes. These make them one line of printable
 * UTF-8: a control character, or a byte that is not UTF-8, is spelt out as in "\x1b".
 */
#ifndef BEE_BASE_TEXT_H
#define BEE_BASE_TEXT_H

#include <stdio.h>
#include <string.h>

#include "base/buf.h"

static inline bool bee_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* The size of the UTF-8 byte-order mark that @text starts with, or 0. */
static inline size_t bee_bom_bytes(const char *text)
{
	return bee_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
}

void bee_text_add(struct bee_buf *buf, const void *bytes, size_t size);
/* Replaces the content of @scratch, and gives it as a C string. */
const char *bee_text_clean(struct bee_buf *scratch, const char *text);

/* For a terminal or a text file. */
void bee_text_print(FILE *out, const char *text);
/* For XML or HTML, in content or in a quoted attribute. */
void bee_text_print_xml(FILE *out, const char *text);
/* A JSON string with its quotes, which is also safe inside a script element or CDATA. */
void bee_text_print_json(FILE *out, const char *text);

/* How many columns clean text takes in a fixed-width font. */
size_t bee_text_width(const char *clean);
/* As bee_text_clean(), but text wider than @columns, at least 2, is cut and ends in "..". */
const char *bee_text_fit(struct bee_buf *scratch, const char *text, size_t columns);

#endif
