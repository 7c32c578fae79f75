// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts into words what a capture's names lack, and in which files. */
#include "analysis/naming/lookup.h"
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
	{ .flag = BEE_NAME_LIBDW_OLD,
	  .is_about_dwarf = true,
	  .what = "inlined functions or lines",
	  .why = "DWARF 5 and split DWARF need a beeread built with elfutils 0.171 or later; "
		 "replay with such a one, and --symfs /" },
	{ .flag = BEE_NAME_FILE_GONE,
	  .what = "names and callers",
	  .why = "the file was gone before it could be opened; keep programs in place until they "
		 "have run for a moment" },
	{ .flag = BEE_NAME_BUILD_MISSING,
	  .what = "names and callers",
	  .why = "the build that perf recorded was not found; read perf.data with --symfs DIR, "
		 "where DIR has it" },
	{ .flag = BEE_NAME_FILE_UNANSWERED,
	  .what = "names, lines or callers",
	  .why = "the file or its debug file went unread, as a mount did not answer; "
		 "record again when it does" },
	{ .flag = BEE_NAME_FILE_FORBIDDEN,
	  .what = "names and callers",
	  .why = "beeread may not read the file; let it, as with FUSE's allow_root or NFS's "
		 "no_root_squash" },
	{ .flag = BEE_NAME_OUT_OF_DESCRIPTORS,
	  .what = "names and callers",
	  .why = "beeread ran out of file descriptors; raise ulimit -n" },
	{ .flag = BEE_NAME_NO_ROOM_TO_KEEP,
	  .what = "names or callers",
	  .why = "the file has gone, and what was needed of it did not fit in the memory available; "
		 "keep programs in place while recording" },
	{ .flag = BEE_NAME_JIT_MAP_OLD,
	  .what = "names",
	  .why = "the map was not written in its process's lifetime; if only the clock was set, touch it and "
		 "record again" },
};

/* Empty if no file has @flag. */
static void list_files(const struct bee_name_lookup *lookup, uint32_t flag, struct bee_buf *out)
{
	const struct bee_frame_table *table = &lookup->finder.table;
	size_t count = 0;

	for (size_t file = 0; file < lookup->lacks.len; file++) {
		if (!(lookup->lacks.at[file] & flag) || ++count > MAX_FILES_TOLD)
			continue;
		bee_buf_add_text(out, count > 1 ? ", " : "");
		bee_buf_add_text(out,
				 basename(bee_frame_table_text(table, table->files[file].path)));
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
