// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows who holds each CPU, and how the other threads stand. */
#include "record/encode/sched.h"

/* The switches are trusted over @tid, which changes in exec and is given up in exit. */
struct bee_thread *bee_find_unexpected_actor(struct bee_encoder *encoder, const struct bee_cpu *cpu,
					     uint32_t tid)
{
	struct bee_thread *thread = cpu->current;

	if (cpu->is_known && thread) {
		if (tid == thread->process->pid)
			bee_tasks_promote(&encoder->tasks, thread);
		return thread;
	}
	thread = bee_tasks_find(&encoder->tasks, tid);
	return thread ? thread : bee_tasks_thread(&encoder->tasks, tid, tid);
}

void bee_write_cpu(struct bee_encoder *encoder, uint32_t cpu, uint64_t time_ns)
{
	const struct bee_cpu *state = &encoder->cpus[cpu];
	struct bee_origin origin = bee_origin_of_thread(encoder, time_ns, cpu,
							state->is_known ? state->current : NULL);

	if (state->is_known)
		bee_encoder_write(encoder, &origin,
				  &(struct bee_event){ .type = BEE_EVENT_RUNNING });
	if (state->is_online)
		bee_encoder_write(encoder, &origin,
				  &(struct bee_event){ .type = BEE_EVENT_CPU,
						       .online.node = state->numa_node });
	if (state->frequency_khz)
		bee_encoder_write(
			encoder, &origin,
			&(struct bee_event){
				.type = BEE_EVENT_FREQUENCY,
				.power = { .target_cpu = cpu, .value = state->frequency_khz } });
}

static void take_up(struct bee_encoder *encoder, uint32_t cpu)
{
	struct bee_cpu *state = &encoder->cpus[cpu];
	struct bee_host *host = encoder->host;

	if (state->is_online)
		return;
	state->is_online = true;
	if (host->numa_node)
		state->numa_node = host->numa_node(host, cpu);
	if (host->frequency_khz && encoder->machine.recorded & BEE_RECORDED_FREQUENCY)
		state->frequency_khz = host->frequency_khz(host, cpu);
}

void bee_encode_online(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu)
{
	take_up(encoder, cpu);
	bee_write_cpu(encoder, cpu, time_ns);
}

void bee_encode_running(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu,
			const struct bee_task *task)
{
	struct bee_cpu *state = &encoder->cpus[cpu];

	/* A CPU that has been offline has new counters. */
	state->has_counts = false;
	bee_set_current(encoder, state, bee_tasks_see(&encoder->tasks, task));
	bee_encode_online(encoder, time_ns, cpu);
}

void bee_forget_waits(struct bee_encoder *encoder)
{
	encoder->nr_sched_losses++;
	bee_map_for_each(entry, &encoder->tasks.threads) {
		struct bee_thread *thread = bee_map_pointer(entry->value);

		thread->wait.is_known = thread->has_been_scheduled = false;
	}
	for (const struct bee_cpu *cpu = encoder->cpus;
	     cpu < encoder->cpus + encoder->machine.nr_cpus; cpu++)
		if (cpu->is_known && cpu->current)
			cpu->current->has_been_scheduled = true;
}

void bee_encode_migration(struct bee_encoder *encoder, const struct bee_origin *mover,
			  const struct bee_task *target, uint32_t from_cpu, uint32_t to_cpu)
{
	struct bee_thread *thread = bee_tasks_see(&encoder->tasks, target);
	uint32_t id = bee_thread_id(encoder, thread, mover->time_ns);

	if (thread)
		thread->wait.cpu = (uint8_t)to_cpu;
	bee_encoder_write(encoder, mover,
			  &(struct bee_event){ .type = BEE_EVENT_MIGRATE,
					       .migrate = { .target = id,
							    .from_cpu = from_cpu,
							    .to_cpu = to_cpu } });
}

void bee_encode_counters(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu,
			 const uint64_t totals[BEE_NR_COUNTERS])
{
	struct bee_cpu *state = &encoder->cpus[cpu];
	struct bee_event event = { .type = BEE_EVENT_COUNTERS, .cpu = cpu, .time_ns = time_ns };
	bool is_valid = state->has_counts && state->is_known;

	for (size_t i = 0; i < BEE_NR_COUNTERS; i++) {
		is_valid &= totals[i] >= state->counts[i];
		event.counters.counts[i] = totals[i] - state->counts[i];
		state->counts[i] = totals[i];
	}
	state->has_counts = true;
	if (is_valid) {
		event.thread = bee_thread_id(encoder, state->current, time_ns);
		bee_writer_event(encoder->writer, &event);
	}
}
