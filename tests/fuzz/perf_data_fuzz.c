// SPDX-License-Identifier: GPL-2.0-or-later
/* The input is options, and then a perf.data file, in file or pipe form. */
#include "fuzz.h"
#include "import/perf/convert.h"

static int perf_file(struct bee_cursor bytes)
{
	return bee_is_perf_data(bytes.at, bee_cursor_left(&bytes)) ? fuzz_file(bytes) : -1;
}

void fuzz_one(struct bee_cursor input)
{
	fuzz_replay(input, perf_file);
}
