// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/arguments.h"

static struct bee_words one_word(const char *word)
{
	return (struct bee_words){ .first = word, .end = word + strlen(word) };
}

struct bee_words bee_recorded_arguments(const struct bee_capture *capture, uint32_t process)
{
	uint32_t text = capture->processes.at[process].command_line;
	const char *first = bee_capture_text(capture, text);
	const char *end = first + bee_intern_size(&capture->texts, text);

	/* A program that rewrites its title pads it with NULs. */
	while (end > first && !end[-1])
		end--;
	return (struct bee_words){ .first = first, .end = end };
}

/* A process can put anything in its first word, so that is used only where it names the program. */
static const char *program_of(const struct bee_timeline *timeline, uint32_t process,
			      const char *first_word)
{
	const struct bee_capture *capture = timeline->capture;
	const char *executable =
		bee_capture_text(capture, capture->processes.at[process].executable);
	const char *name = bee_timeline_process_name(timeline, process);
	const char *last_part = basename(first_word);

	if (*last_part && !strpbrk(first_word, " \t\n:=") &&
	    (!strcmp(last_part, name) || !strcmp(last_part, basename(executable))))
		return first_word;
	if (*executable)
		return executable;
	return strcmp(name, "[unknown]") != 0 ? name : "";
}

/* Whether -p names it, or an ancestor, in a replay. */
static bool is_chosen(struct bee_timeline *timeline, uint32_t process)
{
	bee_vec_for_each(rule, &timeline->filter->rules)
		if (rule->kind == BEE_BY_PID && !rule->excludes &&
		    bee_descends_from(timeline, process, rule->number))
			return true;
	return false;
}

struct bee_words bee_shown_arguments(struct bee_timeline *timeline, uint32_t process,
				     bool *is_private)
{
	const struct bee_capture *capture = timeline->capture;
	struct bee_words words = bee_recorded_arguments(capture, process);
	/* A recording of the whole machine marks every process as followed. */
	bool is_followed = capture->machine.followed_pid &&
			   capture->processes.at[process].flags & BEE_PROCESS_FOLLOWED;

	if (words.first == words.end || (is_followed && capture->machine.started_followed))
		return words;

	struct bee_words program = one_word(program_of(timeline, process, words.first));

	if (!is_followed && !timeline->filter->all_arguments && !is_chosen(timeline, process))
		return program;
	*is_private |= words.first != program.first || words.end != program.end;
	return words;
}

const char *bee_join_words(struct bee_words words, struct bee_buf *scratch)
{
	scratch->len = 0;
	for (const char *at = words.first; at < words.end; at++)
		bee_vec_push(scratch, *at ? (uint8_t)*at : ' ');
	return bee_buf_text(scratch);
}

const char *bee_process_title(struct bee_timeline *timeline, uint32_t process, bool *is_private,
			      struct bee_buf *scratch)
{
	struct bee_words words = bee_recorded_arguments(timeline->capture, process);

	if (*words.first == '/' || !strpbrk(words.first, ": ") ||
	    bee_shown_arguments(timeline, process, is_private).first != words.first)
		words.end = words.first;
	while (words.end > words.first && words.end[-1] == ' ')
		words.end--;
	return bee_join_words(words, scratch);
}
