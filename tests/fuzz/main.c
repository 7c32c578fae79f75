// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: TARGET FILE...   Stands in for libFuzzer, so that the ordinary build can run the inputs. */
#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
	struct bee_buf bytes = { 0 };

	for (int i = 1; i < argc; i++) {
		fprintf(stderr, "Running %s\n", argv[i]);
		if (bee_read_file(AT_FDCWD, argv[i], BEE_MIB, &bytes) < 0)
			err(1, "%s", argv[i]);
		LLVMFuzzerTestOneInput(bytes.at, bytes.len);
	}
	bee_vec_free(&bytes);
	return 0;
}
