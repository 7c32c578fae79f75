/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The threads and processes that are alive at the time of the record in hand. */
#ifndef BEE_PROCESS_TASKS_H
#define BEE_PROCESS_TASKS_H

#include "process/details.h"
#include "process/space.h"

#define BEE_DEFAULT_PRIORITY 120

/* Where a thread or process stands in the capture. Zero @segment when its facts change. */
struct bee_capture_id {
	uint32_t segment, id;
};

/* See runtimes/runtimes.h. */
struct bee_target;

struct bee_process {
	uint32_t serial, pid;
	struct bee_capture_id capture_id;
	struct bee_details details;
	struct bee_space space;
	struct bee_target *target; /* if it has a language's runtime */
	uint64_t refreshed_ns, sampled_ns; /* the latest of each; see refresh.h */
	uint64_t last_fork_ns; /* its own birth, or its latest child's; or 0 */
	uint64_t suspected_until_ns; /* this and the next are for culprits.h */
	bool is_mapped_as_culprit;
	uint8_t title_reads_left;
	bool awaits_executable; /* the next file that it maps is the one that it runs */
	size_t references;
};

/* How a thread stands while it holds no CPU. */
struct bee_wait {
	bool is_known; /* false while it runs */
	bool has_tripped; /* a window that the trigger wrote shows it, or none need */
	uint8_t state; /* enum bee_thread_state */
	uint8_t cpu; /* the low bits of the one that it left, or was moved to */
	uint32_t stack; /* of the current segment, or 0 */
	uint64_t since_ns; /* 0 if since before the recording */
	struct bee_wait_object *on; /* the encoder's; or NULL */
	const void *woken_from; /* what @on was before its last waking; only to be compared */
};

/* A waking that came before the switch has left the wait as it was. */
static inline const void *bee_last_waited_on(const struct bee_wait *wait)
{
	return wait->on ?: wait->woken_from;
}

/* What each switch touches comes first, to take few cache lines. */
struct bee_thread {
	uint32_t serial, tid;
	struct bee_capture_id capture_id;
	struct bee_task seen; /* as the latest record described it */
	bool has_been_scheduled; /* a record has told its state, which /proc then cannot */
	struct bee_wait wait;
	size_t references;
	struct bee_process *process;
	uint32_t holder_tid, holder_serial; /* if that wait is on a lock: who holds it, or 0 */
	struct {
		const void *on; /* as in its wait; only to be compared */
		uint32_t serial, pc; /* the wait's own, or 0; and the low half */
		uint32_t number; /* among its thread's faults, or 0 */
	} fault; /* its latest wait for a page */
	struct {
		uint32_t segment, stack;
		uint64_t since_ns, ran_ns;
	} tried; /* for the trigger: its last sleep, if a timer ended that */
	uint64_t examined_ns; /* when /proc was last asked what it waits on */
	uint32_t inner_tid; /* its id in its own pid namespace; 0 until that is needed */
	char *runtime_name; /* what its language calls it, or NULL */
	uint64_t left_ns; /* when it last left a CPU, as far as throttling.c has seen; or 0 */
	uint32_t left_cpu;
	bool awaits_fork; /* the side-band has told of its birth, and a record is about to */
	uint64_t forked_ns; /* if a record told of its birth before the side-band did: when */
	bool may_be_gone; /* set by bee_tasks_doubt() */
	bool has_exited; /* as the side-band has told */
	uint64_t gone_ns; /* when it was found to be */
};

static inline bool bee_is_asleep(const struct bee_thread *thread)
{
	return thread->wait.is_known && (thread->wait.state == BEE_THREAD_SLEEPING ||
					 thread->wait.state == BEE_THREAD_UNINTERRUPTIBLE);
}

struct bee_tasks {
	struct bee_files *files;
	struct bee_map threads, processes; /* by id */
	struct bee_thread **recent; /* some of those, by the low bits of the id */
	uint32_t recent_mask;
	struct bee_map doubted; /* a set of ids, with those of all threads that may be gone */
	uint32_t last_serial;
	void (*destroy_target)(struct bee_target *target); /* set by whoever makes them */
};

void bee_tasks_init(struct bee_tasks *tasks, struct bee_files *files);
void bee_tasks_free(struct bee_tasks *tasks);

/* These make a thread or process if there is none with these ids. */
struct bee_process *bee_tasks_process(struct bee_tasks *tasks, uint32_t pid);
struct bee_thread *bee_tasks_thread(struct bee_tasks *tasks, uint32_t pid, uint32_t tid);
/* Whatever had @tid before is another thread, and if it is @pid, another process. */
struct bee_thread *bee_tasks_birth(struct bee_tasks *tasks, uint32_t pid, uint32_t tid);
/* A thread that execs takes over its process's id. */
void bee_tasks_promote(struct bee_tasks *tasks, struct bee_thread *thread);

/* NULL if there is none. */
static inline struct bee_thread *bee_tasks_find(const struct bee_tasks *tasks, uint32_t tid)
{
	struct bee_thread *thread = tasks->recent[tid & tasks->recent_mask];

	return thread && thread->tid == tid ? thread : bee_map_get_ptr(&tasks->threads, tid);
}

struct bee_thread *bee_tasks_update(struct bee_tasks *tasks, const struct bee_task *task);
/* The slow half of the next. */
struct bee_thread *bee_tasks_look_up(struct bee_tasks *tasks, const struct bee_task *task);

/* The thread that @task describes, brought up to date; NULL for idle. */
static inline struct bee_thread *bee_tasks_see(struct bee_tasks *tasks, const struct bee_task *task)
{
	struct bee_thread *thread = tasks->recent[task->tid & tasks->recent_mask];

	if (BEE_LIKELY(thread && memcmp(&thread->seen, task, sizeof(*task)) == 0))
		return thread;
	return task->tid ? bee_tasks_look_up(tasks, task) : NULL;
}

/* A thread stays valid only until the next change to @tasks, unless its references are raised. */
void bee_tasks_release(struct bee_tasks *tasks, struct bee_thread *thread);

/* Has the sweeps find out whether @thread is gone. */
void bee_tasks_doubt(struct bee_tasks *tasks, struct bee_thread *thread);

/*
 * Forgets those that were found gone before @handled_ns, up to which all records have been
 * handled, and asks @is_gone about those that may be. With NULL, those that have exited are.
 */
void bee_tasks_sweep(struct bee_tasks *tasks, uint64_t handled_ns, uint64_t now_ns,
		     bool (*is_gone)(uint32_t tid));

#endif
