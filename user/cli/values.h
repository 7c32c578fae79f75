/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the values of options. Each fails with a usage error that shows the right form. */
#ifndef BEE_CLI_VALUES_H
#define BEE_CLI_VALUES_H

#include "base/error.h"

int bee_parse_number(const char *text, uint64_t min, uint64_t max, struct bee_error *err,
		     uint64_t *out);
/* Bytes, or with K, M or G (also KB, KiB and so on), all in powers of 1024. */
int bee_parse_size(const char *text, uint64_t min, uint64_t max, struct bee_error *err,
		   uint64_t *out);
/* From 0.1 to 100, perhaps with a % sign. */
int bee_parse_percent(const char *text, struct bee_error *err, uint32_t *out_per_mille);
/* With ns, us, ms, s, m, h, d or w, and perhaps a fraction. A bare number is ms: 0, or 100 and more. */
int bee_parse_time(const char *text, struct bee_error *err, uint64_t *out_ns);

#endif
