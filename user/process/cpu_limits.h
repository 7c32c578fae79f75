/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cgroups that processes are in, and how long the kernel says that it has throttled each. */
#ifndef BEE_PROCESS_CPU_LIMITS_H
#define BEE_PROCESS_CPU_LIMITS_H

#include "base/hierarchy.h"
#include "base/map.h"
#include "process/details.h"

#define BEE_LIMIT_READINGS 8

/* Throttled time that one reading of cpu.stat has added, and that no wait has yet been given. */
struct bee_limit_reading {
	uint64_t read_ns, left_ns;
};

struct bee_cpu_limit {
	char *cgroup, *folder; /* the second is NULL if it is out of sight */
	struct bee_cpu_limit *parent; /* whose limit binds it too; or NULL */
	bool is_set; /* or has been */
	bool is_in_use;
	uint64_t read_ns;
	uint64_t nr_throttled, throttled_ns; /* periods, and the sum over its CPUs */
	uint64_t per_period_ns; /* of that time, in the latest periods that had any */
	struct bee_limit_reading readings[BEE_LIMIT_READINGS]; /* the latest last */
	struct bee_map cpus; /* for the caller, whose values are freed with it */
};

struct bee_cpu_limits {
	struct bee_hierarchy hierarchy;
	uint64_t clock_offset_ns; /* from our CLOCK_MONOTONIC to the caller's times */
	bool has_started; /* set it once the cgroups that were there at the start are known */
	struct bee_map by_key;
	size_t nr_set;
};

/* @root stands before every path: "" for this machine. */
void bee_cpu_limits_init(struct bee_cpu_limits *limits, const char *root, uint64_t clock_offset_ns);
void bee_cpu_limits_free(struct bee_cpu_limits *limits);

/* That of a process's cgroup, or NULL. It lasts until the next sweep but one. */
struct bee_cpu_limit *bee_cpu_limits_find(struct bee_cpu_limits *limits,
					  struct bee_details *details);
/* Forgets those that have not been found since the last sweep. */
void bee_cpu_limits_sweep(struct bee_cpu_limits *limits);

/* How much of the throttled time may have ended at about @time_ns, which is past. */
uint64_t bee_cpu_limit_unspent_ns(struct bee_cpu_limits *limits, struct bee_cpu_limit *limit,
				  uint64_t time_ns);
/* Takes up to @ns of that, and gives how much it took. */
uint64_t bee_cpu_limit_spend(struct bee_cpu_limit *limit, uint64_t ns);

#endif
