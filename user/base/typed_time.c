// SPDX-License-Identifier: MIT
/* Takes a typed time apart, a word at a time. */
#include "base/typed_time.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MINUTE_S 60
#define HOUR_S 3600
#define DAY_S 86400
/* About the year 2200. With the longest length added, it still fits in nanoseconds. */
#define MAX_EPOCH_S 7.2e9
#define EPOCH_DIGITS 10
#define MAX_LENGTH_S (3650.0 * DAY_S)
#define MAX_OFFSET_HOURS 14

static const char *const months[] = { "january",  "february", "march",	"april",     "may",
				      "june",	  "july",     "august", "september", "october",
				      "november", "december", NULL };
static const char *const weekdays[] = { "sunday",   "monday", "tuesday",  "wednesday",
					"thursday", "friday", "saturday", NULL };

static void skip_blanks(const char **at)
{
	*at += strspn(*at, " \t,");
}

static size_t word_length(const char *at)
{
	size_t length = 0;

	while (isalpha((unsigned char)at[length]))
		length++;
	return length;
}

/* The whole of @word, or at least @least of its letters. */
static bool take_prefix(const char **at, const char *word, size_t least)
{
	const char *next = *at;

	skip_blanks(&next);

	size_t length = word_length(next);

	if (length < least || strncasecmp(next, word, length) != 0)
		return false;
	*at = next + length;
	return true;
}

static bool take_word(const char **at, const char *word)
{
	return take_prefix(at, word, strlen(word));
}

/* Gives its index, or -1. */
static int take_name(const char **at, const char *const *names)
{
	for (int i = 0; names[i]; i++)
		if (take_prefix(at, names[i], 3))
			return i;
	return -1;
}

static bool take_digits(const char **at, size_t least, size_t most, int *out)
{
	size_t length = strspn(*at, "0123456789");

	if (length < least || length > most)
		return false;
	*out = (int)strtol(*at, NULL, 10);
	*at += length;
	return true;
}

static bool take_char(const char **at, const char *any_of)
{
	bool is_there = **at && strchr(any_of, **at);

	*at += is_there;
	return is_there;
}

static bool is_fraction(const char *at)
{
	/* Python's and Java's logs have a comma, and milliseconds. */
	return *at == ',' ? strspn(at + 1, "0123456789") == 3 :
			    *at == '.' && isdigit((unsigned char)at[1]);
}

/* What follows a point, in nanoseconds. A double would lose some of them beside a date. */
static int64_t take_fraction(const char **at)
{
	int64_t ns = 0;

	if (!is_fraction(*at))
		return 0;
	++*at;
	for (int64_t place = (int64_t)BEE_NS_PER_S / 10; isdigit((unsigned char)**at); place /= 10)
		ns += (*(*at)++ - '0') * place;
	return ns;
}

static double take_unit(const char **at)
{
	static const struct {
		const char *name;
		size_t least;
		double seconds;
	} units[] = {
		{ "ms", 2, 0.001 },	    { "seconds", 1, 1 },     { "secs", 4, 1 },
		{ "minutes", 1, MINUTE_S }, { "mins", 4, MINUTE_S }, { "hours", 1, HOUR_S },
		{ "hrs", 2, HOUR_S },	    { "days", 1, DAY_S },    { "weeks", 1, 7 * DAY_S },
	};

	for (size_t i = 0; i < BEE_ARRAY_LEN(units); i++)
		if (take_prefix(at, units[i].name, units[i].least))
			return units[i].seconds;
	return 0;
}

/* "90 min", "1h30m", "an hour" */
static bool take_length(const char **at, int64_t *out_ns)
{
	double seconds = 0;
	bool has_any = false;

	for (const char *next = *at;; *at = next, has_any = true) {
		int whole = 1;

		skip_blanks(&next);
		if (!take_word(&next, "an") && !take_word(&next, "a") &&
		    !take_digits(&next, 1, 9, &whole))
			break;

		double number = whole + (*next == '.' ? (double)take_fraction(&next) / 1e9 : 0);
		double unit = take_unit(&next);

		if (unit == 0)
			break;
		seconds += number * unit;
	}
	if (!has_any || seconds > MAX_LENGTH_S)
		return false;
	*out_ns = (int64_t)(seconds * 1e9 + 0.5);
	return true;
}

static bool is_at_end(const char *at)
{
	skip_blanks(&at);
	return !*at;
}

static bool parse_epoch(const char *at, struct bee_typed_time *out)
{
	size_t length = strspn(at, "0123456789");
	double seconds = strtod(at, NULL);

	if (!length || seconds > MAX_EPOCH_S)
		return false;
	out->kind = BEE_TYPED_ABSOLUTE;
	out->ns = strtoll(at, NULL, 10) * (int64_t)BEE_NS_PER_S;
	at += length;
	out->ns += take_fraction(&at);
	return is_at_end(at);
}

/* "last hour", "last 10 minutes" */
static bool parse_last(const char *at, struct bee_typed_time *out)
{
	if (!take_word(&at, "last"))
		return false;
	out->kind = BEE_TYPED_AGO;
	if (!take_length(&at, &out->ns))
		out->ns = (int64_t)(take_unit(&at) * 1e9);
	return out->ns && is_at_end(at);
}

/* "20261222T140000Z", as in the names of a history's files. */
static bool expand_compact(const char *at, char *out, size_t size)
{
	if (strspn(at, "0123456789") != 8 || at[8] != 'T' || strspn(at + 9, "0123456789") != 6)
		return false;
	return (size_t)snprintf(out, size, "%.4s-%.2s-%.2s %.2s:%.2s:%s", at, at + 4, at + 6,
				at + 9, at + 11, at + 13) < size;
}

static bool parse_relative(const char *at, struct bee_typed_time *out)
{
	bool has_origin = true;

	out->kind = BEE_TYPED_AGO;
	if (take_word(&at, "boot"))
		out->kind = BEE_TYPED_BOOT;
	else
		has_origin = take_word(&at, "now");
	skip_blanks(&at);
	if (has_origin && !*at)
		return true;
	if (out->kind == BEE_TYPED_AGO && take_char(&at, "-"))
		return take_length(&at, &out->ns) && is_at_end(at);
	if (out->kind == BEE_TYPED_AGO && has_origin)
		return false;
	if (take_char(&at, "+")) {
		out->kind = has_origin ? BEE_TYPED_BOOT : BEE_TYPED_LATER;
		return take_length(&at, &out->ns) && is_at_end(at);
	}
	return !has_origin && take_length(&at, &out->ns) && take_word(&at, "ago") && is_at_end(at);
}

/* "14:00", "14:00:07.5", "2pm", "2:30 PM", "noon" */
static bool take_time(const char **from, struct bee_typed_time *out)
{
	const char *at = *from;
	int hour = 0, minute = 0, second = 0;
	int64_t fraction_ns = 0;

	if (take_word(&at, "noon")) {
		hour = 12;
	} else if (!take_word(&at, "midnight")) {
		if (!take_digits(&at, 1, 2, &hour))
			return false;

		bool has_minute = take_char(&at, ":");

		if ((has_minute && !take_digits(&at, 2, 2, &minute)) ||
		    (take_char(&at, ":") && !take_digits(&at, 2, 2, &second)))
			return false;
		fraction_ns = take_fraction(&at);

		bool is_pm = take_word(&at, "pm"), is_of_twelve = is_pm || take_word(&at, "am");

		if (is_of_twelve ? hour < 1 || hour > 12 : !has_minute)
			return false;
		if (is_of_twelve)
			hour = hour % 12 + 12 * is_pm;
	}
	if (minute > 59 || second > 60 || hour > 24 || (hour == 24 && (minute || second)))
		return false;
	out->ns = (int64_t)(hour * HOUR_S + minute * MINUTE_S + second) * (int64_t)BEE_NS_PER_S +
		  fraction_ns;
	*from = at;
	return out->has_time = true;
}

/* "+01:00", "-0530", "+01" */
static bool take_offset(const char **from, struct bee_typed_time *out)
{
	const char *at = *from;
	int sign = *at == '-' ? -1 : 1, hours, minutes = 0;

	if (!take_char(&at, "+-"))
		return false;
	if (take_digits(&at, 4, 4, &hours)) {
		minutes = hours % 100;
		hours /= 100;
	} else if (!take_digits(&at, 1, 2, &hours) ||
		   (take_char(&at, ":") && !take_digits(&at, 2, 2, &minutes))) {
		return false;
	}
	if (hours > MAX_OFFSET_HOURS || minutes > 59)
		return false;
	out->offset_s = sign * (hours * HOUR_S + minutes * MINUTE_S);
	*from = at;
	return out->has_offset = true;
}

static bool take_zone(const char **at, struct bee_typed_time *out)
{
	size_t length = word_length(*at);

	if (take_word(at, "z") || take_word(at, "utc") || take_word(at, "gmt")) {
		take_offset(at, out);
		return out->has_offset = true;
	}
	if (length < 3 || length >= sizeof(out->zone))
		return take_offset(at, out);
	memcpy(out->zone, *at, length);
	*at += length;
	return true;
}

static void take_ordinal(const char **at)
{
	(void)(take_word(at, "st") || take_word(at, "nd") || take_word(at, "rd") ||
	       take_word(at, "th"));
}

/* What follows the day in "22.12.2026", and in "22/Dec/2026:" of a web server's log. */
static bool take_month_and_year(const char **at, int *month, int *year)
{
	if (take_char(at, "."))
		return take_digits(at, 1, 2, month) && take_char(at, ".") &&
		       take_digits(at, 4, 4, year);
	if (!take_char(at, "/-") || !(*month = take_name(at, months) + 1) || !take_char(at, "/-") ||
	    !take_digits(at, 4, 4, year))
		return false;
	take_char(at, ":");
	return true;
}

/* Those, "2026-12-22", "2026/12/22", "Dec 22" and "22nd December". A year may follow the last two. */
static bool take_date(const char **from, struct bee_typed_time *out)
{
	const char *at = *from;
	int year = 0, month, day;

	if (take_digits(&at, 4, 4, &year)) {
		if (!take_char(&at, "-/.") || !take_digits(&at, 1, 2, &month) ||
		    !take_char(&at, "-/.") || !take_digits(&at, 1, 2, &day))
			return false;
		if (toupper((unsigned char)*at) == 'T' && isdigit((unsigned char)at[1]))
			at++;
	} else if ((month = take_name(&at, months) + 1)) {
		skip_blanks(&at);
		if (!take_digits(&at, 1, 2, &day))
			return false;
		take_ordinal(&at);
	} else {
		if (!take_digits(&at, 1, 2, &day))
			return false;
		take_ordinal(&at);
		if (!(month = take_name(&at, months) + 1) &&
		    !take_month_and_year(&at, &month, &year))
			return false;
	}
	out->kind = BEE_TYPED_DATE;
	out->year = year;
	out->month = month;
	out->day = day;
	*from = at;
	return true;
}

static bool take_day(const char **at, struct bee_typed_time *out)
{
	bool is_today = take_word(at, "today");
	int weekday;

	if (is_today || take_word(at, "yesterday")) {
		out->kind = BEE_TYPED_DAYS_AGO;
		out->day = !is_today;
		return true;
	}
	out->skips_today = out->skips_today || take_word(at, "last");
	if ((weekday = take_name(at, weekdays)) < 0)
		return false;
	out->kind = BEE_TYPED_WEEKDAY;
	out->day = weekday;
	return true;
}

/* The parts may come in any order, as in what date(1) prints. A date outranks its weekday. */
static bool parse_calendar(const char *at, struct bee_typed_time *out)
{
	out->kind = BEE_TYPED_TIME;
	for (skip_blanks(&at); *at; skip_blanks(&at)) {
		bool has_zone = out->has_offset || *out->zone;
		bool has_day = out->kind != BEE_TYPED_TIME;

		if (!take_word(&at, "at") &&
		    !((!has_day || out->kind == BEE_TYPED_WEEKDAY) && take_date(&at, out)) &&
		    !(!has_day && take_day(&at, out)) && !(!out->has_time && take_time(&at, out)) &&
		    !(out->kind == BEE_TYPED_DATE && !out->year &&
		      take_digits(&at, 4, 4, &out->year)) &&
		    !(!has_zone && (has_day || out->has_time) && take_zone(&at, out)))
			return false;
	}
	return (out->has_time || out->kind != BEE_TYPED_TIME) &&
	       (!out->skips_today || out->kind == BEE_TYPED_WEEKDAY);
}

int bee_typed_time_parse(const char *text, struct bee_error *err, struct bee_typed_time *out)
{
	const char *at = text;
	char expanded[48];

	skip_blanks(&at);
	*out = (struct bee_typed_time){ .text = text };
	if (expand_compact(at, expanded, sizeof(expanded)))
		at = expanded;
	if (*at == '@' || strspn(at, "0123456789") == EPOCH_DIGITS ?
		    parse_epoch(at + (*at == '@'), out) :
		    parse_last(at, out) || parse_relative(at, out))
		return 0;
	*out = (struct bee_typed_time){ .text = text };
	if (parse_calendar(at, out))
		return 0;
	return bee_fail_usage(
		err,
		"give a time such as 14:00, '2026-12-22 14:00', 'yesterday 2pm', '2h ago' or boot+30s");
}

int bee_typed_start_parse(const char *text, struct bee_error *err, struct bee_typed_time *out)
{
	const char *at = text;

	*out = (struct bee_typed_time){ .text = text, .kind = BEE_TYPED_AGO };
	return take_length(&at, &out->ns) && is_at_end(at) ? 0 :
							     bee_typed_time_parse(text, err, out);
}
