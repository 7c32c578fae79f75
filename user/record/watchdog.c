// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/watchdog.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/clock.h"
#include "record/progress.h"

/* Seconds for which the main thread may be stuck: once it should have ended, and at any time. */
#define OVERDUE_PATIENCE_S 5
#define PATIENCE_S 60
/* In a second, for the other threads to count as working. */
#define WORK_NS (10 * BEE_NS_PER_MS)
/* sudo and timeout pass on a signal that we have had already. */
#define ECHO_NS BEE_NS_PER_S
#define STATUS_SIGNAL_BASE 128
#define STOP_SIGNAL SIGRTMIN

void bee_watchdog_init(struct bee_watchdog *watchdog)
{
	struct sigaction hangup;

	pthread_mutex_init(&watchdog->lock, NULL);
	sigemptyset(&watchdog->signals);
	sigaddset(&watchdog->signals, SIGINT);
	sigaddset(&watchdog->signals, SIGTERM);
	sigaddset(&watchdog->signals, STOP_SIGNAL);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&watchdog->signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &watchdog->signals, NULL);
}

static void __attribute__((noreturn))
give_up(struct bee_watchdog *watchdog, int status, const char *why)
{
	watchdog->before_exit(watchdog->context);
	if (bee_stderr_is_ready())
		bee_say("%s", why);
	_exit(status);
}

static void take_first_signal(struct bee_watchdog *watchdog, const siginfo_t *info)
{
	pthread_mutex_lock(&watchdog->lock);
	watchdog->signal = info->si_signo;
	watchdog->is_from_terminal = info->si_code == SI_KERNEL;

	bool is_recording = watchdog->deadline_ns;

	pthread_mutex_unlock(&watchdog->lock);
	pthread_kill(watchdog->main_thread, SIGCHLD);
	if (!is_recording && bee_stderr_is_ready())
		bee_say("finishing; interrupt again to give up the outputs");
}

/*
 * For @stuck_s the main thread has not run, and for @idle_s no other has worked either. One that
 * works may be what the main thread is waiting for.
 */
static bool has_waited_enough(struct bee_watchdog *watchdog, unsigned int stuck_s,
			      unsigned int idle_s)
{
	pthread_mutex_lock(&watchdog->lock);

	bool is_overdue = watchdog->signal || bee_clock_ns(CLOCK_MONOTONIC) > watchdog->deadline_ns;
	bool result = watchdog->deadline_ns &&
		      (stuck_s >= PATIENCE_S || (is_overdue && idle_s >= OVERDUE_PATIENCE_S));

	pthread_mutex_unlock(&watchdog->lock);
	return result;
}

/* It counts its own timeouts and not the clock, which runs on while we are stopped or suspended. */
static void *watch(void *argument)
{
	struct bee_watchdog *watchdog = argument;
	uint64_t first_signal_ns = 0, main_cpu_ns = 0, others_cpu_ns = 0;
	unsigned int stuck_s = 0, idle_s = 0;
	clockid_t main_clock;
	siginfo_t info;

	pthread_getcpuclockid(watchdog->main_thread, &main_clock);
	for (;;) {
		int number =
			sigtimedwait(&watchdog->signals, &info, &(struct timespec){ .tv_sec = 1 });
		uint64_t now_ns = bee_clock_ns(CLOCK_MONOTONIC), cpu_ns = bee_clock_ns(main_clock);

		if (number == STOP_SIGNAL && info.si_pid == getpid())
			return NULL;
		if (number > 0 && !first_signal_ns) {
			first_signal_ns = now_ns;
			take_first_signal(watchdog, &info);
		} else if (number > 0 && now_ns - first_signal_ns > ECHO_NS) {
			give_up(watchdog, STATUS_SIGNAL_BASE + number,
				"interrupted again; 'beeread -i' reads what the capture holds");
		}
		stuck_s = cpu_ns == main_cpu_ns ? stuck_s + (number < 0) : 0;
		main_cpu_ns = cpu_ns;
		cpu_ns = bee_clock_ns(CLOCK_PROCESS_CPUTIME_ID) -
			 bee_clock_ns(CLOCK_THREAD_CPUTIME_ID);
		idle_s = stuck_s && cpu_ns < others_cpu_ns + WORK_NS ? idle_s + (number < 0) : 0;
		others_cpu_ns = cpu_ns;
		if (has_waited_enough(watchdog, stuck_s, idle_s))
			give_up(watchdog, watchdog->failure_status,
				"the recording is stuck, on a disk or terminal that does not answer; name another disk with -D");
	}
}

int bee_watchdog_start(struct bee_watchdog *watchdog, struct bee_error *err)
{
	watchdog->main_thread = pthread_self();
	if (bee_thread_start(watch, watchdog, err, &watchdog->thread) < 0)
		return -1;
	watchdog->is_running = true;
	return 0;
}

void bee_watchdog_stop(struct bee_watchdog *watchdog)
{
	if (!watchdog->is_running)
		return;
	pthread_kill(watchdog->thread, STOP_SIGNAL);
	pthread_join(watchdog->thread, NULL);
	watchdog->is_running = false;
	/* An echo may still be pending, and would end the program once it is unblocked. */
	while (sigtimedwait(&watchdog->signals, NULL, &(struct timespec){ 0 }) > 0)
		;
}

void bee_watchdog_guard(struct bee_watchdog *watchdog, uint64_t deadline_ns)
{
	pthread_mutex_lock(&watchdog->lock);
	watchdog->deadline_ns = deadline_ns;
	pthread_mutex_unlock(&watchdog->lock);
}

bool bee_watchdog_is_interrupted(struct bee_watchdog *watchdog)
{
	pthread_mutex_lock(&watchdog->lock);

	bool result = watchdog->signal;

	pthread_mutex_unlock(&watchdog->lock);
	return result;
}

int bee_watchdog_command_signal(struct bee_watchdog *watchdog)
{
	pthread_mutex_lock(&watchdog->lock);

	int result = watchdog->is_from_terminal ? 0 : watchdog->signal ?: SIGTERM;

	pthread_mutex_unlock(&watchdog->lock);
	return result;
}
