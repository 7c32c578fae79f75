// SPDX-License-Identifier: MIT
/* The process that writes a capture when there is no beeread. It ends after its last program. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/io.h"
#include "scope/collect/collector.h"
#include "scope/collect/listener.h"
#include "scope/library.h"

#define DRAIN_EVERY_MS 20
#define FLUSH_EVERY_NS (750 * BEE_NS_PER_MS)
/* Draining stays this far behind, since a mark takes its time before it reaches its stream. */
#define MARGIN_NS BEE_NS_PER_MS
/* A program that has vanished may have called exec, and be about to come back. */
#define LINGER_NS (100 * BEE_NS_PER_MS)
#define MAX_COMMAND_LINE_BYTES (64 * BEE_KIB)
#define SPARE_PROCESSES 64

struct process {
	struct bee_process_info info;
	struct bee_buf command_line;
	char *executable;
};

struct thread {
	struct bee_thread_info info;
	uint32_t pid;
	char name[17];
};

struct standalone {
	struct bee_listener listener;
	struct bee_collector collector;
	struct bee_machine machine;
	struct bee_map processes; /* by pid */
	uint32_t last_serial;
	int file;
	uint64_t flushed_ns;
	uint64_t checked_bytes; /* how much had been written when the disk was last looked at */
	BEE_VEC(int) askers; /* sockets that wait for an answer */
	bool must_stop;
	int32_t failure;
};

static void *hold_thread(void *context, uint32_t pid, uint32_t tid, const char *name)
{
	struct standalone *standalone = context;
	struct thread *thread = bee_new(struct thread);

	thread->info = (struct bee_thread_info){ ++standalone->last_serial, tid, .priority = 120 };
	thread->pid = pid;
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	return thread;
}

static void release_thread(void *context, void *thread)
{
	(void)context;
	free(thread);
}

static uint32_t list_thread(void *context, void *held, uint64_t time_ns)
{
	struct standalone *standalone = context;
	struct bee_writer *writer = standalone->collector.writer;
	struct thread *thread = held;
	struct process *process = bee_map_get_ptr(&standalone->processes, thread->pid);

	process->info.command_line =
		bee_writer_bytes(writer, process->command_line.at, process->command_line.len);
	process->info.executable = bee_writer_text(writer, process->executable);
	thread->info.process = bee_writer_process(writer, time_ns, &process->info);
	thread->info.name = bee_writer_text(writer, thread->name);
	return bee_writer_thread(writer, time_ns, &thread->info);
}

static uint32_t new_file_serial(void *context)
{
	return ++((struct standalone *)context)->last_serial;
}

static void begin_segment(struct standalone *standalone, uint64_t time_ns)
{
	struct bee_writer *writer = standalone->collector.writer;
	struct bee_machine *machine = &standalone->machine;
	struct utsname names;

	uname(&names);
	bee_writer_begin_segment(writer, time_ns);
	machine->hostname = bee_writer_text(writer, names.nodename);
	machine->release = bee_writer_text(writer, names.release);
	machine->version = bee_writer_text(writer, names.version);
	machine->arch = bee_writer_text(writer, names.machine);
	machine->recorder = bee_writer_text(writer, "libbeescope " BEE_VERSION);
	bee_writer_machine(writer, machine);
}

/* A pid that comes again is the same process, after an exec or with another copy of the library. */
static void learn_process(struct standalone *standalone, uint32_t pid, uint32_t uid)
{
	struct process *process = bee_map_get_ptr(&standalone->processes, pid);
	struct bee_buf *arguments;
	char path[32];

	if (!process) {
		process = bee_new(struct process);
		process->info = (struct bee_process_info){ ++standalone->last_serial, pid,
							   .uid = uid,
							   .flags = BEE_PROCESS_HAS_UID |
								    BEE_PROCESS_FOLLOWED };
		bee_map_put_ptr(&standalone->processes, pid, process);
	}
	snprintf(path, sizeof(path), "/proc/%u/exe", pid);
	free(process->executable);
	process->executable = realpath(path, NULL);
	snprintf(path, sizeof(path), "/proc/%u/cmdline", pid);
	arguments = &process->command_line;
	if (bee_read_file(AT_FDCWD, path, MAX_COMMAND_LINE_BYTES, arguments) < 0)
		arguments->len = 0;
	arguments->len -= arguments->len && !arguments->at[arguments->len - 1];
}

/* A server may fork for ever. A process that runs may be about to come back, from an exec. */
static void forget_ended_processes(struct standalone *standalone)
{
	struct bee_map kept = { 0 };

	if (standalone->processes.len <= 2 * standalone->collector.programs.len + SPARE_PROCESSES)
		return;
	bee_map_for_each(entry, &standalone->processes) {
		struct process *process = bee_map_pointer(entry->value);

		if (bee_collector_has(&standalone->collector, process->info.pid) ||
		    kill((pid_t)process->info.pid, 0) == 0 || errno != ESRCH) {
			bee_map_put_ptr(&kept, entry->key, process);
			continue;
		}
		bee_vec_free(&process->command_line);
		free(process->executable);
		free(process);
	}
	bee_map_free(&standalone->processes);
	standalone->processes = kept;
}

static void serve_connections(struct standalone *standalone)
{
	struct bee_connection connection;

	while (bee_listener_next(&standalone->listener, &connection)) {
		bool is_ours = connection.uid == getuid() || connection.uid == geteuid();

		/* A server that root starts may fork workers of another user. */
		if (connection.message == BEE_MESSAGE_HELLO && connection.fd >= 0 &&
		    connection.pid) {
			if (!is_ours && geteuid() != 0)
				bee_collector_decline(connection.fd);
			else if (!bee_collector_attach(&standalone->collector, connection.fd,
						       connection.pid, 0))
				learn_process(standalone, connection.pid, connection.uid);
		}
		if (connection.fd >= 0)
			close(connection.fd);
		is_ours |= connection.pid == standalone->machine.followed_pid;
		standalone->must_stop |= is_ours && connection.message == BEE_MESSAGE_STOP;
		if (is_ours && (connection.message == BEE_MESSAGE_STOP ||
				connection.message == BEE_MESSAGE_EXIT))
			bee_vec_push(&standalone->askers, connection.socket);
		else
			close(connection.socket);
	}
}

static void flush(struct standalone *standalone, uint64_t until_ns)
{
	struct bee_error err;

	standalone->flushed_ns = until_ns;
	if (bee_writer_flush(standalone->collector.writer, until_ns, &err) < 0)
		standalone->failure = err.code;
}

static int discard(void *context, const void *bytes, size_t size)
{
	(void)context;
	(void)bytes;
	(void)size;
	return 0;
}

/*
 * Ends the capture while the disk has as much room again, for its outputs. We stay, and discard
 * the rest: the next program to name this file would start a writer that empties it.
 */
static void check_disk(struct standalone *standalone)
{
	struct bee_writer *writer = standalone->collector.writer;
	uint64_t written = bee_writer_bytes_written(writer);

	if (standalone->failure || written == standalone->checked_bytes)
		return;
	standalone->checked_bytes = written;
	if (bee_disk_room(standalone->file) >= written)
		return;
	bee_collector_write_losses(&standalone->collector, 0);
	bee_writer_event(writer, &(struct bee_event){ .type = BEE_EVENT_END,
						      .end.cutoff = BEE_CUTOFF_DISK_FULL });
	flush(standalone, standalone->flushed_ns);
	bee_writer_divert(writer, discard, NULL);
	standalone->failure = ENOSPC;
}

static void answer_askers(struct standalone *standalone)
{
	bee_vec_for_each(socket, &standalone->askers) {
		send(*socket, &standalone->failure, sizeof(standalone->failure), MSG_DONTWAIT);
		close(*socket);
	}
	standalone->askers.len = 0;
}

/* Gives the time up to which all is written. */
static uint64_t drain(struct standalone *standalone)
{
	struct bee_collector *collector = &standalone->collector;
	uint64_t now_ns = bee_clock_ns(CLOCK_MONOTONIC), until_ns = now_ns - MARGIN_NS;

	serve_connections(standalone);
	if (standalone->askers.len)
		until_ns = now_ns = bee_clock_ns(CLOCK_MONOTONIC);
	bee_collector_look(collector, now_ns);
	while (bee_collector_next_ns(collector) < until_ns) {
		if (bee_writer_is_full(collector->writer))
			begin_segment(standalone, bee_collector_next_ns(collector));
		bee_collector_write_some(collector, until_ns);
		check_disk(standalone);
	}
	bee_collector_write_losses(collector, 0);
	/* Look again, to let go of the programs whose last marks have just been written. */
	bee_collector_look(collector, bee_clock_ns(CLOCK_MONOTONIC));
	if (standalone->askers.len || until_ns - standalone->flushed_ns >= FLUSH_EVERY_NS) {
		flush(standalone, until_ns);
		check_disk(standalone);
		forget_ended_processes(standalone);
	}
	return until_ns;
}

static bool is_idle(const struct standalone *standalone)
{
	return !standalone->collector.programs.len && !standalone->listener.nr_clients &&
	       bee_clock_ns(CLOCK_MONOTONIC) - standalone->collector.vanished_ns >= LINGER_NS;
}

/* Gives the time at which the last program was seen. */
static uint64_t serve(struct standalone *standalone)
{
	uint64_t end_ns = 0;

	for (;;) {
		uint32_t nr_attached = standalone->collector.nr_attached;
		bool had_programs = standalone->collector.programs.len;
		uint64_t until_ns = drain(standalone);

		if (had_programs || nr_attached != standalone->collector.nr_attached)
			end_ns = until_ns;
		if (standalone->must_stop)
			return end_ns;
		if (is_idle(standalone)) {
			/* Whoever comes later is refused, and starts a writer of their own. */
			shutdown(standalone->listener.fd, SHUT_RD);
			serve_connections(standalone);
			if (is_idle(standalone))
				return end_ns;
			continue;
		}
		answer_askers(standalone);
		/* A listener that is shut always counts as ready. */
		if (poll(&(struct pollfd){ standalone->listener.fd, POLLIN }, 1,
			 standalone->listener.nr_clients ? 1 : DRAIN_EVERY_MS))
			usleep(200);
	}
}

/* Closes the descriptors that came from the program, or its pipes and sockets would never close. */
static void leave_program(int listener, int file)
{
	DIR *fds = opendir("/proc/self/fd");
	const struct dirent *entry;
	int score;

	if (!fds)
		_exit(errno);
	while ((entry = readdir(fds))) {
		int fd = *entry->d_name == '.' ? file : (int)strtol(entry->d_name, NULL, 10);

		if (fd != listener && fd != file && fd != dirfd(fds))
			close(fd);
	}
	closedir(fds);
	/* Fill descriptors 0 to 2, so that no warning lands in a file that is opened later. */
	for (int fd = 0; fd >= 0 && fd < STDERR_FILENO;)
		fd = open("/dev/null", O_RDWR);
	/* Free the program's directory for unmounting, and be the OOM killer's first choice. */
	if (chdir("/") < 0)
		_exit(errno);
	score = open("/proc/self/oom_score_adj", O_WRONLY);
	dprintf(score, "1000");
	close(score);
	setsid();
	prctl(PR_SET_NAME, "beeprof-writer");
}

/* Runs before any of the program's exit handlers, should we run out of memory. */
static void skip_exit_handlers(void)
{
	_exit(ENOMEM);
}

void bee_write_standalone(int listener, int file, const struct bee_machine *machine)
{
	static const struct bee_collector_host host = {
		.hold_thread = hold_thread, release_thread, list_thread, NULL, new_file_serial
	};
	struct standalone standalone = { .listener.fd = listener,
					 .machine = *machine,
					 .file = file };
	struct bee_writer *writer;
	uint64_t end_ns;
	pid_t child;

	atexit(skip_exit_handlers);
	leave_program(listener, file);
	writer = bee_writer_create(file, "");
	standalone.collector = (struct bee_collector){ &host, &standalone, writer };
	begin_segment(&standalone, machine->start_ns);
	flush(&standalone, machine->start_ns);
	/*
	 * The program waits until this fork, so the file is a valid capture however soon it ends.
	 */
	child = standalone.failure ? 1 : fork();
	if (child)
		_exit(child < 0 ? errno : standalone.failure);
	end_ns = serve(&standalone);
	bee_collector_finish(&standalone.collector, end_ns);
	bee_writer_event(writer, &(struct bee_event){ BEE_EVENT_END, .time_ns = end_ns });
	flush(&standalone, end_ns);
	if (close(file) < 0 && !standalone.failure)
		standalone.failure = errno;
	bee_listener_close(&standalone.listener);
	answer_askers(&standalone);
	_exit(EXIT_SUCCESS);
}
