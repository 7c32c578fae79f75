// SPDX-License-Identifier: GPL-2.0-or-later
/* The table of what can be recorded, and its words for the terminal. */
#include "record/config/features.h"

#include "base/error.h"
#include "capture/event.h"

#if defined(__riscv) || defined(__mips__)
#define FOR_IPIS(needs) "x86 or Arm; here they count among the interrupts"
#else
#define FOR_IPIS(needs) needs
#endif
#define TRACEPOINTS "tracepoints (CONFIG_FTRACE with CONFIG_ENABLE_DEFAULT_TRACERS)"

const struct bee_feature bee_features[] = {
	{ BEE_SOURCE_SAMPLES, BEE_RECORDED_SAMPLES, "timer", "samples", "CONFIG_PERF_EVENTS" },
	{ BEE_SOURCE_TASKS, BEE_RECORDED_TASKS, NULL, NULL, TRACEPOINTS },
	{ BEE_SOURCE_SCHED, BEE_RECORDED_SCHED, "sched", "scheduling", TRACEPOINTS },
	{ BEE_SOURCE_OFFCPU_STACKS, BEE_RECORDED_OFFCPU_STACKS, "offcpu", "off-CPU stacks",
	  TRACEPOINTS },
	{ BEE_SOURCE_WAKER_STACKS, BEE_RECORDED_WAKER_STACKS, "waker", "wakers' stacks",
	  TRACEPOINTS },
	{ BEE_SOURCE_IRQ, BEE_RECORDED_IRQ, "irq", "interrupts", "the irq tracepoints" },
	{ BEE_SOURCE_IPI, BEE_RECORDED_IPI, "ipi", "IPIs received", FOR_IPIS("CONFIG_SMP") },
	{ BEE_SOURCE_IPI_SEND, BEE_RECORDED_IPI, "ipi", "IPIs sent",
	  FOR_IPIS("CONFIG_SMP, and on x86 Linux 6.4") },
	{ BEE_SOURCE_WORK, BEE_RECORDED_WORK, "wq", "work items", "the workqueue tracepoints" },
	{ BEE_SOURCE_IDLE, BEE_RECORDED_IDLE, "idle", "idle states", "the cpu_idle tracepoint" },
	{ BEE_SOURCE_FREQUENCY, BEE_RECORDED_FREQUENCY, "freq", "CPU frequencies",
	  "a cpufreq driver (CONFIG_CPU_FREQ), which most virtual machines lack" },
	{ BEE_SOURCE_COUNTERS, BEE_RECORDED_COUNTERS, NULL, "counters", TRACEPOINTS },
	{ 0 },
};

uint32_t bee_features_recorded(uint32_t features)
{
	uint32_t recorded = 0;

	for (const struct bee_feature *info = bee_features; info->bit; info++)
		if (features & info->bit)
			recorded |= info->recorded;
	return recorded;
}

uint32_t bee_features_for(uint32_t recorded)
{
	uint32_t features = 0;

	for (const struct bee_feature *info = bee_features; info->bit; info++)
		if (recorded & info->recorded)
			features |= info->bit;
	return features;
}

void bee_features_limit(struct bee_record_config *config, uint32_t available)
{
	uint32_t missing = config->features & ~available;

	/* One note will do for all that goes with it. */
	if (missing & BEE_SOURCE_SCHED)
		missing = BEE_SOURCE_SCHED;
	for (const struct bee_feature *info = bee_features; info->bit; info++)
		if (missing & info->bit && info->title)
			bee_say("note: no %s on this kernel; that needs %s", info->title,
				info->requirement);
	config->features &= available;
	if (!(config->features & BEE_SOURCE_COUNTERS))
		config->nr_counters = 0;
}

void bee_features_name_samplers(const struct bee_record_config *config, struct bee_buf *out)
{
	for (size_t i = 0; i < config->nr_samplers && !config->samplers[i].request.is_marked; i++) {
		bee_buf_add_text(out, i ? "," : "");
		bee_buf_add_text(out, config->samplers[i].name);
	}
}

void bee_features_describe(const struct bee_record_config *config, struct bee_buf *out)
{
	if (config->nr_samplers) {
		char *rest = config->samplers[0].event.flags & BEE_EVENT_BY_RATE ?
				     bee_format(" samples at %u Hz", config->sample_hz) :
				     bee_strdup(" at each hit");

		bee_features_name_samplers(config, out);
		bee_buf_add_text(out, rest);
		free(rest);
	}
	for (const struct bee_feature *info = bee_features; info->bit; info++) {
		if (!(config->features & info->bit & ~BEE_FEATURES_WITHOUT_SCHED))
			continue;
		bee_buf_add_text(out, out->len ? ", " : "");
		bee_buf_add_text(out, info->title);
	}
	if (config->scopes.is_on)
		bee_buf_add_text(out,
				 config->scopes.preloads_heap ? ", scopes, the heap" : ", scopes");
}
