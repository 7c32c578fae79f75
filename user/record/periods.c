// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps a copy of what the writer writes, a period at a time, and sends each on once it has names. */
#include "record/periods.h"

#include <errno.h>
#include <poll.h>

#include "base/children.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/syscalls.h"
#include "record/ending.h"

/* Past any of these, the oldest period is sent, whatever it still waits for. */
#define MAX_ENDED 64
#define MAX_ENDED_BYTES (4 * BEE_PERIOD_BYTES)
#define MAX_WAIT_NS (60 * BEE_NS_PER_S)
/* With a step's own 10 s, and 10 s between writes, this keeps a history's loss under 30 s. */
#define DRAFT_AFTER_NS (9 * BEE_NS_PER_S)
#define POLL_MS 100
/* With no flight recorder to rearm it, a trigger rests this long after it has tripped. */
#define TRIGGER_HOLDOFF_NS (10 * BEE_NS_PER_S)
/* What is left of a period is not worth one of its own if it is less than this share. */
#define LEAST_SHARE_OF_PERIOD 20

static int add_bytes(void *context, const void *bytes, size_t size)
{
	struct bee_periods *periods = context;

	periods->bytes += size;
	return bee_write_all(periods->fd, bytes, size);
}

/* The clock may have been set, or the machine suspended, since the recording began. */
static void read_clocks(struct bee_session *session)
{
	struct bee_machine *machine = &session->encoder.machine;
	uint64_t elapsed_ns = bee_session_now_ns(session) - machine->start_ns;

	machine->start_realtime_ns = bee_clock_ns(CLOCK_REALTIME) - elapsed_ns;
	machine->start_boottime_ns = bee_clock_ns(CLOCK_BOOTTIME) - elapsed_ns;
}

/* Periods end on round times by the clock, so that a window that is asked for ends where one does. */
static uint64_t next_end_ns(const struct bee_periods *periods)
{
	const struct bee_machine *machine = &periods->session->encoder.machine;
	uint64_t period_ns = periods->request->config.period_ns;
	uint64_t from_ns = periods->session->handled_ns + period_ns / LEAST_SHARE_OF_PERIOD;

	return from_ns + period_ns -
	       (machine->start_realtime_ns + (from_ns - machine->start_ns)) % period_ns;
}

static int create_file(struct bee_periods *periods, struct bee_error *err)
{
	periods->bytes = 0;
	periods->fd = bee_memfd_create("period", MFD_CLOEXEC);
	if (periods->fd < 0)
		return bee_fail(
			err, errno,
			"cannot keep the recording in memory: %s; the kernel needs CONFIG_TMPFS",
			strerror(errno));
	return 0;
}

int bee_periods_start(struct bee_periods *periods, const struct bee_record_request *request,
		      struct bee_session *session, struct bee_error *err)
{
	if (!request->subscribers.len)
		return 0;
	*periods = (struct bee_periods){ .request = request, .session = session };
	periods->end_ns = next_end_ns(periods);
	if (bee_has_trigger(&request->config.windows))
		session->encoder.trigger_from_ns = session->handled_ns;
	if (request->keeps_no_capture)
		bee_writer_skip_deflating(session->encoder.writer);
	bee_writer_tee(session->encoder.writer, add_bytes, periods);
	if (create_file(periods, err) < 0 || bee_session_begin_segment(session, err) < 0)
		return -1;
	/* The sleepers' stacks lead into most files, whose symbols can be read meanwhile. */
	bee_live_names_note(&session->names, session->encoder.writer);
	bee_live_names_ask(&session->names);
	return 0;
}

static void drop_oldest(struct bee_periods *periods)
{
	struct bee_ended_period *oldest = periods->ended.at;

	bee_writer_destroy(oldest->writer);
	close(oldest->fd);
	memmove(oldest, oldest + 1, --periods->ended.len * sizeof(*oldest));
}

void bee_periods_free(struct bee_periods *periods)
{
	if (!periods->request)
		return;
	bee_writer_tee(periods->session->encoder.writer, NULL, NULL);
	while (periods->ended.len)
		drop_oldest(periods);
	if (periods->fd >= 0)
		close(periods->fd);
	free(periods->ended.at);
	free(periods->sleepers.tids.at);
	*periods = (struct bee_periods){ 0 };
}

/* The writer must have been flushed. */
static void end_period(struct bee_periods *periods, enum bee_cutoff cutoff)
{
	struct bee_session *session = periods->session;
	struct bee_ended_period ended = { .fd = periods->fd,
					  .writer = bee_writer_create(periods->fd, "memory"),
					  .end_ns = session->handled_ns,
					  .bytes = periods->bytes,
					  .cutoff = cutoff };

	bee_live_names_note(&session->names, session->encoder.writer);
	ended.last_batch = bee_live_names_ask(&session->names);
	bee_writer_skip_deflating(ended.writer);
	bee_writer_begin_segment(ended.writer, ended.end_ns);
	bee_vec_push(&periods->ended, ended);
	periods->fd = -1;
}

static struct bee_period body_of(const struct bee_ended_period *ended)
{
	struct bee_error ignored;

	bee_writer_flush(ended->writer, ended->end_ns, &ignored);
	return (struct bee_period){ .fd = ended->fd,
				    .body_bytes = (uint64_t)lseek(ended->fd, 0, SEEK_CUR) };
}

/* It is a copy, since more names are still to go into the period itself. */
static bool send_draft(const struct bee_periods *periods, const struct bee_ended_period *ended)
{
	struct bee_period body = body_of(ended);
	struct bee_period draft = { .edition = BEE_DRAFT,
				    .fd = bee_memfd_create("draft", MFD_CLOEXEC),
				    .body_bytes = body.body_bytes };
	struct bee_writer *writer = bee_writer_create(draft.fd, "memory");
	struct bee_error ignored;
	bool is_made = draft.fd >= 0 && bee_period_copy(&body, false, draft.fd) == 0 &&
		       bee_write_ending(writer, periods->session, ended->end_ns, ended->cutoff,
					&ignored) == 0;

	bee_vec_for_each(subscriber, &periods->request->subscribers)
		if (is_made && (*subscriber)->takes_drafts)
			bee_subscriber_send(*subscriber, &draft);
	bee_writer_destroy(writer);
	if (draft.fd >= 0)
		close(draft.fd);
	return is_made;
}

static bool has_room(struct bee_subscriber *subscriber)
{
	return bee_subscriber_has_ended(subscriber) ||
	       subscriber->nr_unread + 1 < BEE_MAX_UNREAD_PERIODS;
}

static bool is_draft_wanted(const struct bee_periods *periods)
{
	bee_vec_for_each(subscriber, &periods->request->subscribers)
		if ((*subscriber)->takes_drafts)
			return has_room(*subscriber);
	return false;
}

/* The very last period has none, so that a period follows each repeat. */
static void send_drafts(struct bee_periods *periods)
{
	for (size_t i = 0; i + (periods->fd < 0) < periods->ended.len; i++) {
		struct bee_ended_period *ended = &periods->ended.at[i];

		if (ended->has_draft)
			continue;
		if (bee_session_now_ns(periods->session) < ended->end_ns + DRAFT_AFTER_NS ||
		    !is_draft_wanted(periods) || !send_draft(periods, ended))
			return;
		ended->has_draft = true;
	}
}

static void send_oldest(struct bee_periods *periods)
{
	const struct bee_ended_period *oldest = periods->ended.at;
	struct bee_period period = body_of(oldest);
	struct bee_error ignored;

	bee_write_ending(oldest->writer, periods->session, oldest->end_ns, oldest->cutoff,
			 &ignored);
	bee_vec_for_each(subscriber, &periods->request->subscribers) {
		period.edition = oldest->has_draft && (*subscriber)->takes_drafts ?
					 BEE_REPEAT :
					 BEE_ONLY_EDITION;
		bee_subscriber_send(*subscriber, &period);
	}
	bee_live_names_give_up(&periods->session->names, oldest->last_batch);
	drop_oldest(periods);
	if (period.body_bytes >= BEE_LARGE_PERIOD_BYTES)
		bee_trim_heap();
}

static struct bee_writer *writer_for(struct bee_periods *periods, uint32_t batch)
{
	bee_vec_for_each(ended, &periods->ended)
		if (batch <= ended->last_batch)
			return ended->writer;
	return periods->session->encoder.writer;
}

static bool is_overdue(const struct bee_periods *periods)
{
	uint64_t bytes = 0;

	bee_vec_for_each(ended, &periods->ended)
		bytes += ended->bytes;
	return periods->ended.len > MAX_ENDED ||
	       (periods->ended.len > 1 && bytes > MAX_ENDED_BYTES) ||
	       bee_session_now_ns(periods->session) - periods->ended.at->end_ns > MAX_WAIT_NS;
}

/* Periods that have queued for their names must not be dropped for coming all at once. */
static bool is_ready(const struct bee_periods *periods)
{
	if (periods->ended.at->last_batch > periods->session->names.last_done)
		return false;
	bee_vec_for_each(subscriber, &periods->request->subscribers)
		if (periods->ended.len > 1 && !has_room(*subscriber))
			return false;
	return true;
}

static void send_named(struct bee_periods *periods)
{
	struct bee_live_names *names = &periods->session->names;

	for (uint32_t batch; (batch = bee_live_names_poll(names));)
		bee_live_names_write(names, writer_for(periods, batch));
	while (periods->ended.len && (is_ready(periods) || is_overdue(periods)))
		send_oldest(periods);
	send_drafts(periods);
}

static int cut(struct bee_periods *periods, struct bee_error *err)
{
	struct bee_session *session = periods->session;

	bee_session_end_segment(session);
	if (bee_writer_flush(session->encoder.writer, session->handled_ns, err) < 0)
		return -1;
	end_period(periods, BEE_CUTOFF_NONE);
	read_clocks(session);
	periods->end_ns = next_end_ns(periods);
	/* After a long stop, such as by SIGSTOP, one period takes up all of that time. */
	periods->end_ns = BEE_MAX(periods->end_ns, bee_session_now_ns(session));
	return create_file(periods, err) < 0 ? -1 : bee_session_begin_segment(session, err);
}

int bee_periods_tend(struct bee_periods *periods, struct bee_error *err)
{
	struct bee_encoder *encoder = &periods->session->encoder;

	if (encoder->trigger.tid && !periods->session->store) {
		encoder->trigger.tid = 0;
		encoder->trigger_from_ns = encoder->trigger.tripped_ns + TRIGGER_HOLDOFF_NS;
	}
	if ((periods->session->handled_ns >= periods->end_ns ||
	     periods->bytes >= BEE_PERIOD_BYTES) &&
	    cut(periods, err) < 0)
		return -1;
	bee_lost_sleepers_tend(&periods->sleepers, periods->session);
	send_named(periods);
	return 0;
}

bool bee_periods_lost_subscriber(struct bee_periods *periods)
{
	for (size_t i = 0; periods->request && i < periods->request->subscribers.len; i++)
		if (bee_subscriber_has_ended(periods->request->subscribers.at[i]))
			return true;
	return false;
}

void bee_periods_finish(struct bee_periods *periods, enum bee_cutoff cutoff)
{
	if (!periods->request)
		return;
	bee_writer_tee(periods->session->encoder.writer, NULL, NULL);
	if (periods->fd >= 0)
		end_period(periods, cutoff);
	for (send_named(periods); periods->ended.len; send_named(periods))
		poll(&(struct pollfd){ .fd = bee_live_names_fd(&periods->session->names),
				       .events = POLLIN },
		     1, POLL_MS);
}
