// SPDX-License-Identifier: GPL-2.0-or-later
/* Throttled time, from made-up switches and a made-up cpu.stat. Times are in milliseconds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/timeline/states.h"
#include "base/clock.h"
#include "capture/reader.h"
#include "made_up_root.h"
#include "record/encode/sched.h"
#include "record/throttling.h"

#define START_NS BEE_NS_PER_S
#define NO_SUCH_PID 0x10000000 /* above any real one */

/* The first two are in /batch/job, where /batch has the limit. */
enum { IDLE, A, B, HOG, NR_THREADS };

static struct bee_encoder encoder;
static struct bee_throttling throttling;
static struct bee_files files;
static FILE *output;
static uint32_t holders[2];

static uint64_t at(uint64_t ms)
{
	return START_NS + ms * BEE_NS_PER_MS;
}

static struct bee_task task_of(uint32_t who)
{
	uint32_t id = who ? NO_SUCH_PID + who : 0;

	return (struct bee_task){ .tid = id, .pid = id };
}

static void count(void **root, unsigned int nr_throttled, unsigned int throttled_ms)
{
	char *text = bee_format("nr_periods %u\nnr_throttled %u\nthrottled_usec %u\n",
				nr_throttled + 1, nr_throttled, throttled_ms * 1000);

	put(root, "cg/batch/cpu.stat", text);
	free(text);
}

static void place(uint32_t who, char *cgroup)
{
	bee_details_update(&bee_tasks_process(&encoder.tasks, task_of(who).pid)->details,
			   &(struct bee_details){ .cgroup = cgroup });
}

static int set_up(void **root)
{
	static const struct bee_record_config config = { .features = BEE_SOURCE_SCHED };
	static struct bee_host host = { .nr_cpus = 2 };

	*root = mkdtemp(bee_strdup("/tmp/throttling-XXXXXX"));
	put(root, "proc/self/cgroup", "0::/\n");
	put(root, "proc/self/mountinfo", "30 20 0:26 / /cg rw - cgroup2 cgroup2 rw\n");
	put(root, "cg/batch/cpu.max", "20000 100000\n");
	count(root, 0, 0);
	output = tmpfile();
	bee_files_init(&files, BEE_MIB);
	bee_encoder_init(&encoder, &(struct bee_encoder_setup){
					   .config = &config,
					   .host = &host,
					   .files = &files,
					   .writer = bee_writer_create(fileno(output), "own"),
					   .start_ns = START_NS });
	bee_encoder_begin_segment(&encoder, START_NS);
	for (uint32_t cpu = 0; cpu < 2; cpu++) {
		holders[cpu] = IDLE;
		bee_encode_running(&encoder, START_NS, cpu, &(struct bee_task){ 0 });
	}
	return 0;
}

static void start(void **root)
{
	place(A, "/batch/job");
	place(B, "/batch/job");
	place(HOG, "/");
	bee_throttling_start(&throttling, &encoder, *root, 0);
}

static int tear_down(void **root)
{
	bee_throttling_stop(&throttling);
	bee_writer_destroy(encoder.writer);
	bee_encoder_free(&encoder);
	bee_files_free(&files);
	fclose(output);
	return remove_root(root);
}

/* The recorder sees each switch a millisecond after it. */
static void leave(uint64_t ms, uint32_t cpu, enum bee_thread_state state, uint32_t next)
{
	struct bee_origin origin =
		bee_origin_of_tid(&encoder, at(ms), cpu, task_of(holders[cpu]).tid);
	struct bee_task task = task_of(next);

	throttling.limits.clock_offset_ns = at(ms + 1) - bee_clock_ns(CLOCK_MONOTONIC);
	bee_encode_switch(&encoder, &origin, state, 0, &task);
	holders[cpu] = next;
}

static void give(uint64_t ms, uint32_t cpu, uint32_t next)
{
	leave(ms, cpu, BEE_THREAD_RUNNABLE, next);
}

static void wake(uint64_t ms, uint32_t who)
{
	struct bee_origin origin = bee_origin_of_tid(&encoder, at(ms), 0, task_of(holders[0]).tid);
	struct bee_task task = task_of(who);

	bee_encode_waking(&encoder, &origin, BEE_WAKE_HARDIRQ, 0, &task, 0);
}

struct listing {
	const struct bee_capture *capture;
	FILE *lines;
};

static void list_throttle(void *context, const struct bee_interval *interval)
{
	const struct listing *listing = context;

	if (interval->activity == BEE_THROTTLED)
		fprintf(listing->lines, "%c %d-%d %s;",
			"-ABH"[listing->capture->threads.at[interval->thread].tid - NO_SUCH_PID],
			(int)((interval->start_ns - START_NS) / BEE_NS_PER_MS),
			(int)((interval->end_ns - START_NS) / BEE_NS_PER_MS),
			bee_capture_text(listing->capture, interval->cgroup));
}

static void assert_throttles(const char *expected)
{
	struct bee_capture *capture;
	struct bee_error err;
	char *text;
	size_t size;
	struct listing listing = { .lines = open_memstream(&text, &size) };
	struct bee_states states = { .on_interval = list_throttle,
				     .context = &listing,
				     .start_ns = START_NS };

	assert_int_equal(bee_writer_flush(encoder.writer, 0, &err), 0);
	assert_int_equal(bee_capture_open(fileno(output), "own", &err, &capture), 0);
	listing.capture = capture;
	for (const struct bee_event *event; (event = bee_capture_next(capture));)
		bee_states_add(&states, event);
	bee_states_finish(&states, capture->end_ns);
	fclose(listing.lines);
	assert_string_equal(text, expected);
	free(text);
	bee_capture_close(capture);
}

static void an_idle_cpu_is_no_evidence_without_the_kernels_count(void **root)
{
	start(root);
	give(0, 0, A);
	give(20, 0, IDLE);
	give(100, 0, A);
	assert_throttles("");
}

static void what_was_counted_before_the_start_is_no_evidence(void **root)
{
	count(root, 3, 240);
	start(root);
	give(0, 0, A);
	give(20, 0, IDLE);
	give(100, 0, A);
	assert_throttles("");
}

static void queuing_behind_a_hog_is_left_out(void **root)
{
	start(root);
	give(0, 0, A);
	give(10, 0, HOG);
	count(root, 1, 70);
	give(14, 0, A);
	give(30, 0, HOG);
	give(108, 0, A);
	assert_throttles("A 30-100 /batch;");
}

static void threads_on_one_cpu_share_a_throttle(void **root)
{
	start(root);
	give(0, 0, B);
	give(10, 0, A);
	give(20, 0, IDLE);
	count(root, 1, 80);
	give(100, 0, A);
	give(120, 0, IDLE);
	count(root, 2, 160);
	give(200, 0, A);
	give(210, 0, B);
	assert_throttles("A 20-100 /batch;A 120-200 /batch;B 20-100 /batch;B 120-200 /batch;");
}

static void a_late_waker_may_be_the_first_to_run(void **root)
{
	start(root);
	give(0, 0, A);
	give(20, 0, IDLE);
	wake(90, B);
	count(root, 1, 80);
	give(100, 0, B);
	give(104, 0, A);
	assert_throttles("B 90-100 /batch;A 20-100 /batch;");
}

static void a_waker_may_run_until_it_leaves_the_kernel(void **root)
{
	start(root);
	give(0, 0, A);
	give(20, 0, IDLE);
	wake(50, B);
	give(50, 0, B);
	give(51, 0, IDLE);
	count(root, 1, 80);
	give(100, 0, A);
	give(104, 0, B);
	assert_throttles("A 20-100 /batch;B 51-100 /batch;");
}

static void each_cpu_has_its_own_throttle(void **root)
{
	start(root);
	give(0, 0, A);
	give(0, 1, B);
	give(8, 0, IDLE);
	give(12, 1, IDLE);
	count(root, 1, 92 + 88);
	give(100, 0, A);
	give(100, 1, B);
	assert_throttles("A 8-100 /batch;B 12-100 /batch;");
}

static void a_count_that_no_wait_took_expires(void **root)
{
	start(root);
	give(0, 0, A);
	give(20, 0, IDLE);
	count(root, 1, 90);
	give(30, 0, A);
	give(400, 0, HOG);
	give(480, 0, A);
	assert_throttles("A 20-30 /batch;");
}

static void the_first_throttle_of_a_new_cgroup_counts(void **root)
{
	place(A, "/");
	bee_throttling_start(&throttling, &encoder, *root, 0);
	give(0, 0, A);
	give(20, 0, HOG);
	count(root, 1, 80);
	place(A, "/batch");
	give(100, 0, A);
	assert_throttles("A 20-100 /batch;");
}

static void a_throttle_may_go_on_at_the_end(void **root)
{
	start(root);
	give(0, 0, A);
	give(20, 0, IDLE);
	count(root, 1, 80);
	give(100, 0, A);
	give(120, 0, IDLE);
	bee_throttling_settle(&throttling, at(170));
	assert_throttles("A 20-100 /batch;A 120-170 /batch;");
}

int main(void)
{
	struct CMUnitTest tests[] = {
		cmocka_unit_test(an_idle_cpu_is_no_evidence_without_the_kernels_count),
		cmocka_unit_test(what_was_counted_before_the_start_is_no_evidence),
		cmocka_unit_test(queuing_behind_a_hog_is_left_out),
		cmocka_unit_test(threads_on_one_cpu_share_a_throttle),
		cmocka_unit_test(a_late_waker_may_be_the_first_to_run),
		cmocka_unit_test(a_waker_may_run_until_it_leaves_the_kernel),
		cmocka_unit_test(each_cpu_has_its_own_throttle),
		cmocka_unit_test(a_count_that_no_wait_took_expires),
		cmocka_unit_test(the_first_throttle_of_a_new_cgroup_counts),
		cmocka_unit_test(a_throttle_may_go_on_at_the_end),
	};

	for (size_t i = 0; i < BEE_ARRAY_LEN(tests); i++) {
		tests[i].setup_func = set_up;
		tests[i].teardown_func = tear_down;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
