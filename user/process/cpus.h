/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machine's CPUs, as sysfs lists them. */
#ifndef BEE_PROCESS_CPUS_H
#define BEE_PROCESS_CPUS_H

#include <beeprof/abi.h>

#include "base/util.h"

/* Every CPU's number is below this. */
uint32_t bee_nr_possible_cpus(void);
struct bee_cpu_set bee_online_cpus(void);
/* These add to @out, and give false if there are none. */
bool bee_find_tickless_cpus(struct bee_cpu_set *out);
bool bee_find_isolated_cpus(struct bee_cpu_set *out);

/* For the calling thread, and the threads and children that it will make. */
void bee_leave_isolated_cpus(void);
/* As "CPUs 0,4-7", which the caller frees; NULL if @set is empty. */
char *bee_cpus_format(const struct bee_cpu_set *set);
/* A note that names the isolated CPUs of @set between two texts. None if it is empty. */
void bee_say_of_cpus(const struct bee_cpu_set *set, const char *before, const char *after);

#endif
