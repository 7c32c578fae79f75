/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the live perf source share: live.c, live_events.c and live_records.c. */
#ifndef BEE_RECORD_PERF_LIVE_STATE_H
#define BEE_RECORD_PERF_LIVE_STATE_H

#include "record/encode/live_source.h"
#include "record/perf/access.h"
#include "record/perf/buffer.h"
#include "record/perf/feed.h"
#include "record/perf/pacing.h"
#include "record/perf/ring_sizes.h"

struct bee_perf_cpu;

/* A ring, with its oldest record decoded. The merge takes all but the ring of stacks. */
struct bee_perf_queue {
	struct bee_queue queue;
	struct bee_perf_cpu *cpu;
	enum bee_perf_ring_kind kind;
	struct bee_perf_buffer buffer;
	struct bee_cursor bytes; /* at NULL if the ring is empty */
	struct bee_perf_record record;
	uint64_t last_ns; /* no record is given an earlier time */
	bool was_full; /* at the last look, so records may be missing after those that it found */
	bool is_in_gap, is_corrupt;
};

struct bee_perf_cpu {
	struct bee_perf_source *source;
	uint32_t number;
	bool is_watched;
	struct bee_perf_queue queues[BEE_PERF_NR_RINGS];
	struct bee_pacing pacing;
	uint64_t timer_ns; /* the period that the clock was opened with */
	uint64_t sampled_ns; /* when its clock last gave a sample; 0 if that is not known */
	uint64_t stacks_lost_until_ns;
};

struct bee_perf_tracepoint {
	struct bee_perf_stream plain, with_stack;
	bool has_stacks; /* they were asked for */
};

struct bee_perf_source {
	struct bee_live_source live;
	const struct bee_record_config *config;
	struct bee_perf_access access;
	const struct bee_arch *arch;
	struct bee_perf_sizes sizes;
	struct bee_perf_attr layouts[BEE_PERF_NR_RINGS];
	struct bee_perf_stream sampler;
	struct bee_perf_tracepoint switches, wakings;
	struct bee_perf_feed feed;
	struct bee_encoder *encoder;
	struct bee_perf_cpu *cpus;
	int sys_enter_fd; /* or -1 */
	uint32_t followed_pid;
	uint64_t min_timer_ns;
	bool samples_clock;
	bool samples_threads; /* each followed thread has a sampler, rather than each CPU */
	bool is_stopped;
	uint64_t cpus_checked_ns, periods_drawn_ns;
	/* With @samples_threads: the CPU time of the threads, which samples should account for. */
	struct {
		uint64_t read_ns; /* when @counted_ns was read */
		uint64_t counted_ns, sampled_ns;
		bool is_pending; /* @counted_ns has yet to be compared */
	} cpu_time;
};

/* live_events.c */

/* Fills in the layouts and the streams. */
void bee_perf_describe_events(struct bee_perf_source *source);
/* Opens the rings and events of each CPU in @set. */
int bee_perf_watch_cpus(struct bee_perf_source *source, const struct bee_cpu_set *set,
			struct bee_error *err);
/* Gives each CPU's clock a new period. */
void bee_perf_draw_periods(struct bee_perf_source *source);
uint64_t bee_perf_read_cpu_time_ns(const struct bee_perf_source *source);

/* live_records.c */

/* Finds the records that have come since the last look, which get no time before @handled_ns. */
void bee_perf_queue_look(struct bee_perf_queue *queue, uint64_t handled_ns);
int bee_perf_queue_drain(struct bee_queue *queue, uint64_t until_ns, struct bee_error *err);
/* Of what came after the end, only a loss that began before it belongs to the capture. */
void bee_perf_queue_finish(struct bee_perf_queue *queue, uint64_t end_ns);

#endif
