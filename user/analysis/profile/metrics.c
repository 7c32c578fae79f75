// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/profile/metrics.h"

static const struct {
	const char *metric;
	struct bee_profile_view view;
} known[] = {
	{ "samples", { "cpu", "CPU", BEE_UNIT_COUNT, "samples" } },
	{ "cpu", { "cpu-time", "CPU time", BEE_UNIT_NS } },
	{ "inuse_space", { "heap", "Live heap", BEE_UNIT_BYTES } },
	{ "inuse_objects", { "inuse_objects", "Live objects", BEE_UNIT_COUNT, "objects" } },
	{ "alloc_space", { "alloc_space", "Allocated bytes", BEE_UNIT_BYTES } },
	{ "alloc_objects", { "alloc_objects", "Allocated objects", BEE_UNIT_COUNT, "objects" } },
};

struct bee_profile_view bee_view_of_metric(const char *metric, enum bee_unit unit)
{
	for (size_t i = 0; i < BEE_ARRAY_LEN(known); i++)
		if (!strcmp(known[i].metric, metric) && known[i].view.unit == unit)
			return known[i].view;
	return (struct bee_profile_view){ metric, metric, unit,
					  unit == BEE_UNIT_COUNT ? metric : "" };
}

const char *bee_metric_of_view(const struct bee_profile_view *view)
{
	/* The CPU view may count any event. */
	if (!strcmp(view->name, "cpu") && view->unit == BEE_UNIT_COUNT)
		return view->counted;
	for (size_t i = 0; i < BEE_ARRAY_LEN(known); i++)
		if (!strcmp(known[i].view.name, view->name))
			return known[i].metric;
	return view->name;
}
