// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <sys/stat.h>

#include "cli/options.h"

static int add_debug_dir(struct bee_options *options, const char *value, struct bee_error *err)
{
	struct stat st;

	if (stat(value, &st) != 0)
		return bee_fail_usage(err, "cannot use %s: %s", value, strerror(errno));
	if (!S_ISDIR(st.st_mode))
		return bee_fail_usage(err, "%s is a file; give the directory that holds it", value);
	bee_vec_push(&options->naming.debug_dirs, value);
	return 0;
}

static const struct bee_option naming_options[] = {
	{ "debug-dir", 0, "DIR", "also look for debug files here; repeatable", add_debug_dir },
	{ 0 },
};

const struct bee_option_group bee_naming_options = { "Names", naming_options, false };
