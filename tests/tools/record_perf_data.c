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

#include "base/cursor.h"
#include "feeder.h"
#include "unwind/arch.h"

#define DATA_SECTION_OFFSET 40
/* What perf asks for: all registers but ds, es, fs and gs. */
#define REGS_MASK 0xff0fff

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
	bee_encode_sideband(&c->feeder.encoder, &made);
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

static uint32_t convert_stack(struct converter *c, const struct bee_origin *origin,
			      struct bee_cursor *cur)
{
	const struct bee_arch *arch = bee_arch_of_abi(BEE_ABI_X86_64);
	uint64_t frames[PERF_MAX_STACK_DEPTH + PERF_MAX_CONTEXTS_PER_STACK];
	struct bee_raw_stack stack = { .kernel = { .addresses = frames, .starts_at_pc = true },
				       .stop = BEE_STOP_KERNEL_ONLY };
	struct bee_memory piece = { 0 };
	struct bee_user_state user = { .address_mask = UINT64_MAX,
				       .pieces = &piece,
				       .nr_pieces = 1 };

	for (uint64_t left = bee_take_le(cur, 8); left; left--) {
		frames[stack.kernel.len] = bee_take_le(cur, 8);
		stack.kernel.len += frames[stack.kernel.len] < PERF_CONTEXT_MAX;
	}
	if (bee_take_le(cur, 8) == PERF_SAMPLE_REGS_ABI_64) {
		bee_arch_take_perf_regs(
			arch, PERF_SAMPLE_REGS_ABI_64, REGS_MASK,
			bee_take_bytes(cur, __builtin_popcount(REGS_MASK) * sizeof(uint64_t)),
			&user);

		uint64_t room_bytes = bee_take_le(cur, 8);

		piece.address = user.regs[arch->sp];
		piece.bytes = bee_take_bytes(cur, room_bytes);
		piece.size = room_bytes ? (size_t)bee_take_le(cur, 8) : 0;
		user.when_missing = piece.size == room_bytes ? BEE_STOP_COPY_LIMIT :
							       BEE_STOP_UNREADABLE;
		stack.copy = &user;
	}
	if (cur->failed)
		errx(1, "a sample is cut short");
	return bee_encode_stack(&c->feeder.encoder, origin, &stack);
}

static void convert_sample(struct converter *c, struct bee_cursor cur)
{
	struct bee_encoder *encoder = &c->feeder.encoder;
	struct bee_sample_facts sample = { 0 };
	struct bee_task task = { 0 };

	bee_take_bytes(&cur, 8);
	task.pid = take32(&cur);
	task.tid = take32(&cur);
	c->time_ns = bee_take_le(&cur, 8);
	bee_take_bytes(&cur, 8);
	sample.period = bee_take_le(&cur, 8);

	const char *name = bee_map_get_ptr(&c->names, task.tid);

	if (!name)
		errx(1, "a sample's thread is unknown");
	memcpy(task.name, name, sizeof(task.name));

	struct bee_origin origin = bee_origin_of_task(encoder, c->time_ns, 0, &task);

	sample.stack = convert_stack(c, &origin, &cur);
	bee_encode_sample(encoder, &origin, &sample);
	encoder->delivered++;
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
		.features = BEE_SOURCE_SAMPLES,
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
