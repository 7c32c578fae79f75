// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/windows.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/children.h"
#include "record/capture_file.h"
#include "record/machine.h"
#include "record/naming.h"

/* A machine that stalls all the time must not fill the disk. */
#define MAX_TRIGGERED 20
#define SIZED_HOLDOFF_NS (10 * BEE_NS_PER_S)
#define WRITER_NICENESS 5

char *bee_numbered_path(const char *path, size_t stem_size, unsigned int number)
{
	return number ? bee_format("%.*s.%u%s", (int)stem_size, path, number, path + stem_size) :
			bee_strdup(path);
}

int bee_windows_start(struct bee_windows *windows, const struct bee_record_request *request,
		      const char *capture_path, struct bee_session *session, struct bee_error *err)
{
	const struct bee_window_config *config = &request->config.windows;

	*windows = (struct bee_windows){ request, session, { config, bee_strdup(capture_path) } };
	session->spool = &windows->spool;
	if (config->keep_bytes)
		bee_writer_limit_segments(session->translator.writer,
					  config->keep_bytes / BEE_PARTS_OF_WINDOW);
	if (bee_session_start(session, -1, err) < 0)
		return -1;
	windows->next_flush_ns = config->every_ns ? session->handled_ns + config->every_ns :
						    UINT64_MAX;
	if (config->trigger_ns)
		session->translator.trigger_from_ns = session->handled_ns;
	return 0;
}

static void wait_for(struct bee_windows *windows, pid_t *writer, int options)
{
	int status;

	if (*writer && bee_child_wait(*writer, &status, options) == *writer) {
		windows->has_failed |= status != 0;
		*writer = 0;
	}
}

void bee_windows_free(struct bee_windows *windows)
{
	for (size_t i = 0; i < BEE_MAX_WINDOW_WRITERS; i++)
		wait_for(windows, &windows->writers[i], 0);
	bee_spool_free(&windows->spool);
}

/* A window opens without its names, and for as far as it was written. */
static void keep_unfinished(void *file)
{
	bee_capture_file_publish(file, &(struct bee_error){ 0 });
}

/* Its segments are those of the recording. One more says that it ends there, and names follow. */
static int fill_capture(struct bee_windows *windows, struct bee_outfile *file,
			struct bee_error *err)
{
	struct bee_session *session = windows->session;
	struct bee_cleanup cleanup = { .run = keep_unfinished, .context = file };

	bee_cleanup_push(&cleanup);

	struct bee_writer *writer = bee_writer_create(file->fd, file->path);
	int result = bee_spool_copy(&windows->spool, file->fd) < 0 ?
			     bee_fail_write(err, file->path, errno) :
			     0;

	bee_writer_begin_segment(writer, session->handled_ns);
	bee_machine_write(writer, session->translator.machine, session->translator.config);
	bee_writer_event(writer,
			 &(struct bee_event){ BEE_EVENT_END, .time_ns = session->handled_ns });
	if (result == 0)
		result = bee_writer_flush(writer, session->handled_ns, err);
	if (result == 0)
		result = bee_name_recording(file->fd, file->path, windows->request->naming,
					    &session->files, writer, err);
	bee_writer_destroy(writer);
	bee_cleanup_pop(&cleanup);
	return result;
}

static int write_window(struct bee_windows *windows, unsigned int number, struct bee_error *err)
{
	const struct bee_record_request *request = windows->request;
	const char *plain = windows->spool.capture_path, *dot = strrchr(plain, '.');
	char *path = bee_numbered_path(
		plain, dot && !strchr(dot, '/') ? (size_t)(dot - plain) : strlen(plain), number);
	struct bee_outfile file = { 0 };
	bool has_failed = bee_outfile_open(path, BEE_CAPTURE_MODE, err, &file) < 0 ||
			  fill_capture(windows, &file, err) < 0 ||
			  bee_capture_file_publish(&file, err) < 0 ||
			  request->replay(request->context, file.fd, file.path, number, err) < 0;

	bee_outfile_close(&file);
	free(path);
	return has_failed ? -1 : 0;
}

static void write_in_child(struct bee_windows *windows, struct bee_error *err)
{
	struct bee_session *session = windows->session;
	pid_t *writer = &windows->writers[++windows->last_number % BEE_MAX_WINDOW_WRITERS];

	wait_for(windows, writer, 0);
	/* The side-band's thread must not be halfway through a change of the files. */
	pthread_mutex_lock(&session->files.lock);
	*writer = bee_child_fork();
	pthread_mutex_unlock(&session->files.lock);
	if (*writer < 0) {
		bee_warn("cannot start a process to write window %u: %s; free some memory",
			 windows->last_number, strerror(errno));
		windows->has_failed = true;
		*writer = 0;
		return;
	}
	if (*writer)
		return;
	bee_device_close(&session->device);
	setpriority(PRIO_PROCESS, 0, WRITER_NICENESS);
	bee_budget_wait_if_short();
	if (write_window(windows, windows->last_number, err) == 0)
		_exit(EXIT_SUCCESS);
	bee_say("%s", err->text);
	_exit(EXIT_FAILURE);
}

/* The next window that a trigger writes shares nothing with this one. */
static void rearm(struct bee_windows *windows)
{
	struct bee_session *session = windows->session;
	uint64_t keep_ns = windows->spool.config->keep_ns;

	session->translator.is_triggered = false;
	if (++windows->nr_triggered < MAX_TRIGGERED)
		session->translator.trigger_from_ns =
			session->handled_ns + (keep_ns ? keep_ns + keep_ns / 4 : SIZED_HOLDOFF_NS);
	else
		bee_say("the trigger has tripped %d times, and is now off; SIGUSR1 still writes the window",
			MAX_TRIGGERED);
}

int bee_windows_tend(struct bee_windows *windows, struct bee_error *err)
{
	struct bee_session *session = windows->session;
	bool is_flush_due = session->handled_ns >= windows->next_flush_ns;
	bool is_due = is_flush_due || windows->is_requested || session->translator.is_triggered;

	for (size_t i = 0; i < BEE_MAX_WINDOW_WRITERS; i++)
		wait_for(windows, &windows->writers[i], WNOHANG);
	if (!is_due)
		return bee_spool_wants_cut(&windows->spool, session->handled_ns) ?
			       bee_session_cut(session, err) :
			       0;
	if (session->translator.is_triggered) {
		bee_say("a thread waited for a CPU longer than --trigger-latency; writing the window");
		rearm(windows);
	}
	if (bee_session_cut(session, err) < 0)
		return -1;
	write_in_child(windows, err);
	windows->is_requested = false;
	if (is_flush_due)
		windows->next_flush_ns += windows->spool.config->every_ns;
	if (windows->spool.config->every_ns)
		bee_spool_drop(&windows->spool);
	return 0;
}

int bee_windows_finish(struct bee_windows *windows, struct bee_error *err)
{
	unsigned int number = windows->spool.config->every_ns ? windows->last_number + 1 : 0;

	for (size_t i = 0; i < BEE_MAX_WINDOW_WRITERS; i++)
		wait_for(windows, &windows->writers[i], 0);
	if (bee_session_cut(windows->session, err) < 0 || write_window(windows, number, err) < 0)
		return -1;
	if (windows->has_failed)
		return bee_fail(err, EIO,
				"an earlier window could not be written; its own message says why");
	return 0;
}
