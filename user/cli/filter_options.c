// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/options.h"

static const struct bee_option options[] = {
	{ 0 },
};

const struct bee_option_group bee_filter_options = { "Narrowing a replay", options, false };
