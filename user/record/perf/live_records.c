// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes the records of perf's rings: it weighs samples, finds stacks for switches, and counts losses. */
#include <errno.h>

#include "record/encode/sched.h"
#include "record/perf/live_state.h"

/* A record's bytes besides its stack copy: registers, kernel frames and a tracepoint's fields. */
#define MAX_PLAIN_BYTES (2 * BEE_KIB)
/* The two records of one tracepoint's hit are written one straight after the other. */
#define MAX_PAIR_NS BEE_NS_PER_MS

static enum bee_loss loss_kind(const struct bee_perf_queue *queue)
{
	if (queue->kind == BEE_PERF_SAMPLES)
		return BEE_LOSS_SAMPLES;
	return queue->cpu->source->config->features & BEE_SOURCE_SCHED ? BEE_LOSS_SCHED :
									 BEE_LOSS_TASKS;
}

static bool has_record(const struct bee_perf_queue *queue)
{
	return queue->bytes.at;
}

static bool is_at_loss(const struct bee_perf_queue *queue)
{
	return has_record(queue) ? queue->record.type == BEE_PERF_LOST : queue->was_full;
}

/* A gap begins straight after the record before it. perf tells of it only at its end. */
static bool opens_gap(const struct bee_perf_queue *queue)
{
	return !queue->is_in_gap && is_at_loss(queue);
}

/* An interrupt may write its record between the timing and the writing of another. */
static void peek(struct bee_perf_queue *queue)
{
	const struct bee_perf_attr *layout = &queue->cpu->source->layouts[queue->kind];

	if (bee_perf_buffer_peek(&queue->buffer, &queue->bytes)) {
		queue->is_corrupt |= !bee_perf_decode(layout, queue->bytes, &queue->record);
		queue->record.cpu = queue->cpu->number;
		queue->record.time_ns = BEE_MAX(queue->record.time_ns, queue->last_ns);
	} else {
		queue->bytes.at = NULL;
	}
	queue->queue.next_ns = opens_gap(queue)	 ? queue->last_ns :
			       has_record(queue) ? queue->record.time_ns :
						   BEE_NEVER_NS;
}

static void consume(struct bee_perf_queue *queue)
{
	queue->last_ns = queue->record.time_ns;
	bee_perf_buffer_consume(&queue->buffer, queue->bytes);
	peek(queue);
}

void bee_perf_queue_look(struct bee_perf_queue *queue, uint64_t handled_ns)
{
	struct bee_perf_buffer *buffer = &queue->buffer;
	size_t record_bytes =
		MAX_PLAIN_BYTES + queue->cpu->source->layouts[queue->kind].stack_bytes;

	bee_perf_buffer_look(buffer);
	queue->was_full = (uint32_t)buffer->head - buffer->tail + record_bytes > buffer->data_bytes;
	if (queue->kind != BEE_PERF_STACKS)
		queue->last_ns = BEE_MAX(queue->last_ns, handled_ns);
	peek(queue);
}

/* The clock runs faster than was asked, so its lost records are more than the lost samples. */
static uint64_t count_lost(const struct bee_perf_queue *queue)
{
	struct bee_perf_cpu *cpu = queue->cpu;
	uint64_t count = queue->record.nr_lost;

	if (queue->kind != BEE_PERF_SAMPLES || !cpu->source->samples_clock)
		return count;
	cpu->sampled_ns = 0;
	cpu->source->cpu_time.sampled_ns += count * cpu->timer_ns;
	return BEE_MAX(count * cpu->timer_ns / cpu->pacing.period_ns, 1U);
}

/* A ring that was full need not have dropped anything. */
static void end_gap(struct bee_perf_queue *queue, uint64_t time_ns)
{
	queue->is_in_gap = false;
	bee_encode_loss(queue->cpu->source->encoder,
			&(struct bee_loss_facts){ .time_ns = time_ns,
						  .cpu = queue->cpu->number,
						  .kind = loss_kind(queue),
						  .count = is_at_loss(queue) ? count_lost(queue) :
									       0 });
}

static uint64_t weigh_clock_sample(struct bee_perf_cpu *cpu, uint64_t time_ns)
{
	struct bee_perf_source *source = cpu->source;
	/* A thread's clock stands still while it is off the CPU. */
	uint64_t elapsed_ns = cpu->sampled_ns && !source->samples_threads ?
				      time_ns - cpu->sampled_ns :
				      cpu->timer_ns;

	cpu->sampled_ns = time_ns;
	source->cpu_time.sampled_ns += elapsed_ns;
	return bee_pacing_weigh(&cpu->pacing, elapsed_ns);
}

static bool take_sample(struct bee_perf_queue *queue)
{
	struct bee_perf_source *source = queue->cpu->source;
	struct bee_encoder *encoder = source->encoder;
	struct bee_perf_record *record = &queue->record;
	const struct bee_cpu *state = &encoder->cpus[record->cpu];
	uint64_t samples = encoder->samples;

	/* Nothing else would tell who holds a CPU that never switches. */
	if (!state->is_known && source->config->features & BEE_SOURCE_SCHED) {
		struct bee_task task = bee_perf_actor(&source->feed, record);

		bee_perf_origin(&source->feed, record, &task);
	}
	if (source->samples_clock &&
	    !(record->sample.period = weigh_clock_sample(queue->cpu, record->time_ns)))
		return true;

	bool is_valid = bee_perf_feed(&source->feed, &source->sampler, record);

	encoder->delivered += encoder->samples - samples;
	return is_valid;
}

static bool are_same_hit(const struct bee_perf_record *a, const struct bee_perf_record *b)
{
	size_t size = bee_cursor_left(&a->sample.raw);

	return size == bee_cursor_left(&b->sample.raw) &&
	       !memcmp(a->sample.raw.at, b->sample.raw.at, size);
}

/* Moves the ring of stacks on to the record of @hit. False if it has none. */
static bool find_stack(struct bee_perf_queue *stacks, const struct bee_perf_record *hit)
{
	for (; has_record(stacks); consume(stacks)) {
		const struct bee_perf_record *record = &stacks->record;

		if (record->type == BEE_PERF_LOST)
			stacks->cpu->stacks_lost_until_ns = record->time_ns;
		else if (record->type != BEE_PERF_SAMPLE)
			continue;
		else if (record->time_ns < hit->time_ns + MAX_PAIR_NS && are_same_hit(record, hit))
			return true;
		else if (record->time_ns >= hit->time_ns)
			break;
	}
	return false;
}

static bool take_hit(struct bee_perf_queue *queue)
{
	struct bee_perf_cpu *cpu = queue->cpu;
	struct bee_perf_source *source = cpu->source;
	struct bee_perf_queue *stacks = &cpu->queues[BEE_PERF_STACKS];
	const struct bee_perf_record *hit = &queue->record;
	struct bee_cursor raw = hit->sample.raw;
	/* Every tracepoint's fields begin with its id. */
	struct bee_perf_tracepoint *point = bee_take_le(&raw, sizeof(uint16_t)) ==
							    source->access.switches.id ?
						    &source->switches :
						    &source->wakings;

	source->encoder->delivered++;
	if (!point->has_stacks)
		return bee_perf_feed(&source->feed, &point->plain, hit);
	if (!find_stack(stacks, hit)) {
		point->plain.stack_was_shed = hit->time_ns < cpu->stacks_lost_until_ns ||
					      (!has_record(stacks) && stacks->was_full);
		return bee_perf_feed(&source->feed, &point->plain, hit);
	}

	struct bee_perf_record with_stack = stacks->record;

	with_stack.time_ns = hit->time_ns;

	bool is_valid = !stacks->is_corrupt &&
			bee_perf_feed(&source->feed, &point->with_stack, &with_stack);

	consume(stacks);
	return is_valid;
}

static bool take(struct bee_perf_queue *queue)
{
	struct bee_perf_source *source = queue->cpu->source;
	const struct bee_perf_record *record = &queue->record;

	if (queue->is_in_gap)
		end_gap(queue, record->time_ns);
	switch (record->type) {
	case BEE_PERF_SAMPLE:
		return queue->kind == BEE_PERF_SAMPLES ? take_sample(queue) : take_hit(queue);
	case BEE_PERF_THROTTLE:
		queue->cpu->sampled_ns = 0;
		bee_encode_unwatched(source->encoder, record->time_ns, BEE_LOSS_THROTTLED);
		return true;
	case BEE_PERF_FORK:
	case BEE_PERF_COMM:
	case BEE_PERF_EXIT:
		source->encoder->delivered++;
		return bee_perf_feed(&source->feed, &source->switches.plain, record);
	default:
		return true;
	}
}

int bee_perf_queue_drain(struct bee_queue *base, uint64_t until_ns, struct bee_error *err)
{
	struct bee_perf_queue *queue = BEE_CONTAINER_OF(base, struct bee_perf_queue, queue);
	int count = 0;

	do {
		if (opens_gap(queue)) {
			queue->is_in_gap = true;
			bee_encode_gap(queue->cpu->source->encoder, base->next_ns,
				       queue->cpu->number, loss_kind(queue));
			peek(queue);
		} else if (!queue->is_corrupt && take(queue)) {
			consume(queue);
		} else {
			return bee_fail(
				err, EPROTO,
				"perf sent a record that makes no sense, on CPU %u; the capture holds all that came before it",
				queue->cpu->number);
		}
	} while (++count < BEE_DRAIN_RECORDS && base->next_ns < until_ns);
	return count;
}

void bee_perf_queue_finish(struct bee_perf_queue *queue, uint64_t end_ns)
{
	struct bee_perf_cpu *cpu = queue->cpu;

	if (queue->is_in_gap && has_record(queue))
		end_gap(queue, end_ns);
	for (; queue->kind == BEE_PERF_SAMPLES && has_record(queue); consume(queue))
		cpu->source->cpu_time.sampled_ns += cpu->timer_ns;
}
