/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A history's files of steps. docs/history-format.md gives the layout. All numbers are append only. */
#ifndef BEE_HISTORY_FORMAT_H
#define BEE_HISTORY_FORMAT_H

#include "base/buf.h"
#include "base/cursor.h"

#define BEE_HISTORY_VERSION 1
#define BEE_STEPS_HEADER_BYTES 48
#define BEE_STEP_HEADER_BYTES 12
#define BEE_BOOT_ID_BYTES 16

/* What a reader accepts. A writer stays far below all but the first. */
#define BEE_STEPS_MAX_SPAN_NS (3660 * BEE_NS_PER_S)
#define BEE_STEPS_MAX_FILE_BYTES (64 * BEE_MIB)
#define BEE_STEPS_MAX_INFLATED_BYTES (256 * BEE_MIB)
#define BEE_STEPS_MAX_ITEMS 2000000
#define BEE_STEPS_MAX_DEPTH 10000
#define BEE_STEP_MAX_INFLATED_BYTES (32 * BEE_MIB)

/* Waits are kept in these. What rounding leaves over goes to the next step. */
#define BEE_WAIT_UNIT_NS BEE_NS_PER_MS

#define BEE_UNNAMED_NOTE "some frames have only an offset, as naming did not keep up"

/* When something happened: by the clock as it then stood, and by a boot's own time. */
struct bee_stamp {
	int64_t realtime_ns, boottime_ns;
	uint8_t boot_id[BEE_BOOT_ID_BYTES];
};

static inline bool bee_is_same_boot(const struct bee_stamp *one, const struct bee_stamp *other)
{
	return !memcmp(one->boot_id, other->boot_id, BEE_BOOT_ID_BYTES);
}

static inline struct bee_stamp bee_stamp_after(struct bee_stamp stamp, int64_t ns)
{
	stamp.realtime_ns += ns;
	stamp.boottime_ns += ns;
	return stamp;
}

/* Two clocks that differ by less than this are taken to agree. */
#define BEE_CLOCK_SLACK_NS ((int64_t)(250 * BEE_NS_PER_MS))

/* The first few define items, which get ids from 1 for each kind. The rest are about one step. */
enum bee_history_record {
	BEE_ITEM_TEXT,
	BEE_ITEM_FILE,
	BEE_ITEM_FUNCTION,
	BEE_ITEM_STACK,
	BEE_ITEM_PROCESS,
	BEE_ITEM_THREAD,
	BEE_ITEM_WAIT,
	BEE_ITEM_ROW,
	BEE_ITEM_LATE_NAME,
	BEE_NR_ITEMS,
	BEE_STEP_MACHINE = 16,
	BEE_STEP_WEIGHTS,
	BEE_STEP_SLEEPERS,
	BEE_STEP_STACKS,
	BEE_STEP_LOSS,
	BEE_STEP_NOTE,
	BEE_STEP_TRIGGER,
	BEE_NR_HISTORY_RECORDS
};

/* In each struct, the ids come first, and the other numbers follow. */
struct bee_history_code_file {
	uint32_t path, build_id; /* texts */
	uint32_t kind; /* enum bee_history_code */
	uint32_t language; /* enum bee_language, of generated or interpreted code */
};

struct bee_history_function {
	uint32_t file;
	uint32_t name, source; /* texts */
	uint32_t ticket; /* a text, if @name only stands in for one that had not been found yet */
	uint32_t flags; /* enum bee_history_function_flags */
};

/* It follows the functions that have its ticket, perhaps in a later file. */
struct bee_history_late_name {
	uint32_t ticket, name; /* texts */
};

enum bee_history_code {
	BEE_HISTORY_USER,
	BEE_HISTORY_KERNEL,
	BEE_HISTORY_GENERATED,
	BEE_HISTORY_MARKER,
};

enum bee_history_function_flags {
	BEE_FUNCTION_INLINED = 1 << 0,
};

struct bee_history_stack {
	uint32_t caller, function;
};

struct bee_history_process {
	uint32_t parent; /* process */
	uint32_t name, cgroup; /* texts */
	uint32_t pid; /* 0 for those that came and went within a step */
	uint32_t flags; /* enum bee_process_flags */
};

/* All the threads of one name in a process. */
struct bee_history_thread {
	uint32_t process, name;
	uint32_t has_process_name; /* in place of @name */
};

enum bee_history_view { BEE_HISTORY_CPU, BEE_HISTORY_OFF_CPU, BEE_NR_HISTORY_VIEWS };

/* What a thread was blocked on. */
struct bee_history_wait {
	uint32_t kind, what; /* texts: "file", and "fsync of /data/journal" */
};

struct bee_history_row {
	uint32_t thread; /* none for idle CPUs */
	uint32_t stack, wait;
	uint32_t view; /* enum bee_history_view */
};

struct bee_history_machine {
	uint32_t hostname, release, recorder; /* texts */
	uint32_t sample_hz;
	uint32_t views; /* a bit for each enum bee_history_view */
	uint32_t source; /* enum bee_from */
	uint32_t nr_cpus;
};

struct bee_history_trigger {
	uint32_t thread;
	uint32_t what; /* text: "waited for a CPU" */
	uint32_t tid;
	uint32_t after_ms; /* the step's start */
	uint32_t waited_us; /* by then */
};

#define BEE_MAX_RECORD_FIELDS 8

/* Any record but a text, weights or sleepers. */
union bee_history_fields {
	uint32_t at[BEE_MAX_RECORD_FIELDS];
	struct bee_history_code_file file;
	struct bee_history_function function;
	struct bee_history_late_name late_name;
	struct bee_history_stack stack;
	struct bee_history_process process;
	struct bee_history_thread thread;
	struct bee_history_row row;
	struct bee_history_wait wait;
	struct bee_history_machine machine;
	struct bee_history_trigger trigger;
	struct {
		uint32_t user, whole;
	} stacks;
	struct {
		uint32_t kind, count;
	} loss;
	uint32_t note; /* text */
};

/* How a field is stored. history/coding.c has the details. */
enum bee_coding {
	BEE_AS_IS,
	BEE_AS_ID, /* short for each id that is one above all before it */
	BEE_AS_CHANGE, /* from the one before it */
	BEE_AS_ELDER, /* an earlier item of the same kind; only a first field can be this */
	BEE_AS_CALLEE, /* by its place among those that the caller's function has called */
};

struct bee_history_schema {
	uint8_t nr_fields, nr_ids;
	uint8_t kinds[BEE_MAX_RECORD_FIELDS]; /* of the ids */
	uint8_t codings[BEE_MAX_RECORD_FIELDS]; /* enum bee_coding */
};

extern const struct bee_history_schema bee_history_schemas[BEE_NR_HISTORY_RECORDS];

void bee_steps_header_add(struct bee_buf *out, const struct bee_stamp *start);
/* Gives the version, or 0 if it is no whole header. @start is set only for our own version. */
uint32_t bee_steps_header_take(struct bee_cursor *cur, struct bee_stamp *start);

/* A step as it is stored: a part of the file's one deflate stream. */
struct bee_stored_step {
	uint32_t duration_us;
	struct bee_cursor deflated;
};

enum bee_step_state {
	BEE_STEP_WHOLE,
	BEE_STEP_NONE, /* the file ends, perhaps in a write that was cut short */
	BEE_STEP_DAMAGED,
};

void bee_stored_step_add(struct bee_buf *out, const struct bee_stored_step *step);
enum bee_step_state bee_stored_step_take(struct bee_cursor *cur, struct bee_stored_step *out);

#endif
