// SPDX-License-Identifier: GPL-2.0-or-later
/* Goes through the threads whose state was lost, slowly enough to cause no more loss. */
#include "record/sleepers.h"

#define THREADS_PER_DRAIN 16

static void list_threads(struct bee_lost_sleepers *lost, const struct bee_session *session)
{
	lost->nr_losses = session->encoder.nr_sched_losses;
	lost->listed_ns = session->handled_ns;
	bee_map_for_each(entry, &session->encoder.tasks.threads) {
		const struct bee_thread *thread = bee_map_pointer(entry->value);

		if (!thread->wait.is_known && !thread->has_been_scheduled)
			bee_vec_push(&lost->tids, thread->tid);
	}
}

void bee_lost_sleepers_tend(struct bee_lost_sleepers *lost, struct bee_session *session)
{
	struct bee_encoder *encoder = &session->encoder;

	if (!lost->tids.len && lost->nr_losses != encoder->nr_sched_losses &&
	    session->handled_ns >= lost->listed_ns + encoder->config->period_ns)
		list_threads(lost, session);
	for (size_t left = THREADS_PER_DRAIN; left && lost->tids.len; left--) {
		struct bee_thread *thread =
			bee_tasks_find(&encoder->tasks, lost->tids.at[--lost->tids.len]);

		if (!thread || thread->wait.is_known || thread->gone_ns)
			continue;
		bee_session_find_wait(session, thread);
		/* Nothing says that it has waited for longer, and a trigger must not think so. */
		if (thread->wait.is_known)
			thread->wait.since_ns = session->handled_ns;
	}
}
