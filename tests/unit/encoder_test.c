// SPDX-License-Identifier: GPL-2.0-or-later
/* The merge and the encoder, with a source and a host that have nothing to do with this machine. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <stdio.h>

#include "capture/reader.h"
#include "record/encode/encoder.h"
#include "record/encode/merge.h"

#define KERNEL_BASE 0xffff0000
#define START_NS BEE_NS_PER_S
#define PID 7

static struct bee_encoder encoder;
static struct bee_files files;
static FILE *output;

static bool find_kernel_place(struct bee_host *host, uint64_t address, struct bee_kernel_place *out)
{
	(void)host;
	*out = (struct bee_kernel_place){ .offset = address - KERNEL_BASE, .function = "far_call" };
	return true;
}

static struct bee_file *open_file(struct bee_host *host, struct bee_files *all,
				  const struct bee_mapping *mapping)
{
	(void)host;
	return bee_files_add(all, bee_file_create(&(struct bee_file_key){ .inode = mapping->inode },
						  mapping->path));
}

static int set_up(void **state)
{
	static const struct bee_record_config config = { .samplers = { { .name = "cycles" } },
							 .nr_samplers = 1 };
	static struct bee_host host = {
		.hostname = "far",
		.nr_cpus = 2,
		.realtime_offset_ns = 5,
		.find_kernel_place = find_kernel_place,
		.open_file = open_file,
	};

	(void)state;
	output = tmpfile();
	bee_files_init(&files, BEE_MIB);
	bee_encoder_init(&encoder, &(struct bee_encoder_setup){
					   .config = &config,
					   .host = &host,
					   .files = &files,
					   .writer = bee_writer_create(fileno(output), "own"),
					   .start_ns = START_NS });
	bee_encoder_begin_segment(&encoder, START_NS);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	bee_writer_destroy(encoder.writer);
	bee_encoder_free(&encoder);
	bee_files_free(&files);
	return fclose(output);
}

static void map(uint64_t time_ns, const char *path)
{
	bee_encode_mapping(&encoder, time_ns,
			   &(struct bee_mapping){ .pid = PID,
						  .tid = PID,
						  .start = 0x1000,
						  .end = 0x2000,
						  .file_offset = 0x100,
						  .inode = time_ns,
						  .path = path });
}

static void sample(uint64_t time_ns, const struct bee_raw_stack *stack)
{
	struct bee_task task = bee_known_task(&encoder, PID, PID);
	struct bee_origin origin = bee_origin_of_task(&encoder, time_ns, 1, &task);

	bee_encode_sample(
		&encoder, &origin,
		&(struct bee_sample_facts){ .stack = bee_encode_stack(&encoder, &origin, stack) });
}

/* Each sample is a line: its frames from the innermost, each by name or offset, and its stop. */
static void assert_samples(const char *expected)
{
	struct bee_capture *capture;
	struct bee_error err;
	char *text;
	size_t size;
	FILE *lines = open_memstream(&text, &size);

	assert_int_equal(bee_writer_flush(encoder.writer, 0, &err), 0);
	assert_int_equal(bee_capture_open(fileno(output), "own", &err, &capture), 0);
	assert_string_equal(bee_capture_text(capture, capture->machine.hostname), "far");
	assert_int_equal(capture->machine.start_realtime_ns, START_NS + 5);
	for (const struct bee_event *event; (event = bee_capture_next(capture));) {
		if (event->type != BEE_EVENT_SAMPLE)
			continue;

		const struct bee_stack_node *node = &capture->stacks.at[event->sample.stack];

		for (; node->frame; node = &capture->stacks.at[node->caller]) {
			const struct bee_frame *frame = &capture->frames.at[node->frame];
			struct bee_name_range names = capture->frame_names.at[node->frame];

			fprintf(lines, "%s:",
				bee_capture_text(capture, capture->files.at[frame->file].path));
			if (names.count)
				fprintf(lines, "%s ",
					bee_capture_text(capture,
							 capture->names.at[names.first].function));
			else
				fprintf(lines, "%" PRIx64 " ", frame->offset);
		}
		fprintf(lines, "%s\n", bee_stop_is_cut(node->stop) ? "cut" : "whole");
	}
	fclose(lines);
	assert_string_equal(text, expected);
	free(text);
	bee_capture_close(capture);
}

static void addresses_become_offsets_up_to_the_first_that_is_in_no_code(void **state)
{
	const uint64_t kernel[] = { KERNEL_BASE + 0x40 },
		       user[] = { 0x1010, 0x2000, 0x9000, 0x1020 };
	struct bee_raw_stack stack = { .kernel = { .addresses = kernel, .len = 1 },
				       .addresses = user,
				       .len = 2 };

	(void)state;
	map(START_NS, "/a");
	sample(START_NS, &stack);
	stack.len = BEE_ARRAY_LEN(user);
	sample(START_NS, &stack);
	assert_samples("[kernel]:far_call /a:110 /a:10ff whole\n"
		       "[kernel]:far_call /a:110 /a:10ff cut\n");
}

static void a_repeated_stack_follows_new_mappings_and_segments(void **state)
{
	const struct bee_raw_stack stack = { .addresses = (uint64_t[]){ 0x1010, 0x1021 },
					     .len = 2 };

	(void)state;
	map(START_NS, "/a");
	sample(START_NS, &stack);
	for (uint64_t i = 1; i <= BEE_LAST_STACKS; i++)
		map(START_NS + i, "/b");
	sample(2 * START_NS, &stack);
	bee_encoder_begin_segment(&encoder, 2 * START_NS);
	sample(2 * START_NS, &stack);
	assert_samples("/a:110 /a:120 whole\n/b:110 /b:120 whole\n/b:110 /b:120 whole\n");
}

static void ready_names_hold_across_segments(void **state)
{
	const struct bee_named_frame names[] = {
		{ .function = "read", .kind = BEE_FILE_KERNEL },
		{ .function = "read", .path = "/libc" },
		{ .path = "/a" },
		{ .function = "main", .path = "/a" },
	};

	(void)state;
	sample(START_NS, &(struct bee_raw_stack){ .names = names, .len = 4 });
	bee_encoder_begin_segment(&encoder, START_NS + 1);
	sample(START_NS + 1, &(struct bee_raw_stack){ .names = names + 3, .len = 1 });
	assert_samples("[kernel]:read /libc:read /a:[unknown] /a:main whole\n/a:main whole\n");
}

/* Its records come at the same three times as those of the other ranks. */
static int drain(struct bee_queue *queue, uint64_t until_ns, struct bee_error *err)
{
	static const char *const paths[] = { "/a", "/b", "/c" };
	const uint64_t pc = 0x1000 + queue->rank;

	(void)err;
	do {
		if (queue->rank == BEE_RANK_SIDEBAND)
			map(queue->next_ns, paths[queue->next_ns - START_NS]);
		else
			sample(queue->next_ns,
			       &(struct bee_raw_stack){ .addresses = &pc, .len = 1 });
		if (++queue->next_ns == START_NS + BEE_ARRAY_LEN(paths))
			queue->next_ns = BEE_NEVER_NS;
	} while (queue->next_ns < until_ns);
	return 1;
}

/* The first of two rounds is complete only up to the second record. */
static int add_queues(struct bee_record_source *source, struct bee_look *look,
		      struct bee_merge *merge, struct bee_error *err)
{
	static struct bee_queue queues[] = {
		{ .next_ns = START_NS, .rank = BEE_RANK_MARKS, .drain = drain },
		{ .next_ns = START_NS, .rank = BEE_RANK_KERNEL, .drain = drain },
		{ .next_ns = START_NS, .rank = BEE_RANK_SIDEBAND, .drain = drain },
	};

	(void)source, (void)err;
	assert_int_equal(encoder.samples, look->handled_ns ? 2 : 0);
	if (!look->handled_ns)
		look->complete_ns = START_NS + 1;
	for (size_t i = 0; i < BEE_ARRAY_LEN(queues); i++)
		bee_merge_add(merge, &queues[i]);
	return 0;
}

static void records_of_one_time_go_by_rank(void **state)
{
	(void)state;
	assert_int_equal(bee_merge_all(&encoder, &(struct bee_record_source){ .look = add_queues },
				       NULL),
			 0);
	assert_samples(
		"/a:101 whole\n/a:102 whole\n/b:101 whole\n/b:102 whole\n/c:101 whole\n/c:102 whole\n");
}

static size_t processes_left_after(enum bee_sideband_type type, uint64_t time_ns)
{
	bee_encode_sideband(&encoder,
			    &(struct bee_sideband_event){
				    .type = type, .time_ns = time_ns, .pid = PID, .tid = PID });
	bee_encoder_tend(&encoder, time_ns, time_ns);
	bee_encoder_tend(&encoder, time_ns + BEE_NS_PER_S, time_ns + BEE_NS_PER_S);
	return encoder.tasks.processes.len;
}

static void without_proc_only_an_exit_ends_a_process(void **state)
{
	(void)state;
	map(START_NS, "/a");
	assert_int_equal(processes_left_after(BEE_SIDEBAND_LOSS, 2 * START_NS), 1);
	assert_int_equal(processes_left_after(BEE_SIDEBAND_EXIT, 4 * START_NS), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			addresses_become_offsets_up_to_the_first_that_is_in_no_code, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(ready_names_hold_across_segments, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_repeated_stack_follows_new_mappings_and_segments,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(records_of_one_time_go_by_rank, set_up, tear_down),
		cmocka_unit_test_setup_teardown(without_proc_only_an_exit_ends_a_process, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
