// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/recorder.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "record/capture_file.h"
#include "record/clock.h"
#include "record/command.h"
#include "record/opener.h"
#include "record/procfs.h"
#include "record/progress.h"
#include "record/session.h"

#define DRAIN_EVERY_MS 125
/* The least time between two drains, however busy the rings. */
#define NAP_US 1000
#define PROGRESS_EVERY_NS (400 * BEE_NS_PER_MS)
/* A reader that waits behind the load that it watches loses records. */
#define NICENESS (-10)

struct recorder {
	struct bee_record_config config;
	struct bee_session session;
	struct bee_command command;
	struct bee_writer *writer;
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
	if (config->sources & ~info->sources & BEE_SOURCE_SCHED)
		bee_warn(
			"this kernel has no tracepoints, so there will be samples but no scheduling; build it with CONFIG_FTRACE and CONFIG_ENABLE_DEFAULT_TRACERS");
	config->sources &= info->sources;
	return 0;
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
}

static int start(struct recorder *recorder, const char *capture_path, struct bee_error *err,
		 struct bee_outfile *capture)
{
	struct bee_record_config *config = &recorder->config;
	struct bee_session *session = &recorder->session;

	/* First of all, so that the child never holds the device or the capture's lock. */
	if (catch_signals(recorder, err) < 0 ||
	    (config->command &&
	     bee_command_fork(&recorder->command, config->command, config->command_output_to_stderr,
			      &recorder->old_signal_mask, err) < 0))
		return -1;
	claim_resources();
	if (bee_device_open(&session->device, err) < 0 || bee_proc_check(err) < 0 ||
	    settle_config(config, &session->device.info, err) < 0 ||
	    bee_capture_file_open(capture_path, err, capture) < 0 ||
	    bee_session_prepare(session, config,
				config->command ? (uint32_t)recorder->command.pid : config->pid,
				err) < 0)
		return -1;
	recorder->writer = bee_writer_create(capture->fd, capture->path);
	if (bee_session_start(session, recorder->writer, err) < 0)
		return -1;
	/* Whoever waits for the line below may rely on the file. Only a command can still fail. */
	if (!config->command && bee_capture_file_publish(capture, err) < 0)
		return -1;
	bee_announce(config);
	if (config->command && (bee_command_release(&recorder->command, err) < 0 ||
				bee_capture_file_publish(capture, err) < 0))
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

static int run(struct recorder *recorder, struct bee_error *err)
{
	const struct bee_translator *counts = &recorder->session.translator;
	uint64_t limit_ns = recorder->config.duration_ns ? recorder->config.duration_ns :
							   UINT64_MAX;
	uint64_t start_ns = bee_clock_ns(CLOCK_MONOTONIC), elapsed_ns = 0, shown_ns = 0;

	for (;;) {
		uint64_t delivered = counts->delivered;

		wait_for_work(recorder, limit_ns - elapsed_ns);
		elapsed_ns = bee_clock_ns(CLOCK_MONOTONIC) - start_ns;
		if (elapsed_ns >= limit_ns || recorder->is_interrupted ||
		    followed_has_ended(recorder))
			return 0;
		if (bee_session_drain(&recorder->session, err) < 0)
			return -1;
		/* The rings may be full of records that are not yet due. */
		if (counts->delivered == delivered)
			usleep(NAP_US);
		if (elapsed_ns - shown_ns >= PROGRESS_EVERY_NS) {
			shown_ns = elapsed_ns;
			bee_progress_show(&recorder->config, elapsed_ns, counts->samples,
					  counts->delivered - counts->samples, counts->lost);
		}
	}
}

static struct bee_held_file held_file(void *files, uint32_t serial)
{
	struct bee_file *file = bee_files_by_serial(files, serial);

	if (!file)
		return (struct bee_held_file){ NULL, -1, -1 };
	return (struct bee_held_file){ file->elf,
				       file->key.kind == BEE_FILE_JIT ? bee_open_jit_map(file) : -1,
				       file->root_fd };
}

static int append_names(struct recorder *recorder, const struct bee_outfile *file,
			const struct bee_naming_options *naming, struct bee_error *err)
{
	struct bee_capture *capture;

	if (file->is_stream)
		return 0;
	if (bee_capture_open(file->fd, file->path, err, &capture) < 0)
		return -1;
	bee_append_names(capture, naming, held_file, &recorder->session.files, recorder->writer);
	bee_capture_close(capture);
	return bee_writer_flush(recorder->writer, 0, err);
}

static void end_command(struct recorder *recorder)
{
	bool is_cut_short = !recorder->is_interrupted && !bee_command_has_ended(&recorder->command);

	bee_command_end(&recorder->command, recorder->command_signal);
	/* Being ended by us, when the time is up, is no failure of the command's. */
	if (is_cut_short)
		recorder->command.exit_status = 0;
}

int bee_record(const struct bee_record_config *config, const char *capture_path,
	       const struct bee_naming_options *naming, struct bee_error *err,
	       struct bee_recording *out)
{
	struct recorder recorder = { *config, .session.device.fd = -1, .command_signal = SIGTERM };
	int result;

	*out = (struct bee_recording){ 0 };
	result = start(&recorder, capture_path, err, &out->capture);
	if (result == 0)
		result = run(&recorder, err);
	if (result == 0)
		result = bee_session_finish(&recorder.session, err);
	bee_progress_clear();
	end_command(&recorder);
	if (result == 0)
		result = append_names(&recorder, &out->capture, naming, err);
	out->command_status = recorder.command.exit_status;
	bee_session_free(&recorder.session);
	bee_writer_destroy(recorder.writer);
	read_signals(&recorder);
	close(recorder.signal_fd);
	sigprocmask(SIG_SETMASK, &recorder.old_signal_mask, NULL);
	return result;
}
