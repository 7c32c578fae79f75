/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a recording off isolated and nohz_full CPUs, except while a followed thread may run there. */
#ifndef BEE_RECORD_MODULE_ISOLATION_H
#define BEE_RECORD_MODULE_ISOLATION_H

#include "base/vec.h"
#include "record/module/device.h"

struct bee_isolated_cpu {
	uint32_t number;
	bool is_told; /* the user knows that it is interrupted */
	uint64_t wanted_ns; /* when a followed thread could last run there; 0 for never */
	uint64_t spared_from_ns, spared_until_ns; /* the last such time */
};

/* Times are on the module's clock. */
struct bee_isolation {
	BEE_VEC(struct bee_isolated_cpu) cpus; /* empty if none is ever spared */
	struct bee_cpu_set spared;
	uint64_t looked_ns;
};

/*
 * Comes after the device's set-up, and before any hook is set. It says how the recording will
 * disturb isolated CPUs. @isolation is zeroed.
 */
int bee_isolation_start(struct bee_isolation *isolation, const struct bee_device *device,
			const struct bee_record_config *config, struct bee_error *err);
void bee_isolation_free(struct bee_isolation *isolation);

/* Follows changes of affinity. Gives 1 if the module's next status will take up a CPU, or 0, or -1. */
int bee_isolation_update(struct bee_isolation *isolation, const struct bee_device *device,
			 uint64_t now_ns, struct bee_error *err);
/* A followed thread ran on @cpu at @time_ns. True if that CPU was spared then. */
bool bee_isolation_saw_followed(struct bee_isolation *isolation, uint32_t cpu, uint64_t time_ns);

#endif
