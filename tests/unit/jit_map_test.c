// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "symbols/jit_map.h"

static void add_name(void *names, size_t index, const struct bee_place *place)
{
	bee_buf_add_text(names, index ? "|" : "");
	bee_buf_add_text(names, place->nr_functions ? place->functions->symbol : "?");
}

static void check(const char *map, const char *expected)
{
	static const uint64_t addresses[] = { 0x1000, 0x100f, 0x1010, 0x2000 };
	struct bee_buf names = { 0 };
	int fd = memfd_create("map", 0);

	assert_int_equal(bee_write_all(fd, map, strlen(map)), 0);

	char *path = bee_format("/proc/self/fd/%d", fd);
	bee_handle handle = bee_held_open(&(struct bee_file_path){ .text = path },
					  &(struct bee_held_facts){ 0 });

	bee_jit_map_name_all(handle, "map",
			     &(struct bee_place_query){ addresses, BEE_ARRAY_LEN(addresses),
							add_name, &names });
	bee_held_close(handle);
	free(path);
	assert_string_equal(bee_buf_text(&names), expected);
	bee_vec_free(&names);
	close(fd);
}

static void each_runtimes_spelling_is_read(void **state)
{
	(void)state;
	check("2000 8 JS:*f /a b.js:1:2\n1000 10 py::g:x.py\n",
	      "py::g:x.py|py::g:x.py|?|JS:*f /a b.js:1:2");
	check("0x0000000000001010 0x0000000000000001 void A.b(int)\n", "?|?|void A.b(int)|?");
	check("\xef\xbb\xbf"
	      "1000 1 a \r\n\r\n 2000\t1\tb",
	      "a|?|?|b");
}

static void reused_addresses_get_no_name(void **state)
{
	(void)state;
	check("1000 20 old\n1008 8 new\n2000 1 same\n2000 1 same\n", "old|?|old|same");
}

static void a_bad_line_costs_only_itself(void **state)
{
	char *map =
		bee_format("junk\n1000 ffffffffffffffff all\n-1 2 x\n1010 4\n9 1 %0*d 1000 1 x\n"
			   "2000 1 good\n",
			   200000, 0);

	(void)state;
	check(map, "?|?|?|good");
	check("", "?|?|?|?");
	free(map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_runtimes_spelling_is_read),
		cmocka_unit_test(reused_addresses_get_no_name),
		cmocka_unit_test(a_bad_line_costs_only_itself),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
