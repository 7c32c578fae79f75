/* SPDX-License-Identifier: GPL-2.0-only */
/* Attaches probes to tracepoints, which are found by name and may be absent. */
#ifndef BEE_PROBES_H
#define BEE_PROBES_H

#include "compat/tracepoint.h"
#include "session.h"

/* A source is available if all its probes are. Each gets the session as its first argument. */
struct bee_probe {
	const char *name;
	enum bee_source source;
	void *function;
};

/* Registering takes any function, so a changed prototype is made to fail here, when compiling. */
#define BEE_PROBE_FITS(name, function) \
	__same_type(check_trace_callback_type_##name, void(typeof(&function)))
#define BEE_PROBE(name, source, function)                                                       \
	{                                                                                       \
#name, source,                                                                  \
			(void *)(function) + BUILD_BUG_ON_ZERO(!BEE_PROBE_FITS(name, function)) \
	}

/* Each ends with a zeroed probe. */
extern const struct bee_probe bee_sched_probes[], bee_task_probes[], bee_detail_probes[],
	bee_arch_probes[];

/* For probes in any context. Give a name, a function or neither. */
void bee_write_detail(const struct bee_session *session, enum bee_record_type type, u8 detail,
		      u16 number, u32 value, const char *name, const void *function);

/* These run in process context. */
#ifdef CONFIG_TRACEPOINTS
u32 bee_probes_available(void);
/* Passes over sources that are absent or already on. */
int bee_probes_start(struct bee_session *session, u32 sources);
/* On return, none of the session's probes is running. */
void bee_probes_stop(struct bee_session *session);
#else
static inline u32 bee_probes_available(void)
{
	return 0;
}

static inline int bee_probes_start(struct bee_session *session, u32 sources)
{
	return 0;
}

static inline void bee_probes_stop(struct bee_session *session)
{
}
#endif

#endif
