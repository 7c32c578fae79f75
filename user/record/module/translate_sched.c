// SPDX-License-Identifier: GPL-2.0-or-later
/* Who holds each CPU, and how the other threads stand. */
#include "record/encode/machine.h"
#include "record/module/translate.h"

#define SAME(a, b) ((int)(a) == (int)(b))
_Static_assert(SAME(BEE_STATE_IDLE + 1, BEE_NR_THREAD_STATES) &&
		       SAME(BEE_CONTEXT_HARDIRQ + 1, BEE_NR_WAKE_CONTEXTS) &&
		       SAME(BEE_MAX_COUNTERS, BEE_NR_COUNTERS),
	       "these go into the capture as the module numbers them");

/* The switches are trusted over @tid, which changes in exec and is given up in exit. */
struct bee_thread *bee_find_unexpected_actor(struct bee_translator *translator,
					     const struct bee_cpu *cpu, uint32_t tid)
{
	struct bee_thread *thread = cpu->current;

	if (cpu->is_known && thread) {
		if (tid == thread->process->pid)
			bee_tasks_promote(&translator->tasks, thread);
		return thread;
	}
	thread = bee_map_get_ptr(&translator->tasks.threads, tid);
	return thread ? thread : bee_tasks_thread(&translator->tasks, tid, tid);
}

static inline void set_current(struct bee_translator *translator, struct bee_cpu *cpu,
			       struct bee_thread *thread)
{
	struct bee_thread *previous = cpu->current;

	if (thread) {
		thread->references++;
		thread->wait.is_known = false;
		thread->has_been_scheduled = true;
	}
	cpu->current = thread;
	cpu->is_known = translator->machine.recorded & BEE_RECORDED_SCHED;
	if (BEE_LIKELY(previous && previous->references > 1))
		previous->references--;
	else
		bee_tasks_release(&translator->tasks, previous);
}

void bee_write_cpu(struct bee_translator *translator, uint32_t cpu, uint64_t time_ns)
{
	const struct bee_cpu *state = &translator->cpus[cpu];
	uint32_t thread = state->is_known ? bee_thread_id(translator, state->current, time_ns) : 0;

	if (state->is_known)
		bee_writer_event(translator->writer,
				 &(struct bee_event){ BEE_EVENT_RUNNING, cpu, thread, time_ns });
	if (state->is_online)
		bee_writer_event(translator->writer,
				 &(struct bee_event){ BEE_EVENT_CPU, cpu, thread, time_ns,
						      .online = { state->numa_node } });
	if (state->frequency_khz)
		bee_writer_event(translator->writer,
				 &(struct bee_event){ BEE_EVENT_FREQUENCY, cpu, thread, time_ns,
						      .power = { cpu, state->frequency_khz } });
}

bool bee_translate_running(struct bee_translator *translator, uint32_t cpu,
			   const struct bee_record *header)
{
	const struct bee_task_record *record = (const void *)header;
	struct bee_cpu *state = &translator->cpus[cpu];

	if (!state->is_online) {
		state->is_online = true;
		state->numa_node = bee_numa_node(cpu);
		if (translator->machine.recorded & BEE_RECORDED_FREQUENCY)
			state->frequency_khz = bee_cpu_frequency_khz(cpu);
	}
	/* A CPU that has been offline has new counters. */
	state->has_counts = false;
	set_current(translator, state, bee_tasks_see(&translator->tasks, &record->task));
	bee_write_cpu(translator, cpu, header->time_ns);
	return true;
}

void bee_forget_waits(struct bee_translator *translator)
{
	translator->nr_sched_losses++;
	bee_map_for_each(entry, &translator->tasks.threads) {
		struct bee_thread *thread = bee_map_pointer(entry->value);

		thread->wait.is_known = thread->has_been_scheduled = false;
	}
	for (const struct bee_cpu *cpu = translator->cpus;
	     cpu < translator->cpus + translator->machine.nr_cpus; cpu++)
		if (cpu->is_known && cpu->current)
			cpu->current->has_been_scheduled = true;
}

/* While it does, any thread may be running there unseen. */
static bool any_cpu_loses_switches(const struct bee_translator *translator)
{
	for (uint32_t cpu = 0; cpu < translator->machine.nr_cpus; cpu++)
		if (translator->cpus[cpu].gap_start_ns[BEE_CLASS_SCHED])
			return true;
	return false;
}

static void check_wait(struct bee_translator *translator, struct bee_thread *thread,
		       uint64_t time_ns)
{
	uint64_t waited_ns = time_ns - BEE_MAX(thread->wait.since_ns, translator->machine.start_ns);
	uint32_t flags = thread->process->details.flags;

	if (!thread->wait.is_known || thread->wait.state > BEE_THREAD_RUNNABLE ||
	    thread->wait.since_ns > time_ns ||
	    waited_ns <= translator->config->windows.trigger_ns ||
	    !(flags & BEE_PROCESS_FOLLOWED) || flags & BEE_PROCESS_RECORDER ||
	    any_cpu_loses_switches(translator))
		return;
	bee_writer_event(
		translator->writer,
		&(struct bee_event){
			BEE_EVENT_TRIGGER, .time_ns = time_ns,
			.trigger = { bee_thread_id(translator, thread, time_ns), waited_ns } });
	translator->trigger.tid = thread->tid;
	translator->trigger.since_ns = thread->wait.since_ns;
	translator->trigger.tripped_ns = time_ns;
	translator->trigger_from_ns = UINT64_MAX;
}

void bee_translator_check_waits(struct bee_translator *translator, uint64_t time_ns)
{
	for (struct bee_map_entry *entry = NULL;
	     time_ns >= translator->trigger_from_ns &&
	     (entry = bee_map_next(&translator->tasks.threads, entry));)
		check_wait(translator, bee_map_pointer(entry->value), time_ns);
}

/* False if there is one and it makes no sense. */
static inline bool take_stack(struct bee_translator *translator, uint32_t cpu,
			      const struct bee_record *header, const struct bee_thread *actor,
			      uint32_t *stack)
{
	if (BEE_LIKELY(header->size_bytes == sizeof(struct bee_task_record)))
		return true;
	if (actor)
		*stack = bee_stacks_write(&translator->stacks, translator->writer,
					  &(struct bee_stack_source){ actor->process,
								      header->time_ns, cpu, true },
					  bee_bytes_after(header, sizeof(struct bee_task_record)));
	return *stack != 0;
}

static BEE_ALWAYS_INLINE bool translate_switch(struct bee_translator *translator, uint32_t cpu,
					       const struct bee_record *header)
{
	const struct bee_task_record *record = (const void *)header;
	struct bee_thread *previous = bee_find_actor(translator, cpu, record->tid), *next;
	uint64_t time_ns = header->time_ns;
	struct bee_event event;

	event.type = BEE_EVENT_SWITCH;
	event.cpu = cpu;
	event.time_ns = time_ns;
	event.thread = bee_thread_id(translator, previous, time_ns);
	event.sched_switch.state = header->detail;
	event.sched_switch.stack = 0;
	if (header->detail >= BEE_NR_THREAD_STATES ||
	    !take_stack(translator, cpu, header, previous, &event.sched_switch.stack))
		return false;
	if (previous) {
		previous->wait = (struct bee_wait){ true, header->detail, event.sched_switch.stack,
						    time_ns };
		previous->has_been_scheduled = true;
	}
	next = bee_tasks_see(&translator->tasks, &record->task);
	if (BEE_UNLIKELY(time_ns >= translator->trigger_from_ns) && next)
		check_wait(translator, next, time_ns);
	event.sched_switch.next = bee_thread_id(translator, next, time_ns);
	set_current(translator, &translator->cpus[cpu], next);
	bee_writer_switch(translator->writer, &event);
	return true;
}

static BEE_ALWAYS_INLINE bool translate_waking(struct bee_translator *translator, uint32_t cpu,
					       const struct bee_record *header)
{
	const struct bee_task_record *record = (const void *)header;
	struct bee_thread *waker = bee_find_actor(translator, cpu, record->tid), *target;
	uint64_t time_ns = header->time_ns;
	struct bee_event event;

	event.type = BEE_EVENT_WAKING;
	event.cpu = cpu;
	event.time_ns = time_ns;
	event.thread = bee_thread_id(translator, waker, time_ns);
	event.waking.target_cpu = header->number;
	event.waking.context = header->detail;
	event.waking.stack = 0;
	if (header->detail >= BEE_NR_WAKE_CONTEXTS ||
	    header->number >= translator->machine.nr_cpus ||
	    !take_stack(translator, cpu, header, waker, &event.waking.stack))
		return false;
	target = bee_tasks_see(&translator->tasks, &record->task);
	/* One that is still on its CPU may not sleep at all. */
	if (target &&
	    (target->wait.is_known ? target->wait.state > BEE_THREAD_RUNNABLE :
				     translator->cpus[header->number].current != target)) {
		target->wait = (struct bee_wait){ true, BEE_THREAD_RUNNABLE, 0, time_ns };
		target->has_been_scheduled = true;
	}
	event.waking.target = bee_thread_id(translator, target, time_ns);
	bee_writer_waking(translator->writer, &event);
	return true;
}

static BEE_ALWAYS_INLINE bool translate(struct bee_translator *translator, uint32_t cpu,
					const struct bee_record *record)
{
	bool is_long_enough = record->size_bytes >= sizeof(struct bee_task_record);

	if (record->type == BEE_RECORD_SWITCH) {
		if (!is_long_enough || !translate_switch(translator, cpu, record))
			return false;
	} else if (record->type == BEE_RECORD_WAKING) {
		if (!is_long_enough || !translate_waking(translator, cpu, record))
			return false;
	} else {
		return bee_translate_other(translator, cpu, record);
	}
	translator->delivered++;
	return true;
}

bool bee_translate_record(struct bee_translator *translator, uint32_t cpu,
			  const struct bee_record *record)
{
	return translate(translator, cpu, record);
}

/* Nearly all records are switches and wakings, so the loop is here, where those can be inlined. */
bool bee_translate_ring(struct bee_translator *translator, struct bee_ring *ring, uint64_t until_ns,
			uint32_t limit)
{
	const struct bee_record *record;
	uint32_t cpu = ring->cpu;

	for (; limit && (record = bee_ring_peek(ring)) && record->time_ns < until_ns; limit--) {
		if (!translate(translator, cpu, record))
			return false;
		bee_ring_consume(ring, record);
	}
	return true;
}

bool bee_translate_migrate(struct bee_translator *translator, uint32_t cpu,
			   const struct bee_record *header)
{
	const struct bee_task_record *record = (const void *)header;
	uint64_t from_cpu = *(const uint64_t *)(record + 1), time_ns = header->time_ns;
	uint32_t mover =
		bee_thread_id(translator, bee_find_actor(translator, cpu, record->tid), time_ns);
	uint32_t target = bee_thread_id(translator,
					bee_tasks_see(&translator->tasks, &record->task), time_ns);

	if (BEE_MAX(from_cpu, header->number) >= translator->machine.nr_cpus)
		return false;
	bee_writer_event(
		translator->writer,
		&(struct bee_event){ BEE_EVENT_MIGRATE, cpu, mover, time_ns,
				     .migrate = { target, (uint32_t)from_cpu, header->number } });
	return true;
}

bool bee_translate_counters(struct bee_translator *translator, uint32_t cpu,
			    const struct bee_record *header)
{
	const struct bee_counters_record *record = (const void *)header;
	struct bee_cpu *state = &translator->cpus[cpu];
	struct bee_event event = { BEE_EVENT_COUNTERS, cpu, .time_ns = header->time_ns };
	bool is_valid = state->has_counts && state->is_known;

	for (size_t i = 0; i < BEE_MAX_COUNTERS; i++) {
		is_valid &= record->counts[i] >= state->counts[i];
		event.counters.counts[i] = record->counts[i] - state->counts[i];
		state->counts[i] = record->counts[i];
	}
	state->has_counts = true;
	if (is_valid) {
		event.thread = bee_thread_id(translator, state->current, header->time_ns);
		bee_writer_event(translator->writer, &event);
	}
	return true;
}
