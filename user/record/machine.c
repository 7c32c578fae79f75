// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/machine.h"

#include <beeprof/abi.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "record/clock.h"

struct bee_machine bee_machine_measure(const struct bee_record_config *config, uint32_t nr_cpus,
				       uint32_t followed_pid, uint64_t now_ns)
{
	return (struct bee_machine){
		.nr_cpus = nr_cpus,
		.page_size = (uint32_t)sysconf(_SC_PAGESIZE),
		.start_ns = now_ns,
		.start_boottime_ns = bee_clock_ns(CLOCK_BOOTTIME),
		.start_realtime_ns = bee_clock_ns(CLOCK_REALTIME),
		.recorded = (config->sources & BEE_SOURCE_SAMPLES ? BEE_RECORDED_SAMPLES : 0) |
			    (config->sources & BEE_SOURCE_SCHED ? BEE_RECORDED_SCHED : 0) |
			    (config->sources & BEE_SOURCE_TASKS ? BEE_RECORDED_TASKS : 0),
		.sample_hz = config->sample_hz,
		.stack_bytes = config->stack_bytes,
		.followed_pid = followed_pid,
	};
}

void bee_machine_write(struct bee_writer *writer, struct bee_machine machine)
{
	struct utsname names;

	uname(&names);
	machine.hostname = bee_writer_text(writer, names.nodename);
	machine.release = bee_writer_text(writer, names.release);
	machine.version = bee_writer_text(writer, names.version);
	machine.arch = bee_writer_text(writer, names.machine);
	machine.recorder = bee_writer_text(writer, "beeread " BEE_VERSION);
	machine.sample_event = bee_writer_text(writer, "cpu-clock");
	bee_writer_machine(writer, &machine);
}
