// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/session.h"

#include <errno.h>
#include <unistd.h>

#include "record/clock.h"
#include "record/machine.h"
#include "record/procfs.h"

/* For a store on one CPU to be seen on another, and for the clock's small steps back. */
#define MARGIN_NS BEE_NS_PER_MS
/* With the wait between drains, this flushes at least once a second. */
#define FLUSH_EVERY_NS (750 * BEE_NS_PER_MS)
/* Records between two looks at whether a segment is due. */
#define SEGMENT_CHECK_INTERVAL 32

/* 0, unless we are in a time namespace. */
static uint64_t clock_offset_ns(uint64_t before_ns, uint64_t module_ns)
{
	uint64_t after_ns = bee_clock_ns(CLOCK_MONOTONIC);

	if (module_ns + MARGIN_NS >= before_ns && module_ns <= after_ns + MARGIN_NS)
		return 0;
	return module_ns - after_ns;
}

int bee_session_prepare(struct bee_session *session, const struct bee_record_config *config,
			uint32_t followed_pid, struct bee_error *err)
{
	struct bee_device *device = &session->device;
	uint64_t memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	struct bee_sizing sizing = bee_size_recording(
		config, BEE_MIN(memory_bytes, device->info.max_session_bytes * 32),
		(uint32_t)sysconf(_SC_NPROCESSORS_ONLN));

	if (bee_device_set_up(device, config, &sizing, followed_pid, err) < 0)
		return -1;
	bee_files_init(&session->files, sizing.rule_bytes);
	bee_translator_init(&session->translator, &session->files, &device->info);

	uint64_t before_ns = bee_clock_ns(CLOCK_MONOTONIC);

	if (bee_device_status(device, err, &session->status) < 0)
		return -1;

	struct bee_sideband_config sideband = {
		&session->files, device->info.nr_cpus, sizing.sideband_bytes, followed_pid,
		clock_offset_ns(before_ns, session->status.now_ns)
	};

	if (bee_sideband_start(&sideband, err, &session->sideband) < 0 ||
	    bee_device_status(device, err, &session->status) < 0)
		return -1;
	session->translator.machine = bee_machine_measure(config, device->info.nr_cpus,
							  followed_pid, session->status.now_ns);
	return 0;
}

int bee_session_start(struct bee_session *session, struct bee_writer *writer, struct bee_error *err)
{
	session->handled_ns = session->translator.machine.start_ns;
	session->translator.writer = writer;
	bee_translator_begin_segment(&session->translator, session->handled_ns);
	/* So that the file is a capture from the moment that it has its name. */
	if (bee_writer_flush(writer, session->handled_ns, err) < 0)
		return -1;
	return bee_device_start(&session->device, err);
}

static int fail_corrupt(struct bee_error *err, uint32_t cpu)
{
	return bee_fail(
		err, EPROTO,
		"the module sent a record that makes no sense, on CPU %u; the capture holds all that came before it",
		cpu);
}

static int handle_records(struct bee_session *session, uint64_t until_ns, struct bee_error *err)
{
	struct bee_translator *translator = &session->translator;
	const struct bee_merge_entry *next;

	while ((next = bee_merge_peek(&session->merge)) && next->time_ns < until_ns) {
		if (translator->delivered % SEGMENT_CHECK_INTERVAL == 0 &&
		    bee_writer_is_full(translator->writer))
			bee_translator_begin_segment(translator, next->time_ns);
		if (!bee_translate_record(translator, next->ring->cpu, next->record))
			return fail_corrupt(err, next->ring->cpu);
		bee_merge_consume(&session->merge);
	}
	return 0;
}

static int handle_until(struct bee_session *session, uint64_t until_ns, struct bee_error *err)
{
	struct bee_notes *notes = &session->notes;
	size_t done = 0;
	int result = 0;

	session->translator.stacks.kernel.modules_are_checked = false;
	while (result == 0 && done < notes->len && notes->at[done].time_ns < until_ns) {
		result = handle_records(session, notes->at[done].time_ns, err);
		bee_translate_note(&session->translator, &notes->at[done++]);
	}
	notes->len -= done;
	if (done)
		memmove(notes->at, notes->at + done, notes->len * sizeof(*notes->at));
	if (result < 0 || handle_records(session, until_ns, err) < 0)
		return -1;
	for (size_t i = 0; i < session->device.nr_rings; i++)
		if (session->device.rings[i].is_corrupt)
			return fail_corrupt(err, session->device.rings[i].cpu);
	session->handled_ns = BEE_MAX(session->handled_ns, until_ns);
	return 0;
}

/* The time is taken first: whatever happened before it is then in the notes or the rings. */
static int look(struct bee_session *session, struct bee_error *err, bool *is_settled)
{
	struct bee_status earlier = session->status;

	if (bee_device_status(&session->device, err, &session->status) < 0)
		return -1;
	if (session->status.hotplugs != earlier.hotplugs &&
	    (bee_device_map_rings(&session->device, err) < 0 ||
	     bee_sideband_reopen(session->sideband, earlier.now_ns, err) < 0))
		return -1;
	bee_sideband_take(session->sideband, &session->notes);
	*is_settled =
		bee_merge_begin(&session->merge, session->device.rings, session->device.nr_rings);
	return 0;
}

int bee_session_drain(struct bee_session *session, struct bee_error *err)
{
	bool is_settled;

	if (look(session, err, &is_settled) < 0 ||
	    (is_settled && handle_until(session, session->status.now_ns - MARGIN_NS, err) < 0))
		return -1;
	if (session->status.now_ns - session->flushed_ns < FLUSH_EVERY_NS)
		return 0;
	session->flushed_ns = session->status.now_ns;
	bee_tasks_sweep(&session->translator.tasks, session->handled_ns, session->status.now_ns,
			bee_proc_is_gone);
	return bee_writer_flush(session->translator.writer, session->handled_ns, err);
}

static void stop_listening(struct bee_session *session)
{
	bee_sideband_stop(session->sideband);
	session->sideband = NULL;
	bee_notes_free(&session->notes, &session->files);
	bee_vec_free(&session->merge.heap);
	bee_device_close(&session->device);
}

int bee_session_finish(struct bee_session *session, struct bee_error *err)
{
	struct bee_translator *translator = &session->translator;
	bool is_settled;

	if (bee_device_stop(&session->device, err) < 0 || look(session, err, &is_settled) < 0 ||
	    handle_until(session, session->status.now_ns + MARGIN_NS, err) < 0)
		return -1;
	bee_writer_event(
		translator->writer,
		&(struct bee_event){ BEE_EVENT_END, .time_ns = session->status.now_ns,
				     .end = { session->status.produced, translator->delivered } });
	stop_listening(session);
	return bee_writer_flush(translator->writer, session->status.now_ns, err);
}

void bee_session_free(struct bee_session *session)
{
	stop_listening(session);
	if (!session->files.unwinder)
		return;
	bee_translator_free(&session->translator);
	bee_files_free(&session->files);
}
