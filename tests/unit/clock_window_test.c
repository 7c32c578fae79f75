// SPDX-License-Identifier: GPL-2.0-or-later
/* Times as people type them. The zone is Paris's, where it is Tuesday, 2026-12-29 16:30:00. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmocka.h>

#include "base/clock_window.h"

#define NOW_NS ((int64_t)1798558200 * (int64_t)BEE_NS_PER_S)

static void add_bound(char *text, size_t size, struct bee_bound bound)
{
	time_t seconds = (time_t)(bound.ns / (int64_t)BEE_NS_PER_S);
	size_t length = strlen(text);
	struct tm utc;

	if (bound.is_from_boot)
		snprintf(text + length, size - length, "boot+%ld ", (long)seconds);
	else if (bound.is_set)
		strftime(text + length, size - length, "%F %T ", gmtime_r(&seconds, &utc));
}

/* Gives the bounds in UTC, or the error. */
static const char *settled(const char *since, const char *until, int64_t end_ns)
{
	static struct bee_error err;
	struct bee_typed_time from = { 0 }, to = { 0 };
	struct bee_clock_window window;

	if ((since && bee_typed_start_parse(since, &err, &from) < 0) ||
	    (until && bee_typed_time_parse(until, &err, &to) < 0) ||
	    bee_clock_window_settle(&from, &to, NOW_NS, end_ns, &err, &window) < 0)
		return err.text;
	*err.text = 0;
	add_bound(err.text, sizeof(err.text), window.since);
	add_bound(err.text, sizeof(err.text), window.until);
	err.text[strlen(err.text) - 1] = 0;
	return err.text;
}

static void spellings(void **state)
{
	static const char *const cases[][2] = {
		{ "2026-12-22 14:00", "2026-12-22 13:00:00" },
		{ " 2026/12/22  14:00:07.5 ", "2026-12-22 13:00:07" },
		{ "2026-12-22T14:00:00Z", "2026-12-22 14:00:00" },
		{ "2026-12-22T14:00:00-0530", "2026-12-22 19:30:00" },
		{ "2026-12-22 14:00 +09:00", "2026-12-22 05:00:00" },
		{ "2026-12-22 14:00 UTC+2", "2026-12-22 12:00:00" },
		{ "2026-12-22 14:00:00 CET", "2026-12-22 13:00:00" },
		{ "2026-07-01 14:00", "2026-07-01 12:00:00" },
		{ "2026-12-22", "2026-12-21 23:00:00" },
		{ "Dec 22 14:02:07", "2026-12-22 13:02:07" },
		{ "22nd December, 2:30 PM", "2026-12-22 13:30:00" },
		{ "Dec 31", "2025-12-30 23:00:00" },
		{ "Tue Dec 22 14:00:00 UTC 2026", "2026-12-22 14:00:00" },
		{ "14:00", "2026-12-29 13:00:00" },
		{ "17:00", "2026-12-28 16:00:00" },
		{ "12am", "2026-12-28 23:00:00" },
		{ "today", "2026-12-28 23:00:00" },
		{ "Yesterday at noon", "2026-12-28 11:00:00" },
		{ "2pm yesterday", "2026-12-28 13:00:00" },
		{ "friday 9:05", "2026-12-25 08:05:00" },
		{ "tuesday", "2026-12-28 23:00:00" },
		{ "last Tuesday 14:00", "2026-12-22 13:00:00" },
		{ "now", "2026-12-29 15:30:00" },
		{ "2h ago", "2026-12-29 13:30:00" },
		{ "1 hour 30 min ago", "2026-12-29 14:00:00" },
		{ "an hour ago", "2026-12-29 14:30:00" },
		{ "-1.5d", "2026-12-28 03:30:00" },
		{ "now-5m", "2026-12-29 15:25:00" },
		{ "@1797948000.25", "2026-12-22 14:00:00" },
		{ "1797948000", "2026-12-22 14:00:00" },
		{ "22/Dec/2026:14:00:07 +0000", "2026-12-22 14:00:07" },
		{ "2026-12-22 14:00:07,250", "2026-12-22 13:00:07" },
		{ "20261222T140000Z", "2026-12-22 14:00:00" },
		{ "2.12.2026 14:00", "2026-12-02 13:00:00" },
		{ "10m", "2026-12-29 15:20:00" },
		{ "last hour", "2026-12-29 14:30:00" },
		{ "last 5 minutes", "2026-12-29 15:25:00" },
		{ "boot", "boot+0" },
		{ "boot + 1m30s", "boot+90" },
	};

	(void)state;
	for (size_t i = 0; i < BEE_ARRAY_LEN(cases); i++)
		assert_string_equal(settled(cases[i][0], NULL, NOW_NS), cases[i][1]);
}

static void an_end_follows_its_start(void **state)
{
	static const char *const cases[][3] = {
		{ "2026-12-22 14:00", "14:10", "2026-12-22 13:00:00 2026-12-22 13:10:00" },
		{ "2026-12-22 23:50", "0:10", "2026-12-22 22:50:00 2026-12-22 23:10:00" },
		{ "2026-12-22 14:00 UTC", "14:10", "2026-12-22 14:00:00 2026-12-22 14:10:00" },
		{ "14:00", "2026-12-22 14:10", "2026-12-22 13:00:00 2026-12-22 13:10:00" },
		{ "yesterday", "+90 min", "2026-12-27 23:00:00 2026-12-28 00:30:00" },
		{ "boot+10s", "+1m", "boot+10 boot+70" },
		/* The day on which the clocks go back has 25 hours. */
		{ "2026-10-25", "24:00", "2026-10-24 22:00:00 2026-10-25 23:00:00" },
		{ "2026-10-25 02:30 CEST", "02:30 cet", "2026-10-25 00:30:00 2026-10-25 01:30:00" },
	};

	(void)state;
	for (size_t i = 0; i < BEE_ARRAY_LEN(cases); i++)
		assert_string_equal(settled(cases[i][0], cases[i][1], NOW_NS), cases[i][2]);
}

static void a_time_of_day_is_on_the_recordings_day(void **state)
{
	(void)state;
	assert_string_equal(settled("16:00", "16:10", NOW_NS - 7 * 86400 * (int64_t)BEE_NS_PER_S),
			    "2026-12-22 15:00:00 2026-12-22 15:10:00");
}

static void what_is_no_one_time_is_refused(void **state)
{
	static const char *const cases[][3] = {
		{ "2026-10-25 02:30", NULL, "add CEST or CET" },
		{ "2026-03-29 02:30", NULL, "never came" },
		{ "2026-12-22 14:00 EST", NULL, "give UTC, or an offset" },
		{ "2026-02-30", NULL, "is no date" },
		{ "9999-01-01", NULL, "is no date" },
		{ "1h ago", "2h ago", "is not before" },
		{ NULL, "+5m", "after --since" },
		{ "12/22/2026", NULL, "give a time such as" },
		{ "14", NULL, "give a time such as" },
		{ "14:61", NULL, "give a time such as" },
		{ NULL, "2h", "give a time such as" },
		{ "", NULL, "give a time such as" },
		{ "@99999999999999999999", NULL, "give a time such as" },
		{ "999999999 weeks ago", NULL, "give a time such as" },
	};

	(void)state;
	for (size_t i = 0; i < BEE_ARRAY_LEN(cases); i++)
		if (!strstr(settled(cases[i][0], cases[i][1], NOW_NS), cases[i][2]))
			fail_msg("case %zu: %s", i, settled(cases[i][0], cases[i][1], NOW_NS));
}

static void a_range_names_both_zones_where_they_differ(void **state)
{
	int64_t start_ns = (int64_t)1792888200 * (int64_t)BEE_NS_PER_S;

	(void)state;
	assert_string_equal(bee_date_range_text(start_ns, start_ns + 3600 * BEE_NS_PER_S).text,
			    "2026-10-25 02:30:00 CEST to 02:30:00 CET");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spellings),
		cmocka_unit_test(an_end_follows_its_start),
		cmocka_unit_test(a_time_of_day_is_on_the_recordings_day),
		cmocka_unit_test(what_is_no_one_time_is_refused),
		cmocka_unit_test(a_range_names_both_zones_where_they_differ),
	};

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
