/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes apart perf's little-endian records, from a ring or a file. It trusts no size in them. */
#ifndef BEE_RECORD_PERF_DECODER_H
#define BEE_RECORD_PERF_DECODER_H

#include "base/cursor.h"

#define BEE_PERF_HEADER_BYTES 8

/* The kernel's numbers, since the headers of an old system lack the newer ones. */
enum bee_perf_type {
	BEE_PERF_MMAP = 1,
	BEE_PERF_LOST = 2,
	BEE_PERF_COMM = 3,
	BEE_PERF_EXIT = 4,
	BEE_PERF_THROTTLE = 5,
	BEE_PERF_UNTHROTTLE = 6,
	BEE_PERF_FORK = 7,
	BEE_PERF_SAMPLE = 9,
	BEE_PERF_MMAP2 = 10,
	BEE_PERF_LOST_SAMPLES = 13,
	BEE_PERF_SWITCH = 14,
	BEE_PERF_SWITCH_CPU_WIDE = 15,
	BEE_PERF_FIRST_TOOL_TYPE = 64, /* from here on, the perf tool made them */
};

/* Whose code a record is about. */
enum bee_perf_mode {
	BEE_PERF_MODE_UNKNOWN,
	BEE_PERF_MODE_KERNEL,
	BEE_PERF_MODE_USER,
	BEE_PERF_MODE_HYPERVISOR,
	BEE_PERF_MODE_GUEST_KERNEL,
	BEE_PERF_MODE_GUEST_USER,
};

/* What matters here of a struct perf_event_attr. */
struct bee_perf_attr {
	uint32_t type;
	uint64_t config;
	uint64_t period; /* in Hz if @is_by_rate */
	uint64_t sample_type, read_format, branch_sample_type, user_regs;
	uint32_t stack_bytes;
	uint32_t max_frames; /* in a call chain */
	int32_t clock; /* a clockid_t, or -1 for perf's own */
	bool is_by_rate, has_sample_id, has_switches;
	bool omits_user_chain, defers_user_chain, writes_backward;
};

/* Words of 64 bits, which may not be aligned. */
struct bee_perf_words {
	const uint8_t *at;
	size_t len;
};

static inline uint64_t bee_perf_word(struct bee_perf_words words, size_t index)
{
	uint64_t word;

	memcpy(&word, words.at + index * sizeof(word), sizeof(word));
	return word;
}

struct bee_perf_sample {
	uint64_t ip;
	uint64_t period; /* the event's own, if the sample has none */
	struct bee_perf_words kernel_chain, user_chain; /* innermost first */
	bool chain_is_full; /* it has as many frames as the kernel would take */
	struct bee_cursor raw; /* a tracepoint's fields */
	uint8_t user_abi; /* PERF_SAMPLE_REGS_ABI_; 0 if there are no user registers */
	struct bee_perf_words user_regs; /* one for each bit of the event's mask */
	struct bee_cursor stack; /* from the user's stack pointer up */
	bool stack_is_full; /* the copy ended for lack of room */
};

struct bee_perf_mmap {
	uint64_t start, end, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation; /* 0 if the record has none */
	struct bee_cursor build_id; /* often empty */
	bool is_executable;
	const char *path;
};

/* Its pointers lead into the bytes that it was decoded from. */
struct bee_perf_record {
	uint32_t type; /* enum bee_perf_type, or another */
	enum bee_perf_mode mode;
	uint32_t pid, tid; /* 0: idle, or outside the pid namespace; all ones: unknown or reaped */
	uint32_t cpu; /* 0 if the event does not tell */
	uint64_t time_ns; /* 0 likewise, and in what the perf tool made up from /proc */
	bool is_made_up; /* by the perf tool; whoever reads its file sets this */
	union {
		struct bee_perf_sample sample;
		struct bee_perf_mmap mmap; /* of both types */
		struct {
			const char *name;
			bool is_exec;
		} comm;
		struct {
			uint32_t pid, tid;
		} parent; /* FORK and EXIT */
		uint64_t nr_lost; /* of both types */
		struct {
			bool is_out, is_preempted;
			uint32_t other_pid, other_tid; /* CPU_WIDE: the next, or the previous */
		} context_switch;
	};
};

/* @bytes are a struct perf_event_attr of any version. False if they are too few. */
bool bee_perf_attr_decode(const void *bytes, size_t size, struct bee_perf_attr *out);

/*
 * Takes one whole record, header included, off @cur. False, with @cur left alone, if it is cut
 * short or its size makes no sense.
 */
bool bee_perf_take_record(struct bee_cursor *cur, struct bee_cursor *record);

/* Which event wrote @record; 0 if it does not say. Any event of the same ring or file is @attr. */
uint64_t bee_perf_record_id(const struct bee_perf_attr *attr, struct bee_cursor record);

/* False if @record does not fit @attr. Of an unknown type, only the common fields are filled. */
bool bee_perf_decode(const struct bee_perf_attr *attr, struct bee_cursor record,
		     struct bee_perf_record *out);

/* Of a mapping, from the one in its record. EL 7 gives the vDSO its address for that. */
static inline uint64_t bee_perf_file_offset(const char *path, uint64_t offset)
{
	return strcmp(path, "[vdso]") ? offset : 0;
}

#endif
