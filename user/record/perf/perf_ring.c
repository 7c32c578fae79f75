// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns perf's records of mappings, forks, execs and exits into side-band events. */
#include "record/perf/perf_ring.h"

#include <errno.h>
#include <limits.h>
#include <sys/sysmacros.h>

#include "record/perf/decoder.h"
#include "record/perf/perf_events.h"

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
};

int bee_perf_ring_open(struct bee_perf_ring *ring, uint32_t cpu, size_t data_bytes,
		       const struct bee_ids *threads, struct bee_error *err)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.exclude_kernel = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.watermark = 1,
		.wakeup_watermark = 1,
	};

	*ring = (struct bee_perf_ring){ 0 };
	if (threads) {
		if (bee_perf_buffer_open(&ring->buffer, cpu, data_bytes, 1, err) < 0)
			return -1;
		return bee_perf_buffer_attach(&ring->buffer, attr, threads, NULL) < 0 ?
			       bee_perf_fail_open(err, "follow mappings") :
			       0;
	}

	int fd = bee_perf_event_open(attr, -1, (int)cpu);

	if (fd >= 0)
		return bee_perf_buffer_map(&ring->buffer, fd, cpu, data_bytes, err);
	if (errno == ENODEV || (errno == EINVAL && cpu))
		return 0;
	return bee_perf_fail_open(err, "follow mappings");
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
		.file_offset = bee_perf_file_offset(record->mmap.path, record->mmap.file_offset),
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

static void add_events(const union perf_record *record, uint64_t time_ns,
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
							.loss = { ring->buffer.cpu, 1 } });
}

bool bee_perf_ring_drain(struct bee_perf_ring *ring, struct bee_sideband_sink *sink)
{
	struct bee_perf_buffer *buffer = &ring->buffer;
	bool is_complete = true;
	struct bee_cursor bytes;

	if (!buffer->base)
		return true;
	bee_perf_buffer_look(buffer);

	uint32_t first = buffer->tail;

	for (; bee_perf_buffer_peek(buffer, &bytes); bee_perf_buffer_consume(buffer, bytes)) {
		const union perf_record *record = (const void *)bytes.at;
		uint64_t time_ns;

		memcpy(&time_ns, bytes.end - sizeof(time_ns), sizeof(time_ns));
		if (record->header.type == PERF_RECORD_LOST && !ring->loss_was_foreseen) {
			add_loss(ring, sink);
			is_complete = false;
		}
		ring->loss_was_foreseen = false;
		ring->complete_until_ns = time_ns;
		add_events(record, time_ns, sink);
	}
	/* perf tells of a loss only with its next record, which may be long in coming. */
	if (bee_perf_buffer_bytes_since(buffer, first) > buffer->data_bytes - MAX_RECORD_BYTES) {
		add_loss(ring, sink);
		ring->loss_was_foreseen = true;
		is_complete = false;
	}
	return is_complete;
}
