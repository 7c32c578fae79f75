// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts a timeline's health into words. */
#include <beeprof/abi.h>

#include "analysis/timeline/gaps.h"
#include "analysis/views/health.h"
#include "analysis/views/heap_notes.h"
#include "analysis/views/source_notes.h"

#define MAX_CAUSES_TOLD 3
#define PERF_MAX_STACK_BYTES 65528

static const struct {
	const char *key, *cause, *remedy;
} stops[BEE_NR_STOPS] = {
	[BEE_STOP_ROOT] = { "whole" },
	[BEE_STOP_KERNEL_ONLY] = { "kernel-only" },
	[BEE_STOP_COPY_LIMIT] = { "copy-limit", "deeper than the bytes that --stack-bytes allows" },
	[BEE_STOP_CONTEXT_LIMIT] = { "context-limit",
				     "deeper than may be copied with interrupts off" },
	[BEE_STOP_SHED] = { "shed", "not copied, to spare the machine",
			    "raise --ring-size, lower -F, or follow one process with -p" },
	[BEE_STOP_UNREADABLE] = { "unreadable", "part of the stack was not there to copy" },
	[BEE_STOP_NO_MAPPING] = { "no-mapping", "an address lies in no known code" },
	[BEE_STOP_NO_FILE] = { "no-file", "a mapped file was gone, or could not be read",
			       "a note on that file says why" },
	[BEE_STOP_NO_RULE] = { "no-rule", "no unwind rule and no frame pointer",
			       "compile its C or C++ with -fasynchronous-unwind-tables" },
	[BEE_STOP_STUCK] = { "stuck", "an unwind rule led nowhere" },
	[BEE_STOP_DEPTH] = { "depth", "too many frames" },
	[BEE_STOP_OUTSIDER] = { "outsider", "the task is outside beeread's pid namespace",
				"record from the host" },
	[BEE_STOP_DEFERRED] = { "deferred", "kept as copies, and not unwound",
				"replay with --symfs DIR, where DIR has the unstripped programs and their libraries" },
	[BEE_STOP_OVERHEAD] = { "overhead",
				"not taken, as the module had used up its share of a CPU",
				"lower -F, follow one process with -p, or raise --max-overhead" },
	[BEE_STOP_HEAP_GENERATED] = { "heap-generated",
				      "a heap sample ends at code of no known file, such as a JIT's" },
	[BEE_STOP_HEAP_REFUSED] = { "heap-refused", "the heap sampler may not read its own process",
				    "allow rt_sigprocmask in its seccomp filter" },
	[BEE_STOP_HEAP_MUSL] = { "heap-musl",
				 "a heap sample ends at code without unwind tables, as all of musl's is" },
	[BEE_STOP_KERNEL_GAP] = { "kernel-gap",
				  "the kernel's unwinder could not, or might not safely, reach the root of their kernel frames" },
	[BEE_STOP_GENERATED] = { "generated", "generated code keeps no frame pointer",
				 "have its runtime keep one" },
	[BEE_STOP_UNCOVERED] = { "uncovered",
				 "no unwind table covers that code, which may be assembly" },
	[BEE_STOP_FRAMELESS] = { "frameless",
				 "code with no unwind table may have had no frame, which hides its caller" },
	[BEE_STOP_STACK_SWITCH] = { "stack-switch", "Go's runtime had left the goroutine's stack" },
	[BEE_STOP_CHAIN] = { "chain",
			     "the chain of frame pointers passes through code that keeps none",
			     "record with 'perf record --call-graph dwarf'" },
	[BEE_STOP_NOT_TAKEN] = { "not-taken", "perf recorded no callers",
				 "record with 'perf record --call-graph dwarf'" },
	[BEE_STOP_VIRTUAL_THREAD] = { "virtual-thread",
				      "a virtual thread had been resumed, and its outer frames were still in the heap" },
	[BEE_STOP_JIT_FRAME] = { "jit-frame",
				 "a frame of generated code was half made, or the code was gone before it could be read" },
};

const char *bee_stop_key(enum bee_stop stop)
{
	return stops[stop].key;
}

static void add_count(struct bee_buf *text, uint64_t count)
{
	bee_buf_add_text(text, bee_amount(BEE_UNIT_COUNT, (double)count).text);
}

static bool has_missed_mappings(const struct bee_health *health)
{
	return health->losses[BEE_LOSS_MAPPINGS].count || health->losses[BEE_LOSS_ONLINE].count ||
	       health->losses[BEE_LOSS_ISOLATED].count;
}

/* NULL where there is none that would work. */
static const char *remedy_for(const struct bee_timeline *timeline, enum bee_stop stop)
{
	const struct bee_blame *blamed = timeline->health->stops[stop].blamed;

	if (stop == BEE_STOP_COPY_LIMIT && timeline->capture->machine.source == BEE_FROM_PERF)
		return "perf copies up to 63K, and the module up to 1M";
	if (stop == BEE_STOP_COPY_LIMIT && timeline->capture->machine.source == BEE_FROM_PERF_FILE)
		return timeline->capture->machine.stack_bytes < PERF_MAX_STACK_BYTES ?
			       "record with 'perf record --call-graph dwarf,65528'" :
			       NULL;
	if (stop == BEE_STOP_UNREADABLE && timeline->capture->machine.untold & BEE_UNTOLD_CALLERS)
		return "this kernel hides from perf who made a system call, unless beeread records as root";
	if (stop == BEE_STOP_UNREADABLE && timeline->capture->machine.untold & BEE_UNTOLD_REGISTERS)
		return "this kernel does not save every register, nor any at the very start of a system call";
	if (stop == BEE_STOP_NO_MAPPING && has_missed_mappings(timeline->health))
		return "some mappings were missed";
	/* Nobody compiles the vDSO or generated code, where older captures also give this stop. */
	if (stop == BEE_STOP_NO_RULE &&
	    (!blamed->stacks || timeline->capture->files.at[blamed->file].kind != BEE_FILE_ELF))
		return NULL;
	return stops[stop].remedy;
}

/* With a margin, since the next run may go a little deeper. */
static void add_stack_bytes(const struct bee_health *health, struct bee_buf *text)
{
	uint64_t kib = (health->needed_stack_bytes * (uint64_t)17 / 16 / BEE_KIB / 16 + 1) * 16;
	char *remedy = bee_format("; record with --stack-bytes %uK",
				  (unsigned int)BEE_MIN(kib, BEE_MAX_STACK_BYTES / BEE_KIB));

	bee_buf_add_text(text, remedy);
	free(remedy);
	if (health->deep_stacks < health->stops[BEE_STOP_COPY_LIMIT].stacks) {
		bee_buf_add_text(text, " to mend ");
		add_count(text, health->deep_stacks);
		bee_buf_add_text(text, " of them");
	}
}

static void note_cut_stacks(const struct bee_timeline *timeline, enum bee_stop stop,
			    struct bee_report *report)
{
	const struct bee_capture *capture = timeline->capture;
	const struct bee_blame *blamed = timeline->health->stops[stop].blamed;
	uint64_t stacks = timeline->health->stops[stop].stacks;
	const char *remedy = remedy_for(timeline, stop);
	struct bee_buf text = { 0 };

	add_count(&text, stacks);
	bee_buf_add_text(&text, stacks == 1 ? " stack is cut" : " stacks are cut");
	for (size_t i = 0; i < BEE_MAX_BLAMED_FILES && blamed[i].stacks; i++) {
		uint32_t path = capture->files.at[blamed[i].file].path;

		bee_buf_add_text(&text, i ? ", " : " in ");
		bee_buf_add_text(&text, basename(bee_capture_text(capture, path)));
		if (blamed[i].stacks == stacks)
			break;
		bee_buf_add_text(&text, " (");
		add_count(&text, blamed[i].stacks);
		bee_buf_add_text(&text, ")");
	}
	bee_buf_add_text(&text, ": ");
	if (stop == BEE_STOP_COPY_LIMIT && capture->machine.source == BEE_FROM_PERF_FILE)
		bee_buf_add_text(&text, "deeper than the bytes that perf copied");
	else
		bee_buf_add_text(&text, stops[stop].cause);
	if (stop == BEE_STOP_COPY_LIMIT && timeline->health->deep_stacks)
		add_stack_bytes(timeline->health, &text);
	bee_report_note(report, "%s%s%s", bee_buf_text(&text), remedy ? "; " : "", remedy ?: "");
	bee_vec_free(&text);
}

static void note_commonest_cuts(const struct bee_timeline *timeline, struct bee_report *report)
{
	uint64_t untold[BEE_NR_STOPS], rest = 0;

	for (size_t stop = 0; stop < BEE_NR_STOPS; stop++) {
		untold[stop] = bee_stop_is_cut(stop) ? timeline->health->stops[stop].stacks : 0;
		rest += untold[stop];
	}
	for (size_t told = 0; rest && told < MAX_CAUSES_TOLD; told++) {
		size_t commonest = 0;

		for (size_t stop = 0; stop < BEE_NR_STOPS; stop++)
			if (untold[stop] > untold[commonest])
				commonest = stop;
		note_cut_stacks(timeline, commonest, report);
		rest -= untold[commonest];
		untold[commonest] = 0;
	}
	if (rest)
		bee_report_note(report, "%s more cut for other reasons; -I lists them",
				bee_amount(BEE_UNIT_COUNT, (double)rest).text);
}

static void note_dropped_records(const struct bee_timeline *timeline, struct bee_report *report)
{
	const struct bee_health *health = timeline->health;
	struct bee_buf text = { 0 };
	bool fell_behind = false;

	for (size_t kind = 0; kind < BEE_NR_LOSSES; kind++) {
		uint64_t count = health->losses[kind].count;
		bool is_more = health->losses[kind].unfinished_gaps;

		if (kind >= BEE_LOSS_DAMAGE || (!count && !is_more))
			continue;
		fell_behind |= is_more || count > health->losses[kind].without_ring;
		bee_buf_add_text(&text, text.len ? "; " : "");
		if (count && (is_more || kind == BEE_LOSS_MAPPINGS))
			bee_buf_add_text(&text, "at least ");
		if (count)
			add_count(&text, count);
		bee_buf_add_text(&text, count ? " " : "an unknown number of ");
		bee_buf_add_text(&text, bee_loss_names[kind].what);
	}
	if (text.len && !fell_behind)
		bee_report_note(report, "lost %s on a CPU that had just come online",
				bee_buf_text(&text));
	else if (text.len && timeline->capture->machine.source == BEE_FROM_PERF_FILE)
		bee_report_note(
			report,
			"lost %s: perf fell behind; give perf record a larger -m, or a lower rate",
			bee_buf_text(&text));
	else if (text.len)
		bee_report_note(report,
				"lost %s: beeread fell behind; raise --ring-size, lower -F, "
				"or follow one process with -p",
				bee_buf_text(&text));
	bee_vec_free(&text);
}

static void note_dropped_marks(const struct bee_health *health, struct bee_report *report)
{
	static const char *const causes[BEE_NR_MARK_LOSSES] = {
		[BEE_MARKS_FULL] = "a program's buffer was full; raise BEEPROF_BUFFER in its "
				   "environment, or record a lower level",
		[BEE_MARKS_TOO_DEEP] = "scopes were nested more than 1,024 deep",
		[BEE_MARKS_REENTERED] = "they came while their thread was writing another, "
					"as from a signal handler",
		[BEE_MARKS_NO_STREAM] = "more than 4,096 threads of a program had marks at once",
		[BEE_MARKS_SAMPLER_FULL] = "the heap sampler had too many samples at once; "
					   "raise --heap-interval",
	};

	for (size_t cause = 0; cause < BEE_NR_MARK_LOSSES; cause++)
		if (health->lost_marks[cause])
			bee_report_note(
				report, "lost %s %s: %s",
				bee_amount(BEE_UNIT_COUNT, (double)health->lost_marks[cause]).text,
				bee_loss_names[BEE_LOSS_MARKS].what, causes[cause]);
	if (health->losses[BEE_LOSS_MARKS].unfinished_gaps)
		bee_report_note(report,
				"lost an unknown number of %s: a program's memory could not be "
				"read, or its reader was stopped; record again",
				bee_loss_names[BEE_LOSS_MARKS].what);
}

static void note_slowed_samples(const struct bee_timeline *timeline, struct bee_report *report)
{
	const struct bee_health *health = timeline->health;

	if (health->slowed_samples)
		bee_report_note(
			report,
			"%s of the samples came at a lower rate, down to %u Hz, to spare the "
			"machine, and weigh that much more; lower -F, or raise --max-overhead",
			bee_amount(BEE_UNIT_COUNT, (double)health->slowed_samples).text,
			timeline->capture->machine.sample_hz >> health->max_slowdown);
}

static const char *const cutoffs[BEE_NR_CUTOFFS] = {
	[BEE_CUTOFF_DISK_FULL] =
		"its disk ran short; free some space, or name another disk with -D or BEEPROF_OUT",
	[BEE_CUTOFF_STREAM_STALLED] = "the stream's reader did not keep up; record to a file",
	[BEE_CUTOFF_NO_MEMORY] = "memory ran short; free some, and keep the capture off tmpfs",
	[BEE_CUTOFF_FAILURE] = "beeread failed, and said why at the time",
};

static void note_late_samples(const struct bee_health *health, struct bee_report *report)
{
	if (health->late_ns && health->late_ns >= health->sampled_ns / 100)
		bee_report_note(
			report,
			"%s (%s) was sampled late, as when interrupts are off or a hypervisor has "
			"the CPU; that time counts for the code that ran when the delay ended",
			bee_amount(BEE_UNIT_NS, (double)health->late_ns).text,
			bee_amount(BEE_UNIT_SHARE,
				   (double)health->late_ns / (double)health->sampled_ns)
				.text);
}

static void note_unknown_wakers(const struct bee_timeline *timeline, struct bee_report *report)
{
	const struct bee_health *health = timeline->health;
	const char *cause =
		timeline->capture->machine.source == BEE_FROM_PERF_FILE ?
			"sched_wakeup may come only on the woken thread's CPU; record sched:sched_waking, or with the module" :
			"this kernel hides one whose CPU has another cache; " BEE_SHOW_WAKERS;

	if (health->unknown_wakers)
		bee_report_note(
			report, "%s of %s wakings have no known waker: %s",
			bee_amount(BEE_UNIT_COUNT, (double)health->unknown_wakers).text,
			bee_amount(BEE_UNIT_COUNT, (double)health->events[BEE_EVENT_WAKING]).text,
			cause);
}

static void note_unwatched_cpus(const struct bee_health *health, struct bee_report *report)
{
	if (health->losses[BEE_LOSS_ONLINE].count)
		bee_report_note(report, "a CPU came online; until it was taken up, it had no "
					"samples, and stacks may be cut");
	if (health->losses[BEE_LOSS_ISOLATED].count)
		bee_report_note(
			report,
			"a followed thread was let onto an isolated CPU; until that was "
			"taken up, it had no samples, and stacks may be cut; add the CPU to "
			"the program's affinity beforehand, with taskset");
}

static void note_missed_by_perf(const struct bee_timeline *timeline, struct bee_report *report)
{
	uint64_t throttles = timeline->health->losses[BEE_LOSS_THROTTLED].count;
	uint64_t periods = timeline->health->losses[BEE_LOSS_UNSAMPLED].count;
	const struct bee_machine *machine = &timeline->capture->machine;

	if (throttles)
		bee_report_note(
			report,
			"the kernel throttled sampling %s times, so totals are low; lower -F",
			bee_amount(BEE_UNIT_COUNT, (double)throttles).text);
	if (periods && machine->sample_hz)
		bee_report_note(
			report,
			"%s of CPU time has no samples: %sthreads were too brief, or their timers came late; the module counts all of it",
			bee_amount(BEE_UNIT_NS, (double)periods * 1e9 / machine->sample_hz).text,
			machine->omits_kernel ? "it was spent in the kernel, " : "");
}

static void note_file(const struct bee_timeline *timeline, struct bee_report *report)
{
	const struct bee_health *health = timeline->health;
	uint64_t damaged = health->losses[BEE_LOSS_DAMAGE].count;
	struct bee_amount covered =
		bee_amount(BEE_UNIT_NS, (double)(timeline->end_ns - timeline->start_ns));

	if (damaged)
		bee_report_note(report,
				"lost %s of the capture to damage; copy the file again, if you can",
				damaged == 1 ? "a segment" : "several segments");
	if (timeline->ends_early)
		return;
	if (timeline->capture->is_cut)
		bee_report_note(report,
				"the capture is cut short, and its first %s are shown; "
				"if it was copied, copy it again",
				covered.text);
	else if (!health->events[BEE_EVENT_END])
		bee_report_note(report,
				"the recording did not finish, and its first %s are shown; "
				"end one with Ctrl-C to keep everything",
				covered.text);
	else if (health->cutoff != BEE_CUTOFF_NONE)
		bee_report_note(report, "the recording stopped early, with %s to show: %s",
				covered.text, cutoffs[health->cutoff]);
}

void bee_health_add_notes(struct bee_timeline *timeline, struct bee_report *report)
{
	note_dropped_records(timeline, report);
	note_dropped_marks(timeline->health, report);
	bee_heap_add_notes(timeline, report);
	note_unwatched_cpus(timeline->health, report);
	note_unknown_wakers(timeline, report);
	note_missed_by_perf(timeline, report);
	note_file(timeline, report);
	if (timeline->health->shows_only_unfollowed)
		bee_report_note(
			report,
			"these threads have no stacks, as the recording followed only process "
			"%u; record them with -p, or record the whole machine",
			timeline->capture->machine.followed_pid);
	note_late_samples(timeline->health, report);
	note_slowed_samples(timeline, report);
	note_commonest_cuts(timeline, report);
	bee_runtime_add_notes(&timeline->health->runtimes, timeline->capture, report);
	bee_unnamed_jit_add_notes(&timeline->health->unnamed_jit, report);
	bee_namer_add_notes(timeline->namer, report);
	bee_source_add_notes(timeline->capture, report);
}
