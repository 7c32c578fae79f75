/* SPDX-License-Identifier: MIT */
/* Binary search in whatever is sorted. */
#ifndef BEE_BASE_SEARCH_H
#define BEE_BASE_SEARCH_H

#include <stddef.h>

/*
 * How many of @count items meet @condition, which must hold for all those before some place and for
 * none after it. The condition calls an item's index @i.
 */
#define bee_count_leading(i, count, condition)                \
	({                                                    \
		size_t low_ = 0;                              \
		for (size_t high_ = (count); low_ < high_;) { \
			size_t i = low_ + (high_ - low_) / 2; \
			if (condition)                        \
				low_ = i + 1;                 \
			else                                  \
				high_ = i;                    \
		}                                             \
		low_;                                         \
	})

#endif
