// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads cpu.stat, whose throttled time grows at the moment that a throttle ends. */
#include "process/cpu_limits.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "base/available.h"
#include "base/clock.h"
#include "base/intern.h"

#define MAX_CGROUPS 8192
#define CHECK_QUOTA_EVERY_NS (100 * BEE_NS_PER_MS)
/* A thread that is let go may still have to queue for this long. */
#define READING_LASTS_NS (100 * BEE_NS_PER_MS)
/* A cgroup that has seen no more periods than this was limited only a moment ago. */
#define NEW_PERIODS 20

struct counts {
	uint64_t nr_periods, nr_throttled, throttled_ns;
};

static void read_control(const struct bee_cpu_limit *limit, const char *name, char *text,
			 size_t size)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/cpu.%s", limit->folder, name);
	bee_read_kernel_text(path, text, size);
}

static struct counts read_counts(const struct bee_cpu_limit *limit)
{
	char text[BEE_KIB];

	read_control(limit, "stat", text, sizeof(text));
	return (struct counts){
		.nr_periods = bee_kernel_field(text, "nr_periods ", 0),
		.nr_throttled = bee_kernel_field(text, "nr_throttled ", 0),
		.throttled_ns = bee_kernel_field(text, "throttled_time ", 0) +
				bee_kernel_field(text, "throttled_usec ", 0) * BEE_NS_PER_US,
	};
}

/* This is cheaper to read than version 2's cpu.stat, which adds up every CPU's figures. */
static void check_quota(struct bee_cpu_limits *limits, struct bee_cpu_limit *limit)
{
	char text[64];

	read_control(limit, limits->hierarchy.is_v1 ? "cfs_quota_us" : "max", text, sizeof(text));
	limit->is_set = isdigit((unsigned char)*text);
	limits->nr_set += limit->is_set;
}

static void take_first_reading(struct bee_cpu_limits *limits, struct bee_cpu_limit *limit)
{
	struct counts counts = read_counts(limit);

	check_quota(limits, limit);
	if (limits->has_started && counts.nr_periods <= NEW_PERIODS)
		return;
	limit->nr_throttled = counts.nr_throttled;
	limit->throttled_ns = counts.throttled_ns;
}

static uint64_t key_of(const char *cgroup)
{
	return bee_hash_bytes(cgroup, strlen(cgroup)) | 1;
}

/* @cgroup's first @length bytes are its path. */
static struct bee_cpu_limit *find_or_add(struct bee_cpu_limits *limits, const char *cgroup,
					 size_t length, struct bee_cpu_limit *parent)
{
	char *path = bee_memdup(cgroup, length);
	struct bee_cpu_limit *limit = bee_map_get_ptr(&limits->by_key, key_of(path));

	if (limit) {
		free(path);
		return limit;
	}
	limit = bee_new(struct bee_cpu_limit);
	limit->cgroup = path;
	limit->folder = bee_hierarchy_folder(&limits->hierarchy, path);
	limit->parent = parent;
	if (limit->folder)
		take_first_reading(limits, limit);
	bee_map_put_ptr(&limits->by_key, key_of(path), limit);
	return limit;
}

static struct bee_cpu_limit *add_with_ancestors(struct bee_cpu_limits *limits, const char *cgroup)
{
	struct bee_cpu_limit *limit = find_or_add(limits, cgroup, 1, NULL);

	for (size_t length = 1; cgroup[length];) {
		if (limits->by_key.len >= MAX_CGROUPS)
			return NULL;
		length += 1 + strcspn(cgroup + length + 1, "/");
		limit = find_or_add(limits, cgroup, length, limit);
	}
	return limit;
}

struct bee_cpu_limit *bee_cpu_limits_find(struct bee_cpu_limits *limits,
					  struct bee_details *details)
{
	struct bee_cpu_limit *limit;

	if (!details->cgroup || *details->cgroup != '/')
		return NULL;
	if (!details->cgroup_key)
		details->cgroup_key = key_of(details->cgroup);
	limit = bee_map_get_ptr(&limits->by_key, details->cgroup_key) ?:
			add_with_ancestors(limits, details->cgroup);
	for (struct bee_cpu_limit *each = limit; each && !each->is_in_use; each = each->parent)
		each->is_in_use = true;
	return limit;
}

static void destroy(struct bee_cpu_limit *limit)
{
	bee_map_for_each(entry, &limit->cpus)
		free(bee_map_pointer(entry->value));
	bee_map_free(&limit->cpus);
	free(limit->cgroup);
	free(limit->folder);
	free(limit);
}

void bee_cpu_limits_sweep(struct bee_cpu_limits *limits)
{
	struct bee_map all = limits->by_key;

	limits->by_key = (struct bee_map){ 0 };
	limits->nr_set = 0;
	bee_map_for_each(entry, &all) {
		struct bee_cpu_limit *limit = bee_map_pointer(entry->value);

		if (!limit->is_in_use) {
			destroy(limit);
			continue;
		}
		limit->is_in_use = false;
		limits->nr_set += limit->is_set;
		bee_map_put_ptr(&limits->by_key, entry->key, limit);
	}
	bee_map_free(&all);
}

void bee_cpu_limits_init(struct bee_cpu_limits *limits, const char *root, uint64_t clock_offset_ns)
{
	*limits = (struct bee_cpu_limits){ .hierarchy = bee_hierarchy_find(root, "cpu"),
					   .clock_offset_ns = clock_offset_ns };
}

void bee_cpu_limits_free(struct bee_cpu_limits *limits)
{
	bee_map_for_each(entry, &limits->by_key)
		destroy(bee_map_pointer(entry->value));
	bee_map_free(&limits->by_key);
	bee_hierarchy_free(&limits->hierarchy);
}

static void take_reading(struct bee_cpu_limit *limit)
{
	struct counts now = read_counts(limit);
	struct bee_limit_reading *last = &limit->readings[BEE_LIMIT_READINGS - 1];

	/* A cgroup may be removed, and another made under its name. */
	if (now.throttled_ns < limit->throttled_ns || now.nr_throttled < limit->nr_throttled)
		limit->throttled_ns = limit->nr_throttled = 0;
	if (now.throttled_ns == limit->throttled_ns)
		return;
	memmove(limit->readings, limit->readings + 1, sizeof(limit->readings) - sizeof(*last));
	*last = (struct bee_limit_reading){ .read_ns = limit->read_ns,
					    .left_ns = now.throttled_ns - limit->throttled_ns };
	limit->per_period_ns = last->left_ns / BEE_MAX(now.nr_throttled - limit->nr_throttled, 1U);
	limit->throttled_ns = now.throttled_ns;
	limit->nr_throttled = now.nr_throttled;
}

uint64_t bee_cpu_limit_unspent_ns(struct bee_cpu_limits *limits, struct bee_cpu_limit *limit,
				  uint64_t time_ns)
{
	uint64_t unspent_ns = 0;

	if (limit->folder &&
	    time_ns > limit->read_ns + (limit->is_set ? 0 : CHECK_QUOTA_EVERY_NS)) {
		limit->read_ns = bee_clock_ns(CLOCK_MONOTONIC) + limits->clock_offset_ns;
		if (!limit->is_set)
			check_quota(limits, limit);
		if (limit->is_set)
			take_reading(limit);
	}
	for (size_t i = 0; i < BEE_LIMIT_READINGS; i++) {
		if (limit->readings[i].read_ns + READING_LASTS_NS < time_ns)
			limit->readings[i].left_ns = 0;
		unspent_ns += limit->readings[i].left_ns;
	}
	return unspent_ns;
}

uint64_t bee_cpu_limit_spend(struct bee_cpu_limit *limit, uint64_t ns)
{
	uint64_t spent_ns = 0;

	for (size_t i = 0; i < BEE_LIMIT_READINGS; i++) {
		uint64_t part_ns = BEE_MIN(ns - spent_ns, limit->readings[i].left_ns);

		limit->readings[i].left_ns -= part_ns;
		spent_ns += part_ns;
	}
	return spent_ns;
}
