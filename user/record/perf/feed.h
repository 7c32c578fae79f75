/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hands perf's decoded records to the encoder, whether they come from rings or from a file. */
#ifndef BEE_RECORD_PERF_FEED_H
#define BEE_RECORD_PERF_FEED_H

#include "record/encode/encoder.h"
#include "record/perf/decoder.h"
#include "record/perf/sched_format.h"
#include "unwind/arch.h"

/* One perf event, and what its hits mean. Those that mean nothing are passed over. */
struct bee_perf_stream {
	struct bee_perf_attr attr;
	struct bee_sched_format
		format; /* its hits are switches or wakings, unless it has no kind */
	bool stack_was_shed; /* the hit in hand should have had one, but its ring was full */
	bool is_sampler;
	uint32_t sampler; /* its index in the config */
};

/* Set the first group, and zero the rest. */
struct bee_perf_feed {
	struct bee_encoder *encoder;
	const struct bee_arch *arch; /* the kernel's; NULL if it is not supported */
	uint64_t address_mask; /* as in struct bee_user_state */
	bool has_partial_regs; /* see bee_perf_has_partial_regs() */
	bool has_own_sideband; /* mappings come with these records, not from a session */
	bool follows_all; /* else the machine's followed pid and its descendants */
	bool sees_all_switches; /* else only those of the followed threads */
	bool traces_switches; /* sched_switch tells of them, as well as any SWITCH records */

	/* Tracepoints give the ids of the initial pid namespace, and perf those of its own. */
	bool is_in_pid_namespace;
	struct bee_map own_tids; /* by the initial namespace's */
	BEE_VEC(uint64_t) kernel_frames, user_frames;
};

/*
 * Whether a kernel hands perf registers that it never saved: on x86-64 before Linux 4.1, as on EL 7.
 * A file tells no more than the release. @arch and @release may be NULL.
 */
bool bee_perf_has_partial_regs(const struct bee_arch *arch, const char *release);

void bee_perf_feed_free(struct bee_perf_feed *feed);

/*
 * Records must come in time order. False if @record makes no sense. Losses are left to the caller,
 * who knows what each ring holds; so is the count of delivered records.
 */
bool bee_perf_feed(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
		   const struct bee_perf_record *record);

/* For the feed's own files. */

/* What is known of a thread. @pid may be 0, for not known. */
struct bee_task bee_perf_task(const struct bee_perf_feed *feed, uint32_t pid, uint32_t tid);
/* Stands for whatever holds @cpu that perf gives no id for, idle included. */
struct bee_task bee_perf_unrecorded_task(uint32_t cpu);
/* The thread that was running when @record was made. */
struct bee_task bee_perf_actor(const struct bee_perf_feed *feed,
			       const struct bee_perf_record *record);
/* Also makes @task the holder of its CPU, if the switch to it went unseen. */
struct bee_origin bee_perf_origin(struct bee_perf_feed *feed, const struct bee_perf_record *record,
				  const struct bee_task *task);

bool bee_perf_feed_tracepoint(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
			      const struct bee_perf_record *record);
void bee_perf_feed_switch(struct bee_perf_feed *feed, const struct bee_perf_record *record);
/* After an EXIT: events that follow one thread end before its last switch. */
void bee_perf_feed_last_switch(struct bee_perf_feed *feed, const struct bee_perf_record *record);
/* Whether the kernel frames of a hit of sched_wakeup prove that its waker made it. */
bool bee_perf_feed_is_in_waker(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
			       const struct bee_perf_record *record);
/* The id of a sample's stack; 0 for a CPU that was idle. */
uint32_t bee_perf_feed_stack(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
			     const struct bee_perf_record *record, const struct bee_origin *origin);

#endif
