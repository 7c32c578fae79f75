// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells the module which CPUs to spare, as the followed threads' affinities change. */
#include "record/module/isolation.h"

#include <string.h>

#include "process/cpus.h"

/* Each look goes through the machine's processes. */
#define LOOK_EVERY_NS (50 * BEE_NS_PER_MS)
/* A script that runs one brief program after another on a CPU keeps it sampled. */
#define LINGER_NS BEE_NS_PER_S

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

	if (!bee_find_isolated_cpus(&isolated))
		return 0;
	if (needs_every_tick(config) && bee_find_tickless_cpus(&tickless))
		bee_say_of_cpus(&tickless, "this event keeps the kernel's tick running on",
				"; cpu-clock does not");
	if (!config->pid && !config->command) {
		bee_say_of_cpus(&isolated, "recording the whole machine will interrupt",
				"; with -p, only those where that process may run are sampled");
		return 0;
	}
	bee_say_of_cpus(&isolated, "setting and removing the hooks will briefly interrupt", "");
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
	bee_say_of_cpus(&untold, "the recording will interrupt",
			", where a followed thread may run");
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
