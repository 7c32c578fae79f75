// SPDX-License-Identifier: MIT
/* The calls of scope.h that only describe a record. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "scope/library.h"

static void mark(enum bee_shared_kind kind, uint64_t first, uint64_t second, const char *name,
		 const char *text)
{
	const uint64_t numbers[] = { first, second };

	bee_thread_write(&(struct bee_record_parts){ kind, numbers, 2, name, text });
}

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static uint64_t bits_of(double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

bee_scope_t bee_scope_begin_format(const char *format, ...)
{
	/* One byte more than is kept, which tells whether the cut falls inside a character. */
	char name[BEE_SHARED_TEXT_BYTES + 1];
	int code = errno;
	va_list args;

	if (!BEE_IS_ON(1))
		return 0;
	va_start(args, format);
	if (vsnprintf(name, sizeof(name), format, args) < 0)
		name[0] = 0;
	va_end(args);
	errno = code;
	return bee_scope_begin(name);
}

void bee_tag_int(const char *key, int64_t value)
{
	mark(BEE_SHARED_TAG, BEE_SHARED_INTEGER, (uint64_t)value, or_empty(key), NULL);
}

void bee_tag_real(const char *key, double value)
{
	mark(BEE_SHARED_TAG, BEE_SHARED_REAL, bits_of(value), or_empty(key), NULL);
}

void bee_tag_text(const char *key, const char *value)
{
	mark(BEE_SHARED_TAG, BEE_SHARED_TEXT, 0, or_empty(key), or_empty(value));
}

void bee_instant(const char *name)
{
	bee_thread_write(&(struct bee_record_parts){ BEE_SHARED_INSTANT, .name = or_empty(name) });
}

void bee_counter(const char *name, double value)
{
	uint64_t bits = bits_of(value);

	bee_thread_write(
		&(struct bee_record_parts){ BEE_SHARED_COUNTER, &bits, 1, or_empty(name) });
}

void bee_flow_begin(uint64_t id)
{
	mark(BEE_SHARED_FLOW, BEE_SHARED_START, id, NULL, NULL);
}

void bee_flow_step(uint64_t id)
{
	mark(BEE_SHARED_FLOW, BEE_SHARED_STEP, id, NULL, NULL);
}

void bee_flow_end(uint64_t id)
{
	mark(BEE_SHARED_FLOW, BEE_SHARED_FINISH, id, NULL, NULL);
}

void bee_request_begin(const char *kind, uint64_t id)
{
	mark(BEE_SHARED_REQUEST, BEE_SHARED_START, id, or_empty(kind), NULL);
}

void bee_request_pause(uint64_t id)
{
	mark(BEE_SHARED_REQUEST, BEE_SHARED_PAUSE, id, NULL, NULL);
}

void bee_request_resume(uint64_t id)
{
	mark(BEE_SHARED_REQUEST, BEE_SHARED_STEP, id, NULL, NULL);
}

void bee_request_end(uint64_t id)
{
	mark(BEE_SHARED_REQUEST, BEE_SHARED_FINISH, id, NULL, NULL);
}
