// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/output_file.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio_ext.h>
#include <unistd.h>

#include "analysis/profile/profile.h"
#include "base/budget.h"
#include "base/disk.h"
#include "base/io.h"
#include "base/outfile.h"

#define WRITE_BUFFER_BYTES (256 * BEE_KIB)
#define SMALL_OUTPUT_BYTES (128 * BEE_KIB)

/* stdio keeps only the fact that a write failed. This keeps the reason. */
struct sink {
	int fd;
	int failure;
	uint64_t bytes;
};

struct bee_output_file {
	const struct bee_output *output;
	struct bee_outfile file;
	struct sink sink;
	struct bee_export to;
	char *buffer; /* stdio's */
	struct bee_cleanup cleanup;
	char unfinished_path
		[PATH_MAX]; /* a copy for the signal handler, as publishing frees the original */
	struct bee_output_file *earlier; /* in @open_files */
};

static struct bee_output_file *volatile open_files;

static ssize_t write_to_sink(void *cookie, const char *bytes, size_t size)
{
	struct sink *sink = cookie;

	sink->bytes += size;
	/* A small output is always tried: on a disk that others have filled, it may say who. */
	if (!sink->failure && sink->bytes > SMALL_OUTPUT_BYTES && bee_disk_room(sink->fd) < size)
		sink->failure = ENOSPC;
	if (!sink->failure && bee_write_all(sink->fd, bytes, size) < 0)
		sink->failure = errno;
	return sink->failure ? 0 : (ssize_t)size;
}

static void discard(void *file)
{
	bee_outfile_close(file);
}

static void remove_and_die(int number)
{
	for (const struct bee_output_file *file = open_files; file; file = file->earlier)
		if (*file->unfinished_path)
			unlink(file->unfinished_path);
	signal(number, SIG_DFL);
	raise(number);
}

/* Or each Ctrl-C would leave a hidden, half-written file. Once that is renamed, nothing is removed. */
static void remove_if_interrupted(struct bee_output_file *file)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };

	snprintf(file->unfinished_path, sizeof(file->unfinished_path), "%s",
		 file->file.temp_path ?: "");
	file->earlier = open_files;
	/* The handler must not find the file in the list before it is filled in. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	open_files = file;
	for (size_t i = 0; file->file.temp_path && i < BEE_ARRAY_LEN(numbers); i++)
		if (signal(numbers[i], remove_and_die) == SIG_IGN)
			signal(numbers[i], SIG_IGN);
}

static int open_stream(struct bee_output_file *file, struct bee_error *err)
{
	const struct bee_output *output = file->output;

	if ((output->is_numbered ? bee_outfile_create : bee_outfile_open)(output->path, 0600, err,
									  &file->file) < 0)
		return -1;
	file->sink.fd = file->file.fd;
	file->to.path = file->file.is_stream ? NULL : output->path;
	file->to.out =
		fopencookie(&file->sink, "w", (cookie_io_functions_t){ .write = write_to_sink });
	if (file->to.out)
		return 0;
	bee_outfile_close(&file->file);
	return bee_fail_write(err, output->path, ENOMEM);
}

struct bee_output_file *bee_output_open(const struct bee_output *output, struct bee_error *err)
{
	struct bee_output_file *file = bee_new(struct bee_output_file);

	file->output = output;
	if (open_stream(file, err) < 0) {
		free(file);
		return NULL;
	}
	file->cleanup = (struct bee_cleanup){ .run = discard, .context = &file->file };
	bee_cleanup_push(&file->cleanup);
	remove_if_interrupted(file);
	file->buffer = bee_alloc(WRITE_BUFFER_BYTES, 1);
	__fsetlocking(file->to.out, FSETLOCKING_BYCALLER);
	setvbuf(file->to.out, file->buffer, _IOFBF, WRITE_BUFFER_BYTES);
	return file;
}

struct bee_export *bee_output_export(struct bee_output_file *file)
{
	return &file->to;
}

/* Until the output is written, there is no telling what it holds. */
static int publish(const struct bee_output *output, bool stays_private, struct bee_outfile *file,
		   struct bee_error *err)
{
	if (!stays_private)
		bee_outfile_set_mode(file, 0666);
	return output->is_numbered ? bee_outfile_publish_new(file, err) :
				     bee_outfile_publish(file, err);
}

int bee_output_close(struct bee_output_file *file, struct bee_error *err)
{
	const struct bee_output *output = file->output;
	int failure, result = -1;

	fclose(file->to.out);
	free(file->buffer);
	bee_cleanup_pop(&file->cleanup);
	failure = file->sink.failure;
	/* A reader such as head has had all that it wants. */
	if (failure == EPIPE && bee_is_standard_output(output->path))
		failure = 0;
	if (file->to.has_failed)
		*err = file->to.failure;
	else if (failure)
		bee_fail_write(err, output->path, failure);
	else
		result = publish(output, file->to.is_private, &file->file, err);
	bee_outfile_close(&file->file);
	open_files = file->earlier;
	free(file);
	return result;
}

int bee_output_write_profile(const struct bee_output *output, const struct bee_profile *profile,
			     struct bee_error *err)
{
	struct bee_output_file *file = bee_output_open(output, err);

	if (!file)
		return -1;
	file->to.is_private = (profile->is_title_private && !output->format->lacks_title) ||
			      (profile->report.is_private && output->format->shows_report);
	output->format->write_profile(profile, file->to.out);
	return bee_output_close(file, err);
}
