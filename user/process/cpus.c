// SPDX-License-Identifier: GPL-2.0-or-later
/* The machine's CPUs, as sysfs lists them. */
#include "process/cpus.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"

/* The file has a list such as "1,4-7". Gives false if it names no CPU, or is not there. */
static bool add_listed_cpus(struct bee_cpu_set *set, const char *path)
{
	struct bee_buf text = { 0 };
	bool has_any = false;

	bee_read_file(AT_FDCWD, path, 64 * BEE_KIB, &text);
	for (char *at = bee_buf_text(&text); *at >= '0' && *at <= '9'; at += *at == ',') {
		unsigned long cpu = strtoul(at, &at, 10);
		unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : cpu;

		for (; cpu <= last && cpu < BEE_CPU_SET_SIZE; cpu++)
			bee_cpu_set_add(set, (uint32_t)cpu);
		has_any = true;
	}
	free(text.at);
	return has_any;
}

/* Where sysfs is not mounted, the C library has other ways to count them. */
static struct bee_cpu_set read_cpus(const char *path, int sysconf_name)
{
	struct bee_cpu_set set = { 0 };

	if (!add_listed_cpus(&set, path))
		for (long cpu = sysconf(sysconf_name); cpu-- > 0;)
			bee_cpu_set_add(&set, (uint32_t)cpu);
	return set;
}

uint32_t bee_nr_possible_cpus(void)
{
	struct bee_cpu_set set =
		read_cpus("/sys/devices/system/cpu/possible", _SC_NPROCESSORS_CONF);
	uint32_t count = BEE_CPU_SET_SIZE;

	while (count > 1 && !bee_cpu_set_has(&set, count - 1))
		count--;
	return count;
}

struct bee_cpu_set bee_online_cpus(void)
{
	return read_cpus("/sys/devices/system/cpu/online", _SC_NPROCESSORS_ONLN);
}

bool bee_find_tickless_cpus(struct bee_cpu_set *out)
{
	return add_listed_cpus(out, "/sys/devices/system/cpu/nohz_full");
}

bool bee_find_isolated_cpus(struct bee_cpu_set *out)
{
	bool has_any = bee_find_tickless_cpus(out);

	has_any |= add_listed_cpus(out, "/sys/devices/system/cpu/isolated");
	has_any |= add_listed_cpus(out, "/sys/fs/cgroup/cpuset.cpus.isolated");
	return has_any;
}

char *bee_cpus_format(const struct bee_cpu_set *set)
{
	struct bee_buf list = { 0 };
	uint32_t count = 0;

	for (uint32_t cpu = 0; cpu < BEE_CPU_SET_SIZE; cpu++) {
		uint32_t first = cpu;

		if (!bee_cpu_set_has(set, cpu))
			continue;
		while (bee_cpu_set_has(set, cpu + 1))
			cpu++;

		char *range = cpu > first ? bee_format("%u-%u", first, cpu) : bee_format("%u", cpu);

		bee_buf_add_text(&list, count ? "," : "");
		bee_buf_add_text(&list, range);
		free(range);
		count += cpu - first + 1;
	}

	char *text = count ? bee_format("CPU%s %s", count > 1 ? "s" : "", bee_buf_text(&list)) :
			     NULL;

	free(list.at);
	return text;
}

void bee_say_of_cpus(const struct bee_cpu_set *set, const char *before, const char *after)
{
	char *cpus = bee_cpus_format(set);

	if (cpus)
		bee_say("note: %s isolated %s%s", before, cpus, after);
	free(cpus);
}

void bee_leave_isolated_cpus(void)
{
	struct bee_cpu_set isolated = { 0 };
	cpu_set_t allowed[BEE_CPU_SET_SIZE / CPU_SETSIZE];

	if (!bee_find_isolated_cpus(&isolated) ||
	    sched_getaffinity(0, sizeof(allowed), allowed) < 0)
		return;
	for (uint32_t cpu = 0; cpu < BEE_CPU_SET_SIZE; cpu++)
		if (bee_cpu_set_has(&isolated, cpu))
			CPU_CLR_S(cpu, sizeof(allowed), allowed);
	/* The kernel refuses an empty set, so a reader that may run nowhere else stays. */
	sched_setaffinity(0, sizeof(allowed), allowed);
}
