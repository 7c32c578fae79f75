/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a recording tells the user while it runs. */
#ifndef BEE_RECORD_PROGRESS_H
#define BEE_RECORD_PROGRESS_H

#include "record/config/config.h"

/* One line that says what is being recorded, and until when. */
void bee_announce(const struct bee_record_config *config);
/* False while a write would wait: the terminal is paused, or a pipe is full. */
bool bee_stderr_is_ready(void);
/* These two do nothing unless standard error is a terminal. */
void bee_progress_show(const struct bee_record_config *config, uint64_t elapsed_ns,
		       uint64_t samples, uint64_t events, uint64_t lost);
void bee_progress_clear(void);

#endif
