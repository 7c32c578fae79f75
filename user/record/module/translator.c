// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/module/translator.h"

#include "record/encode/machine.h"
#include "process/opener.h"
#include "record/module/translate.h"
#include "record/module/unsampled.h"

static const enum bee_loss loss_by_class[BEE_NR_CLASSES] = {
	[BEE_CLASS_SAMPLES] = BEE_LOSS_SAMPLES,
	[BEE_CLASS_SCHED] = BEE_LOSS_SCHED,
	[BEE_CLASS_TASKS] = BEE_LOSS_TASKS,
	[BEE_CLASS_DETAIL] = BEE_LOSS_DETAIL,
};

void bee_translator_init(struct bee_translator *translator, const struct bee_record_config *config,
			 struct bee_files *files, const struct bee_info *info)
{
	*translator = (struct bee_translator){ config, .tasks.files = files,
					       .machine.nr_cpus = info->nr_cpus,
					       .trigger_from_ns = UINT64_MAX };
	translator->cpus = bee_alloc(info->nr_cpus, sizeof(*translator->cpus));
	for (uint32_t cpu = 0; cpu < info->nr_cpus; cpu++)
		translator->cpus[cpu].may_have_had_no_ring = true;
	bee_stacks_init(&translator->stacks, files, info->address_mask);
	translator->stacks.defers_unwinding = config->defers_unwinding;
}

void bee_translator_free(struct bee_translator *translator)
{
	for (uint32_t cpu = 0; cpu < translator->machine.nr_cpus; cpu++)
		bee_tasks_release(&translator->tasks, translator->cpus[cpu].current);
	free(translator->cpus);
	bee_tasks_free(&translator->tasks);
	bee_stacks_free(&translator->stacks);
}

static void write_loss(struct bee_translator *translator, uint32_t cpu, uint64_t time_ns,
		       enum bee_loss kind, uint64_t count, uint64_t duration_ns)
{
	struct bee_event event = {
		.type = BEE_EVENT_LOST,
		.cpu = cpu,
		.time_ns = time_ns,
		.lost = { .kind = kind, .count = count, .duration_ns = duration_ns },
	};

	/* A ring that was there would have marked where the gap began. */
	event.lost.had_no_ring = translator->cpus[cpu].may_have_had_no_ring && count &&
				 !duration_ns && kind != BEE_LOSS_MAPPINGS;
	bee_writer_event(translator->writer, &event);
}

/* Every live thread, so that a segment shows even those that never run in it. */
static void write_thread(struct bee_translator *translator, struct bee_thread *thread,
			 uint64_t time_ns)
{
	struct bee_wait *wait = &thread->wait;

	wait->stack = wait->is_known ? bee_writer_carry_stack(translator->writer, wait->stack) : 0;
	if (thread->gone_ns || (wait->is_known && wait->state == BEE_THREAD_DEAD))
		return;

	struct bee_event event = { BEE_EVENT_WAITING, .time_ns = time_ns,
				   .waiting = { bee_thread_id(translator, thread, time_ns),
						wait->state, wait->stack } };

	if (wait->since_ns > translator->machine.start_ns && wait->since_ns < time_ns)
		event.waiting.waited_ns = time_ns - wait->since_ns;
	if (wait->is_known)
		bee_writer_event(translator->writer, &event);
}

void bee_translator_begin_segment(struct bee_translator *translator, uint64_t time_ns)
{
	bee_writer_begin_segment(translator->writer, time_ns);
	translator->segment = bee_writer_segment(translator->writer);
	bee_machine_write(translator->writer, translator->machine, translator->config);
	for (uint32_t cpu = 0; cpu < translator->machine.nr_cpus; cpu++) {
		bee_write_cpu(translator, cpu, time_ns);
		for (size_t class = 0; class < BEE_NR_CLASSES; class ++)
			if (translator->cpus[cpu].gap_start_ns[class])
				write_loss(translator, cpu, time_ns, loss_by_class[class], 0, 0);
	}
	bee_map_for_each(entry, &translator->tasks.threads)
		write_thread(translator, bee_map_pointer(entry->value), time_ns);
	bee_writer_end_opening(translator->writer);
}

void bee_translate_unwatched(struct bee_translator *translator, enum bee_loss cause,
			     uint64_t time_ns)
{
	write_loss(translator, 0, time_ns, cause, 1, 0);
}

/* A brief program may come and go between two looks at where the followed threads may run. */
static void check_for_stray(struct bee_translator *translator, uint32_t cpu,
			    const struct bee_task_record *record)
{
	uint64_t time_ns = record->header.time_ns;

	if (!translator->isolation || !(record->task.flags & BEE_TASK_FOLLOWED) ||
	    !bee_isolation_saw_followed(translator->isolation, cpu, time_ns))
		return;
	bee_translate_unwatched(translator, BEE_LOSS_ISOLATED, time_ns);
	/* The side-band has missed its new mappings. */
	if (record->header.type == BEE_RECORD_EXEC)
		bee_sideband_event_apply(&(struct bee_sideband_event){ .type = BEE_SIDEBAND_LOSS },
					 &translator->tasks);
}

void bee_translate_sideband(struct bee_translator *translator,
			    const struct bee_sideband_event *event)
{
	bee_check_sampler_before(translator, event);

	struct bee_thread *changed = bee_sideband_event_apply(event, &translator->tasks);

	if (event->type == BEE_SIDEBAND_FORK && event->pid == event->tid)
		bee_disown_jit(translator->tasks.files, &changed->process->space, event->pid);
	if (changed)
		bee_list_thread(translator->writer, changed, event->time_ns);
	if (event->type == BEE_SIDEBAND_LOSS && event->loss.count)
		write_loss(translator, event->loss.cpu, event->time_ns, BEE_LOSS_MAPPINGS,
			   event->loss.count, 0);
}

static bool translate_request(struct bee_translator *translator, const struct bee_event *hit,
			      struct bee_cursor raw)
{
	const struct bee_record_config *config = translator->config;
	const struct bee_named_event *sampler = &config->samplers[hit->sample.sampler];
	struct bee_event event = { BEE_EVENT_REQUEST, .time_ns = hit->time_ns,
				   .mark = { hit->thread, .kind = sampler->request.phase } };

	bee_take_bytes(&raw, sampler->request.id_offset);
	event.mark.id = bee_take_le(&raw, sampler->request.id_bytes);
	if (event.mark.kind == BEE_PHASE_BEGIN)
		event.mark.name = bee_writer_text(translator->writer, config->scopes.request_kind);
	bee_writer_event(translator->writer, &event);
	return !raw.failed;
}

static bool translate_sample(struct bee_translator *translator, uint32_t cpu,
			     const struct bee_record *header)
{
	const struct bee_sample_record *record = (const void *)header;
	struct bee_thread *thread = bee_tasks_see(&translator->tasks, &record->task);
	struct bee_cursor rest = bee_bytes_after(header, sizeof(*record));
	struct bee_event event = {
		BEE_EVENT_SAMPLE, cpu, bee_thread_id(translator, thread, header->time_ns),
		header->time_ns, .sample = { 0, record->period, header->detail, record->slowdown }
	};

	if (header->detail >= translator->config->nr_samplers ||
	    record->slowdown > BEE_MAX_SLOWDOWN ||
	    !bee_take_bytes(&rest, (header->number + 7U) & ~7U))
		return false;
	if (translator->config->samplers[header->detail].request.is_marked)
		return translate_request(translator, &event,
					 bee_cursor(record + 1, header->number));
	/* Unwinding our own start, to no purpose, would only draw it out. */
	if (!translator->has_started && thread &&
	    thread->process->details.flags & BEE_PROCESS_RECORDER)
		return true;
	if (thread || bee_cursor_left(&rest)) {
		struct bee_stack_source source = {
			.process = thread ? thread->process : &translator->idle_process,
			.time_ns = header->time_ns,
			.cpu = cpu,
		};

		event.sample.stack =
			bee_stacks_write(&translator->stacks, translator->writer, &source, rest);
		if (!event.sample.stack)
			return false;
	}
	translator->samples++;
	bee_writer_event(translator->writer, &event);
	return true;
}

static bool translate_gap(struct bee_translator *translator, uint32_t cpu,
			  const struct bee_record *header)
{
	struct bee_cpu *state = &translator->cpus[cpu];

	if (header->detail >= BEE_NR_CLASSES)
		return false;
	state->gap_start_ns[header->detail] = header->time_ns;
	if (header->detail == BEE_CLASS_SCHED) {
		state->is_known = state->has_counts = false;
		bee_forget_waits(translator);
	}
	write_loss(translator, cpu, header->time_ns, loss_by_class[header->detail], 0, 0);
	return true;
}

static bool translate_lost(struct bee_translator *translator, uint32_t cpu,
			   const struct bee_record *header)
{
	const struct bee_lost_record *record = (const void *)header;

	for (size_t class = 0; class < BEE_NR_CLASSES; class ++) {
		uint64_t *start_ns = &translator->cpus[cpu].gap_start_ns[class];

		if (!record->counts[class])
			continue;
		write_loss(translator, cpu, header->time_ns, loss_by_class[class],
			   record->counts[class],
			   *start_ns ? BEE_MAX(header->time_ns, *start_ns + 1) - *start_ns : 0);
		translator->lost += record->counts[class];
		*start_ns = 0;
	}
	translator->cpus[cpu].may_have_had_no_ring = false;
	if (record->counts[BEE_CLASS_SCHED])
		bee_forget_waits(translator);
	return true;
}

#define TASK_BYTES sizeof(struct bee_task_record)
#define DETAIL_BYTES offsetof(struct bee_detail_record, function)

static const struct {
	bee_translate_fn *translate;
	size_t min_bytes;
} parts[] = {
	[BEE_RECORD_GAP] = { translate_gap, sizeof(struct bee_record) },
	[BEE_RECORD_LOST] = { translate_lost, sizeof(struct bee_lost_record) },
	[BEE_RECORD_RUNNING] = { bee_translate_running, TASK_BYTES },
	[BEE_RECORD_SAMPLE] = { translate_sample, sizeof(struct bee_sample_record) },
	[BEE_RECORD_FORK] = { bee_translate_fork, TASK_BYTES },
	[BEE_RECORD_EXEC] = { bee_translate_exec, TASK_BYTES },
	[BEE_RECORD_RENAME] = { bee_translate_rename, TASK_BYTES },
	[BEE_RECORD_EXIT] = { bee_translate_exit, TASK_BYTES },
	[BEE_RECORD_MIGRATE] = { bee_translate_migrate, TASK_BYTES + sizeof(uint64_t) },
	[BEE_RECORD_COUNTERS] = { bee_translate_counters, sizeof(struct bee_counters_record) },
	[BEE_RECORD_SPAN_BEGIN] = { bee_translate_span, DETAIL_BYTES },
	[BEE_RECORD_SPAN_END] = { bee_translate_span, DETAIL_BYTES },
	[BEE_RECORD_IPI_SEND] = { bee_translate_ipi, DETAIL_BYTES },
	[BEE_RECORD_IDLE] = { bee_translate_power, DETAIL_BYTES },
	[BEE_RECORD_FREQUENCY] = { bee_translate_power, DETAIL_BYTES },
};

bool bee_translate_other(struct bee_translator *translator, uint32_t cpu,
			 const struct bee_record *record)
{
	translator->delivered += bee_is_from_hook(record);
	/* The others are a newer module's. */
	if (record->type == BEE_RECORD_PAD || record->type >= BEE_ARRAY_LEN(parts))
		return true;
	if (record->size_bytes < parts[record->type].min_bytes)
		return false;
	if (record->type == BEE_RECORD_RUNNING && !translator->has_started)
		translator->cpus[cpu].may_have_had_no_ring = false;
	if (record->type == BEE_RECORD_EXEC || record->type == BEE_RECORD_EXIT)
		check_for_stray(translator, cpu, (const void *)record);
	return parts[record->type].translate(translator, cpu, record);
}

bool bee_translate_first(struct bee_translator *translator, struct bee_merge *merge,
			 uint64_t until_ns)
{
	if (!bee_translate_ring(translator, bee_merge_peek(merge)->ring,
				BEE_MIN(until_ns, bee_merge_lead_until_ns(merge)),
				BEE_SEGMENT_CHECK_INTERVAL -
					translator->delivered % BEE_SEGMENT_CHECK_INTERVAL))
		return false;
	bee_merge_reorder(merge);
	return true;
}
