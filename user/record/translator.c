// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/translator.h"

#include "record/listing.h"
#include "record/machine.h"

#define SAME(a, b) ((int)(a) == (int)(b))
_Static_assert(SAME(BEE_STATE_IDLE + 1, BEE_NR_THREAD_STATES) &&
		       SAME(BEE_CONTEXT_HARDIRQ + 1, BEE_NR_WAKE_CONTEXTS),
	       "states and contexts go into the capture as the module numbers them");

static const enum bee_loss loss_by_class[BEE_NR_CLASSES] = {
	[BEE_CLASS_SAMPLES] = BEE_LOSS_SAMPLES,
	[BEE_CLASS_SCHED] = BEE_LOSS_SCHED,
	[BEE_CLASS_TASKS] = BEE_LOSS_TASKS,
	[BEE_CLASS_DETAIL] = BEE_LOSS_DETAIL,
};

void bee_translator_init(struct bee_translator *translator, struct bee_files *files,
			 const struct bee_info *info)
{
	*translator =
		(struct bee_translator){ .tasks.files = files, .machine.nr_cpus = info->nr_cpus };
	translator->cpus = bee_alloc(info->nr_cpus, sizeof(*translator->cpus));
	bee_stacks_init(&translator->stacks, files, info->address_mask);
}

void bee_translator_free(struct bee_translator *translator)
{
	for (uint32_t cpu = 0; cpu < translator->machine.nr_cpus; cpu++)
		bee_tasks_release(&translator->tasks, translator->cpus[cpu].current);
	free(translator->cpus);
	bee_tasks_free(&translator->tasks);
	bee_stacks_free(&translator->stacks);
}

static inline uint32_t thread_id(struct bee_translator *translator, struct bee_thread *thread,
				 uint64_t time_ns)
{
	if (!thread)
		return 0;
	return thread->listing.segment == translator->segment ?
		       thread->listing.id :
		       bee_list_thread(translator->writer, thread, time_ns);
}

static void write_running(struct bee_translator *translator, uint32_t cpu, uint64_t time_ns)
{
	uint32_t thread = thread_id(translator, translator->cpus[cpu].current, time_ns);

	if (translator->cpus[cpu].is_known)
		bee_writer_event(translator->writer,
				 &(struct bee_event){ BEE_EVENT_RUNNING, cpu, thread, time_ns });
}

static void write_loss(struct bee_translator *translator, uint32_t cpu, uint64_t time_ns,
		       enum bee_loss kind, uint64_t count, uint64_t duration_ns)
{
	bee_writer_event(translator->writer,
			 &(struct bee_event){ BEE_EVENT_LOST, cpu, 0, time_ns,
					      .lost = { kind, count, duration_ns } });
}

void bee_translator_begin_segment(struct bee_translator *translator, uint64_t time_ns)
{
	bee_writer_begin_segment(translator->writer, time_ns);
	translator->segment = bee_writer_segment(translator->writer);
	bee_machine_write(translator->writer, translator->machine);
	for (uint32_t cpu = 0; cpu < translator->machine.nr_cpus; cpu++)
		write_running(translator, cpu, time_ns);
}

void bee_translate_note(struct bee_translator *translator, const struct bee_note *note)
{
	struct bee_thread *changed = bee_note_apply(note, &translator->tasks);

	if (changed)
		bee_list_thread(translator->writer, changed, note->time_ns);
	if (note->type == BEE_NOTE_LOSS)
		write_loss(translator, note->loss.cpu, note->time_ns, BEE_LOSS_MAPPINGS,
			   note->loss.count, 0);
}

static inline void set_current(struct bee_translator *translator, struct bee_cpu *cpu,
			       struct bee_thread *thread)
{
	struct bee_thread *previous = cpu->current;

	if (thread)
		thread->references++;
	cpu->current = thread;
	cpu->is_known = translator->machine.recorded & BEE_RECORDED_SCHED;
	if (previous && previous->references > 1)
		previous->references--;
	else
		bee_tasks_release(&translator->tasks, previous);
}

/* The switches are trusted over @tid, which changes in exec and is given up in exit. */
static struct bee_thread *find_actor(struct bee_translator *translator, const struct bee_cpu *cpu,
				     uint32_t tid)
{
	struct bee_thread *thread = cpu->current;

	if (cpu->is_known && thread && tid) {
		if (tid != thread->tid && tid == thread->process->pid)
			bee_tasks_promote(&translator->tasks, thread);
		return thread;
	}
	if (!tid)
		return NULL;
	thread = bee_map_get_ptr(&translator->tasks.threads, tid);
	return thread ? thread : bee_tasks_thread(&translator->tasks, tid, tid);
}

/* The event of @record, with the thread that caused it. */
static inline struct bee_event begin_event(struct bee_translator *translator, uint32_t cpu,
					   const struct bee_task_record *record,
					   enum bee_event_type type)
{
	struct bee_thread *actor = find_actor(translator, &translator->cpus[cpu], record->tid);
	uint64_t time_ns = record->header.time_ns;

	return (struct bee_event){ type, cpu, thread_id(translator, actor, time_ns), time_ns };
}

static struct bee_cursor bytes_after(const struct bee_record *record, size_t fixed_bytes)
{
	return bee_cursor((const uint8_t *)record + fixed_bytes, record->size_bytes - fixed_bytes);
}

static bool translate_sample(struct bee_translator *translator, uint32_t cpu,
			     const struct bee_sample_record *record)
{
	struct bee_thread *thread = bee_tasks_see(&translator->tasks, &record->task);
	uint64_t time_ns = record->header.time_ns;
	struct bee_event event = { BEE_EVENT_SAMPLE, cpu, thread_id(translator, thread, time_ns),
				   time_ns, .sample.period = record->period };

	if (thread) {
		event.sample.stack =
			bee_stacks_write(&translator->stacks, translator->writer, thread->process,
					 bytes_after(&record->header, sizeof(*record)));
		if (!event.sample.stack)
			return false;
	}
	translator->samples++;
	bee_writer_event(translator->writer, &event);
	return true;
}

static bool translate_switch(struct bee_translator *translator, uint32_t cpu,
			     const struct bee_task_record *record)
{
	struct bee_event event = begin_event(translator, cpu, record, BEE_EVENT_SWITCH);
	struct bee_thread *next = bee_tasks_see(&translator->tasks, &record->task);

	if (record->header.detail >= BEE_NR_THREAD_STATES)
		return false;
	event.sched_switch.next = thread_id(translator, next, event.time_ns);
	event.sched_switch.state = record->header.detail;
	set_current(translator, &translator->cpus[cpu], next);
	bee_writer_event(translator->writer, &event);
	return true;
}

static bool translate_waking(struct bee_translator *translator, uint32_t cpu,
			     const struct bee_task_record *record)
{
	struct bee_event event = begin_event(translator, cpu, record, BEE_EVENT_WAKING);
	struct bee_thread *target = bee_tasks_see(&translator->tasks, &record->task);

	if (record->header.detail >= BEE_NR_WAKE_CONTEXTS ||
	    record->header.number >= translator->machine.nr_cpus)
		return false;
	event.waking.target = thread_id(translator, target, event.time_ns);
	event.waking.target_cpu = record->header.number;
	event.waking.context = record->header.detail;
	bee_writer_event(translator->writer, &event);
	return true;
}

static void translate_fork(struct bee_translator *translator, uint32_t cpu,
			   const struct bee_task_record *record)
{
	struct bee_event event = begin_event(translator, cpu, record, BEE_EVENT_FORK);
	struct bee_thread *child = bee_map_get_ptr(&translator->tasks.threads, record->task.tid);

	if (!child || !child->awaits_fork)
		bee_tasks_birth(&translator->tasks, record->task.pid, record->task.tid);
	child = bee_tasks_update(&translator->tasks, &record->task);
	child->awaits_fork = false;
	event.fork.child = thread_id(translator, child, event.time_ns);
	bee_writer_event(translator->writer, &event);
}

static bool translate_lifecycle(struct bee_translator *translator, uint32_t cpu,
				const struct bee_task_record *record)
{
	const struct bee_record *header = &record->header;
	struct bee_cursor rest = bytes_after(header, sizeof(*record));

	if (!record->task.tid)
		return true;
	if (header->type == BEE_RECORD_FORK) {
		translate_fork(translator, cpu, record);
		return true;
	}
	find_actor(translator, &translator->cpus[cpu],
		   header->type == BEE_RECORD_EXEC ? record->task.tid : record->tid);

	struct bee_thread *thread = bee_tasks_update(&translator->tasks, &record->task);

	if (header->type == BEE_RECORD_EXEC) {
		const char *arguments = bee_take_bytes(&rest, header->number);

		if (!arguments)
			return false;
		bee_details_set_arguments(&thread->process->details, arguments, header->number);
		thread->process->listing.segment = 0;
	}
	thread->may_be_gone |= header->type == BEE_RECORD_EXIT;

	struct bee_event event = {
		header->type == BEE_RECORD_EXEC ? BEE_EVENT_EXEC : BEE_EVENT_EXIT, cpu,
		bee_list_thread(translator->writer, thread, header->time_ns), header->time_ns
	};

	if (header->type != BEE_RECORD_RENAME)
		bee_writer_event(translator->writer, &event);
	return true;
}

static bool translate_gap(struct bee_translator *translator, uint32_t cpu,
			  const struct bee_record *record)
{
	if (record->detail >= BEE_NR_CLASSES)
		return false;
	translator->cpus[cpu].gap_start_ns[record->detail] = record->time_ns;
	if (record->detail == BEE_CLASS_SCHED)
		translator->cpus[cpu].is_known = false;
	write_loss(translator, cpu, record->time_ns, loss_by_class[record->detail], 0, 0);
	return true;
}

static void translate_lost(struct bee_translator *translator, uint32_t cpu,
			   const struct bee_lost_record *record)
{
	uint64_t time_ns = record->header.time_ns;

	for (size_t class = 0; class < BEE_NR_CLASSES; class ++) {
		uint64_t *start_ns = &translator->cpus[cpu].gap_start_ns[class];

		if (!record->counts[class])
			continue;
		write_loss(translator, cpu, time_ns, loss_by_class[class], record->counts[class],
			   *start_ns ? time_ns - *start_ns : 0);
		translator->lost += record->counts[class];
		*start_ns = 0;
	}
}

static void translate_running(struct bee_translator *translator, uint32_t cpu,
			      const struct bee_task_record *record)
{
	set_current(translator, &translator->cpus[cpu],
		    bee_tasks_see(&translator->tasks, &record->task));
	write_running(translator, cpu, record->header.time_ns);
}

bool bee_translate_record(struct bee_translator *translator, uint32_t cpu,
			  const struct bee_record *record)
{
	bool holds_task = record->size_bytes >= sizeof(struct bee_task_record);
	const void *body = record;

	switch (record->type) {
	case BEE_RECORD_GAP:
		return translate_gap(translator, cpu, record);
	case BEE_RECORD_LOST:
		if (record->size_bytes < sizeof(struct bee_lost_record))
			return false;
		translate_lost(translator, cpu, body);
		return true;
	case BEE_RECORD_RUNNING:
		if (holds_task)
			translate_running(translator, cpu, body);
		return holds_task;
	}
	translator->delivered++;
	switch (record->type) {
	case BEE_RECORD_SWITCH:
		return holds_task && translate_switch(translator, cpu, body);
	case BEE_RECORD_WAKING:
		return holds_task && translate_waking(translator, cpu, body);
	case BEE_RECORD_SAMPLE:
		return record->size_bytes >= sizeof(struct bee_sample_record) &&
		       translate_sample(translator, cpu, body);
	case BEE_RECORD_FORK:
	case BEE_RECORD_EXEC:
	case BEE_RECORD_RENAME:
	case BEE_RECORD_EXIT:
		return holds_task && translate_lifecycle(translator, cpu, body);
	default: /* from a newer module */
		return true;
	}
}
