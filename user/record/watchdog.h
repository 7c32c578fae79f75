/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A thread that takes the signals that end a recording, so that they are heard even while the main
 * thread is stuck on a disk or a terminal. It ends the program if that lasts, or at a second signal.
 */
#ifndef BEE_RECORD_WATCHDOG_H
#define BEE_RECORD_WATCHDOG_H

#include <pthread.h>
#include <signal.h>

#include "base/error.h"

struct bee_watchdog {
	/* Set these, and zero the rest. */
	void (*before_exit)(void *context); /* runs in the watchdog's thread, and must not block */
	void *context;
	int failure_status;

	sigset_t signals;
	pthread_t thread, main_thread;
	bool is_running;
	pthread_mutex_t lock; /* for what follows */
	uint64_t deadline_ns; /* see bee_watchdog_guard() */
	int signal; /* the first one, or 0 */
	bool is_from_terminal;
};

/* Blocks those signals, which is all that may happen before a command is forked. */
void bee_watchdog_init(struct bee_watchdog *watchdog);
/* The main thread gets a SIGCHLD along with the first signal, to wake it. */
int bee_watchdog_start(struct bee_watchdog *watchdog, struct bee_error *err);
/* Leaves the signals blocked. Harmless if it does not run. */
void bee_watchdog_stop(struct bee_watchdog *watchdog);

/*
 * The main thread is recording, so it must keep running, and should end by @deadline_ns of
 * CLOCK_MONOTONIC, which may be UINT64_MAX. With 0, it may wait as long as it likes.
 */
void bee_watchdog_guard(struct bee_watchdog *watchdog, uint64_t deadline_ns);
bool bee_watchdog_is_interrupted(struct bee_watchdog *watchdog);
/* What to end a command with: 0 if the terminal has sent it the signal already. */
int bee_watchdog_command_signal(struct bee_watchdog *watchdog);

#endif
