// SPDX-License-Identifier: MIT
/* Lists the fields of each type of record, in the order in which they are stored. */
#include "capture/schema.h"

#include "base/generator.h"

/* A segment says how many fields each type has, so fields and types can be appended freely. */
/* clang-format off */
#define FIELD(kind, member) { BEE_FIELD_##kind, offsetof(struct bee_event, member), 0 }
#define BELOW(limit, member) { BEE_FIELD_U32, offsetof(struct bee_event, member), limit }
/* clang-format on */
#define FIELDS(...)                                                                            \
	BEE_ARRAY_LEN(((const struct bee_field[]){ __VA_ARGS__ })), (const struct bee_field[]) \
	{                                                                                      \
		__VA_ARGS__                                                                    \
	}

_Static_assert(BEE_NR_EVENT_TYPES <= BEE_TAG_TYPE + 1, "a type must fit in a tag");
_Static_assert(sizeof(struct bee_event) <= UINT8_MAX, "a field's offset must fit in a byte");

/* clang-format off */
const struct bee_schema bee_schemas[BEE_NR_EVENT_TYPES] = {
	[BEE_DEF_TEXT] = { BEE_IN_TABLES }, /* a length and that many bytes */
	[BEE_DEF_MACHINE] = { BEE_IN_TABLES, FIELDS(
		FIELD(TEXT, machine.hostname),
		FIELD(TEXT, machine.release),
		FIELD(TEXT, machine.version),
		FIELD(TEXT, machine.arch),
		FIELD(TEXT, machine.recorder),
		BELOW(BEE_MAX_CPUS + 1, machine.nr_cpus),
		FIELD(U32, machine.page_size),
		FIELD(U64, machine.start_ns),
		FIELD(U64, machine.start_boottime_ns),
		FIELD(U64, machine.start_realtime_ns),
		FIELD(U32, machine.recorded),
		FIELD(TEXT, machine.sample_event),
		FIELD(U32, machine.sample_hz),
		FIELD(U32, machine.stack_bytes),
		FIELD(U32, machine.followed_pid),
		FIELD(TEXT, machine.counters[0]),
		FIELD(TEXT, machine.counters[1]),
		FIELD(TEXT, machine.counters[2]),
		FIELD(TEXT, machine.counters[3]),
		FIELD(U32, machine.started_followed),
		FIELD(U32, machine.source),
		FIELD(U32, machine.omits_kernel),
		FIELD(U32, machine.untold),
		FIELD(TEXT, machine.lacking)) },
	[BEE_DEF_FILE] = { BEE_IN_TABLES, FIELDS(
		FIELD(U32, file.serial),
		BELOW(BEE_NR_FILE_KINDS, file.kind),
		FIELD(TEXT, file.path),
		FIELD(TEXT, file.build_id),
		FIELD(U64, file.size),
		FIELD(U64, file.mtime_ns),
		BELOW(BEE_NR_LANGUAGES, file.language),
		BELOW(BEE_NR_GENERATORS, file.generator)) },
	[BEE_DEF_FRAME] = { BEE_IN_TABLES, FIELDS(
		FIELD(FILE, frame.file),
		FIELD(U64, frame.offset)) },
	[BEE_DEF_NAME] = { BEE_IN_TABLES, FIELDS(
		FIELD(FRAME, name.frame),
		FIELD(TEXT, name.function),
		FIELD(TEXT, name.source),
		FIELD(U32, name.line),
		FIELD(U32, name.flags)) },
	[BEE_DEF_WAIT] = { BEE_IN_TABLES, FIELDS(
		FIELD(U32, wait.serial),
		BELOW(BEE_NR_WAIT_KINDS, wait.kind),
		FIELD(U32, wait.flags),
		FIELD(TEXT, wait.call),
		FIELD(TEXT, wait.name),
		FIELD(FRAME, wait.frame),
		FIELD(U32, wait.peer_pid),
		FIELD(U64, wait.identity)) },
	[BEE_DEF_STACK] = { BEE_AMONG_EVENTS, FIELDS(
		FIELD(U32, node.caller), /* stored as the distance back from this node */
		FIELD(FRAME, node.frame),
		BELOW(BEE_NR_STOPS, node.stop),
		FIELD(U32, node.is_folded)) },
	[BEE_DEF_COPY] = { BEE_AMONG_EVENTS, FIELDS(
		FIELD(STACK, copy.stack),
		FIELD(U32, copy.size)) }, /* and then that many bytes */
	[BEE_EVENT_PROCESS] = { BEE_TIMED, FIELDS(
		FIELD(U32, process.info.serial),
		FIELD(U32, process.info.pid),
		FIELD(U32, process.info.parent_pid),
		FIELD(U32, process.info.uid),
		FIELD(U32, process.info.flags),
		FIELD(TEXT, process.info.command_line),
		FIELD(TEXT, process.info.executable),
		FIELD(TEXT, process.info.directory),
		FIELD(TEXT, process.info.cgroup),
		FIELD(U32, process.info.namespaces[BEE_NS_MNT]),
		FIELD(U32, process.info.namespaces[BEE_NS_PID]),
		FIELD(U32, process.info.namespaces[BEE_NS_NET]),
		FIELD(U32, process.info.namespaces[BEE_NS_USER]),
		FIELD(U32, process.info.namespaces[BEE_NS_UTS]),
		FIELD(U32, process.info.namespaces[BEE_NS_IPC]),
		FIELD(U32, process.info.namespaces[BEE_NS_CGROUP])) },
	[BEE_EVENT_THREAD] = { BEE_TIMED, FIELDS(
		FIELD(U32, thread_def.info.serial),
		FIELD(U32, thread_def.info.tid),
		FIELD(PROCESS, thread_def.info.process),
		FIELD(TEXT, thread_def.info.name),
		FIELD(U32, thread_def.info.priority)) },
	[BEE_EVENT_RUNNING] = { BEE_ON_CPU },
	[BEE_EVENT_SAMPLE] = { BEE_ON_CPU, FIELDS(
		FIELD(STACK, sample.stack),
		FIELD(U64, sample.period),
		FIELD(U32, sample.sampler),
		BELOW(BEE_MAX_SLOWDOWN + 1, sample.slowdown)) },
	/* event_stream.h writes these two by itself. */
	[BEE_EVENT_SWITCH] = { BEE_ON_CPU, FIELDS(
		FIELD(THREAD, sched_switch.next),
		BELOW(BEE_NR_THREAD_STATES, sched_switch.state),
		FIELD(STACK, sched_switch.stack),
		FIELD(WAIT, sched_switch.wait),
		FIELD(THREAD, sched_switch.holder)) },
	[BEE_EVENT_WAKING] = { BEE_ON_CPU, FIELDS(
		FIELD(THREAD, waking.target),
		FIELD(CPU, waking.target_cpu),
		BELOW(BEE_NR_WAKE_CONTEXTS, waking.context),
		FIELD(STACK, waking.stack)) },
	[BEE_EVENT_FORK] = { BEE_ON_CPU, FIELDS(
		FIELD(THREAD, fork.child)) },
	[BEE_EVENT_EXEC] = { BEE_ON_CPU },
	[BEE_EVENT_EXIT] = { BEE_ON_CPU },
	[BEE_EVENT_LOST] = { BEE_ON_CPU, FIELDS(
		BELOW(BEE_NR_LOSSES, lost.kind),
		FIELD(U64, lost.count),
		FIELD(U64, lost.duration_ns),
		BELOW(BEE_NR_HEAP_LOSSES, lost.cause),
		FIELD(TEXT, lost.name),
		FIELD(U32, lost.had_no_ring),
		FIELD(U32, lost.program)) },
	[BEE_EVENT_END] = { BEE_TIMED, FIELDS(
		FIELD(U64, end.produced),
		FIELD(U64, end.delivered),
		FIELD(U32, end.overhead_ppm),
		BELOW(BEE_NR_CUTOFFS, end.cutoff)) },
	[BEE_EVENT_WAITING] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, waiting.waiter),
		BELOW(BEE_NR_THREAD_STATES, waiting.state),
		FIELD(STACK, waiting.stack),
		FIELD(U64, waiting.waited_ns),
		FIELD(WAIT, waiting.wait),
		FIELD(THREAD, waiting.holder)) },
	[BEE_EVENT_BLOCKED_ON] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, blocked_on.waiter),
		FIELD(WAIT, blocked_on.wait),
		FIELD(THREAD, blocked_on.holder)) },
	[BEE_EVENT_CPU] = { BEE_ON_CPU, FIELDS(
		FIELD(U32, online.node)) },
	[BEE_EVENT_SPAN_BEGIN] = { BEE_ON_CPU, FIELDS(
		BELOW(BEE_NR_SPANS, span.kind),
		FIELD(U32, span.number),
		FIELD(TEXT, span.name)) },
	[BEE_EVENT_SPAN_END] = { BEE_ON_CPU, FIELDS(
		BELOW(BEE_NR_SPANS, span.kind),
		FIELD(U32, span.number)) },
	[BEE_EVENT_IPI_SEND] = { BEE_ON_CPU, FIELDS(
		FIELD(CPU, ipi.target_cpu),
		FIELD(TEXT, ipi.reason)) },
	[BEE_EVENT_IDLE] = { BEE_ON_CPU, FIELDS(
		FIELD(CPU, power.target_cpu),
		FIELD(U32, power.value)) },
	[BEE_EVENT_FREQUENCY] = { BEE_ON_CPU, FIELDS(
		FIELD(CPU, power.target_cpu),
		FIELD(U32, power.value)) },
	[BEE_EVENT_MIGRATE] = { BEE_ON_CPU, FIELDS(
		FIELD(THREAD, migrate.target),
		FIELD(CPU, migrate.from_cpu),
		FIELD(CPU, migrate.to_cpu)) },
	[BEE_EVENT_COUNTERS] = { BEE_ON_CPU, FIELDS(
		FIELD(U64, counters.counts[0]),
		FIELD(U64, counters.counts[1]),
		FIELD(U64, counters.counts[2]),
		FIELD(U64, counters.counts[3])) },
	[BEE_EVENT_RUNTIME_LACK] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, runtime_lack.thread),
		BELOW(BEE_NR_LANGUAGES, runtime_lack.language),
		BELOW(BEE_NR_RUNTIME_LACKS, runtime_lack.lack),
		FIELD(TEXT, runtime_lack.version)) },
	[BEE_EVENT_DEEP_STACK] = { BEE_TIMED, FIELDS(
		FIELD(U32, deep_stack.bytes)) },
	[BEE_EVENT_CULPRIT] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, culprit.thread),
		FIELD(STACK, culprit.stack)) },
	[BEE_EVENT_THROTTLED] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, throttled.waiter),
		FIELD(TEXT, throttled.cgroup),
		FIELD(U64, throttled.ago_ns),
		FIELD(U64, throttled.duration_ns)) },
	[BEE_EVENT_TRIGGER] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, trigger.waiter),
		FIELD(U64, trigger.waited_ns),
		BELOW(BEE_NR_TRIGGERS, trigger.kind),
		FIELD(U64, trigger.request)) },
	[BEE_EVENT_SCOPE_BEGIN] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, mark.thread),
		BELOW(BEE_MAX_SCOPE_DEPTH, mark.depth),
		FIELD(TEXT, mark.name)) },
	[BEE_EVENT_SCOPE_END] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, mark.thread),
		BELOW(BEE_MAX_SCOPE_DEPTH, mark.depth),
		FIELD(U32, mark.is_cut)) },
	[BEE_EVENT_TAG] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, mark.thread),
		FIELD(TEXT, mark.name),
		BELOW(BEE_NR_VALUE_KINDS, mark.kind),
		FIELD(U64, mark.value),
		FIELD(TEXT, mark.text)) },
	[BEE_EVENT_INSTANT] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, mark.thread),
		FIELD(TEXT, mark.name)) },
	[BEE_EVENT_GAUGE] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, mark.thread),
		FIELD(TEXT, mark.name),
		FIELD(U64, mark.value)) },
	[BEE_EVENT_FLOW] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, mark.thread),
		BELOW(BEE_PHASE_PAUSE, mark.kind),
		FIELD(U64, mark.id)) },
	[BEE_EVENT_REQUEST] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, mark.thread),
		BELOW(BEE_NR_PHASES, mark.kind),
		FIELD(U64, mark.id),
		FIELD(TEXT, mark.name)) },
	[BEE_EVENT_ALLOC] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, mark.thread),
		FIELD(U64, mark.id),
		FIELD(U64, mark.value),
		FIELD(U64, mark.weight_bytes),
		FIELD(STACK, mark.stack),
		FIELD(U32, mark.hides_free)) },
	[BEE_EVENT_FREE] = { BEE_TIMED, FIELDS(
		FIELD(THREAD, mark.thread),
		FIELD(U64, mark.id)) },
};
/* clang-format on */
