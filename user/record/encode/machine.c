// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/encode/machine.h"

#include <beeprof/abi.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/io.h"
#include "base/clock.h"
#include "record/config/sources.h"

bool bee_has_precise_timers(void)
{
	struct timespec resolution;

	clock_getres(CLOCK_MONOTONIC, &resolution);
	return resolution.tv_nsec == 1;
}

uint32_t bee_numa_node(uint32_t cpu)
{
	char *pattern = bee_format("/sys/devices/system/cpu/cpu%u/node[0-9]*", cpu);
	uint32_t node = 0;
	glob_t found;

	if (glob(pattern, 0, NULL, &found) == 0) {
		node = (uint32_t)strtoul(found.gl_pathv[0] + strlen(pattern) - strlen("[0-9]*"),
					 NULL, 10);
		globfree(&found);
	}
	free(pattern);
	return node;
}

struct bee_machine bee_machine_measure(const struct bee_record_config *config, uint32_t nr_cpus,
				       uint32_t followed_pid, uint64_t now_ns)
{
	return (struct bee_machine){
		.nr_cpus = nr_cpus,
		.page_size = (uint32_t)sysconf(_SC_PAGESIZE),
		.start_ns = now_ns,
		.start_boottime_ns = bee_clock_ns(CLOCK_BOOTTIME),
		.start_realtime_ns = bee_clock_ns(CLOCK_REALTIME),
		.recorded = bee_sources_recorded(config->sources) |
			    (config->scopes.is_on ? BEE_RECORDED_SCOPES : 0) |
			    (config->scopes.preloads_heap ? BEE_RECORDED_HEAP : 0),
		.sample_hz =
			config->samplers[0].event.flags & BEE_EVENT_BY_RATE ? config->sample_hz : 0,
		.stack_bytes = config->stack_bytes,
		.followed_pid = followed_pid,
		.started_followed = config->command != NULL,
	};
}

void bee_machine_write(struct bee_writer *writer, struct bee_machine machine,
		       const struct bee_record_config *config)
{
	struct bee_buf events = { 0 };
	struct utsname names;

	uname(&names);
	machine.hostname = bee_writer_text(writer, names.nodename);
	machine.release = bee_writer_text(writer, names.release);
	machine.version = bee_writer_text(writer, names.version);
	machine.arch = bee_writer_text(writer, names.machine);
	machine.recorder = bee_writer_text(writer, "beeread " BEE_VERSION);
	bee_sources_name_samplers(config, &events);
	machine.sample_event = bee_writer_bytes(writer, events.at, events.len);
	free(events.at);
	for (size_t i = 0; i < config->nr_counters; i++)
		machine.counters[i] = bee_writer_text(writer, config->counters[i].name);
	bee_writer_machine(writer, &machine);
}

uint32_t bee_cpu_frequency_khz(uint32_t cpu)
{
	char *path = bee_format("/sys/devices/system/cpu/cpu%u/cpufreq/scaling_cur_freq", cpu);
	struct bee_buf text = { 0 };

	bee_read_file(AT_FDCWD, path, BEE_KIB, &text);

	uint32_t khz = (uint32_t)strtoul(bee_buf_text(&text), NULL, 10);

	free(text.at);
	free(path);
	return khz;
}
