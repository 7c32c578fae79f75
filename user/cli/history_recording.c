// SPDX-License-Identifier: GPL-2.0-or-later
/* Claims a history's folder, and hands it to a process of its own. */
#include "cli/history_recording.h"

#include "base/clock_window.h"

int bee_history_subscribe(const struct bee_options *options, struct bee_error *err,
			  struct bee_subscriber *out)
{
	struct bee_keeper keeper;
	bool has_failed =
		bee_keeper_open(&options->history.config, err, &keeper) < 0 ||
		bee_subscriber_start("beeread-history", bee_keeper_run, &keeper, err, out) < 0;

	out->takes_drafts = true;
	if (!has_failed)
		bee_say("keeping up to %s and %s of history in %s",
			bee_length_text(keeper.retention.keep_ns).text,
			bee_amount(BEE_UNIT_BYTES, (double)keeper.retention.keep_bytes).text,
			keeper.config.path);
	/* The lock stays with the subscriber. */
	bee_keeper_close(&keeper);
	return has_failed ? -1 : 0;
}
