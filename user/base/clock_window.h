/* SPDX-License-Identifier: MIT */
/* Turns two typed times into a window by the clock, and such a window back into words. */
#ifndef BEE_BASE_CLOCK_WINDOW_H
#define BEE_BASE_CLOCK_WINDOW_H

#include "base/typed_time.h"

/* Nanoseconds after 1970 began, or after the boot. */
struct bee_bound {
	int64_t ns;
	bool is_set, is_from_boot;
};

struct bee_clock_window {
	struct bee_bound since, until;
};

/*
 * Either time may be none. "Ago", "yesterday" and weekdays count from @now_ns. A time with no day
 * is the last such before the end: @until, or else @end_ns, where the recording ends.
 */
int bee_clock_window_settle(const struct bee_typed_time *since, const struct bee_typed_time *until,
			    int64_t now_ns, int64_t end_ns, struct bee_error *err,
			    struct bee_clock_window *out);

struct bee_date_text {
	char text[112];
};

/* In local time, to the second, in a form that is read back: "2026-12-22 14:00:00 CET". */
struct bee_date_text bee_date_text(int64_t ns);
/* "2026-12-22 14:00:00 to 14:10:00 CET" */
struct bee_date_text bee_date_range_text(int64_t start_ns, int64_t end_ns);
/* "6 d 4 h", "12 min 30 s", "8.5 s" */
struct bee_date_text bee_length_text(uint64_t ns);

#endif
