// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/intern.h"
#include "base/proto.h"
#include "base/text.h"

static void text_keeps_utf8_and_spells_out_the_rest(void **state)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "caf\xc3\xa9 \xe8\x9c\x82 \xf0\x9f\x90\x9d",
		  "caf\xc3\xa9 \xe8\x9c\x82 \xf0\x9f\x90\x9d" },
		{ "a\nb\t\x1b\x7f", "a\\x0ab\\x09\\x1b\\x7f" },
		{ "cut \xe8\x9c", "cut \\xe8\\x9c" }, /* as the kernel cuts a thread's name */
		{ "\xe8z\x80", "\\xe8z\\x80" },
		{ "\xc0\xaf\xe0\x80\xaf", "\\xc0\\xaf\\xe0\\x80\\xaf" }, /* overlong */
		{ "\xc2\x9b", "\\xc2\\x9b" }, /* a terminal's CSI */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" }, /* a surrogate */
		{ "\xef\xbf\xbf", "\\xef\\xbf\\xbf" }, /* not allowed in XML */
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" }, /* past Unicode's end */
	};
	struct bee_buf scratch = { 0 };

	(void)state;
	for (size_t i = 0; i < BEE_ARRAY_LEN(cases); i++)
		assert_string_equal(bee_text_clean(&scratch, cases[i][0]), cases[i][1]);
	bee_vec_free(&scratch);
}

static void text_is_cut_between_characters(void **state)
{
	struct bee_buf scratch = { 0 };

	(void)state;
	assert_string_equal(bee_text_fit(&scratch, "abcde", 5), "abcde");
	assert_string_equal(bee_text_fit(&scratch, "abcdef", 5), "abc..");
	assert_string_equal(bee_text_fit(&scratch, "\xc3\xa9\xc3\xa9\xc3\xa9\xc3\xa9", 3),
			    "\xc3\xa9..");
	assert_string_equal(bee_text_fit(&scratch, "\xe8\x9c\x82\xe8\x9c\x82\xe8\x9c\x82", 5),
			    "\xe8\x9c\x82..");
	bee_vec_free(&scratch);
}

static void a_length_does_not_cancel_a_letter_in_the_hash(void **state)
{
	(void)state;
	assert_int_not_equal(bee_hash_bytes("example_routine", 15),
			     bee_hash_bytes("zxample__routine", 16));
}

static void markup_stays_text(void **state)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	(void)state;
	bee_text_print_xml(out, "<a b='&\">");
	bee_text_print_json(out, "]]></\"\n");
	fclose(out);
	assert_string_equal(text, "&#60;a b=&#39;&#38;&#34;&#62;"
				  "\"]]\\u003e\\u003c/\\u0022\\u005cx0a\"");
	free(text);
}

static void proto_writes_each_wire_type(void **state)
{
	static const char expected[] = "\x08\x96\x01"
				       "\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
				       "\xf9\x02\x02\x01\0\0\0\0\0\0"
				       "\x21\0\0\0\0\0\0\xf0\x3f"
				       "\x2a\x05z\\xff";
	struct bee_buf buf = { 0 };

	(void)state;
	bee_proto_uint(&buf, 1, 150);
	bee_proto_int(&buf, 2, -1);
	bee_proto_fixed64(&buf, 47, 0x102);
	bee_proto_double(&buf, 4, 1);
	bee_proto_text(&buf, 5, "z\xff");
	assert_int_equal(buf.len, sizeof(expected) - 1);
	assert_memory_equal(buf.at, expected, buf.len);
	bee_vec_free(&buf);
}

static void proto_nests_around_each_change_of_length_size(void **state)
{
	static const size_t sizes[] = { 0, 125, 126, 127, 128, 16380, 16381, 16383, 16384 };
	static uint8_t payload[16384];

	(void)state;
	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = (uint8_t)(i * 7);
	for (size_t i = 0; i < BEE_ARRAY_LEN(sizes); i++) {
		struct bee_buf nested = { 0 }, inner = { 0 }, whole = { 0 };
		size_t outer_mark = bee_proto_begin(&nested, 1);
		size_t inner_mark = bee_proto_begin(&nested, 2);

		bee_buf_add(&nested, payload, sizes[i]);
		bee_proto_end(&nested, inner_mark);
		bee_proto_end(&nested, outer_mark);
		bee_proto_bytes(&inner, 2, payload, sizes[i]);
		bee_proto_bytes(&whole, 1, inner.at, inner.len);
		assert_int_equal(nested.len, whole.len);
		assert_memory_equal(nested.at, whole.at, whole.len);
		bee_vec_free(&nested);
		bee_vec_free(&inner);
		bee_vec_free(&whole);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_keeps_utf8_and_spells_out_the_rest),
		cmocka_unit_test(text_is_cut_between_characters),
		cmocka_unit_test(a_length_does_not_cancel_a_letter_in_the_hash),
		cmocka_unit_test(markup_stays_text),
		cmocka_unit_test(proto_writes_each_wire_type),
		cmocka_unit_test(proto_nests_around_each_change_of_length_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
