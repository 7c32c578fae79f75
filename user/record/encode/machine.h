/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Describes the machine and the recording, at the start of each segment. */
#ifndef BEE_RECORD_ENCODE_MACHINE_H
#define BEE_RECORD_ENCODE_MACHINE_H

#include "capture/writer.h"
#include "record/config/config.h"

/* Fills in the numbers. @now_ns is on the module's clock. */
struct bee_machine bee_machine_measure(const struct bee_record_config *config, uint32_t nr_cpus,
				       uint32_t followed_pid, uint64_t now_ns);
/* Adds the texts, whose ids differ from segment to segment. */
void bee_machine_write(struct bee_writer *writer, struct bee_machine machine,
		       const struct bee_record_config *config);
/* False if timers expire only at the kernel's tick. */
bool bee_has_precise_timers(void);
/* 0 on a machine without NUMA. */
uint32_t bee_numa_node(uint32_t cpu);
/* 0 without a cpufreq driver. */
uint32_t bee_cpu_frequency_khz(uint32_t cpu);

#endif
