// SPDX-License-Identifier: GPL-2.0-or-later
/* Starts, drains and stops the sources of a live recording. */
#include "record/session.h"

#include <unistd.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/proxy.h"
#include "process/procfs.h"
#include "record/encode/machine.h"

/* With the wait between drains, this flushes at least once a second. */
#define FLUSH_EVERY_NS (750 * BEE_NS_PER_MS)
/* For a file that does not answer. The rings hold more than this, or say that they fill. */
#define PATIENCE_MS 1000
#define TEND_EVERY_NS (100 * BEE_NS_PER_MS)
/* New frames wait longer for their names where finding them costs more than a 500th of a CPU. */
#define NAME_EVERY_NS (2 * BEE_NS_PER_S)
#define MAX_NAME_EVERY_NS (20 * BEE_NS_PER_S)
#define TIME_PER_NAMING_TIME 500
/* What a history or a push takes is taken for good, and at its rate few rules are needed. */
#define ALWAYS_ON_HZ 20
#define ALWAYS_ON_RULE_BYTES (8 * BEE_MIB)
#define SLEEPERS_BETWEEN_DRAINS 32
#define MAX_SLEEPER_PASSES 3
/* For finding what the sleepers wait on. The rest of them are seen to while recording. */
#define MAX_EXAMINING_NS (3 * BEE_NS_PER_S)

uint64_t bee_session_now_ns(const struct bee_session *session)
{
	return bee_clock_ns(CLOCK_MONOTONIC) + session->clock_offset_ns;
}

static void note_frames(struct bee_session *session)
{
	if (!session->encoder.is_warming_up)
		bee_live_names_note(&session->names, session->encoder.writer);
}

static int begin_segment(void *context, uint64_t time_ns, struct bee_error *err)
{
	struct bee_session *session = context;
	struct bee_writer *writer = session->encoder.writer;
	int fd;

	if (session->store) {
		/* The store may let go of the file that the writer still has bytes for. */
		if (bee_writer_flush(writer, time_ns, err) < 0 ||
		    (fd = bee_segment_store_add(session->store, time_ns, err)) < 0)
			return -1;
		bee_writer_redirect(writer, fd);
	}
	note_frames(session);
	bee_retirement_note_frames(&session->retirement, writer);
	bee_encoder_begin_segment(&session->encoder, time_ns);
	return 0;
}

void bee_session_end_segment(struct bee_session *session)
{
	bee_throttling_settle(&session->throttling, session->handled_ns);
}

int bee_session_begin_segment(struct bee_session *session, struct bee_error *err)
{
	return begin_segment(session, session->handled_ns, err);
}

int bee_session_cut(struct bee_session *session, struct bee_error *err)
{
	bee_session_end_segment(session);
	return bee_session_begin_segment(session, err);
}

/* The main source comes first, since the others go by the time that it takes. */
static int look_at_sources(struct bee_session *session, struct bee_error *err,
			   struct bee_look *look)
{
	struct bee_record_source *sources[] = { &session->source->source, &session->sideband.source,
						&session->waits.source, &session->scopes.source };
	bool has_scopes = session->scopes.encoder;

	return bee_merge_look(&session->merge, sources, BEE_ARRAY_LEN(sources) - !has_scopes,
			      session->handled_ns, err, look);
}

static int handle_until(struct bee_session *session, uint64_t until_ns, struct bee_error *err)
{
	session->encoder.stacks.kernel.modules_are_checked = false;
	bee_runtimes_begin_round(bee_session_runtimes(session));
	if (bee_merge_drain(&session->merge, until_ns, err) < 0)
		return -1;
	bee_runtimes_tend(bee_session_runtimes(session));
	session->handled_ns = BEE_MAX(session->handled_ns, until_ns);
	return 0;
}

static void name_frames(struct bee_session *session, uint64_t now_ns)
{
	struct bee_live_names *names = &session->names;
	uint64_t every_ns = BEE_MIN(names->cpu_ns * TIME_PER_NAMING_TIME, MAX_NAME_EVERY_NS);

	if (session->encoder.is_warming_up || session->encoder.config->period_ns)
		return;
	if (bee_live_names_poll(names))
		bee_live_names_write(names, session->encoder.writer);
	if (names->batches.len || now_ns - session->named_ns < BEE_MAX(every_ns, NAME_EVERY_NS))
		return;
	session->named_ns = now_ns;
	bee_live_names_ask(names);
}

static void tend_files(struct bee_session *session)
{
	uint64_t now_ns = bee_session_now_ns(session);

	if (now_ns - session->tended_ns < TEND_EVERY_NS)
		return;
	session->tended_ns = now_ns;
	bee_sideband_source_tend(&session->sideband, session->handled_ns, now_ns);
	note_frames(session);
	bee_retirement_tend(&session->retirement, session->encoder.writer, now_ns);
	name_frames(session, now_ns);
}

int bee_session_drain(struct bee_session *session, uint64_t limit_ns, struct bee_error *err)
{
	struct bee_encoder *encoder = &session->encoder;
	struct bee_look look;

	if (bee_budget_check(err) < 0 || look_at_sources(session, err, &look) < 0 ||
	    handle_until(session, BEE_MIN(look.complete_ns, limit_ns), err) < 0)
		return -1;
	tend_files(session);
	bee_culprit_stacks_tend(&session->culprit_stacks, encoder, session->source,
				session->sideband.sideband, session->handled_ns);
	bee_wait_source_tend(&session->waits, session->handled_ns);
	bee_lock_judge_tend(&session->lock_judge);
	bee_refresh_tend(&session->refresh, encoder, session->handled_ns);
	bee_throttling_tend(&session->throttling, session->handled_ns);
	bee_encoder_poll_frequencies(encoder, session->handled_ns, session->source->spared);
	if (look.now_ns - session->flushed_ns < FLUSH_EVERY_NS)
		return 0;
	session->flushed_ns = look.now_ns;
	bee_encoder_tend(encoder, session->handled_ns, look.now_ns);
	return bee_writer_flush(encoder->writer, session->handled_ns, err);
}

static int catch_up(struct bee_session *session, struct bee_error *err)
{
	uint64_t now_ns = bee_session_now_ns(session);

	while (session->handled_ns < now_ns) {
		usleep(BEE_MARGIN_NS / BEE_NS_PER_US);
		if (bee_session_drain(session, now_ns, err) < 0)
			return -1;
	}
	return 0;
}

/*
 * Finds out how a thread stands that has not run since the source started. If it runs meanwhile,
 * what is read may be torn; but then its records, which are handled later, replace it.
 */
void bee_session_find_wait(struct bee_session *session, struct bee_thread *thread)
{
	/* In the order of enum bee_thread_state, from BEE_THREAD_RUNNABLE on. */
	static const char letters[] = "RSDTtXZPI";
	struct bee_live_source *source = session->source;
	uint32_t flags = thread->process->details.flags;
	struct bee_proc_stat stat;
	const char *letter;

	if (thread->has_been_scheduled || !bee_proc_stat(thread->tid, &stat) || !stat.state ||
	    !(letter = strchr(letters, stat.state)))
		return;
	thread->wait =
		(struct bee_wait){ .is_known = true,
				   .state = (uint8_t)(BEE_THREAD_RUNNABLE + (letter - letters)) };
	if (source->ops->sleeper_stack && !strchr("RXZ", stat.state) &&
	    session->encoder.machine.recorded & BEE_RECORDED_OFFCPU_STACKS &&
	    flags & BEE_PROCESS_FOLLOWED && !(flags & BEE_PROCESS_RECORDER))
		thread->wait.stack = source->ops->sleeper_stack(source, thread);
}

static int find_waits(struct bee_session *session, struct bee_error *err)
{
	struct bee_encoder *encoder = &session->encoder;
	struct bee_ids tids = { 0 };
	int result = 0;

	bee_map_for_each(entry, &encoder->tasks.threads)
		bee_vec_push(&tids, (uint32_t)entry->key);
	for (size_t i = 0; i < tids.len && result == 0; i++) {
		struct bee_thread *thread = bee_tasks_find(&encoder->tasks, tids.at[i]);

		if (thread)
			bee_session_find_wait(session, thread);
		if ((i + 1) % SLEEPERS_BETWEEN_DRAINS == 0)
			result = bee_session_drain(session, UINT64_MAX, err);
	}
	free(tids.at);
	return result;
}

static int examine_sleepers(struct bee_session *session, struct bee_error *err)
{
	uint64_t limit_ns = session->handled_ns + MAX_EXAMINING_NS;

	while (session->handled_ns < limit_ns &&
	       bee_wait_source_hurry(&session->waits, session->handled_ns))
		if (catch_up(session, err) < 0)
			return -1;
	return 0;
}

static size_t rule_bytes_for(const struct bee_session *session,
			     const struct bee_record_config *config)
{
	bool is_always_on = session->keeps_no_capture && config->sample_hz <= ALWAYS_ON_HZ;

	return BEE_MIN(session->source->rule_bytes, is_always_on ? ALWAYS_ON_RULE_BYTES : SIZE_MAX);
}

static int set_up(struct bee_session *session, const struct bee_record_config *config,
		  uint32_t followed_pid, const char *path, struct bee_error *err)
{
	struct bee_live_source *source = session->source;

	bee_budget_set_recording(true);
	if (bee_held_start(err) < 0)
		return -1;
	/* Each window is named as it is written. */
	if (config->period_ns || !bee_has_windows(&config->windows))
		bee_live_names_start(&session->names, &session->files, session->naming);
	if (config->windows.trigger_ns[BEE_TRIGGER_BLOCKED])
		bee_stack_names_start(&session->lock_judge.names, &session->files, session->naming);
	if (source->ops->set_up(source, config, followed_pid, err) < 0)
		return -1;
	session->clock_offset_ns = source->source.clock_offset_ns;
	bee_files_init(&session->files, rule_bytes_for(session, config));
	bee_retirement_init(&session->retirement, &session->files, session->naming, &session->names,
			    !session->keeps_no_capture);
	bee_proxy_set_patience(PATIENCE_MS, source->source.fd);

	struct bee_host *host =
		bee_this_host_create(source->nr_cpus, session->clock_offset_ns,
				     source->omits_kernel ? NULL : &source->symbol_finder);

	bee_encoder_init(&session->encoder,
			 &(struct bee_encoder_setup){ .config = config,
						      .host = host,
						      .files = &session->files,
						      .writer = bee_writer_create(-1, path),
						      .followed_pid = followed_pid,
						      .start_ns = bee_session_now_ns(session) });
	session->encoder.machine.omits_kernel = source->omits_kernel;
	session->encoder.machine.untold = source->untold;
	session->encoder.is_warming_up = true;
	bee_runtime_frames_start(&session->encoder.stacks.runtime_frames, &session->encoder.tasks,
				 !followed_pid, session->clock_offset_ns);
	session->merge = (struct bee_merge){ .writer = session->encoder.writer,
					     .begin_segment = begin_segment,
					     .context = session };
	bee_lock_judge_start(&session->lock_judge, &session->encoder, source->source.fd);
	if (bee_wait_source_start(&session->waits, &session->encoder, source, err) < 0)
		return -1;
	return bee_sideband_source_start(&session->sideband, &session->encoder, source, err);
}

/* The first segment goes nowhere. What is learnt in it opens the next, with every hook at work. */
int bee_session_prepare(struct bee_session *session, const struct bee_record_config *config,
			uint32_t followed_pid, const char *path, struct bee_error *err)
{
	struct bee_encoder *encoder = &session->encoder;

	if (set_up(session, config, followed_pid, path, err) < 0)
		return -1;
	bee_encoder_begin_segment(encoder, 0);
	if (session->source->ops->start(session->source, encoder, err) < 0 ||
	    catch_up(session, err) < 0)
		return -1;
	/* Last, so that it takes no locked memory that another buffer needs. */
	if (session->waits.encoder)
		bee_faults_start(&session->waits.faults, encoder, session->source);
	/* Reading the sleepers' files takes time, in which a ring may overflow and void what was found. */
	for (int pass = 0; encoder->machine.recorded & BEE_RECORDED_SCHED; pass++) {
		uint32_t nr_losses = encoder->nr_sched_losses;

		if (find_waits(session, err) < 0 || catch_up(session, err) < 0)
			return -1;
		if (nr_losses == encoder->nr_sched_losses)
			break;
		if (pass == MAX_SLEEPER_PASSES) {
			bee_warn(
				"the machine is too busy to find the threads that are already asleep; raise --ring-size");
			break;
		}
	}
	return examine_sleepers(session, err);
}

int bee_session_start(struct bee_session *session, int fd, struct bee_error *err)
{
	struct bee_encoder *encoder = &session->encoder;
	struct bee_machine *machine = &encoder->machine;

	if (catch_up(session, err) < 0)
		return -1;
	machine->start_boottime_ns += session->handled_ns - machine->start_ns;
	machine->start_realtime_ns += session->handled_ns - machine->start_ns;
	machine->start_ns = session->named_ns = session->handled_ns;
	encoder->is_warming_up = false;
	bee_throttling_start(&session->throttling, encoder, "", session->clock_offset_ns);
	encoder->nr_early = encoder->delivered + encoder->lost;
	encoder->delivered = encoder->lost = encoder->samples = 0;
	bee_writer_redirect(encoder->writer, fd);
	if (encoder->config->scopes.is_on)
		bee_scope_source_start(&session->scopes, encoder, session->clock_offset_ns);
	/* Flushed, so that the file is a capture from the moment that it has its name. */
	return bee_session_cut(session, err) < 0 ?
		       -1 :
		       bee_writer_flush(encoder->writer, session->handled_ns, err);
}

static void stop_listening(struct bee_session *session)
{
	bee_scope_source_finish(&session->scopes, 0);
	bee_wait_source_stop(&session->waits);
	bee_vec_free(&session->culprit_stacks.read);
	bee_lock_judge_stop(&session->lock_judge);
	bee_throttling_stop(&session->throttling);
	bee_sideband_source_stop(&session->sideband);
	bee_retirement_free(&session->retirement);
	bee_proxy_set_patience(PATIENCE_MS, -1);
	bee_merge_free(&session->merge);
	if (session->source)
		session->source->ops->close(session->source);
	bee_budget_set_kernel_bytes(0);
}

int bee_session_finish(struct bee_session *session, uint64_t limit_ns, struct bee_error *err)
{
	struct bee_live_source *source = session->source;
	struct bee_encoder *encoder = &session->encoder;
	uint64_t end_ns = BEE_MIN(bee_session_now_ns(session), limit_ns);
	struct bee_source_totals totals = { 0 };
	struct bee_look look;

	if (source->ops->stop(source, err) < 0 || look_at_sources(session, err, &look) < 0 ||
	    handle_until(session, end_ns, err) < 0)
		return -1;
	bee_throttling_settle(&session->throttling, end_ns);
	bee_scope_source_finish(&session->scopes, end_ns);
	if (source->ops->finish)
		totals = source->ops->finish(source, end_ns);
	else
		totals.produced = encoder->delivered + encoder->lost;
	if (!session->store)
		bee_encode_end(encoder, end_ns, totals.produced, totals.overhead_ppm);
	stop_listening(session);
	return bee_writer_flush(encoder->writer, end_ns, err);
}

bool bee_session_abandon(struct bee_session *session)
{
	struct bee_error ignored;

	stop_listening(session);
	return bee_writer_flush(session->encoder.writer, session->handled_ns, &ignored) == 0;
}

void bee_session_halt(struct bee_session *session)
{
	struct bee_live_source *source = session->source;

	if (source)
		source->ops->stop(source, &(struct bee_error){ 0 });
}

void bee_session_free(struct bee_session *session)
{
	struct bee_live_source *source = session->source;

	stop_listening(session);
	bee_live_names_free(&session->names);
	bee_budget_set_recording(false);
	session->source = NULL;
	if (source)
		source->ops->destroy(source);
	if (!session->files.unwinder)
		return;
	bee_writer_destroy(session->encoder.writer);
	bee_encoder_free(&session->encoder);
	bee_this_host_destroy(session->encoder.host);
	bee_files_free(&session->files);
}
