// SPDX-License-Identifier: GPL-2.0-or-later
/* The side-band's ring where its head passes 4 GiB, as a 32-bit and a 64-bit kernel write it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <linux/perf_event.h>
#include <unistd.h>

#include "record/perf/perf_ring.h"

#define DATA_BYTES 16384
#define RECORDS_PER_DRAIN 5
#define NR_DRAINS 3
#define HANG_SECONDS 5

struct exit_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
	uint64_t exit_ns, time_ns;
};

static void write_exit(struct bee_perf_ring *ring, uint64_t head_mask, uint32_t pid)
{
	struct perf_event_mmap_page *control = ring->buffer.base;
	uint8_t *data = (uint8_t *)ring->buffer.base + getpagesize();
	struct exit_record record = {
		.header = { .type = PERF_RECORD_EXIT, .size = sizeof(record) },
		.pid = pid,
		.tid = pid,
		.time_ns = pid,
	};

	for (size_t i = 0; i < sizeof(record); i++)
		data[(control->data_head + i) % DATA_BYTES] = ((uint8_t *)&record)[i];
	control->data_head = (control->data_head + sizeof(record)) & head_mask;
}

static void cross_4_gib(uint64_t head_mask)
{
	struct perf_event_mmap_page *control = bee_alloc((size_t)getpagesize() + DATA_BYTES, 1);
	struct bee_perf_ring ring = { .buffer = { .base = control, .data_bytes = DATA_BYTES } };
	struct bee_sideband_sink sink = { 0 };
	uint32_t pid = 0;

	alarm(HANG_SECONDS);
	/* A record of the second drain lies across the boundary. */
	control->data_head = control->data_tail = (1ULL << 32) - 7 * sizeof(struct exit_record) - 8;
	for (int drain = 0; drain < NR_DRAINS; drain++) {
		for (int i = 0; i < RECORDS_PER_DRAIN; i++)
			write_exit(&ring, head_mask, ++pid);
		assert_true(bee_perf_ring_drain(&ring, &sink));
		assert_true(control->data_tail == control->data_head);
		assert_int_equal(sink.events.len, pid);
	}
	alarm(0);
	for (uint32_t i = 0; i < pid; i++) {
		assert_int_equal(sink.events.at[i].pid, i + 1);
		assert_int_equal(sink.events.at[i].time_ns, i + 1);
	}
	bee_vec_free(&sink.events);
	bee_vec_free(&ring.buffer.joined);
	free(control);
}

static void a_32_bit_kernels_head_wraps(void **state)
{
	(void)state;
	cross_4_gib(UINT32_MAX);
}

static void a_64_bit_kernels_head_goes_on(void **state)
{
	(void)state;
	cross_4_gib(UINT64_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_32_bit_kernels_head_wraps),
		cmocka_unit_test(a_64_bit_kernels_head_goes_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
