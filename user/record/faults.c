// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * perf tells a fault's address once the fault has been served. So each wait for a page is written
 * with a serial of its own, and defined again when its file is known. perf also tells of each new
 * mapping. For an older one the file comes from /proc/PID/maps, and counts only if nothing has been
 * mapped at that address since the fault.
 */
#include "record/faults.h"

#include <limits.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/encode/merge.h"
#include "record/perf/perf_events.h"

#define MAX_RECORD_BYTES (PATH_MAX + 128)
#define MAX_FAULTS 4096
/* Mappings that overflow a ring tell nothing, and would only slow the program that makes them. */
#define PAUSE_NS (5 * BEE_NS_PER_S)
/* No record tells of mremap(), which may since have moved other memory to an older mapping's place. */
#define TRUSTED_NS BEE_NS_PER_S

struct sample {
	struct perf_event_header header;
	uint64_t pc;
	uint32_t pid, tid;
	uint64_t time_ns, address;
};

/* The time comes last. */
struct mapping {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	char path[];
};

static void note_loss(struct bee_faults *faults)
{
	bee_recent_mappings_lose(&faults->mappings, bee_clock_ns(CLOCK_MONOTONIC) +
							    faults->live->source.clock_offset_ns);
}

/* An event of its own, so that it can pause. */
static bool watch_mappings(struct bee_perf_buffer *buffer)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.exclude_kernel = 1,
		.mmap = 1,
		.mmap_data = 1,
	};

	return bee_perf_buffer_attach(buffer, attr, NULL, NULL) == 0;
}

static void open_buffers(struct bee_faults *faults)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS_MAJ,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_ADDR,
		.exclude_kernel = 1,
	};
	size_t bytes =
		BEE_MAX(bee_fault_ring_bytes(faults->live->sideband_bytes), (size_t)getpagesize());

	for (uint32_t cpu = 0; cpu < faults->live->nr_cpus; cpu++) {
		int fd = bee_cpu_set_has(faults->live->spared, cpu) ?
				 -1 :
				 bee_perf_event_open(attr, -1, (int)cpu);

		bee_perf_buffer_close(&faults->buffers[cpu]);
		if (fd >= 0 && (bee_perf_buffer_map(&faults->buffers[cpu], fd, cpu, bytes,
						    &(struct bee_error){ 0 }) < 0 ||
				!watch_mappings(&faults->buffers[cpu])))
			bee_recent_mappings_lose(&faults->mappings, UINT64_MAX);
	}
	note_loss(faults);
}

static void add_record(struct bee_faults *faults, struct bee_cursor record)
{
	size_t size = bee_cursor_left(&record);
	const struct sample *sample = (const void *)record.at;
	const struct mapping *mapping = (const void *)record.at;

	if (sample->header.type == PERF_RECORD_SAMPLE && faults->list.len < MAX_FAULTS)
		bee_vec_push(&faults->list, { .time_ns = sample->time_ns,
					      .pc = sample->pc,
					      .address = sample->address,
					      .pid = sample->pid,
					      .tid = sample->tid });
	if (mapping->header.type == PERF_RECORD_MMAP)
		bee_recent_mappings_add(
			&faults->mappings,
			(struct bee_recent_mapping){
				.time_ns = ((const uint64_t *)mapping)[size / sizeof(uint64_t) - 1],
				.start = mapping->start,
				.end = mapping->start + mapping->size,
				.pid = mapping->pid },
			mapping->path);
}

/* False if it has been too full for some record. */
static bool read_buffer(struct bee_faults *faults, struct bee_perf_buffer *buffer)
{
	struct bee_cursor record;
	uint32_t start;

	if (!buffer->base)
		return true;
	bee_perf_buffer_look(buffer);
	start = buffer->tail;
	while (bee_perf_buffer_peek(buffer, &record)) {
		add_record(faults, record);
		bee_perf_buffer_consume(buffer, record);
	}
	return bee_perf_buffer_bytes_since(buffer, start) + MAX_RECORD_BYTES < buffer->data_bytes;
}

static int compare_times(const void *left, const void *right)
{
	const struct bee_fault *a = left, *b = right;

	return BEE_COMPARE(a->time_ns, b->time_ns);
}

static void pause_mappings(struct bee_faults *faults, bool has_overflowed)
{
	uint64_t now_ns = bee_clock_ns(CLOCK_MONOTONIC);

	if (has_overflowed) {
		faults->paused_until_ns = now_ns + PAUSE_NS;
		for (uint32_t cpu = 0; cpu < faults->live->nr_cpus; cpu++)
			bee_perf_buffer_stop(&faults->buffers[cpu]);
	} else if (now_ns >= faults->paused_until_ns) {
		faults->paused_until_ns = 0;
		for (uint32_t cpu = 0; cpu < faults->live->nr_cpus; cpu++)
			bee_perf_buffer_resume(&faults->buffers[cpu]);
	}
	note_loss(faults);
}

static void read_buffers(struct bee_faults *faults)
{
	bool has_overflowed = false;

	for (uint32_t cpu = 0; cpu < faults->live->nr_cpus; cpu++)
		has_overflowed |= !read_buffer(faults, &faults->buffers[cpu]);
	if (has_overflowed || faults->paused_until_ns)
		pause_mappings(faults, has_overflowed);
	if (!faults->list.len)
		return;
	bee_vec_qsort(faults->list.at + faults->nr_encoded, faults->list.len - faults->nr_encoded,
		      sizeof(*faults->list.at), compare_times);
}

/* Code is mapped where the side-band says, however long ago that was. */
static const char *path_of_code(const struct bee_space *space, uint64_t pc)
{
	size_t index = bee_space_first_after(space, pc);
	const struct bee_file *file = index < space->code.len && space->code.at[index].start <= pc ?
					      space->code.at[index].owner :
					      NULL;

	return file && file->key.kind == BEE_FILE_ELF ? file->path : NULL;
}

/* Writes the file that records tell. False if /proc may know better. */
static bool name_by_records(struct bee_faults *faults, const struct bee_fault *fault,
			    const struct bee_space *space)
{
	const char *code = fault->address == fault->pc ? path_of_code(space, fault->pc) : NULL;
	const struct bee_recent_mapping *mapping =
		bee_mapping_before(&faults->mappings, fault->pid, fault->address, fault->time_ns);
	const char *path = code || !mapping ? code : mapping->path;

	if (path)
		bee_waits_write_fault(&faults->encoder->waits, fault->serial, path);
	return code || (mapping && mapping->time_ns + TRUSTED_NS > fault->time_ns);
}

static void encode(struct bee_faults *faults, struct bee_fault *fault)
{
	struct bee_thread *thread = bee_tasks_find(&faults->encoder->tasks, fault->tid);
	const struct bee_thread *first = bee_tasks_find(&faults->encoder->tasks, fault->pid);

	fault->serial = thread ? bee_waits_end_fault(thread, fault->pc) : 0;
	if (fault->serial && name_by_records(faults, fault, &thread->process->space))
		fault->serial = 0;
	/* The first thread tends to outlive the others, but has no mappings once it has ended. */
	if (first && !first->has_exited)
		fault->tid = fault->pid;
}

static uint64_t next_ns(const struct bee_faults *faults)
{
	return faults->nr_encoded < faults->list.len ? faults->list.at[faults->nr_encoded].time_ns :
						       BEE_NEVER_NS;
}

static int drain(struct bee_queue *queue, uint64_t until_ns, struct bee_error *err)
{
	struct bee_faults *faults = BEE_CONTAINER_OF(queue, struct bee_faults, queue);

	(void)until_ns;
	(void)err;
	encode(faults, &faults->list.at[faults->nr_encoded++]);
	queue->next_ns = next_ns(faults);
	return 1;
}

static void drop_finished(struct bee_faults *faults)
{
	size_t kept = 0;

	for (size_t i = 0; i < faults->list.len; i++) {
		const struct bee_fault *fault = &faults->list.at[i];

		if (i >= faults->nr_encoded || fault->serial)
			faults->list.at[kept++] = *fault;
	}
	faults->nr_encoded -= faults->list.len - kept;
	faults->list.len = kept;
}

void bee_faults_look(struct bee_faults *faults, const struct bee_look *look,
		     struct bee_merge *merge)
{
	if (!faults->buffers)
		return;
	if (look->new_cpus_since_ns)
		open_buffers(faults);
	bee_recent_mappings_trim(&faults->mappings, look->now_ns);
	drop_finished(faults);
	read_buffers(faults);
	faults->queue.next_ns = next_ns(faults);
	bee_merge_add(merge, &faults->queue);
}

void bee_faults_ask(struct bee_faults *faults, struct bee_questions *batch)
{
	for (size_t i = 0; i < faults->nr_encoded; i++) {
		struct bee_fault *fault = &faults->list.at[i];

		if (!fault->serial || fault->is_asked)
			continue;
		fault->is_asked = true;
		if (bee_may_be_remapped_since(&faults->mappings, fault->pid, fault->address,
					      fault->time_ns))
			continue;
		bee_vec_push(&batch->peers, { .key = fault->serial,
					      .pid = fault->pid,
					      .tid = fault->tid,
					      .kind = BEE_WAIT_FAULT,
					      .number = fault->address });
	}
}

void bee_faults_take_answers(struct bee_faults *faults, const struct bee_questions *batch)
{
	struct bee_map answers = { 0 };

	bee_vec_for_each(answer, &batch->peers)
		if (answer->kind == BEE_WAIT_FAULT && answer->identity)
			bee_map_put_ptr(&answers, answer->key, answer);
	if (answers.len)
		read_buffers(faults); /* for all that was mapped before the answers were found */
	for (size_t i = 0; i < faults->nr_encoded; i++) {
		struct bee_fault *fault = &faults->list.at[i];
		const struct bee_peer_question *answer = bee_map_get_ptr(&answers, fault->serial);

		if (answer && !bee_may_be_remapped_since(&faults->mappings, fault->pid,
							 fault->address, fault->time_ns))
			bee_waits_write_fault(&faults->encoder->waits, fault->serial, answer->name);
		if (fault->is_asked)
			fault->serial = 0;
	}
	bee_map_free(&answers);
}

void bee_faults_start(struct bee_faults *faults, struct bee_encoder *encoder,
		      const struct bee_live_source *live)
{
	if (live->follows_only)
		return;
	*faults = (struct bee_faults){
		.queue = { .rank = BEE_RANK_MARKS, .drain = drain },
		.encoder = encoder,
		.live = live,
		.buffers = bee_alloc(live->nr_cpus, sizeof(*faults->buffers)),
	};
	open_buffers(faults);
}

void bee_faults_stop(struct bee_faults *faults)
{
	for (uint32_t cpu = 0; faults->buffers && cpu < faults->live->nr_cpus; cpu++)
		bee_perf_buffer_close(&faults->buffers[cpu]);
	free(faults->buffers);
	bee_vec_free(&faults->list);
	bee_recent_mappings_free(&faults->mappings);
	*faults = (struct bee_faults){ 0 };
}
