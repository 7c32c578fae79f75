/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The output formats. Each is one file here and one row in format.c. */
#ifndef BEE_EXPORT_FORMAT_H
#define BEE_EXPORT_FORMAT_H

#include <stdio.h>

#include "analysis/views/view.h"

struct bee_profile;

/* Where a timeline's format writes. It lasts until the view has finished. */
struct bee_export {
	FILE *out;
	const char *path; /* a temporary file may go beside it; NULL for a stream */

	/* Set by the format. */
	bool is_private; /* see bee_shown_arguments() */
	bool has_failed; /* in something other than a write to @out */
	struct bee_error failure;
};

/*
 * A format either writes a finished profile, or is a view that is fed a timeline. The caller finds
 * out whether @out took the bytes, so a writer need not check; a long one may give up once ferror()
 * is set. What is written depends on nothing but the profile or the timeline: not on a path, the
 * clock or the machine.
 */
struct bee_format {
	const char *name; /* as --format spells it */
	const char *extensions[3]; /* with the dot; ends with NULL */
	void (*write_profile)(const struct bee_profile *profile, FILE *out);
	struct bee_view (*begin_timeline)(struct bee_timeline *timeline, struct bee_export *to);
	bool is_binary; /* not for a terminal */
	bool lacks_title; /* a profile's format that does not say what was profiled */
	bool shows_report; /* the profile's tables are needed */
	bool shows_all_views; /* and its activity over time */
	bool has_labels; /* that say what each wait was on */
};

/* Ends with a zeroed one. */
extern const struct bee_format bee_formats[];

/* These ignore case. An extension serves as a name too. In a path, the longest that fits wins. */
const struct bee_format *bee_format_by_name(const char *name);
const struct bee_format *bee_format_by_path(const char *path);
bool bee_has_extension(const char *path, const char *extension);

void bee_write_csv(const struct bee_profile *profile, FILE *out);
void bee_write_d3(const struct bee_profile *profile, FILE *out);
void bee_write_dot(const struct bee_profile *profile, FILE *out);
void bee_write_folded(const struct bee_profile *profile, FILE *out);
void bee_write_html(const struct bee_profile *profile, FILE *out);
void bee_write_pprof(const struct bee_profile *profile, FILE *out);
void bee_write_stats(const struct bee_profile *profile, FILE *out);
void bee_write_svg(const struct bee_profile *profile, FILE *out);
void bee_write_text(const struct bee_profile *profile, FILE *out);
void bee_write_xml(const struct bee_profile *profile, FILE *out);

#endif
