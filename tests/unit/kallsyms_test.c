// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/io.h"
#include "symbols/kallsyms.h"

#define KERNEL                                    \
	"0000000000000000 A fixed_percpu_data\n"  \
	"ffffffff81000000 T startup_64\n"         \
	"ffffffff81000000 T _text\n"              \
	"ffffffff81000100 T __pfx_schedule\n"     \
	"ffffffff81000110 T schedule\n"           \
	"ffffffff81000110 T __sched_text_start\n" \
	"ffffffff81000200 W weak_one\n"           \
	"ffffffff81003000 T _etext\n"             \
	"ffffffff82000000 D some_data\n"          \
	"ffffffff83000000 T start_kernel\n"
#define MODULES                                   \
	"ffffffffc0001100 t hive_write\t[hive]\n" \
	"ffffffffc0003000 d hive_data\t[hive]\n"  \
	"ffffffffc0001000 t hive_read\t[hive]\n"  \
	"ffffffffc0001080 t $x\t[hive]\n"         \
	"ffffffffc0009000 t hive_init\t[hive]\n"  \
	"ffffffffc0002040 t bpf_prog_1234\t[bpf]\n"

static void put(const char *dir, const char *name, const char *text)
{
	char *path = bee_format("%s/%s", dir, name);

	if (text) {
		int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

		assert_int_equal(bee_write_all(fd, text, strlen(text)), 0);
		close(fd);
	} else {
		unlink(path);
	}
	free(path);
}

static void remove_dir(const char *dir)
{
	put(dir, "kallsyms", NULL);
	put(dir, "modules", NULL);
	assert_int_equal(rmdir(dir), 0);
}

static void check(const struct bee_kallsyms *kallsyms, uint64_t address, const char *expected)
{
	struct bee_kernel_place place;
	char *found = bee_kallsyms_find(kallsyms, address, &place) ?
			      bee_format("%s+%" PRIx64 " %s", place.module ?: "kernel",
					 place.offset, place.function ?: "?") :
			      bee_strdup("nothing");

	assert_string_equal(found, expected);
	free(found);
}

static void only_code_is_named(void **state)
{
	char dir[] = "/tmp/kallsyms-XXXXXX";

	(void)state;
	put(mkdtemp(dir), "kallsyms", KERNEL MODULES);
	put(dir, "modules", "hive 16384 0 - Live 0xffffffffc0001000 (OE)\n");

	struct bee_kallsyms *kallsyms = bee_kallsyms_create(dir);

	check(kallsyms, 0xffffffff81000004, "kernel+4 startup_64");
	check(kallsyms, 0xffffffff81000110, "kernel+110 schedule");
	check(kallsyms, 0xffffffff81002fff, "kernel+2fff weak_one");
	check(kallsyms, 0xffffffffc0001090, "hive+90 hive_read");
	check(kallsyms, 0xffffffffc0001fff, "hive+fff hive_write");
	check(kallsyms, 0x10, "nothing");
	check(kallsyms, 0xffffffff81003000, "nothing");
	check(kallsyms, 0xffffffff83000004, "nothing");
	check(kallsyms, 0xffffffffc0002044, "nothing");
	check(kallsyms, 0xffffffffc0009004, "nothing");
	bee_kallsyms_destroy(kallsyms);
	remove_dir(dir);
}

static void another_module_at_the_same_address_is_noticed(void **state)
{
	char dir[] = "/tmp/kallsyms-XXXXXX";

	(void)state;
	put(mkdtemp(dir), "kallsyms", KERNEL MODULES);
	put(dir, "modules", "hive 16384 0 - Live 0xffffffffc0001000\n");

	struct bee_kallsyms *kallsyms = bee_kallsyms_create(dir);

	put(dir, "modules", "hive 16384 7 comb, Live 0xffffffffc0001000\n");
	assert_false(bee_kallsyms_refresh(kallsyms));
	put(dir, "modules", "wax 16384 0 - Live 0xffffffffc0001000\n");
	put(dir, "kallsyms", KERNEL "ffffffffc0001010 t melt\t[wax]\n");
	assert_true(bee_kallsyms_refresh(kallsyms));
	/* Samples of the old module that were still in the rings got the new one's names. */
	check(kallsyms, 0xffffffffc0001104, "nothing");
	assert_false(bee_kallsyms_refresh(kallsyms));
	assert_true(bee_kallsyms_refresh(kallsyms));
	check(kallsyms, 0xffffffffc0001104, "wax+104 melt");
	check(kallsyms, 0xffffffffc0001004, "wax+4 ?");
	put(dir, "modules", "");
	assert_true(bee_kallsyms_refresh(kallsyms));
	check(kallsyms, 0xffffffffc0001104, "wax+104 melt");
	check(kallsyms, 0xffffffff81000110, "kernel+110 schedule");
	bee_kallsyms_destroy(kallsyms);
	remove_dir(dir);
}

static void hidden_addresses_give_no_names(void **state)
{
	char dir[] = "/tmp/kallsyms-XXXXXX";

	(void)state;
	put(mkdtemp(dir), "kallsyms",
	    "0000000000000000 T _text\n0000000000000000 T schedule\n"
	    "0000000000000000 t melt\t[wax]\n");
	put(dir, "modules", "wax 16384 0 - Live 0x0000000000000000\n");

	struct bee_kallsyms *kallsyms = bee_kallsyms_create(dir);

	check(kallsyms, 0, "nothing");
	check(kallsyms, 0xffffffff81000110, "nothing");
	bee_kallsyms_destroy(kallsyms);
	remove_dir(dir);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_code_is_named),
		cmocka_unit_test(another_module_at_the_same_address_is_noticed),
		cmocka_unit_test(hidden_addresses_give_no_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
