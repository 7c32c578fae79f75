// SPDX-License-Identifier: GPL-2.0-or-later
/* Starts the recorder, and shows each period that it sends. */
#include "cli/top_live.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/children.h"
#include "cli/recording.h"
#include "cli/replay.h"
#include "cli/top_save.h"
#include "top/output_tail.h"
#include "top/recent.h"
#include "top/terminal.h"

#define STATUS_SIGNAL_BASE 128

struct live {
	const struct bee_options *options;
	pid_t recorder;
	int socket; /* -1 once the recording is over */
	struct bee_output_tail tail;
	struct bee_recent recent;
	struct bee_browser browser;
	int paused_fd; /* the capture of the moment that is paused, or -1 */
};

/*
 * In a session of its own, neither Ctrl-Z nor a terminal that has stalled can hold up the recorder
 * or its command.
 */
static int record(const struct live *live, const struct bee_record_config *config,
		  struct bee_error *err, int *status)
{
	struct bee_subscriber screen = { .socket = live->socket };
	struct bee_record_request request = { .config = *config,
					      .naming = &live->options->naming,
					      .keeps_no_capture = true };
	int result;

	setsid();
	bee_output_tail_divert(&live->tail);
	bee_vec_push(&request.subscribers, &screen);
	result = bee_record_request(live->options, &request, err, status);
	bee_vec_free(&request.subscribers);
	return result;
}

static void show_latest(struct live *live)
{
	if (live->recent.periods.len && !live->browser.is_paused)
		bee_browser_show(&live->browser,
				 bee_recent_sum(&live->recent, live->browser.window_s));
}

static void stop_listening(struct live *live)
{
	if (live->socket >= 0)
		close(live->socket);
	live->socket = -1;
	live->browser.is_over = true;
}

/* The recorder may send them as fast as they are read, and keys must get their turn. */
static int take_periods(struct live *live, struct bee_error *err)
{
	struct pollfd waiting = { .fd = live->socket, .events = POLLIN };
	struct bee_period period;
	size_t count = 0;

	for (; count < BEE_MAX_UNREAD_PERIODS && live->socket >= 0 && poll(&waiting, 1, 0) > 0;
	     count++)
		if (!bee_period_receive(live->socket, &period))
			stop_listening(live);
		else if (bee_recent_add(&live->recent, &period, &live->options->filter, err) < 0)
			return -1;
	if (!count)
		return 0;
	bee_output_tail_read(&live->tail, &live->browser.output);
	show_latest(live);
	return 0;
}

static void hold_moment(struct live *live)
{
	struct bee_error failure;

	live->paused_fd = bee_recent_capture(&live->recent, live->browser.window_s, &failure);
	if (live->paused_fd < 0)
		bee_browser_say(&live->browser, failure.text);
}

static void release_moment(struct live *live)
{
	if (live->paused_fd >= 0)
		close(live->paused_fd);
	live->paused_fd = -1;
}

static void grant(struct live *live, enum bee_wish wish)
{
	bool is_paused = live->browser.is_paused;

	if (wish == BEE_WISH_PAUSE || (wish == BEE_WISH_SAVE && !is_paused))
		hold_moment(live);
	if (wish == BEE_WISH_SAVE && live->paused_fd >= 0)
		bee_top_save(live->options, &live->browser, live->paused_fd);
	if (!is_paused)
		release_moment(live);
	if (wish == BEE_WISH_MOMENT)
		show_latest(live);
}

/* What was recorded stays on the screen once the recording is over. */
static int browse(struct live *live, struct bee_error *err)
{
	enum bee_wish wish;

	while ((wish = bee_browser_step(&live->browser, live->socket)) != BEE_WISH_QUIT) {
		grant(live, wish);
		if (take_periods(live, err) < 0)
			return -1;
		if (live->browser.is_over && !live->recent.periods.len)
			break;
	}
	return 0;
}

static void say_losses(const struct bee_recent *recent)
{
	if (recent->lost_records)
		bee_say("lost %s records in all",
			bee_amount(BEE_UNIT_COUNT, (double)recent->lost_records).text);
	if (recent->missed_ns)
		bee_say("the screen missed %s, while it was stopped or too slow",
			bee_amount(BEE_UNIT_NS, (double)recent->missed_ns).text);
}

static int show(struct live *live, struct bee_error *err, int *status)
{
	int result, ending = 0;

	bee_offer_to_oom_killer();
	result = bee_terminal_open(live->recorder, err) < 0 ? -1 : browse(live, err);
	bee_terminal_close();
	/* That ends the recording. */
	stop_listening(live);
	bee_child_wait(live->recorder, &ending, 0);
	bee_output_tail_finish(&live->tail);
	say_losses(&live->recent);
	release_moment(live);
	bee_browser_free(&live->browser);
	bee_recent_free(&live->recent);
	*status = WIFEXITED(ending) ? WEXITSTATUS(ending) : STATUS_SIGNAL_BASE + WTERMSIG(ending);
	if (WIFSIGNALED(ending))
		bee_say("the recorder was ended by a signal: %s", strsignal(WTERMSIG(ending)));
	return result;
}

int bee_top_record(struct bee_options *options, struct bee_error *err, int *status)
{
	struct live live = { .options = options,
			     .browser = { .is_live = true, .window_s = BEE_DEFAULT_WINDOW_S },
			     .paused_fd = -1 };
	struct bee_output_needs needs = { .timeline = true };
	struct bee_record_config config;
	int ends[2];

	options->record.period_ns = BEE_NS_PER_S;
	if (bee_plan_recording(options, &needs, err, &config) < 0)
		return -1;
	/* If it were ignored, the recorder's status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	if (bee_output_tail_start(&live.tail) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
	    (live.recorder = bee_peer_fork()) < 0)
		return bee_fail(
			err, errno,
			"cannot start the recorder: %s; raise the limits on processes and open files",
			strerror(errno));
	live.socket = ends[!live.recorder];
	close(ends[!!live.recorder]);
	return live.recorder ? show(&live, err, status) : record(&live, &config, err, status);
}
