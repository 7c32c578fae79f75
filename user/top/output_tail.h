/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps the last of what the recorder and its command print, while the screen has the terminal. A
 * process of its own reads it, so that they never wait for the screen.
 */
#ifndef BEE_TOP_OUTPUT_TAIL_H
#define BEE_TOP_OUTPUT_TAIL_H

#include "base/buf.h"

struct bee_output_tail {
	struct bee_output_ring *ring;
	int pipe_fd; /* to print into */
	int control_fd;
};

/* Forks. Gives -1, with errno set, on failure. */
int bee_output_tail_start(struct bee_output_tail *out);
/* For a child: sends the standard streams that are the terminal here, or to /dev/null. */
void bee_output_tail_divert(const struct bee_output_tail *tail);
/* Replaces the content of @text with what is kept. */
void bee_output_tail_read(const struct bee_output_tail *tail, struct bee_buf *text);
/* Prints what is kept to the terminal, once all that has been written so far is in. */
void bee_output_tail_finish(struct bee_output_tail *tail);

#endif
