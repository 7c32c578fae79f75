// SPDX-License-Identifier: GPL-2.0-or-later
#include <beeprof/abi.h>

#include "cli/options.h"
#include "cli/values.h"

static int set_frequency(struct bee_options *options, const char *value, struct bee_error *err)
{
	uint64_t hz;

	if (bee_parse_number(value, 1, BEE_MAX_SAMPLE_HZ, err, &hz) < 0)
		return -1;
	options->record.sample_hz = (uint32_t)hz;
	return 0;
}

static int set_pid(struct bee_options *options, const char *value, struct bee_error *err)
{
	uint64_t pid;

	if (options->record.pid)
		return bee_fail_usage(err, "one process can be followed; name their common parent");
	if (bee_parse_number(value, 1, INT32_MAX, err, &pid) < 0)
		return -1;
	options->record.pid = (uint32_t)pid;
	return 0;
}

static int set_stack_bytes(struct bee_options *options, const char *value, struct bee_error *err)
{
	uint64_t bytes;

	if (bee_parse_size(value, 256, BEE_MAX_STACK_BYTES, err, &bytes) < 0)
		return -1;
	options->record.stack_bytes = (uint32_t)bytes;
	return 0;
}

static int set_ring_size(struct bee_options *options, const char *value, struct bee_error *err)
{
	uint64_t bytes;

	if (bee_parse_size(value, BEE_MIN_RING_BYTES, BEE_MAX_RING_BYTES, err, &bytes) < 0)
		return -1;
	options->record.ring_bytes = (uint32_t)bytes;
	return 0;
}

static const struct bee_option table[] = {
	{ "frequency", 'F', "HZ", "samples a second on each CPU (99)", set_frequency },
	{ "pid", 'p', "PID", "take stacks only of this process and its descendants", set_pid },
	{ "stack-bytes", 0, "SIZE", "the most user stack to copy for one sample (64K, up to 1M)",
	  set_stack_bytes },
	{ "ring-size", 0, "SIZE", "the size of each of a CPU's two rings (to suit the machine)",
	  set_ring_size },
	{ 0 },
};

const struct bee_option_group bee_record_options = { "Recording", table, true };
