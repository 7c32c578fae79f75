/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that the encoder asks of the machine where the records were made, which may be another. */
#ifndef BEE_RECORD_ENCODE_HOST_H
#define BEE_RECORD_ENCODE_HOST_H

#include "process/opener.h"
#include "process/space.h"
#include "symbols/kallsyms.h"

/* Embed it in the host's own state. A text or a function that is NULL means "not known". */
struct bee_host {
	const char *hostname, *release, *version, *arch; /* as from uname */
	uint32_t nr_cpus; /* every CPU number is below this */
	uint32_t page_size;
	/* From the records' clock to these. */
	uint64_t boottime_offset_ns, realtime_offset_ns;

	/* As bee_kallsyms_find() and bee_kallsyms_refresh(). */
	bool (*find_kernel_place)(struct bee_host *host, uint64_t address,
				  struct bee_kernel_place *out);
	bool (*refresh_modules)(struct bee_host *host);
	/* Appends that of @module, or with NULL, of the kernel. */
	void (*kernel_build_id)(struct bee_host *host, const char *module, struct bee_buf *out);

	/*
	 * For bee_encode_mapping(): a reference to a file in @files, with no handle if it is out of
	 * reach. A live recording needs none, since the side-band opens each file at once.
	 */
	struct bee_file *(*open_file)(struct bee_host *host, struct bee_files *files,
				      const struct bee_mapping *mapping);
	/* As bee_disown_jit(). */
	void (*disown_jit)(struct bee_files *files, struct bee_space *space, uint32_t pid);

	/* For a thread that has begun to exit. If NULL, the records are believed. */
	bool (*is_gone)(uint32_t tid);
	uint32_t (*numa_node)(struct bee_host *host, uint32_t cpu);
	uint32_t (*frequency_khz)(struct bee_host *host, uint32_t cpu);
};

#endif
