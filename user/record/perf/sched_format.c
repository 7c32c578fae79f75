// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the fields of sched_switch and the wakeups in a format file, and reads them from samples. */
#include "record/perf/sched_format.h"

#include <stdio.h>
#include <stdlib.h>

/* In common_flags. */
#define TRACE_FLAG_HARDIRQ 0x08
#define TRACE_FLAG_SOFTIRQ 0x10
#define MAX_LINE_BYTES 256
/*
 * EL 8, and Linux 4.14 to 4.18 until a fix, report each state one bit too high, so that the last
 * falls on the bit for preemption. That fix also ended this spelling of the first letter.
 */
#define SHIFTED_STATES_MARK "{ 0x01, \"S\" }"
#define SHIFTED_IDLE 0x100
/* The first releases of 4.14 have that spelling too, but report the state's number. */
#define NUMBERED_STATES_MARK "& 0x1000 ? \"+\""
#define NR_NUMBERED_STATES 8

/* A line is "field:TYPE NAME[LENGTH];\toffset:N;\tsize:N;...". */
static struct bee_trace_field find_field(const char *text, const char *prefix, const char *name)
{
	char wanted[32], line[MAX_LINE_BYTES];
	size_t length = (size_t)snprintf(wanted, sizeof(wanted), " %s%s", prefix, name);

	for (const char *at = text; (at = strstr(at, "field:")); at++) {
		size_t size = strnlen(at, sizeof(line) - 1);

		*(char *)mempcpy(line, at, size) = 0;
		line[strcspn(line, "\n")] = 0;

		const char *found = strstr(line, wanted), *offset = strstr(line, "offset:");
		const char *bytes = offset ? strstr(offset, "size:") : NULL;

		if (found && bytes && (found[length] == ';' || found[length] == '['))
			return (struct bee_trace_field){
				.offset = (uint32_t)strtoul(offset + strlen("offset:"), NULL, 10),
				.size = (uint32_t)strtoul(bytes + strlen("size:"), NULL, 10),
				.is_indirect = strstr(line, "__data_loc"),
			};
	}
	return (struct bee_trace_field){ 0 };
}

static bool find_task(const char *text, const char *prefix, struct bee_sched_task_fields *out)
{
	out->name = find_field(text, prefix, "comm");
	out->tid = find_field(text, prefix, "pid");
	out->priority = find_field(text, prefix, "prio");
	return out->name.size && out->tid.size && out->priority.size;
}

/* The print format lists them as in { 0x0002, "D" }. */
static bool find_state_letters(const char *text, struct bee_sched_format *out)
{
	bool has_any = false;

	for (const char *at = strstr(text, "__print_flags"); at && (at = strchr(at, '{'));) {
		char *end;
		uint64_t bit = strtoull(++at, &end, 0);

		end += strspn(end, ", ");
		if (!bit || bit > UINT32_MAX || end[0] != '"' || !end[1] || end[2] != '"')
			continue;
		out->state_letters[__builtin_ctzll(bit)] = end[1];
		has_any = true;
	}
	return has_any;
}

static enum bee_sched_kind find_fields(const char *text, struct bee_sched_format *out)
{
	out->flags = find_field(text, "common_", "flags");
	out->actor = find_field(text, "common_", "pid");
	out->state = find_field(text, "prev_", "state");
	out->target_cpu = find_field(text, "target_", "cpu");
	if (strstr(text, SHIFTED_STATES_MARK))
		out->states = strstr(text, NUMBERED_STATES_MARK) ? BEE_STATES_NUMBERED :
								   BEE_STATES_SHIFTED;
	if (!strcmp(out->name, "sched_switch") && out->state.size &&
	    find_task(text, "prev_", &out->previous) && find_task(text, "next_", &out->target) &&
	    find_state_letters(text, out))
		return BEE_SCHED_SWITCH;
	if (!out->target_cpu.size || !find_task(text, "", &out->target))
		return BEE_SCHED_NONE;
	return !strcmp(out->name, "sched_waking")     ? BEE_SCHED_WAKING :
	       !strcmp(out->name, "sched_wakeup")     ? BEE_SCHED_WAKEUP :
	       !strcmp(out->name, "sched_wakeup_new") ? BEE_SCHED_WAKEUP_NEW :
							BEE_SCHED_NONE;
}

void bee_sched_format_parse(const char *text, struct bee_sched_format *out)
{
	const char *id = strstr(text, "\nID:");

	*out = (struct bee_sched_format){ .id = id ? strtoull(id + strlen("\nID:"), NULL, 10) : 0 };
	if (sscanf(text, "name: %63s", out->name) == 1)
		out->kind = find_fields(text, out);
}

/* A field that lies outside @raw fails it. */
static inline struct bee_cursor bytes_at(struct bee_cursor *raw, uint32_t offset, uint32_t size)
{
	if ((uint64_t)offset + size <= bee_cursor_left(raw))
		return bee_cursor(size ? raw->at + offset : NULL, size);
	raw->failed = true;
	return bee_cursor(NULL, 0);
}

static inline uint64_t read_number(struct bee_cursor *raw, struct bee_trace_field field)
{
	struct bee_cursor cur = bytes_at(raw, field.offset, field.size);

	return field.size == 4 ? bee_take_le(&cur, 4) :
	       field.size >= 8 ? bee_take_le(&cur, 8) :
				 bee_take_le(&cur, field.size);
}

static void read_task(struct bee_cursor *raw, const struct bee_sched_task_fields *fields,
		      struct bee_sched_task *out)
{
	struct bee_trace_field name = fields->name;

	if (name.is_indirect) {
		uint32_t place = (uint32_t)read_number(raw, name);

		name = (struct bee_trace_field){ .offset = place & 0xffff, .size = place >> 16 };
	}

	struct bee_cursor text = bytes_at(raw, name.offset, name.size);

	for (size_t i = 0; i < BEE_MIN(bee_cursor_left(&text), sizeof(out->name)) && text.at[i];
	     i++)
		out->name[i] = (char)text.at[i];
	out->tid = (uint32_t)read_number(raw, fields->tid);
	out->priority = (int16_t)read_number(raw, fields->priority);
}

static enum bee_thread_state state_of(const struct bee_sched_format *format, uint64_t bits)
{
	/* Before Linux 4.14 several may be set at once. The first that is here wins. */
	static const struct {
		char letter;
		enum bee_thread_state state;
	} states[] = {
		{ 'N', BEE_THREAD_IDLE },     { 'I', BEE_THREAD_IDLE },
		{ 'S', BEE_THREAD_SLEEPING }, { 'D', BEE_THREAD_UNINTERRUPTIBLE },
		{ 'T', BEE_THREAD_STOPPED },  { 't', BEE_THREAD_TRACED },
		{ 'Z', BEE_THREAD_ZOMBIE },   { 'X', BEE_THREAD_DEAD },
		{ 'x', BEE_THREAD_DEAD },     { 'P', BEE_THREAD_PARKED },
	};

	for (size_t i = 0; bits && i < BEE_ARRAY_LEN(states); i++)
		for (uint32_t left = (uint32_t)bits; left; left &= left - 1)
			if (format->state_letters[__builtin_ctz(left)] == states[i].letter)
				return states[i].state;
	/* The bit that marks preemption has no letter. */
	return bits ? BEE_THREAD_PREEMPTED : BEE_THREAD_RUNNABLE;
}

bool bee_sched_decode(const struct bee_sched_format *format, struct bee_cursor raw,
		      struct bee_sched_hit *out)
{
	uint64_t flags = read_number(&raw, format->flags);

	*out = (struct bee_sched_hit){
		.actor_tid = (uint32_t)read_number(&raw, format->actor),
		.context = flags & TRACE_FLAG_HARDIRQ ? BEE_WAKE_HARDIRQ :
			   flags & TRACE_FLAG_SOFTIRQ ? BEE_WAKE_SOFTIRQ :
							BEE_WAKE_TASK,
	};
	read_task(&raw, &format->target, &out->target);
	if (format->kind == BEE_SCHED_SWITCH) {
		uint64_t bits = read_number(&raw, format->state);

		read_task(&raw, &format->previous, &out->previous);
		out->may_be_idle = format->states == BEE_STATES_SHIFTED && bits == SHIFTED_IDLE;
		if (format->states == BEE_STATES_SHIFTED && !out->may_be_idle)
			bits >>= 1;
		if (format->states == BEE_STATES_NUMBERED && bits <= NR_NUMBERED_STATES)
			bits = (1u << bits) >> 1;
		out->state = state_of(format, bits);
	} else {
		out->target_cpu = (uint32_t)read_number(&raw, format->target_cpu);
	}
	return !raw.failed;
}
