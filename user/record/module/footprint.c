// SPDX-License-Identifier: GPL-2.0-or-later
/* Estimates the kernel memory that the module takes for a recording. */
#include "record/module/footprint.h"

#include <errno.h>
#include <unistd.h>

#include "base/budget.h"
#include "record/encode/live_source.h"

/* A machine with less than half of its memory available is sized as a smaller one. */
#define MEMORY_PER_AVAILABLE 2
/* What the module allocates besides rings and user memos. */
#define SESSION_BYTES (800 * BEE_KIB)
#define CPU_BYTES (170 * BEE_KIB)
/* The largest user memo, as the slab allocator rounds it. */
#define MEMO_BYTES (4 * BEE_KIB)

uint64_t bee_memory_to_size_by(void)
{
	uint64_t total = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t available = bee_budget_basis();

	return available < total / MEMORY_PER_AVAILABLE ? available * MEMORY_PER_AVAILABLE : total;
}

int bee_footprint_reserve(const struct bee_record_config *config, const struct bee_sizing *sizing,
			  uint32_t nr_cpus, struct bee_error *err)
{
	uint64_t bytes = SESSION_BYTES + (uint64_t)sizing->memo_sets * BEE_MEMO_WAYS * MEMO_BYTES +
			 (uint64_t)nr_cpus * (CPU_BYTES + sizing->sideband_bytes);
	uint64_t room = bee_budget_room(BEE_SHARE_HALF);

	if (config->features & BEE_SOURCE_OFFCPU_STACKS)
		bytes += (uint64_t)nr_cpus * bee_fault_ring_bytes(sizing->sideband_bytes);
	for (size_t kind = 0; kind < BEE_NR_RING_KINDS; kind++)
		bytes += (uint64_t)nr_cpus * sizing->ring_bytes[kind];
	if (bytes > room)
		return bee_fail(err, ENOMEM,
				"the rings and memos need %.1f MB, and the memory available leaves "
				"them %.1f MB; %sfree some memory, or raise the cgroup's limit",
				(double)bytes / 1e6, (double)room / 1e6,
				config->ring_bytes ? "lower --ring-size, " : "");
	bee_budget_set_kernel_bytes(bytes);
	return 0;
}
