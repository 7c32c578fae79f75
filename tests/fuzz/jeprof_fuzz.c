// SPDX-License-Identifier: GPL-2.0-or-later
/* The input is options, and then a heap dump of jemalloc's, plain or symbolized. */
#include "fuzz.h"
#include "import/import.h"

static int make_file(struct bee_cursor bytes)
{
	char *text = bee_memdup(bytes.at, bee_cursor_left(&bytes));
	bool is_dump = bee_is_jemalloc(text);

	free(text);
	return is_dump ? fuzz_file(bytes) : -1;
}

void fuzz_one(struct bee_cursor input)
{
	fuzz_replay(input, make_file);
}
