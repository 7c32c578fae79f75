// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The input is options, and then steps of two bytes and their operands. In them two programs write
 * what they like to their shared memory, at any moment, and the collector takes its turns.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "scope/collect/collector.h"
#include "scope/collect/shared.h"
#include "fuzz.h"

#define NR_PROGRAMS 2
#define NR_BLOCKS 4
#define NR_STREAMS 4
#define SHARED_BYTES (BEE_SHARED_BLOCKS_OFFSET + NR_BLOCKS * sizeof(struct bee_shared_block))
#define START_NS BEE_NS_PER_S
#define PID 100

/* The first byte has this, and in its top bit the program. The second is called "which". */
enum step {
	OPEN_STREAM, /* with the block of the same number; a byte for its thread */
	APPEND, /* to a block: a count, and that many words */
	SET_NAMES, /* from that index on: the same */
	SET_HEADER, /* these three: a byte for the 32-bit field, and its value */
	SET_STREAM,
	SET_BLOCK,
	LOOK, /* that many milliseconds later */
	WRITE,
	NEW_SEGMENT,
	VANISH,
	NR_STEPS
};

struct program {
	int fd; /* its lock lasts as long as this and the mapping */
	struct bee_shared *shared; /* NULL until it starts, and once it has gone */
};

struct scene {
	struct bee_collector collector;
	struct program programs[NR_PROGRAMS];
	uint64_t now_ns;
	uint32_t last_file;
};

static void *hold_thread(void *context, uint32_t pid, uint32_t tid, const char *name)
{
	(void)context, (void)pid;
	FUZZ_CHECK(strlen(name) <= 16);
	return bee_memdup(&tid, sizeof(tid));
}

static void release_thread(void *context, void *thread)
{
	(void)context;
	free(thread);
}

static uint32_t list_thread(void *context, void *thread, uint64_t time_ns)
{
	struct bee_writer *writer = ((struct scene *)context)->collector.writer;
	uint32_t tid = *(uint32_t *)thread;
	uint32_t process =
		bee_writer_process(writer, time_ns, &(struct bee_process_info){ 1, PID });

	return bee_writer_thread(writer, time_ns, &(struct bee_thread_info){ tid, tid, process });
}

static uint32_t new_file_serial(void *context)
{
	return ++((struct scene *)context)->last_file;
}

static void start(struct scene *scene, struct program *program)
{
	int fd = program->fd = memfd_create(BEE_SHARED_NAME, MFD_ALLOW_SEALING);

	FUZZ_CHECK(ftruncate(fd, SHARED_BYTES) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
		   bee_lock_byte(fd, BEE_SHARED_PROGRAM_LOCK));
	program->shared = mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	program->shared->magic = BEE_SHARED_MAGIC;
	program->shared->version = BEE_SHARED_VERSION;
	program->shared->nr_streams = NR_STREAMS;
	FUZZ_CHECK(bee_collector_attach(&scene->collector, fd, PID, 0) == 0);
}

static void vanish(struct program *program)
{
	if (!program->shared)
		return;
	munmap(program->shared, SHARED_BYTES);
	close(program->fd);
	program->shared = NULL;
}

static void begin_segment(struct scene *scene)
{
	bee_writer_begin_segment(scene->collector.writer, START_NS);
	bee_writer_machine(scene->collector.writer,
			   &(struct bee_machine){ .nr_cpus = 1, .recorded = BEE_RECORDED_SCOPES });
}

static void set_field(void *fields, size_t size, struct bee_cursor *input)
{
	size_t index = bee_take_le(input, 1) % (size / sizeof(uint32_t));

	((uint32_t *)fields)[index] = (uint32_t)bee_take_le(input, 4);
}

static uint32_t copy_words(uint64_t *words, size_t room, struct bee_cursor *input)
{
	size_t count = bee_take_le(input, 1), i = 0;

	for (; i < count && i < room; i++)
		words[i] = bee_take_le(input, 8);
	return (uint32_t)i;
}

static void scribble(const struct scene *scene, struct bee_shared *shared, enum step step,
		     uint32_t which, struct bee_cursor *input)
{
	struct bee_shared_block *block = bee_shared_block(shared, 1 + which % NR_BLOCKS);
	struct bee_shared_stream *stream = &shared->streams[which % NR_STREAMS];
	uint32_t used = BEE_MIN(block->nr_words, BEE_SHARED_BLOCK_WORDS);
	/* The high ones are the last of all. */
	uint32_t name = which < 128 ? which : BEE_SHARED_NAME_WORDS - (256 - which);

	if (step == OPEN_STREAM)
		*stream = (struct bee_shared_stream){ BEE_STREAM_OPEN, shared->epoch,
						      (uint32_t)bee_take_le(input, 1),
						      1 + which % NR_BLOCKS, scene->now_ns };
	else if (step == APPEND)
		block->nr_words +=
			copy_words(block->words + used, BEE_SHARED_BLOCK_WORDS - used, input);
	else if (step == SET_NAMES)
		copy_words(shared->names + name, BEE_SHARED_NAME_WORDS - name, input);
	else if (step == SET_HEADER)
		set_field(shared, offsetof(struct bee_shared, more_spare), input);
	else if (step == SET_STREAM)
		set_field(stream, offsetof(struct bee_shared_stream, spare), input);
	else
		set_field(block, 64, input);
}

static void take_step(struct scene *scene, struct bee_cursor *input)
{
	uint32_t first = (uint32_t)bee_take_le(input, 1), which = (uint32_t)bee_take_le(input, 1);
	struct program *program = &scene->programs[first >> 7];
	enum step step = (first & 0x7f) % NR_STEPS;

	if (step == LOOK) {
		bee_collector_look(&scene->collector, scene->now_ns += which * BEE_NS_PER_MS);
		bee_collector_write_losses(&scene->collector, 0);
	} else if (step == WRITE) {
		bee_collector_write_some(&scene->collector, scene->now_ns);
	} else if (step == NEW_SEGMENT) {
		begin_segment(scene);
	} else if (step == VANISH) {
		vanish(program);
	} else {
		if (!program->shared)
			start(scene, program);
		scribble(scene, program->shared, step, which, input);
	}
}

void fuzz_one(struct bee_cursor input)
{
	static const struct bee_collector_host host = { NULL,	     hold_thread, release_thread,
							list_thread, NULL,	  new_file_serial };
	uint32_t options = fuzz_take_options(&input);
	int fd = fuzz_file(bee_cursor(NULL, 0));
	struct scene scene = { { &host, &scene, bee_writer_create(fd, "own") },
			       .now_ns = START_NS };
	struct bee_collector *collector = &scene.collector;
	struct bee_error error;

	begin_segment(&scene);
	while (bee_cursor_left(&input) && collector->nr_attached < 8)
		take_step(&scene, &input);
	/* The recorder does this too, so it must come to an end. */
	bee_collector_look(collector, scene.now_ns += BEE_NS_PER_S);
	while (bee_collector_next_ns(collector) < scene.now_ns)
		bee_collector_write_some(collector, scene.now_ns);
	bee_collector_finish(collector, scene.now_ns);
	FUZZ_CHECK(bee_writer_flush(collector->writer, 0, &error) == 0);
	fuzz_replay_own(options, fd, 0);
	for (size_t i = 0; i < NR_PROGRAMS; i++)
		vanish(&scene.programs[i]);
	bee_writer_destroy(collector->writer);
	close(fd);
}
