// SPDX-License-Identifier: GPL-2.0-or-later
/* The recorder's structures against plain models of them, under seeded random use. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "process/procfs.h"
#include "process/sideband_event.h"
#include "record/encode/merge.h"
#include "record/module/ring.h"
#include "record/module/sizing.h"

#define NR_RINGS 7
#define RING_BYTES 1024
#define NR_PAGES 64

static uint32_t below(unsigned int *seed, uint32_t limit)
{
	return (uint32_t)rand_r(seed) % limit;
}

static void a_map_agrees_with_an_array(void **state)
{
	uint64_t model[200] = { 0 };
	struct bee_map map = { 0 };
	unsigned int seed = 1;

	(void)state;
	for (uint64_t step = 1; step < 20000; step++) {
		uint64_t key = below(&seed, BEE_ARRAY_LEN(model));

		model[key] = below(&seed, 2) ? step : 0;
		if (model[key])
			bee_map_put(&map, key, step);
		else
			bee_map_remove(&map, key);
		for (key = 0; key < BEE_ARRAY_LEN(model); key++)
			assert_int_equal(bee_map_get(&map, key), model[key]);
	}
	bee_map_free(&map);
}

/* As the module does it. False if the ring is full. */
static bool produce(struct bee_ring *ring, uint32_t size, uint64_t time_ns)
{
	uint32_t head = ring->control->head, to_end = RING_BYTES - head % RING_BYTES;
	uint32_t pad = size > to_end ? to_end : 0;
	struct bee_record record = { BEE_RECORD_PAD, .size_bytes = pad };

	if (head - ring->control->tail + pad + size > RING_BYTES)
		return false;
	if (pad)
		memcpy((uint8_t *)ring->data + head % RING_BYTES, &record, 8);
	record = (struct bee_record){ BEE_RECORD_SWITCH, .size_bytes = size, .time_ns = time_ns };
	memcpy((uint8_t *)ring->data + (head + pad) % RING_BYTES, &record, sizeof(record));
	ring->control->head = head + pad + size;
	return true;
}

static struct bee_ring rings[NR_RINGS];
static uint64_t consumed;

static void peek(struct bee_ring *ring)
{
	ring->next = bee_ring_peek(ring);
	ring->queue.next_ns = ring->next ? ring->next->time_ns : BEE_NEVER_NS;
}

/* Every record has the time of the count before it. */
static int consume(struct bee_queue *queue, uint64_t until_ns, struct bee_error *err)
{
	struct bee_ring *ring = BEE_CONTAINER_OF(queue, struct bee_ring, queue);
	int count = 0;

	(void)err;
	for (; queue->next_ns < until_ns; count++) {
		assert_int_equal(ring->next->time_ns, consumed++);
		bee_ring_consume(ring, ring->next);
		peek(ring);
	}
	assert_true(count > 0);
	return count;
}

static int look_at_rings(struct bee_record_source *source, struct bee_look *look,
			 struct bee_merge *merge, struct bee_error *err)
{
	(void)source, (void)look, (void)err;
	for (struct bee_ring *ring = rings; ring < rings + NR_RINGS; ring++) {
		assert_true(bee_ring_look(ring));
		peek(ring);
		bee_merge_add(merge, &ring->queue);
	}
	return 0;
}

static void rings_merge_in_order_across_both_kinds_of_wrap(void **state)
{
	static uint64_t data[NR_RINGS][RING_BYTES / 8];
	static struct bee_ring_control controls[NR_RINGS];
	struct bee_record_source *source = &(struct bee_record_source){ .look = look_at_rings };
	struct bee_writer *writer = bee_writer_create(-1, "none");
	struct bee_merge merge = { .writer = writer };
	uint64_t produced = 0;
	unsigned int seed = 2;
	struct bee_look look;

	(void)state;
	bee_writer_begin_segment(writer, 0);
	for (size_t i = 0; i < NR_RINGS; i++) {
		controls[i].head = controls[i].tail = 0U - 5 * RING_BYTES;
		rings[i] =
			(struct bee_ring){ .control = &controls[i],
					   .data = (uint8_t *)data[i],
					   .size_bytes = RING_BYTES,
					   .tail = controls[i].tail,
					   .queue = { .rank = BEE_RANK_KERNEL, .drain = consume } };
	}
	for (int round = 0; round < 2000; round++) {
		uint64_t until_ns = consumed + below(&seed, 50);

		for (uint32_t left = below(&seed, 40); left; left--)
			produced += produce(&rings[below(&seed, NR_RINGS)],
					    16 + 8 * below(&seed, 20), produced);
		assert_int_equal(bee_merge_look(&merge, &source, 1, consumed, NULL, &look), 0);
		assert_int_equal(bee_merge_drain(&merge, until_ns, NULL), 0);
		assert_int_equal(consumed, BEE_MIN(until_ns, produced));
	}
	assert_true(consumed > 20000 && controls[0].head < UINT32_MAX / 2);

	controls[3].is_writing = 1;
	assert_false(bee_ring_look(&rings[3]));
	bee_merge_free(&merge);
	bee_writer_destroy(writer);
}

static void a_record_that_overruns_its_ring_is_refused(void **state)
{
	uint64_t data[RING_BYTES / 8] = { 0 };
	struct bee_ring ring = { NULL, (uint8_t *)data, RING_BYTES, .head = 32 };

	(void)state;
	memcpy(data, &(struct bee_record){ BEE_RECORD_SWITCH, .size_bytes = 40 }, 16);
	assert_null(bee_ring_peek(&ring));
	assert_true(ring.is_corrupt);
}

static struct bee_file *add_file(struct bee_files *files, uint64_t inode)
{
	return bee_files_add(files,
			     bee_file_create(&(struct bee_file_key){ .inode = inode }, "/x"));
}

static void a_mapping_replaces_just_what_it_overlaps(void **state)
{
	struct {
		uint64_t inode, offset;
	} model[NR_PAGES] = { 0 };
	struct bee_space space = { 0 };
	struct bee_files files;
	unsigned int seed = 3;

	(void)state;
	bee_files_init(&files, BEE_MIB);
	for (uint64_t inode = 1; inode < 3000; inode++) {
		uint64_t start = below(&seed, NR_PAGES), size = 1 + below(&seed, 12),
			 offset = below(&seed, 100);
		uint64_t end = BEE_MIN(start + size, NR_PAGES), floor = 0, unmatched = 0;

		bee_space_map(&space, &files, start, end, offset, add_file(&files, inode));
		for (uint64_t page = start; page < end; page++) {
			model[page].inode = inode;
			model[page].offset = offset + page - start;
		}
		for (uint64_t page = 0; page < NR_PAGES; page++)
			unmatched += model[page].inode != 0;
		bee_vec_for_each(code, &space.code) {
			assert_true(code->start >= floor && code->start < code->end);
			for (floor = code->start; floor < code->end; floor++, unmatched--) {
				assert_int_equal(((struct bee_file *)code->owner)->key.inode,
						 model[floor].inode);
				assert_int_equal(code->file_offset + floor - code->start,
						 model[floor].offset);
			}
		}
		assert_int_equal(unmatched, 0);
	}
	bee_space_clear(&space, &files);
	assert_int_equal(files.by_serial.len, 0);
	bee_files_free(&files);
}

static bool always(uint32_t tid)
{
	return tid != 0;
}

static void a_child_keeps_its_mappings_until_exec_and_a_reused_pid_none(void **state)
{
	struct bee_files files;
	struct bee_tasks tasks;

	(void)state;
	bee_files_init(&files, BEE_MIB);
	bee_tasks_init(&tasks, &files);
	bee_sideband_event_apply(
		&(struct bee_sideband_event){ BEE_SIDEBAND_MAP, .pid = 5, .tid = 5,
					      .map = { 1, 2, 0, add_file(&files, 1) } },
		&tasks);
	bee_sideband_event_apply(&(struct bee_sideband_event){ BEE_SIDEBAND_FORK, .pid = 6,
							       .tid = 6, .parent = { 5, 5 } },
				 &tasks);
	bee_sideband_event_apply(
		&(struct bee_sideband_event){ BEE_SIDEBAND_EXEC, .pid = 5, .tid = 5 }, &tasks);
	assert_int_equal(bee_tasks_process(&tasks, 5)->space.code.len, 0);
	assert_int_equal(bee_tasks_process(&tasks, 6)->space.code.len, 1);

	uint32_t first_serial = bee_tasks_process(&tasks, 6)->serial;

	bee_sideband_event_apply(&(struct bee_sideband_event){ BEE_SIDEBAND_FORK, .pid = 6,
							       .tid = 6, .parent = { 5, 5 } },
				 &tasks);
	assert_int_not_equal(bee_tasks_process(&tasks, 6)->serial, first_serial);
	assert_int_equal(files.by_serial.len, 0);

	/* Records from before it was found gone may still be in the rings. */
	bee_sideband_event_apply(
		&(struct bee_sideband_event){ BEE_SIDEBAND_EXIT, .pid = 6, .tid = 6 }, &tasks);
	bee_tasks_sweep(&tasks, 0, 9 * BEE_NS_PER_S, always);
	bee_tasks_sweep(&tasks, 8 * BEE_NS_PER_S, 20 * BEE_NS_PER_S, always);
	assert_int_equal(tasks.processes.len, 2);
	bee_tasks_sweep(&tasks, 10 * BEE_NS_PER_S, 21 * BEE_NS_PER_S, always);
	assert_int_equal(tasks.processes.len, 1);
	bee_tasks_free(&tasks);
	bee_files_free(&files);
}

static bool is_even(uint32_t tid)
{
	return tid % 2 == 0;
}

static void many_threads_are_found_until_they_are_gone(void **state)
{
	enum { COUNT = 5000 };
	struct bee_files files;
	struct bee_tasks tasks;

	(void)state;
	bee_files_init(&files, BEE_MIB);
	bee_tasks_init(&tasks, &files);
	for (uint32_t tid = 1; tid <= COUNT; tid++)
		bee_tasks_doubt(&tasks,
				bee_tasks_see(&tasks, &(struct bee_task){ .tid = tid, .pid = 1 }));
	bee_tasks_sweep(&tasks, 0, BEE_NS_PER_S, is_even);
	bee_tasks_birth(&tasks, 1, 2);
	bee_tasks_sweep(&tasks, 9 * BEE_NS_PER_S, 9 * BEE_NS_PER_S, is_even);
	for (uint32_t tid = 1; tid <= COUNT; tid++) {
		const struct bee_thread *thread = bee_tasks_find(&tasks, tid);

		assert_int_equal(thread ? thread->tid : 0, tid % 2 || tid == 2 ? tid : 0);
	}
	assert_int_equal(tasks.doubted.len, COUNT / 2);
	bee_tasks_free(&tasks);
	bee_files_free(&files);
}

static void rings_follow_the_machine(void **state)
{
	struct bee_record_config config = { .sample_hz = 99,
					    .stack_bytes = 65536,
					    .features = BEE_SOURCE_SCHED };
	struct bee_sizing board = bee_size_recording(&config, 110 * BEE_MIB, 1);
	struct bee_sizing server = bee_size_recording(&config, 256 * BEE_MIB * 1024, 256);

	(void)state;
	assert_int_equal(board.ring_bytes[BEE_RING_SAMPLES] + board.ring_bytes[BEE_RING_EVENTS],
			 3 * BEE_MIB / 2);
	assert_int_equal(server.ring_bytes[BEE_RING_EVENTS], 4 * BEE_MIB);
	config.ring_bytes = 100000;
	assert_int_equal(bee_size_recording(&config, 110 * BEE_MIB, 1).ring_bytes[BEE_RING_EVENTS],
			 128 * BEE_KIB);
}

static void words_are_read_among_addresses_that_lead_nowhere(void **state)
{
	static const uint64_t near[] = { 11, 22, 33 };
	const uint64_t first = (uintptr_t)near, expected[] = { 33, 11, 0, 22, 0, 0, 33, 0, 11 };
	uint64_t words[] = { first + 16, first, -8ULL, first + 8, 0, -1ULL, first + 16, 8, first };

	(void)state;
	assert_true(bee_proc_read_words((uint32_t)getpid(), (uint32_t)getpid(), words,
					BEE_ARRAY_LEN(words)));
	assert_memory_equal(words, expected, sizeof(words));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_agrees_with_an_array),
		cmocka_unit_test(rings_merge_in_order_across_both_kinds_of_wrap),
		cmocka_unit_test(a_record_that_overruns_its_ring_is_refused),
		cmocka_unit_test(a_mapping_replaces_just_what_it_overlaps),
		cmocka_unit_test(a_child_keeps_its_mappings_until_exec_and_a_reused_pid_none),
		cmocka_unit_test(many_threads_are_found_until_they_are_gone),
		cmocka_unit_test(rings_follow_the_machine),
		cmocka_unit_test(words_are_read_among_addresses_that_lead_nowhere),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
