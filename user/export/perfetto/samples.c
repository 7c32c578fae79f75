// SPDX-License-Identifier: GPL-2.0-or-later
/* Stack samples. Each brings along the stacks, frames and names that it is the first to use. */
#include "analysis/profile/profile.h"
#include "analysis/timeline/sample_events.h"
#include "analysis/timeline/sample_time.h"
#include "analysis/views/stack_text.h"
#include "export/perfetto/trace.h"

/* Of one sample. Only a stall of many seconds, or a damaged capture, has more periods. */
#define MAX_COPIES 1024

/* These are frames, and stacks of just that frame. The capture's stacks are numbered after them. */
enum marker { MARKER_IDLE = 1, MARKER_TRUNCATED, MARKER_NO_STACK, LAST_MARKER = MARKER_NO_STACK };

static const char *const marker_names[] = {
	[MARKER_IDLE] = BEE_IDLE,
	[MARKER_TRUNCATED] = BEE_TRUNCATED,
	[MARKER_NO_STACK] = "[no stack]",
};

static size_t begin_entry(struct bee_trace *trace, uint32_t field, uint64_t id)
{
	size_t start = bee_proto_begin(&trace->interned, field);

	bee_proto_uint(&trace->interned, ENTRY_ID, id);
	return start;
}

/* File 0, which is none, gives the mapping of the markers. */
static uint64_t mapping_of(struct bee_trace *trace, uint32_t file)
{
	const struct bee_capture *capture = trace->capture;
	const struct bee_file_info *info = &capture->files.at[file];
	const char *path = bee_capture_text(capture, info->path);
	struct bee_trace_stacks *stacks = &trace->stacks;
	uint32_t path_id, build_id;
	size_t start;

	if (*bee_vec_slot(&stacks->has_file, file))
		return (uint64_t)file + 1;
	stacks->has_file.at[file] = true;
	/* The importer puts a slash before each part of a path. */
	path = info->kind == BEE_FILE_KERNEL ? "kernel" : path + (*path == '/');
	path_id = bee_trace_intern_text(trace, INTERNED_MAPPING_PATH, path);
	build_id = bee_trace_intern(trace, INTERNED_BUILD_ID,
				    bee_capture_text(capture, info->build_id),
				    bee_intern_size(&capture->texts, info->build_id));
	start = begin_entry(trace, INTERNED_MAPPING, (uint64_t)file + 1);
	if (build_id)
		bee_proto_uint(&trace->interned, MAPPING_BUILD_ID, build_id);
	if (path_id)
		bee_proto_uint(&trace->interned, MAPPING_PATH, path_id);
	bee_proto_end(&trace->interned, start);
	return (uint64_t)file + 1;
}

static void add_frame(struct bee_trace *trace, const struct bee_frame *place, const char *name)
{
	struct bee_trace_stacks *stacks = &trace->stacks;
	uint64_t mapping = mapping_of(trace, place->file);
	uint32_t name_id = bee_trace_intern_text(trace, INTERNED_FUNCTION_NAME, name);
	size_t start = begin_entry(trace, INTERNED_FRAME, ++stacks->last_frame);

	bee_proto_uint(&trace->interned, FRAME_FUNCTION_NAME, name_id);
	bee_proto_uint(&trace->interned, FRAME_MAPPING, mapping);
	bee_proto_uint(&trace->interned, FRAME_REL_PC, place->offset);
	bee_proto_end(&trace->interned, start);
}

/* Inlined calls are frames of their own: some importers turn ModuleSymbols upside down. */
static struct bee_name_range frames_of(struct bee_trace *trace, uint32_t frame)
{
	struct bee_name_range *range = bee_vec_slot(&trace->stacks.frames, frame);
	const struct bee_function *functions;

	if (range->count)
		return *range;
	range->first = trace->stacks.last_frame + 1;
	range->count = (uint32_t)bee_name_frame(trace->timeline->namer, frame, &functions);
	for (uint32_t i = 0; i < range->count; i++)
		add_frame(trace, &trace->capture->frames.at[frame], functions[i].name);
	return *range;
}

/* Empties the path, which is innermost first. */
static void add_callstack(struct bee_trace *trace, uint64_t id)
{
	struct bee_trace_stacks *stacks = &trace->stacks;
	size_t start = begin_entry(trace, INTERNED_CALLSTACK, id);

	while (stacks->path.len)
		bee_proto_uint(&trace->interned, CALLSTACK_FRAME,
			       stacks->path.at[--stacks->path.len]);
	bee_proto_end(&trace->interned, start);
}

static uint64_t callstack_of(struct bee_trace *trace, uint32_t thread, uint32_t stack)
{
	const struct bee_stack_node *nodes = trace->capture->stacks.at;
	struct bee_trace_stacks *stacks = &trace->stacks;
	bool is_cut = bee_stop_lacks_root(nodes[stack].stop);
	uint64_t id = (uint64_t)stack + LAST_MARKER;

	if (!nodes[stack].caller && !is_cut)
		return thread ? MARKER_NO_STACK : MARKER_IDLE;
	if (*bee_vec_slot(&stacks->has_stack, stack))
		return id;
	stacks->has_stack.at[stack] = true;
	for (; nodes[stack].caller; stack = nodes[stack].caller) {
		struct bee_name_range range = frames_of(trace, nodes[stack].frame);

		while (range.count--)
			bee_vec_push(&stacks->path, range.first + range.count);
	}
	if (is_cut)
		bee_vec_push(&stacks->path, MARKER_TRUNCATED);
	add_callstack(trace, id);
	return id;
}

void bee_trace_begin_samples(struct bee_trace *trace)
{
	const struct bee_machine *machine = &trace->capture->machine;
	struct bee_buf *buf = &trace->buf;
	size_t packet = bee_trace_begin_packet(trace, 0);
	size_t defaults = bee_proto_begin(buf, PACKET_DEFAULTS);
	size_t perf = bee_proto_begin(buf, DEFAULTS_PERF_SAMPLE);
	size_t timebase = bee_proto_begin(buf, PERF_DEFAULTS_TIMEBASE);

	bee_proto_uint(buf, TIMEBASE_FREQUENCY, machine->sample_hz);
	bee_proto_text(buf, TIMEBASE_NAME, bee_join_sample_events(trace->capture, &trace->scratch));
	bee_proto_end(buf, timebase);
	bee_proto_end(buf, perf);
	bee_proto_end(buf, defaults);
	bee_proto_uint(buf, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
	bee_trace_end_packet(trace, packet);
	for (uint32_t marker = 1; marker <= LAST_MARKER; marker++) {
		add_frame(trace, &trace->capture->frames.at[0], marker_names[marker]);
		bee_vec_push(&trace->stacks.path, marker);
		add_callstack(trace, marker);
	}
}

static bool is_in_user_code(const struct bee_capture *capture, uint32_t stack)
{
	uint32_t frame = capture->stacks.at[stack].frame;

	return frame && !bee_frame_is_kernel(capture, frame);
}

static void write_sample(struct bee_trace *trace, const struct bee_event *event, uint32_t tid,
			 uint64_t time_ns, uint64_t weight)
{
	const struct bee_capture *capture = trace->capture;
	uint32_t thread = event->thread;
	uint64_t callstack = callstack_of(trace, thread, event->sample.stack);
	size_t packet = bee_trace_begin_packet(trace, time_ns), start;
	struct bee_buf *buf = &trace->buf;

	bee_trace_add_interned(trace);
	start = bee_proto_begin(buf, PACKET_PERF_SAMPLE);
	bee_proto_uint(buf, SAMPLE_CPU, event->cpu);
	bee_proto_uint(buf, SAMPLE_PID,
		       capture->processes.at[capture->threads.at[thread].process].pid);
	bee_proto_uint(buf, SAMPLE_TID, tid);
	bee_proto_uint(buf, SAMPLE_CALLSTACK, callstack);
	bee_proto_uint(buf, SAMPLE_CPU_MODE,
		       is_in_user_code(capture, event->sample.stack) ? CPU_MODE_USER :
								       CPU_MODE_KERNEL);
	bee_proto_uint(buf, SAMPLE_TIMEBASE_COUNT, weight);
	bee_proto_end(buf, start);
	bee_trace_end_packet(trace, packet);
}

/*
 * Older flamegraphs count samples, and newer ones add up their timebase counts. So a count is the
 * sample's own weight, not a running total, and a clock's sample is written once for each period.
 */
void bee_trace_sample(struct bee_trace *trace, const struct bee_event *event)
{
	uint32_t thread = event->thread, tid = bee_trace_tid(trace, thread);
	uint64_t time_ns = bee_trace_tick(trace);
	uint64_t weight = bee_sample_ns(trace->timeline, event), copies = 1;

	if (weight)
		copies = BEE_MIN(bee_sample_periods(trace->timeline, event), MAX_COPIES);
	else
		weight = event->sample.period;
	for (uint64_t i = 0; i < copies; i++)
		write_sample(trace, event, tid, time_ns, weight / copies);
	if (event->sample.slowdown != trace->cpus[event->cpu].slowdown)
		bee_trace_sample_rate(trace, event);
	if (tid && trace->threads.at[thread].exited_ns)
		trace->threads.at[thread].exited_ns = bee_trace_tick(trace);
}

void bee_trace_finish_samples(struct bee_trace *trace)
{
	struct bee_trace_stacks *stacks = &trace->stacks;

	bee_vec_free(&stacks->has_stack);
	bee_vec_free(&stacks->has_file);
	bee_vec_free(&stacks->frames);
	bee_vec_free(&stacks->path);
}
