// SPDX-License-Identifier: GPL-2.0-or-later
/* What is written is read, and a cut or damaged file gives up no more than it must. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "capture/chunk.h"
#include "capture/reader.h"
#include "capture/schema.h"
#include "capture/writer.h"

#define NR_SEGMENTS 4
#define CHUNKS_PER_SEGMENT 3
#define EVENTS_PER_CHUNK 20
#define EVENTS_PER_SEGMENT (CHUNKS_PER_SEGMENT * EVENTS_PER_CHUNK)
#define NR_EVENTS (NR_SEGMENTS * EVENTS_PER_SEGMENT)
#define NR_CPUS 300

/* A sample, in terms that do not depend on ids. */
struct sample {
	uint64_t time_ns, period, offset;
	uint32_t cpu, tid;
};

struct sampled_file {
	int fd;
	struct bee_buf bytes;
	struct sample samples[NR_EVENTS];
	size_t chunk_ends[NR_SEGMENTS * CHUNKS_PER_SEGMENT];
};

static uint64_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	/* Of every width, since each takes another number of bytes. */
	return *seed >> (*seed >> 58);
}

static uint32_t write_stack(struct bee_writer *writer, uint64_t offset)
{
	struct bee_file_info file = { 7, BEE_FILE_ELF, bee_writer_text(writer, "/bin/program") };
	uint32_t frame = bee_writer_frame(writer, bee_writer_file(writer, &file), offset, NULL);

	return bee_writer_call(writer, bee_writer_root(writer, BEE_STOP_ROOT), frame);
}

static void write_sample(struct bee_writer *writer, const struct sample *sample)
{
	struct bee_process_info process = { 1, 1 };
	struct bee_thread_info thread = { sample->tid + 1, sample->tid,
					  bee_writer_process(writer, sample->time_ns, &process) };
	struct bee_event event = { BEE_EVENT_SAMPLE, sample->cpu,
				   bee_writer_thread(writer, sample->time_ns, &thread),
				   sample->time_ns };

	event.sample.stack = write_stack(writer, sample->offset);
	event.sample.period = sample->period;
	bee_writer_event(writer, &event);
}

static int write_file(void **state)
{
	struct sampled_file *file = *state = bee_new(struct sampled_file);
	struct bee_writer *writer = bee_writer_create(file->fd = memfd_create("", 0), "x.bee");
	uint64_t seed = 1, time_ns = 1000;
	struct bee_error err;

	for (size_t i = 0; i < NR_EVENTS; i++) {
		struct sample *sample = &file->samples[i];

		if (i % EVENTS_PER_SEGMENT == 0) {
			bee_writer_begin_segment(writer, time_ns);
			bee_writer_machine(writer, &(struct bee_machine){ .nr_cpus = NR_CPUS });
		}
		sample->time_ns = time_ns += 1 + next_random(&seed) % BEE_NS_PER_S;
		sample->period = next_random(&seed);
		sample->offset = next_random(&seed);
		sample->cpu = (uint32_t)(next_random(&seed) % NR_CPUS);
		sample->tid = (uint32_t)(next_random(&seed) % 5);
		write_sample(writer, sample);
		if ((i + 1) % EVENTS_PER_CHUNK == 0) {
			assert_int_equal(bee_writer_flush(writer, time_ns, &err), 0);
			file->chunk_ends[i / EVENTS_PER_CHUNK] = bee_writer_bytes_written(writer);
		}
	}
	bee_writer_destroy(writer);
	lseek(file->fd, 0, SEEK_SET);
	/* Thousands of damaged files are about to get their warning. */
	dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
	return bee_read_all(file->fd, BEE_MIB, &file->bytes);
}

static int close_file(void **state)
{
	struct sampled_file *file = *state;

	close(file->fd);
	free(file->bytes.at);
	free(file);
	return 0;
}

struct reading {
	size_t samples, damages;
	bool is_cut;
};

/* Every sample that comes out must be one that went in, in the same order. */
static struct reading read_back(const struct sampled_file *file)
{
	const struct sample *expected = file->samples;
	struct reading reading = { 0 };
	struct bee_capture *capture;
	struct bee_error err;

	if (bee_capture_open(file->fd, "x.bee", &err, &capture) < 0)
		return reading;
	for (const struct bee_event *event; (event = bee_capture_next(capture));) {
		reading.damages += event->type == BEE_EVENT_LOST;
		if (event->type != BEE_EVENT_SAMPLE)
			continue;
		while (expected < file->samples + NR_EVENTS - 1 &&
		       expected->time_ns < event->time_ns)
			expected++;
		assert_int_equal(event->time_ns, expected->time_ns);
		assert_int_equal(event->cpu, expected->cpu);
		assert_int_equal(event->sample.period, expected->period);
		assert_int_equal(capture->threads.at[event->thread].tid, expected->tid);
		assert_int_equal(
			capture->frames.at[capture->stacks.at[event->sample.stack].frame].offset,
			expected->offset);
		reading.samples++;
	}
	reading.is_cut = capture->is_cut;
	bee_capture_close(capture);
	return reading;
}

static void put_byte(const struct sampled_file *file, size_t offset, uint8_t byte)
{
	assert_int_equal(pwrite(file->fd, &byte, 1, (off_t)offset), 1);
}

static void everything_written_is_read(void **state)
{
	struct reading reading = read_back(*state);

	assert_int_equal(reading.samples, NR_EVENTS);
	assert_false(reading.damages || reading.is_cut);
}

static void a_file_cut_anywhere_opens_to_its_last_whole_chunk(void **state)
{
	const struct sampled_file *file = *state;
	size_t chunks = BEE_ARRAY_LEN(file->chunk_ends);

	for (size_t size = file->bytes.len; size >= file->chunk_ends[0]; size--) {
		chunks -= size < file->chunk_ends[chunks - 1];
		assert_int_equal(ftruncate(file->fd, (off_t)size), 0);

		struct reading reading = read_back(file);

		assert_int_equal(reading.samples, chunks * EVENTS_PER_CHUNK);
		assert_int_equal(reading.is_cut, size != file->chunk_ends[chunks - 1]);
		assert_int_equal(reading.damages, 0);
	}
}

static void a_flipped_byte_costs_the_rest_of_its_segment(void **state)
{
	const struct sampled_file *file = *state;
	size_t chunk = 0;

	for (size_t offset = 0; offset < file->bytes.len; offset++) {
		chunk += offset == file->chunk_ends[chunk];
		put_byte(file, offset, file->bytes.at[offset] ^ (uint8_t)(1 << offset % 8));

		struct reading reading = read_back(file);
		size_t lost_chunks = CHUNKS_PER_SEGMENT - chunk % CHUNKS_PER_SEGMENT;

		assert_int_equal(reading.samples, NR_EVENTS - lost_chunks * EVENTS_PER_CHUNK);
		assert_int_equal(reading.damages, 1);
		put_byte(file, offset, file->bytes.at[offset]);
	}
}

static void zeros_after_a_power_cut_are_only_a_cut(void **state)
{
	const struct sampled_file *file = *state;

	assert_int_equal(ftruncate(file->fd, (off_t)file->bytes.len + 4096), 0);

	struct reading reading = read_back(file);

	assert_int_equal(reading.samples, NR_EVENTS);
	assert_true(reading.is_cut && !reading.damages);
}

static void a_newer_format_is_refused_by_name(void **state)
{
	const struct sampled_file *file = *state;
	uint8_t header[BEE_CHUNK_HEADER_BYTES];
	struct bee_capture *capture;
	struct bee_error err;

	bee_chunk_encode(&(struct bee_chunk){ .version = 99 }, header);
	assert_int_equal(pwrite(file->fd, header, sizeof(header), 0), sizeof(header));
	assert_int_equal(bee_capture_open(file->fd, "x.bee", &err, &capture), -1);
	assert_non_null(strstr(err.text, "x.bee has capture format 99"));
}

/* A kept copy took a node's id without a place in the list by which stacks are carried. */
static void stacks_are_carried_into_the_next_segment(void **state)
{
	int fd = memfd_create("", 0);
	struct bee_writer *writer = bee_writer_create(-1, "x.bee");
	struct bee_capture *capture;
	struct bee_error err;
	uint32_t stacks[2];

	(void)state;
	bee_writer_begin_segment(writer, 0);
	stacks[0] = bee_writer_copy(writer, write_stack(writer, 0x10), "copy", 4);
	stacks[1] = write_stack(writer, 0x20);
	bee_writer_name(writer, &(struct bee_name_info){ 2, bee_writer_text(writer, "named") });
	bee_writer_redirect(writer, fd);
	bee_writer_begin_segment(writer, 0);
	bee_writer_machine(writer, &(struct bee_machine){ .nr_cpus = 1 });
	for (size_t i = 0; i < 2; i++)
		bee_writer_event(writer,
				 &(struct bee_event){ BEE_EVENT_SAMPLE,
						      .sample.stack = bee_writer_carry_stack(
							      writer, stacks[i]) });
	assert_int_equal(bee_writer_flush(writer, 0, &err), 0);
	bee_writer_destroy(writer);

	assert_int_equal(bee_capture_open(fd, "x.bee", &err, &capture), 0);
	for (size_t i = 0; i < 2; i++) {
		uint32_t stack = bee_capture_next(capture)->sample.stack;
		const struct bee_stack_node *node = &capture->stacks.at[stack];

		assert_int_equal(capture->frames.at[node->frame].offset, 0x10 * (i + 1));
		assert_int_equal(capture->stacks.at[node->caller].frame, 0);
		assert_int_equal(capture->frame_names.at[node->frame].count, i);
	}
	assert_string_equal(bee_capture_text(capture, capture->names.at[0].function), "named");
	bee_capture_close(capture);
	close(fd);
}

#define NR_IDS 3

/* The same in each segment and in this order, so that the reader's ids are the writer's. */
static void define_ids(struct bee_writer *writer, uint64_t time_ns)
{
	bee_writer_begin_segment(writer, time_ns);
	bee_writer_machine(writer, &(struct bee_machine){ .nr_cpus = NR_CPUS });
	for (uint32_t id = 1; id < NR_IDS; id++) {
		bee_writer_bytes(writer, &id, sizeof(id));
		bee_writer_root(writer, id);
		bee_writer_wait(writer, &(struct bee_wait_info){ .serial = id });
		bee_writer_thread(writer, time_ns, &(struct bee_thread_info){ id });
	}
}

static struct bee_event random_event(uint64_t *seed, uint64_t *time_ns)
{
	struct bee_event event;

	memset(&event, 0, sizeof(event));
	event.type =
		BEE_EVENT_RUNNING + next_random(seed) % (BEE_EVENT_FREE + 1 - BEE_EVENT_RUNNING);
	event.time_ns = *time_ns += next_random(seed) % BEE_NS_PER_S;

	const struct bee_schema *schema = &bee_schemas[event.type];

	if (schema->placement == BEE_ON_CPU) {
		event.cpu = (uint32_t)(next_random(seed) % NR_CPUS);
		event.thread = (uint32_t)(next_random(seed) % NR_IDS);
	}
	for (unsigned int i = 0; i < schema->nr_fields; i++) {
		const struct bee_field *field = &schema->fields[i];
		uint64_t limit = field->kind < BEE_NR_ID_KINDS ? NR_IDS :
				 field->kind == BEE_FIELD_CPU  ? NR_CPUS :
								 field->limit;
		uint64_t value = limit ? next_random(seed) % limit : next_random(seed);

		memcpy((char *)&event + field->offset, &value,
		       field->kind == BEE_FIELD_U64 ? 8 : 4);
	}
	return event;
}

static void assert_same_event(const struct bee_event *read, const struct bee_event *written)
{
	const struct bee_schema *schema = &bee_schemas[written->type];

	assert_int_equal(read->type, written->type);
	assert_int_equal(read->time_ns, written->time_ns);
	assert_int_equal(read->cpu, written->cpu);
	assert_int_equal(read->thread, written->thread);
	for (unsigned int i = 0; i < schema->nr_fields; i++)
		assert_memory_equal((const char *)read + schema->fields[i].offset,
				    (const char *)written + schema->fields[i].offset,
				    schema->fields[i].kind == BEE_FIELD_U64 ? 8 : 4);
}

static void every_type_of_event_comes_back_as_it_was_written(void **state)
{
	enum { COUNT = 100000, PER_SEGMENT = 40000 };
	int fd = memfd_create("", 0);
	struct bee_writer *writer = bee_writer_create(fd, "x.bee");
	uint64_t seed = 2, time_ns = 0, types = 0, count = 0;
	struct bee_capture *capture;
	struct bee_error err;

	(void)state;
	for (size_t i = 0; i < COUNT; i++) {
		if (i % PER_SEGMENT == 0)
			define_ids(writer, time_ns);

		struct bee_event event = random_event(&seed, &time_ns);

		bee_writer_event(writer, &event);
	}
	assert_int_equal(bee_writer_flush(writer, 0, &err), 0);
	bee_writer_destroy(writer);

	seed = 2;
	time_ns = 0;
	assert_int_equal(bee_capture_open(fd, "x.bee", &err, &capture), 0);
	for (const struct bee_event *event; (event = bee_capture_next(capture));) {
		if (event->type == BEE_EVENT_THREAD)
			continue;

		struct bee_event written = random_event(&seed, &time_ns);

		assert_same_event(event, &written);
		types |= (uint64_t)1 << event->type;
		count++;
	}
	assert_int_equal(count, COUNT);
	assert_int_equal(types, ((uint64_t)2 << BEE_EVENT_FREE) - (1 << BEE_EVENT_RUNNING));
	bee_capture_close(capture);
	close(fd);
}

/* As when another is copied over it. The names of frames are kept in an array of fixed size. */
static void a_file_that_changes_while_open_brings_no_new_frame(void **state)
{
	int fd = memfd_create("", 0);
	struct bee_capture *capture;
	struct bee_error err;

	(void)state;
	for (uint64_t offset = 1; offset <= 2; offset++) {
		struct bee_writer *writer = bee_writer_create(fd, "x.bee");

		lseek(fd, 0, SEEK_SET);
		define_ids(writer, 0);
		write_stack(writer, offset);
		assert_int_equal(bee_writer_flush(writer, 0, &err), 0);
		bee_writer_destroy(writer);
		if (offset == 1)
			assert_int_equal(bee_capture_open(fd, "x.bee", &err, &capture), 0);
	}

	const struct bee_event *event = bee_capture_next(capture);

	assert_true(event->type == BEE_EVENT_LOST && event->lost.kind == BEE_LOSS_DAMAGE);
	assert_int_equal(capture->frames.len, 2);
	bee_capture_close(capture);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(everything_written_is_read, write_file, close_file),
		cmocka_unit_test_setup_teardown(a_file_cut_anywhere_opens_to_its_last_whole_chunk,
						write_file, close_file),
		cmocka_unit_test_setup_teardown(a_flipped_byte_costs_the_rest_of_its_segment,
						write_file, close_file),
		cmocka_unit_test_setup_teardown(zeros_after_a_power_cut_are_only_a_cut, write_file,
						close_file),
		cmocka_unit_test_setup_teardown(a_newer_format_is_refused_by_name, write_file,
						close_file),
		cmocka_unit_test(stacks_are_carried_into_the_next_segment),
		cmocka_unit_test(every_type_of_event_comes_back_as_it_was_written),
		cmocka_unit_test(a_file_that_changes_while_open_brings_no_new_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
