// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "cli/replay.h"

int main(int argc, char **argv)
{
	static struct bee_options options;
	struct bee_output_needs needs;
	struct bee_error err;
	int result = bee_options_parse(argc, argv, &err, &options);

	if (result == 0 && options.help)
		bee_options_print_help();
	else if (result == 0 && options.version)
		puts("beeread " BEE_VERSION);
	else if (result == 0 && (result = bee_outputs_check(&options, &err, &needs)) == 0)
		result = bee_replay_inputs(&options, &err);
	if (result == 0)
		return 0;
	bee_say("%s", err.text);
	return err.is_usage ? 2 : 1;
}
