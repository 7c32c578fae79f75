// SPDX-License-Identifier: GPL-2.0-or-later
/* perf script's text: a header line for each sample, and under it the frames, innermost first. */
#include <linux/perf_event.h>

#include "import/import.h"
#include "import/perf/script_line.h"
#include "symbols/demangle.h"

#define MAX_EVENTS 32
#define SNIFFED_LINES 50
#define SNIFFED_LINE_BYTES 1024
#define FIRST_KERNEL_ADDRESS 0xff00000000000000
#define PERF_HEADER "# ========\n# captured on"
#define EVENT_MODIFIERS "ukhIGHpPSDWebR"

struct frame {
	uint64_t address;
	uint32_t function;
	bool is_inlined;
};

struct event {
	uint32_t view;
	bool is_by_period; /* else each sample weighs 1 */
};

struct reader {
	struct bee_import *import;
	struct bee_profile *profile;
	bool has_sure_headers; /* so nothing else begins a sample */

	bool is_in_sample, follows_blank, has_chain;
	struct bee_script_header header;
	BEE_VEC(struct frame) frames;

	struct bee_intern event_names, spellings;
	struct event events[MAX_EVENTS + 1]; /* by the id of the name */
	bool has_cpu_view;
	BEE_VEC(uint32_t) functions; /* by spelling */
	struct bee_buf scratch;
	uint64_t nr_samples, nr_skipped;
	size_t first_skipped;
	double nr_lost, first_s, last_s;
};

static bool ends_in_number(const char *line)
{
	const char *last = line + strlen(line);
	char *end;

	while (last > line && !strchr(" \t", last[-1]))
		last--;
	strtod(last, &end);
	return end > last && !*end;
}

enum look { LOOKS_OTHER, LOOKS_LIKE_FRAMES, LOOKS_LIKE_HEADERS };

/* Every line of folded stacks ends in a number, so only other lines count. */
static enum look sniff(const char *text)
{
	enum look look = !strncmp(text, PERF_HEADER, strlen(PERF_HEADER)) ? LOOKS_LIKE_FRAMES :
									    LOOKS_OTHER;
	struct bee_script_header header;
	struct bee_script_frame frame;
	char line[SNIFFED_LINE_BYTES];

	for (size_t count = 0; *text && count < SNIFFED_LINES; text += strspn(text, "\r\n")) {
		size_t whole = strcspn(text, "\r\n"), length = whole < sizeof(line) ? whole : 0;

		memcpy(line, text, length);
		while (length && strchr(" \t", line[length - 1]))
			length--;
		line[length] = 0;
		count += *text != '#' && !bee_script_is_chain_line(line);
		text += whole;
		if (!length || line[0] == '#' || ends_in_number(line))
			continue;
		bee_script_parse_header(line, &header);
		if (header.is_sure && !bee_script_is_chain_line(line))
			return LOOKS_LIKE_HEADERS;
		if (bee_script_is_chain_line(line) || bee_script_parse_frame(header.rest, &frame))
			look = LOOKS_LIKE_FRAMES;
	}
	return look;
}

bool bee_is_perf_script(const char *text)
{
	return sniff(text) != LOOKS_OTHER;
}

static char *copy_of(struct bee_script_text text)
{
	return text.len ? bee_memdup(text.at, text.len) : bee_strdup("");
}

static enum bee_frame_kind kind_of(const char *file, bool is_high)
{
	const char *name = basename(file), *extension = strstr(name, ".ko");

	if ((is_high && strcmp(file, "[vsyscall]") != 0) || !strncmp(file, "[kernel", 7) ||
	    !strncmp(name, "vmlinux", 7) || (extension && (!extension[3] || extension[3] == '.')))
		return BEE_FRAME_KERNEL;
	if ((!strncmp(name, "perf-", 5) && strstr(name, ".map")) || !strncmp(name, "jitted-", 7) ||
	    !strncmp(file, "[JIT]", 5) || !strcmp(file, "//anon"))
		return BEE_FRAME_JIT;
	return BEE_FRAME_USER;
}

/* The text does not say where such a function starts, so all of a file's are one. */
static char *name_unknown(const char *file, enum bee_frame_kind kind)
{
	if (kind == BEE_FRAME_KERNEL && (!*file || file[0] == '['))
		return bee_strdup("[kernel]");
	return file[0] == '[' ? bee_strdup(file) :
				bee_format("[%s]", *file ? basename(file) : "unknown");
}

static uint32_t make_function(struct bee_profile *profile, const struct bee_script_frame *frame)
{
	char *symbol = copy_of(frame->function), *file = copy_of(frame->file);
	struct bee_profile_function function = {
		.kind = kind_of(file, frame->address >= FIRST_KERNEL_ADDRESS)
	};
	bool is_known = *symbol && strcmp(symbol, "[unknown]") != 0;
	char *name = is_known ? bee_demangle_short(symbol) : name_unknown(file, function.kind);

	function.name = bee_profile_add_text(profile, name ?: symbol);
	if (is_known && name)
		function.symbol = bee_profile_add_text(profile, symbol);
	if (*file && strcmp(file, "[unknown]") != 0)
		function.mapping = bee_profile_add_mapping(profile, file, NULL, 0);
	free(name);
	free(symbol);
	free(file);
	return bee_profile_add_function(profile, &function);
}

static int add_frame(struct reader *r, const struct bee_script_frame *frame)
{
	/* Some versions print the markers between the kernel's frames and the user's. */
	if (frame->address >= (uint64_t)PERF_CONTEXT_MAX)
		return 0;
	r->scratch.len = 0;
	bee_buf_add(&r->scratch, frame->function.at, frame->function.len);
	bee_buf_add(&r->scratch, frame->address >= FIRST_KERNEL_ADDRESS ? "\0k" : "\0u", 2);
	bee_buf_add(&r->scratch, frame->file.at, frame->file.len);

	uint32_t spelling = bee_intern(&r->spellings, r->scratch.at, r->scratch.len);
	uint32_t *function = bee_vec_slot(&r->functions, spelling);

	*function = *function ?: make_function(r->profile, frame);
	bee_vec_push(&r->frames, { .address = frame->address,
				   .function = *function,
				   .is_inlined = frame->is_inlined });
	return r->frames.len > BEE_IMPORT_MAX_DEPTH ?
		       bee_import_count_stack(r->import, r->frames.len) :
		       0;
}

/* "cycles:ppp" and "cpu_core/cycles/P" are both cycles. */
static const char *plain_event(struct reader *r)
{
	r->scratch.len = 0;
	bee_buf_add(&r->scratch, r->header.event.at, r->header.event.len);

	char *name = bee_buf_text(&r->scratch), *colon = strrchr(name, ':');

	if (colon && colon > name && !colon[1 + strspn(colon + 1, EVENT_MODIFIERS)])
		*colon = 0;
	if (strstr(name, "/cycles/") || strstr(name, "/cycles:") || !strcmp(name, "cpu-cycles"))
		return "cycles";
	return *name ? name : "samples";
}

/* The first event that is no tracepoint is the CPU view, and weighs what it would in a capture. */
static struct event make_event(struct reader *r, const char *name)
{
	bool is_clock = !strcmp(name, "cpu-clock") || !strcmp(name, "task-clock");
	bool is_cpu_view = !r->has_cpu_view && !strchr(name, ':');
	struct event event = { .is_by_period = r->header.period >= 0 && !is_clock };
	struct bee_profile_view view = { .name = is_cpu_view ? "cpu" : name,
					 .title = is_clock ? "CPU" : name,
					 .unit = BEE_UNIT_COUNT,
					 .counted = event.is_by_period ? name : "samples" };

	if (is_clock && r->header.period > 0)
		view.period_ns = (uint64_t)r->header.period;
	event.view = bee_profile_add_view(r->profile, &view);
	if (is_cpu_view || !r->nr_samples)
		r->import->default_view = event.view;
	r->has_cpu_view |= is_cpu_view;
	return event;
}

static uint32_t thread_of(struct reader *r)
{
	char *name = copy_of(r->header.thread);
	struct bee_profile_thread thread = { .name = bee_profile_add_text(r->profile, name),
					     .pid = r->header.pid,
					     .tid = r->header.tid };

	free(name);
	return thread.name || thread.tid ? bee_profile_add_thread(r->profile, &thread) : 0;
}

static uint32_t stack_of(const struct reader *r)
{
	uint32_t stack = 0;

	for (size_t i = r->frames.len; i--;) {
		const struct frame *frame = &r->frames.at[i];
		/* perf also calls a function inlined if its DWARF name is not its symbol's. */
		struct bee_profile_location location = {
			.function = frame->function,
			.is_inlined = frame->is_inlined && i + 1 < r->frames.len &&
				      frame[1].address == frame->address,
		};

		stack = bee_profile_add_call(r->profile, stack,
					     bee_profile_add_location(r->profile, &location));
	}
	return stack;
}

static int end_sample(struct reader *r)
{
	if (!r->is_in_sample)
		return 0;
	r->is_in_sample = false;

	uint32_t nr_events = bee_intern_last(&r->event_names);
	uint32_t id = bee_intern_text(&r->event_names, plain_event(r));
	struct bee_script_frame frame;

	if (id > MAX_EVENTS)
		return bee_import_fail(r->import, "past the limit of 32 events; record fewer");
	if (r->header.period > BEE_IMPORT_MAX_WEIGHT)
		return bee_import_fail(r->import, "a period is past the limit of 1e19; mend it");

	const char *name = bee_intern_get(&r->event_names, id);

	if (id > nr_events)
		r->events[id] = make_event(r, name);
	/* Without a call chain, the one frame ends the header. A tracepoint has its fields there. */
	if (!r->has_chain && !strchr(name, ':') && bee_script_parse_frame(r->header.rest, &frame))
		add_frame(r, &frame);
	if (r->header.time_s >= 0) {
		r->first_s = BEE_MIN(r->first_s, r->header.time_s);
		r->last_s = BEE_MAX(r->last_s, r->header.time_s);
	}
	r->nr_samples++;
	bee_profile_add_weight(
		r->profile, r->events[id].view, thread_of(r), stack_of(r), 0,
		r->events[id].is_by_period && r->header.period >= 0 ? r->header.period : 1);
	return bee_import_count_stack(r->import, r->frames.len);
}

static void begin_sample(struct reader *r, const struct bee_script_header *header)
{
	r->header = *header;
	r->frames.len = 0;
	r->is_in_sample = true;
	r->has_chain = false;
}

static void skip_line(struct reader *r)
{
	if (!r->nr_skipped++)
		r->first_skipped = r->import->line;
}

static int read_header(struct reader *r, const struct bee_script_header *header)
{
	const char *lost = strstr(header->rest, " lost ");

	if (end_sample(r) < 0)
		return -1;
	/* As from --show-mmap-events. */
	if (header->event.len < 12 || memcmp(header->event.at, "PERF_RECORD_", 12) != 0)
		begin_sample(r, header);
	else if (lost && !strncmp(header->event.at, "PERF_RECORD_LOST", 16))
		r->nr_lost += (double)strtoull(lost + strlen(" lost "), NULL, 10);
	return 0;
}

static int read_chain_line(struct reader *r, const struct bee_script_frame *frame)
{
	if (!r->is_in_sample && r->has_sure_headers && !r->nr_samples) {
		skip_line(r); /* The start of the text was cut off. */
		return 0;
	}
	if (!r->is_in_sample && (r->has_sure_headers || !r->follows_blank))
		return bee_import_fail(
			r->import, "this frame belongs to no sample; a line above may have been "
				   "wrapped or added, so attach perf script's output as a file");
	if (!r->is_in_sample)
		begin_sample(r,
			     &(struct bee_script_header){ .time_s = -1, .period = -1, .rest = "" });
	r->has_chain = true;
	return add_frame(r, frame);
}

/* With -F +srcline, "  FILE:LINE" or "  FILE[ADDRESS]" follows each frame. */
static bool read_source_line(struct reader *r, const char *line, size_t length)
{
	static const char inlined[] = " (inlined)";
	bool is_inlined = length > strlen(inlined) &&
			  !strcmp(line + length - strlen(inlined), inlined);
	const char *end = line + length - (is_inlined ? strlen(inlined) : 0), *number = end;

	while (number > line && strchr("0123456789?", number[-1]))
		number--;
	if (!r->is_in_sample || line[0] != ' ' ||
	    (end[-1] != ']' && (number == end || number[-1] != ':')))
		return false;
	if (r->frames.len)
		r->frames.at[r->frames.len - 1].is_inlined |= is_inlined;
	return true;
}

/* Without times or ids, a header is known only by the frames that it has. */
static bool is_bare_header(const struct reader *r, const struct bee_script_header *header)
{
	const struct bee_import *import = r->import;
	struct bee_script_frame frame;

	return !r->has_sure_headers &&
	       (bee_script_parse_frame(header->rest, &frame) ||
		(r->follows_blank && import->next_line_at < import->bytes.len &&
		 strchr(" \t", import->bytes.at[import->next_line_at])));
}

static int read_line(struct reader *r, const char *line, size_t length)
{
	struct bee_script_header header;
	struct bee_script_frame frame;
	bool is_frame = bee_script_parse_frame(line, &frame);

	if (strlen(line) != length)
		return bee_import_fail(r->import, "the line holds a NUL byte; mend or remove it");
	/* Some forms double the line breaks, so blank lines count only where headers cannot. */
	if (!length)
		return r->has_sure_headers ? 0 : end_sample(r);
	if (is_frame && bee_script_is_chain_line(line))
		return read_chain_line(r, &frame);
	bee_script_parse_header(line, &header);
	/* A thread's name may begin with # too. */
	if (line[0] == '#' && (line[1] == ' ' || header.time_s < 0))
		return 0;
	if (header.is_sure)
		return read_header(r, &header);
	/* A ticket's form may have taken the indentation away. */
	if (is_frame && r->has_sure_headers && frame.function.len)
		return read_chain_line(r, &frame);
	if (read_source_line(r, line, length))
		return 0;
	if (is_bare_header(r, &header))
		return read_header(r, &header);
	skip_line(r);
	return end_sample(r);
}

static void add_notes(const struct reader *r)
{
	struct bee_report *report = &r->profile->report;

	if (r->nr_lost)
		bee_report_note(
			report,
			"perf lost %.0f records, so totals are low; record with a larger -m",
			r->nr_lost);
	if (r->nr_skipped) {
		bee_report_note(
			report,
			"lines that are no part of a sample were passed over: %llu, from line %zu",
			(unsigned long long)r->nr_skipped, r->first_skipped);
		bee_warn("%s: %s", r->import->path, report->notes.at[report->notes.len - 1]);
	}
	if (bee_intern_last(&r->event_names) > 1)
		bee_say("%s has several events, and %s is shown; --metric chooses another",
			r->import->path, r->profile->views.at[r->import->default_view].title);
	bee_report_note(report,
			"perf script does not say which stacks are cut; perf.data itself would");
}

static int read_lines(struct reader *r)
{
	size_t length;

	for (const char *line; (line = bee_import_line(r->import, &length));) {
		if (read_line(r, line, length) < 0)
			return -1;
		r->follows_blank = !length || line[0] == '#';
	}
	if (end_sample(r) < 0)
		return -1;
	r->import->line = 0;
	if (!r->nr_samples)
		return bee_import_fail(r->import, "is perf script's output, with no samples; "
						  "record for longer, or at a higher rate");
	if (r->last_s > r->first_s && r->last_s < UINT32_MAX)
		r->profile->duration_ns += (uint64_t)((r->last_s - r->first_s) * BEE_NS_PER_S);
	add_notes(r);
	return 0;
}

int bee_import_perf_script(struct bee_import *import)
{
	struct reader r = {
		.import = import,
		.profile = import->profile,
		.has_sure_headers = sniff((const char *)import->bytes.at) == LOOKS_LIKE_HEADERS,
		.follows_blank = true,
		.first_s = UINT32_MAX,
	};
	int result = read_lines(&r);

	bee_vec_free(&r.frames);
	bee_intern_free(&r.event_names);
	bee_intern_free(&r.spellings);
	bee_vec_free(&r.functions);
	bee_vec_free(&r.scratch);
	return result;
}
