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

static void note_untold(uint32_t untold, struct bee_report *report)
{
	/* In the order of enum bee_untold. */
	static const char *const notes[] = {
		"perf recorded no CPU numbers, so all is shown on CPU 0; for those, add --sample-cpu to perf record",
		"perf saw only its own threads' switches, so all else, idle included, shows as [not recorded]; for the rest, add -a to perf record",
		"perf watched only some CPUs, so a thread that ran on another seems to wait; leave -C out of perf record",
		"some files have no recorded build ID, so those under --symfs were checked only by their layout; add --buildid-all to perf record, and write to a file",
		"kernel frames have no names, as that kernel's symbols are not here; run 'perf archive' where it was recorded and unpack that in ~/.debug, or give --vmlinux",
	};

	for (size_t i = 0; i < BEE_ARRAY_LEN(notes); i++)
		if (untold >> i & 1)
			bee_report_note(report, "%s", notes[i]);
}

static void note_unconfirmed(const struct bee_capture *capture, struct bee_report *report)
{
	bool has_any = false;

	bee_vec_for_each(wait, &capture->waits)
		has_any |= wait->flags & BEE_WAIT_UNCONFIRMED;
	if (has_any)
		bee_report_note(
			report,
			"files, sockets and pipes have no names in a program with threads, since /proc cannot prove which of them a call waits on; the module names them");
}

void bee_source_add_notes(const struct bee_capture *capture, struct bee_report *report)
{
	const struct bee_machine *machine = &capture->machine;

	note_untold(machine->untold, report);
	if (machine->lacking)
		bee_report_note(
			report,
			"not every core has every event, so there is no %s; keep the work on the others with taskset",
			bee_capture_text(capture, machine->lacking));
	if (machine->source != BEE_FROM_PERF)
		return;
	bee_report_note(report, "recorded through perf; the module would add " BEE_MODULE_ADDS);
	note_unconfirmed(capture, report);
	if (machine->omits_kernel)
		bee_report_note(report,
				"time in the kernel was not sampled; record as root for that");
}
