/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turns what sources report, in time order, into a capture. It follows the threads, their mappings
 * and who holds each CPU. The caller has checked every CPU number, state and index that it passes.
 */
#ifndef BEE_RECORD_ENCODE_ENCODER_H
#define BEE_RECORD_ENCODE_ENCODER_H

#include "process/sideband_event.h"
#include "record/config/config.h"
#include "record/encode/capture_ids.h"
#include "record/encode/culprits.h"
#include "record/encode/host.h"
#include "record/encode/stacks.h"
#include "record/encode/waits.h"

struct bee_cpu {
	bool is_online; /* or has been */
	bool is_known; /* every switch since @current was set has been seen */
	bool has_counts; /* @counts are those of the last switch */
	uint32_t numa_node;
	uint32_t frequency_khz; /* 0 if unknown */
	uint64_t frequency_traced_ns; /* when the kernel last told of a change */
	struct bee_thread *current; /* a reference, or NULL for idle */
	uint64_t counts[BEE_NR_COUNTERS];
	uint64_t gap_start_ns[BEE_NR_LOSSES]; /* 0 outside a gap */
};

struct bee_origin;

/* Is shown a switch before it is encoded, if @next (NULL for idle) has waited at least that long. */
struct bee_switch_watcher {
	void (*see)(void *context, const struct bee_origin *origin, struct bee_thread *next);
	void *context;
	uint64_t min_wait_ns;
};

/* Has the last word on a long sleep that has a stack, under --trigger-blocked. */
struct bee_sleep_judge {
	/* @seems_so is what the wait's object tells. Unless it @has_ended, it is asked again. */
	bool (*is_held_up)(void *context, struct bee_thread *thread, uint64_t time_ns,
			   bool seems_so, bool has_ended);
	/* Is shown the end of each wait that was not brief. */
	void (*see_end)(void *context, const struct bee_thread *thread, uint64_t time_ns);
	void *context;
};

/* The stall that tripped the trigger. */
struct bee_trip {
	uint32_t tid; /* 0 if none has */
	uint32_t process_serial;
	enum bee_trigger kind;
	uint64_t request; /* its id */
	uint64_t since_ns, tripped_ns;
};

struct bee_encoder {
	const struct bee_record_config *config;
	struct bee_host *host;
	struct bee_writer *writer;
	uint32_t segment;
	struct bee_machine machine; /* its numbers may be changed before a segment begins */
	struct bee_tasks tasks;
	struct bee_stacks stacks;
	struct bee_waits waits;
	struct bee_cpu *cpus;
	struct bee_process idle_process; /* empty; for the stacks of softirqs on idle CPUs */

	bool is_warming_up; /* a session has not yet started, and what is written goes nowhere */
	uint64_t delivered; /* the source adds each record that it takes, side-band events apart */
	uint64_t lost, samples;
	uint64_t nr_early; /* delivered or lost while warming up, and so not among those */
	uint32_t nr_sched_losses; /* each makes every thread's wait unknown */
	uint64_t frequencies_polled_ns;
	struct bee_culprits culprits;
	struct bee_switch_watcher watcher;
	struct bee_sleep_judge sleep_judge; /* or zeroed */
	uint64_t trigger_from_ns; /* a long wait before this trips nothing */
	struct bee_trip trigger; /* for the owner to clear */
	struct bee_map requests; /* the open ones, under --trigger-request */
	uint64_t requests_lost_until_ns;
	bool has_told_of_requests; /* that there are too many */
};

/* All that it points to must outlive the encoder, and stays the caller's. */
struct bee_encoder_setup {
	const struct bee_record_config *config; /* what was recorded, and the events' names */
	struct bee_host *host;
	struct bee_files *files;
	struct bee_writer *writer;
	uint32_t followed_pid; /* 0 for the whole machine */
	uint64_t start_ns;
};

void bee_encoder_init(struct bee_encoder *encoder, const struct bee_encoder_setup *setup);
void bee_encoder_free(struct bee_encoder *encoder);

/* Starts a segment that is complete in itself. The first comes before any record. */
void bee_encoder_begin_segment(struct bee_encoder *encoder, uint64_t time_ns);
/* Describes the machine and the recording, for a segment that is written elsewhere. */
void bee_encoder_write_machine(const struct bee_encoder *encoder, struct bee_writer *writer);
/* Now and then: checks the trigger, and forgets threads that ended well before @handled_ns. */
void bee_encoder_tend(struct bee_encoder *encoder, uint64_t handled_ns, uint64_t now_ns);
/* Where hardware picks the P-states, no tracepoint fires. This asks the host instead. */
void bee_encoder_poll_frequencies(struct bee_encoder *encoder, uint64_t time_ns,
				  const struct bee_cpu_set *spared);

/* When and where something happened, and who held the CPU. It is good for one record. */
struct bee_origin {
	uint64_t time_ns;
	uint32_t cpu;
	uint32_t id; /* of @thread, in the capture */
	struct bee_thread *thread; /* NULL for idle */
};

static inline uint32_t bee_thread_id(struct bee_encoder *encoder, struct bee_thread *thread,
				     uint64_t time_ns)
{
	if (!thread)
		return 0;
	return BEE_LIKELY(thread->capture_id.segment == encoder->segment) ?
		       thread->capture_id.id :
		       bee_list_thread(encoder->writer, thread, time_ns);
}

struct bee_thread *bee_find_unexpected_actor(struct bee_encoder *encoder, const struct bee_cpu *cpu,
					     uint32_t tid);

/* The thread that holds @cpu, which a record calls @tid; NULL for idle. */
static inline struct bee_thread *bee_find_actor(struct bee_encoder *encoder, uint32_t cpu,
						uint32_t tid)
{
	const struct bee_cpu *state = &encoder->cpus[cpu];

	if (BEE_LIKELY(state->is_known && state->current && state->current->tid == tid))
		return state->current;
	return tid ? bee_find_unexpected_actor(encoder, state, tid) : NULL;
}

static inline struct bee_origin bee_origin_of_thread(struct bee_encoder *encoder, uint64_t time_ns,
						     uint32_t cpu, struct bee_thread *thread)
{
	return (struct bee_origin){ .time_ns = time_ns,
				    .cpu = cpu,
				    .id = bee_thread_id(encoder, thread, time_ns),
				    .thread = thread };
}

/* For a source that reports every switch on @cpu: those are trusted over @tid. */
static inline struct bee_origin bee_origin_of_tid(struct bee_encoder *encoder, uint64_t time_ns,
						  uint32_t cpu, uint32_t tid)
{
	return bee_origin_of_thread(encoder, time_ns, cpu, bee_find_actor(encoder, cpu, tid));
}

/* The thread's name, priority and flags become those of @task. */
static inline struct bee_origin bee_origin_of_task(struct bee_encoder *encoder, uint64_t time_ns,
						   uint32_t cpu, const struct bee_task *task)
{
	return bee_origin_of_thread(encoder, time_ns, cpu, bee_tasks_see(&encoder->tasks, task));
}

static inline struct bee_process *bee_origin_process(struct bee_encoder *encoder,
						     const struct bee_origin *origin)
{
	return origin->thread ? origin->thread->process : &encoder->idle_process;
}

/* For the encoder's own parts: writes @event with the time, CPU and thread of @origin. */
static inline void bee_encoder_write(struct bee_encoder *encoder, const struct bee_origin *origin,
				     struct bee_event *event)
{
	event->cpu = origin->cpu;
	event->thread = origin->id;
	event->time_ns = origin->time_ns;
	bee_writer_event(encoder->writer, event);
}

/* What is known of a thread, for a source to amend and pass back. @pid is 0 if it is not known. */
struct bee_task bee_known_task(const struct bee_encoder *encoder, uint32_t pid, uint32_t tid);

/* Gives an id for the record in hand. Wherever one is taken, 0 means that there is no stack. */
uint32_t bee_encode_stack(struct bee_encoder *encoder, const struct bee_origin *origin,
			  const struct bee_raw_stack *stack);

struct bee_sample_facts {
	uint32_t sampler; /* its index in the config */
	uint32_t stack;
	uint64_t period;
	uint32_t slowdown; /* how often the rate had been halved */
};

/* False for the recorder's own start, whose stacks would only draw that start out. */
static inline bool bee_wants_sample(const struct bee_encoder *encoder,
				    const struct bee_origin *origin)
{
	return !encoder->is_warming_up || !origin->thread ||
	       !(origin->thread->process->details.flags & BEE_PROCESS_RECORDER);
}

void bee_encode_sample(struct bee_encoder *encoder, const struct bee_origin *origin,
		       const struct bee_sample_facts *sample);
/* A hit of a sampler that marks requests. False if its trace event's fields lack the id. */
bool bee_encode_request(struct bee_encoder *encoder, const struct bee_origin *origin,
			uint32_t sampler, const void *fields, size_t size);

/* Switches, wakings and the like are in sched.h; interrupts and power in details.h. */

/* Changes what is known of processes, and uses up what @event owns. */
void bee_encode_sideband(struct bee_encoder *encoder, const struct bee_sideband_event *event);
/* The same for an executable mapping, whose file the host opens. */
void bee_encode_mapping(struct bee_encoder *encoder, uint64_t time_ns,
			const struct bee_mapping *mapping);

/* These four put an event on the timeline. Mappings follow the side-band, which comes first. */
void bee_encode_fork(struct bee_encoder *encoder, const struct bee_origin *parent,
		     const struct bee_task *child);
/* @task was thread @former_tid. With NULL for @arguments, the command line stays. */
void bee_encode_exec(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu,
		     const struct bee_task *task, uint32_t former_tid, const char *arguments,
		     size_t size);
void bee_encode_rename(struct bee_encoder *encoder, uint64_t time_ns, const struct bee_task *task);
void bee_encode_exit(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu,
		     const struct bee_task *task);

struct bee_loss_facts {
	uint64_t time_ns;
	uint32_t cpu;
	enum bee_loss kind;
	uint64_t count;
	bool may_have_had_no_ring; /* the CPU came online late */
};

/* @cpu begins to drop records of a kind. If they are switches, its thread is no longer known. */
void bee_encode_gap(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu,
		    enum bee_loss kind);
/* Counts dropped records, and ends their gap if they had one. */
void bee_encode_loss(struct bee_encoder *encoder, const struct bee_loss_facts *loss);
/* Some CPU has gone unwatched for a moment. @time_ns is no earlier than any event so far. */
void bee_encode_unwatched(struct bee_encoder *encoder, uint64_t time_ns, enum bee_loss cause);

/* The last event. @produced is what the source delivered or lost. */
void bee_encode_end(struct bee_encoder *encoder, uint64_t time_ns, uint64_t produced,
		    uint32_t overhead_ppm);

#endif
