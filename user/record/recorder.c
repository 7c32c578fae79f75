// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs a recording: its command, its signals, its session and its ending. */
#include "record/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/children.h"
#include "base/clock.h"
#include "base/proxy.h"
#include "record/store/capture_file.h"
#include "record/calm.h"
#include "record/command.h"
#include "record/destination.h"
#include "record/ending.h"
#include "record/encode/machine.h"
#include "record/module/isolation.h"
#include "record/module/module.h"
#include "record/perf/live.h"
#include "record/perf/perf_events.h"
#include "record/perf/probes.h"
#include "process/cpus.h"
#include "process/procfs.h"
#include "record/periods.h"
#include "record/progress.h"
#include "record/perf/sample_rate.h"
#include "record/config/features.h"
#include "record/survivors.h"
#include "record/watchdog.h"
#include "record/windows.h"

#define DRAIN_EVERY_MS 125
/* The least time between two drains, however busy the rings. */
#define NAP_US 1000
#define PROGRESS_EVERY_NS (400 * BEE_NS_PER_MS)
/* A reader that waits behind the load that it watches loses records. */
#define NICENESS (-10)
#define STATUS_FAILED_WITH_COMMAND 125

struct bee_recorder {
	const struct bee_record_request *request;
	struct bee_record_config config; /* the request's, less what this machine lacks */
	struct bee_session session;
	struct bee_command command;
	struct bee_probes probes;
	struct bee_windows windows;
	struct bee_periods periods;
	struct bee_calm calm;
	struct bee_destination destination;
	uint64_t end_ns; /* or UINT64_MAX */
	enum bee_cutoff cutoff;
	struct bee_rate_limit rate_limit;
	sigset_t old_signal_mask;
	int signal_fd; /* for the signals that the watchdog does not take */
	struct bee_watchdog watchdog;
	struct bee_cleanup cleanup; /* in place once it has started */
	bool was_woken; /* before its last wait for work was up */
	bool runs_on; /* the command, after the recording has had to stop */
	int result;
	struct bee_error err; /* if @result is -1 */
};

/* From here on, Ctrl-C ends the recording and not the program. */
static int catch_signals(struct bee_recorder *recorder, struct bee_error *err)
{
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGCHLD);
	if (bee_has_windows(&recorder->config.windows))
		sigaddset(&caught, SIGUSR1);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	bee_watchdog_init(&recorder->watchdog);
	recorder->signal_fd = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
	if (recorder->signal_fd < 0)
		return bee_fail(err, errno,
				"cannot watch for signals: %s; the kernel needs CONFIG_SIGNALFD",
				strerror(errno));
	return 0;
}

static void read_signals(struct bee_recorder *recorder)
{
	struct signalfd_siginfo info;

	while (read(recorder->signal_fd, &info, sizeof(info)) == sizeof(info))
		recorder->windows.is_requested |= info.ssi_signo == SIGUSR1;
}

static void release_signals(struct bee_recorder *recorder)
{
	bee_watchdog_stop(&recorder->watchdog);
	if (recorder->signal_fd >= 0) {
		read_signals(recorder);
		close(recorder->signal_fd);
	}
	recorder->signal_fd = -1;
	sigprocmask(SIG_SETMASK, &recorder->old_signal_mask, NULL);
}

static bool is_time_to_end(struct bee_recorder *recorder)
{
	return bee_session_now_ns(&recorder->session) >= recorder->end_ns ||
	       bee_watchdog_is_interrupted(&recorder->watchdog);
}

/*
 * A thread that no signal can wake would keep the device open, and so its hooks set. Nor would the
 * proxy and the keeper of the rate limit see us end. Window writers hold incidents, and may finish.
 */
static void leave_in_haste(void *context)
{
	struct bee_recorder *recorder = context;
	pid_t command = recorder->command.pid;

	bee_session_halt(&recorder->session);
	if (command > 0 && is_time_to_end(recorder))
		kill(command, bee_watchdog_command_signal(&recorder->watchdog));
	bee_sample_rate_release(recorder->rate_limit);
	bee_proxy_dismiss();
}

static int settle_config(struct bee_record_config *config, uint32_t available,
			 struct bee_error *err)
{
	if (config->pid) {
		uint32_t pid = (uint32_t)bee_proc_status_number(config->pid, "Tgid");

		if (!pid)
			return bee_fail(err, ESRCH,
					"there is no process %u; find its id with ps or pgrep",
					config->pid);
		config->pid = pid;
	}
	if (bee_has_wait_trigger(&config->windows) && !(available & BEE_SOURCE_SCHED))
		return bee_fail(
			err, ENOTSUP,
			"--trigger-latency and --trigger-blocked need a kernel with tracepoints; write windows with SIGUSR1 instead");
	bee_features_limit(config,
			   available & ~(bee_cpu_frequency_khz(0) ? 0U : BEE_SOURCE_FREQUENCY));
	if (config->nr_samplers && bee_is_cpu_clock(&config->samplers[0].event) &&
	    !bee_has_precise_timers())
		bee_say("note: samples come with the kernel's tick, and miss work that keeps step with it; sampling between ticks needs CONFIG_HIGH_RES_TIMERS");
	if (!(config->features & (BEE_SOURCE_SAMPLES | BEE_SOURCE_SCHED)))
		return bee_fail(err, ENOTSUP, "that leaves nothing to record; add -S timer");
	return bee_perf_events_check(config, err);
}

/* After the fork, so that the command inherits none of this. */
static void claim_resources(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, NICENESS);
	bee_offer_to_oom_killer();
}

static int start_session(struct bee_recorder *recorder, struct bee_error *err)
{
	const struct bee_record_config *config = &recorder->config;
	const char *path = recorder->request->capture_path;
	uint32_t followed_pid = config->command ? (uint32_t)recorder->command.pid : config->pid;
	struct bee_session *session = &recorder->session;
	struct bee_outfile *capture = &recorder->destination.file;
	bool has_windows = bee_has_windows(&config->windows);

	session->naming = recorder->request->naming;
	session->keeps_no_capture = recorder->request->keeps_no_capture;
	recorder->rate_limit = bee_sample_rate_obey(&recorder->config);
	if (session->keeps_no_capture)
		return bee_session_prepare(session, config, followed_pid, "memory", err) < 0 ?
			       -1 :
			       bee_session_start(session, -1, err);
	if ((!capture->path && bee_capture_file_open(path, has_windows, err, capture) < 0) ||
	    bee_session_prepare(session, config, followed_pid, capture->path, err) < 0)
		return -1;
	bee_destination_prepare(&recorder->destination, session->encoder.writer);
	if (has_windows) {
		int result = bee_windows_start(&recorder->windows, recorder->request, capture,
					       session, err);

		/* It has served to choose the path. Each window opens a file of its own. */
		bee_outfile_close(capture);
		return result;
	}
	return bee_session_start(session, capture->fd, err);
}

static int publish(struct bee_recorder *recorder, struct bee_error *err)
{
	struct bee_outfile *capture = &recorder->destination.file;

	return capture->path ? bee_capture_file_publish(capture, err) : 0;
}

static int open_source(struct bee_record_config *config, struct bee_error *err,
		       struct bee_live_source **out)
{
	return config->from == BEE_FROM_PERF ? bee_perf_source_open(config, err, out) :
					       bee_module_open(err, out);
}

static int start(struct bee_recorder *recorder, struct bee_error *err)
{
	struct bee_record_config *config = &recorder->config;
	struct bee_session *session = &recorder->session;
	const char *path = recorder->request->capture_path;

	/* Opening a named pipe waits for its reader. Nothing is held yet, and Ctrl-C still works. */
	if (path && bee_is_stream(path) &&
	    bee_capture_file_open(path, false, err, &recorder->destination.file) < 0)
		return -1;
	/* Early, so that the child never holds the device or the capture's lock. */
	if (catch_signals(recorder, err) < 0 || bee_scope_source_prepare_command(config, err) < 0 ||
	    (config->command &&
	     bee_command_fork(&recorder->command, config, &recorder->old_signal_mask, err) < 0))
		return -1;
	claim_resources();
	bee_leave_isolated_cpus();
	bee_watchdog_guard(&recorder->watchdog, UINT64_MAX);
	if (bee_watchdog_start(&recorder->watchdog, err) < 0 ||
	    open_source(config, err, &session->source) < 0 || bee_proc_check(err) < 0 ||
	    settle_config(config, session->source->available, err) < 0 ||
	    bee_probes_open(&recorder->probes, config, err) < 0 || start_session(recorder, err) < 0)
		return -1;
	if (bee_periods_start(&recorder->periods, recorder->request, session, err) < 0)
		return -1;
	bee_probes_in_use(&recorder->probes);
	recorder->end_ns = config->duration_ns ? session->handled_ns + config->duration_ns :
						 UINT64_MAX;
	if (config->duration_ns)
		bee_watchdog_guard(&recorder->watchdog,
				   recorder->end_ns - session->clock_offset_ns);
	/* Whoever waits for the line below may rely on the file. Only a command can still fail. */
	if (!config->command && publish(recorder, err) < 0)
		return -1;
	bee_announce(config);
	return config->command ? bee_command_release(&recorder->command, err) : 0;
}

/* Asking /proc is dear, and can wait a moment while the process is giving samples. */
static bool followed_has_ended(struct bee_recorder *recorder, uint64_t now_ns)
{
	const struct bee_process *process =
		bee_map_get_ptr(&recorder->session.encoder.tasks.processes, recorder->config.pid);

	if (recorder->config.command)
		return bee_command_has_ended(&recorder->command);
	if (process && process->sampled_ns + 2 * DRAIN_EVERY_MS * BEE_NS_PER_MS > now_ns)
		return false;
	return recorder->config.pid && bee_proc_has_ended(recorder->config.pid);
}

static void wait_for_work(struct bee_recorder *recorder, uint64_t limit_ns)
{
	bool can_drain = !bee_stream_is_behind(&recorder->destination.stream);
	struct pollfd fds[] = {
		{ .fd = recorder->signal_fd, .events = POLLIN },
		{ .fd = bee_stream_fd(&recorder->destination.stream), .events = POLLOUT },
		{ .fd = bee_sideband_runtime_fd(recorder->session.sideband.sideband),
		  .events = POLLIN },
		{ .fd = can_drain ? recorder->session.source->source.fd : -1, .events = POLLIN },
		{ .fd = recorder->periods.request ? bee_live_names_fd(&recorder->session.names) :
						    -1,
		  .events = POLLIN },
	};
	uint64_t every_ms =
		BEE_MAX(bee_calm_patience_ns(&recorder->calm, &recorder->session) / BEE_NS_PER_MS,
			DRAIN_EVERY_MS);

	limit_ns = BEE_MIN(limit_ns,
			   bee_runtimes_patience_ns(bee_session_runtimes(&recorder->session)));
	recorder->was_woken =
		poll(fds, BEE_ARRAY_LEN(fds), (int)BEE_MIN(every_ms, limit_ns / BEE_NS_PER_MS + 1));
	if (fds[0].revents)
		read_signals(recorder);
	if (fds[1].revents)
		bee_stream_pump(&recorder->destination.stream);
	if (fds[2].revents && eventfd_read(fds[2].fd, &(eventfd_t){ 0 }) == 0)
		bee_runtimes_expect(bee_session_runtimes(&recorder->session));
}

static int drain(struct bee_recorder *recorder, struct bee_error *err)
{
	struct bee_session *session = &recorder->session;
	struct bee_periods *periods = recorder->periods.request ? &recorder->periods : NULL;
	uint64_t delivered = session->encoder.delivered, limit_ns = recorder->end_ns;

	if (session->store)
		limit_ns = BEE_MIN(limit_ns, recorder->windows.next_flush_ns);
	if (periods)
		limit_ns = BEE_MIN(limit_ns, periods->end_ns);
	if (bee_session_drain(session, limit_ns, err) < 0 ||
	    (session->handled_ns < recorder->end_ns &&
	     ((periods && bee_periods_tend(periods, err) < 0) ||
	      (session->store && bee_windows_tend(&recorder->windows, err) < 0))))
		return -1;
	if (recorder->windows.is_writer)
		return 0;
	/* The rings may be full of records that are not yet due. */
	if (recorder->was_woken && session->encoder.delivered == delivered)
		usleep(NAP_US);
	recorder->destination.drained_ns = bee_session_now_ns(session);
	return session->keeps_no_capture ?
		       0 :
		       bee_destination_check_disk(&recorder->destination, session, err);
}

/* A recorder that has fallen behind must not put several intervals into the last window. */
static bool owes_window(const struct bee_recorder *recorder)
{
	return recorder->session.store && recorder->windows.next_flush_ns < recorder->end_ns;
}

static int run(struct bee_recorder *recorder, struct bee_error *err)
{
	const struct bee_encoder *counts = &recorder->session.encoder;
	struct bee_destination *destination = &recorder->destination;
	uint64_t now_ns = recorder->session.handled_ns, shown_ns = now_ns;

	destination->drained_ns = now_ns;
	for (;;) {
		wait_for_work(recorder, recorder->end_ns - BEE_MIN(now_ns, recorder->end_ns));
		now_ns = bee_session_now_ns(&recorder->session);
		if ((now_ns >= recorder->end_ns && !owes_window(recorder)) ||
		    bee_watchdog_is_interrupted(&recorder->watchdog) ||
		    followed_has_ended(recorder, now_ns) ||
		    bee_periods_lost_subscriber(&recorder->periods))
			return 0;
		if ((bee_stream_is_behind(&destination->stream) ?
			     bee_destination_check_stream(destination, now_ns, err) :
			     drain(recorder, err)) < 0)
			return -1;
		if (recorder->windows.is_writer)
			return 0;
		if (now_ns - shown_ns >= PROGRESS_EVERY_NS) {
			shown_ns = now_ns;
			bee_progress_show(&recorder->config, now_ns - counts->machine.start_ns,
					  counts->samples, counts->delivered - counts->samples,
					  counts->lost);
		}
	}
}

/* After a failure, keeps what has been handled. The command is not to pay for it, and runs on. */
static void stop_early(struct bee_recorder *recorder, const struct bee_error *cause)
{
	struct bee_session *session = &recorder->session;

	recorder->cutoff = bee_cutoff_for(cause);
	if (!bee_session_abandon(session))
		session->handled_ns = bee_writer_rewind(session->encoder.writer);
	bee_say("%s", cause->text);
	if (!bee_command_has_ended(&recorder->command))
		bee_say("the recording has stopped; %s runs on", recorder->config.command[0]);
}

static void record(struct bee_recorder *recorder, struct bee_error *err)
{
	bool has_failed = (recorder->config.command && publish(recorder, err) < 0) ||
			  run(recorder, err) < 0;

	if (recorder->windows.is_writer)
		return;
	bee_destination_free_reserve(&recorder->destination);
	if (has_failed || bee_session_finish(&recorder->session, recorder->end_ns, err) < 0)
		stop_early(recorder, err);
	bee_watchdog_guard(&recorder->watchdog, 0);
	bee_periods_finish(&recorder->periods, recorder->cutoff);
	bee_live_names_free(&recorder->session.names);
}

static int complete_capture(struct bee_recorder *recorder, struct bee_error *err)
{
	struct bee_session *session = &recorder->session;
	struct bee_writer *writer = session->encoder.writer;
	const struct bee_outfile *capture = &recorder->destination.file;
	int fd = capture->is_stream ? recorder->destination.tables_fd : capture->fd;

	if (session->keeps_no_capture)
		return 0;
	if (session->store)
		return bee_windows_finish(&recorder->windows, recorder->cutoff, err);
	/* If that fails too, the capture still opens, as one that did not finish. */
	if (recorder->destination.stream.failure ||
	    (recorder->cutoff != BEE_CUTOFF_NONE &&
	     bee_write_ending(writer, session, session->handled_ns, recorder->cutoff, err) < 0))
		return 0;
	if (fd >= 0)
		bee_add_names(fd, capture->path, recorder->request->naming, session, writer);
	return 0;
}

static int finish_stream(struct bee_recorder *recorder, struct bee_error *err)
{
	const struct bee_encoder *counts = &recorder->session.encoder;
	bool is_in_haste = bee_watchdog_is_interrupted(&recorder->watchdog) ||
			   recorder->cutoff != BEE_CUTOFF_NONE;

	/* A failure that stopped the recording has been told. */
	if (recorder->destination.stream.failure && recorder->cutoff != BEE_CUTOFF_NONE)
		return 0;
	if (bee_destination_finish_stream(&recorder->destination, is_in_haste, err) < 0)
		return -1;
	bee_say("sent %" PRIu64 " samples and %" PRIu64 " events; %" PRIu64 " were lost",
		counts->samples, counts->delivered - counts->samples, counts->lost);
	return 0;
}

static void end_command(struct bee_recorder *recorder)
{
	struct bee_command *command = &recorder->command;
	uint32_t pid = (uint32_t)command->pid;

	if (bee_command_has_ended(command))
		return;

	struct bee_map family = bee_find_family(&recorder->session.encoder.tasks, pid);

	bee_command_end(command, bee_watchdog_command_signal(&recorder->watchdog));
	/* Being ended by us, when the time is up, is no failure of the command's. */
	if (!bee_watchdog_is_interrupted(&recorder->watchdog))
		command->exit_status = 0;
	bee_say_survivors(&family, pid, command->words[0]);
}

/* Sees the command to the end that it would have had under the recording. */
static void outwait_command(struct bee_recorder *recorder)
{
	while (!bee_command_has_ended(&recorder->command) && !is_time_to_end(recorder)) {
		poll(&(struct pollfd){ .fd = recorder->signal_fd, .events = POLLIN }, 1,
		     DRAIN_EVERY_MS);
		read_signals(recorder);
	}
	if (bee_command_has_ended(&recorder->command))
		bee_say("%s has ended, with status %d", recorder->config.command[0],
			recorder->command.exit_status);
	end_command(recorder);
}

static void free_session(struct bee_recorder *recorder)
{
	bee_windows_free(&recorder->windows);
	bee_periods_free(&recorder->periods);
	bee_session_free(&recorder->session);
	bee_sample_rate_restore(&recorder->config, recorder->rate_limit);
	recorder->rate_limit.hz = 0;
	bee_probes_close(&recorder->probes);
}

/* Naming or an output has run out of memory, and ends the program. */
static void leave_without_memory(void *context)
{
	struct bee_recorder *recorder = context;

	bee_probes_close(&recorder->probes);
	if (!bee_command_has_ended(&recorder->command))
		outwait_command(recorder);
}

struct bee_recorder *bee_recorder_create(const struct bee_record_request *request)
{
	struct bee_recorder *recorder = bee_new(struct bee_recorder);

	*recorder = (struct bee_recorder){
		.request = request,
		.config = request->config,
		.destination = { .reserve_fd = -1, .tables_fd = -1 },
		.end_ns = UINT64_MAX,
		.signal_fd = -1,
		.watchdog = { .before_exit = leave_in_haste,
			      .context = recorder,
			      .failure_status = request->config.command ?
							STATUS_FAILED_WITH_COMMAND :
							EXIT_FAILURE },
	};
	sigprocmask(SIG_BLOCK, NULL, &recorder->old_signal_mask);
	return recorder;
}

static int wind_up(struct bee_recorder *recorder, struct bee_error *err)
{
	bool is_stream = recorder->destination.file.is_stream;

	recorder->cleanup =
		(struct bee_cleanup){ .run = leave_without_memory, .context = recorder };
	bee_cleanup_push(&recorder->cleanup);
	recorder->runs_on = recorder->cutoff != BEE_CUTOFF_NONE &&
			    !bee_command_has_ended(&recorder->command);
	if (!recorder->runs_on)
		end_command(recorder);

	int result = complete_capture(recorder, err);

	/* The outputs then have all the memory to themselves, and Ctrl-C can stop them. */
	free_session(recorder);
	if (!recorder->runs_on && !is_stream)
		release_signals(recorder);
	return result == 0 && is_stream ? finish_stream(recorder, err) : result;
}

bool bee_recorder_run(struct bee_recorder *recorder, struct bee_finished_capture *out)
{
	const struct bee_windows *windows = &recorder->windows;
	struct bee_error *err = &recorder->err;

	recorder->result = start(recorder, err);
	if (recorder->result == 0)
		record(recorder, err);
	if (!windows->is_writer)
		bee_progress_clear();
	if (recorder->result < 0) {
		bee_command_end(&recorder->command, 0);
		free_session(recorder);
	} else if (!windows->is_writer) {
		recorder->result = wind_up(recorder, err);
	}

	const struct bee_outfile *file = windows->file.path ? &windows->file :
							      &recorder->destination.file;

	*out = (struct bee_finished_capture){ .fd = file->fd,
					      .path = file->path,
					      .number = windows->number };
	return recorder->result == 0 && file->path && !file->is_stream;
}

static int judge(struct bee_recorder *recorder, const struct bee_error *failure,
		 struct bee_error *err)
{
	if (recorder->result < 0)
		failure = &recorder->err;
	if (recorder->cutoff != BEE_CUTOFF_NONE) {
		if (failure)
			bee_say("%s", failure->text);
		if (recorder->runs_on)
			outwait_command(recorder);
		return bee_fail(
			err, EIO,
			"the recording stopped early, so what was made from it is incomplete");
	}
	if (failure) {
		*err = *failure;
		return -1;
	}
	if (recorder->windows.has_failed)
		return bee_fail(err, EIO,
				"an earlier window could not be written; its own message says why");
	return 0;
}

int bee_recorder_finish(struct bee_recorder *recorder, const struct bee_error *failure,
			struct bee_error *err, int *command_status)
{
	if (recorder->windows.is_writer) {
		if (failure)
			bee_say("%s", failure->text);
		_exit(failure ? EXIT_FAILURE : EXIT_SUCCESS);
	}

	int result = judge(recorder, failure, err);

	if (recorder->cleanup.run)
		bee_cleanup_pop(&recorder->cleanup);
	*command_status = recorder->command.exit_status;
	release_signals(recorder);
	bee_outfile_close(&recorder->windows.file);
	bee_destination_close(&recorder->destination);
	free(recorder);
	return result;
}
