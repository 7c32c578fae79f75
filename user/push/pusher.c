// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes a request of each period, tries each until it is taken or refused, and counts the rest. */
#include "push/pusher.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/children.h"
#include "base/clock.h"
#include "found.h"
#include "push/http.h"
#include "push/queue.h"
#include "push/series.h"

#if BEE_HAS_CURL

#define FIRST_PAUSE_NS BEE_NS_PER_S
#define MAX_PAUSE_NS (60 * BEE_NS_PER_S)
#define MAX_ASKED_PAUSE_NS (300 * BEE_NS_PER_S)
/* At the end of a recording, this long with nothing delivered gives up the rest. */
#define LAST_CHANCE_NS (5 * BEE_NS_PER_S)
#define TELL_EVERY_NS (600 * BEE_NS_PER_S)
#define MAX_WAIT_MS 1000

struct pusher {
	const struct bee_push_config *config;
	struct bee_credentials credentials;
	struct bee_http *http;
	struct bee_push_queue queue;
	uint64_t pause_ns, next_try_ns;
	uint64_t nr_sent, nr_refused; /* periods */
	long trouble; /* the last answer's status plus 1, if it was no success; or 0 */
	uint64_t told_ns;
	struct bee_error why;
};

static uint64_t now_ns(void)
{
	return bee_clock_ns(CLOCK_MONOTONIC);
}

static void enqueue(struct pusher *pusher, const struct bee_period *period)
{
	struct bee_timeline_filter filter = bee_period_filter(pusher->config->filter);
	struct bee_timeline *timeline = bee_period_open(period, &filter, &pusher->why);
	struct bee_buf body = { 0 };
	struct bee_series_list list;

	pusher->queue.nr_dropped += period->nr_dropped + !timeline;
	if (!timeline)
		return;
	bee_series_list_make(pusher->config, timeline, &list);
	if (list.all.len) {
		if (pusher->config->protocol == BEE_OTLP)
			bee_encode_otlp(&list, &body);
		else
			bee_encode_pyroscope(&list, &body);
		bee_push_queue_add(&pusher->queue, body, now_ns());
	}
	bee_series_list_free(&list);
	bee_period_close(timeline);
}

/* OTLP forbids any other retry: a collector's 500 is for good, and would hold up the queue. */
static bool may_pass(const struct pusher *pusher, long status)
{
	if (!status || status == 429 || (status >= 502 && status <= 504))
		return true;
	return pusher->config->protocol != BEE_OTLP &&
	       (status == 408 || (status >= 500 && status != 501));
}

static const char *remedy_for(const struct pusher *pusher, const struct bee_answer *answer)
{
	if (answer->is_untrusted)
		return "if its authority is your own, give --push-ca";
	if (answer->status == 401 || answer->status == 403)
		return "check the credentials in --push-auth or " BEE_PUSH_AUTH_VARIABLE;
	if (may_pass(pusher, answer->status) || answer->status == 500)
		return "check the server, and the way to it";
	if (answer->status == 400 || answer->status == 413 || answer->status / 100 == 2)
		return "check the server's limits and version, and this machine's clock";
	return "check the URL, and that the server takes profiles";
}

/* A log gets each new kind of trouble, and a reminder now and then. */
static void tell_of_trouble(struct pusher *pusher, struct bee_answer *answer)
{
	char status[32] = "";
	char *said = bee_buf_text(&answer->body);

	said[strcspn(said, "\r\n")] = '\0';
	if (answer->status)
		snprintf(status, sizeof(status), "status %ld%s", answer->status, *said ? ", " : "");
	bee_error_set(&pusher->why, EIO, false, "%s%s; %s", status, said,
		      remedy_for(pusher, answer));
	if (pusher->trouble != answer->status + 1 || now_ns() - pusher->told_ns >= TELL_EVERY_NS) {
		pusher->told_ns = now_ns();
		bee_warn("cannot push to %s (%zu periods wait, %ju are lost): %s",
			 pusher->config->url, pusher->queue.requests.len,
			 (uintmax_t)(pusher->queue.nr_dropped + pusher->nr_refused),
			 pusher->why.text);
	}
	pusher->trouble = answer->status + 1;
}

/* The pauses are uneven, so that a fleet does not come back all at once. */
static void back_off(struct pusher *pusher, uint64_t asked_ns)
{
	uint64_t pause_ns = BEE_MIN(BEE_MAX(2 * pusher->pause_ns, FIRST_PAUSE_NS), MAX_PAUSE_NS);

	pusher->pause_ns = pause_ns;
	pause_ns -= bee_hash_u64(now_ns()) % (pause_ns / 2);
	pusher->next_try_ns = now_ns() + BEE_MAX(pause_ns, BEE_MIN(asked_ns, MAX_ASKED_PAUSE_NS));
}

/* OTLP tells of rejected profiles in a successful answer, whose body then becomes the reason. */
static bool is_accepted(const struct pusher *pusher, struct bee_answer *answer)
{
	struct bee_buf reason = { 0 };

	if (answer->status / 100 != 2)
		return false;

	bool is_rejected = pusher->config->protocol == BEE_OTLP &&
			   bee_otlp_rejected(&answer->body, &reason);

	bee_vec_free(&answer->body);
	answer->body = reason;
	return !is_rejected;
}

static void take_answer(struct pusher *pusher, struct bee_answer *answer)
{
	pusher->queue.is_posting = false;
	if (pusher->config->protocol == BEE_OTLP && answer->status >= 400)
		bee_otlp_unwrap_failure(&answer->body);
	if (may_pass(pusher, answer->status)) {
		back_off(pusher, answer->retry_after_ns);
		tell_of_trouble(pusher, answer);
		return;
	}
	pusher->pause_ns = 0;
	bee_push_queue_pop(&pusher->queue);
	if (!is_accepted(pusher, answer)) {
		pusher->nr_refused++;
		tell_of_trouble(pusher, answer);
		return;
	}
	pusher->nr_sent++;
	if (pusher->trouble)
		bee_say("pushing to %s again; %ju periods are lost", pusher->config->url,
			(uintmax_t)(pusher->queue.nr_dropped + pusher->nr_refused));
	pusher->trouble = 0;
}

/* Works or waits for a moment. True if @socket, which may be -1, has something to say. */
static bool step(struct pusher *pusher, int socket)
{
	struct pollfd readable = { .fd = socket, .events = POLLIN };
	uint64_t pause_ns = pusher->next_try_ns - BEE_MIN(pusher->next_try_ns, now_ns());

	if (!pusher->queue.is_posting && pusher->queue.requests.len && !pause_ns) {
		bee_http_post(pusher->http, &pusher->queue.requests.at[0].body);
		pusher->queue.is_posting = true;
	}
	if (!pusher->queue.is_posting)
		return poll(&readable, 1,
			    pusher->queue.requests.len ?
				    (int)BEE_MIN(pause_ns / BEE_NS_PER_MS + 1, MAX_WAIT_MS) :
				    -1) > 0;

	struct bee_answer *answer = bee_http_advance(pusher->http, socket, MAX_WAIT_MS);

	if (answer)
		take_answer(pusher, answer);
	return poll(&readable, 1, 0) > 0;
}

static void send_the_rest(struct pusher *pusher)
{
	uint64_t deadline_ns = now_ns() + LAST_CHANCE_NS;

	pusher->pause_ns = pusher->next_try_ns = 0;
	while (pusher->queue.requests.len && now_ns() < deadline_ns) {
		uint64_t nr_sent = pusher->nr_sent;

		step(pusher, -1);
		if (pusher->nr_sent > nr_sent)
			deadline_ns = now_ns() + LAST_CHANCE_NS;
	}
}

static int run(void *context, int socket, struct bee_error *err)
{
	struct pusher *pusher = context;
	struct bee_period period;

	bee_child_be_nice(0);
	pusher->http = bee_http_create(pusher->config, &pusher->credentials);
	bee_error_set(&pusher->why, EIO, false, "no answer came in time; check the server");
	for (;;) {
		if (!step(pusher, socket))
			continue;
		if (!bee_period_receive(socket, &period))
			break;
		enqueue(pusher, &period);
		close(period.fd);
	}
	send_the_rest(pusher);
	bee_http_destroy(pusher->http);
	bee_push_queue_clear(&pusher->queue);

	uintmax_t nr_sent = pusher->nr_sent,
		  nr_lost = pusher->nr_refused + pusher->queue.nr_dropped;

	if (nr_lost)
		return bee_fail(err, EIO,
				"pushed %ju of %ju periods to %s (%ju refused, %ju dropped): %s",
				nr_sent, nr_sent + nr_lost, pusher->config->url,
				(uintmax_t)pusher->nr_refused, (uintmax_t)pusher->queue.nr_dropped,
				pusher->why.text);
	bee_say("pushed %ju period%s to %s", nr_sent, nr_sent == 1 ? "" : "s", pusher->config->url);
	return 0;
}

int bee_push_subscribe(const struct bee_push_config *config, struct bee_error *err,
		       struct bee_subscriber *out)
{
	struct pusher pusher = { .config = config };

	if (config->ca_path && access(config->ca_path, R_OK) < 0)
		return bee_fail(err, errno, "cannot read %s: %s; give --push-ca a PEM file",
				config->ca_path, strerror(errno));

	bool has_failed = bee_http_load(err) < 0 ||
			  bee_credentials_read(config->auth_path, err, &pusher.credentials) < 0 ||
			  bee_subscriber_start("beeread-push", run, &pusher, err, out) < 0;

	bee_credentials_free(&pusher.credentials);
	return has_failed ? -1 : 0;
}

#else

int bee_push_subscribe(const struct bee_push_config *config, struct bee_error *err,
		       struct bee_subscriber *out)
{
	(void)config;
	(void)out;
	return bee_http_load(err);
}

#endif
