// SPDX-License-Identifier: GPL-2.0-or-later
/* Measures and escapes text by the terminal's locale, one character at a time. */
#include "top/printable.h"

#include <limits.h>
#include <stdio.h>
#include <wchar.h>

#define SPELT_COLUMNS 4

struct character {
	size_t size;
	int width;
	bool is_spelt;
};

/* These have no width, and end a line, hide text or change its direction. */
static bool is_formatting(wchar_t code)
{
	return (code >= 0x200b && code <= 0x200f) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2060 && code <= 0x206f) || code == 0x61c || code == 0xfeff;
}

static struct character character_at(const char *text, bool has_utf8)
{
	static const struct character spelt = { .size = 1,
						.width = SPELT_COLUMNS,
						.is_spelt = true };
	mbstate_t state = { 0 };
	wchar_t code;

	if (*text >= ' ' && *text <= '~')
		return (struct character){ .size = 1, .width = 1 };
	if (!has_utf8)
		return spelt;

	size_t size = mbrtowc(&code, text, strnlen(text, MB_LEN_MAX), &state);

	if (size > MB_LEN_MAX || code < 0xa0 || wcwidth(code) < 0 || is_formatting(code))
		return spelt;
	return (struct character){ .size = size, .width = wcwidth(code) };
}

int bee_printable(struct bee_buf *out, const char *text, int columns, bool has_utf8)
{
	size_t cut_size = 0;
	int width = 0, cut_width = 0;

	for (out->len = 0; *text;) {
		struct character next = character_at(text, has_utf8);
		char spelt[SPELT_COLUMNS + 1];

		if (width < columns) {
			cut_size = out->len;
			cut_width = width;
		}
		if (next.width > columns - width) {
			out->len = cut_size;
			bee_buf_add_text(out, has_utf8 ? "\u2026" : "~");
			return cut_width + 1;
		}
		if (next.is_spelt) {
			snprintf(spelt, sizeof(spelt), "\\x%02x", (uint8_t)*text);
			bee_buf_add_text(out, spelt);
		} else {
			bee_buf_add(out, text, next.size);
		}
		text += next.size;
		width += next.width;
	}
	return width;
}

size_t bee_first_line(const char *text, int columns, bool has_utf8)
{
	size_t size = 0, after_space = 0;

	while (text[size] && text[size] != '\n') {
		struct character next = character_at(text + size, has_utf8);

		columns -= next.width;
		if (columns < 0 && size)
			return after_space ?: size;
		size += next.size;
		if (text[size - 1] == ' ')
			after_space = size;
	}
	return size;
}
