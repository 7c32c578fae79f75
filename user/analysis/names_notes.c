// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts into words what a capture's names lack, and in which files. */
#include "analysis/names_lookup.h"
#include "base/buf.h"

#define MAX_FILES_TOLD 3

static const struct {
	uint32_t flag;
	bool is_about_dwarf;
	const char *what, *why;
} lacks[] = {
	{ .flag = BEE_NAME_SYMBOLS_TOO_LARGE,
	  .what = "names",
	  .why = "the symbols did not fit in the memory available; "
		 "replay with --symfs / where more is free" },
	{ .flag = BEE_NAME_DWARF_TOO_LARGE,
	  .is_about_dwarf = true,
	  .what = "inlined functions and lines",
	  .why = "the debug information did not fit in the memory available; "
		 "replay with --symfs / where more is free" },
	{ .flag = BEE_NAME_SPLIT_DWARF_MISSING,
	  .is_about_dwarf = true,
	  .what = "inlined functions",
	  .why = "the .dwo files of that build were not found; "
		 "replay with --debug-dir DIR, where DIR has them, or the program's .dwp" },
	{ .flag = BEE_NAME_DWARF_UNREADABLE,
	  .is_about_dwarf = true,
	  .what = "inlined functions and lines",
	  .why = "the debug information is damaged, incomplete, or of a kind that is not read" },
};

/* Empty if no file has @flag. */
static void list_files(const struct bee_name_lookup *lookup, uint32_t flag, struct bee_buf *out)
{
	const struct bee_capture *capture = lookup->finder.capture;
	size_t count = 0;

	for (size_t file = 0; file < lookup->lacks.len; file++) {
		if (!(lookup->lacks.at[file] & flag) || ++count > MAX_FILES_TOLD)
			continue;
		bee_buf_add_text(out, count > 1 ? ", " : "");
		bee_buf_add_text(out,
				 basename(bee_capture_text(capture, capture->files.at[file].path)));
	}
	if (count <= MAX_FILES_TOLD)
		return;
	bee_buf_add_text(out, " and ");
	bee_buf_add_text(out, bee_amount(BEE_UNIT_COUNT, (double)(count - MAX_FILES_TOLD)).text);
	bee_buf_add_text(out, " more");
}

void bee_name_lookup_add_notes(const struct bee_name_lookup *lookup, struct bee_report *report)
{
	const struct bee_naming_options *options = lookup->finder.options;
	bool shows_dwarf = !options->no_inlines || options->shows_lines;

	for (size_t i = 0; i < BEE_ARRAY_LEN(lacks); i++) {
		struct bee_buf files = { 0 };

		list_files(lookup, lacks[i].flag, &files);
		if (files.len && (shows_dwarf || !lacks[i].is_about_dwarf))
			bee_report_note(report, "%s are missing in %s: %s", lacks[i].what,
					bee_buf_text(&files), lacks[i].why);
		bee_vec_free(&files);
	}
}
