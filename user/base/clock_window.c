// SPDX-License-Identifier: MIT
/* Finds the day and the zone that a typed time means, also where the clocks change. */
#include "base/clock_window.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define NS_PER_S ((int64_t)BEE_NS_PER_S)
#define DAY_S 86400
/* A time that lacks only this much of a whole second is shown as that second. */
#define NEARLY_NS (NS_PER_S / 50)
#define FIRST_YEAR 1970
#define LAST_YEAR (sizeof(time_t) < 8 ? 2037 : 2200)

/* The day that @ns falls on where @typed is, as the seconds of that day's start in UTC. */
static time_t day_of(const struct bee_typed_time *typed, int64_t ns)
{
	time_t seconds = (time_t)(ns / NS_PER_S);
	struct tm local = { 0 };

	localtime_r(&seconds, &local);
	seconds += typed->has_offset ? typed->offset_s : local.tm_gmtoff;
	return seconds - (seconds % DAY_S + DAY_S) % DAY_S;
}

/* What local clocks showed a reading at: twice where they went back, and never where they skipped it. */
struct readings {
	time_t at[2];
	char zones[2][16];
	size_t count;
};

/* The offset is that of the day before or of the day after. */
static struct readings find_readings(time_t reading)
{
	struct readings found = { 0 };

	for (int side = -1; side <= 1; side += 2) {
		time_t near = reading + (time_t)side * DAY_S;
		struct tm there = { 0 }, local = { 0 };

		localtime_r(&near, &there);

		time_t at = reading - there.tm_gmtoff;

		localtime_r(&at, &local);
		if (local.tm_gmtoff != there.tm_gmtoff || (found.count && found.at[0] == at))
			continue;
		strftime(found.zones[found.count], sizeof(found.zones[0]), "%Z", &local);
		if (found.count && !strcmp(found.zones[0], found.zones[1]))
			strftime(found.zones[1], sizeof(found.zones[0]), "%z", &local);
		found.at[found.count++] = at;
	}
	return found;
}

static int choose_reading(const struct bee_typed_time *typed, time_t reading, struct bee_error *err,
			  time_t *out)
{
	struct readings found = find_readings(reading);

	/* Some countries skip midnight, and their day starts at one. */
	if (!found.count && !typed->has_time)
		found = find_readings(reading + DAY_S / 24);
	if (!found.count)
		return bee_fail_usage(
			err, "'%s' never came, as the clocks went forward; give a time after that",
			typed->text);
	for (size_t i = 0; i < found.count; i++) {
		*out = found.at[i];
		if (*typed->zone ? !strcasecmp(typed->zone, found.zones[i]) :
				   found.count == 1 || !typed->has_time)
			return 0;
	}
	if (*typed->zone)
		return bee_fail_usage(
			err,
			"'%s': the local zone was then %s, and %s is not known here; give UTC, or an offset such as +01:00",
			typed->text, found.zones[0], typed->zone);
	return bee_fail_usage(err, "'%s' came twice, as the clocks went back; add %s or %s",
			      typed->text, found.zones[0], found.zones[1]);
}

/* @out_ns is set after a failure too, to within an hour or so. */
static int on_day(const struct bee_typed_time *typed, time_t day, struct bee_error *err,
		  int64_t *out_ns)
{
	time_t reading = day + (time_t)(typed->ns / NS_PER_S), at = reading - typed->offset_s;
	int result = 0;

	if (!typed->has_offset) {
		struct tm local = { 0 };

		localtime_r(&reading, &local);
		at -= local.tm_gmtoff;
		result = choose_reading(typed, reading, err, &at);
	}
	*out_ns = (int64_t)at * NS_PER_S + typed->ns % NS_PER_S;
	return result;
}

static int on_date(const struct bee_typed_time *typed, int year, struct bee_error *err,
		   int64_t *out_ns)
{
	struct tm date = { .tm_year = year - 1900,
			   .tm_mon = typed->month - 1,
			   .tm_mday = typed->day };
	time_t day = timegm(&date);

	*out_ns = INT64_MAX;
	if (year < FIRST_YEAR || year > (int)LAST_YEAR || date.tm_mon != typed->month - 1 ||
	    date.tm_mday != typed->day)
		return bee_fail_usage(err,
				      "'%s' is no date from %d to %d; give year, month and day",
				      typed->text, FIRST_YEAR, (int)LAST_YEAR);
	return on_day(typed, day, err, out_ns);
}

static int settle_date(const struct bee_typed_time *typed, int64_t now_ns, struct bee_error *err,
		       int64_t *out_ns)
{
	time_t today = day_of(typed, now_ns);
	struct tm date;

	gmtime_r(&today, &date);
	if (typed->kind == BEE_TYPED_DAYS_AGO)
		return on_day(typed, today - (time_t)typed->day * DAY_S, err, out_ns);
	if (typed->kind == BEE_TYPED_WEEKDAY) {
		int days = (date.tm_wday - typed->day + 7) % 7;

		return on_day(typed, today - (time_t)(days ?: 7 * typed->skips_today) * DAY_S, err,
			      out_ns);
	}

	/* A date with no year is of the last twelve months, or tomorrow's, which may end a window. */
	time_t tomorrow = today + DAY_S;

	gmtime_r(&tomorrow, &date);

	bool is_to_come = (typed->month - 1) * 32 + typed->day > date.tm_mon * 32 + date.tm_mday;

	return on_date(typed, typed->year ?: date.tm_year + 1900 - is_to_come, err, out_ns);
}

/* For all but a time with no day. */
static int settle(const struct bee_typed_time *typed, int64_t now_ns, struct bee_error *err,
		  struct bee_bound *out)
{
	*out = (struct bee_bound){ .ns = typed->kind == BEE_TYPED_AGO ? now_ns - typed->ns :
									typed->ns,
				   .is_set = typed->kind != BEE_TYPED_NONE,
				   .is_from_boot = typed->kind == BEE_TYPED_BOOT };
	return typed->kind > BEE_TYPED_TIME ? settle_date(typed, now_ns, err, &out->ns) : 0;
}

/* The last such time before @limit_ns, or with @is_after, the first after it. */
static int next_to(const struct bee_typed_time *typed, int64_t limit_ns, bool is_after,
		   struct bee_error *err, int64_t *out_ns)
{
	time_t day = day_of(typed, limit_ns);
	int result = on_day(typed, day, err, out_ns);

	if (is_after ? *out_ns > limit_ns : *out_ns < limit_ns)
		return result;
	return on_day(typed, is_after ? day + DAY_S : day - DAY_S, err, out_ns);
}

static bool is_by_clock(struct bee_bound bound)
{
	return bound.is_set && !bound.is_from_boot;
}

int bee_clock_window_settle(const struct bee_typed_time *since, const struct bee_typed_time *until,
			    int64_t now_ns, int64_t end_ns, struct bee_error *err,
			    struct bee_clock_window *out)
{
	struct bee_typed_time end = *until;

	tzset();
	if (since->kind == BEE_TYPED_LATER || (end.kind == BEE_TYPED_LATER && !since->kind))
		return bee_fail_usage(
			err,
			"'%s' says how long after --since a window ends; give that a time of its own",
			since->text ?: end.text);
	if (settle(since, now_ns, err, &out->since) < 0 ||
	    settle(&end, now_ns, err, &out->until) < 0)
		return -1;
	if (since->kind == BEE_TYPED_TIME &&
	    next_to(since,
		    is_by_clock(out->until) && end.kind != BEE_TYPED_TIME &&
				    end.kind != BEE_TYPED_LATER ?
			    BEE_MIN(out->until.ns, end_ns) :
			    end_ns,
		    false, err, &out->since.ns) < 0)
		return -1;
	if (end.kind == BEE_TYPED_LATER) {
		out->until = out->since;
		out->until.ns += end.ns;
	} else if (end.kind == BEE_TYPED_TIME) {
		/* In "--since '14:00 UTC' --until 14:10", the zone is said once for both. */
		if (since->has_offset && !end.has_offset && !*end.zone) {
			end.has_offset = true;
			end.offset_s = since->offset_s;
		}
		if ((is_by_clock(out->since) ?
			     next_to(&end, out->since.ns, true, err, &out->until.ns) :
			     next_to(&end, end_ns + DAY_S / 24 * NS_PER_S, false, err,
				     &out->until.ns)) < 0)
			return -1;
	}
	if (out->since.is_set && out->until.is_set &&
	    out->since.is_from_boot == out->until.is_from_boot && out->since.ns >= out->until.ns)
		return bee_fail_usage(err, "'%s' is not before '%s'; give an earlier start",
				      since->text, end.text);
	return 0;
}

static struct bee_date_text format_local(int64_t ns, const char *format)
{
	time_t seconds = (time_t)(ns / NS_PER_S + (ns % NS_PER_S >= NS_PER_S - NEARLY_NS));
	struct bee_date_text made = { "" };
	struct tm local;

	tzset();
	if (localtime_r(&seconds, &local))
		strftime(made.text, sizeof(made.text), format, &local);
	return made;
}

struct bee_date_text bee_date_text(int64_t ns)
{
	return format_local(ns, "%F %T %Z");
}

struct bee_date_text bee_date_range_text(int64_t start_ns, int64_t end_ns)
{
	bool is_one_zone =
		!strcmp(format_local(start_ns, "%z").text, format_local(end_ns, "%z").text);
	bool is_one_day =
		!strcmp(format_local(start_ns, "%F").text, format_local(end_ns, "%F").text);
	struct bee_date_text made;

	snprintf(made.text, sizeof(made.text), "%.48s to %.48s",
		 format_local(start_ns, is_one_zone ? "%F %T" : "%F %T %Z").text,
		 format_local(end_ns, is_one_day ? "%T %Z" : "%F %T %Z").text);
	return made;
}

struct bee_date_text bee_length_text(uint64_t ns)
{
	static const struct {
		const char *name;
		unsigned long seconds;
	} units[] = { { "d", DAY_S }, { "h", 3600 }, { "min", 60 }, { "s", 1 } };
	uint64_t seconds = (ns / (BEE_NS_PER_S / 2) + 1) / 2;
	struct bee_date_text made;
	size_t unit = 0;

	if (seconds < 60) {
		snprintf(made.text, sizeof(made.text), "%.3g s", (double)ns / 1e9);
		return made;
	}
	while (seconds < units[unit].seconds)
		unit++;

	unsigned long rest =
		(unsigned long)(seconds % units[unit].seconds) / units[unit + 1].seconds;

	snprintf(made.text, sizeof(made.text), rest ? "%lu %s %lu %s" : "%lu %s",
		 (unsigned long)(seconds / units[unit].seconds), units[unit].name, rest,
		 units[unit + 1].name);
	return made;
}
