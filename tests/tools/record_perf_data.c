// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: record_perf_data perf.data OUT.bee
 *
 * Hands the recorder the mappings and stack copies that perf took, so that both unwind and name the
 * same samples. They must come from `perf record -e cpu-clock --call-graph dwarf`, on one CPU.
 */
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "feeder.h"

#define DATA_SECTION_OFFSET 40
#define MAX_RECORD_BYTES (1 << 17)

/* perf's order is that of asm/perf_regs.h, less ds, es, fs and gs. Flags, cs and ss are not kept. */
static const int dwarf_numbers[] = { 0,	 3,  2, 1, 4,  5,  6,  7,  16, -1,
				     -1, -1, 8, 9, 10, 11, 12, 13, 14, 15 };

struct converter {
	struct feeder feeder;
	struct bee_opener opener;
	struct bee_map names; /* by tid */
	uint64_t time_ns; /* of the latest sample */
};

static uint32_t take32(struct bee_cursor *cur)
{
	return (uint32_t)bee_take_le(cur, 4);
}

static void note(struct converter *c, struct bee_sideband_event made)
{
	made.time_ns = c->time_ns;
	bee_translate_sideband(&c->feeder.translator, &made);
}

static void convert_mapping(struct converter *c, struct bee_cursor cur)
{
	struct bee_mapping mapping = { .realtime_ns = UINT64_MAX };

	mapping.pid = take32(&cur);
	mapping.tid = take32(&cur);
	mapping.start = bee_take_le(&cur, 8);
	mapping.end = mapping.start + bee_take_le(&cur, 8);
	mapping.file_offset = bee_take_le(&cur, 8);
	mapping.device = take32(&cur);
	mapping.device = makedev(mapping.device, take32(&cur));
	mapping.inode = bee_take_le(&cur, 8);
	bee_take_bytes(&cur, 8);
	if (!(bee_take_le(&cur, 8) & PROT_EXEC))
		return;
	mapping.path = (const char *)cur.at;
	note(c,
	     (struct bee_sideband_event){ BEE_SIDEBAND_MAP, .pid = mapping.pid, .tid = mapping.tid,
					  .map = { mapping.start, mapping.end, mapping.file_offset,
						   bee_open_mapping(&c->opener, &mapping) } });
}

static void convert_name(struct converter *c, struct bee_cursor cur, bool is_exec)
{
	uint32_t pid = take32(&cur), tid = take32(&cur);

	bee_map_put_ptr(&c->names, tid, (void *)cur.at);
	if (is_exec)
		note(c, (struct bee_sideband_event){ BEE_SIDEBAND_EXEC, .pid = pid, .tid = tid });
}

static void convert_fork(struct converter *c, struct bee_cursor cur)
{
	struct bee_sideband_event fork = { BEE_SIDEBAND_FORK };

	fork.pid = take32(&cur);
	fork.parent.pid = take32(&cur);
	fork.tid = take32(&cur);
	fork.parent.tid = take32(&cur);
	bee_map_put(&c->names, fork.tid, bee_map_get(&c->names, fork.parent.tid));
	note(c, fork);
}

/* Gives the end of what it wrote. */
static uint8_t *convert_stack(struct bee_cursor *cur, struct bee_stack *stack)
{
	uint64_t *frames = (uint64_t *)(stack + 1), regs[NR_REGS];

	*stack = (struct bee_stack){ .flags = BEE_STACK_KERNEL_PC };
	for (uint64_t left = bee_take_le(cur, 8); left; left--) {
		frames[stack->nr_kernel_frames] = bee_take_le(cur, 8);
		stack->nr_kernel_frames += frames[stack->nr_kernel_frames] < PERF_CONTEXT_MAX;
	}

	uint8_t *end = (uint8_t *)(frames + stack->nr_kernel_frames);

	if (bee_take_le(cur, 8) != PERF_SAMPLE_REGS_ABI_64)
		return end;
	for (size_t i = 0; i < BEE_ARRAY_LEN(dwarf_numbers); i++) {
		uint64_t value = bee_take_le(cur, 8);

		if (dwarf_numbers[i] >= 0)
			regs[dwarf_numbers[i]] = value;
	}

	uint64_t room_bytes = bee_take_le(cur, 8);
	const void *bytes = bee_take_bytes(cur, room_bytes);
	uint32_t size = room_bytes ? (uint32_t)bee_take_le(cur, 8) : 0;

	stack->copy_end = size == room_bytes ? BEE_COPY_LIMIT : BEE_COPY_FAULT;
	return put_user_half(stack, end, regs, bytes, size);
}

static void convert_sample(struct converter *c, struct bee_cursor cur)
{
	static uint64_t room[MAX_RECORD_BYTES / 8];
	struct bee_sample_record *record = (void *)room;

	bee_take_bytes(&cur, 8);
	record->task.pid = take32(&cur);
	record->task.tid = take32(&cur);
	c->time_ns = bee_take_le(&cur, 8);
	bee_take_bytes(&cur, 8);
	record->period = bee_take_le(&cur, 8);

	const uint8_t *end = convert_stack(&cur, (struct bee_stack *)(record + 1));
	const char *name = bee_map_get_ptr(&c->names, record->task.tid);

	if (cur.failed || !name)
		errx(1, "a sample is cut short, or its thread is unknown");
	memcpy(record->task.name, name, sizeof(record->task.name));
	record->header = (struct bee_record){ BEE_RECORD_SAMPLE, 0, 0,
					      (uint32_t)(end - (uint8_t *)room), c->time_ns };
	feed(&c->feeder, 0, &record->header);
}

static struct bee_cursor map_records(const char *path)
{
	int fd = open(path, O_RDONLY);
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	const uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		err(1, "%s", path);

	struct bee_cursor header = bee_cursor(bytes + DATA_SECTION_OFFSET, 16);
	uint64_t offset = bee_take_le(&header, 8);

	return bee_cursor(bytes + offset, (size_t)bee_take_le(&header, 8));
}

int main(int argc, char **argv)
{
	static const struct bee_record_config config = {
		.sample_hz = 999,
		.sources = BEE_SOURCE_SAMPLES,
		.samplers = { { "cpu-clock", { .flags = BEE_EVENT_BY_RATE } } },
		.nr_samplers = 1,
	};
	static struct converter c = { .opener.files = &c.feeder.files, .time_ns = 1 };
	const struct perf_event_header *header;

	if (argc != 3)
		errx(2, "usage: record_perf_data perf.data OUT.bee");
	feeder_start(&c.feeder, argv[2], &config, 1, c.time_ns);
	for (struct bee_cursor cur = map_records(argv[1]);
	     (header = bee_take_bytes(&cur, sizeof(*header)));) {
		size_t size = header->size - sizeof(*header);
		struct bee_cursor body = bee_cursor(bee_take_bytes(&cur, size), size);

		if (header->type == PERF_RECORD_MMAP2)
			convert_mapping(&c, body);
		else if (header->type == PERF_RECORD_COMM)
			convert_name(&c, body, header->misc & PERF_RECORD_MISC_COMM_EXEC);
		else if (header->type == PERF_RECORD_FORK)
			convert_fork(&c, body);
		else if (header->type == PERF_RECORD_SAMPLE)
			convert_sample(&c, body);
	}
	feeder_finish(&c.feeder, c.time_ns + 1);
	return 0;
}
