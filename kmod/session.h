/* SPDX-License-Identifier: GPL-2.0-only */
/* A session belongs to one open file, and ends with it. */
#ifndef BEE_SESSION_H
#define BEE_SESSION_H

#include <linux/mutex.h>
#include <linux/notifier.h>
#include <linux/wait.h>

#include "clock.h"
#include "compat/compat.h"
#include "ring.h"
#include "sampler.h"

enum bee_phase { BEE_PHASE_OPEN, BEE_PHASE_SET_UP, BEE_PHASE_RUNNING, BEE_PHASE_STOPPED };

/* What a session keeps for each CPU, besides its rings. */
struct bee_cpu {
	struct perf_event
		*sentinel; /* counts nothing, but tells whether the CPU has been offline */
	struct perf_event *samplers[BEE_MAX_SAMPLERS];
	struct bee_clock clocks[BEE_MAX_SAMPLERS]; /* in place of those that are cpu-clock */
	struct bee_skipped skipped[BEE_MAX_SAMPLERS];
	struct perf_event __rcu *counters[BEE_MAX_COUNTERS];
	struct bee_kernel_memos *kernel_memos; /* NULL until the CPU has been seen online */
	bool is_spared; /* it gets no timer or counter, and sends no wakeup */
	bool is_announced; /* its ring has had a RUNNING record */
};

/* User memos that probes may still be reading. */
struct bee_retired_memos {
	struct bee_user_memo *newer, *older;
	unsigned int nr_newer;
	unsigned long older_rcu_state;
};

struct bee_session {
	/* Fixed before the first hook is set, so hooks read these freely. */
	struct bee_ring __percpu *rings[BEE_NR_RING_KINDS];
	struct bee_cpu __percpu *cpus;
	struct bee_sampler samplers[BEE_MAX_SAMPLERS];
	struct bee_user_memo __rcu **user_memos; /* by set and way */
	pid_t reader_tgid;
	const void *reader_program; /* its open file, which its forks share until they exec */
	struct pid_namespace *pid_ns; /* NULL for the initial one, whose ids need no translating */
	unsigned long *followed; /* a bit for each process id; NULL to follow all */
	struct bee_config config;
	struct bee_ring_control *controls;
	wait_queue_head_t readers;
	atomic_t modules_gone; /* kernel memos from before the last are void */
	struct bee_walk_table *walks; /* NULL until the reader has sent one */

	struct mutex lock; /* for the rest. Never held while touching user memory. */
	enum bee_phase phase; /* leaves BEE_PHASE_OPEN by a release: see is_set_up() */
	struct perf_event **task_samplers;
	unsigned int nr_task_samplers;
	struct notifier_block module_notifier;
	const struct bee_probe *probes[48]; /* those that are attached */
	unsigned int nr_probes;
	u32 hooked_sources;
	u32 hotplugs, unserved_cpus;
	u64 charged_bytes; /* of rings and user memos */
	struct bee_retired_memos retired_memos;
};

/* All of these run in process context, and may sleep. */
struct bee_session *bee_session_create(void);
void bee_session_destroy(struct bee_session *session);

/* Under the session's lock. False, and nothing is charged, if that would pass its cap. */
bool bee_session_charge(struct bee_session *session, size_t bytes);

void bee_session_info(struct bee_info *info);
int bee_session_set_up(struct bee_session *session, const struct bee_config *config);
int bee_session_start(struct bee_session *session);
int bee_session_stop(struct bee_session *session);
void bee_session_status(struct bee_session *session, struct bee_status *status);

int bee_session_spare_cpus(struct bee_session *session, const struct bee_cpu_set *set);
/* Adds to @set. */
int bee_session_followed_cpus(struct bee_session *session, struct bee_cpu_set *set);

int bee_session_thread_regs(struct bee_session *session, struct bee_thread_regs *regs);

int bee_session_map(struct bee_session *session, struct vm_area_struct *vma);
bool bee_session_wants_reader(struct bee_session *session);

#endif
