// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/sample_rate.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

#define LIMIT_NAME "kernel.perf_event_max_sample_rate"
#define LIMIT_PATH "/proc/sys/kernel/perf_event_max_sample_rate"

static uint32_t read_limit_hz(void)
{
	FILE *file = fopen(LIMIT_PATH, "re");
	char text[16] = "";

	if (!file)
		return 0;
	if (!fgets(text, sizeof(text), file))
		*text = 0;
	fclose(file);
	return (uint32_t)strtoul(text, NULL, 10);
}

static bool write_limit_hz(uint32_t hz)
{
	FILE *file = fopen(LIMIT_PATH, "we");

	if (!file)
		return false;
	fprintf(file, "%u\n", hz);
	return fclose(file) == 0;
}

static bool samples_by_rate(const struct bee_record_config *config)
{
	return config->nr_samplers && config->samplers[0].event.flags & BEE_EVENT_BY_RATE;
}

uint32_t bee_sample_rate_obey(struct bee_record_config *config)
{
	uint32_t limit_hz = samples_by_rate(config) ? read_limit_hz() : 0;

	if (limit_hz && config->sample_hz > limit_hz) {
		bee_say("note: sampling at %u Hz, the most that " LIMIT_NAME " allows", limit_hz);
		config->sample_hz = limit_hz;
	}
	return limit_hz;
}

void bee_sample_rate_restore(const struct bee_record_config *config, uint32_t limit_hz)
{
	uint32_t now_hz;

	if (!limit_hz || config->samplers[0].event.type == PERF_TYPE_SOFTWARE)
		return;
	now_hz = read_limit_hz();
	if (now_hz >= limit_hz)
		return;
	if (now_hz < config->sample_hz)
		bee_warn("the kernel held samples down to %u Hz, so the totals are low; lower -F",
			 now_hz);
	if (!write_limit_hz(limit_hz))
		bee_warn("the kernel lowered " LIMIT_NAME "; set it back to %u with sysctl",
			 limit_hz);
}
