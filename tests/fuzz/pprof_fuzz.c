// SPDX-License-Identifier: GPL-2.0-or-later
/* The input is options, and then a Profile message. */
#include "fuzz.h"
#include "import/import.h"

static int make_file(struct bee_cursor bytes)
{
	const struct bee_buf message = { (uint8_t *)bytes.at, bee_cursor_left(&bytes) };

	return bee_is_pprof(&message) ? fuzz_file(bytes) : -1;
}

void fuzz_one(struct bee_cursor input)
{
	fuzz_replay(input, make_file);
}
