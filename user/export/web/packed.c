// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/web/packed.h"

#include "export/style.h"

/* Twice the difference of two of these is still exact in JavaScript. */
#define LARGEST 1e15
#define DIGIT_BITS 5
#define MORE (1U << DIGIT_BITS) /* in each digit of a code but the last */

static bool is_whole(const struct bee_numbers *numbers, size_t column, size_t width)
{
	for (size_t i = column; i < numbers->len; i += width) {
		double number = numbers->at[i];

		if (isfinite(number) && (fabs(number) > LARGEST || number != floor(number)))
			return false;
	}
	return true;
}

/* The least significant digit comes first. */
static void print_code(FILE *out, uint64_t code)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

	for (; code >= MORE; code >>= DIGIT_BITS)
		fputc(digits[MORE + code % MORE], out);
	fputc(digits[code], out);
}

/* Code 0 is no number. Odd codes are the differences from 0 up, and even ones those below. */
static void print_differences(FILE *out, const struct bee_numbers *numbers, size_t column,
			      size_t width)
{
	double last = 0;

	fputc('"', out);
	for (size_t i = column; i < numbers->len; i += width) {
		double step = numbers->at[i] - last;

		if (!isfinite(step)) {
			print_code(out, 0);
			continue;
		}
		print_code(out, (uint64_t)(step >= 0 ? 2 * step + 1 : -2 * step));
		last = numbers->at[i];
	}
	fputc('"', out);
}

static void print_plain(FILE *out, const struct bee_numbers *numbers, size_t column, size_t width)
{
	for (size_t i = column; i < numbers->len; i += width) {
		fputc(i == column ? '[' : ',', out);
		if (isfinite(numbers->at[i]))
			bee_print_number(out, numbers->at[i]);
		else
			fputs("null", out);
	}
	fputc(']', out);
}

void bee_print_packed(FILE *out, const char *key, struct bee_numbers *numbers, size_t width)
{
	fprintf(out, ",\n\"%s\":[", key);
	for (size_t column = 0; column < width; column++) {
		fputs(column ? "," : "", out);
		if (is_whole(numbers, column, width))
			print_differences(out, numbers, column, width);
		else
			print_plain(out, numbers, column, width);
	}
	fputc(']', out);
	bee_vec_free(numbers);
}
