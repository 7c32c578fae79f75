// SPDX-License-Identifier: GPL-2.0-or-later
/* A function for each of the module's records. Each gives false for one that makes no sense. */
#include "record/module/decoder.h"

#include <errno.h>

#include "record/encode/details.h"
#include "record/encode/sched.h"

/* All but the first of a run are small, and so add little to a segment. */
#define RECORDS_IN_RUN (4 * BEE_DRAIN_RECORDS)

#define SAME(a, b) ((int)(a) == (int)(b))
_Static_assert(SAME(BEE_STATE_IDLE + 1, BEE_NR_THREAD_STATES) &&
		       SAME(BEE_CONTEXT_UNKNOWN + 1, BEE_NR_WAKE_CONTEXTS) &&
		       SAME(BEE_KIND_WORK + 1, BEE_NR_SPANS) &&
		       SAME(BEE_MAX_COUNTERS, BEE_NR_COUNTERS),
	       "these go into the capture as the module numbers them");

static const enum bee_loss loss_by_class[BEE_NR_CLASSES] = {
	[BEE_CLASS_SAMPLES] = BEE_LOSS_SAMPLES,
	[BEE_CLASS_SCHED] = BEE_LOSS_SCHED,
	[BEE_CLASS_TASKS] = BEE_LOSS_TASKS,
	[BEE_CLASS_DETAIL] = BEE_LOSS_DETAIL,
};

void bee_ring_decoder_init(struct bee_ring_decoder *decoder, struct bee_encoder *encoder,
			   uint64_t address_mask)
{
	*decoder = (struct bee_ring_decoder){
		.encoder = encoder,
		.stacks = { .encoder = encoder, .record.user.address_mask = address_mask },
		.has_had_ring = bee_alloc(encoder->machine.nr_cpus, sizeof(bool)),
	};
}

void bee_ring_decoder_free(struct bee_ring_decoder *decoder)
{
	bee_module_stacks_free(&decoder->stacks);
	free(decoder->has_had_ring);
}

static struct bee_cursor bytes_after(const struct bee_record *record, size_t fixed_bytes)
{
	return bee_cursor((const uint8_t *)record + fixed_bytes, record->size_bytes - fixed_bytes);
}

static bool decode_gap(struct bee_ring_decoder *decoder, uint32_t cpu,
		       const struct bee_record *header)
{
	if (header->detail >= BEE_NR_CLASSES)
		return false;
	bee_encode_gap(decoder->encoder, header->time_ns, cpu, loss_by_class[header->detail]);
	return true;
}

static bool decode_lost(struct bee_ring_decoder *decoder, uint32_t cpu,
			const struct bee_record *header)
{
	const struct bee_lost_record *record = (const void *)header;

	for (size_t i = 0; i < BEE_NR_CLASSES; i++)
		if (record->counts[i])
			bee_encode_loss(
				decoder->encoder,
				&(struct bee_loss_facts){ .time_ns = header->time_ns,
							  .cpu = cpu,
							  .kind = loss_by_class[i],
							  .count = record->counts[i],
							  .may_have_had_no_ring =
								  !decoder->has_had_ring[cpu] });
	decoder->has_had_ring[cpu] = true;
	return true;
}

static bool decode_running(struct bee_ring_decoder *decoder, uint32_t cpu,
			   const struct bee_record *header)
{
	const struct bee_task_record *record = (const void *)header;

	decoder->has_had_ring[cpu] |= decoder->encoder->is_warming_up;
	bee_encode_running(decoder->encoder, header->time_ns, cpu, &record->task);
	return true;
}

static bool decode_sample(struct bee_ring_decoder *decoder, uint32_t cpu,
			  const struct bee_record *header)
{
	const struct bee_sample_record *record = (const void *)header;
	struct bee_encoder *encoder = decoder->encoder;
	struct bee_origin origin = bee_origin_of_task(encoder, header->time_ns, cpu, &record->task);
	struct bee_cursor rest = bytes_after(header, sizeof(*record));
	struct bee_sample_facts sample = { .sampler = header->detail,
					   .period = record->period,
					   .slowdown = record->slowdown };
	bool is_culprit = encoder->config->seeks_culprits &&
			  !(record->task.flags & BEE_TASK_FOLLOWED);

	if (sample.sampler >= encoder->config->nr_samplers || sample.slowdown > BEE_MAX_SLOWDOWN ||
	    !bee_take_bytes(&rest, (header->number + 7U) & ~7U))
		return false;
	if (encoder->config->samplers[sample.sampler].request.is_marked)
		return bee_encode_request(encoder, &origin, sample.sampler, record + 1,
					  header->number);
	if (is_culprit ? !bee_wants_culprit_sample(encoder, &origin) :
			 !bee_wants_sample(encoder, &origin))
		return true;
	if (origin.thread || bee_cursor_left(&rest)) {
		struct bee_stack_owner owner = { .process = bee_origin_process(encoder, &origin),
						 .thread = origin.thread,
						 .time_ns = header->time_ns,
						 .cpu = cpu };

		sample.stack = bee_module_stacks_write(&decoder->stacks, &owner, rest);
		if (!sample.stack)
			return false;
	}
	if (is_culprit)
		bee_encode_culprit(encoder, origin.thread, header->time_ns, sample.stack);
	else
		bee_encode_sample(encoder, &origin, &sample);
	return true;
}

static bool decode_fork(struct bee_ring_decoder *decoder, uint32_t cpu,
			const struct bee_record *header)
{
	const struct bee_task_record *record = (const void *)header;
	struct bee_origin parent =
		bee_origin_of_tid(decoder->encoder, header->time_ns, cpu, record->tid);

	bee_encode_fork(decoder->encoder, &parent, &record->task);
	return true;
}

/* A thread that execs takes over its process's id, which comes to light when a record has it. */
static void notice_new_id(struct bee_encoder *encoder, uint32_t cpu, uint32_t tid)
{
	if (encoder->cpus[cpu].is_known)
		bee_find_actor(encoder, cpu, tid);
}

/* A brief program may come and go between two looks at where the followed threads may run. */
static bool ran_on_spared_cpu(struct bee_ring_decoder *decoder, uint32_t cpu,
			      const struct bee_task_record *record)
{
	return decoder->isolation && record->task.flags & BEE_TASK_FOLLOWED &&
	       bee_isolation_saw_followed(decoder->isolation, cpu, record->header.time_ns);
}

static bool decode_exec(struct bee_ring_decoder *decoder, uint32_t cpu,
			const struct bee_record *header)
{
	const struct bee_task_record *record = (const void *)header;
	struct bee_encoder *encoder = decoder->encoder;
	struct bee_cursor rest = bytes_after(header, sizeof(*record));
	const char *arguments = bee_take_bytes(&rest, header->number);

	if (!record->task.tid || !arguments)
		return false;
	if (ran_on_spared_cpu(decoder, cpu, record)) {
		bee_encode_unwatched(encoder, header->time_ns, BEE_LOSS_ISOLATED);
		/* The side-band has missed its new mappings. */
		bee_encode_sideband(encoder,
				    &(struct bee_sideband_event){ .type = BEE_SIDEBAND_LOSS });
	}
	notice_new_id(encoder, cpu, record->task.tid);
	bee_encode_exec(encoder, header->time_ns, cpu, &record->task, record->tid, arguments,
			header->number);
	return true;
}

static bool decode_rename(struct bee_ring_decoder *decoder, uint32_t cpu,
			  const struct bee_record *header)
{
	const struct bee_task_record *record = (const void *)header;

	notice_new_id(decoder->encoder, cpu, record->tid);
	bee_encode_rename(decoder->encoder, header->time_ns, &record->task);
	return true;
}

static bool decode_exit(struct bee_ring_decoder *decoder, uint32_t cpu,
			const struct bee_record *header)
{
	const struct bee_task_record *record = (const void *)header;

	if (!record->task.tid)
		return false;
	if (ran_on_spared_cpu(decoder, cpu, record))
		bee_encode_unwatched(decoder->encoder, header->time_ns, BEE_LOSS_ISOLATED);
	notice_new_id(decoder->encoder, cpu, record->tid);
	bee_encode_exit(decoder->encoder, header->time_ns, cpu, &record->task);
	return true;
}

static bool decode_migrate(struct bee_ring_decoder *decoder, uint32_t cpu,
			   const struct bee_record *header)
{
	const struct bee_task_record *record = (const void *)header;
	struct bee_encoder *encoder = decoder->encoder;
	struct bee_origin mover = bee_origin_of_tid(encoder, header->time_ns, cpu, record->tid);
	uint64_t from_cpu = *(const uint64_t *)(record + 1);

	if (BEE_MAX(from_cpu, header->number) >= encoder->machine.nr_cpus)
		return false;
	bee_encode_migration(encoder, &mover, &record->task, (uint32_t)from_cpu, header->number);
	return true;
}

static bool decode_counters(struct bee_ring_decoder *decoder, uint32_t cpu,
			    const struct bee_record *header)
{
	const struct bee_counters_record *record = (const void *)header;

	bee_encode_counters(decoder->encoder, header->time_ns, cpu,
			    (const uint64_t *)record->counts);
	return true;
}

static struct bee_handler handler_of(const struct bee_detail_record *record)
{
	if (record->header.size_bytes < sizeof(*record))
		return (struct bee_handler){ 0 };
	return (struct bee_handler){ .function = record->function,
				     .text = record->name,
				     .size = strnlen(record->name, sizeof(record->name)) };
}

static bool decode_span(struct bee_ring_decoder *decoder, uint32_t cpu,
			const struct bee_record *header)
{
	const struct bee_detail_record *record = (const void *)header;
	struct bee_encoder *encoder = decoder->encoder;
	struct bee_origin origin = bee_origin_of_tid(encoder, header->time_ns, cpu, record->tid);
	struct bee_handler handler = handler_of(record);

	if (header->detail >= BEE_NR_SPANS)
		return false;
	if (header->type == BEE_RECORD_SPAN_BEGIN)
		bee_encode_span_begin(encoder, &origin, header->detail, record->value, &handler);
	else
		bee_encode_span_end(encoder, &origin, header->detail, record->value);
	return true;
}

/* An IPI that is sent, or a change of an idle state or a frequency. Each is about some CPU. */
static bool decode_cpu_detail(struct bee_ring_decoder *decoder, uint32_t cpu,
			      const struct bee_record *header)
{
	const struct bee_detail_record *record = (const void *)header;
	struct bee_encoder *encoder = decoder->encoder;
	struct bee_origin origin = bee_origin_of_tid(encoder, header->time_ns, cpu, record->tid);
	struct bee_handler reason = handler_of(record);

	if (header->number >= encoder->machine.nr_cpus)
		return false;
	if (header->type == BEE_RECORD_IPI_SEND)
		bee_encode_ipi_send(encoder, &origin, header->number, &reason);
	else if (header->type == BEE_RECORD_IDLE)
		bee_encode_idle(encoder, &origin, header->number, record->value);
	else
		bee_encode_frequency(encoder, &origin, header->number, record->value);
	return true;
}

#define TASK_BYTES sizeof(struct bee_task_record)
#define DETAIL_BYTES offsetof(struct bee_detail_record, function)

static const struct {
	bool (*decode)(struct bee_ring_decoder *decoder, uint32_t cpu,
		       const struct bee_record *header);
	size_t min_bytes;
} types[] = {
	[BEE_RECORD_GAP] = { decode_gap, sizeof(struct bee_record) },
	[BEE_RECORD_LOST] = { decode_lost, sizeof(struct bee_lost_record) },
	[BEE_RECORD_RUNNING] = { decode_running, TASK_BYTES },
	[BEE_RECORD_SAMPLE] = { decode_sample, sizeof(struct bee_sample_record) },
	[BEE_RECORD_FORK] = { decode_fork, TASK_BYTES },
	[BEE_RECORD_EXEC] = { decode_exec, TASK_BYTES },
	[BEE_RECORD_RENAME] = { decode_rename, TASK_BYTES },
	[BEE_RECORD_EXIT] = { decode_exit, TASK_BYTES },
	[BEE_RECORD_MIGRATE] = { decode_migrate, TASK_BYTES + sizeof(uint64_t) },
	[BEE_RECORD_COUNTERS] = { decode_counters, sizeof(struct bee_counters_record) },
	[BEE_RECORD_SPAN_BEGIN] = { decode_span, DETAIL_BYTES },
	[BEE_RECORD_SPAN_END] = { decode_span, DETAIL_BYTES },
	[BEE_RECORD_IPI_SEND] = { decode_cpu_detail, DETAIL_BYTES },
	[BEE_RECORD_IDLE] = { decode_cpu_detail, DETAIL_BYTES },
	[BEE_RECORD_FREQUENCY] = { decode_cpu_detail, DETAIL_BYTES },
};

/* Any record but a switch or a waking. */
static bool decode_other(struct bee_ring_decoder *decoder, uint32_t cpu,
			 const struct bee_record *record)
{
	decoder->encoder->delivered += bee_is_from_hook(record);
	/* The others are a newer module's. */
	if (record->type == BEE_RECORD_PAD || record->type >= BEE_ARRAY_LEN(types))
		return true;
	return record->size_bytes >= types[record->type].min_bytes &&
	       types[record->type].decode(decoder, cpu, record);
}

/* The stack that follows @fixed_bytes of a switch or a waking; 0 if it makes no sense. */
static BEE_ALWAYS_INLINE uint32_t take_stack(struct bee_ring_decoder *decoder,
					     const struct bee_origin *origin,
					     const struct bee_record *header, size_t fixed_bytes)
{
	if (BEE_UNLIKELY(!origin->thread))
		return 0;
	if (BEE_LIKELY(header->size_bytes == fixed_bytes + sizeof(struct bee_stack)))
		return bee_module_stacks_recall(
			&decoder->stacks, origin,
			(const void *)((const uint8_t *)header + fixed_bytes));
	if (header->size_bytes < fixed_bytes)
		return 0;

	struct bee_stack_owner owner = bee_owner_at_switch(origin);

	owner.is_preempted = header->type == BEE_RECORD_SWITCH &&
			     header->detail <= BEE_STATE_RUNNABLE;
	return bee_module_stacks_write(&decoder->stacks, &owner, bytes_after(header, fixed_bytes));
}

/* These two are inlined with a constant @has_stack. */
static BEE_ALWAYS_INLINE bool decode_switch(struct bee_ring_decoder *decoder,
					    struct bee_encoder *encoder, uint32_t cpu,
					    const struct bee_task_record *record, bool has_stack)
{
	const struct bee_record *header = &record->header;
	struct bee_origin origin = bee_origin_of_tid(encoder, header->time_ns, cpu, record->tid);
	const struct bee_syscall *call = has_stack && header->number ? (const void *)(record + 1) :
								       NULL;
	uint32_t stack = has_stack ? take_stack(decoder, &origin, header,
						TASK_BYTES + (call ? sizeof(*call) : 0)) :
				     0;

	if (BEE_UNLIKELY((has_stack && !stack) || header->detail >= BEE_NR_THREAD_STATES))
		return false;
	bee_encode_switch_in_call(encoder, &origin, header->detail, stack, call, &record->task);
	encoder->delivered++;
	return true;
}

static BEE_ALWAYS_INLINE bool decode_waking(struct bee_ring_decoder *decoder,
					    struct bee_encoder *encoder, uint32_t cpu,
					    const struct bee_task_record *record, bool has_stack)
{
	const struct bee_record *header = &record->header;
	struct bee_origin origin = bee_origin_of_tid(encoder, header->time_ns, cpu, record->tid);
	uint32_t stack = has_stack ? take_stack(decoder, &origin, header, TASK_BYTES) : 0;

	if (BEE_UNLIKELY((has_stack && !stack) || header->detail >= BEE_NR_WAKE_CONTEXTS ||
			 header->number >= encoder->machine.nr_cpus))
		return false;
	bee_encode_waking(encoder, &origin, header->detail, stack, &record->task, header->number);
	encoder->delivered++;
	return true;
}

/* Nearly all records are switches and wakings, so those take no call through the table. */
static BEE_ALWAYS_INLINE bool decode(struct bee_ring_decoder *decoder, struct bee_encoder *encoder,
				     uint32_t cpu, const struct bee_record *header)
{
	const struct bee_task_record *record = (const void *)header;

	if (header->type == BEE_RECORD_SWITCH)
		return header->size_bytes == TASK_BYTES ?
			       decode_switch(decoder, encoder, cpu, record, false) :
			       header->size_bytes > TASK_BYTES &&
				       decode_switch(decoder, encoder, cpu, record, true);
	if (BEE_LIKELY(header->type == BEE_RECORD_WAKING))
		return header->size_bytes == TASK_BYTES ?
			       decode_waking(decoder, encoder, cpu, record, false) :
			       header->size_bytes > TASK_BYTES &&
				       decode_waking(decoder, encoder, cpu, record, true);
	return decode_other(decoder, cpu, header);
}

bool bee_decode_record(struct bee_ring_decoder *decoder, uint32_t cpu,
		       const struct bee_record *record)
{
	return decode(decoder, decoder->encoder, cpu, record);
}

static int fail_corrupt(struct bee_error *err, uint32_t cpu)
{
	return bee_fail(
		err, EPROTO,
		"the module sent a record that makes no sense, on CPU %u; the capture holds all that came before it",
		cpu);
}

static int drain(struct bee_queue *queue, uint64_t until_ns, struct bee_error *err)
{
	struct bee_ring *ring = BEE_CONTAINER_OF(queue, struct bee_ring, queue);
	struct bee_ring_decoder *decoder = ring->decoder;
	struct bee_encoder *encoder = decoder->encoder;
	const struct bee_record *record = ring->next;
	const uint8_t *end = bee_ring_run_end(ring);
	uint32_t cpu = ring->cpu;
	bool is_sound;
	int left = RECORDS_IN_RUN;

	while ((is_sound = decode(decoder, encoder, cpu, record))) {
		record = (const void *)((const uint8_t *)record + record->size_bytes);
		if (!--left || !bee_is_small_record(record, end) || record->time_ns >= until_ns)
			break;
	}
	bee_ring_consume_until(ring, record);
	ring->next = bee_ring_peek(ring);
	queue->next_ns = ring->next ? ring->next->time_ns : BEE_NEVER_NS;
	return !is_sound || ring->is_corrupt ? fail_corrupt(err, cpu) : RECORDS_IN_RUN - left;
}

int bee_ring_decoder_offer(struct bee_ring_decoder *decoder, struct bee_ring *ring,
			   struct bee_error *err)
{
	ring->decoder = decoder;
	ring->next = bee_ring_peek(ring);
	ring->queue =
		(struct bee_queue){ .next_ns = ring->next ? ring->next->time_ns : BEE_NEVER_NS,
				    .rank = BEE_RANK_KERNEL,
				    .drain = drain };
	return ring->is_corrupt ? fail_corrupt(err, ring->cpu) : 0;
}
