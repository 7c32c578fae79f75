/* SPDX-License-Identifier: MIT */
/* What the parts of libbeescope share. Only the stand-alone writer may allocate, wait or exit. */
#ifndef BEE_SCOPE_LIBRARY_H
#define BEE_SCOPE_LIBRARY_H

#include <beeprof/scope.h>

#include "scope/collect/shared.h"
#include "capture/event.h"

/* This model needs no call and no allocation, but only glibc keeps room for it after a dlopen(). */
#ifdef __GLIBC__
#define BEE_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#else
#define BEE_THREAD_LOCAL __thread
#endif

/* memory.c */

/* NULL if it could not be made. Its address never changes, not even in a forked child. */
extern struct bee_shared *bee_shared;

/* Gives 0 or an errno. With 0 bytes, the size suits the machine. */
int bee_memory_create(uint64_t buffer_bytes);
/* These two are for a forked child, which must not write to its parent's memory. */
bool bee_memory_renew(void);
void bee_memory_drop(void);
/* The memfd, or -1 if the program has closed it. */
int bee_memory_fd(void);
void bee_memory_close_fd(void);
/* These give 0 or NULL when there is none left. */
uint32_t bee_memory_take_block(void);
struct bee_shared_stream *bee_memory_take_stream(void);
void *bee_memory_take_name(size_t size);
/* Turns the program off if its reader has shown no sign of life for a long time. */
void bee_memory_check_reader(uint64_t now_ns);

static inline uint32_t bee_name_index(const void *name)
{
	return (uint32_t)((const uint64_t *)name - bee_shared->names);
}

static inline void bee_count_loss(enum bee_shared_drop cause)
{
	__atomic_fetch_add(bee_shared_lost(bee_shared, cause), 1, __ATOMIC_RELAXED);
}

/* stream.c */

void bee_streams_init(void);
/* For when the library is about to go. */
void bee_streams_finish(void);
/* In a forked child, where the thread's stream is the parent's. */
void bee_thread_forget_stream(void);

struct bee_record_parts {
	enum bee_shared_kind kind;
	const uint64_t *numbers;
	size_t nr_numbers;
	const char *name, *text; /* or NULL */
};

/* Writes any record but a scope's, or counts it as lost. */
void bee_thread_write(const struct bee_record_parts *record);

/* heap.c */

/* Makes the thread's next allocation look whether it is recorded, and draw new points. */
void bee_heap_restart(void);

/* walk.c */

/* Writes a heap sample with the stack from @return_address outwards, or counts it as lost. */
void bee_write_sample(uint64_t id, size_t bytes, uint64_t weight, const void *return_address);

/* standalone.c */

/* Starts the capture, leaves the rest to a child, and exits with 0 or an errno. */
void bee_write_standalone(int listener, int file, const struct bee_machine *machine)
	__attribute__((noreturn));

#endif
