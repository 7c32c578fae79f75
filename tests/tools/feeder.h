/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The encoder on this machine, for tools that bring x86-64 stacks of their own. */
#ifndef BEE_TESTS_FEEDER_H
#define BEE_TESTS_FEEDER_H

#include <err.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/held.h"
#include "record/encode/encoder.h"
#include "record/encode/machine.h"
#include "symbols/kernel_symbol.h"
#include "record/encode/naming.h"

struct feeder {
	const char *path;
	int fd;
	struct bee_files files;
	struct bee_encoder encoder;
};

static inline void feeder_start(struct feeder *feeder, const char *path,
				const struct bee_record_config *config, uint32_t nr_cpus,
				uint64_t time_ns)
{
	struct bee_error error;

	/* The child that reads DWARF gets its files from the proxy. */
	if (bee_held_start(&error) < 0)
		errx(1, "%s", error.text);
	feeder->path = path;
	feeder->fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
	if (feeder->fd < 0)
		err(1, "%s", path);
	bee_files_init(&feeder->files, 20 * BEE_MIB);
	bee_encoder_init(&feeder->encoder,
			 &(struct bee_encoder_setup){
				 .config = config,
				 .host = bee_this_host_create(
					 nr_cpus, time_ns - bee_clock_ns(CLOCK_MONOTONIC),
					 &(struct bee_symbol_finder){ 0 }),
				 .files = &feeder->files,
				 .writer = bee_writer_create(feeder->fd, path),
				 .start_ns = time_ns });
	bee_encoder_begin_segment(&feeder->encoder, time_ns);
}

/* Ends the capture, and appends its names. */
static inline void feeder_finish(struct feeder *feeder, uint64_t time_ns)
{
	struct bee_encoder *encoder = &feeder->encoder;
	struct bee_error error;

	bee_encode_end(encoder, time_ns, encoder->delivered, 0);
	if (bee_writer_flush(encoder->writer, time_ns, &error) < 0 ||
	    bee_name_recording(feeder->fd, feeder->path, &(struct bee_naming_options){ 0 },
			       &feeder->files, encoder->writer, &error) < 0)
		errx(1, "%s", error.text);
}

#endif
