/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns kernel addresses into named frames. No address reaches the capture. */
#ifndef BEE_RECORD_ENCODE_KERNEL_FRAMES_H
#define BEE_RECORD_ENCODE_KERNEL_FRAMES_H

#include "base/intern.h"
#include "capture/writer.h"
#include "process/files.h"
#include "record/encode/host.h"

struct bee_kernel_file {
	uint32_t serial;
	struct bee_buf build_id;
};

struct bee_kernel_frames {
	struct bee_host *host;
	struct bee_files *files;
	struct bee_intern module_names;
	BEE_VEC(struct bee_kernel_file) kernel_files; /* by the id of the name; 0 is the kernel */
	struct bee_map by_address; /* frames of the current segment, and whether in a module */
	uint32_t segment;
	bool modules_are_checked; /* clear it, and the host is asked again whether they changed */
	bool is_arm32; /* the host */
	bool returns_to_labels; /* the host's entry code does */
};

void bee_kernel_frames_init(struct bee_kernel_frames *frames, struct bee_files *files,
			    struct bee_host *host);
void bee_kernel_frames_free(struct bee_kernel_frames *frames);

uint32_t bee_kernel_frame(struct bee_kernel_frames *frames, struct bee_writer *writer,
			  uint64_t address, bool is_return);
/* Whether this return address is in the loop with which a tracepoint calls its probes. */
bool bee_kernel_is_probe_loop(struct bee_kernel_frames *frames, struct bee_writer *writer,
			      uint64_t address);
/* NULL if it has no name. */
const char *bee_kernel_function(struct bee_kernel_frames *frames, uint64_t address);
/* A frame that stands for those of a kernel stack that could not be had. */
uint32_t bee_kernel_gap_frame(struct bee_kernel_frames *frames, struct bee_writer *writer);

#endif
