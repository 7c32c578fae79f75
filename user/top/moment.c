// SPDX-License-Identifier: GPL-2.0-or-later
/* Gathers what the screen shows of a timeline besides its profile: its machine and its losses. */
#include "top/moment.h"

#include "analysis/views/health.h"

struct gathering {
	struct bee_timeline *timeline;
	struct bee_moment *moment;
};

static void finish(void *self)
{
	static const enum bee_loss of_records[] = { BEE_LOSS_SAMPLES, BEE_LOSS_SCHED,
						    BEE_LOSS_TASKS, BEE_LOSS_MAPPINGS,
						    BEE_LOSS_DETAIL };
	struct gathering *gathering = self;
	struct bee_moment *moment = gathering->moment;
	const struct bee_timeline *timeline = gathering->timeline;
	const struct bee_machine *machine = &timeline->capture->machine;
	const struct bee_health *health = timeline->health;

	moment->nr_cpus = machine->nr_cpus;
	moment->recorded |= machine->recorded;
	if (machine->start_realtime_ns)
		moment->end_realtime_ns =
			machine->start_realtime_ns + (timeline->end_ns - machine->start_ns);
	for (size_t i = 0; i < BEE_ARRAY_LEN(of_records); i++)
		moment->lost_records += health->losses[of_records[i]].count;
	moment->has_losses |= bee_health_has_losses(health) || health->cutoff != BEE_CUTOFF_NONE ||
			      (!health->events[BEE_EVENT_END] && !timeline->ends_early);
	free(gathering);
}

struct bee_view bee_moment_view_begin(struct bee_timeline *timeline, struct bee_moment *moment)
{
	struct gathering *gathering = bee_new(struct gathering);

	*gathering = (struct gathering){ .timeline = timeline, .moment = moment };
	return (struct bee_view){ .self = gathering, .finish = finish };
}
