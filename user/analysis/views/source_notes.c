// SPDX-License-Identifier: GPL-2.0-or-later
/* Says where a capture's records came from, and what that source could not see. */
#include "analysis/views/source_notes.h"

const char *bee_source_name(const struct bee_machine *machine)
{
	static const char *const names[] = {
		[BEE_FROM_MODULE] = "module",
		[BEE_FROM_PERF] = "perf",
		[BEE_FROM_PERF_FILE] = "perf.data",
	};

	return machine->source < BEE_ARRAY_LEN(names) ? names[machine->source] : "unknown";
}

void bee_source_add_notes(const struct bee_machine *machine, struct bee_report *report)
{
	if (machine->source != BEE_FROM_PERF)
		return;
	bee_report_note(report, "recorded through perf; the module would add " BEE_MODULE_ADDS);
	if (machine->omits_kernel)
		bee_report_note(report,
				"time in the kernel was not sampled; record as root for that");
}
