// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The input is options, four bytes of settings, and the content of a ring. The top byte of a record's
 * time is its CPU. Records of the types below stand for what the recorder does between records.
 */
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "fuzz.h"
#include "record/encode/machine.h"
#include "record/module/decoder.h"
#include "symbols/kernel_symbol.h"

#define NR_CPUS 3
#define RING_BYTES (1 << 16)
#define START_NS BEE_NS_PER_S
/* No real process has these, so nothing is found of them in /proc. */
#define FIRST_PID 0x500000
#define CODE_ADDRESS 0x400000

/* The detail has a process in its low four bits and a thread in the others. */
enum action {
	NEW_SEGMENT = 0xf0,
	SWEEP,
	FORK, /* the number is the parent, as in the detail */
	EXEC,
	EXIT,
	MAP, /* the number has a kind of file, and above it a place */
	LOSE_MAPPINGS,
};

enum setting { DEFERS = 1, HAS_TRIGGER = 2, NO_SCHED = 4, FOLLOWS = 8 };

static struct bee_file *open_file(struct bee_files *files, unsigned int kind)
{
	enum { PROGRAM, MISSING, GENERATED };
	const char *path = kind == PROGRAM ? FUZZ_PROGRAM : "/missing";
	int fd = bee_open_regular(AT_FDCWD, path);
	struct stat st = { 0 };

	FUZZ_CHECK(fd < 0 || (fstat(fd, &st) == 0 && close(fd) == 0));

	struct bee_file_key key = { .kind = kind == GENERATED ? BEE_FILE_JIT : BEE_FILE_ELF,
				    .inode = kind,
				    .size = (uint64_t)st.st_size,
				    .mtime_ns = bee_timespec_ns(st.st_mtim) };
	struct bee_file *file = bee_files_find(files, &key);

	if (file)
		return file;
	file = bee_file_create(&key, path);
	file->handle = bee_held_open(&(struct bee_file_path){ .text = path },
				     &(struct bee_held_facts){ 0 });
	return bee_files_add(files, file);
}

static bool is_gone(uint32_t tid)
{
	return tid % 2;
}

static void act(struct bee_encoder *encoder, const struct bee_record *record)
{
	struct bee_sideband_event event = { .time_ns = record->time_ns,
					    .pid = FIRST_PID + record->detail % 16,
					    .tid = FIRST_PID + record->detail / 16 };

	switch (record->type) {
	case NEW_SEGMENT:
		bee_encoder_begin_segment(encoder, record->time_ns);
		return;
	case SWEEP:
		bee_encoder_tend(encoder, record->time_ns, record->time_ns);
		encoder->stacks.kernel.modules_are_checked = false;
		return;
	case FORK:
		event.type = BEE_SIDEBAND_FORK;
		event.parent.pid = FIRST_PID + record->number % 16;
		event.parent.tid = FIRST_PID + record->number / 16 % 16;
		break;
	case EXEC:
	case EXIT:
		event.type = record->type == EXEC ? BEE_SIDEBAND_EXEC : BEE_SIDEBAND_EXIT;
		break;
	case MAP:
		event.type = BEE_SIDEBAND_MAP;
		event.map.start = CODE_ADDRESS + record->number / 4 * 0x100;
		event.map.end = event.map.start + 0x1000;
		event.map.file = open_file(encoder->tasks.files, record->number % 4);
		break;
	default:
		event.type = BEE_SIDEBAND_LOSS;
	}
	bee_encode_sideband(encoder, &event);
}

/* A copy of its exact size, so that a read past its end is seen. */
static bool handle(struct bee_ring_decoder *decoder, const struct bee_record *in_ring)
{
	struct bee_record *record = bee_alloc(in_ring->size_bytes, 1);
	bool makes_sense = true;

	memcpy(record, in_ring, in_ring->size_bytes);
	record->time_ns &= UINT64_MAX >> 8;
	if (record->type >= NEW_SEGMENT)
		act(decoder->encoder, record);
	else
		makes_sense =
			bee_decode_record(decoder, (in_ring->time_ns >> 56) % NR_CPUS, record);
	free(record);
	return makes_sense;
}

/* As a recording does, it stops at the first record that makes no sense. */
static void drain(struct bee_ring_decoder *decoder, struct bee_cursor content)
{
	size_t size = BEE_MIN(bee_cursor_left(&content), RING_BYTES) / 8 * 8;
	struct bee_ring_control control;
	struct bee_ring ring = { &control, bee_memdup(content.at, size), RING_BYTES,
				 .head = (uint32_t)size - RING_BYTES, .tail = 0U - RING_BYTES };

	for (const struct bee_record *record;
	     (record = bee_ring_peek(&ring)) && handle(decoder, record);)
		bee_ring_consume(&ring, record);
	free((void *)ring.data);
}

void fuzz_one(struct bee_cursor input)
{
	uint32_t options = fuzz_take_options(&input), settings = (uint32_t)bee_take_le(&input, 4);
	const struct bee_record_config config = {
		.sample_hz = 99,
		.features = settings & NO_SCHED ? BEE_SOURCE_SAMPLES | BEE_SOURCE_TASKS :
						  BEE_SOURCE_KERNEL_STACKS - 1,
		.samplers = { { "cpu-clock", { .flags = BEE_EVENT_BY_RATE } },
			      { "faults" },
			      { "begin", .request = { true, BEE_PHASE_BEGIN, 8, 8 } },
			      { "end", .request = { true, BEE_PHASE_END, 4, 4 } } },
		.counters = { { "cycles" }, { "instructions" } },
		.nr_samplers = 4,
		.nr_counters = 2,
		.defers_unwinding = settings & DEFERS,
		.windows.trigger_ns = { BEE_NS_PER_MS, BEE_NS_PER_MS, BEE_NS_PER_MS },
		.scopes.is_on = true,
	};
	int fd = fuzz_file(bee_cursor(NULL, 0));
	struct bee_host *host = bee_this_host_create(NR_CPUS, 0, &(struct bee_symbol_finder){ 0 });
	struct bee_ring_decoder decoder;
	struct bee_encoder encoder;
	struct bee_files files;
	struct bee_error error;

	bee_files_init(&files, 64 * BEE_KIB);
	host->is_gone = is_gone;
	bee_encoder_init(&encoder, &(struct bee_encoder_setup){
					   .config = &config,
					   .host = host,
					   .files = &files,
					   .writer = bee_writer_create(fd, "own"),
					   .followed_pid = settings & FOLLOWS ? FIRST_PID : 0,
					   .start_ns = START_NS });
	bee_ring_decoder_init(&decoder, &encoder, 0);
	decoder.stacks.memos.nr_sets = 1;
	encoder.trigger_from_ns = settings & HAS_TRIGGER ? 0 : UINT64_MAX;
	bee_encoder_begin_segment(&encoder, START_NS);
	drain(&decoder, input);
	FUZZ_CHECK(bee_writer_flush(encoder.writer, 0, &error) == 0);
	FUZZ_CHECK(fuzz_replay_own(options, fd, BEE_EVENT_SAMPLE) == encoder.samples);
	bee_writer_destroy(encoder.writer);
	bee_ring_decoder_free(&decoder);
	bee_encoder_free(&encoder);
	bee_this_host_destroy(host);
	bee_files_free(&files);
	close(fd);
}
