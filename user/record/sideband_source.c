// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes the events of the side-band's thread, and encodes each when its time has come. */
#include "record/sideband_source.h"

#include "record/encode/merge.h"
#include "record/unsampled.h"

static void encode(struct bee_sideband_source *source, const struct bee_sideband_event *event)
{
	struct bee_tasks *tasks = &source->encoder->tasks;
	bool covers_text = bee_covered_text_add(&source->covered_text, tasks, event);

	bee_check_sampler_before(source->encoder, event);
	bee_encode_sideband(source->encoder, event);
	if (covers_text)
		bee_covered_text_restore(&source->covered_text, tasks);
	if (event->type == BEE_SIDEBAND_EXIT)
		bee_unmapping_note_exit(&source->unmapping, event->pid);
}

static uint64_t next_ns(const struct bee_sideband_source *source)
{
	return source->nr_encoded < source->events.len ?
		       source->events.at[source->nr_encoded].time_ns :
		       BEE_NEVER_NS;
}

static int drain(struct bee_queue *queue, uint64_t until_ns, struct bee_error *err)
{
	struct bee_sideband_source *source =
		BEE_CONTAINER_OF(queue, struct bee_sideband_source, queue);
	int count = 0;

	(void)err;
	do {
		encode(source, &source->events.at[source->nr_encoded++]);
		queue->next_ns = next_ns(source);
	} while (++count < BEE_DRAIN_RECORDS && queue->next_ns < until_ns);
	return count;
}

static void drop_encoded(struct bee_sideband_source *source)
{
	struct bee_sideband_events *events = &source->events;

	events->len -= source->nr_encoded;
	if (source->nr_encoded)
		memmove(events->at, events->at + source->nr_encoded,
			events->len * sizeof(*events->at));
	source->nr_encoded = 0;
}

static int take_events(struct bee_record_source *base, struct bee_look *look,
		       struct bee_merge *merge, struct bee_error *err)
{
	struct bee_sideband_source *source =
		BEE_CONTAINER_OF(base, struct bee_sideband_source, source);

	if (look->new_cpus_since_ns &&
	    bee_sideband_reopen(source->sideband, look->new_cpus_since_ns, err) < 0)
		return -1;
	drop_encoded(source);
	bee_sideband_take(source->sideband, &source->events);
	source->queue.next_ns = next_ns(source);
	bee_merge_add(merge, &source->queue);
	return 0;
}

int bee_sideband_source_start(struct bee_sideband_source *source, struct bee_encoder *encoder,
			      const struct bee_live_source *live, struct bee_error *err)
{
	const struct bee_sideband_config config = {
		.files = encoder->tasks.files,
		.nr_cpus = live->nr_cpus,
		.ring_bytes = live->sideband_bytes,
		.followed_pid = encoder->machine.followed_pid,
		.clock_offset_ns = live->source.clock_offset_ns,
		.awaits_arguments = !live->sends_arguments,
		.maps_all = bee_culprits_are_mapped(encoder->config) && !live->follows_only,
		.follows_only = live->follows_only,
		.spared = live->spared,
	};

	if (bee_sideband_start(&config, err, &source->sideband) < 0)
		return -1;
	source->source = (struct bee_record_source){ .fd = -1,
						     .clock_offset_ns = config.clock_offset_ns,
						     .look = take_events };
	source->queue = (struct bee_queue){ .rank = BEE_RANK_SIDEBAND, .drain = drain };
	source->encoder = encoder;
	source->unmapping =
		(struct bee_unmapping){ .tasks = &encoder->tasks, .sideband = source->sideband };
	return 0;
}

void bee_sideband_source_stop(struct bee_sideband_source *source)
{
	if (!source->sideband)
		return;
	bee_sideband_stop(source->sideband);
	source->sideband = NULL;
	bee_covered_text_free(&source->covered_text, source->encoder->tasks.files);
	bee_unmapping_free(&source->unmapping);
	drop_encoded(source);
	bee_sideband_events_free(&source->events, source->encoder->tasks.files);
}

void bee_sideband_source_tend(struct bee_sideband_source *source, uint64_t handled_ns,
			      uint64_t now_ns)
{
	bee_covered_text_restore(&source->covered_text, &source->encoder->tasks);
	bee_unmapping_tend(&source->unmapping, handled_ns, now_ns);
}
