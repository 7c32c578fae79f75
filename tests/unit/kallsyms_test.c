// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "symbols/kallsyms.h"
#include "symbols/kernel_symbol.h"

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

static void check(struct bee_kallsyms *kallsyms, uint64_t address, const char *expected)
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

	struct bee_kallsyms *kallsyms = bee_kallsyms_create(dir, NULL);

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

	struct bee_kallsyms *kallsyms = bee_kallsyms_create(dir, NULL);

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

	struct bee_kallsyms *kallsyms = bee_kallsyms_create(dir, NULL);

	check(kallsyms, 0, "nothing");
	check(kallsyms, 0xffffffff81000110, "nothing");
	bee_kallsyms_destroy(kallsyms);
	remove_dir(dir);
}

/* What the kernel would answer. A row with no name ends the list. */
struct known {
	uint64_t start, size;
	const char *name, *module;
};

static int nr_asked;

static bool answer(const void *rows, struct bee_kernel_symbol *symbol)
{
	const struct known *row = rows;

	nr_asked++;
	symbol->code_limit = 0xffffffff82000000;
	while (row->name && symbol->address - row->start >= row->size)
		row++;
	if (row->name)
		snprintf(symbol->text, sizeof(symbol->text), "%s+%#" PRIx64 "/%#" PRIx64 "%s",
			 row->name, (uint64_t)symbol->address - row->start, row->size,
			 row->module ?: "");
	else
		snprintf(symbol->text, sizeof(symbol->text), "%#" PRIx64,
			 (uint64_t)symbol->address);
	return true;
}

static struct bee_kallsyms *create_asking(char *dir, const struct known *rows)
{
	put(mkdtemp(dir), "kallsyms",
	    "ffffffff81000000 T _stext\nffffffff81000000 T __do_softirq\n"
	    "ffffffff81000080 T never_read\n");
	put(dir, "modules", "hive 16384 0 - Live 0xffffffffc0001000\n");
	return bee_kallsyms_create(dir, &(struct bee_symbol_finder){ answer, rows });
}

static void the_kernel_is_asked_once_for_each_function(void **state)
{
	static const struct known rows[] = {
		{ 0xffffffff81000000, 0x80, "_stext" },
		{ 0xffffffff81000080, 0x80, "idle" },
		{ 0xffffffff81000100, 0x10, "__pfx_schedule" },
		{ 0xffffffff81000110, 0xf0, "schedule" },
		{ 0xffffffff81000200, 0x10, "next" },
		{ 0xffffffff83000000, 0x100, "start_kernel" },
		{ 0xffffffffc0001000, 0x100, "hive_read", " [hive]" },
		{ 0xffffffffc0002040, 0x40, "bpf_prog_1234" },
		{ 0xffffffffc0002100, 0x40, "ftrace_trampoline", " [__builtin__ftrace]" },
		{ 0 },
	};
	char dir[] = "/tmp/kallsyms-XXXXXX";
	struct bee_kallsyms *kallsyms = create_asking(dir, rows);

	(void)state;
	for (int pass = 0; pass < 2; pass++) {
		nr_asked = 0;
		check(kallsyms, 0xffffffff81000004, "kernel+4 __do_softirq");
		check(kallsyms, 0xffffffff81000110, "kernel+110 schedule");
		check(kallsyms, 0xffffffff810001ff, "kernel+1ff schedule");
		check(kallsyms, 0xffffffff81000200, "kernel+200 next");
		check(kallsyms, 0xffffffff81000104, "kernel+104 idle");
		check(kallsyms, 0xffffffff81000080, "kernel+80 idle");
		check(kallsyms, 0xffffffffc0001090, "hive+90 hive_read");
		assert_int_equal(nr_asked, pass ? 0 : 6);
	}
	check(kallsyms, 0x10, "nothing");
	check(kallsyms, 0xffffffff83000004, "nothing");
	check(kallsyms, 0xffffffffc0002044, "nothing");
	check(kallsyms, 0xffffffffc0002104, "nothing");
	bee_kallsyms_destroy(kallsyms);
	remove_dir(dir);
}

static void an_asked_module_never_gets_its_successors_names(void **state)
{
	struct known rows[] = { { 0xffffffffc0001100, 0x100, "hive_write", " [hive]" }, { 0 } };
	char dir[] = "/tmp/kallsyms-XXXXXX";
	struct bee_kallsyms *kallsyms = create_asking(dir, rows);

	(void)state;
	check(kallsyms, 0xffffffffc0001104, "hive+104 hive_write");
	rows[0] = (struct known){ 0xffffffffc0001010, 0x1000, "melt", " [wax]" };
	check(kallsyms, 0xffffffffc0001014, "hive+14 ?");
	put(dir, "modules", "");
	assert_true(bee_kallsyms_refresh(kallsyms));
	check(kallsyms, 0xffffffffc0001104, "hive+104 hive_write");
	put(dir, "modules", "wax 8192 0 - Live 0xffffffffc0001000\n");
	put(dir, "kallsyms", KERNEL "ffffffffc0001010 t melt\t[wax]\n");
	assert_true(bee_kallsyms_refresh(kallsyms));
	check(kallsyms, 0xffffffffc0001104, "nothing");
	assert_true(bee_kallsyms_refresh(kallsyms));
	check(kallsyms, 0xffffffffc0001104, "wax+104 melt");
	bee_kallsyms_destroy(kallsyms);
	remove_dir(dir);
}

static bool refuse(const void *context, struct bee_kernel_symbol *symbol)
{
	(void)context;
	(void)symbol;
	return false;
}

static void a_refusal_has_the_list_read(void **state)
{
	char dir[] = "/tmp/kallsyms-XXXXXX";

	(void)state;
	put(mkdtemp(dir), "kallsyms", KERNEL);

	struct bee_kallsyms *kallsyms =
		bee_kallsyms_create(dir, &(struct bee_symbol_finder){ .find = refuse });

	check(kallsyms, 0xffffffff81000110, "kernel+110 schedule");
	bee_kallsyms_destroy(kallsyms);
	remove_dir(dir);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_code_is_named),
		cmocka_unit_test(another_module_at_the_same_address_is_noticed),
		cmocka_unit_test(hidden_addresses_give_no_names),
		cmocka_unit_test(the_kernel_is_asked_once_for_each_function),
		cmocka_unit_test(an_asked_module_never_gets_its_successors_names),
		cmocka_unit_test(a_refusal_has_the_list_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
