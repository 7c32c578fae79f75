/* SPDX-License-Identifier: MIT */
/* What a capture holds. Captures store these numbers and fields: append only. */
#ifndef BEE_CAPTURE_EVENT_H
#define BEE_CAPTURE_EVENT_H

#include "base/language.h"
#include "base/stop.h"
#include "capture/wait.h"

/*
 * Fields named as threads, processes, stacks, frames, files, waits or texts hold ids; 0 means none.
 * A writer is given ids of its current segment; a reader gives ids that hold for the whole capture.
 * Times are CLOCK_MONOTONIC nanoseconds, and never decrease from one event to the next.
 */
enum bee_event_type {
	/* Tables. The reader absorbs these, and never returns them as events. */
	BEE_DEF_TEXT,
	BEE_DEF_MACHINE,
	BEE_DEF_FILE,
	BEE_DEF_FRAME,
	BEE_DEF_NAME,
	BEE_DEF_STACK,
	/* A new thread or process, or new facts about one. Segments repeat them. */
	BEE_EVENT_PROCESS,
	BEE_EVENT_THREAD,
	/* @thread holds @cpu: at the start, in each new segment, and after a loss. */
	BEE_EVENT_RUNNING,
	BEE_EVENT_SAMPLE,
	BEE_EVENT_SWITCH,
	BEE_EVENT_WAKING,
	BEE_EVENT_FORK,
	BEE_EVENT_EXEC, /* follows the events that give the new name and command line */
	BEE_EVENT_EXIT, /* the thread runs on, until a switch leaves it dead or a zombie */
	BEE_EVENT_LOST,
	BEE_EVENT_END, /* absent if the recorder was killed */
	/* How a thread that holds no CPU stands: at the start, and in each new segment. */
	BEE_EVENT_WAITING,
	BEE_EVENT_CPU, /* @cpu is online: at the start, and in each new segment */
	/* Spans nest, but a work item's (and on RT a softirq's) goes with its thread. */
	BEE_EVENT_SPAN_BEGIN,
	BEE_EVENT_SPAN_END,
	BEE_EVENT_IPI_SEND,
	BEE_EVENT_IDLE,
	BEE_EVENT_FREQUENCY,
	BEE_EVENT_MIGRATE,
	BEE_EVENT_COUNTERS, /* just before the switch that ends @thread's slice */
	BEE_EVENT_TRIGGER, /* what made the flight recorder write this window */
	/* What a program says of itself. These have a struct bee_mark, and no CPU. */
	BEE_EVENT_SCOPE_BEGIN,
	BEE_EVENT_SCOPE_END, /* also ends any deeper scope */
	BEE_EVENT_TAG, /* for the thread's innermost scope */
	BEE_EVENT_INSTANT,
	BEE_EVENT_GAUGE, /* a new value of one of the process's counters */
	BEE_EVENT_FLOW,
	BEE_EVENT_REQUEST,
	BEE_EVENT_ALLOC, /* a sample of the heap; it frees any other that has its id */
	BEE_EVENT_FREE,
	/* A stack node that stands for @copy.stack, followed by bytes from which to unwind it again. */
	BEE_DEF_COPY,
	BEE_EVENT_DEEP_STACK, /* comes before a stack that a larger --stack-bytes would not have cut */
	BEE_DEF_WAIT, /* a table's; of those with one serial, the last holds for the whole capture */
	BEE_EVENT_BLOCKED_ON, /* what has been found out about a wait that still goes on */
	BEE_EVENT_THROTTLED, /* tells of a part of the wait for a CPU that a thread is still in */
	BEE_EVENT_RUNTIME_LACK, /* comes before a stack that lacks some of a language's frames */
	BEE_EVENT_CULPRIT, /* where a thread that holds up a followed one runs, or sleeps */
	BEE_NR_EVENT_TYPES
};

/* What the recorder was asked for, and could get. */
enum bee_recorded {
	BEE_RECORDED_SAMPLES = 1 << 0,
	BEE_RECORDED_SCHED = 1 << 1, /* switches and wakings */
	BEE_RECORDED_TASKS = 1 << 2, /* fork, exec and exit */
	BEE_RECORDED_OFFCPU_STACKS = 1 << 3,
	BEE_RECORDED_WAKER_STACKS = 1 << 4,
	BEE_RECORDED_IRQ = 1 << 5, /* hard and soft */
	BEE_RECORDED_IPI = 1 << 6,
	BEE_RECORDED_WORK = 1 << 7,
	BEE_RECORDED_IDLE = 1 << 8,
	BEE_RECORDED_FREQUENCY = 1 << 9,
	BEE_RECORDED_COUNTERS = 1 << 10,
	BEE_RECORDED_SCOPES = 1 << 11, /* and all other marks, from the programs that make any */
	BEE_RECORDED_HEAP = 1 << 12, /* the heap sampler was preloaded into the command */
};

#define BEE_NR_COUNTERS 4
#define BEE_MAX_SLOWDOWN 16

enum bee_span { BEE_SPAN_HARDIRQ, BEE_SPAN_SOFTIRQ, BEE_SPAN_IPI, BEE_SPAN_WORK, BEE_NR_SPANS };

/* The source of a recording. A recorder that does not say had only the module. */
enum bee_from { BEE_FROM_UNSAID, BEE_FROM_MODULE, BEE_FROM_PERF, BEE_FROM_PERF_FILE };

/* What a perf.data file does not tell, or an old kernel. */
enum bee_untold {
	BEE_UNTOLD_CPUS = 1 << 0, /* so every event is on CPU 0 */
	BEE_UNTOLD_OTHER_THREADS = 1 << 1, /* it has the switches of some threads only */
	BEE_UNTOLD_OTHER_CPUS = 1 << 2, /* or of some CPUs only */
	BEE_UNTOLD_BUILDS = 1 << 3, /* so files under --symfs were taken on trust */
	BEE_UNTOLD_KERNEL_NAMES = 1 << 4, /* and that kernel's symbols were not at hand */
	BEE_UNTOLD_REGISTERS = 1 << 5, /* its interrupts save only some */
	BEE_UNTOLD_CALLERS = 1 << 6, /* of system calls, where perf has no user sp */
};

#define BEE_MODULE_ADDS "interrupts, deeper stacks, and those of threads already asleep"
#define BEE_SHOW_WAKERS "run 'echo NO_TTWU_QUEUE >/sys/kernel/debug/sched_features' to see all"

struct bee_machine {
	uint32_t hostname, release, version, arch; /* texts, as from uname */
	uint32_t recorder; /* text: the program and its version */
	uint32_t nr_cpus; /* every @cpu is below this */
	uint32_t page_size;
	uint64_t start_ns;
	uint64_t start_boottime_ns, start_realtime_ns; /* the same moment on other clocks */
	uint32_t recorded; /* enum bee_recorded */
	uint32_t sample_event; /* text, spelt as in perf; commas part several */
	uint32_t sample_hz; /* 0 if every hit is a sample */
	uint32_t stack_bytes;
	uint32_t followed_pid; /* 0: the whole machine */
	uint32_t counters[BEE_NR_COUNTERS]; /* texts: the events of --pmu, spelt as in perf */
	uint32_t started_followed; /* 1 if @followed_pid is a command that the recorder ran */
	uint32_t source; /* enum bee_from */
	uint32_t omits_kernel; /* 1 if samples that fell in the kernel were left out */
	uint32_t untold; /* enum bee_untold */
	uint32_t lacking; /* text: the events that some CPUs lack, as "r01c2 on CPUs 8-15" */
};

enum bee_file_kind {
	BEE_FILE_ELF, /* offsets are file offsets */
	BEE_FILE_KERNEL, /* offsets are from _stext; 0 when the kernel hides its addresses */
	BEE_FILE_MODULE, /* offsets are from the module's base; the path is its name */
	BEE_FILE_VDSO,
	BEE_FILE_JIT, /* one process's anonymous code; offsets are addresses */
	BEE_FILE_RUNTIME, /* stands for a language; each offset is a hash of the frame's name */
	BEE_NR_FILE_KINDS
};

struct bee_file_info {
	uint32_t serial; /* the same in every segment */
	uint32_t kind; /* enum bee_file_kind */
	uint32_t path; /* text */
	uint32_t build_id; /* text: raw bytes */
	uint64_t size, mtime_ns; /* identify a file that has no build ID */
	uint32_t language; /* enum bee_language, for BEE_FILE_RUNTIME */
	uint32_t generator; /* enum bee_generator, for BEE_FILE_JIT */
};

/* A caller's offset lies inside its call instruction, so it can be named as it stands. */
struct bee_frame {
	uint32_t file;
	uint64_t offset;
};

enum bee_name_flags {
	BEE_NAME_INLINED = 1 << 0, /* inlined into the name before it */
	BEE_NAME_UNKNOWN = 1 << 1, /* no symbol covers it: the function is "file+0xSTART" */
	/* On a frame's first name: why the frame may have less than its file could tell. */
	BEE_NAME_SYMBOLS_TOO_LARGE = 1 << 2, /* for the memory that was available */
	BEE_NAME_DWARF_TOO_LARGE = 1 << 3,
	BEE_NAME_DWARF_UNREADABLE = 1 << 4,
	BEE_NAME_SPLIT_DWARF_MISSING = 1 << 5,
	BEE_NAME_PROVISIONAL = 1 << 6, /* given while recording, from the symbols alone */
	BEE_NAME_INLINED_IN_CALLER = 1 << 7, /* a language's frame: into the frame before it */
	BEE_NAME_FILE_GONE = 1 << 8,
	BEE_NAME_FILE_UNANSWERED = 1 << 9,
	BEE_NAME_FILE_FORBIDDEN = 1 << 10,
	BEE_NAME_OUT_OF_DESCRIPTORS = 1 << 11,
	BEE_NAME_NO_ROOM_TO_KEEP = 1 << 12,
	BEE_NAME_JIT_MAP_OLD = 1 << 13,
	BEE_NAME_LIBDW_OLD = 1 << 14,
	BEE_NAME_BUILD_MISSING = 1 << 15,
	BEE_NAME_UNREAD = BEE_NAME_FILE_GONE | BEE_NAME_FILE_UNANSWERED | BEE_NAME_FILE_FORBIDDEN |
			  BEE_NAME_OUT_OF_DESCRIPTORS | BEE_NAME_NO_ROOM_TO_KEEP |
			  BEE_NAME_JIT_MAP_OLD | BEE_NAME_BUILD_MISSING,
	BEE_NAME_LACKS = BEE_NAME_SYMBOLS_TOO_LARGE | BEE_NAME_DWARF_TOO_LARGE |
			 BEE_NAME_DWARF_UNREADABLE | BEE_NAME_SPLIT_DWARF_MISSING |
			 BEE_NAME_LIBDW_OLD | BEE_NAME_UNREAD,
};

/* A frame's names follow each other, outermost first. */
struct bee_name_info {
	uint32_t frame;
	uint32_t function; /* text: the symbol as the file spells it, not demangled */
	uint32_t source; /* text */
	uint32_t line;
	uint32_t flags; /* enum bee_name_flags */
};

/*
 * Stacks form a tree, and a stack's id is that of its innermost node. User frames are nearest the
 * root, kernel frames follow. The root has no frame and no caller: it only says why the stack ends.
 */
struct bee_stack_node {
	uint32_t caller;
	uint32_t frame;
	uint32_t stop; /* enum bee_stop; a reader copies the root's to every node */
	uint32_t
		is_folded; /* the frame is an interpreter's own, in a stack that has its language's */
};

enum bee_namespace {
	BEE_NS_MNT,
	BEE_NS_PID,
	BEE_NS_NET,
	BEE_NS_USER,
	BEE_NS_UTS,
	BEE_NS_IPC,
	BEE_NS_CGROUP,
	BEE_NR_NAMESPACES
};

enum bee_process_flags {
	BEE_PROCESS_KERNEL = 1 << 0,
	BEE_PROCESS_OUTSIDER = 1 << 1, /* outside the recorder's pid namespace: ids are made up */
	BEE_PROCESS_FOLLOWED = 1 << 2, /* its stacks were taken */
	BEE_PROCESS_RECORDER = 1 << 3,
	BEE_PROCESS_HAS_UID = 1 << 4,
};

/* What a process died too soon to tell is 0. */
struct bee_process_info {
	uint32_t serial; /* the same in every segment, and never reused as a pid is */
	uint32_t pid, parent_pid, uid;
	uint32_t flags; /* enum bee_process_flags */
	uint32_t command_line; /* text: arguments with a NUL between them */
	uint32_t executable, directory, cgroup; /* texts */
	uint32_t namespaces[BEE_NR_NAMESPACES]; /* inode numbers */
};

struct bee_thread_info {
	uint32_t serial;
	uint32_t tid;
	uint32_t process;
	uint32_t name; /* text */
	int32_t priority; /* the kernel's: 120 is nice 0, lower runs first, -1 is deadline */
};

enum bee_thread_state {
	BEE_THREAD_PREEMPTED,
	BEE_THREAD_RUNNABLE, /* it yielded */
	BEE_THREAD_SLEEPING,
	BEE_THREAD_UNINTERRUPTIBLE,
	BEE_THREAD_STOPPED,
	BEE_THREAD_TRACED,
	BEE_THREAD_DEAD,
	BEE_THREAD_ZOMBIE,
	BEE_THREAD_PARKED,
	BEE_THREAD_IDLE,
	BEE_NR_THREAD_STATES
};

enum bee_wake_context {
	BEE_WAKE_TASK,
	BEE_WAKE_SOFTIRQ,
	BEE_WAKE_HARDIRQ,
	BEE_WAKE_UNKNOWN, /* the kernel told of it only on the target's CPU */
	BEE_NR_WAKE_CONTEXTS
};

enum bee_loss {
	BEE_LOSS_SAMPLES,
	BEE_LOSS_SCHED, /* switches and wakings */
	BEE_LOSS_TASKS, /* forks, execs, renames and exits */
	BEE_LOSS_MAPPINGS, /* the count is a lower bound */
	BEE_LOSS_DETAIL, /* interrupts and the other optional sources */
	BEE_LOSS_DAMAGE, /* made by the reader: one segment of the file, for all CPUs */
	BEE_LOSS_MARKS, /* a scope counts as one; always on CPU 0 */
	BEE_LOSS_HEAPS, /* processes whose heap is not sampled in full; always on CPU 0 */
	/* These count the times that some CPU went unwatched for a moment; always on CPU 0. */
	BEE_LOSS_ONLINE, /* it had just come online */
	BEE_LOSS_ISOLATED, /* it is isolated, and a followed thread had just been let onto it */
	/* Only perf's events have these. */
	BEE_LOSS_THROTTLED, /* the times that the kernel stopped an event until its next tick */
	BEE_LOSS_UNSAMPLED, /* periods that followed threads ran for, with no sample; on CPU 0 */
	BEE_NR_LOSSES
};

enum bee_mark_loss {
	BEE_MARKS_FULL,
	BEE_MARKS_TOO_DEEP,
	BEE_MARKS_REENTERED,
	BEE_MARKS_NO_STREAM,
	BEE_MARKS_SAMPLER_FULL,
	BEE_NR_MARK_LOSSES
};

enum bee_heap_loss {
	BEE_HEAP_STATIC,
	BEE_HEAP_NOT_PRELOADED,
	BEE_HEAP_OWN_ALLOCATOR,
	BEE_HEAP_UNSEEN_FREES,
	BEE_HEAP_LOST_FREES,
	BEE_NR_HEAP_LOSSES
};

/* Why a stack lacks frames of a language. */
enum bee_runtime_lack {
	BEE_RUNTIME_LACKS_NAME, /* some code was freed, moved or out of reach before it was named */
	BEE_RUNTIME_LACKS_PLACE, /* its frames did not fit the native ones, as may be in mid-call */
	BEE_RUNTIME_LACKS_START, /* it was taken before the runtime had been found, or had started */
	BEE_RUNTIME_LACKS_ROOM, /* the walk was left out, to spare the ring */
	BEE_RUNTIME_LACKS_SOURCE, /* some code was gone, and only its name had been copied */
	/* These hold for a whole process, and are told once in each segment. */
	BEE_RUNTIME_LACKS_VERSION = 16,
	BEE_RUNTIME_LACKS_MODULE,
	BEE_RUNTIME_LACKS_PERMISSION,
	BEE_RUNTIME_LACKS_SET, /* too many processes and threads have different walks */
	BEE_NR_RUNTIME_LACKS
};

#define BEE_FIRST_LACK_OF_PROCESS BEE_RUNTIME_LACKS_VERSION

/* Why a recording ended before its time. */
enum bee_cutoff {
	BEE_CUTOFF_NONE,
	BEE_CUTOFF_DISK_FULL,
	BEE_CUTOFF_STREAM_STALLED,
	BEE_CUTOFF_FAILURE,
	BEE_CUTOFF_NO_MEMORY,
	BEE_NR_CUTOFFS
};

/* What lasted too long: a wait for a CPU, a block, or a request. */
enum bee_trigger { BEE_TRIGGER_LATENCY, BEE_TRIGGER_BLOCKED, BEE_TRIGGER_REQUEST, BEE_NR_TRIGGERS };

enum bee_value_kind { BEE_VALUE_INTEGER, BEE_VALUE_REAL, BEE_VALUE_TEXT, BEE_NR_VALUE_KINDS };

/* A step of a request is its move to the thread. A flow never pauses. */
enum bee_phase { BEE_PHASE_BEGIN, BEE_PHASE_STEP, BEE_PHASE_END, BEE_PHASE_PAUSE, BEE_NR_PHASES };

/* schema.c says which fields each type of event has. */
struct bee_mark {
	uint32_t thread;
	uint32_t name; /* text */
	uint32_t depth; /* how many scopes lie around this one */
	uint32_t is_cut; /* the scope was still open when its thread or the recording ended */
	uint32_t kind; /* enum bee_value_kind or enum bee_phase */
	uint32_t text; /* a tag's */
	uint32_t stack;
	uint32_t hides_free; /* the allocation's free may go unseen, so it never counts as live */
	uint64_t id; /* of a flow, request or allocation, within its process */
	uint64_t value; /* an int64_t, the bits of a double, or an allocation's size */
	uint64_t weight_bytes; /* how much allocation this sample stands for */
};

#define BEE_MAX_SCOPE_DEPTH 1024

static inline bool bee_is_mark(uint32_t type)
{
	return type >= BEE_EVENT_SCOPE_BEGIN && type <= BEE_EVENT_FREE;
}

struct bee_event {
	uint32_t type; /* enum bee_event_type */
	uint32_t cpu;
	uint32_t thread; /* the one that holds @cpu, or 0 for idle */
	uint64_t time_ns;
	union {
		struct bee_machine machine;
		struct bee_file_info file;
		struct bee_frame frame;
		struct bee_name_info name;
		struct bee_stack_node node;
		struct bee_wait_info wait;
		struct {
			uint32_t stack, size;
		} copy;
		/* From a reader, @id is the entry of its table that has just been updated. */
		struct {
			struct bee_process_info info;
			uint32_t id;
		} process;
		struct {
			struct bee_thread_info info;
			uint32_t id;
		} thread_def;
		struct {
			uint32_t stack; /* none while idle */
			uint64_t
				period; /* events since the last sample: nanoseconds for cpu-clock */
			uint32_t sampler; /* which of the machine's sample events, from 0 */
			uint32_t
				slowdown; /* how often the rate had been halved, for --max-overhead */
		} sample;
		struct {
			uint32_t next; /* thread */
			uint32_t state; /* enum bee_thread_state, of @thread */
			uint32_t stack; /* where @thread blocks, if asked for */
			uint32_t wait; /* what it blocks on, if known */
			uint32_t holder; /* thread: who holds that lock, if known */
		} sched_switch;
		struct {
			uint32_t target; /* thread */
			uint32_t target_cpu; /* where it last ran */
			uint32_t context; /* enum bee_wake_context */
			uint32_t stack; /* the waker's, if asked for */
		} waking;
		struct {
			uint32_t child; /* thread; it is runnable from here on */
		} fork;
		struct {
			uint32_t kind; /* enum bee_loss */
			uint64_t count;
			/*
			 * A gap gives two events: a count of 0 where it starts, and the count
			 * and its length where it ends. A loss with no length has only the second.
			 */
			uint64_t duration_ns;
			uint32_t cause; /* enum bee_heap_loss, or enum bee_mark_loss */
			uint32_t name; /* text: the file that is that cause */
			uint32_t had_no_ring; /* as its CPU had just come online */
			uint32_t program; /* for lost frees: the upper half of its samples' ids */
		} lost;
		struct {
			uint64_t produced; /* records that the module tried to write */
			uint64_t delivered; /* those that the recorder got */
			uint32_t
				overhead_ppm; /* the module's share of the CPU where it was largest */
			uint32_t cutoff; /* enum bee_cutoff */
		} end;
		struct {
			uint32_t waiter; /* thread */
			uint32_t state; /* enum bee_thread_state */
			uint32_t stack; /* where it blocked, if known */
			uint64_t
				waited_ns; /* in this state so far; 0 if since before the recording */
			uint32_t wait, holder; /* as in a switch */
		} waiting;
		struct {
			uint32_t waiter; /* thread */
			uint32_t wait, holder; /* in place of those that it had */
		} blocked_on;
		struct {
			uint32_t thread, stack;
		} culprit;
		struct {
			uint32_t node; /* NUMA */
		} online;
		struct {
			uint32_t kind; /* enum bee_span */
			uint32_t number; /* of the IRQ or softirq; 0 for the rest */
			uint32_t name; /* text: the handler, reason or function; none at the end */
		} span;
		struct {
			uint32_t target_cpu;
			uint32_t reason; /* text */
		} ipi;
		struct {
			uint32_t target_cpu;
			uint32_t value; /* kHz; or the idle state plus 1, and 0 on leaving it */
		} power;
		struct {
			uint32_t target; /* thread */
			uint32_t from_cpu, to_cpu;
		} migrate;
		struct {
			uint64_t counts[BEE_NR_COUNTERS]; /* in this slice */
		} counters;
		struct {
			uint32_t waiter; /* thread */
			uint64_t waited_ns; /* up to this event */
			uint32_t kind; /* enum bee_trigger */
			uint64_t request; /* its id, in @waiter's process */
		} trigger;
		struct {
			uint32_t bytes;
		} deep_stack;
		struct {
			uint32_t waiter; /* thread */
			uint32_t cgroup; /* text: the one whose CPU limit held it back */
			uint64_t ago_ns, duration_ns; /* when that began, and how long it lasted */
		} throttled;
		struct {
			uint32_t thread;
			uint32_t language; /* enum bee_language */
			uint32_t lack; /* enum bee_runtime_lack */
			uint32_t version; /* text */
		} runtime_lack;
		struct bee_mark mark;
	};
};

#endif
