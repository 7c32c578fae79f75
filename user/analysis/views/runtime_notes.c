// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts into words why some stacks lack a language's frames. */
#include "analysis/views/runtime_notes.h"

#include "base/buf.h"

/* Each follows "N stacks". */
static const struct {
	enum bee_runtime_lack lack;
	const char *why;
} of_stacks[] = {
	{ BEE_RUNTIME_LACKS_START, "taken as it started" },
	{ BEE_RUNTIME_LACKS_PLACE, "taken in the middle of a call" },
	{ BEE_RUNTIME_LACKS_ROOM, "taken while a ring was short of room (raise --ring-size)" },
};

/* Each follows "X's functions are not named". */
static const struct {
	enum bee_runtime_lack lack;
	const char *why;
} of_processes[] = {
	{ BEE_RUNTIME_LACKS_MODULE,
	  "without the module, which would add them, with files and lines, to these stacks" },
	{ BEE_RUNTIME_LACKS_PERMISSION,
	  "where beeread may not read the process's memory; record as root, with CAP_SYS_PTRACE" },
	{ BEE_RUNTIME_LACKS_SET,
	  "in some threads, as too many interpreters ran at once; follow fewer with -p or --cgroup" },
};

void bee_runtime_lacks_add(struct bee_runtime_lacks *lacks, const struct bee_event *event)
{
	uint32_t *versions = lacks->unknown_versions[event->runtime_lack.language];

	lacks->counts[event->runtime_lack.language][event->runtime_lack.lack]++;
	if (event->runtime_lack.lack != BEE_RUNTIME_LACKS_VERSION)
		return;
	for (size_t i = 0; i < BEE_MAX_VERSIONS_TOLD; i++) {
		if (!versions[i] || versions[i] == event->runtime_lack.version) {
			versions[i] = event->runtime_lack.version;
			return;
		}
	}
}

static void add_stacks(struct bee_buf *text, uint64_t count)
{
	bee_buf_add_text(text, bee_amount(BEE_UNIT_COUNT, (double)count).text);
	bee_buf_add_text(text, count == 1 ? " stack " : " stacks ");
}

static void note_stacks(const uint64_t *counts, const char *language, bool module_would_help,
			struct bee_report *report)
{
	struct bee_buf text = { 0 };

	if (counts[BEE_RUNTIME_LACKS_NAME]) {
		add_stacks(&text, counts[BEE_RUNTIME_LACKS_NAME]);
		bee_report_note(
			report,
			"[unknown %s] in %sstands for code that was gone before it could be named%s",
			language, bee_buf_text(&text),
			module_would_help ?
				"; the module would name short-lived closures and eval's code" :
				"");
	}
	text.len = 0;
	if (counts[BEE_RUNTIME_LACKS_SOURCE]) {
		add_stacks(&text, counts[BEE_RUNTIME_LACKS_SOURCE]);
		bee_report_note(
			report,
			"some %s frames in %shave no file or line, as their code was soon gone, or could not be told from other code",
			language, bee_buf_text(&text));
	}
	text.len = 0;
	for (size_t i = 0; i < BEE_ARRAY_LEN(of_stacks); i++) {
		if (!counts[of_stacks[i].lack])
			continue;
		bee_buf_add_text(&text, text.len ? ", and " : "");
		add_stacks(&text, counts[of_stacks[i].lack]);
		bee_buf_add_text(&text, of_stacks[i].why);
	}
	if (text.len)
		bee_report_note(report, "%s's frames are missing from %s", language,
				bee_buf_text(&text));
	bee_vec_free(&text);
}

static void note_versions(const uint32_t *versions, const char *language,
			  const struct bee_capture *capture, struct bee_report *report)
{
	for (size_t i = 0; i < BEE_MAX_VERSIONS_TOLD && (!i || versions[i]); i++)
		bee_report_note(
			report, "beeread does not know %s %s, whose stacks have only native frames",
			language,
			versions[i] ? bee_capture_text(capture, versions[i]) : "of this build");
}

void bee_runtime_add_notes(const struct bee_runtime_lacks *lacks, const struct bee_capture *capture,
			   struct bee_report *report)
{
	for (enum bee_language language = 1; language < BEE_NR_LANGUAGES; language++) {
		const uint64_t *counts = lacks->counts[language];
		const char *name = bee_language_name(language);

		if (counts[BEE_RUNTIME_LACKS_VERSION])
			note_versions(lacks->unknown_versions[language], name, capture, report);
		for (size_t i = 0; i < BEE_ARRAY_LEN(of_processes); i++)
			if (counts[of_processes[i].lack])
				bee_report_note(report, "%s's functions are not named %s", name,
						of_processes[i].why);
		note_stacks(counts, name,
			    language == BEE_LANGUAGE_JAVASCRIPT &&
				    capture->machine.source == BEE_FROM_PERF,
			    report);
	}
}
