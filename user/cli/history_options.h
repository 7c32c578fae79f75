/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the command line says of a history, and of windows by the clock. */
#ifndef BEE_CLI_HISTORY_OPTIONS_H
#define BEE_CLI_HISTORY_OPTIONS_H

#include "base/typed_time.h"
#include "history/keeper.h"

#define BEE_HISTORY_SAMPLE_HZ 19

struct bee_typed_window {
	struct bee_typed_time since, until;
};

struct bee_history_options {
	struct bee_history_config config; /* its path is NULL unless one is to be recorded */
	struct bee_typed_window window, base_window;
	int64_t now_ns; /* one "now" for all of them */
};

static inline bool bee_is_typed(const struct bee_typed_window *window)
{
	return window->since.kind || window->until.kind;
}

struct bee_options;

/* Once all options have been read, and the inputs are known. */
int bee_history_options_settle(struct bee_options *options, struct bee_error *err);

#endif
