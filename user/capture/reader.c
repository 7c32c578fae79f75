// SPDX-License-Identifier: MIT
/* Opens a capture, loads its tables, and hands out its events in order. */
#include "capture/reader.h"

#include <errno.h>
#include <unistd.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/locks.h"
#include "capture/chunk.h"
#include "capture/decoder.h"

#define WRITER_PATIENCE_MS 2000
#define WRITER_LOOK_EVERY_MS 5

bool bee_is_capture(const void *bytes, size_t size)
{
	size_t wrong = 0;

	if (size < BEE_CHUNK_MAGIC_BYTES)
		return false;
	for (size_t i = 0; i < BEE_CHUNK_MAGIC_BYTES; i++)
		wrong += ((const char *)bytes)[i] != BEE_CHUNK_MAGIC[i];
	/* Allow one wrong byte, so that damage to the magic number costs only the first segment. */
	return wrong <= 1;
}

static void warn_of_damage(const struct bee_capture *capture)
{
	bee_warn("%s is damaged near byte %" PRIu64 "; the rest of that segment is left out",
		 capture->path, capture->decoder->scanner.chunk_offset);
}

/* Damage is left for the pass over the events to report, if that will come upon it. */
static void open_chunk(struct bee_capture *capture)
{
	struct bee_scanner *scanner = &capture->decoder->scanner;
	bool is_names = scanner->chunk.flags & BEE_CHUNK_NAMES;
	bool is_first = !capture->machine.nr_cpus;

	if (!bee_scanner_load_tables(scanner) || !bee_decode_tables(capture)) {
		if (is_names)
			warn_of_damage(capture);
		bee_scanner_skip_segment(scanner);
	}
	if (is_names)
		return;
	if (is_first)
		capture->start_ns = scanner->chunk.from_ns;
	capture->end_ns = BEE_MAX(capture->end_ns, scanner->chunk.until_ns);
}

/* A comma between a PMU's slashes, as in "cpu/event=0x3c,umask=0/", is part of the name. */
static size_t first_event_length(const char *list)
{
	size_t length = strcspn(list, ",:/");
	const char *slash = length && list[length] == '/' ? strchr(list + length + 1, '/') : NULL;

	if (slash)
		length = (size_t)(slash - list);
	return length + strcspn(list + length, ",");
}

/* The file has them as one text, with commas between. */
static void list_sample_events(struct bee_capture *capture)
{
	const char *list = bee_capture_text(capture, capture->machine.sample_event);

	do {
		size_t length = first_event_length(list);

		bee_vec_push(&capture->sample_events, bee_intern(&capture->texts, list, length));
		list += length;
	} while (*list++);
}

static int open_tables(struct bee_capture *capture, struct bee_error *err)
{
	struct bee_scanner *scanner = &capture->decoder->scanner;
	enum bee_scan found;

	capture->decoder->is_opening = true;
	while ((found = bee_scanner_next(scanner)) != BEE_SCAN_END) {
		if (found == BEE_SCAN_OTHER_VERSION)
			return bee_fail(err, ENOTSUP,
					"%s has capture format %u, and this beeread " BEE_VERSION
					" reads up to format %d; use a newer beeread",
					capture->path, scanner->chunk.version, BEE_CAPTURE_VERSION);
		if (found == BEE_SCAN_CUT)
			capture->is_cut = true;
		if (found == BEE_SCAN_CHUNK)
			open_chunk(capture);
	}
	capture->decoder->is_opening = false;
	if (!capture->machine.nr_cpus)
		return bee_fail(err, EBADMSG,
				"%s is cut or damaged in its only segment; copy or record it again",
				capture->path);
	return 0;
}

/* beeprof-writer may still be completing the file a moment after its program has ended. */
static void wait_for_standalone_writer(int fd)
{
	for (int waited_ms = 0;
	     waited_ms < WRITER_PATIENCE_MS && bee_byte_is_locked(fd, BEE_STANDALONE_LOCK);
	     waited_ms += WRITER_LOOK_EVERY_MS)
		usleep(WRITER_LOOK_EVERY_MS * 1000);
}

int bee_capture_open(int fd, const char *path, struct bee_error *err, struct bee_capture **out)
{
	uint8_t magic[BEE_CHUNK_MAGIC_BYTES];
	struct stat st;

	wait_for_standalone_writer(fd);
	if (fstat(fd, &st) < 0 || bee_read_at(fd, magic, sizeof(magic), 0) < 0 ||
	    !bee_is_capture(magic, sizeof(magic)))
		return bee_fail(err, EBADMSG,
				"%s is not a capture; make one with 'beeread -D FILE'", path);

	struct bee_capture *capture = bee_new(struct bee_capture);

	capture->path = bee_strdup(path);
	bee_decoder_init(capture);
	capture->decoder->scanner.fd = fd;
	capture->decoder->scanner.file_bytes = (uint64_t)st.st_size;
	if (open_tables(capture, err) < 0) {
		bee_capture_close(capture);
		return -1;
	}
	list_sample_events(capture);
	bee_capture_rewind(capture);
	*out = capture;
	return 0;
}

void bee_capture_close(struct bee_capture *capture)
{
	if (!capture)
		return;
	bee_decoder_free(capture->decoder);
	bee_intern_free(&capture->texts);
	free(capture->sample_events.at);
	free(capture->files.at);
	free(capture->frames.at);
	free(capture->frame_names.at);
	free(capture->names.at);
	free(capture->waits.at);
	free(capture->stacks.at);
	free(capture->processes.at);
	free(capture->threads.at);
	free(capture->path);
	free(capture);
}

void bee_capture_rewind(struct bee_capture *capture)
{
	bee_scanner_rewind(&capture->decoder->scanner);
	capture->decoder->events = bee_cursor(NULL, 0);
	capture->decoder->time_ns = capture->start_ns;
}

static const struct bee_event *report_damage(struct bee_capture *capture)
{
	struct bee_decoder *decoder = capture->decoder;

	if (decoder->scanner.chunk_offset >= decoder->warned_offset) {
		warn_of_damage(capture);
		decoder->warned_offset = decoder->scanner.chunk_offset + 1;
	}
	bee_scanner_skip_segment(&decoder->scanner);
	decoder->events = bee_cursor(NULL, 0);
	decoder->event = (struct bee_event){ BEE_EVENT_LOST, .time_ns = decoder->time_ns,
					     .lost = { BEE_LOSS_DAMAGE, .count = 1 } };
	return &decoder->event;
}

static bool load_chunk(struct bee_capture *capture)
{
	struct bee_decoder *decoder = capture->decoder;
	struct bee_scanner *scanner = &decoder->scanner;

	if (scanner->chunk.flags & BEE_CHUNK_NAMES)
		return true;
	if (scanner->chunk.from_ns < decoder->time_ns ||
	    scanner->chunk.until_ns > capture->end_ns || !bee_scanner_load_events(scanner) ||
	    !bee_scanner_load_tables(scanner) || !bee_decode_tables(capture))
		return false;
	decoder->events = bee_cursor(scanner->events.at, scanner->events.len);
	decoder->time_ns = scanner->chunk.from_ns;
	return true;
}

const struct bee_event *bee_capture_next(struct bee_capture *capture)
{
	for (;;) {
		enum bee_decoded decoded = bee_decode_event(capture);

		if (decoded == BEE_DECODED_EVENT)
			return &capture->decoder->event;
		if (decoded == BEE_DECODED_DAMAGE)
			return report_damage(capture);

		enum bee_scan found = bee_scanner_next(&capture->decoder->scanner);

		if (found != BEE_SCAN_CHUNK && found != BEE_SCAN_DAMAGE)
			return NULL;
		if (found == BEE_SCAN_DAMAGE || !load_chunk(capture))
			return report_damage(capture);
	}
}
