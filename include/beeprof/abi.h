/* SPDX-License-Identifier: MIT */
/*
 * The interface between beeprof.ko and its reader. docs/module.md tells how it is used.
 *
 * There is one layout for 32- and 64-bit readers, in the machine's byte order. It grows only by
 * feature bits, by new record types (skip those that you do not know), and by fields appended to
 * the structures that start with their own size.
 */
#ifndef BEEPROF_ABI_H
#define BEEPROF_ABI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define BEE_DEVICE_NAME "beeprof"
/* Changes only if a reader of the old interface could not work with the new one. */
#define BEE_ABI_VERSION 1

#define BEE_MAX_SESSIONS 4
#define BEE_MAX_SAMPLE_HZ 10000
#define BEE_MAX_STACK_BYTES (1U << 20)
#define BEE_MAX_COPY_BYTES_PER_S (128U << 20)
#define BEE_MIN_RING_BYTES (1U << 16)
#define BEE_MAX_RING_BYTES (1U << 26)
#define BEE_MAX_KERNEL_FRAMES 128
#define BEE_MAX_ARGUMENT_BYTES 4096
#define BEE_MAX_SAMPLERS 4
#define BEE_MAX_COUNTERS 4
#define BEE_MAX_RAW_BYTES 256
#define BEE_MAX_BOUND_TASKS 4096

enum bee_source {
	BEE_SOURCE_SAMPLES = 1 << 0,
	BEE_SOURCE_TASKS = 1 << 1, /* fork, exec, rename and exit */
	BEE_SOURCE_SCHED = 1 << 2, /* switches, wakings and migrations */
	BEE_SOURCE_OFFCPU_STACKS = 1 << 3, /* this and all below need BEE_SOURCE_SCHED */
	BEE_SOURCE_WAKER_STACKS = 1 << 4,
	BEE_SOURCE_IRQ = 1 << 5,
	BEE_SOURCE_IPI = 1 << 6, /* received */
	BEE_SOURCE_WORK = 1 << 7,
	BEE_SOURCE_IDLE = 1 << 8,
	BEE_SOURCE_FREQUENCY = 1 << 9,
	BEE_SOURCE_COUNTERS = 1 << 10,
	BEE_SOURCE_IPI_SEND = 1 << 11,
	BEE_SOURCE_KERNEL_STACKS = 1 << 12, /* not to be asked for: without it, they are cut */
	BEE_SOURCE_SYSCALLS = 1 << 13, /* what each off-CPU stack blocks in: a struct bee_syscall */
	BEE_SOURCE_OTHERS_SAMPLES = 1 << 14, /* also of tasks that are not followed */
};

enum bee_limit {
	BEE_LIMIT_WAKERS =
		1 << 0, /* wakings from a CPU with another cache are BEE_CONTEXT_UNKNOWN */
	/* Interrupts save only some registers, and system calls are slower while stacks are taken. */
	BEE_LIMIT_REGISTERS = 1 << 1,
};

struct bee_info {
	__u32 size; /* in: the room; out: how much was filled */
	__u32 abi_version;
	__u32 sources; /* those that this kernel can give */
	__u32 nr_cpus; /* possible ones: every CPU number is below this */
	__aligned_u64 address_mask; /* the bits of a user address that are not a signature */
	__aligned_u64 max_session_bytes; /* for the rings and user memos of one session */
	__u32 limits; /* of this kernel: enum bee_limit */
	__u32 reserved;
};

/* Each CPU has one ring of each kind, so the overflow handler may interrupt a probe. */
enum bee_ring_kind { BEE_RING_SAMPLES, BEE_RING_EVENTS, BEE_NR_RING_KINDS };

enum bee_event_flags {
	BEE_EVENT_BY_RATE = 1 << 0, /* the period is a rate in Hz */
	BEE_EVENT_RAW_DATA = 1 << 1, /* a trace event's fields go with each sample */
	/* Bound to the followed threads and not to CPUs, so that a uprobe traps no one else. */
	BEE_EVENT_PER_TASK = 1 << 2,
};

/* Type and config are those of perf_event_attr. */
struct bee_perf_event {
	__u32 type;
	__u32 flags;
	__aligned_u64 config;
	__aligned_u64 period; /* 1 for a trace event; 0 for a counter that is only read */
};

enum bee_config_flags {
	BEE_CONFIG_VERIFY_MEMO = 1 << 0, /* send the stack as well as the memo that it matched */
};

struct bee_config {
	__u32 size;
	__u32 sources;
	__u32 ring_bytes[BEE_NR_RING_KINDS]; /* powers of two */
	__u32 flags;
	__u32 stack_bytes; /* the most user stack that one record may hold */
	__u32 copy_bytes_per_s; /* the most user stack that one ring may take */
	__u32 follow_pid; /* stacks only of this process and its descendants; 0 for all */
	__u32 memo_sets; /* 0 for no memos, or a power of two */
	__u16 nr_samplers, nr_counters;
	struct bee_perf_event samplers[BEE_MAX_SAMPLERS];
	struct bee_perf_event counters[BEE_MAX_COUNTERS]; /* read at each switch */
	__u32 max_overhead_per_mille; /* of each CPU's time, in hooks; 0 for no limit */
	__u32 reserved;
};

/*
 * Registers have their DWARF numbers. In addition: on x86-64 16 is the pc; on i386 8 is the pc; on
 * arm64 31 is the sp and 32 the pc; on arm 16 is the cpsr; on RISC-V and MIPS 32 is the pc.
 */
enum bee_user_abi {
	BEE_ABI_NONE,
	BEE_ABI_X86_64,
	BEE_ABI_I386,
	BEE_ABI_ARM64,
	BEE_ABI_ARM,
	BEE_ABI_RISCV64,
	BEE_ABI_MIPS, /* o32 */
};
#define BEE_MAX_REGS 33

#define BEE_MEMO_WAYS 4
#define BEE_MEMO_MAX_SETS 4096
#define BEE_MEMO_MAX_REGS 8
#define BEE_MEMO_MAX_WORDS 128
#define BEE_KERNEL_MEMOS 256

/* Where the module looks for the memos of a thread with this user pc and sp. */
static inline __u32 bee_memo_set(__u64 pc, __u64 sp, __u32 nr_sets)
{
	return (((__u32)pc * 31 + (__u32)(sp >> 3) + (__u32)(sp >> 32)) * 0x9e3779b1U >> 16) &
	       (nr_sets - 1);
}

struct bee_memo_value {
	__aligned_u64 value;
	__s32 place; /* a register's number, or a word's distance in bytes from the sp */
	__u32 reserved;
};

/*
 * Everything that decided one unwind. When a thread blocks or wakes another with all these values
 * in place, the module sends @id instead of a copy. It replaces the memo in that way of its set.
 */
struct bee_memo {
	__u32 size;
	__u32 id; /* 0 only empties the way */
	__aligned_u64 pc, sp;
	__u8 abi, way;
	__u16 nr_regs, nr_words;
	__u16 reserved;
	struct bee_memo_value values[BEE_MEMO_MAX_REGS + BEE_MEMO_MAX_WORDS]; /* registers first */
};

/* A thread's registers as it last entered the kernel. They hold only as long as it sleeps. */
struct bee_thread_regs {
	__u32 size;
	__u32 tid; /* in */
	__u32 abi;
	__u32 reserved;
	__aligned_u64 valid_regs;
	__aligned_u64 regs[BEE_MAX_REGS];
	__aligned_u64 thread_pointer; /* as of its last switch */
};

/* A thread's ids in its own pid namespace, which /proc does not give before Linux 4.1. */
struct bee_inner_ids {
	__u32 size;
	__u32 tid; /* in */
	__u32 inner_tid, inner_pid;
};

#define BEE_MAX_WALKS 4 /* for each thread */
#define BEE_MAX_WALK_SETS 511
#define BEE_WALK_MAX_LOADS 7
#define BEE_WALK_MAX_FIELDS 12
#define BEE_WALK_MAX_OBJECTS 2
#define BEE_WALK_MAX_RANGES 6
#define BEE_WALK_MAX_WORDS 8192 /* this and the next are for all walks of one record */
#define BEE_WALK_MAX_STEPS 20480 /* each is about as much work as one load */
#define BEE_WALK_FROM_ZERO 0xfe
#define BEE_WALK_FROM_THREAD_POINTER 0xff
#define BEE_MAX_PATHS 2 /* for each thread */
#define BEE_PATH_END_BYTES 64

/* Add an offset, round down to a word, and load that word; @nr_loads times. */
struct bee_load_path {
	__u16 nr_loads;
	__u16 from; /* for a node's field or object: 0 to start at the node, or 1 + an object's number */
	__s32 offsets[BEE_WALK_MAX_LOADS];
};

/* The end of @path from the root, plus @offset, plus @scale times the __s32 at the root's @index_offset. */
struct bee_walk_place {
	struct bee_load_path path;
	__s32 offset, scale, index_offset;
};

/*
 * Bytes of an object: from the end of @start plus @offset, and at most @max_bytes. @start and the
 * other offsets count from the end of @holder. Where either path ends in null, there are none.
 * With a @test_mask, there are none unless the __u32 at @test_offset has @test_value in those bits.
 */
struct bee_walk_range {
	struct bee_load_path holder, start;
	__s32 offset;
	__s32 count_offset; /* of a __u32, which counts units; 0 for just one */
	__u16 unit_bytes; /* 0 for a text, which ends at a zero byte */
	__u16 max_bytes;
	__u16 test_offset;
	__u16 nr_others; /* the next so many ranges are tried only if this one's test fails */
	__u32 test_mask, test_value;
};

/* With any ranges, field number @field gives their hash in place of the object that it leads to. */
struct bee_walk_digest {
	__u16 field, nr_ranges;
	struct bee_walk_range ranges[BEE_WALK_MAX_RANGES];
};

/*
 * A list or an array in a process, such as an interpreter's frames, to be copied with each stack.
 * The root is the end of @root from @base plus @start. With no @stride, nodes go from @first along
 * @next until a null pointer; with one, as far as @last and including it. walk.h has the code.
 */
struct bee_frame_walk {
	__aligned_u64 start;
	__u32 tag; /* the reader's own */
	__u16 max_nodes;
	__u8 base; /* a register, or BEE_WALK_FROM_ something */
	__u8 nr_root_fields, nr_node_fields;
	__u8 nr_objects;
	__u8 reserved[2];
	__s32 stride;
	struct bee_load_path root, next;
	struct bee_walk_place first, last;
	/* What nodes may share, such as their code. Fields from these are not read again for the same. */
	struct bee_load_path objects[BEE_WALK_MAX_OBJECTS];
	struct bee_load_path fields[BEE_WALK_MAX_FIELDS]; /* the root's, and then each node's */
	struct bee_walk_digest digest;
	__u32 padding;
};

/*
 * Leads to a stack that a thread may have switched away from. With each copy, the module takes
 * BEE_PATH_END_BYTES from @end, and a stack from the address in their first word. It takes nothing
 * if that is 0, or if the loads of @end lead back to the root.
 */
struct bee_pointer_path {
	__u8 base; /* as in a walk */
	__u8 reserved[3];
	struct bee_load_path root;
	struct bee_walk_place end;
};

/*
 * Makes all this set @number, and gives that to a thread or to its process. A thread's own wins.
 * A fork inherits both, and an exec or an exit ends them.
 */
struct bee_walk_set {
	__u32 size;
	__u32 tid;
	__u32 id; /* the reader's own, but not 0. If set @number has this id already, it stays as it is. */
	__u16 number; /* up to BEE_MAX_WALK_SETS; 0 takes away the set that it had */
	__u8 is_for_thread;
	__u8 nr_walks;
	struct bee_frame_walk walks[BEE_MAX_WALKS];
	struct bee_pointer_path paths[BEE_MAX_PATHS]; /* an unused one has no loads in its end */
};

enum bee_walk_end {
	BEE_WALK_DONE,
	BEE_WALK_NO_ROOT, /* it is null, or cannot be reached */
	BEE_WALK_FAULT, /* the next node cannot be reached */
	BEE_WALK_LIMIT, /* of nodes, steps or words */
	BEE_WALK_NO_ROOM, /* the ring is filling up, or copy_bytes_per_s has been reached */
};

/* Followed by __u64 words: the root's address and fields, and each node's. What is unreadable is 0. */
struct bee_walk_result {
	__u32 set_id, tag;
	__u16 nr_nodes;
	__u8 nr_root_words, nr_node_words;
	__u32 end;
};

/* Where a sleeping thread's stacks are. These, too, hold only as long as it sleeps. */
struct bee_sleeper {
	__u32 size;
	__u32 tid; /* in */
	__aligned_u64 sp; /* in: its user stack pointer */
	/* The mapping there. It is empty if it is a device's, or unknown. */
	__aligned_u64 stack_start, stack_end;
	__u32 flags; /* BEE_STACK_KERNEL_CUT or 0 */
	__u32 nr_kernel_frames;
	__aligned_u64 kernel_frames[BEE_MAX_KERNEL_FRAMES]; /* as a switch would have given them */
};

/* Tells one open file's inode from any other, also from a later one of the same number. */
struct bee_file_id {
	__aligned_u64 inode;
	__u32 device; /* as the kernel numbers it: the major is above bit 20 */
	__u32 generation;
	__u32 mode;
	__u32 reserved;
};

/* What one of a thread's descriptors stands for at this moment. */
struct bee_open_file {
	__u32 size;
	__u32 tid, fd; /* in */
	__u32 path_start; /* where in @path its text begins, as /proc/PID/fd would give it */
	__u32 may_be_new; /* another thread may have put it there since this one entered its call */
	__u32 reserved;
	struct bee_file_id id;
	char path[1024];
};

/* What the kernel calls an address, for a reader whom /proc/kallsyms would tell. */
struct bee_kernel_symbol {
	__u32 size;
	__u32 reserved;
	__aligned_u64 address; /* in */
	__aligned_u64 code_limit; /* the kernel's own code runs from _stext to below this */
	char text[640]; /* "name+0xOFFSET/0xSIZE [module]", or a bare number */
};

struct bee_status {
	__u32 size;
	__u32 hotplugs; /* how often a CPU that came online has been taken up */
	__aligned_u64 now_ns; /* on the records' clock: CLOCK_MONOTONIC, outside time namespaces */
	__aligned_u64 produced; /* once stopped: what hooks wrote or lost; RUNNING is no hook's */
	__aligned_u64 hook_ns; /* once stopped: the most time that one CPU spent in hooks */
	__u32 unserved_cpus; /* online, but for now without rings or counters */
	__u32 reserved;
};

#define BEE_CPU_SET_SIZE 8192

struct bee_cpu_set {
	__u32 size;
	__u32 reserved;
	__u8 bits[BEE_CPU_SET_SIZE / 8];
};

static inline int bee_cpu_set_has(const struct bee_cpu_set *set, __u32 cpu)
{
	return cpu < BEE_CPU_SET_SIZE && set->bits[cpu / 8] >> cpu % 8 & 1;
}

static inline void bee_cpu_set_add(struct bee_cpu_set *set, __u32 cpu)
{
	if (cpu < BEE_CPU_SET_SIZE)
		set->bits[cpu / 8] |= (__u8)(1 << cpu % 8);
}

#define BEE_IOCTL_TYPE 0xbe
#define BEE_IOCTL_INFO _IO(BEE_IOCTL_TYPE, 0x80) /* struct bee_info */
#define BEE_IOCTL_SETUP _IO(BEE_IOCTL_TYPE, 0x81) /* struct bee_config; once */
#define BEE_IOCTL_START _IO(BEE_IOCTL_TYPE, 0x82) /* once */
#define BEE_IOCTL_STOP _IO(BEE_IOCTL_TYPE, 0x83) /* after it, the rings hold all there will be */
/* Call it often: it also gives rings and a counter to each CPU that has come online. */
#define BEE_IOCTL_STATUS _IO(BEE_IOCTL_TYPE, 0x84) /* struct bee_status */
#define BEE_IOCTL_MEMO _IO(BEE_IOCTL_TYPE, 0x85) /* struct bee_memo, up to its last value */
#define BEE_IOCTL_THREAD_REGS _IO(BEE_IOCTL_TYPE, 0x86) /* struct bee_thread_regs */
/* Just these CPUs go without samplers and counters. The next status takes up any that has left it. */
#define BEE_IOCTL_SPARE_CPUS _IO(BEE_IOCTL_TYPE, 0x87) /* struct bee_cpu_set */
/* Once started: the CPUs on which some followed thread may run. */
#define BEE_IOCTL_FOLLOWED_CPUS _IO(BEE_IOCTL_TYPE, 0x88) /* struct bee_cpu_set */
#define BEE_IOCTL_SLEEPER _IO(BEE_IOCTL_TYPE, 0x8a) /* struct bee_sleeper */
#define BEE_IOCTL_OPEN_FILE _IO(BEE_IOCTL_TYPE, 0x90) /* struct bee_open_file */
#define BEE_IOCTL_WALKS _IO(BEE_IOCTL_TYPE, 0x8b) /* struct bee_walk_set; once set up */
#define BEE_IOCTL_SYMBOL _IO(BEE_IOCTL_TYPE, 0x8c) /* struct bee_kernel_symbol */
#define BEE_IOCTL_INNER_IDS _IO(BEE_IOCTL_TYPE, 0x8d) /* struct bee_inner_ids */

/*
 * Ring number (cpu * BEE_NR_RING_KINDS + kind) has its data, which is read-only, at mmap offset
 * (number + 1) * BEE_MAX_RING_BYTES. At offset 0 is an array of controls, by ring number.
 * Mapping the ring of a CPU that has not been online fails with ENODEV.
 */
#define BEE_RING_OFFSET(number) (((__u64)(number) + 1) * BEE_MAX_RING_BYTES)

/* Positions count bytes and wrap at 2^32. The halves are on separate cache lines. */
struct bee_ring_control {
	__u32 head; /* the module's: load it with acquire */
	__u32 is_writing; /* a record may be on its way whose time is already past */
	__u32 reserved1[30];
	__u32 tail; /* the reader's: store it with release */
	__u32 reserved2[31];
};

enum bee_record_type {
	BEE_RECORD_PAD, /* fills the end of the ring; it may be as short as 8 bytes */
	BEE_RECORD_GAP,
	BEE_RECORD_LOST,
	BEE_RECORD_RUNNING,
	BEE_RECORD_SAMPLE,
	BEE_RECORD_SWITCH,
	BEE_RECORD_WAKING,
	BEE_RECORD_FORK,
	BEE_RECORD_EXEC,
	BEE_RECORD_RENAME,
	BEE_RECORD_EXIT,
	BEE_RECORD_MIGRATE,
	BEE_RECORD_COUNTERS,
	BEE_RECORD_SPAN_BEGIN,
	BEE_RECORD_SPAN_END,
	BEE_RECORD_IPI_SEND,
	BEE_RECORD_IDLE,
	BEE_RECORD_FREQUENCY,
};

/* Records are whole multiples of 8 bytes, never wrap, and never go back in time in one ring. */
struct bee_record {
	__u8 type;
	__u8 detail; /* by type */
	__u16 number; /* by type */
	__u32 size_bytes;
	__aligned_u64 time_ns;
};

/* Ids are those of the opener's pid namespace. Tasks outside it get this bit, and no name. */
#define BEE_OUTSIDER_ID 0x40000000U
#define BEE_TASK_NAME_BYTES 16

enum bee_task_flags { BEE_TASK_KERNEL = 1 << 0, BEE_TASK_FOLLOWED = 1 << 1 };

struct bee_task {
	__u32 tid, pid; /* 0 for idle */
	__s16 priority;
	__u16 flags;
	char name[BEE_TASK_NAME_BYTES]; /* up to a NUL, or all of it */
};

/*
 * RUNNING: @task holds the CPU; sent at the start, when a CPU comes online, and after LOST.
 * SWITCH:  from @tid to @task. The detail is enum bee_state. If the number is 1, a struct bee_syscall
 *          follows. Then a stack may.
 * WAKING:  @tid wakes @task. The detail is enum bee_context, the number the CPU where it last ran.
 *          A stack may follow.
 * FORK:    @tid makes @task.
 * EXEC:    @task, which was thread @tid. Its arguments follow, and the number is their size.
 * RENAME:  @tid gives @task the name that it has here.
 * EXIT:    @task is leaving.
 * MIGRATE: @tid moves @task to the CPU in the number. The CPU that it leaves follows, as a __u64.
 */
struct bee_task_record {
	struct bee_record header;
	__u32 tid;
	struct bee_task task;
};

/*
 * The system call that a thread blocks in. Whatever the call, the module takes its first argument
 * for a descriptor. For a poll of one, it first replaces that argument with the struct pollfd. It
 * gives no file that another thread may have put there since the call began.
 */
struct bee_syscall {
	__s32 number; /* negative outside any, as in a page fault */
	__u8 abi; /* none if the thread runs no program, or its stack was dropped */
	__u8 has_file, has_words;
	__u8 is_nested; /* without a file: the thread's pid namespace is not the opener's */
	__aligned_u64 first; /* its arguments */
	__u32 second,
		third; /* outside any call: the pc's low half, and the fault's number, from 1 */
	union {
		struct bee_file_id file;
		__u32 words
			[8]; /* the second is a futex; the first is 0 if it lies in another page */
	};
};

#define BEE_FUTEX_COMMAND(call) ((call)->second & 0x7f)

/* FUTEX_LOCK_PI or FUTEX_LOCK_PI2. */
static inline int bee_futex_inherits(const struct bee_syscall *call)
{
	return BEE_FUTEX_COMMAND(call) == 6 || BEE_FUTEX_COMMAND(call) == 13;
}

/* Most other waits last while a futex is 0, and no lock is held then. */
static inline int bee_futex_may_be_held(const struct bee_syscall *call)
{
	return call->third || bee_futex_inherits(call);
}

enum bee_state {
	BEE_STATE_PREEMPTED,
	BEE_STATE_RUNNABLE,
	BEE_STATE_SLEEPING,
	BEE_STATE_UNINTERRUPTIBLE,
	BEE_STATE_STOPPED,
	BEE_STATE_TRACED,
	BEE_STATE_DEAD,
	BEE_STATE_ZOMBIE,
	BEE_STATE_PARKED,
	BEE_STATE_IDLE,
};

enum bee_context {
	BEE_CONTEXT_TASK,
	BEE_CONTEXT_SOFTIRQ,
	BEE_CONTEXT_HARDIRQ,
	BEE_CONTEXT_UNKNOWN, /* the waker ran on another CPU, and what runs on this one had no part */
};

/* Comes just before a switch. Each count is the total since its CPU was taken up. */
struct bee_counters_record {
	struct bee_record header;
	__aligned_u64 counts[BEE_MAX_COUNTERS];
};

enum bee_span_kind { BEE_KIND_HARDIRQ, BEE_KIND_SOFTIRQ, BEE_KIND_IPI, BEE_KIND_WORK };
#define BEE_DETAIL_NAME_BYTES 32

/*
 * Something that happens while @tid holds the CPU. What a type does not use may be left off.
 * SPAN_BEGIN, SPAN_END: the detail is enum bee_span_kind, the value the IRQ's or softirq's number.
 *                       A beginning has a name, or for a work item its function.
 * IPI_SEND:             to the CPU in the number. It has a name or a function.
 * IDLE, FREQUENCY:      of the CPU in the number. The value is the state (all ones: none), or kHz.
 */
struct bee_detail_record {
	struct bee_record header;
	__u32 tid;
	__u32 value;
	__aligned_u64 function; /* a kernel address, or 0 */
	char name[BEE_DETAIL_NAME_BYTES]; /* up to a NUL, or all of it */
};

/*
 * The detail is the sampler's index. Raw data follows, padded to a multiple of 8 bytes, with its
 * size in the number. Then comes a stack, unless the CPU was idle and in no softirq.
 */
struct bee_sample_record {
	struct bee_record header;
	__u32 slowdown; /* the rate has been halved this often, to keep to the overhead limit */
	struct bee_task task;
	__aligned_u64 period; /* the events or nanoseconds that it stands for, however late it is */
};

enum bee_record_class { BEE_CLASS_SAMPLES, BEE_CLASS_SCHED, BEE_CLASS_TASKS, BEE_CLASS_DETAIL };
#define BEE_NR_CLASSES 4

/*
 * A GAP record, which is only a header, stands where the ring began to drop the class in its
 * detail. No record of that class follows until a LOST, which ends all gaps once there is room
 * again or the session stops. A LOST may also count records that were dropped with no gap.
 */
struct bee_lost_record {
	struct bee_record header;
	__aligned_u64 counts[BEE_NR_CLASSES];
};

enum bee_copy_end {
	BEE_COPY_NO_USER, /* a kernel thread, or its program is gone in exec or exit */
	BEE_COPY_TOP, /* it reached the top of the stack */
	BEE_COPY_FAULT, /* the top is unknown, and the next page was not there */
	BEE_COPY_LIMIT, /* at stack_bytes */
	BEE_COPY_CONTEXT, /* at the smaller limit of NMI, the scheduler or PREEMPT_RT */
	BEE_COPY_SHED, /* at copy_bytes_per_s, or the ring is filling up; it may have a part */
	BEE_COPY_UNSAFE, /* the registers or the address space were changing */
	BEE_COPY_OUTSIDER,
	BEE_COPY_MEMO, /* none was needed */
	BEE_COPY_OVER_BUDGET, /* past max_overhead_per_mille; there are no kernel frames either */
};

enum bee_stack_flags {
	BEE_STACK_KERNEL_CUT = 1 << 0, /* the kernel's frames do not reach their root */
	BEE_STACK_KERNEL_PC = 1 << 1, /* the first kernel frame is a pc, not a return address */
	BEE_STACK_KERNEL_DEFINES = 1 << 2, /* its kernel memo stands for these frames from now on */
	BEE_STACK_WALKED = 1 << 3, /* after the pieces, results of walks fill the record */
};

/* Followed by the kernel frames (innermost first) and the registers, as __u64, and the pieces. */
struct bee_stack {
	__u8 abi;
	__u8 copy_end;
	__u8 flags;
	__u8 nr_regs;
	__u16 nr_kernel_frames;
	__u16 nr_pieces;
	__aligned_u64 valid_regs;
	__u32 user_memo; /* the id of the memo that matched, or 0 */
	__u16 kernel_memo; /* from 1 to BEE_KERNEL_MEMOS, and for this ring only; or 0 */
	__u16 needed_kib; /* the stack_bytes that would have let the copy reach the top, or 0 */
};

/*
 * Followed by its bytes, padded to a multiple of 8. Where a limit cuts the copy, the frame records
 * on the frame-pointer chain beyond it are sent as small pieces. So is the code around the pc.
 */
struct bee_piece {
	__aligned_u64 address;
	__u32 size_bytes;
	__u32 reserved;
};

#endif
