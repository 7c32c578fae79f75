// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/module/device.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

#define DEVICE_PATH "/dev/" BEE_DEVICE_NAME
#define SYSFS_PATH "/sys/class/misc/" BEE_DEVICE_NAME
#define REBUILD "build both from the same source, and load the module again"

static int fail_open(struct bee_error *err, int code)
{
	if (code == ENOENT && access(SYSFS_PATH, F_OK) == 0)
		return bee_fail(err, code,
				"the module is loaded, but " DEVICE_PATH
				" is missing; run 'mdev -s', or give this container the device");
	if (code == ENOENT || code == ENODEV || code == ENXIO)
		return bee_fail(
			err, code,
			"the beeprof module is not loaded; run 'modprobe beeprof' or 'insmod beeprof.ko' as root");
	if (code == EACCES || code == EPERM)
		return bee_fail(
			err, code,
			"no permission to open " DEVICE_PATH
			"; run beeread as root, with sudo (it needs CAP_SYS_ADMIN), or add --source perf");
	if (code == EKEYREJECTED)
		return bee_fail(
			err, code,
			"the kernel is locked down for confidentiality, which forbids profiling; boot with lockdown=integrity");
	if (code == EBUSY)
		return bee_fail(
			err, code,
			"%d recordings are running, the most that the module allows; end one first",
			BEE_MAX_SESSIONS);
	if (code == ETIME)
		return bee_fail(
			err, code,
			"this kernel's one CPU cannot interrupt itself, so a recording would hang the machine; build the kernel without CONFIG_SMP, or on Arm with gic_raise_softirq() from Linux 4.9");
	return bee_fail(err, code, "cannot open " DEVICE_PATH ": %s; see the kernel's log",
			strerror(code));
}

static int fail_call(struct bee_error *err, const char *action)
{
	if (errno == EPERM || errno == EKEYREJECTED)
		return fail_open(err, errno);
	if (errno == ENOTTY)
		return bee_fail(err, errno, "the loaded module is too old to %s; " REBUILD, action);
	return bee_fail(err, errno, "the module could not %s: %s; see the kernel's log", action,
			strerror(errno));
}

bool bee_module_is_loaded(void)
{
	return access(SYSFS_PATH, F_OK) == 0 ||
	       (access("/sys/class/misc", F_OK) < 0 && access(DEVICE_PATH, F_OK) == 0);
}

int bee_device_open(struct bee_device *device, struct bee_error *err)
{
	*device = (struct bee_device){ .info.size = sizeof(device->info) };
	device->fd = open(DEVICE_PATH, O_RDWR | O_CLOEXEC);
	if (device->fd < 0)
		return fail_open(err, errno);
	if (ioctl(device->fd, BEE_IOCTL_INFO, &device->info) < 0)
		return bee_fail(err, errno,
				DEVICE_PATH
				" does not answer as this beeread expects (%s); " REBUILD,
				strerror(errno));
	if (device->info.abi_version != BEE_ABI_VERSION)
		return bee_fail(
			err, EPROTO,
			"the loaded module has ABI %u, and this beeread needs ABI %d; " REBUILD,
			device->info.abi_version, BEE_ABI_VERSION);
	return 0;
}

static size_t controls_bytes(const struct bee_device *device)
{
	return device->nr_rings * sizeof(*device->controls);
}

void bee_device_close(struct bee_device *device)
{
	for (size_t i = 0; i < device->nr_rings; i++)
		if (device->rings[i].data)
			munmap((void *)device->rings[i].data, device->rings[i].size_bytes);
	if (device->controls)
		munmap(device->controls, controls_bytes(device));
	if (device->fd >= 0)
		close(device->fd);
	free(device->rings);
	*device = (struct bee_device){ .fd = -1 };
}

int bee_device_map_rings(struct bee_device *device, struct bee_error *err)
{
	for (size_t i = 0; i < device->nr_rings; i++) {
		struct bee_ring *ring = &device->rings[i];

		if (ring->data)
			continue;

		void *data = mmap(NULL, ring->size_bytes, PROT_READ, MAP_SHARED, device->fd,
				  (off_t)BEE_RING_OFFSET(i));

		if (data == MAP_FAILED && errno != ENODEV)
			return fail_call(err, "map a ring");
		if (data == MAP_FAILED)
			continue;
		/* A child that gets stuck must not keep the session alive. */
		madvise(data, ring->size_bytes, MADV_DONTFORK);
		ring->data = data;
	}
	return 0;
}

static int map_controls(struct bee_device *device, const struct bee_sizing *sizing,
			struct bee_error *err)
{
	device->nr_rings = (size_t)device->info.nr_cpus * BEE_NR_RING_KINDS;
	device->rings = bee_alloc(device->nr_rings, sizeof(*device->rings));

	void *controls = mmap(NULL, controls_bytes(device), PROT_READ | PROT_WRITE, MAP_SHARED,
			      device->fd, 0);

	if (controls == MAP_FAILED)
		return fail_call(err, "map the rings");
	madvise(controls, controls_bytes(device), MADV_DONTFORK);
	device->controls = controls;
	for (uint32_t i = 0; i < device->nr_rings; i++)
		device->rings[i] = (struct bee_ring){
			.control = &device->controls[i],
			.size_bytes = sizing->ring_bytes[i % BEE_NR_RING_KINDS],
			.cpu = i / BEE_NR_RING_KINDS,
			.kind = i % BEE_NR_RING_KINDS,
		};
	return 0;
}

int bee_device_set_up(struct bee_device *device, const struct bee_record_config *config,
		      const struct bee_sizing *sizing, uint32_t follow_pid, struct bee_error *err)
{
	struct bee_config request = {
		.size = sizeof(request),
		.sources = config->features,
		.flags = config->verifies_memos ? BEE_CONFIG_VERIFY_MEMO : 0,
		.stack_bytes = config->stack_bytes,
		.copy_bytes_per_s = BEE_MAX_COPY_BYTES_PER_S,
		.follow_pid = follow_pid,
		.memo_sets = sizing->memo_sets,
		.nr_samplers = config->nr_samplers,
		.nr_counters = config->nr_counters,
		.max_overhead_per_mille = config->max_overhead_per_mille % 1000,
	};

	if (config->features & BEE_SOURCE_OFFCPU_STACKS)
		request.sources |= device->info.sources & BEE_SOURCE_SYSCALLS;
	if (config->seeks_culprits && config->nr_samplers == 1 &&
	    bee_is_cpu_clock(&config->samplers[0].event))
		request.sources |= device->info.sources & BEE_SOURCE_OTHERS_SAMPLES;
	for (size_t i = 0; i < config->nr_samplers; i++) {
		request.samplers[i] = config->samplers[i].event;
		if (request.samplers[i].flags & BEE_EVENT_BY_RATE)
			request.samplers[i].period = config->sample_hz;
		if (!follow_pid)
			request.samplers[i].flags &= ~(uint32_t)BEE_EVENT_PER_TASK;
	}
	for (size_t i = 0; i < config->nr_counters; i++)
		request.counters[i] = config->counters[i].event;
	memcpy(request.ring_bytes, sizing->ring_bytes, sizeof(request.ring_bytes));
	if (ioctl(device->fd, BEE_IOCTL_SETUP, &request) == 0)
		return map_controls(device, sizing, err) < 0 ? -1 :
							       bee_device_map_rings(device, err);
	if (errno == E2BIG)
		return bee_fail(
			err, errno,
			"the rings would pass the %" PRIu64
			" MiB that a recording may take on this machine; lower --ring-size or --stack-bytes",
			(uint64_t)device->info.max_session_bytes / BEE_MIB);
	if (errno == ENOMEM)
		return bee_fail(err, errno,
				"the kernel has no memory for the rings; lower --ring-size");
	return fail_call(err, "set up a session");
}

int bee_device_start(struct bee_device *device, const struct bee_record_config *config,
		     struct bee_error *err)
{
	if (ioctl(device->fd, BEE_IOCTL_START) == 0)
		return bee_device_map_rings(device, err);
	if (errno == ESRCH)
		return bee_fail(err, errno, "the process to follow has ended; name one that runs");
	if (errno == EBUSY && config->nr_samplers + config->nr_counters > 1)
		return bee_fail(
			err, errno,
			"the PMU has too few free counters for these events; ask for fewer, or set kernel.nmi_watchdog=0");
	if (errno == EMFILE)
		return bee_fail(
			err, errno,
			"a probe can be bound to at most %d threads; leave out -p to probe the whole machine",
			BEE_MAX_BOUND_TASKS);
	return fail_call(err, "start");
}

bool bee_device_add_memo(const struct bee_device *device, const struct bee_memo *memo)
{
	return ioctl(device->fd, BEE_IOCTL_MEMO, memo) == 0;
}

bool bee_device_thread_regs(const void *device, uint32_t tid, struct bee_thread_regs *out)
{
	*out = (struct bee_thread_regs){ sizeof(*out), tid };
	return ioctl(((const struct bee_device *)device)->fd, BEE_IOCTL_THREAD_REGS, out) == 0;
}

bool bee_device_inner_ids(const void *device, struct bee_inner_ids *ids)
{
	return ioctl(((const struct bee_device *)device)->fd, BEE_IOCTL_INNER_IDS, ids) == 0;
}

int bee_device_spare_cpus(const struct bee_device *device, const struct bee_cpu_set *set,
			  struct bee_error *err)
{
	struct bee_cpu_set request = *set;

	request.size = sizeof(request);
	if (ioctl(device->fd, BEE_IOCTL_SPARE_CPUS, &request) < 0)
		return fail_call(err, "leave isolated CPUs alone");
	return 0;
}

int bee_device_followed_cpus(const struct bee_device *device, struct bee_error *err,
			     struct bee_cpu_set *out)
{
	*out = (struct bee_cpu_set){ .size = sizeof(*out) };
	if (ioctl(device->fd, BEE_IOCTL_FOLLOWED_CPUS, out) < 0)
		return fail_call(err, "tell where the followed threads may run");
	return 0;
}

bool bee_device_set_walks(const struct bee_device *device, const struct bee_walk_set *set)
{
	return ioctl(device->fd, BEE_IOCTL_WALKS, set) == 0;
}

bool bee_device_sleeper(const struct bee_device *device, uint32_t tid, uint64_t sp,
			struct bee_sleeper *out)
{
	*out = (struct bee_sleeper){ .size = sizeof(*out), .tid = tid, .sp = sp };
	return ioctl(device->fd, BEE_IOCTL_SLEEPER, out) == 0;
}

bool bee_device_open_file(const void *device, struct bee_open_file *file)
{
	*file = (struct bee_open_file){ .size = sizeof(*file), .tid = file->tid, .fd = file->fd };
	return ioctl(((const struct bee_device *)device)->fd, BEE_IOCTL_OPEN_FILE, file) == 0;
}

bool bee_device_symbol(const void *device, struct bee_kernel_symbol *symbol)
{
	return ioctl(((const struct bee_device *)device)->fd, BEE_IOCTL_SYMBOL, symbol) == 0;
}

int bee_device_stop(struct bee_device *device, struct bee_error *err)
{
	return ioctl(device->fd, BEE_IOCTL_STOP) == 0 ? 0 : fail_call(err, "stop");
}

int bee_device_status(const struct bee_device *device, struct bee_error *err,
		      struct bee_status *out)
{
	*out = (struct bee_status){ .size = sizeof(*out) };
	return ioctl(device->fd, BEE_IOCTL_STATUS, out) == 0 ? 0 :
							       fail_call(err, "tell its status");
}
