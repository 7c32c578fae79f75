// SPDX-License-Identifier: GPL-2.0-or-later
/* A thread's name may hold spaces and digits, so a header is read outwards from its time or event. */
#include "import/perf/script_line.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define MAX_HEADER_WORDS 24
#define ADDRESS_DIGITS 16
/* perf pads these, and puts a space before them. */
#define ADDRESS_COLUMNS (ADDRESS_DIGITS + 1)
#define PERIOD_COLUMNS 11

struct word {
	const char *at;
	size_t len;
	size_t columns; /* with the blanks before it */
};

/* Its length is 0 at the end of the line. */
static struct word word_at(const char *text)
{
	size_t blanks = strspn(text, BLANKS), len = strcspn(text + blanks, BLANKS);

	return (struct word){ .at = text + blanks, .len = len, .columns = blanks + len };
}

static bool is_made_of(struct word word, const char *letters)
{
	return word.len && strspn(word.at, letters) >= word.len;
}

static bool is_address(struct word word)
{
	return word.len <= ADDRESS_DIGITS && is_made_of(word, HEX_DIGITS);
}

static bool is_time(struct word word)
{
	size_t whole = strspn(word.at, DIGITS);

	return whole && word.len > whole + 2 && word.at[whole] == '.' &&
	       whole + strspn(word.at + whole + 1, DIGITS) + 2 == word.len &&
	       word.at[word.len - 1] == ':';
}

static bool is_cpu(struct word word)
{
	return word.len > 2 && word.at[0] == '[' && word.at[word.len - 1] == ']' &&
	       strspn(word.at + 1, DIGITS "-") == word.len - 2;
}

static bool is_ids(struct word word)
{
	return is_made_of(word, DIGITS "-/") && word.at[0] != '/' &&
	       strchr(DIGITS, word.at[word.len - 1]);
}

static bool is_event(struct word word)
{
	return (word.len > 1 && word.at[word.len - 1] == ':') ||
	       !strncmp(word.at, "PERF_RECORD_", 12);
}

bool bee_script_is_chain_line(const char *line)
{
	struct word first = word_at(line);

	return is_address(first) && (line[0] == '\t' || first.columns > ADDRESS_COLUMNS);
}

/* Where the " (FILE)" at the end of the text begins, or its end. A function may end in (int) too. */
static const char *find_file(const char *text, const char *end)
{
	size_t depth = 0;

	for (const char *at = end; at > text && end[-1] == ')';) {
		at--;
		depth += (size_t)((*at == ')') - (*at == '('));
		if (*at == '(' && (!depth || at[1] == '/') &&
		    (at == text || strchr(BLANKS, at[-1])))
			return at;
		if (!depth)
			break;
	}
	return end;
}

static const char *without_offset(const char *text, const char *end)
{
	const char *at = end;

	while (at > text && strchr(HEX_DIGITS, at[-1]))
		at--;
	return at < end && at - text > 3 && !memcmp(at - 3, "+0x", 3) ? at - 3 : end;
}

bool bee_script_parse_frame(const char *line, struct bee_script_frame *out)
{
	struct word address = word_at(line), next = word_at(address.at + address.len);

	if (!is_address(address))
		return false;
	/* With -F +addr, the address of the data comes first. */
	if (is_address(next) && next.columns >= ADDRESS_DIGITS) {
		address = next;
		next = word_at(address.at + address.len);
	}

	const char *line_end = next.at + strlen(next.at), *end = find_file(next.at, line_end);

	*out = (struct bee_script_frame){ .address = strtoull(address.at, NULL, 16) };
	out->is_inlined = !strcmp(end, "(inlined)");
	if (end < line_end && !out->is_inlined)
		out->file = (struct bee_script_text){
			.at = end + 1, .len = (size_t)(without_offset(end, line_end - 1) - end - 1)
		};
	while (end > next.at && strchr(BLANKS, end[-1]))
		end--;
	out->function =
		(struct bee_script_text){ .at = next.at,
					  .len = (size_t)(without_offset(next.at, end) - next.at) };
	return true;
}

/* Reads "THREAD PID/TID [CPU] MODE" from the right. */
static void parse_thread(const struct word *words, size_t count, struct bee_script_header *out)
{
	if (count > 2 && is_made_of(words[count - 1], "KUHGgMESp") &&
	    (is_cpu(words[count - 2]) || is_ids(words[count - 2])))
		count--;
	if (count && is_cpu(words[count - 1]))
		count--;
	if (count && is_ids(words[count - 1])) {
		char *end;
		long first = strtol(words[--count].at, &end, 10);
		long second = *end == '/' ? strtol(end + 1, NULL, 10) : first;

		out->pid = *end == '/' ? (uint32_t)BEE_MAX(first, 0) : 0;
		out->tid = (uint32_t)BEE_MAX(second, 0);
	}
	if (count)
		out->thread = (struct bee_script_text){
			.at = words[0].at,
			.len = (size_t)(words[count - 1].at - words[0].at) + words[count - 1].len
		};
}

static void take_event(struct word word, struct bee_script_header *out)
{
	out->event = (struct bee_script_text){ .at = word.at,
					       .len = word.len - (word.at[word.len - 1] == ':') };
	out->rest = word.at + word.len;
}

static void parse_after_time(struct word time, struct bee_script_header *out)
{
	struct word word = word_at(time.at + time.len), next = word_at(word.at + word.len);

	out->time_s = strtod(time.at, NULL);
	out->rest = time.at + time.len;
	if (is_made_of(word, DIGITS) && (is_event(next) || word.columns < ADDRESS_DIGITS)) {
		out->period = strtod(word.at, NULL);
		out->rest = word.at + word.len;
		word = next;
	}
	if (is_event(word))
		take_event(word, out);
}

/* With no time between them, only its width or place tells a period from a thread's id. */
static void parse_untimed(const struct word *words, size_t count, struct bee_script_header *out)
{
	if (count && is_made_of(words[count - 1], DIGITS) &&
	    (words[count - 1].columns >= PERIOD_COLUMNS - (count == 1) ||
	     (count > 1 && is_cpu(words[count - 2]))))
		out->period = strtod(words[--count].at, NULL);
	parse_thread(words, count, out);
}

void bee_script_parse_header(const char *line, struct bee_script_header *out)
{
	struct word words[MAX_HEADER_WORDS], word;
	size_t count = 0, end = 0;

	*out = (struct bee_script_header){ .time_s = -1, .period = -1 };
	for (const char *at = line; count < MAX_HEADER_WORDS && (word = word_at(at)).len;
	     at = word.at + word.len) {
		if (is_time(word)) {
			parse_thread(words, count, out);
			parse_after_time(word, out);
			out->is_sure = true;
			return;
		}
		words[count++] = word;
	}
	while (end < count && !is_event(words[end]) &&
	       !(is_address(words[end]) && words[end].columns >= ADDRESS_COLUMNS))
		end++;
	out->rest = end < count ? words[end].at : "";
	if (end < count && is_event(words[end])) {
		take_event(words[end], out);
		out->is_sure = end > 1 && (is_ids(words[end - 1]) || is_cpu(words[end - 1]));
	}
	parse_untimed(words, end, out);
}
