// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens segments, and encodes samples, side-band events and losses. */
#include "record/encode/encoder.h"

#include "record/config/features.h"
#include "record/encode/sched.h"

static struct bee_machine measure_machine(const struct bee_encoder_setup *setup)
{
	const struct bee_record_config *config = setup->config;
	const struct bee_host *host = setup->host;

	return (struct bee_machine){
		.nr_cpus = host->nr_cpus,
		.page_size = host->page_size,
		.start_ns = setup->start_ns,
		.start_boottime_ns = setup->start_ns + host->boottime_offset_ns,
		.start_realtime_ns = setup->start_ns + host->realtime_offset_ns,
		.recorded = bee_features_recorded(config->features) |
			    (config->scopes.is_on ? BEE_RECORDED_SCOPES : 0) |
			    (config->scopes.preloads_heap ? BEE_RECORDED_HEAP : 0),
		.sample_hz =
			config->samplers[0].event.flags & BEE_EVENT_BY_RATE ? config->sample_hz : 0,
		.stack_bytes = config->stack_bytes,
		.followed_pid = setup->followed_pid,
		.started_followed = config->command != NULL,
		.source = config->from,
	};
}

void bee_encoder_init(struct bee_encoder *encoder, const struct bee_encoder_setup *setup)
{
	*encoder = (struct bee_encoder){
		.config = setup->config,
		.host = setup->host,
		.writer = setup->writer,
		.machine = measure_machine(setup),
		.cpus = bee_alloc(setup->host->nr_cpus, sizeof(*encoder->cpus)),
		.watcher.min_wait_ns = UINT64_MAX,
		.trigger_from_ns = UINT64_MAX,
	};
	bee_tasks_init(&encoder->tasks, setup->files);
	bee_stacks_init(&encoder->stacks, setup->files, setup->host);
	encoder->waits.tasks = &encoder->tasks;
	encoder->waits.objects.writer = setup->writer;
	encoder->waits.objects.files = setup->files;
	encoder->stacks.defers_unwinding = setup->config->defers_unwinding;
}

void bee_encoder_free(struct bee_encoder *encoder)
{
	for (uint32_t cpu = 0; cpu < encoder->machine.nr_cpus; cpu++)
		bee_tasks_release(&encoder->tasks, encoder->cpus[cpu].current);
	free(encoder->cpus);
	bee_forget_requests(encoder, 0);
	bee_waits_free(&encoder->waits);
	bee_culprits_free(&encoder->culprits);
	bee_tasks_free(&encoder->tasks);
	bee_stacks_free(&encoder->stacks);
}

void bee_encoder_write_machine(const struct bee_encoder *encoder, struct bee_writer *writer)
{
	const struct bee_record_config *config = encoder->config;
	struct bee_machine machine = encoder->machine;
	struct bee_buf events = { 0 };

	machine.hostname = bee_writer_text(writer, encoder->host->hostname);
	machine.release = bee_writer_text(writer, encoder->host->release);
	machine.version = bee_writer_text(writer, encoder->host->version);
	machine.arch = bee_writer_text(writer, encoder->host->arch);
	machine.recorder = bee_writer_text(writer, "beeread " BEE_VERSION);
	bee_features_name_samplers(config, &events);
	machine.sample_event = bee_writer_bytes(writer, events.at, events.len);
	free(events.at);
	for (size_t i = 0; i < config->nr_counters; i++)
		machine.counters[i] = bee_writer_text(writer, config->counters[i].name);
	machine.lacking = bee_writer_text(writer, config->lacking);
	bee_writer_machine(writer, &machine);
}

static void write_loss(struct bee_encoder *encoder, const struct bee_loss_facts *loss,
		       uint64_t duration_ns)
{
	struct bee_event event = {
		.type = BEE_EVENT_LOST,
		.cpu = loss->cpu,
		.time_ns = loss->time_ns,
		.lost = { .kind = loss->kind, .count = loss->count, .duration_ns = duration_ns },
	};

	if (loss->kind == BEE_LOSS_SAMPLES && encoder->config->scopes.request_probes)
		bee_forget_requests(encoder, loss->time_ns);
	/* A ring that was there would have marked where the gap began. */
	event.lost.had_no_ring = loss->may_have_had_no_ring && !duration_ns;
	bee_writer_event(encoder->writer, &event);
}

static void write_gap(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu,
		      enum bee_loss kind)
{
	write_loss(encoder,
		   &(struct bee_loss_facts){ .time_ns = time_ns, .cpu = cpu, .kind = kind }, 0);
}

/* Every live thread, so that a segment shows even those that never run in it. */
static void write_thread(struct bee_encoder *encoder, struct bee_thread *thread, uint64_t time_ns)
{
	struct bee_wait *wait = &thread->wait;

	wait->stack = wait->is_known ? bee_writer_carry_stack(encoder->writer, wait->stack) : 0;
	if (thread->gone_ns || (wait->is_known && wait->state == BEE_THREAD_DEAD))
		return;

	struct bee_blocked_on on = bee_waits_recall(&encoder->waits, thread, time_ns);
	struct bee_event event = {
		.type = BEE_EVENT_WAITING,
		.time_ns = time_ns,
		.waiting = { .waiter = bee_thread_id(encoder, thread, time_ns),
			     .state = wait->state,
			     .stack = wait->stack,
			     .wait = on.id,
			     .holder = on.holder },
	};

	if (wait->since_ns > encoder->machine.start_ns && wait->since_ns < time_ns)
		event.waiting.waited_ns = time_ns - wait->since_ns;
	if (wait->is_known)
		bee_writer_event(encoder->writer, &event);
}

void bee_encoder_begin_segment(struct bee_encoder *encoder, uint64_t time_ns)
{
	bee_writer_begin_segment(encoder->writer, time_ns);
	encoder->segment = bee_writer_segment(encoder->writer);
	bee_encoder_write_machine(encoder, encoder->writer);
	bee_waits_forget_recent(&encoder->waits);
	for (uint32_t cpu = 0; cpu < encoder->machine.nr_cpus; cpu++) {
		bee_write_cpu(encoder, cpu, time_ns);
		for (enum bee_loss kind = 0; kind < BEE_NR_LOSSES; kind++)
			if (encoder->cpus[cpu].gap_start_ns[kind])
				write_gap(encoder, time_ns, cpu, kind);
	}
	bee_map_for_each(entry, &encoder->tasks.threads)
		write_thread(encoder, bee_map_pointer(entry->value), time_ns);
	bee_writer_end_opening(encoder->writer);
}

void bee_encoder_tend(struct bee_encoder *encoder, uint64_t handled_ns, uint64_t now_ns)
{
	if (bee_has_trigger(&encoder->config->windows))
		bee_check_stalls(encoder, handled_ns);
	bee_tasks_sweep(&encoder->tasks, handled_ns, now_ns, encoder->host->is_gone);
}

uint32_t bee_encode_stack(struct bee_encoder *encoder, const struct bee_origin *origin,
			  const struct bee_raw_stack *stack)
{
	return bee_stacks_write(&encoder->stacks, encoder->writer,
				bee_origin_process(encoder, origin), origin->thread,
				origin->time_ns, stack);
}

void bee_encode_sample(struct bee_encoder *encoder, const struct bee_origin *origin,
		       const struct bee_sample_facts *sample)
{
	encoder->samples++;
	bee_origin_process(encoder, origin)->sampled_ns = origin->time_ns;
	bee_encoder_write(encoder, origin,
			  &(struct bee_event){ .type = BEE_EVENT_SAMPLE,
					       .sample = { .stack = sample->stack,
							   .period = sample->period,
							   .sampler = sample->sampler,
							   .slowdown = sample->slowdown } });
}

void bee_encode_sideband(struct bee_encoder *encoder, const struct bee_sideband_event *event)
{
	struct bee_thread *changed = bee_sideband_event_apply(event, &encoder->tasks);

	if (event->type == BEE_SIDEBAND_FORK && event->pid == event->tid &&
	    encoder->host->disown_jit)
		encoder->host->disown_jit(encoder->tasks.files, &changed->process->space,
					  event->pid);
	bee_runtime_frames_follow(&encoder->stacks.runtime_frames, event);
	if (changed)
		bee_list_thread(encoder->writer, changed, event->time_ns);
	if (event->type == BEE_SIDEBAND_LOSS && event->loss.count)
		write_loss(encoder,
			   &(struct bee_loss_facts){ .time_ns = event->time_ns,
						     .cpu = event->loss.cpu,
						     .kind = BEE_LOSS_MAPPINGS,
						     .count = event->loss.count },
			   0);
}

void bee_encode_mapping(struct bee_encoder *encoder, uint64_t time_ns,
			const struct bee_mapping *mapping)
{
	struct bee_sideband_event event = {
		.type = BEE_SIDEBAND_MAP,
		.time_ns = time_ns,
		.pid = mapping->pid,
		.tid = mapping->tid,
		.map = { .start = mapping->start,
			 .end = mapping->end,
			 .file_offset = mapping->file_offset },
	};

	event.map.file = encoder->host->open_file(encoder->host, encoder->tasks.files, mapping);
	bee_encode_sideband(encoder, &event);
}

void bee_encode_gap(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu, enum bee_loss kind)
{
	struct bee_cpu *state = &encoder->cpus[cpu];

	state->gap_start_ns[kind] = time_ns;
	if (kind == BEE_LOSS_SCHED) {
		state->is_known = state->has_counts = false;
		bee_forget_waits(encoder);
	}
	write_gap(encoder, time_ns, cpu, kind);
}

void bee_encode_loss(struct bee_encoder *encoder, const struct bee_loss_facts *loss)
{
	uint64_t *start_ns = &encoder->cpus[loss->cpu].gap_start_ns[loss->kind];

	write_loss(encoder, loss,
		   *start_ns ? BEE_MAX(loss->time_ns, *start_ns + 1) - *start_ns : 0);
	encoder->lost += loss->count;
	*start_ns = 0;
	if (loss->kind == BEE_LOSS_SCHED)
		bee_forget_waits(encoder);
}

void bee_encode_unwatched(struct bee_encoder *encoder, uint64_t time_ns, enum bee_loss cause)
{
	write_loss(encoder,
		   &(struct bee_loss_facts){ .time_ns = time_ns, .kind = cause, .count = 1 }, 0);
}

void bee_encode_end(struct bee_encoder *encoder, uint64_t time_ns, uint64_t produced,
		    uint32_t overhead_ppm)
{
	bee_writer_event(encoder->writer,
			 &(struct bee_event){ .type = BEE_EVENT_END,
					      .time_ns = time_ns,
					      .end = { .produced = produced,
						       .delivered = encoder->delivered,
						       .overhead_ppm = overhead_ppm } });
}
