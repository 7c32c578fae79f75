/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Joins the runtimes to a live recording: to its processes and files, and to its capture. */
#ifndef BEE_RECORD_ENCODE_RUNTIME_FRAMES_H
#define BEE_RECORD_ENCODE_RUNTIME_FRAMES_H

#include "capture/writer.h"
#include "process/sideband_event.h"
#include "runtimes/runtimes.h"

/* The file that stands for a language in the capture. */
struct bee_listed_language {
	uint32_t serial, segment, id;
};

/* Zeroed, it finds no runtime, as befits records from another time or machine. */
struct bee_runtime_frames {
	struct bee_runtimes *runtimes;
	struct bee_runtime_host host;
	struct bee_tasks *tasks;
	bool follows_all;
	struct bee_listed_language languages[BEE_NR_LANGUAGES];
};

void bee_runtime_frames_start(struct bee_runtime_frames *frames, struct bee_tasks *tasks,
			      bool follows_all, uint64_t clock_offset_ns);
/* After the tasks. */
void bee_runtime_frames_free(struct bee_runtime_frames *frames);

/* Makes one if the process has none. There must be @runtimes. */
struct bee_target *bee_runtime_frames_target(struct bee_runtime_frames *frames,
					     struct bee_process *process);
/* For an event that has just been applied to the tasks. */
void bee_runtime_frames_follow(struct bee_runtime_frames *frames,
			       const struct bee_sideband_event *event);
/* Looks for runtimes in the files that a stack leads through. True if it finds a new one. */
bool bee_runtime_frames_search(struct bee_runtime_frames *frames, struct bee_process *process,
			       const struct bee_unwound *unwound);

/* Also writes what the stack lacks, and the thread's new name. The process must have a target. */
const struct bee_splice *bee_runtime_frames_splice(struct bee_writer *writer,
						   struct bee_thread *thread,
						   const struct bee_splice_input *input);
/* Defines and names the frame, if this segment lacks it, and gives its id. */
uint32_t bee_runtime_frames_write(struct bee_runtime_frames *frames, struct bee_writer *writer,
				  const struct bee_spliced_frame *spliced);

#endif
