/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names a table of frames: from the names that came with it, or else from the files themselves. */
#ifndef BEE_ANALYSIS_NAMING_NAMES_H
#define BEE_ANALYSIS_NAMING_NAMES_H

#include "analysis/naming/frame_table.h"
#include "analysis/profile/table.h"
#include "capture/writer.h"
#include "elf/file.h"
#include "symbols/place.h"

/* Where to look for symbols. Zeroed, it gives the defaults. */
struct bee_naming_options {
	BEE_VEC(const char *) debug_dirs;
	const char *symfs, *vmlinux; /* or NULL */
	bool no_inlines; /* leave DWARF unread, and show no inlined function */
	bool opens_no_files; /* the names that came with the frames must do */
	bool shows_lines; /* in names */
	bool shows_interpreters; /* their own native frames, among those of their languages */
};

/* One function of a frame. The strings last as long as the namer, and may hold any bytes. */
struct bee_function {
	const char *name; /* demangled and shortened for display, never empty */
	const char *full_name; /* demangled in full */
	const char *symbol; /* as the file spells it */
	const char *source; /* "" if unknown */
	uint32_t line;
	bool is_inlined;
	bool is_unknown; /* the name is "file+0xSTART" */
};

struct bee_namer;

/* What @table points to must outlive the namer. */
struct bee_namer *bee_namer_create(const struct bee_frame_table *table,
				   const struct bee_naming_options *options);
/* Also unwinds the capture's kept stack copies, if @options offer files. Close @capture last. */
struct bee_namer *bee_namer_for_capture(struct bee_capture *capture,
					const struct bee_naming_options *options);
void bee_namer_destroy(struct bee_namer *namer);
const struct bee_frame_table *bee_namer_table(const struct bee_namer *namer);

/* Gives how many functions @frame stands for, at least one, outermost first. */
size_t bee_name_frame(struct bee_namer *namer, uint32_t frame, const struct bee_function **out);

/* Adds a note for each thing that the names lack, with its remedy. Name the frames first. */
void bee_namer_add_notes(const struct bee_namer *namer, struct bee_report *report);
/* Whether there is any such note. */
bool bee_names_lack_something(const struct bee_namer *namer);

/* What the recorder has held on to, since the path may by now lead elsewhere or nowhere. */
struct bee_held_file {
	struct bee_elf *elf; /* or NULL */
	const struct bee_buf *names; /* kept from a file that has been let go; or NULL */
	bee_handle jit_map; /* perf-PID.map, or 0 */
	bee_handle root; /* the process's, if it is not ours, where its debug files are; or 0 */
	enum bee_lack lack; /* unless the file is found elsewhere */
};

typedef struct bee_held_file bee_held_file_fn(void *context, uint32_t file_serial);

/* Writes names for the frames of @capture that have none, as new segments. Does not flush. */
void bee_append_names(const struct bee_capture *capture, const struct bee_naming_options *options,
		      bee_held_file_fn *held_file, void *context, struct bee_writer *writer);

#endif
