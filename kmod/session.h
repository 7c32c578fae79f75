/* SPDX-License-Identifier: GPL-2.0-only */
/* A session belongs to one open file, and ends with it. */
#ifndef BEE_SESSION_H
#define BEE_SESSION_H

#include <linux/mutex.h>
#include <linux/wait.h>

#include "compat/compat.h"
#include "ring.h"

enum bee_phase { BEE_PHASE_OPEN, BEE_PHASE_SET_UP, BEE_PHASE_RUNNING, BEE_PHASE_STOPPED };

struct bee_session {
	/* Fixed before the first hook is set, so hooks read these freely. */
	struct bee_ring __percpu *rings[BEE_NR_RING_KINDS];
	struct pid_namespace *pid_ns; /* NULL for the initial one, whose ids need no translating */
	unsigned long *followed; /* a bit for each process id; NULL to follow all */
	struct bee_config config;
	struct bee_ring_control *controls;
	wait_queue_head_t readers;

	struct mutex lock; /* for the rest. Never held while touching user memory. */
	enum bee_phase phase; /* leaves BEE_PHASE_OPEN by a release: see is_set_up() */
	struct perf_event **counters; /* by CPU */
	const struct bee_probe *probes[32]; /* those that are attached */
	unsigned int nr_probes;
	u32 hooked_sources;
	u32 hotplugs;
	u64 ring_bytes; /* allocated so far */
};

/* All of these run in process context, and may sleep. */
struct bee_session *bee_session_create(void);
void bee_session_destroy(struct bee_session *session);

void bee_session_info(struct bee_info *info);
int bee_session_set_up(struct bee_session *session, const struct bee_config *config);
int bee_session_start(struct bee_session *session);
int bee_session_stop(struct bee_session *session);
void bee_session_status(struct bee_session *session, struct bee_status *status);

int bee_session_map(struct bee_session *session, struct vm_area_struct *vma);
bool bee_session_wants_reader(struct bee_session *session);

#endif
