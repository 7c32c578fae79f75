/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How a recording is followed as it goes. It is cut into periods, and each period is a small capture
 * of its own, in memory, with its names. A subscriber is a process that is sent them. It can be slow
 * or stuck without holding up the recording, and its memory stays level if it forgets each period.
 */
#ifndef BEE_RECORD_STORE_PERIOD_H
#define BEE_RECORD_STORE_PERIOD_H

#include <sys/types.h>

#include "analysis/timeline/timeline.h"

/* A period ends early once it holds this much. */
#define BEE_PERIOD_BYTES (2 * BEE_MIB)
/* After one of this size, enough memory is free to be worth handing back. */
#define BEE_LARGE_PERIOD_BYTES (256 * BEE_KIB)
/* How many periods may wait for a subscriber. Later ones are dropped, and counted. */
#define BEE_MAX_UNREAD_PERIODS 8

/* A subscriber that cannot wait gets a draft of a period whose names are late, and then a repeat. */
enum bee_edition { BEE_ONLY_EDITION, BEE_DRAFT, BEE_REPEAT };

struct bee_period {
	enum bee_edition edition;
	int fd; /* shared with other subscribers, so read it with pread() */
	uint32_t
		nr_dropped; /* periods just before this one, for which the subscriber was too slow */
	uint64_t
		body_bytes; /* all but the ending: bodies in a row, and the last ending, are a capture */
};

/* Runs in the subscriber, with SIGINT, SIGTERM and SIGHUP ignored. If it ends, so does the recording. */
typedef int bee_subscriber_fn(void *context, int socket, struct bee_error *err);

/* The recorder's side of one. */
struct bee_subscriber {
	pid_t pid; /* 0 if there is none */
	int socket;
	bool takes_drafts; /* set it after the start */
	uint32_t nr_unread, nr_dropped;
};

/* Forks. Call it before the recording starts, and put @out into the request. */
int bee_subscriber_start(const char *name, bee_subscriber_fn *run, void *context,
			 struct bee_error *err, struct bee_subscriber *out);
/* Never waits. @period stays the caller's. */
void bee_subscriber_send(struct bee_subscriber *subscriber, const struct bee_period *period);
bool bee_subscriber_has_ended(struct bee_subscriber *subscriber);
/* Tells it that no period follows, and waits for it. Fails with its error, if it had one. */
int bee_subscriber_finish(struct bee_subscriber *subscriber, struct bee_error *err);

/*
 * For the subscriber: waits for the next period, whose descriptor it must close. False once the
 * recording is over. poll() tells when @socket has either to say.
 */
bool bee_period_receive(int socket, struct bee_period *out);
/* Writes its body to @fd, and perhaps its ending. Gives 0, or -1 with errno set. */
int bee_period_copy(const struct bee_period *period, bool has_ending, int fd);
/* For a store of CPU and off-CPU profiles. It borrows the rules of @users, which may be NULL. */
struct bee_timeline_filter bee_period_filter(const struct bee_timeline_filter *users);
/* Opens it for views, and reads no other file for that. @filter must outlive it. NULL on failure. */
struct bee_timeline *bee_period_open(const struct bee_period *period,
				     const struct bee_timeline_filter *filter,
				     struct bee_error *err);
/* Closes the timeline and its capture, but not the period's descriptor. */
void bee_period_close(struct bee_timeline *timeline);

#endif
