// SPDX-License-Identifier: GPL-2.0-or-later
/* Sizes perf's rings to the memory budget, and to what this user may lock. */
#include "record/perf/ring_sizes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/io.h"
#include "record/encode/live_source.h"

#define RING_SHARE_OF_AVAILABLE 32
#define RULE_SHARE_OF_AVAILABLE 16
/* perf sets aside the whole of a copy for each sample, however shallow the stack is. */
#define DEFAULT_STACK_BYTES (32 * BEE_KIB)
#define MIN_COPIES 4
#define MIN_DEFAULT_COPIES 16

static uint32_t ring_size(uint64_t wanted_bytes)
{
	uint32_t bytes = BEE_MIN_RING_BYTES;

	while (bytes < wanted_bytes && bytes < BEE_MAX_RING_BYTES)
		bytes *= 2;
	return bytes;
}

static bool may_lock_any_memory(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { { 0 } };

	return syscall(SYS_capget, &header, data) == 0 && data->effective >> CAP_IPC_LOCK & 1;
}

/* The kernel allows the sum of two limits, but all of a user's processes share the first. */
static uint64_t lockable_bytes(uint32_t nr_cpus)
{
	struct bee_buf text = { 0 };
	struct rlimit limit = { 0 };

	if (may_lock_any_memory())
		return UINT64_MAX;
	bee_read_file(AT_FDCWD, "/proc/sys/kernel/perf_event_mlock_kb", BEE_KIB, &text);
	getrlimit(RLIMIT_MEMLOCK, &limit);

	uint64_t shared_bytes = strtoull(bee_buf_text(&text), NULL, 10) * BEE_KIB * nr_cpus;

	bee_vec_free(&text);
	return BEE_MAX(shared_bytes, (uint64_t)limit.rlim_cur);
}

/* Each ring has a page for its head and tail. */
static uint64_t cpu_bytes(const struct bee_perf_sizes *sizes)
{
	uint64_t page_bytes = (uint64_t)getpagesize(), bytes = sizes->sideband_bytes + page_bytes;

	for (size_t kind = 0; kind < BEE_PERF_NR_RINGS; kind++)
		bytes += sizes->ring_bytes[kind] ? sizes->ring_bytes[kind] + page_bytes : 0;
	return bytes;
}

/* False if all are as small as can be. Of what is left, most goes to the stack copies. */
static bool halve_largest(struct bee_perf_sizes *sizes)
{
	uint32_t *largest = &sizes->sideband_bytes;
	uint64_t largest_weight = *largest > BEE_MIN_RING_BYTES ? *largest * 4ULL : 0;

	for (size_t kind = 0; kind < BEE_PERF_NR_RINGS; kind++) {
		uint32_t *bytes = &sizes->ring_bytes[kind];
		uint64_t weight = *bytes * (kind == BEE_PERF_EVENTS ? 2ULL : 1);

		if (*bytes > BEE_MIN_RING_BYTES && weight > largest_weight) {
			largest = bytes;
			largest_weight = weight;
		}
	}
	if (largest_weight)
		*largest /= 2;
	return largest_weight;
}

static struct bee_perf_sizes wanted_sizes(const struct bee_record_config *config)
{
	struct bee_perf_sizes sizes = {
		.sideband_bytes = 512 * BEE_KIB,
		.stack_bytes = (config->stack_bytes ?: DEFAULT_STACK_BYTES) & ~7U
	};
	bool is_by_rate = config->samplers[0].event.flags & BEE_EVENT_BY_RATE;
	/* About a second of samples, as while the reader loads a large program. */
	uint64_t samples = is_by_rate ? (uint64_t)config->sample_hz * sizes.stack_bytes :
					UINT64_MAX;

	if (config->features & BEE_SOURCE_SAMPLES)
		sizes.ring_bytes[BEE_PERF_SAMPLES] =
			ring_size(BEE_MIN(BEE_MAX(samples, BEE_MIB), 16 * BEE_MIB));
	sizes.ring_bytes[BEE_PERF_EVENTS] = config->features & BEE_SOURCE_SCHED ? 8 * BEE_MIB :
										  256 * BEE_KIB;
	if (config->features & (BEE_SOURCE_OFFCPU_STACKS | BEE_SOURCE_WAKER_STACKS))
		sizes.ring_bytes[BEE_PERF_STACKS] = 16 * BEE_MIB;
	return sizes;
}

int bee_perf_size_rings(const struct bee_record_config *config, struct bee_error *err,
			struct bee_perf_sizes *out)
{
	uint32_t nr_cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t available = bee_budget_basis(), room = bee_budget_room(BEE_SHARE_HALF);
	uint64_t share =
		BEE_MIN(available / RING_SHARE_OF_AVAILABLE, lockable_bytes(nr_cpus)) / nr_cpus;

	*out = wanted_sizes(config);
	out->rule_bytes = (size_t)BEE_MIN(available / RULE_SHARE_OF_AVAILABLE, 20 * BEE_MIB);
	while (cpu_bytes(out) > share && halve_largest(out))
		continue;
	for (size_t kind = 0; kind < BEE_PERF_NR_RINGS; kind++) {
		uint32_t *bytes = &out->ring_bytes[kind];

		if (*bytes && config->ring_bytes)
			*bytes = ring_size(config->ring_bytes);
		if (!*bytes || kind == BEE_PERF_EVENTS)
			continue;
		if (config->stack_bytes)
			*bytes =
				BEE_MAX(*bytes, ring_size((uint64_t)out->stack_bytes * MIN_COPIES));
		else
			out->stack_bytes = BEE_MIN(out->stack_bytes, *bytes / MIN_DEFAULT_COPIES);
	}

	uint64_t bytes = cpu_bytes(out) * nr_cpus;

	if (config->features & BEE_SOURCE_SCHED)
		bytes += (uint64_t)nr_cpus * bee_fault_ring_bytes(out->sideband_bytes);
	if (bytes > room)
		return bee_fail(
			err, ENOMEM,
			"the rings need %.1f MB, and the memory available leaves them %.1f MB; %sfree some memory, or raise the cgroup's limit",
			(double)bytes / 1e6, (double)room / 1e6,
			config->ring_bytes ? "lower --ring-size, " : "");
	bee_budget_set_kernel_bytes(bytes);
	return 0;
}
