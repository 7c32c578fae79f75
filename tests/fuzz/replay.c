// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes a file the whole way that beeread does: to a timeline or a profile, and on to an output. */
#include "cli/replay.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "analysis/views/views.h"
#include "fuzz.h"

#define BASE_FOLLOWS "\n--base\n"

/* The first byte is the format and the second the view. These are the bits of the other two. */
enum choice {
	LATE_START = 1 << 16,
	EARLY_END = 1 << 17,
	ONE_PROCESS = 1 << 18,
	NOT_ONE_THREAD = 1 << 19,
	ONE_CPU = 1 << 20,
	NO_IDLE = 1 << 21,
	BY_CPU = 1 << 22,
	BY_PROCESS = 1 << 23,
	LONG_WAITS = 1 << 24,
	SYMFS = 1 << 25,
	LINES = 1 << 26,
	NORMALIZE = 1 << 27,
	WHOLE_TABLE = 1 << 28,
};

static void choose_filter(uint32_t choices, struct bee_timeline_filter *filter)
{
	uint32_t view = (choices >> 8 & 0xff) % (BEE_NR_VIEWS + 1);

	filter->has_view = view;
	filter->view = view ? view - 1 : 0;
	filter->start_ns = choices & LATE_START ? 5 * BEE_NS_PER_MS : 0;
	filter->end_ns = choices & EARLY_END ? 15 * BEE_NS_PER_MS : 0;
	filter->min_block_ns = choices & LONG_WAITS ? BEE_NS_PER_MS : 0;
	filter->skip_idle = filter->no_kthread = choices & NO_IDLE;
	filter->group_by_cpu = choices & BY_CPU;
	filter->group_by_process = choices & BY_PROCESS;
	if (choices & ONE_PROCESS)
		bee_vec_push(&filter->rules, { BEE_BY_PID, false, 100 });
	if (choices & NOT_ONE_THREAD)
		bee_vec_push(&filter->rules, { BEE_BY_THREAD_NAME, true, .glob = "*er" });
	if (choices & ONE_CPU)
		*bee_vec_slot(&filter->cpus, 0) = true;
}

static void choose_output(uint32_t choices, struct bee_options *options)
{
	size_t nr_formats = 0;

	while (bee_formats[nr_formats].name)
		nr_formats++;

	const struct bee_format *format = &bee_formats[(choices & 0xff) % (nr_formats + 1)];

	options->describe = !format->name;
	if (format->name)
		bee_vec_push(&options->output.files, { "/dev/null", format });
	options->output.table = choices & WHOLE_TABLE && format->shows_report ? "functions" : NULL;
}

static void replay(uint32_t choices, int fd, int base_fd)
{
	struct bee_options options = { .naming.symfs = choices & SYMFS ? "/nowhere" : NULL,
				       .naming.shows_lines = choices & LINES };
	struct bee_error error = { 0 };

	choose_filter(choices, &options.filter);
	choose_output(choices, &options);
	if (base_fd >= 0) {
		bee_vec_push(&options.output.bases, { "base", base_fd });
		options.output.normalize = choices & NORMALIZE;
	}
	if (bee_replay_recording(&options, fd, "input", &error) < 0)
		FUZZ_CHECK(*error.text);
	free(options.filter.rules.at);
	free(options.filter.cpus.at);
	free(options.output.files.at);
	free(options.output.bases.at);
}

void fuzz_replay(struct bee_cursor input, int (*make_file)(struct bee_cursor bytes))
{
	uint32_t choices = fuzz_take_options(&input);
	int fd = make_file(fuzz_take_until(&input, BASE_FOLLOWS));

	if (fd < 0)
		return;

	int base_fd = bee_cursor_left(&input) ? make_file(input) : -1;

	replay(choices, fd, base_fd);
	close(fd);
	if (base_fd >= 0)
		close(base_fd);
}

/* This is how seeds.py gets captures with marks and with kept stacks. */
static void keep_if_asked(int fd)
{
	const char *path = getenv("BEEPROF_FUZZ_KEEP");
	int kept = path ? creat(path, 0600) : -1;

	if (path)
		FUZZ_CHECK(sendfile(kept, fd, &(off_t){ 0 }, BEE_MIB) > 0 && close(kept) == 0);
}

uint64_t fuzz_replay_own(uint32_t options, int fd, uint32_t type)
{
	struct bee_capture *capture;
	struct bee_error error;
	uint64_t count = 0;

	FUZZ_CHECK(bee_capture_open(fd, "own", &error, &capture) == 0 && !capture->is_cut);
	for (const struct bee_event *event; (event = bee_capture_next(capture));) {
		FUZZ_CHECK(event->type != BEE_EVENT_LOST || event->lost.kind != BEE_LOSS_DAMAGE);
		count += event->type == type;
	}
	bee_capture_close(capture);
	keep_if_asked(fd);
	replay(options, fd, -1);
	return count;
}
