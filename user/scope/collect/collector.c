// SPDX-License-Identifier: MIT
/* Keeps the programs, and merges their streams by time. */
#include "scope/collect/collector.h"

#include <errno.h>
#include <unistd.h>

#include "scope/collect/program.h"

#define MAX_PROGRAMS 4096
#define BATCH_MARKS 64
/* A mark that is timed further than this after the look began cannot be genuine. */
#define MAX_LEAD_NS (600 * BEE_NS_PER_S)

_Static_assert((int)BEE_SHARED_NR_DROPS == BEE_NR_MARK_LOSSES &&
		       (int)BEE_NR_MARK_LOSSES <= BEE_NR_HEAP_LOSSES,
	       "a cause goes into the capture as the program numbers it, in the field of a heap's");

int bee_collector_attach(struct bee_collector *collector, int fd, uint32_t pid, uint64_t shift_ns)
{
	struct bee_program *program;
	int code = collector->programs.len < MAX_PROGRAMS ? bee_program_open(fd, &program) : EMFILE;

	if (code) {
		collector->has_uncounted_loss |= code != EBUSY && code != EINVAL;
		return code;
	}
	program->pid = pid;
	program->serial = ++collector->nr_attached;
	program->shift_ns = shift_ns;
	bee_program_turn_on(program, collector->level, collector->heap_interval_bytes);
	bee_vec_push(&collector->programs, program);
	return 0;
}

bool bee_collector_has(const struct bee_collector *collector, uint32_t pid)
{
	bee_vec_for_each(program, &collector->programs)
		if ((*program)->pid == pid)
			return true;
	return false;
}

void bee_collector_decline(int fd)
{
	struct bee_program *program;

	if (!bee_program_open(fd, &program))
		bee_program_close(program);
}

static void retire(struct bee_collector *collector, struct bee_stream *stream, uint64_t time_ns)
{
	bee_stream_end_marks(collector, stream, time_ns);
	bee_stream_destroy(stream);
}

/* Whether the stream has a record. One that never will again is destroyed. */
static bool has_more(struct bee_collector *collector, struct bee_stream *stream)
{
	if (bee_stream_peek(stream))
		return true;
	/* With a time of 0, its scopes are cut at the latest event of the capture. */
	if (stream->is_closed || stream->program->is_gone)
		retire(collector, stream, 0);
	return false;
}

static void take_losses(struct bee_collector *collector, struct bee_program *program)
{
	if (program->is_unwanted)
		return;
	for (enum bee_shared_drop cause = 0; cause < BEE_SHARED_NR_DROPS; cause++)
		collector->lost[cause] += __atomic_exchange_n(
			bee_shared_lost(program->shared, cause), 0, __ATOMIC_RELAXED);
	if (!collector->writer)
		return;
	bee_program_check_frees(collector, program);
	if (!program->is_corrupt)
		bee_program_write_bypasses(collector, program);
}

static void close_program(struct bee_collector *collector, struct bee_program *program,
			  uint64_t time_ns)
{
	program->blocks_left = program->nr_blocks;
	bee_vec_for_each(stream, &program->streams)
		if (*stream)
			retire(collector, *stream, time_ns);
	take_losses(collector, program);
	if (program->is_corrupt) {
		collector->has_uncounted_loss = true;
		bee_warn("process %u has damaged the memory that holds its scopes, so the rest of "
			 "them are lost; check it for stray writes",
			 program->pid);
	}
	bee_program_close(program);
}

static void check_pulse(struct bee_collector *collector, struct bee_program *program,
			uint64_t now_ns)
{
	struct bee_shared *shared = program->shared;

	if (program->is_gone)
		return;
	__atomic_fetch_add(&shared->heartbeat, 1, __ATOMIC_RELAXED);
	if (BEE_ACQUIRE(shared->has_ended)) {
		program->is_gone = true;
	} else if (!bee_byte_is_locked(program->fd, BEE_SHARED_PROGRAM_LOCK)) {
		program->is_gone = true;
		collector->vanished_ns = now_ns;
	} else if (!BEE_ACQUIRE(shared->level) && !BEE_LOAD(shared->has_ended)) {
		/* We stalled for so long that the program turned itself off, and missed frees. */
		collector->has_uncounted_loss = true;
		__atomic_fetch_add(&shared->lost_frees, 1, __ATOMIC_RELAXED);
		BEE_STORE(shared->level, program->level);
	}
}

static void look_at(struct bee_collector *collector, struct bee_program *program, uint64_t now_ns)
{
	/* Of a program that was gone already, all streams are known and all marks are past. */
	bool was_gone = program->is_gone;
	uint64_t limit_ns = now_ns + (was_gone ? BEE_NS_PER_MS : MAX_LEAD_NS);
	size_t nr_due = collector->due.len;
	uint32_t nr_slots;

	check_pulse(collector, program, now_ns);
	if (program->is_wanted)
		take_losses(collector, program);
	/* Allow each block twice, since one that we free can be refilled before we catch up. */
	program->blocks_left = 2 * program->nr_blocks + BEE_SHARED_STREAMS;
	nr_slots = was_gone ? 0 : BEE_LOAD(program->shared->nr_streams);
	nr_slots = BEE_MAX(BEE_MIN(nr_slots, BEE_SHARED_STREAMS), (uint32_t)program->streams.len);
	for (uint32_t slot = 0; slot < nr_slots; slot++) {
		struct bee_stream *stream = was_gone ? program->streams.at[slot] :
						       bee_program_stream(program, slot);

		if (!stream || !has_more(collector, stream))
			continue;
		program->is_corrupt |= stream->time_ns > limit_ns;
		bee_vec_push(&collector->due, { .time = stream->time_ns, .item = stream });
	}
	if (program->is_corrupt || program->is_unwanted)
		collector->due.len = nr_due;
}

void bee_collector_look(struct bee_collector *collector, uint64_t now_ns)
{
	size_t kept = 0;

	collector->due.len = 0;
	bee_vec_for_each(each, &collector->programs) {
		struct bee_program *program = *each;

		look_at(collector, program, now_ns);
		if (program->is_corrupt || program->is_unwanted ||
		    (program->is_gone && !program->nr_streams))
			close_program(collector, program, 0);
		else
			collector->programs.at[kept++] = program;
	}
	collector->programs.len = kept;
	bee_time_heap_order(&collector->due);
}

static bool is_wanted(struct bee_collector *collector, struct bee_program *program)
{
	if (!program->is_wanted && !program->is_unwanted) {
		program->is_wanted = !collector->host->wants ||
				     collector->host->wants(collector->context, program->pid);
		program->is_unwanted = !program->is_wanted;
	}
	return program->is_wanted;
}

void bee_collector_write_some(struct bee_collector *collector, uint64_t until_ns)
{
	for (int left = BATCH_MARKS; left && bee_collector_next_ns(collector) < until_ns; left--) {
		struct bee_stream *stream = collector->due.at[0].item;

		if (!stream->program->is_corrupt && is_wanted(collector, stream->program))
			bee_stream_write_mark(collector, stream);
		if (has_more(collector, stream))
			bee_time_heap_postpone(&collector->due, stream->time_ns);
		else
			bee_time_heap_pop(&collector->due);
	}
}

static void write_loss(struct bee_collector *collector, uint64_t time_ns, uint64_t count,
		       uint32_t cause)
{
	bee_writer_event(collector->writer, &(struct bee_event){ BEE_EVENT_LOST, .time_ns = time_ns,
								 .lost = { .kind = BEE_LOSS_MARKS,
									   .count = count,
									   .cause = cause } });
}

void bee_collector_write_losses(struct bee_collector *collector, uint64_t time_ns)
{
	for (uint32_t cause = 0; cause < BEE_NR_MARK_LOSSES; cause++) {
		if (collector->lost[cause])
			write_loss(collector, time_ns, collector->lost[cause], cause);
		collector->lost[cause] = 0;
	}
}

void bee_collector_finish(struct bee_collector *collector, uint64_t time_ns)
{
	bee_vec_for_each(program, &collector->programs)
		close_program(collector, *program, time_ns);
	if (collector->writer)
		bee_collector_write_losses(collector, time_ns);
	/* A gap that never closes is a loss of unknown size. */
	if (collector->writer && collector->has_uncounted_loss)
		write_loss(collector, time_ns, 0, 0);
	collector->has_uncounted_loss = false;
	bee_vec_free(&collector->programs);
	bee_vec_free(&collector->due);
	bee_vec_free(&collector->file_serials);
	bee_map_free(&collector->threads);
	bee_intern_free(&collector->file_keys);
}
