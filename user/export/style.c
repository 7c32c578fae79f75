// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/style.h"

#include <zlib.h>

#define WHITE 0xffffff
#define TRUNCATED_COLOUR 0xe6a3b8
#define NEW_COLOUR 0xf7c04a
#define GONE_COLOUR 0x63cfb0

char *bee_heading(const struct bee_profile *profile)
{
	return bee_format("%s profile%s%s%s", bee_profile_shown(profile)->title,
			  profile->title ? " of " : "", bee_profile_text(profile, profile->title),
			  profile->nr_base_inputs ? ", against its base" : "");
}

struct bee_amount bee_weight(const struct bee_profile_view *view, double weight)
{
	struct bee_amount amount = bee_amount(view->unit, weight);
	size_t used = strlen(amount.text), length = strlen(view->counted);

	if (view->unit == BEE_UNIT_COUNT && length) {
		length -= weight == 1 && view->counted[length - 1] == 's';
		snprintf(amount.text + used, sizeof(amount.text) - used, " %.*s", (int)length,
			 view->counted);
	}
	return amount;
}

char *bee_weight_and_base(const struct bee_profile_view *view, double weight, const double *base)
{
	struct bee_amount now = bee_weight(view, weight);

	if (!base)
		return bee_strdup(now.text);
	if (*base == 0)
		return bee_format("%s, new", now.text);
	if (weight == 0)
		return bee_format("gone, was %s", bee_weight(view, *base).text);
	return bee_format("%s, was %s (%+.1f%%)", now.text, bee_amount(view->unit, *base).text,
			  100 * (weight - *base) / *base);
}

char *bee_totals(const struct bee_profile *profile)
{
	const struct bee_profile_view *view = bee_profile_shown(profile);
	const struct bee_profile_view *base = bee_profile_base(profile, profile->shown_view);

	return bee_weight_and_base(view, view->total, base ? &base->total : NULL);
}

void bee_print_number(FILE *out, double number)
{
	/* printf is slow, and reports hold millions of small whole numbers. */
	if (number >= 0 && number < 1e18 && number == (double)(uint64_t)number) {
		char digits[20], *at = digits + sizeof(digits);

		for (uint64_t left = (uint64_t)number; left || at == digits + sizeof(digits);
		     left /= 10)
			*--at = (char)('0' + left % 10);
		fwrite(at, 1, (size_t)(digits + sizeof(digits) - at), out);
	} else {
		fprintf(out, "%.15g", number);
	}
}

/* Goes @part 255ths of the way from one colour to the other. */
static uint32_t mix(uint32_t from, uint32_t to, uint32_t part)
{
	uint32_t colour = 0;

	for (unsigned int shift = 0; shift < 24; shift += 8) {
		uint32_t sum = (from >> shift & 0xff) * (255 - part) + (to >> shift & 0xff) * part;

		colour |= sum / 255 << shift;
	}
	return colour;
}

uint32_t bee_change_colour(double before, double after)
{
	double change = after == before ? 0 : fabs(after - before) / fmax(after, before);

	if (after != before && (before == 0 || after == 0))
		return after == 0 ? GONE_COLOUR : NEW_COLOUR;
	return mix(0xe2e2e2, after > before ? 0xf4705f : 0x5f9ff2,
		   (uint32_t)lround(255 * fmin(1.5 * change, 1)));
}

uint32_t bee_frame_colour(const char *name, enum bee_frame_kind kind, bool is_inlined)
{
	/* All are light enough for black labels. Orange and blue stay apart for the colour-blind. */
	static const uint32_t ranges[BEE_NR_FRAME_KINDS][2] = {
		[BEE_FRAME_USER] = { 0xf5824a, 0xf8c843 },
		[BEE_FRAME_KERNEL] = { 0x6aa2ee, 0x74cbea },
		[BEE_FRAME_JIT] = { 0x5cc48a, 0xa2d65c },
		[BEE_FRAME_MARKER] = { 0xd6d6d6, 0xd6d6d6 },
		[BEE_FRAME_THREAD] = { 0xbfb8cf, 0xcdc6d6 },
	};
	static const uint32_t language_ranges[BEE_NR_LANGUAGES][2] = {
		[BEE_LANGUAGE_PYTHON] = { 0x3fbfae, 0x7fdcc0 },
		[BEE_LANGUAGE_JAVA] = { 0x62c462, 0x9ad96a },
		[BEE_LANGUAGE_JAVASCRIPT] = { 0xbcc93a, 0xd6e05c },
		[BEE_LANGUAGE_LUA] = { 0x9d94f2, 0xb9adf7 },
		[BEE_LANGUAGE_PHP] = { 0xc58be8, 0xd9a6f0 },
		[BEE_LANGUAGE_RUBY] = { 0xf27d9c, 0xf7a1b8 },
		[BEE_LANGUAGE_PERL] = { 0xe584cf, 0xf0a6de },
	};
	enum bee_language language = bee_language_of(kind);
	const uint32_t *range = language ? language_ranges[language] : ranges[kind];
	uint32_t hash = (uint32_t)crc32(0, (const Bytef *)name, (uInt)strlen(name));
	uint32_t colour = mix(range[0], range[1], hash & 0xff);

	if (kind == BEE_FRAME_MARKER && !strcmp(name, BEE_TRUNCATED))
		return TRUNCATED_COLOUR;
	return mix(colour, WHITE, (hash >> 8 & 0x1f) + (is_inlined ? 130 : 0));
}
