// SPDX-License-Identifier: GPL-2.0-or-later
/* Each gap is a slice on a track for its kind and CPU, and also a row of the importer's stats. */
#include "analysis/profile/table.h"
#include "export/perfetto/trace.h"

static uint64_t track_of(struct bee_trace *trace, const struct bee_gap *gap)
{
	uint64_t track = bee_map_get(&trace->loss_tracks, bee_pair(gap->cpu, gap->kind));
	const char *key = bee_loss_names[gap->kind].key;
	char *name;

	if (track)
		return track;
	name = gap->kind >= BEE_LOSS_DAMAGE ? bee_format("Lost: %s", key) :
					      bee_format("Lost: %s, CPU %u", key, gap->cpu);
	track = bee_trace_track(trace, 0, name);
	bee_map_put(&trace->loss_tracks, bee_pair(gap->cpu, gap->kind), track);
	free(name);
	return track;
}

static void count_lost_samples(struct bee_trace *trace, const struct bee_gap *gap)
{
	size_t packet = bee_trace_begin_packet(trace, gap->end_ns + trace->to_boottime_ns);
	size_t start = bee_proto_begin(&trace->buf, PACKET_PERF_SAMPLE);

	bee_proto_uint(&trace->buf, SAMPLE_CPU, gap->cpu);
	bee_proto_uint(&trace->buf, SAMPLE_RECORDS_LOST, gap->count);
	bee_proto_end(&trace->buf, start);
	bee_trace_end_packet(trace, packet);
}

static void show_gap(void *context, const struct bee_gap *gap)
{
	struct bee_trace *trace = context;
	struct bee_amount count = bee_amount(BEE_UNIT_COUNT, (double)gap->count);
	char *name;

	if (!gap->count && !gap->is_unfinished)
		return;
	name = bee_format("lost %s %s", gap->is_unfinished ? "an unknown number of" : count.text,
			  bee_loss_names[gap->kind].what);
	bee_trace_slice(trace, track_of(trace, gap), gap->start_ns, gap->end_ns, name);
	free(name);
	if (gap->kind == BEE_LOSS_SAMPLES && gap->count)
		count_lost_samples(trace, gap);
	else if (gap->kind == BEE_LOSS_SCHED || gap->kind == BEE_LOSS_TASKS ||
		 gap->kind == BEE_LOSS_DETAIL || gap->kind == BEE_LOSS_DAMAGE)
		trace->cpus[gap->cpu].bundle.has_loss = true;
}

void bee_trace_begin_losses(struct bee_trace *trace)
{
	trace->gaps = (struct bee_gaps){ show_gap, trace };
}

void bee_trace_loss(struct bee_trace *trace, const struct bee_event *event)
{
	bee_gaps_add(&trace->gaps, event);
	if (event->lost.kind == BEE_LOSS_SCHED) {
		trace->cpus[event->cpu].is_in_gap = bee_loss_opens_gap(event);
		if (bee_loss_opens_gap(event))
			bee_trace_release_cpu(trace, event->cpu);
	} else if (event->lost.kind == BEE_LOSS_DAMAGE) {
		for (uint32_t cpu = 0; cpu < trace->capture->machine.nr_cpus; cpu++) {
			trace->cpus[cpu].is_in_gap = false;
			bee_trace_release_cpu(trace, cpu);
		}
	}
}

void bee_trace_finish_losses(struct bee_trace *trace)
{
	bee_gaps_finish(&trace->gaps, trace->timeline->end_ns);
	bee_map_free(&trace->loss_tracks);
}
