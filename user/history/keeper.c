// SPDX-License-Identifier: GPL-2.0-or-later
/* Decides where steps and files end, and when they go to the disk. */
#include "history/keeper.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/available.h"
#include "base/children.h"
#include "base/clock.h"
#include "base/io.h"
#include "process/cpus.h"

/* A longer one means that the recorder was stopped, and holds next to nothing of that time. */
#define MAX_PERIOD_NS (30 * BEE_NS_PER_S)
/* Periods end on whole steps by the clock, give or take this. */
#define EDGE_NS ((int64_t)(20 * BEE_NS_PER_MS))

static void read_boot_id(uint8_t *out)
{
	char text[64];
	size_t nr_digits = 0;

	bee_read_kernel_text("/proc/sys/kernel/random/boot_id", text, sizeof(text));
	for (const char *at = text; *at && nr_digits < (size_t)2 * BEE_BOOT_ID_BYTES; at++)
		if (*at != '-') {
			out[nr_digits / 2] = (uint8_t)(out[nr_digits / 2] << 4 |
						       strtol((char[]){ *at, 0 }, NULL, 16));
			nr_digits++;
		}
	/* Without /proc/sys, the time of the boot must do. It changes when the clock is set. */
	if (!nr_digits) {
		uint64_t booted_s = (bee_clock_ns(CLOCK_REALTIME) - bee_clock_ns(CLOCK_BOOTTIME)) /
				    BEE_NS_PER_S;

		memcpy(out, &booted_s, sizeof(booted_s));
	}
}

int bee_keeper_open(const struct bee_history_config *config, struct bee_error *err,
		    struct bee_keeper *out)
{
	*out = (struct bee_keeper){ .config = *config, .fd = -1 };
	out->filter = bee_period_filter(config->filter);
	if (bee_history_folder_claim(config->path, err, &out->folder) < 0)
		return -1;
	out->retention = bee_retention_for(&out->folder, config->keep_ns, config->keep_bytes);
	read_boot_id(out->boot_id);
	return 0;
}

static void drop_writer(struct bee_keeper *keeper)
{
	bee_step_writer_destroy(keeper->writer);
	keeper->writer = NULL;
}

static void close_file(struct bee_keeper *keeper)
{
	if (keeper->fd >= 0)
		close(keeper->fd);
	keeper->fd = -1;
}

static void drop_repeats(struct bee_keeper *keeper)
{
	bee_vec_for_each(period, &keeper->repeats)
		close(period->fd);
	bee_vec_free(&keeper->repeats);
}

void bee_keeper_close(struct bee_keeper *keeper)
{
	drop_repeats(keeper);
	drop_writer(keeper);
	close_file(keeper);
	bee_vec_for_each(unsaved, &keeper->unsaved)
		free(unsaved->bytes.at);
	bee_vec_free(&keeper->unsaved);
	bee_incidents_free(&keeper->incidents);
	bee_history_folder_close(&keeper->folder);
}

static struct bee_stamp stamp_at(const struct bee_keeper *keeper, uint64_t time_ns)
{
	return bee_stamp_after(keeper->file_start, (int64_t)(time_ns - keeper->file_start_ns));
}

static uint64_t file_us(const struct bee_keeper *keeper, uint64_t time_ns)
{
	return (time_ns - keeper->file_start_ns) / BEE_NS_PER_US;
}

static void end_step(struct bee_keeper *keeper)
{
	uint64_t duration_us =
		file_us(keeper, keeper->end_ns) - file_us(keeper, keeper->step_start_ns);
	bool is_first = !keeper->file_bytes;

	if (!keeper->writer || !duration_us)
		return;
	if (is_first || !keeper->unsaved.len)
		bee_vec_push(&keeper->unsaved,
			     { .begins_file = is_first, .start = keeper->file_start });

	struct bee_buf *bytes = &keeper->unsaved.at[keeper->unsaved.len - 1].bytes;
	size_t before = bytes->len;

	if (is_first)
		bee_steps_header_add(bytes, &keeper->file_start);
	bee_step_end(keeper->writer, (uint32_t)duration_us, bytes);
	keeper->file_bytes += bytes->len - before;
	keeper->step_start_ns = keeper->end_ns;
	if (bee_step_writer_is_full(keeper->writer) ||
	    keeper->file_bytes >= bee_retention_file_bytes(&keeper->retention) ||
	    keeper->end_ns - keeper->file_start_ns + EDGE_NS >=
		    bee_retention_file_ns(&keeper->retention))
		drop_writer(keeper);
}

void bee_keeper_break_off(struct bee_keeper *keeper)
{
	end_step(keeper);
	drop_writer(keeper);
	bee_incidents_break_off(&keeper->incidents);
}

static struct bee_stamp start_of(const struct bee_keeper *keeper, const struct bee_capture *capture)
{
	const struct bee_machine *machine = &capture->machine;
	uint64_t elapsed_ns = capture->start_ns - machine->start_ns;
	struct bee_stamp start = {
		.realtime_ns = (int64_t)(machine->start_realtime_ns + elapsed_ns),
		.boottime_ns = (int64_t)(machine->start_boottime_ns + elapsed_ns),
	};

	start.realtime_ns = BEE_MAX(start.realtime_ns, 0);
	memcpy(start.boot_id, keeper->boot_id, sizeof(start.boot_id));
	return start;
}

/* A file's steps have no times of their own, so a gap or a change of the clock begins another. */
static void begin_period(struct bee_keeper *keeper, const struct bee_capture *capture)
{
	struct bee_stamp start = start_of(keeper, capture);
	int64_t shift_ns = start.realtime_ns - stamp_at(keeper, keeper->end_ns).realtime_ns;

	if (capture->start_ns != keeper->end_ns || shift_ns > BEE_CLOCK_SLACK_NS ||
	    shift_ns < -BEE_CLOCK_SLACK_NS)
		bee_keeper_break_off(keeper);
	if (keeper->writer)
		return;
	keeper->writer = bee_step_writer_create();
	keeper->file_start = start;
	keeper->file_start_ns = keeper->step_start_ns = capture->start_ns;
	keeper->file_bytes = 0;
	bee_condense_machine(capture, keeper->writer);
}

static int64_t step_number(const struct bee_keeper *keeper, uint64_t time_ns)
{
	return (stamp_at(keeper, time_ns).realtime_ns + EDGE_NS) / (int64_t)keeper->config.step_ns;
}

static void hold(struct bee_keeper *keeper, struct bee_period period, uint64_t start_ns,
		 struct bee_tripped tripped)
{
	struct stat st;

	if (!keeper->config.has_trigger || fstat(period.fd, &st) < 0) {
		close(period.fd);
		return;
	}
	bee_incidents_add(&keeper->incidents,
			  (struct bee_held_period){ .period = period,
						    .bytes = (uint64_t)st.st_size,
						    .start_ns = start_ns,
						    .end_ns = keeper->end_ns,
						    .start = stamp_at(keeper, start_ns) },
			  tripped);
}

static void add_late_names(struct bee_keeper *keeper)
{
	bee_vec_for_each(period, &keeper->repeats) {
		struct bee_error ignored;
		struct bee_timeline *timeline = bee_period_open(period, &keeper->filter, &ignored);

		if (!timeline)
			continue;
		bee_condense_late_names(timeline, keeper->writer);
		bee_incidents_renew(&keeper->incidents, timeline->start_ns, period);
		bee_period_close(timeline);
	}
	drop_repeats(keeper);
}

static void add_period(struct bee_keeper *keeper, struct bee_period period)
{
	struct bee_error ignored;
	struct bee_timeline *timeline = bee_period_open(&period, &keeper->filter, &ignored);

	if (period.nr_dropped)
		bee_warn("%s has a gap, as its disk or the CPU did not keep up",
			 keeper->folder.path);
	if (!timeline || timeline->end_ns - timeline->start_ns > MAX_PERIOD_NS) {
		bee_period_close(timeline);
		close(period.fd);
		return;
	}
	begin_period(keeper, timeline->capture);
	add_late_names(keeper);
	keeper->end_ns = timeline->end_ns;
	hold(keeper, period, timeline->start_ns,
	     bee_condense(timeline, period.edition == BEE_DRAFT, keeper->step_start_ns,
			  keeper->writer));
	bee_period_close(timeline);
	if (step_number(keeper, keeper->end_ns) != step_number(keeper, keeper->step_start_ns) ||
	    bee_step_is_full(keeper->writer))
		end_step(keeper);
}

void bee_keeper_add(struct bee_keeper *keeper, struct bee_period period)
{
	if (period.edition == BEE_REPEAT)
		bee_vec_push(&keeper->repeats, period);
	else
		add_period(keeper, period);
}

static int begin_file(struct bee_keeper *keeper, const struct bee_stamp *start)
{
	struct bee_history_folder *folder = &keeper->folder;

	keeper->fd = bee_history_folder_add(
		folder,
		(struct bee_history_file){ .version = BEE_HISTORY_VERSION, .start = *start });
	if (keeper->fd >= 0)
		keeper->open_number = folder->files.at[folder->files.len - 1].number;
	return keeper->fd;
}

static uint32_t open_number(const struct bee_keeper *keeper)
{
	return keeper->fd >= 0 ? keeper->open_number : UINT32_MAX;
}

/* Someone may have removed it, or the whole folder, to free space. */
static int append(struct bee_keeper *keeper, const struct bee_buf *bytes)
{
	struct bee_history_folder *folder = &keeper->folder;
	int result = bee_write_all(keeper->fd, bytes->at, bytes->len) ?: fdatasync(keeper->fd);
	int code = errno;
	struct stat st = { 0 };

	fstat(keeper->fd, &st);
	for (size_t i = 0; i < folder->files.len; i++) {
		if (folder->files.at[i].number != keeper->open_number)
			continue;
		folder->files.at[i].bytes = (uint64_t)st.st_size;
		if (!st.st_nlink || st.st_size <= BEE_STEPS_HEADER_BYTES)
			bee_history_folder_remove(folder, i);
	}
	errno = result < 0 ? code : ENOENT;
	return st.st_nlink ? result : -1;
}

static int save_steps(struct bee_keeper *keeper, const struct bee_unsaved_steps *unsaved)
{
	if (unsaved->begins_file)
		close_file(keeper);
	if (!bee_retention_make_room(&keeper->retention, &keeper->folder, unsaved->bytes.len, false,
				     open_number(keeper))) {
		errno = ENOSPC;
		return -1;
	}
	if ((unsaved->begins_file && begin_file(keeper, &unsaved->start) < 0) ||
	    append(keeper, &unsaved->bytes) < 0)
		return -1;
	if (unsaved->begins_file)
		fsync(keeper->folder.fd);
	return 0;
}

static void tell_outcome(struct bee_keeper *keeper, bool has_failed)
{
	if (has_failed && !keeper->is_failing)
		bee_warn("cannot write to %s: %s; the history has a gap until that is mended",
			 keeper->folder.path, strerror(errno));
	if (!has_failed && keeper->is_failing)
		bee_say("%s is being written again", keeper->folder.path);
	keeper->is_failing = has_failed;
}

void bee_keeper_save(struct bee_keeper *keeper)
{
	struct bee_stamp now = stamp_at(keeper, keeper->end_ns);

	if (keeper->unsaved.len)
		bee_retention_expire(&keeper->retention, &keeper->folder, &now);
	for (size_t i = 0; i < keeper->unsaved.len; i++) {
		tell_outcome(keeper, save_steps(keeper, &keeper->unsaved.at[i]) < 0);
		free(keeper->unsaved.at[i].bytes.at);
		if (!keeper->is_failing)
			continue;
		/* Later steps of that file would use items that it lacks. */
		close_file(keeper);
		if (i + 1 == keeper->unsaved.len && keeper->file_bytes)
			drop_writer(keeper);
	}
	keeper->unsaved.len = 0;
	bee_incidents_save(&keeper->incidents, &keeper->folder, &keeper->retention,
			   open_number(keeper));
}

int bee_keeper_run(void *context, int socket, struct bee_error *err)
{
	struct bee_keeper *keeper = context;
	uint64_t next_save_ns = 0;
	struct bee_period period;

	bee_child_be_nice(0);
	bee_leave_isolated_cpus();
	for (;;) {
		uint64_t now_ns = bee_clock_ns(CLOCK_MONOTONIC);
		bool has_unsaved = keeper->unsaved.len || keeper->incidents.unsaved.len;

		if (has_unsaved && now_ns >= next_save_ns) {
			next_save_ns = now_ns + BEE_SAVE_EVERY_NS;
			bee_keeper_save(keeper);
			if (keeper->is_failing && bee_history_folder_is_gone(&keeper->folder))
				return bee_fail(
					err, ENOENT,
					"%s has been removed; start again for a new history",
					keeper->folder.path);
			continue;
		}
		if (poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1,
			 has_unsaved ? (int)((next_save_ns - now_ns) / BEE_NS_PER_MS) + 1 : -1) <=
		    0)
			continue;
		if (!bee_period_receive(socket, &period))
			break;
		bee_keeper_add(keeper, period);
		if (period.body_bytes >= BEE_LARGE_PERIOD_BYTES)
			bee_trim_heap();
	}
	bee_keeper_save(keeper);
	bee_keeper_break_off(keeper);
	bee_keeper_save(keeper);
	if (keeper->is_failing)
		return bee_fail(err, EIO,
				"the last steps could not be written to %s, as said above",
				keeper->folder.path);
	return 0;
}
