/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names in a series: out.1.pb, out.2.pb. @stem_size is where the path's extension starts. */
#ifndef BEE_RECORD_STORE_NUMBERING_H
#define BEE_RECORD_STORE_NUMBERING_H

#include "base/util.h"

/* Number 0 changes nothing. */
char *bee_numbered_path(const char *path, size_t stem_size, unsigned int number);
/* The highest number that a file of the series has, or 0. */
unsigned int bee_last_number(const char *path, size_t stem_size);

#endif
