// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/module/isolation.h"

#include <fcntl.h>
#include <sched.h>

#include "base/io.h"

#define NOHZ_FULL_PATH "/sys/devices/system/cpu/nohz_full"
/* Each look goes through the machine's processes. */
#define LOOK_EVERY_NS (50 * BEE_NS_PER_MS)
/* A script that runs one brief program after another on a CPU keeps it sampled. */
#define LINGER_NS BEE_NS_PER_S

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

static bool find_isolated(struct bee_cpu_set *out)
{
	bool has_any = add_listed_cpus(out, NOHZ_FULL_PATH);

	has_any |= add_listed_cpus(out, "/sys/devices/system/cpu/isolated");
	has_any |= add_listed_cpus(out, "/sys/fs/cgroup/cpuset.cpus.isolated");
	return has_any;
}

/* Says nothing if @set is empty. */
static void say_of_cpus(const struct bee_cpu_set *set, const char *before, const char *after)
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
	if (count)
		bee_say("note: %s isolated CPU%s %s%s", before, count > 1 ? "s" : "",
			bee_buf_text(&list), after);
	free(list.at);
}

void bee_leave_isolated_cpus(void)
{
	struct bee_cpu_set isolated = { 0 };
	cpu_set_t allowed[BEE_CPU_SET_SIZE / CPU_SETSIZE];

	if (!find_isolated(&isolated) || sched_getaffinity(0, sizeof(allowed), allowed) < 0)
		return;
	for (uint32_t cpu = 0; cpu < BEE_CPU_SET_SIZE; cpu++)
		if (bee_cpu_set_has(&isolated, cpu))
			CPU_CLR_S(cpu, sizeof(allowed), allowed);
	/* The kernel refuses an empty set, so a reader that may run nowhere else stays. */
	sched_setaffinity(0, sizeof(allowed), allowed);
}

/* perf steers such a counter's period from the tick, and keeps that on for the whole machine. */
static bool needs_every_tick(const struct bee_record_config *config)
{
	for (size_t i = 0; i < config->nr_samplers; i++) {
		const struct bee_perf_event *event = &config->samplers[i].event;

		if (event->flags & BEE_EVENT_BY_RATE && !bee_is_cpu_clock(event))
			return true;
	}
	return false;
}

int bee_isolation_start(struct bee_isolation *isolation, const struct bee_device *device,
			const struct bee_record_config *config, struct bee_error *err)
{
	struct bee_cpu_set isolated = { 0 }, tickless = { 0 };

	if (!find_isolated(&isolated))
		return 0;
	if (needs_every_tick(config) && add_listed_cpus(&tickless, NOHZ_FULL_PATH))
		say_of_cpus(&tickless, "this event keeps the kernel's tick running on",
			    "; cpu-clock does not");
	if (!config->pid && !config->command) {
		say_of_cpus(&isolated, "recording the whole machine will interrupt",
			    "; with -p, only those where that process may run are sampled");
		return 0;
	}
	say_of_cpus(&isolated, "setting and removing the hooks will briefly interrupt", "");
	for (uint32_t cpu = 0; cpu < device->info.nr_cpus; cpu++)
		if (bee_cpu_set_has(&isolated, cpu))
			bee_vec_push(&isolation->cpus,
				     ((struct bee_isolated_cpu){ .number = cpu,
								 .spared_until_ns = UINT64_MAX }));
	isolation->spared = isolated;
	return bee_device_spare_cpus(device, &isolated, err);
}

void bee_isolation_free(struct bee_isolation *isolation)
{
	bee_vec_free(&isolation->cpus);
}

int bee_isolation_update(struct bee_isolation *isolation, const struct bee_device *device,
			 uint64_t now_ns, struct bee_error *err)
{
	if (!isolation->cpus.len || now_ns - isolation->looked_ns < LOOK_EVERY_NS)
		return 0;

	struct bee_cpu_set followed, spared = { 0 }, untold = { 0 };
	bool takes_up = false;

	if (bee_device_followed_cpus(device, err, &followed) < 0)
		return -1;
	isolation->looked_ns = now_ns;
	bee_vec_for_each(cpu, &isolation->cpus) {
		bool was_spared = bee_cpu_set_has(&isolation->spared, cpu->number);

		if (bee_cpu_set_has(&followed, cpu->number))
			cpu->wanted_ns = now_ns;
		if (was_spared ? cpu->wanted_ns <= cpu->spared_from_ns :
				 cpu->wanted_ns + LINGER_NS < now_ns) {
			bee_cpu_set_add(&spared, cpu->number);
			cpu->spared_from_ns = was_spared ? cpu->spared_from_ns : now_ns;
			cpu->spared_until_ns = UINT64_MAX;
		} else if (was_spared) {
			if (!cpu->is_told)
				bee_cpu_set_add(&untold, cpu->number);
			cpu->spared_until_ns = now_ns;
			cpu->is_told = takes_up = true;
		}
	}
	if (!memcmp(&spared, &isolation->spared, sizeof(spared)))
		return 0;
	say_of_cpus(&untold, "the recording will interrupt", ", where a followed thread may run");
	isolation->spared = spared;
	return bee_device_spare_cpus(device, &spared, err) < 0 ? -1 : takes_up;
}

bool bee_isolation_saw_followed(struct bee_isolation *isolation, uint32_t number, uint64_t time_ns)
{
	bee_vec_for_each(cpu, &isolation->cpus) {
		if (cpu->number != number)
			continue;
		cpu->wanted_ns = BEE_MAX(cpu->wanted_ns, time_ns);
		return time_ns > cpu->spared_from_ns && time_ns < cpu->spared_until_ns;
	}
	return false;
}
