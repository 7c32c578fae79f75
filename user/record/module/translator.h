/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the module's records and the side-band's events, in time order, into a capture. */
#ifndef BEE_RECORD_MODULE_TRANSLATOR_H
#define BEE_RECORD_MODULE_TRANSLATOR_H

#include "process/sideband_event.h"
#include "record/config/config.h"
#include "record/module/isolation.h"
#include "record/module/merge.h"
#include "record/module/stacks.h"

/* Delivered records between two looks at whether a segment is due. */
#define BEE_SEGMENT_CHECK_INTERVAL 32

struct bee_cpu {
	bool is_online; /* or has been */
	bool is_known; /* every switch since @current was set has been seen */
	bool may_have_had_no_ring; /* it came online late, and has reported no loss yet */
	bool has_counts; /* @counts are those of the last switch */
	uint32_t numa_node;
	uint32_t frequency_khz; /* 0 if unknown */
	uint64_t frequency_traced_ns; /* when the kernel last told of a change */
	struct bee_thread *current; /* a reference, or NULL for idle */
	uint64_t counts[BEE_MAX_COUNTERS];
	uint64_t gap_start_ns[BEE_NR_CLASSES]; /* 0 outside a gap */
};

struct bee_translator {
	const struct bee_record_config *config;
	struct bee_writer *writer;
	uint32_t segment;
	struct bee_machine machine;
	struct bee_tasks tasks;
	struct bee_stacks stacks;
	struct bee_cpu *cpus;
	struct bee_process idle_process; /* empty; for the stacks of softirqs on idle CPUs */
	struct bee_isolation *isolation; /* or NULL */

	bool has_started; /* until then, what is written goes nowhere */
	uint64_t delivered, lost, samples; /* records */
	uint32_t nr_sched_losses; /* each makes every thread's wait unknown */
	uint64_t frequencies_polled_ns;
	uint64_t trigger_from_ns; /* a long wait before this trips nothing */
	/* The wait that tripped it; for the owner to clear. */
	struct {
		uint32_t tid; /* 0 if none has */
		uint64_t since_ns, tripped_ns;
	} trigger;
};

/* Reads the kernel's symbols, which takes a while. */
void bee_translator_init(struct bee_translator *translator, const struct bee_record_config *config,
			 struct bee_files *files, const struct bee_info *info);
void bee_translator_free(struct bee_translator *translator);

/* Starts a segment that is complete in itself. Set @writer and @machine first. */
void bee_translator_begin_segment(struct bee_translator *translator, uint64_t time_ns);
/* Trips the trigger if a followed thread is still waiting for a CPU, and has done so too long. */
void bee_translator_check_waits(struct bee_translator *translator, uint64_t time_ns);

/* Where hardware picks the P-states, no tracepoint fires. This reads those CPUs' frequencies. */
void bee_translator_poll_frequencies(struct bee_translator *translator, uint64_t time_ns);
/* Marks that a CPU has gone unwatched. @time_ns is no earlier than any event so far. */
void bee_translate_unwatched(struct bee_translator *translator, enum bee_loss cause,
			     uint64_t time_ns);
void bee_translate_sideband(struct bee_translator *translator,
			    const struct bee_sideband_event *event);
/*
 * Consumes the first ring's records while it stays first, up to @until_ns or the next look at the
 * segment. False at one that makes no sense, whose ring then stays first.
 */
bool bee_translate_first(struct bee_translator *translator, struct bee_merge *merge,
			 uint64_t until_ns);
/* For a record that is in no ring. False if it makes no sense. */
bool bee_translate_record(struct bee_translator *translator, uint32_t cpu,
			  const struct bee_record *record);

#endif
