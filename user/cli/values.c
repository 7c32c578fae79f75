// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DAY_NS (BEE_NS_PER_S * 3600 * 24)
#define MAX_TIME_NS (3650 * DAY_NS)

struct unit {
	const char *name;
	uint64_t factor;
};

int bee_parse_number(const char *text, uint64_t min, uint64_t max, struct bee_error *err,
		     uint64_t *out)
{
	char *end;

	errno = 0;
	*out = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || *out < min || *out > max)
		return bee_fail_usage(err, "give a whole number from %" PRIu64 " to %" PRIu64, min,
				      max);
	return 0;
}

/* Negative if @text is not a decimal number followed by one of @units. */
static double parse_quantity(const char *text, const struct unit *units)
{
	char *end;
	double number = strtod(text, &end);

	if (end == text || end != text + strspn(text, "0123456789."))
		return -1;
	for (end += *end == ' '; units->name; units++)
		if (strcasecmp(end, units->name) == 0)
			return number * (double)units->factor + 0.5;
	return -1;
}

int bee_parse_size(const char *text, uint64_t min, uint64_t max, struct bee_error *err,
		   uint64_t *out)
{
	static const struct unit units[] = {
		{ "", 1 },	    { "b", 1 },	       { "k", 1 << 10 },   { "kb", 1 << 10 },
		{ "kib", 1 << 10 }, { "m", 1 << 20 },  { "mb", 1 << 20 },  { "mib", 1 << 20 },
		{ "g", 1 << 30 },   { "gb", 1 << 30 }, { "gib", 1 << 30 }, { 0 },
	};
	double bytes = parse_quantity(text, units);

	if (bytes < (double)min || bytes >= (double)max + 1)
		return bee_fail_usage(err,
				      "give a size from %" PRIu64 " to %" PRIu64
				      " bytes; K, M and G may follow the number",
				      min, max);
	*out = (uint64_t)bytes;
	return 0;
}

int bee_parse_percent(const char *text, struct bee_error *err, uint32_t *out_per_mille)
{
	static const struct unit units[] = { { "", 10 }, { "%", 10 }, { 0 } };
	double per_mille = parse_quantity(text, units);

	if (per_mille < 1 || per_mille >= 1001)
		return bee_fail_usage(err, "give a percentage from 0.1 to 100");
	*out_per_mille = (uint32_t)per_mille;
	return 0;
}

int bee_parse_time(const char *text, struct bee_error *err, uint64_t *out_ns)
{
	static const struct unit units[] = {
		{ "", BEE_NS_PER_MS },
		{ "ns", 1 },
		{ "us", BEE_NS_PER_US },
		{ "ms", BEE_NS_PER_MS },
		{ "s", BEE_NS_PER_S },
		{ "sec", BEE_NS_PER_S },
		{ "m", 60 * BEE_NS_PER_S },
		{ "min", 60 * BEE_NS_PER_S },
		{ "h", 3600 * BEE_NS_PER_S },
		{ "d", DAY_NS },
		{ "day", DAY_NS },
		{ "days", DAY_NS },
		{ "w", 7 * DAY_NS },
		{ "week", 7 * DAY_NS },
		{ "weeks", 7 * DAY_NS },
		{ 0 },
	};
	double ns = parse_quantity(text, units);

	if (ns < 0 || ns > (double)MAX_TIME_NS)
		return bee_fail_usage(err,
				      "give a time such as 500ms, 2s or 5m, of up to 10 years");
	*out_ns = (uint64_t)ns;
	if (!text[strspn(text, "0123456789.")] && *out_ns && *out_ns < 100 * BEE_NS_PER_MS)
		return bee_fail_usage(err,
				      "that could be seconds or milliseconds; write %ss or %sms",
				      text, text);
	return 0;
}
