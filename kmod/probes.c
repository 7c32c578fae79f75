// SPDX-License-Identifier: GPL-2.0-only
#include "probes.h"

#include <linux/delay.h>

static const struct bee_probe *const tables[] = { bee_task_probes, bee_sched_probes,
						  bee_detail_probes, bee_arch_probes };

#define for_each_probe(probe, table)                         \
	for (table = 0; table < ARRAY_SIZE(tables); table++) \
		for (probe = tables[table]; probe->name; probe++)

u32 bee_probes_available(void)
{
	const struct bee_probe *probe;
	u32 known = 0, absent = 0;
	unsigned int table;

	for_each_probe(probe, table)
	{
		known |= probe->source;
		if (!bee_find_tracepoint(probe->name))
			absent |= probe->source;
	}
	return known & ~absent;
}

int bee_probes_start(struct bee_session *session, u32 sources)
{
	const struct bee_probe *probe;
	unsigned int table;
	int error;

	sources &= bee_probes_available() & ~session->hooked_sources;
	for_each_probe(probe, table)
	{
		if (!(probe->source & sources))
			continue;
		if (WARN_ON_ONCE(session->nr_probes == ARRAY_SIZE(session->probes)))
			return -ENOSPC;
		error = tracepoint_probe_register(bee_find_tracepoint(probe->name), probe->function,
						  session);
		if (error)
			return error;
		session->hooked_sources |= probe->source;
		session->probes[session->nr_probes++] = probe;
	}
	return 0;
}

void bee_probes_stop(struct bee_session *session)
{
	if (!session->nr_probes)
		return;
	while (session->nr_probes) {
		const struct bee_probe *probe = session->probes[--session->nr_probes];

		/* Older kernels need memory for this, and without it leave the probe in place. */
		while (tracepoint_probe_unregister(bee_find_tracepoint(probe->name),
						   probe->function, session) == -ENOMEM)
			msleep(20);
	}
	tracepoint_synchronize_unregister();
}
