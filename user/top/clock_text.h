/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A time of day, as the screen shows it. */
#ifndef BEE_TOP_CLOCK_TEXT_H
#define BEE_TOP_CLOCK_TEXT_H

#include <time.h>

#include "analysis/profile/table.h"

/* "14:02:59", in local time. */
static inline struct bee_amount bee_clock_text(uint64_t realtime_ns)
{
	time_t seconds = (time_t)(realtime_ns / BEE_NS_PER_S);
	struct bee_amount amount = { "-" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(amount.text, sizeof(amount.text), "%T", &local);
	return amount;
}

#endif
