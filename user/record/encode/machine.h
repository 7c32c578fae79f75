/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machine that we run on, as the host of a live recording. */
#ifndef BEE_RECORD_ENCODE_MACHINE_H
#define BEE_RECORD_ENCODE_MACHINE_H

#include "record/encode/host.h"

/*
 * @clock_offset_ns is the source's. With no @symbols, it names no kernel frames. With zeroed ones it
 * reads all of kallsyms, which takes a while.
 */
struct bee_host *bee_this_host_create(uint32_t nr_cpus, uint64_t clock_offset_ns,
				      const struct bee_symbol_finder *symbols);
void bee_this_host_destroy(struct bee_host *host);

/* Of a loaded module, or with NULL, of the running kernel. @out starts empty. */
void bee_read_kernel_build_id(const char *module, struct bee_buf *out);
/* False if timers expire only at the kernel's tick. */
bool bee_has_precise_timers(void);
/* 0 without a cpufreq driver. */
uint32_t bee_cpu_frequency_khz(uint32_t cpu);

#endif
