/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lists threads and processes in the capture: once in each segment, and after each change. */
#ifndef BEE_RECORD_ENCODE_CAPTURE_IDS_H
#define BEE_RECORD_ENCODE_CAPTURE_IDS_H

#include "capture/writer.h"
#include "process/tasks.h"

/* Writes whatever of @thread and its process is not yet in this segment, and gives its id. */
uint32_t bee_list_thread(struct bee_writer *writer, struct bee_thread *thread, uint64_t time_ns);

#endif
