/* SPDX-License-Identifier: MIT */
/* Writes a capture, a segment at a time, in bounded memory. */
#ifndef BEE_CAPTURE_WRITER_H
#define BEE_CAPTURE_WRITER_H

#include "base/error.h"
#include "base/map.h"
#include "capture/event.h"

struct bee_writer;

/* Gives 0, or -1 with errno set. */
typedef int bee_send_fn(void *context, const void *bytes, size_t size);

/* Appends to @fd, which stays the caller's, or with -1 to nothing. @path is for messages. */
struct bee_writer *bee_writer_create(int fd, const char *path);
/* Does not flush. */
void bee_writer_destroy(struct bee_writer *writer);

/*
 * Flushes, and starts a segment, in which no earlier id is valid. A segment with events must define
 * the machine first. One that only names frames needs none.
 */
void bee_writer_begin_segment(struct bee_writer *writer, uint64_t time_ns);
/* Gives a stack of the segment before its id in this one. */
uint32_t bee_writer_carry_stack(struct bee_writer *writer, uint32_t old_stack);
/* Forgets the segment before. What has been written so far does not count towards being full. */
void bee_writer_end_opening(struct bee_writer *writer);
/* Where the next segment and those after it go. */
void bee_writer_redirect(struct bee_writer *writer, int fd);
/* What would be written to the file goes to @send instead. */
void bee_writer_divert(struct bee_writer *writer, bee_send_fn *send, void *context);
/* Each chunk goes to @send as well, unless that is NULL. */
void bee_writer_tee(struct bee_writer *writer, bee_send_fn *send, void *context);
/* For a stream, which cannot be read back: @fd gets the chunks too, without their events. */
void bee_writer_copy_tables(struct bee_writer *writer, int fd, uint64_t limit_bytes);
/* Counts from 1, so that an object can remember in which segment it got its id. */
uint32_t bee_writer_segment(const struct bee_writer *writer);
/* For a capture that stays in memory, and is soon read: deflating it would be wasted. */
void bee_writer_skip_deflating(struct bee_writer *writer);
/* Makes segments full sooner. */
void bee_writer_limit_segments(struct bee_writer *writer, uint64_t bytes);
/* Whether the tables or the segment have grown enough that a new segment is due. */
bool bee_writer_is_full(const struct bee_writer *writer);

/* These give the same id for the same arguments. */
uint32_t bee_writer_bytes(struct bee_writer *writer, const void *bytes, size_t size);
uint32_t bee_writer_text(struct bee_writer *writer, const char *text);
uint32_t bee_writer_frame(struct bee_writer *writer, uint32_t file, uint64_t offset, bool *is_new);
uint32_t bee_writer_root(struct bee_writer *writer, enum bee_stop stop);
uint32_t bee_writer_call(struct bee_writer *writer, uint32_t caller, uint32_t frame);
/* Add it to that @frame, for one that is an interpreter's own. */
#define BEE_FOLDED_FRAME ((uint32_t)1 << 31)
/* The offsets of the frames that @file has in this segment, as keys. */
const struct bee_map *bee_writer_offsets(const struct bee_writer *writer, uint32_t file);
/* Gives the segment's next frame that has no name. @nr_seen starts as 0. False if there is none. */
bool bee_writer_next_unnamed(const struct bee_writer *writer, uint32_t *nr_seen,
			     uint32_t *file_serial, uint64_t *offset);
/* Gives @stack's innermost frame that is not the kernel's, and moves it outwards. False at its root. */
bool bee_writer_next_user_frame(const struct bee_writer *writer, uint32_t *stack,
				uint32_t *file_serial, uint64_t *offset);
/* A new stack that is @stack, unless replay can unwind @bytes to a better one. */
uint32_t bee_writer_copy(struct bee_writer *writer, uint32_t stack, const void *bytes, size_t size);
/* These give the same id for the same serial. A later call updates a process, thread or wait. */
uint32_t bee_writer_wait(struct bee_writer *writer, const struct bee_wait_info *wait);
uint32_t bee_writer_file(struct bee_writer *writer, const struct bee_file_info *file);
uint32_t bee_writer_process(struct bee_writer *writer, uint64_t time_ns,
			    const struct bee_process_info *process);
uint32_t bee_writer_thread(struct bee_writer *writer, uint64_t time_ns,
			   const struct bee_thread_info *thread);

void bee_writer_machine(struct bee_writer *writer, const struct bee_machine *machine);
/* Replaces what names the frame had, unless @name is inlined into the one just written. */
void bee_writer_name(struct bee_writer *writer, const struct bee_name_info *name);
/* An event older than the one before it takes that one's time. */
void bee_writer_event(struct bee_writer *writer, const struct bee_event *event);

/*
 * Writes out what is buffered, and notes that no event before @until_ns is missing. Fails if any
 * write has, since the calls above flush by themselves when the buffer fills.
 */
int bee_writer_flush(struct bee_writer *writer, uint64_t until_ns, struct bee_error *err);
/*
 * After a failed write: goes back to the end of the last whole chunk, and gives its time.
 * The rest of the segment is dropped, and the next may be written again.
 */
uint64_t bee_writer_rewind(struct bee_writer *writer);
uint64_t bee_writer_bytes_written(const struct bee_writer *writer);

#endif
