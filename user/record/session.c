// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/session.h"

#include <errno.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/proxy.h"
#include "record/module/footprint.h"
#include "record/encode/machine.h"
#include "process/procfs.h"
#include "record/module/sleeper.h"

/* For a store on one CPU to be seen on another, and for the clock's small steps back. */
#define MARGIN_NS BEE_NS_PER_MS
/* With the wait between drains, this flushes at least once a second. */
#define FLUSH_EVERY_NS (750 * BEE_NS_PER_MS)
/* For a file that does not answer. The rings hold more than this, or say that they fill. */
#define PATIENCE_MS 1000
#define TEND_EVERY_NS (100 * BEE_NS_PER_MS)
#define SLEEPERS_BETWEEN_DRAINS 32
#define MAX_SLEEPER_PASSES 3

/* 0, unless we are in a time namespace. */
static uint64_t clock_offset_ns(uint64_t before_ns, uint64_t module_ns)
{
	uint64_t after_ns = bee_clock_ns(CLOCK_MONOTONIC);

	if (module_ns + MARGIN_NS >= before_ns && module_ns <= after_ns + MARGIN_NS)
		return 0;
	return module_ns - after_ns;
}

uint64_t bee_session_now_ns(const struct bee_session *session)
{
	return bee_clock_ns(CLOCK_MONOTONIC) + session->clock_offset_ns;
}

static int begin_segment(struct bee_session *session, uint64_t time_ns, struct bee_error *err)
{
	struct bee_writer *writer = session->translator.writer;
	int fd;

	if (session->store) {
		/* The store may let go of the file that the writer still has bytes for. */
		if (bee_writer_flush(writer, time_ns, err) < 0 ||
		    (fd = bee_segment_store_add(session->store, time_ns, err)) < 0)
			return -1;
		bee_writer_redirect(writer, fd);
	}
	bee_retirement_note_frames(&session->retirement, writer);
	bee_translator_begin_segment(&session->translator, time_ns);
	return 0;
}

int bee_session_cut(struct bee_session *session, struct bee_error *err)
{
	return begin_segment(session, session->handled_ns, err);
}

static int fail_corrupt(struct bee_error *err, uint32_t cpu)
{
	return bee_fail(
		err, EPROTO,
		"the module sent a record that makes no sense, on CPU %u; the capture holds all that came before it",
		cpu);
}

static inline int handle_marks(struct bee_session *session, uint64_t until_ns,
			       struct bee_error *err)
{
	struct bee_collector *collector = &session->scopes.collector;

	while (bee_collector_next_ns(collector) < until_ns) {
		if (bee_writer_is_full(collector->writer) &&
		    begin_segment(session, bee_collector_next_ns(collector), err) < 0)
			return -1;
		bee_collector_write_some(collector, until_ns);
	}
	return 0;
}

static int handle_records(struct bee_session *session, uint64_t until_ns, struct bee_error *err)
{
	struct bee_translator *translator = &session->translator;
	const struct bee_collector *collector = &session->scopes.collector;
	const struct bee_merge_entry *next;

	while ((next = bee_merge_peek(&session->merge)) && next->time_ns < until_ns) {
		if (handle_marks(session, next->time_ns, err) < 0)
			return -1;
		if (translator->delivered % BEE_SEGMENT_CHECK_INTERVAL == 0 &&
		    bee_writer_is_full(translator->writer) &&
		    begin_segment(session, next->time_ns, err) < 0)
			return -1;

		/* A mark at the very time of a record comes after it. */
		uint64_t mark_ns = BEE_MIN(bee_collector_next_ns(collector), until_ns - 1);

		if (!bee_translate_first(translator, &session->merge, mark_ns + 1))
			return fail_corrupt(err, next->ring->cpu);
	}
	return handle_marks(session, until_ns, err);
}

static void handle_sideband(struct bee_session *session, const struct bee_sideband_event *event)
{
	struct bee_tasks *tasks = &session->translator.tasks;
	bool covers_text = bee_covered_text_add(&session->covered_text, tasks, event);

	bee_translate_sideband(&session->translator, event);
	if (covers_text)
		bee_covered_text_restore(&session->covered_text, tasks);
	if (event->type == BEE_SIDEBAND_EXIT)
		bee_unmapping_note_exit(&session->unmapping, event->pid);
}

static int handle_until(struct bee_session *session, uint64_t until_ns, struct bee_error *err)
{
	struct bee_sideband_events *events = &session->events;
	size_t done = 0;
	int result = 0;

	session->translator.stacks.kernel.modules_are_checked = false;
	while (result == 0 && done < events->len && events->at[done].time_ns < until_ns) {
		result = handle_records(session, events->at[done].time_ns, err);
		handle_sideband(session, &events->at[done++]);
	}
	events->len -= done;
	if (done)
		memmove(events->at, events->at + done, events->len * sizeof(*events->at));
	if (result < 0 || handle_records(session, until_ns, err) < 0)
		return -1;
	for (size_t i = 0; i < session->device.nr_rings; i++)
		if (session->device.rings[i].is_corrupt)
			return fail_corrupt(err, session->device.rings[i].cpu);
	session->handled_ns = BEE_MAX(session->handled_ns, until_ns);
	return 0;
}

/* The time is taken first: whatever happened before it is then in the events or the rings. */
static int look(struct bee_session *session, enum bee_loss why_unwatched, struct bee_error *err,
		bool *is_settled)
{
	struct bee_status earlier = session->status;

	if (bee_device_status(&session->device, err, &session->status) < 0)
		return -1;
	if (session->status.unserved_cpus > earlier.unserved_cpus)
		bee_warn(
			"a CPU has come online that the module has no memory or counter for, and is not being recorded; lower --ring-size");
	if (session->status.hotplugs != earlier.hotplugs ||
	    session->status.unserved_cpus > earlier.unserved_cpus)
		bee_translate_unwatched(&session->translator, why_unwatched, session->handled_ns);
	if (session->status.hotplugs != earlier.hotplugs &&
	    (bee_device_map_rings(&session->device, err) < 0 ||
	     bee_sideband_reopen(session->sideband, earlier.now_ns, err) < 0))
		return -1;
	bee_sideband_take(session->sideband, &session->events);
	bee_scope_source_look(&session->scopes, session->status.now_ns);
	*is_settled =
		bee_merge_begin(&session->merge, session->device.rings, session->device.nr_rings);
	return 0;
}

static void tend_files(struct bee_session *session)
{
	uint64_t now_ns = bee_session_now_ns(session);

	if (now_ns - session->tended_ns < TEND_EVERY_NS)
		return;
	session->tended_ns = now_ns;
	bee_covered_text_restore(&session->covered_text, &session->translator.tasks);
	bee_unmapping_tend(&session->unmapping, session->handled_ns, now_ns);
	bee_retirement_tend(&session->retirement, session->translator.writer, now_ns);
}

int bee_session_drain(struct bee_session *session, uint64_t limit_ns, struct bee_error *err)
{
	struct bee_translator *translator = &session->translator;
	int takes_up = bee_isolation_update(&session->isolation, &session->device,
					    bee_session_now_ns(session), err);
	bool is_settled;

	if (takes_up < 0 || bee_budget_check(err) < 0 ||
	    look(session, takes_up ? BEE_LOSS_ISOLATED : BEE_LOSS_ONLINE, err, &is_settled) < 0 ||
	    (is_settled &&
	     handle_until(session, BEE_MIN(session->status.now_ns - MARGIN_NS, limit_ns), err) < 0))
		return -1;
	tend_files(session);
	bee_translator_poll_frequencies(translator, session->handled_ns);
	if (session->status.now_ns - session->flushed_ns < FLUSH_EVERY_NS)
		return 0;
	session->flushed_ns = session->status.now_ns;
	bee_translator_check_waits(translator, session->handled_ns);
	bee_tasks_sweep(&translator->tasks, session->handled_ns, session->status.now_ns,
			bee_proc_is_gone);
	return bee_writer_flush(translator->writer, session->handled_ns, err);
}

static int catch_up(struct bee_session *session, struct bee_error *err)
{
	uint64_t now_ns = bee_session_now_ns(session);

	while (session->handled_ns < now_ns) {
		usleep(MARGIN_NS / BEE_NS_PER_US);
		if (bee_session_drain(session, now_ns, err) < 0)
			return -1;
	}
	return 0;
}

static int find_waits(struct bee_session *session, struct bee_error *err)
{
	struct bee_translator *translator = &session->translator;
	struct bee_ids tids = { 0 };
	int result = 0;

	bee_map_for_each(entry, &translator->tasks.threads)
		bee_vec_push(&tids, (uint32_t)entry->key);
	for (size_t i = 0; i < tids.len && result == 0; i++) {
		struct bee_thread *thread = bee_map_get_ptr(&translator->tasks.threads, tids.at[i]);

		if (thread)
			bee_find_wait(translator, &session->device, thread);
		if ((i + 1) % SLEEPERS_BETWEEN_DRAINS == 0)
			result = bee_session_drain(session, UINT64_MAX, err);
	}
	free(tids.at);
	return result;
}

static int set_up(struct bee_session *session, const struct bee_record_config *config,
		  uint32_t followed_pid, struct bee_error *err)
{
	struct bee_device *device = &session->device;
	uint64_t memory_bytes = bee_memory_to_size_by();
	struct bee_sizing sizing = bee_size_recording(
		config, BEE_MIN(memory_bytes, device->info.max_session_bytes * 32),
		(uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
	uint64_t before_ns = bee_clock_ns(CLOCK_MONOTONIC);

	if (bee_device_status(device, err, &session->status) < 0)
		return -1;
	session->clock_offset_ns = clock_offset_ns(before_ns, session->status.now_ns);
	if (bee_footprint_reserve(config, &sizing, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN), err) <
	    0)
		return -1;
	bee_budget_set_recording(true);
	if (bee_held_start(err) < 0 ||
	    bee_device_set_up(device, config, &sizing, followed_pid, err) < 0 ||
	    bee_isolation_start(&session->isolation, device, config, err) < 0)
		return -1;
	bee_files_init(&session->files, sizing.rule_bytes);
	bee_retirement_init(&session->retirement, &session->files, session->naming);
	bee_proxy_set_patience(PATIENCE_MS, device->fd);
	bee_translator_init(&session->translator, config, &session->files, &device->info);
	session->translator.isolation = &session->isolation;
	session->translator.stacks.memos =
		(struct bee_memos){ device, sizing.memo_sets, session->clock_offset_ns };
	return bee_sideband_start(
		&(struct bee_sideband_config){
			&session->files, device->info.nr_cpus, sizing.sideband_bytes, followed_pid,
			session->clock_offset_ns, !(config->sources & BEE_SOURCE_TASKS),
			.spared = &session->isolation.spared },
		err, &session->sideband);
}

/* The first segment goes nowhere. What is learnt in it opens the next, with every hook at work. */
int bee_session_prepare(struct bee_session *session, const struct bee_record_config *config,
			uint32_t followed_pid, const char *path, struct bee_error *err)
{
	struct bee_translator *translator = &session->translator;

	if (set_up(session, config, followed_pid, err) < 0)
		return -1;
	session->unmapping = (struct bee_unmapping){ .tasks = &translator->tasks,
						     .sideband = session->sideband };
	translator->writer = bee_writer_create(-1, path);
	translator->machine = bee_machine_measure(config, session->device.info.nr_cpus,
						  followed_pid, bee_session_now_ns(session));
	bee_translator_begin_segment(translator, 0);
	session->hooked_ns = bee_session_now_ns(session);
	if (bee_device_start(&session->device, config, err) < 0 || catch_up(session, err) < 0)
		return -1;
	/* Reading their files takes time, in which a ring may overflow and void what was found. */
	for (int pass = 0; config->sources & BEE_SOURCE_SCHED; pass++) {
		uint32_t nr_losses = translator->nr_sched_losses;

		if (find_waits(session, err) < 0 || catch_up(session, err) < 0)
			return -1;
		if (nr_losses == translator->nr_sched_losses)
			break;
		if (pass == MAX_SLEEPER_PASSES) {
			bee_warn(
				"the machine is too busy to find the threads that are already asleep; raise --ring-size");
			break;
		}
	}
	return 0;
}

int bee_session_start(struct bee_session *session, int fd, struct bee_error *err)
{
	struct bee_translator *translator = &session->translator;
	struct bee_machine *machine = &translator->machine;

	if (catch_up(session, err) < 0)
		return -1;
	machine->start_boottime_ns += session->handled_ns - machine->start_ns;
	machine->start_realtime_ns += session->handled_ns - machine->start_ns;
	machine->start_ns = session->handled_ns;
	translator->has_started = true;
	session->outside = translator->delivered + translator->lost;
	translator->delivered = translator->lost = translator->samples = 0;
	bee_writer_redirect(translator->writer, fd);
	bee_scope_source_start(&session->scopes, translator, session->clock_offset_ns);
	/* Flushed, so that the file is a capture from the moment that it has its name. */
	return bee_session_cut(session, err) < 0 ?
		       -1 :
		       bee_writer_flush(translator->writer, session->handled_ns, err);
}

static void stop_listening(struct bee_session *session)
{
	bee_scope_source_finish(&session->scopes, 0);
	bee_sideband_stop(session->sideband);
	session->sideband = NULL;
	bee_covered_text_free(&session->covered_text, &session->files);
	bee_unmapping_free(&session->unmapping);
	bee_retirement_free(&session->retirement);
	bee_proxy_set_patience(PATIENCE_MS, -1);
	bee_sideband_events_free(&session->events, &session->files);
	bee_vec_free(&session->merge.heap);
	bee_isolation_free(&session->isolation);
	bee_device_close(&session->device);
	bee_budget_set_kernel_bytes(0);
}

/* Of what came after the end, only the losses may still belong to the capture. */
static void pass_over_the_rest(struct bee_session *session, uint64_t end_ns)
{
	/* By CPU and class: gaps that opened after the end. */
	bool(*is_late)[BEE_NR_CLASSES] = bee_alloc(session->device.info.nr_cpus, sizeof(*is_late));
	const struct bee_merge_entry *next;
	struct bee_lost_record lost;

	for (; (next = bee_merge_peek(&session->merge)); bee_merge_consume(&session->merge)) {
		const struct bee_record *record = next->record;
		uint32_t cpu = next->ring->cpu;

		session->outside += bee_is_from_hook(record);
		if (record->type == BEE_RECORD_GAP && record->detail < BEE_NR_CLASSES)
			is_late[cpu][record->detail] = true;
		if (record->type != BEE_RECORD_LOST || record->size_bytes < sizeof(lost))
			continue;
		lost = *(const struct bee_lost_record *)record;
		lost.header.time_ns = end_ns;
		for (size_t class = 0; class < BEE_NR_CLASSES; class ++) {
			if (is_late[cpu][class]) {
				session->outside += lost.counts[class];
				lost.counts[class] = 0;
			}
		}
		bee_translate_record(&session->translator, cpu, &lost.header);
	}
	free(is_late);
}

static uint32_t overhead_ppm(const struct bee_session *session)
{
	return (uint32_t)(1e6 * (double)session->status.hook_ns /
			  (double)(session->status.now_ns - session->hooked_ns));
}

int bee_session_finish(struct bee_session *session, uint64_t limit_ns, struct bee_error *err)
{
	struct bee_translator *translator = &session->translator;
	uint64_t end_ns = BEE_MIN(bee_session_now_ns(session), limit_ns);
	bool is_settled;

	if (bee_device_stop(&session->device, err) < 0 ||
	    look(session, BEE_LOSS_ONLINE, err, &is_settled) < 0 ||
	    handle_until(session, end_ns, err) < 0)
		return -1;
	bee_scope_source_finish(&session->scopes, end_ns);
	pass_over_the_rest(session, end_ns);
	if (!session->store)
		bee_writer_event(translator->writer,
				 &(struct bee_event){
					 BEE_EVENT_END, .time_ns = end_ns,
					 .end = { session->status.produced - session->outside,
						  translator->delivered, overhead_ppm(session) } });
	stop_listening(session);
	return bee_writer_flush(translator->writer, end_ns, err);
}

bool bee_session_abandon(struct bee_session *session)
{
	struct bee_error ignored;

	stop_listening(session);
	return bee_writer_flush(session->translator.writer, session->handled_ns, &ignored) == 0;
}

void bee_session_free(struct bee_session *session)
{
	stop_listening(session);
	bee_budget_set_recording(false);
	if (!session->files.unwinder)
		return;
	bee_proxy_set_patience(PATIENCE_MS, -1);
	bee_writer_destroy(session->translator.writer);
	bee_translator_free(&session->translator);
	bee_files_free(&session->files);
}
