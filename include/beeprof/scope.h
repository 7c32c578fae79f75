/* SPDX-License-Identifier: MIT */
/*
 * Marks a program's own work for beeprof: scopes, requests, flows, counters and allocations.
 * For C11 and C++, with GCC or Clang. Link with `pkg-config --libs beescope`.
 *
 * A macro evaluates its arguments only while the program is being recorded, and with BEE_DISABLE
 * defined it leaves no code. Marks never wait, keep errno, and copy their texts.
 */
#ifndef BEEPROF_SCOPE_H
#define BEEPROF_SCOPE_H

#include <stddef.h>
#include <stdint.h>

/* Levels run from 1, which is the default, to 3. Scopes above this one are compiled out. */
#ifndef BEE_MAX_LEVEL
#define BEE_MAX_LEVEL 3
#endif

/* Whether marks of this level are being recorded. */
#define BEE_IS_ON(level) BEE_IS_ON_(level)

/* These scopes end with their block. The first three need a constant name, and are the cheapest. */
#define BEE_SCOPE(literal) BEE_SCOPE_AT(1, literal)
#define BEE_SCOPE_AT(level, literal) BEE_CONSTANT_SCOPE_(level, "" literal, __COUNTER__)
#define BEE_FUNCTION() BEE_CONSTANT_SCOPE_(1, __func__, __COUNTER__)
#define BEE_SCOPE_NAMED(name) BEE_BLOCK_(1, bee_scope_begin(name), __COUNTER__)
#define BEE_SCOPE_FORMAT(...) BEE_BLOCK_(1, bee_scope_begin_format(__VA_ARGS__), __COUNTER__)

/* Gives a bee_scope_t, which the same thread must end. That also ends any scope inside it. */
#define BEE_SCOPE_BEGIN(name) BEE_BEGIN_(1, bee_scope_begin(name))
#define BEE_SCOPE_END(scope) BEE_END_(scope)

/* Adds a key and its value to the innermost scope that is being recorded. */
#define BEE_TAG_INT(key, value) BEE_MARK_(bee_tag_int(key, value))
#define BEE_TAG_REAL(key, value) BEE_MARK_(bee_tag_real(key, value))
#define BEE_TAG_TEXT(key, value) BEE_MARK_(bee_tag_text(key, value))

#define BEE_INSTANT(name) BEE_MARK_(bee_instant(name))
/* Sets one of the process's counters. */
#define BEE_COUNTER(name, value) BEE_MARK_(bee_counter(name, value))

/* Links the scopes in which they are called. Ids, here and below, belong to one process. */
#define BEE_FLOW_BEGIN(id) BEE_MARK_(bee_flow_begin(id))
#define BEE_FLOW_STEP(id) BEE_MARK_(bee_flow_step(id))
#define BEE_FLOW_END(id) BEE_MARK_(bee_flow_end(id))

/*
 * A request belongs to the thread that began or last resumed it, and a thread has one at a time.
 * While it is paused, or its thread has taken up another, it counts as queued.
 */
#define BEE_REQUEST_BEGIN(kind, id) BEE_MARK_(bee_request_begin(kind, id))
#define BEE_REQUEST_PAUSE(id) BEE_MARK_(bee_request_pause(id))
#define BEE_REQUEST_RESUME(id) BEE_MARK_(bee_request_resume(id))
#define BEE_REQUEST_END(id) BEE_MARK_(bee_request_end(id))

/* For a custom allocator: after it allocates, and before it frees. */
#define BEE_HEAP_ALLOC(address, bytes) BEE_MARK_(bee_heap_alloc(address, bytes))
#define BEE_HEAP_FREE(address) BEE_ALWAYS_(bee_heap_free(address))

/* 0 is a scope that is not being recorded. */
typedef uint64_t bee_scope_t;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#ifndef BEE_DISABLE
/*
 * Records to a file, as BEEPROF_OUT does. Gives 0 or a negated errno: -EBUSY if the program is
 * being recorded already. Not for a signal handler.
 */
int bee_capture_start(const char *path);
/* Returns once the file is complete. Gives 0 or a negated errno. */
int bee_capture_stop(void);
#else
static inline int bee_capture_start(const char *path)
{
	(void)path;
	return 0;
}

static inline int bee_capture_stop(void)
{
	return 0;
}
#endif

/* What the macros call, and what other languages bind to. Each does nothing unless recorded. */
bee_scope_t bee_scope_begin(const char *name);
bee_scope_t bee_scope_begin_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* @site starts as NULL, and remembers @name, which must be the same each time. */
bee_scope_t bee_scope_begin_constant(const char *name, const void **site);
void bee_scope_end(bee_scope_t scope);
void bee_tag_int(const char *key, int64_t value);
void bee_tag_real(const char *key, double value);
void bee_tag_text(const char *key, const char *value);
void bee_instant(const char *name);
void bee_counter(const char *name, double value);
void bee_flow_begin(uint64_t id);
void bee_flow_step(uint64_t id);
void bee_flow_end(uint64_t id);
void bee_request_begin(const char *kind, uint64_t id);
void bee_request_pause(uint64_t id);
void bee_request_resume(uint64_t id);
void bee_request_end(uint64_t id);
void bee_heap_alloc(const void *address, size_t bytes);
void bee_heap_free(const void *address);

/* Points at the highest level that is being recorded, which is 0 while none is. */
extern const uint32_t *bee_recorded_level;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* The rest is not for direct use. */

#define BEE_UNUSED_(value) ((void)sizeof(value))

#ifdef BEE_DISABLE

#define BEE_IS_ON_(level) (BEE_UNUSED_(level), 0)
#define BEE_CONSTANT_SCOPE_(level, name, n) BEE_UNUSED_(level)
#define BEE_BLOCK_(level, begin, n) BEE_UNUSED_(begin)
#define BEE_BEGIN_(level, begin) (BEE_UNUSED_(begin), (bee_scope_t)0)
#define BEE_END_(scope) BEE_UNUSED_(scope)
#define BEE_MARK_(call) BEE_UNUSED_((call, 0))
#define BEE_ALWAYS_(call) BEE_MARK_(call)

#else

static inline int bee_is_on_(uint32_t level)
{
	return __atomic_load_n(__atomic_load_n(&bee_recorded_level, __ATOMIC_RELAXED),
			       __ATOMIC_RELAXED) >= level;
}

static inline void bee_end_(bee_scope_t scope)
{
	if (__builtin_expect(scope != 0, 0))
		bee_scope_end(scope);
}

static inline void bee_end_block_(const bee_scope_t *scope)
{
	bee_end_(*scope);
}

#define BEE_JOIN_(prefix, n) prefix##n
#define BEE_IS_ON_(level) ((level) <= BEE_MAX_LEVEL && __builtin_expect(bee_is_on_(level), 0))
#define BEE_BEGIN_(level, begin) (BEE_IS_ON_(level) ? (begin) : 0)
#define BEE_END_(scope) bee_end_(scope)
#define BEE_MARK_(call) (BEE_IS_ON_(1) ? (call) : (void)0)
#define BEE_ALWAYS_(call) (call)
#define BEE_BLOCK_(level, begin, n)                \
	const bee_scope_t BEE_JOIN_(bee_scope_, n) \
		__attribute__((cleanup(bee_end_block_), unused)) = BEE_BEGIN_(level, begin)
#define BEE_CONSTANT_SCOPE_(level, name, n)         \
	static const void *BEE_JOIN_(bee_site_, n); \
	BEE_BLOCK_(level, bee_scope_begin_constant(name, &BEE_JOIN_(bee_site_, n)), n)

#endif

#endif
