// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/perf/perf_ring.h"

#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#define MAX_RECORD_BYTES (PATH_MAX + 256)

/* Each is followed by its time. */
union perf_record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, size, file_offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[PATH_MAX];
	} mmap;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
	} comm;
	struct {
		struct perf_event_header header;
		uint32_t pid, parent_pid, tid, parent_tid;
	} task;
	uint8_t bytes[MAX_RECORD_BYTES];
};

static size_t page_bytes(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

int bee_perf_ring_open(struct bee_perf_ring *ring, uint32_t cpu, size_t data_bytes,
		       struct bee_error *err)
{
	struct perf_event_attr attr = {
		.size = PERF_ATTR_SIZE_VER4,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = 1,
	};

	*ring = (struct bee_perf_ring){ .cpu = cpu, .data_bytes = data_bytes };
	ring->fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (ring->fd < 0 && (errno == ENODEV || (errno == EINVAL && cpu)))
		return 0;
	if (ring->fd < 0 && errno == EMFILE)
		return bee_fail(err, errno, "cannot follow mappings: %s; raise ulimit -n",
				strerror(errno));
	if (ring->fd < 0)
		return bee_fail(
			err, errno,
			"cannot follow mappings through perf_event_open: %s; run as root, outside any seccomp filter that forbids it",
			strerror(errno));

	void *base = mmap(NULL, page_bytes() + data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
			  ring->fd, 0);

	if (base == MAP_FAILED)
		return bee_fail(
			err, errno,
			"cannot map a perf buffer: %s; raise kernel.perf_event_mlock_kb, or 'ulimit -l'",
			strerror(errno));
	ring->base = base;
	return 0;
}

void bee_perf_ring_close(struct bee_perf_ring *ring)
{
	if (ring->base)
		munmap(ring->base, page_bytes() + ring->data_bytes);
	if (ring->fd >= 0)
		close(ring->fd);
	*ring = (struct bee_perf_ring){ .fd = -1 };
}

static void copy_out(const struct bee_perf_ring *ring, uint32_t position, void *to, size_t size)
{
	const uint8_t *data = (const uint8_t *)ring->base + page_bytes();
	size_t offset = (size_t)(position & (ring->data_bytes - 1));
	size_t first = BEE_MIN(size, ring->data_bytes - offset);

	memcpy(mempcpy(to, data + offset, first), data, size - first);
}

/* Ids are 0 for a task outside our pid namespace, and -1 for one that has been reaped. */
static bool are_visible(uint32_t pid, uint32_t tid)
{
	return (int32_t)pid > 0 && (int32_t)tid > 0;
}

static void add_mapping(const union perf_record *record, uint64_t time_ns,
			struct bee_sideband_sink *sink)
{
	struct bee_mapping mapping = {
		.pid = record->mmap.pid,
		.tid = record->mmap.tid,
		.start = record->mmap.start,
		.end = record->mmap.start + record->mmap.size,
		.file_offset = record->mmap.file_offset,
		.device = makedev(record->mmap.major, record->mmap.minor),
		.inode = record->mmap.inode,
		.path = record->mmap.path,
	};

	if (are_visible(mapping.pid, mapping.tid))
		bee_sink_add_mapping(sink, mapping, time_ns);
}

static void add_task_event(struct bee_sideband_event event, struct bee_sideband_sink *sink)
{
	if (!are_visible(event.pid, event.tid))
		return;
	bee_sink_add(sink, event);
	if (event.type != BEE_SIDEBAND_EXIT && event.pid == event.tid) {
		bee_forget_jit(sink->opener.files, event.pid);
		bee_sink_add_newcomer(sink, event.pid, event.type == BEE_SIDEBAND_EXEC);
	}
}

static void add_notes(const union perf_record *record, uint64_t time_ns,
		      struct bee_sideband_sink *sink)
{
	uint32_t type = record->header.type;

	if (type == PERF_RECORD_MMAP2)
		add_mapping(record, time_ns, sink);
	else if (type == PERF_RECORD_COMM && record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
		add_task_event((struct bee_sideband_event){ BEE_SIDEBAND_EXEC, time_ns,
							    .pid = record->comm.pid,
							    .tid = record->comm.tid },
			       sink);
	else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
		add_task_event(
			(struct bee_sideband_event){
				type == PERF_RECORD_FORK ? BEE_SIDEBAND_FORK : BEE_SIDEBAND_EXIT,
				time_ns, .pid = record->task.pid, .tid = record->task.tid,
				.parent = { record->task.parent_pid, record->task.parent_tid } },
			sink);
}

static void add_loss(const struct bee_perf_ring *ring, struct bee_sideband_sink *sink)
{
	bee_sink_add(sink, (struct bee_sideband_event){ BEE_SIDEBAND_LOSS, ring->complete_until_ns,
							.loss = { ring->cpu, 1 } });
}

/* A 32-bit CPU may have no 64-bit atomics. perf masks both positions, so their low halves serve. */
static unsigned long *low_word(__u64 *position)
{
	return (unsigned long *)position + (BYTE_ORDER == BIG_ENDIAN && sizeof(long) == 4);
}

bool bee_perf_ring_drain(struct bee_perf_ring *ring, struct bee_sideband_sink *sink)
{
	struct perf_event_mmap_page *control = ring->base;
	union perf_record record;
	bool is_complete = true;

	if (!control)
		return true;

	/* Pairs with the kernel's write barrier before it moves the head. */
	unsigned long head = __atomic_load_n(low_word(&control->data_head), __ATOMIC_ACQUIRE);
	/* The head wraps with the kernel's word, which may not be ours. The low half always serves. */
	uint32_t first = (uint32_t)*low_word(&control->data_tail);
	uint64_t time_ns;

	for (uint32_t tail = first; tail != (uint32_t)head; tail += record.header.size) {
		copy_out(ring, tail, &record, sizeof(record.header));
		copy_out(ring, tail, &record, BEE_MIN(record.header.size, sizeof(record)));
		copy_out(ring, tail + record.header.size - (uint32_t)sizeof(time_ns), &time_ns,
			 sizeof(time_ns));
		if (record.header.type == PERF_RECORD_LOST && !ring->loss_was_foreseen) {
			add_loss(ring, sink);
			is_complete = false;
		}
		ring->loss_was_foreseen = false;
		ring->complete_until_ns = time_ns;
		add_notes(&record, time_ns, sink);
	}
	/* Finish reading before the kernel may reuse the bytes. Pairs with its load of the tail. */
	__atomic_store_n(low_word(&control->data_tail), head, __ATOMIC_RELEASE);
	/* perf tells of a loss only with its next record, which may be long in coming. */
	head = __atomic_load_n(low_word(&control->data_head), __ATOMIC_RELAXED);
	if ((uint32_t)head - first > ring->data_bytes - MAX_RECORD_BYTES) {
		add_loss(ring, sink);
		ring->loss_was_foreseen = true;
		is_complete = false;
	}
	return is_complete;
}
