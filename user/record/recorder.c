// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/memfd.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/children.h"
#include "record/capture_file.h"
#include "record/command.h"
#include "record/machine.h"
#include "record/naming.h"
#include "record/perf_events.h"
#include "record/probes.h"
#include "record/procfs.h"
#include "record/progress.h"
#include "record/sample_rate.h"
#include "record/sources.h"
#include "record/windows.h"

#define DRAIN_EVERY_MS 125
/* The least time between two drains, however busy the rings. */
#define NAP_US 1000
#define PROGRESS_EVERY_NS (400 * BEE_NS_PER_MS)
/* A reader that waits behind the load that it watches loses records. */
#define NICENESS (-10)
/* Of a stream's tables, kept in memory so that its frames can be named at the end. */
#define STREAM_TABLE_BYTES (2 * BEE_MIB)

struct recorder {
	const struct bee_record_request *request;
	struct bee_record_config config; /* the request's, less what this machine lacks */
	struct bee_session session;
	struct bee_command command;
	struct bee_probes probes;
	struct bee_windows windows; /* either these or the capture are used */
	struct bee_outfile capture;
	int tables_fd; /* if the capture is a stream */
	uint64_t end_ns; /* or UINT64_MAX */
	uint32_t rate_limit_hz; /* the machine's, at the start */
	sigset_t old_signal_mask;
	int signal_fd;
	bool is_interrupted;
	int command_signal; /* what to end the command with, if it outlasts the recording */
};

/* From here on, Ctrl-C ends the recording and not the program. */
static int catch_signals(struct recorder *recorder, struct bee_error *err)
{
	struct sigaction hangup;
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, SIGCHLD);
	if (bee_has_windows(&recorder->config.windows))
		sigaddset(&caught, SIGUSR1);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&caught, SIGHUP);
	sigprocmask(SIG_BLOCK, &caught, &recorder->old_signal_mask);
	recorder->signal_fd = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
	if (recorder->signal_fd < 0)
		return bee_fail(err, errno,
				"cannot watch for signals: %s; the kernel needs CONFIG_SIGNALFD",
				strerror(errno));
	return 0;
}

static void read_signals(struct recorder *recorder)
{
	struct signalfd_siginfo info;

	while (read(recorder->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		recorder->windows.is_requested |= number == SIGUSR1;
		if (number != SIGINT && number != SIGTERM && number != SIGHUP)
			continue;
		recorder->is_interrupted = true;
		/* What the terminal sends, the command has had as well. */
		recorder->command_signal = info.ssi_code == SI_KERNEL ? 0 : number;
	}
}

static int settle_config(struct bee_record_config *config, const struct bee_info *info,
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
	if (config->windows.trigger_ns && !(info->sources & BEE_SOURCE_SCHED))
		return bee_fail(
			err, ENOTSUP,
			"--trigger-latency needs a kernel with tracepoints; write windows with SIGUSR1 instead");
	bee_sources_limit(config,
			  info->sources & ~(bee_cpu_frequency_khz(0) ? 0U : BEE_SOURCE_FREQUENCY));
	if (!(config->sources & (BEE_SOURCE_SAMPLES | BEE_SOURCE_SCHED)))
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

static int start_session(struct recorder *recorder, struct bee_error *err)
{
	const struct bee_record_config *config = &recorder->config;
	const char *path = recorder->request->capture_path;
	uint32_t followed_pid = config->command ? (uint32_t)recorder->command.pid : config->pid;
	struct bee_session *session = &recorder->session;

	recorder->rate_limit_hz = bee_sample_rate_obey(&recorder->config);
	if (bee_capture_file_open(path, err, &recorder->capture) < 0 ||
	    bee_session_prepare(session, config, followed_pid, recorder->capture.path, err) < 0)
		return -1;
	if (bee_has_windows(&config->windows)) {
		int result = bee_windows_start(&recorder->windows, recorder->request,
					       recorder->capture.path, session, err);

		/* It has served to choose the path. Each window opens a file of its own. */
		bee_outfile_close(&recorder->capture);
		return result;
	}
	if (recorder->capture.is_stream)
		recorder->tables_fd = (int)syscall(SYS_memfd_create, "tables", MFD_CLOEXEC);
	if (recorder->tables_fd >= 0)
		bee_writer_copy_tables(session->translator.writer, recorder->tables_fd,
				       STREAM_TABLE_BYTES);
	return bee_session_start(session, recorder->capture.fd, err);
}

static int publish(struct recorder *recorder, struct bee_error *err)
{
	return recorder->capture.path ? bee_capture_file_publish(&recorder->capture, err) : 0;
}

static int start(struct recorder *recorder, struct bee_error *err)
{
	struct bee_record_config *config = &recorder->config;
	struct bee_session *session = &recorder->session;

	/* First of all, so that the child never holds the device or the capture's lock. */
	if (catch_signals(recorder, err) < 0 || bee_scope_source_prepare_command(config, err) < 0 ||
	    (config->command &&
	     bee_command_fork(&recorder->command, config->command, config->command_output_to_stderr,
			      &recorder->old_signal_mask, err) < 0))
		return -1;
	claim_resources();
	if (bee_device_open(&session->device, err) < 0 || bee_proc_check(err) < 0 ||
	    settle_config(config, &session->device.info, err) < 0 ||
	    bee_probes_open(&recorder->probes, config, err) < 0 || start_session(recorder, err) < 0)
		return -1;
	bee_probes_in_use(&recorder->probes);
	recorder->end_ns = config->duration_ns ? session->handled_ns + config->duration_ns :
						 UINT64_MAX;
	/* Whoever waits for the line below may rely on the file. Only a command can still fail. */
	if (!config->command && publish(recorder, err) < 0)
		return -1;
	bee_announce(config);
	if (config->command &&
	    (bee_command_release(&recorder->command, err) < 0 || publish(recorder, err) < 0))
		return -1;
	return 0;
}

static bool followed_has_ended(struct recorder *recorder)
{
	struct bee_proc_stat stat;

	if (recorder->config.command)
		return bee_command_has_ended(&recorder->command);
	return recorder->config.pid && (!bee_proc_stat(recorder->config.pid, &stat) ||
					(stat.state == 'Z' && stat.nr_threads <= 1));
}

static void wait_for_work(struct recorder *recorder, uint64_t limit_ns)
{
	struct pollfd fds[] = { { recorder->signal_fd, POLLIN },
				{ recorder->session.device.fd, POLLIN } };

	poll(fds, BEE_ARRAY_LEN(fds), (int)BEE_MIN(DRAIN_EVERY_MS, limit_ns / BEE_NS_PER_MS + 1));
	if (fds[0].revents)
		read_signals(recorder);
}

static int drain(struct recorder *recorder, struct bee_error *err)
{
	struct bee_session *session = &recorder->session;
	uint64_t delivered = session->translator.delivered;

	if (!session->spool && bee_session_drain(session, recorder->end_ns, err) < 0)
		return -1;
	if (session->spool &&
	    (bee_session_drain(session, BEE_MIN(recorder->end_ns, recorder->windows.next_flush_ns),
			       err) < 0 ||
	     (session->handled_ns < recorder->end_ns &&
	      bee_windows_tend(&recorder->windows, err) < 0)))
		return -1;
	/* The rings may be full of records that are not yet due. */
	if (session->translator.delivered == delivered)
		usleep(NAP_US);
	return 0;
}

static int run(struct recorder *recorder, struct bee_error *err)
{
	const struct bee_translator *counts = &recorder->session.translator;
	uint64_t now_ns = recorder->session.handled_ns, shown_ns = now_ns;

	for (;;) {
		wait_for_work(recorder, recorder->end_ns - now_ns);
		now_ns = bee_session_now_ns(&recorder->session);
		if (now_ns >= recorder->end_ns || recorder->is_interrupted ||
		    followed_has_ended(recorder))
			return 0;
		if (drain(recorder, err) < 0)
			return -1;
		if (now_ns - shown_ns >= PROGRESS_EVERY_NS) {
			shown_ns = now_ns;
			bee_progress_show(&recorder->config, now_ns - counts->machine.start_ns,
					  counts->samples, counts->delivered - counts->samples,
					  counts->lost);
		}
	}
}

static void say_memo_counts(const char *half, const struct bee_memo_counts *counts)
{
	bee_say("memo of %s stacks: %" PRIu64 " hits in %" PRIu64 "; %" PRIu64 " checked, %" PRIu64
		" differed",
		half, counts->hits, counts->stacks, counts->checked, counts->differed);
}

static int complete_capture(struct recorder *recorder, struct bee_error *err)
{
	struct bee_session *session = &recorder->session;
	int fd = recorder->capture.is_stream ? recorder->tables_fd : recorder->capture.fd;

	if (recorder->config.verifies_memos) {
		say_memo_counts("user", &session->translator.stacks.user_counts);
		say_memo_counts("kernel", &session->translator.stacks.kernel_counts);
	}
	if (session->spool)
		return bee_windows_finish(&recorder->windows, err);
	if (recorder->capture.is_stream)
		bee_say("sent %" PRIu64 " samples and %" PRIu64 " events; %" PRIu64 " were lost",
			session->translator.samples,
			session->translator.delivered - session->translator.samples,
			session->translator.lost);
	if (fd < 0)
		return 0;
	return bee_name_recording(fd, recorder->capture.path, recorder->request->naming,
				  &session->files, session->translator.writer, err);
}

static void end_command(struct recorder *recorder)
{
	bool is_cut_short = !recorder->is_interrupted && !bee_command_has_ended(&recorder->command);

	bee_command_end(&recorder->command, recorder->command_signal);
	/* Being ended by us, when the time is up, is no failure of the command's. */
	if (is_cut_short)
		recorder->command.exit_status = 0;
}

int bee_record(const struct bee_record_request *request, struct bee_error *err, int *command_status)
{
	struct recorder recorder = { request, request->config, .session.device.fd = -1,
				     .tables_fd = -1, .command_signal = SIGTERM };
	const struct bee_outfile *capture = &recorder.capture;
	bool has_started = start(&recorder, err) == 0;
	bool has_failed = !has_started || run(&recorder, err) < 0 ||
			  bee_session_finish(&recorder.session, recorder.end_ns, err) < 0;

	bee_progress_clear();
	bee_sample_rate_restore(&recorder.config, recorder.rate_limit_hz);
	end_command(&recorder);
	*command_status = recorder.command.exit_status;
	if (!has_failed)
		has_failed = complete_capture(&recorder, err) < 0;
	else if (has_started && bee_session_abandon(&recorder.session))
		complete_capture(&recorder, &(struct bee_error){ 0 });
	/* The replay then has all the memory to itself, and Ctrl-C can stop it. */
	bee_windows_free(&recorder.windows);
	bee_session_free(&recorder.session);
	bee_probes_close(&recorder.probes);
	read_signals(&recorder);
	close(recorder.signal_fd);
	sigprocmask(SIG_SETMASK, &recorder.old_signal_mask, NULL);
	if (!has_failed && capture->path && !capture->is_stream)
		has_failed = request->replay(request->context, capture->fd, capture->path, 0, err) <
			     0;
	if (recorder.tables_fd >= 0)
		close(recorder.tables_fd);
	bee_outfile_close(&recorder.capture);
	return has_failed ? -1 : 0;
}
