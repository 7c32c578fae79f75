// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the windows of a recording that goes on, each in a child process. */
#include "record/windows.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/children.h"
#include "base/disk.h"
#include "record/store/capture_file.h"
#include "record/encode/triggers.h"
#include "record/ending.h"
#include "record/store/numbering.h"

/* A machine that stalls all the time must not fill the disk. */
#define MAX_TRIGGERED 20
#define SIZED_HOLDOFF_NS (10 * BEE_NS_PER_S)
#define MAX_STALL_WAIT_NS (5 * BEE_NS_PER_S)
#define WRITER_NICENESS 5
/* The rest of the room is for copies of the window, and their outputs. */
#define WINDOW_SHARE_OF_ROOM 4

static size_t stem_size(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path);
}

int bee_windows_start(struct bee_windows *windows, const struct bee_record_request *request,
		      const struct bee_outfile *capture, struct bee_session *session,
		      struct bee_error *err)
{
	const struct bee_window_config *config = &request->config.windows;
	unsigned int last_capture = bee_last_number(capture->path, stem_size(capture->path));
	uint64_t disk_bytes = bee_disk_room(capture->fd) / WINDOW_SHARE_OF_ROOM;

	*windows = (struct bee_windows){
		.request = request,
		.session = session,
		.store = { .config = config,
			   .capture_path = bee_strdup(capture->path),
			   .disk_bytes = disk_bytes },
		.last_number = BEE_MAX(last_capture, request->last_number),
	};
	session->store = &windows->store;
	if (!config->every_ns)
		bee_writer_limit_segments(session->encoder.writer,
					  BEE_MIN(config->keep_bytes ?: UINT64_MAX, disk_bytes) /
						  BEE_PARTS_OF_WINDOW);
	if (bee_session_start(session, -1, err) < 0)
		return -1;
	windows->next_flush_ns = config->every_ns ? session->handled_ns + config->every_ns :
						    UINT64_MAX;
	if (bee_has_trigger(config))
		session->encoder.trigger_from_ns = session->handled_ns;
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

/* Gives whether any is still at work. */
static bool wait_for_writers(struct bee_windows *windows, int options)
{
	bool is_any_busy = false;

	for (size_t i = 0; i < BEE_MAX_WINDOW_WRITERS; i++) {
		wait_for(windows, &windows->writers[i], options);
		is_any_busy |= windows->writers[i] != 0;
	}
	return is_any_busy;
}

void bee_windows_free(struct bee_windows *windows)
{
	wait_for_writers(windows, 0);
	bee_segment_store_free(&windows->store);
}

static char *path_of(const struct bee_windows *windows, unsigned int number)
{
	const char *plain = windows->store.capture_path;

	return bee_numbered_path(plain, stem_size(plain), number);
}

struct window {
	struct bee_windows *windows;
	unsigned int number;
	bool is_last;
	enum bee_cutoff cutoff;
	struct bee_outfile file;
};

static int publish(struct window *window, struct bee_error *err)
{
	struct bee_outfile *file = &window->file;

	if (!file->temp_path)
		return 0;
	if (!window->number)
		return bee_capture_file_publish(file, err);
	/* Another recording may be taking numbers of the same series. */
	while (bee_outfile_publish_new(file, err) < 0) {
		if (err->code != EEXIST)
			return -1;
		free(file->path);
		file->path = path_of(window->windows, ++window->number);
	}
	return 0;
}

/* A window opens without its names, and for as far as it was written. */
static void keep_unfinished(void *window)
{
	publish(window, &(struct bee_error){ 0 });
}

/* Its segments are those of the recording. One more says that it ends there, and names follow. */
static int fill_capture(struct window *window, struct bee_error *err)
{
	struct bee_windows *windows = window->windows;
	struct bee_outfile *file = &window->file;
	/* Earlier writers read the same segments. Only a full disk is worth waiting for them. */
	bool frees_segments =
		window->is_last &&
		!wait_for_writers(windows, window->cutoff == BEE_CUTOFF_DISK_FULL ? 0 : WNOHANG);

	if (bee_segment_store_copy(&windows->store, file->fd, frees_segments) < 0)
		return bee_fail_write(err, file->path, errno);

	struct bee_writer *writer = bee_writer_create(file->fd, file->path);
	int result = bee_write_ending(writer, windows->session, windows->session->handled_ns,
				      window->cutoff, err);

	/* Naming can take long, and the user may give up on the last window meanwhile. */
	if (result == 0 && window->is_last) {
		result = publish(window, err);
		wait_for_writers(windows, 0);
	}
	if (result == 0)
		bee_add_names(file->fd, file->path, windows->request->naming, windows->session,
			      writer);
	bee_writer_destroy(writer);
	return result < 0 ? -1 : publish(window, err);
}

static int write_window(struct window window, struct bee_error *err)
{
	struct bee_windows *windows = window.windows;
	struct bee_cleanup cleanup = { .run = keep_unfinished, .context = &window };
	char *path = path_of(windows, window.number);

	bee_cleanup_push(&cleanup);

	bool has_failed = bee_outfile_create(path, BEE_CAPTURE_MODE, err, &window.file) < 0 ||
			  fill_capture(&window, err) < 0;

	bee_cleanup_pop(&cleanup);
	free(path);
	if (has_failed) {
		bee_outfile_close(&window.file);
		return -1;
	}
	windows->file = window.file;
	windows->number = window.number;
	return 0;
}

static void write_in_child(struct bee_windows *windows, pid_t *writer, struct bee_error *err)
{
	struct bee_session *session = windows->session;

	windows->last_number++;
	*writer = bee_files_fork(&session->files);
	if (*writer < 0) {
		bee_warn("cannot start a process to write window %u: %s; free some memory",
			 windows->last_number, strerror(errno));
		windows->has_failed = true;
		*writer = 0;
		return;
	}
	if (*writer)
		return;
	session->source->ops->close(session->source);
	bee_child_be_nice(WRITER_NICENESS);
	bee_budget_wait_if_short();
	windows->is_writer = true;
	if (write_window((struct window){ .windows = windows, .number = windows->last_number },
			 err) == 0)
		return;
	bee_say("%s", err->text);
	_exit(EXIT_FAILURE);
}

/* The next window that a trigger writes shares nothing with this one. */
static void rearm(struct bee_windows *windows)
{
	struct bee_session *session = windows->session;
	uint64_t keep_ns = windows->store.config->keep_ns;

	session->encoder.trigger.tid = 0;
	if (++windows->nr_triggered < MAX_TRIGGERED)
		session->encoder.trigger_from_ns =
			session->handled_ns + (keep_ns ? keep_ns + keep_ns / 4 : SIZED_HOLDOFF_NS);
	else
		bee_say("the trigger has tripped %d times, and is now off; SIGUSR1 still writes the window",
			MAX_TRIGGERED);
}

/* A window that ended in mid-stall would make the stall look shorter than it was. */
static bool awaits_end_of_stall(const struct bee_session *session)
{
	return bee_trigger_goes_on(&session->encoder) &&
	       session->handled_ns < session->encoder.trigger.tripped_ns + MAX_STALL_WAIT_NS;
}

/* NULL if all are busy. Waiting for one would hold up the recording. */
static pid_t *find_idle_writer(struct bee_windows *windows)
{
	pid_t *idle = NULL;

	for (size_t i = 0; i < BEE_MAX_WINDOW_WRITERS; i++) {
		wait_for(windows, &windows->writers[i], WNOHANG);
		if (!windows->writers[i])
			idle = &windows->writers[i];
	}
	return idle;
}

int bee_windows_tend(struct bee_windows *windows, struct bee_error *err)
{
	struct bee_session *session = windows->session;
	pid_t *writer = find_idle_writer(windows);

	if (session->handled_ns >= windows->next_flush_ns) {
		windows->next_flush_ns += windows->store.config->every_ns;
		windows->is_requested = true;
	}
	if (session->encoder.trigger.tid)
		windows->store.pinned_ns = session->encoder.trigger.tripped_ns;
	if (session->encoder.trigger.tid && !awaits_end_of_stall(session)) {
		bee_say("%s; writing the window", bee_trigger_cause(&session->encoder));
		rearm(windows);
		windows->is_requested = true;
	}
	if (windows->is_requested && !writer && !windows->is_put_off) {
		bee_say("note: %d windows are still being written, so the next is put off",
			BEE_MAX_WINDOW_WRITERS);
		windows->is_put_off = true;
	}
	if (!windows->is_requested || !writer)
		return bee_segment_store_wants_cut(&windows->store, session->handled_ns) ?
			       bee_session_cut(session, err) :
			       0;
	if (bee_session_cut(session, err) < 0)
		return -1;
	write_in_child(windows, writer, err);
	if (windows->is_writer)
		return 0;
	windows->is_requested = windows->is_put_off = false;
	windows->store.pinned_ns = 0;
	if (windows->store.config->every_ns)
		bee_segment_store_drop(&windows->store);
	return 0;
}

int bee_windows_finish(struct bee_windows *windows, enum bee_cutoff cutoff, struct bee_error *err)
{
	struct window last = { .windows = windows,
			       .number = windows->store.config->every_ns ?
						 windows->last_number + 1 :
						 0,
			       .is_last = true,
			       .cutoff = cutoff };

	return bee_session_cut(windows->session, err) < 0 ? -1 : write_window(last, err);
}
