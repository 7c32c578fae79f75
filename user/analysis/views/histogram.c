// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/histogram.h"

#include <math.h>
#include <string.h>

#include "base/search.h"

#define KEPT_BITS 8

static uint64_t floor_of(uint64_t value)
{
	int dropped_bits = 64 - __builtin_clzll(value | 1) - KEPT_BITS;

	return dropped_bits > 0 ? value >> dropped_bits << dropped_bits : value;
}

void bee_histogram_add(struct bee_histogram *histogram, uint64_t value)
{
	uint64_t floor = floor_of(value);
	size_t low = bee_count_leading(i, histogram->bins.len, histogram->bins.at[i].floor < floor);
	struct bee_histogram_bin *bin;

	bee_vec_reserve(&histogram->bins, histogram->bins.len + 1);
	bin = &histogram->bins.at[low];
	if (low == histogram->bins.len || bin->floor != floor) {
		memmove(bin + 1, bin, (histogram->bins.len++ - low) * sizeof(*bin));
		*bin = (struct bee_histogram_bin){ floor };
	}
	bin->count++;
	bin->sum += (double)value;
	histogram->count++;
}

double bee_histogram_percentile(const struct bee_histogram *histogram, unsigned int percent)
{
	uint64_t seen = 0;

	bee_vec_for_each(bin, &histogram->bins) {
		seen += bin->count;
		if (seen * 100 >= histogram->count * percent)
			return round(bin->sum / (double)bin->count);
	}
	return NAN;
}

void bee_histogram_free(struct bee_histogram *histogram)
{
	bee_vec_free(&histogram->bins);
	histogram->count = 0;
}
