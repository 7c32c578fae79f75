// SPDX-License-Identifier: MIT
/* Cleans, escapes and measures names that come from other programs. */
#include "base/text.h"

static bool is_continuation(uint8_t byte)
{
	return (byte & 0xc0) == 0x80;
}

/* The size of the printable character at @at, or 0. Not mbrtowc(), which follows the locale. */
static size_t printable_size(const uint8_t *at, size_t left)
{
	/* Anything lower is an overlong form, or one of the C1 controls. */
	static const uint32_t lowest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	size_t size = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
	uint32_t code = at[0] & (0x7fU >> size);

	if (at[0] < 0x80)
		return at[0] >= ' ' && at[0] != 0x7f;
	if (at[0] < 0xc0 || at[0] > 0xf4 || size > left)
		return 0;
	for (size_t i = 1; i < size; i++) {
		if (!is_continuation(at[i]))
			return 0;
		code = code << 6 | (at[i] & 0x3f);
	}
	if (code < lowest[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	/* XML forbids U+FFFE and U+FFFF, and U+2028 and U+2029 end a line. */
	return code == 0xfffe || code == 0xffff || code == 0x2028 || code == 0x2029 ? 0 : size;
}

void bee_text_add(struct bee_buf *buf, const void *bytes, size_t size)
{
	const uint8_t *at = bytes;
	size_t start = 0, i = 0;

	while (i < size) {
		size_t step = printable_size(at + i, size - i);
		char spelt[sizeof("\\xff")];

		i += step;
		if (step)
			continue;
		bee_buf_add(buf, at + start, i - start);
		snprintf(spelt, sizeof(spelt), "\\x%02x", at[i]);
		bee_buf_add_text(buf, spelt);
		start = ++i;
	}
	if (start < size)
		bee_buf_add(buf, at + start, size - start);
}

const char *bee_text_clean(struct bee_buf *scratch, const char *text)
{
	scratch->len = 0;
	bee_text_add(scratch, text, strlen(text));
	return bee_buf_text(scratch);
}

/* Prints @text clean, with each of the characters in @special printed by its code, in @format. */
static void print_escaped(FILE *out, const char *text, const char *special, const char *format)
{
	struct bee_buf scratch = { 0 };
	const char *at = bee_text_clean(&scratch, text);

	while (*at) {
		size_t plain = strcspn(at, special);

		fwrite(at, 1, plain, out);
		at += plain;
		if (*at)
			fprintf(out, format, *at++);
	}
	bee_vec_free(&scratch);
}

void bee_text_print(FILE *out, const char *text)
{
	print_escaped(out, text, "", "%c");
}

void bee_text_print_xml(FILE *out, const char *text)
{
	print_escaped(out, text, "&<>\"'", "&#%d;");
}

void bee_text_print_json(FILE *out, const char *text)
{
	fputc('"', out);
	print_escaped(out, text, "\"\\<>", "\\u%04x");
	fputc('"', out);
}

/* From U+3000 on, nearly all characters in use are East Asian or emoji, and take two columns. */
static size_t columns_of(char byte)
{
	return is_continuation((uint8_t)byte) ? 0 : (uint8_t)byte >= 0xe3 ? 2 : 1;
}

size_t bee_text_width(const char *clean)
{
	size_t columns = 0;

	for (; *clean; clean++)
		columns += columns_of(*clean);
	return columns;
}

const char *bee_text_fit(struct bee_buf *scratch, const char *text, size_t columns)
{
	const char *clean = bee_text_clean(scratch, text);

	if (bee_text_width(clean) <= columns)
		return clean;
	scratch->len = 0;
	for (size_t used = 2; (used += columns_of(clean[scratch->len])) <= columns;)
		scratch->len++;
	bee_buf_add_text(scratch, "..");
	return bee_buf_text(scratch);
}
