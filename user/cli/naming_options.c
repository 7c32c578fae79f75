// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sys/stat.h>

#include "cli/options.h"

static int check_path(const char *path, bool wants_directory, struct bee_error *err)
{
	struct stat st;

	if (stat(path, &st) != 0)
		return bee_fail_usage(err, "cannot use %s: %s", path, strerror(errno));
	if (wants_directory && !S_ISDIR(st.st_mode))
		return bee_fail_usage(err, "%s is a file; give the directory that holds it", path);
	if (!wants_directory && !S_ISREG(st.st_mode))
		return bee_fail_usage(err, "%s is not a regular file; give the kernel's vmlinux",
				      path);
	return 0;
}

static int add_debug_dir(struct bee_options *options, const char *value, struct bee_error *err)
{
	bee_vec_push(&options->naming.debug_dirs, value);
	return check_path(value, true, err);
}

static int set_symfs(struct bee_options *options, const char *value, struct bee_error *err)
{
	options->naming.symfs = value;
	return check_path(value, true, err);
}

static int set_vmlinux(struct bee_options *options, const char *value, struct bee_error *err)
{
	options->naming.vmlinux = value;
	return check_path(value, false, err);
}

static int set_lines(struct bee_options *options, const char *value, struct bee_error *err)
{
	(void)value, (void)err;
	options->naming.shows_lines = true;
	return 0;
}

static int set_no_inlines(struct bee_options *options, const char *value, struct bee_error *err)
{
	(void)value, (void)err;
	options->naming.no_inlines = true;
	return 0;
}

static int set_interpreter_frames(struct bee_options *options, const char *value,
				  struct bee_error *err)
{
	(void)value, (void)err;
	options->naming.shows_interpreters = true;
	return 0;
}

static const struct bee_option naming_options[] = {
	{ "symfs", 0, "DIR", "the recorded machine's files, or their unstripped builds",
	  set_symfs },
	{ "vmlinux", 0, "FILE", "the kernel's build, for its inlined functions and lines",
	  set_vmlinux },
	{ "debug-dir", 0, "DIR", "also look for debug files here; repeatable", add_debug_dir },
	{ "lines", 0, NULL, "add the source file and line to each frame's name", set_lines },
	{ "no-inlines", 0, NULL, "show no inlined functions, and spend no time on DWARF",
	  set_no_inlines },
	{ "interpreter-frames", 0, NULL, "show an interpreter's own native frames too",
	  set_interpreter_frames },
	{ 0 },
};

const struct bee_option_group bee_naming_options = { "Names", naming_options, false };
