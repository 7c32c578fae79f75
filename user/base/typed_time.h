/* SPDX-License-Identifier: MIT */
/* Reads a time of day or a date as people type it. What is left unsaid is settled in clock_window.h. */
#ifndef BEE_BASE_TYPED_TIME_H
#define BEE_BASE_TYPED_TIME_H

#include "base/error.h"

enum bee_typed_time_kind {
	BEE_TYPED_NONE,
	BEE_TYPED_ABSOLUTE, /* @ns after 1970 began */
	BEE_TYPED_AGO, /* @ns before now */
	BEE_TYPED_LATER, /* @ns after the window's start */
	BEE_TYPED_BOOT, /* @ns after the machine booted */
	/* These have a time of day, @ns after midnight, and perhaps a zone. */
	BEE_TYPED_TIME, /* on whichever day fits */
	BEE_TYPED_DAYS_AGO, /* @day days before today */
	BEE_TYPED_WEEKDAY, /* @day counts from Sunday */
	BEE_TYPED_DATE, /* @year is 0 if it was not given */
};

/* Zeroed, there is none. */
struct bee_typed_time {
	const char *text; /* as it was typed */
	enum bee_typed_time_kind kind;
	int64_t ns;
	int year, month, day;
	bool has_time, skips_today; /* "last Tuesday", on a Tuesday */
	bool has_offset;
	int offset_s; /* east of UTC */
	char zone[8]; /* the name of a local zone, such as CEST; or "" */
};

/* Fails with a usage error that shows some forms. @text must outlive @out. */
int bee_typed_time_parse(const char *text, struct bee_error *err, struct bee_typed_time *out);
/* For a window's start, where "10m" can only mean that long ago. */
int bee_typed_start_parse(const char *text, struct bee_error *err, struct bee_typed_time *out);

#endif
