/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Percentiles of any number of values, in bounded memory and to within 1%. A zeroed one is empty. */
#ifndef BEE_ANALYSIS_VIEWS_HISTOGRAM_H
#define BEE_ANALYSIS_VIEWS_HISTOGRAM_H

#include "base/vec.h"

struct bee_histogram_bin {
	uint64_t floor; /* its values' leading bits */
	uint64_t count;
	double sum;
};

struct bee_histogram {
	BEE_VEC(struct bee_histogram_bin) bins; /* only those in use, in order */
	uint64_t count;
};

void bee_histogram_add(struct bee_histogram *histogram, uint64_t value);
/* The least value that @percent of them do not exceed. NAN if there are none. */
double bee_histogram_percentile(const struct bee_histogram *histogram, unsigned int percent);
void bee_histogram_free(struct bee_histogram *histogram);

#endif
