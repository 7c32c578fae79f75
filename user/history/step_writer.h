/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encodes one file of steps, in memory. An item is written by the first step that uses it. */
#ifndef BEE_HISTORY_STEP_WRITER_H
#define BEE_HISTORY_STEP_WRITER_H

#include "history/format.h"

struct bee_step_writer;

struct bee_step_writer *bee_step_writer_create(void);
void bee_step_writer_destroy(struct bee_step_writer *writer);

/* These give the same id for the same content. Such ids go into other calls within the step. */
uint32_t bee_step_text(struct bee_step_writer *writer, const void *bytes, size_t size);
uint32_t bee_step_item(struct bee_step_writer *writer, enum bee_history_record kind,
		       const union bee_history_fields *fields);
/* Ports and temporary files are without number, so the rest of a kind become one after a while. */
uint32_t bee_step_wait(struct bee_step_writer *writer, const char *kind, const char *what);

/* These add to the current step. A weight is in samples or in nanoseconds, as the row's view has it. */
void bee_step_weigh(struct bee_step_writer *writer, uint32_t row, uint64_t weight);
/* Adds a record about the step, or an item that nothing refers to. */
void bee_step_record(struct bee_step_writer *writer, enum bee_history_record type,
		     const union bee_history_fields *fields);
/* Appends the step to @out, and begins the next. */
void bee_step_end(struct bee_step_writer *writer, uint32_t duration_us, struct bee_buf *out);

/* Whether it holds so much that the step should end, and the file. */
bool bee_step_is_full(const struct bee_step_writer *writer);
bool bee_step_writer_is_full(const struct bee_step_writer *writer);

#endif
