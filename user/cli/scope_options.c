// SPDX-License-Identifier: GPL-2.0-or-later
#include "scope/collect/shared.h"
#include "cli/options.h"
#include "cli/values.h"
#include "record/perf/probes.h"

#define MAX_USDT_ARGUMENTS 12

static int set_level(struct bee_options *options, const char *value, struct bee_error *err)
{
	uint64_t level;

	if (bee_parse_number(value, 0, BEE_SHARED_MAX_LEVEL, err, &level) < 0)
		return -1;
	options->record.scopes.level = (uint32_t)level;
	options->record.scopes.is_refused = !level;
	return 0;
}

static int set_heap_interval(struct bee_options *options, const char *value, struct bee_error *err)
{
	uint64_t bytes;

	if (bee_parse_size(value, 1, BEE_MAX_HEAP_INTERVAL, err, &bytes) < 0)
		return -1;
	options->record.scopes.heap_interval_bytes = (uint32_t)bytes;
	return 0;
}

static int set_requests(struct bee_options *options, const char *value, struct bee_error *err)
{
	if (options->record.scopes.request_probes)
		return bee_fail_usage(err, "one pair of probes can mark requests");
	options->record.scopes.request_probes = value;
	return bee_probe_check_pair(value, err);
}

static int set_request_name(struct bee_options *options, const char *value, struct bee_error *err)
{
	uint64_t number;

	if (bee_parse_number(value, 1, MAX_USDT_ARGUMENTS, err, &number) < 0)
		return -1;
	options->record.scopes.request_name = (uint32_t)number;
	return 0;
}

static int set_list_probes(struct bee_options *options, const char *value, struct bee_error *err)
{
	(void)err;
	options->probed_file = value;
	return 0;
}

static const struct bee_option table[] = {
	{ "scope-level", 0, "LEVEL", "record programs' scopes up to this level: 0 (none) to 3 (1)",
	  set_level },
	{ "heap-interval", 0, "SIZE",
	  "sample the heap once in so many allocated bytes (256K with --view heap)",
	  set_heap_interval },
	{ "requests", 0, "PROBES",
	  "two probes that begin and end requests: usdt:FILE:PROVIDER:BEGIN:END[:ARGUMENT]",
	  set_requests },
	{ "request-name", 0, "ARGUMENT",
	  "name each of those requests by this argument of BEGIN, which is a string",
	  set_request_name },
	{ "list-probes", 0, "FILE", "list what -e can probe in a program or library",
	  set_list_probes },
	{ 0 },
};

const struct bee_option_group bee_scope_options = { "Scopes, heap and probes", table, true };
