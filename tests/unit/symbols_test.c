// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "elf/fde.h"
#include "symbols/demangle.h"
#include "symbols/functions.h"

__asm__(".text\n"
	".globl __hive_sized, hive_sized_alias; .weak hive_sized\n"
	"__hive_sized: hive_sized_alias: hive_sized: sized:\n"
	"	nop; inner_label: nop; nested: nop; nop\n"
	".size __hive_sized, 4; .size hive_sized_alias, 4; .size hive_sized, 4; .size sized, 4\n"
	".size nested, 1\n"
	"	.cfi_startproc; nop; nop; .cfi_endproc\n"
	"sizeless: nop; nop\n"
	"	.cfi_startproc; nop; nop; .cfi_endproc\n");

extern const char sized[], file_start[] __asm__("__ehdr_start");

#define SIZED ((uint64_t)((uintptr_t)sized - (uintptr_t)file_start))

/* A copy of this program, which @fd can change. */
static struct bee_elf *open_copy(int *fd)
{
	const struct timespec long_ago[2] = { { 1000 }, { 1000 } };
	struct bee_buf bytes = { 0 };
	struct bee_elf *elf = NULL;
	struct bee_error err;

	*fd = memfd_create("copy", 0);
	assert_int_equal(bee_read_file(AT_FDCWD, "/proc/self/exe", 64 * BEE_MIB, &bytes), 0);
	assert_int_equal(bee_write_all(*fd, bytes.at, bytes.len), 0);
	assert_int_equal(futimens(*fd, long_ago), 0);
	assert_int_equal(bee_elf_open(dup(*fd), "copy", &err, &elf), 0);
	bee_vec_free(&bytes);
	return elf;
}

static void sizes_and_aliases_are_respected(void **state)
{
	static const struct {
		const char *symbol;
		uint64_t start;
	} places[] = { { "hive_sized", 0 }, { "hive_sized", 0 }, { "nested", 2 },
		       { "hive_sized", 0 }, { NULL, 4 },	 { NULL, 4 },
		       { "sizeless", 6 },   { "sizeless", 6 },	 { NULL, 8 },
		       { NULL, 8 } };
	int fd;
	struct bee_elf *elf = open_copy(&fd);
	struct bee_functions *functions = bee_functions_create(elf, NULL);
	uint64_t start;

	(void)state;
	for (size_t i = 0; i < BEE_ARRAY_LEN(places); i++) {
		const char *symbol = bee_functions_find(functions, SIZED + i, &start);

		assert_string_equal(symbol ?: "none", places[i].symbol ?: "none");
		assert_int_equal(start, SIZED + places[i].start);
	}
	bee_functions_destroy(functions);
	bee_elf_close(elf);
	close(fd);
}

static void check_silent_after(void (*change)(int fd))
{
	int fd;
	struct bee_elf *elf = open_copy(&fd);
	struct bee_functions *functions = bee_functions_create(elf, NULL);
	uint64_t start;
	struct bee_fde_table *table = bee_fde_table_create(elf);
	struct bee_fde fde;

	assert_int_equal(bee_fde_find(table, SIZED + 4, &fde), BEE_FDE_FOUND);
	change(fd);
	assert_null(bee_functions_find(functions, SIZED, &start));
	assert_int_equal(bee_fde_find(table, SIZED + 8, &fde), BEE_FDE_DAMAGED);
	bee_fde_table_destroy(table);
	bee_functions_destroy(functions);
	bee_elf_close(elf);
	close(fd);
}

static void cut_short(int fd)
{
	assert_int_equal(ftruncate(fd, 4096), 0);
}

static void overwrite(int fd)
{
	assert_int_equal(pwrite(fd, "x", 1, (off_t)SIZED), 1);
}

static void a_file_changed_in_place_tells_nothing(void **state)
{
	(void)state;
	check_silent_after(cut_short);
	check_silent_after(overwrite);
}

static void names_are_shortened(void **state)
{
	static const char *const names[][2] = {
		{ "_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back" },
		{ "_Z3maxIiET_S0_S0_", "max" },
		{ "_Znwm@plt", "operator new@plt" },
		{ "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc", "std::operator<<" },
		{ "_ZN3BoxIiEltERKS0_", "Box::operator<" },
		{ "_ZN3BoxIiEptEv", "Box::operator->" },
		{ "_ZN3BoxIiEclIdEEvT_", "Box::operator()" },
		{ "_ZN12_GLOBAL__N_14nameB5cxx11Ev.cold", "(anonymous namespace)::name" },
		{ "_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN39_$LT$Vec$LT$T$GT$$u20$as$u20$a..Dro$GT$4drop17h0123456789abcdefE",
		  "<Vec as a::Dro>::drop" },
		{ "_RINvCs1234_4hive4sortlEB2_", "hive::sort" },
	};

	(void)state;
	for (size_t i = 0; i < BEE_ARRAY_LEN(names); i++) {
		char *name = bee_demangle_short(names[i][0]);

		assert_string_equal(name ?: names[i][0], names[i][1]);
		free(name);
	}
}

static void only_mangled_names_are_demangled(void **state)
{
	char *name = bee_demangle("_Z3maxIiET_S0_S0_");

	(void)state;
	assert_string_equal(name, "int max<int>(int, int)");
	free(name);
	assert_null(bee_demangle("f"));
	assert_null(bee_demangle_short("_start"));
	assert_null(bee_demangle_short("_ZN3Box"));
}

static void a_name_that_doubles_again_and_again_stays_mangled(void **state)
{
	struct bee_buf symbol = { 0 };

	(void)state;
	bee_buf_add_text(&symbol, "_Z1f1a1pIS_S_E");
	for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *id; id++)
		bee_buf_add(&symbol,
			    (char[]){ 'S', '0', '_', 'I', 'S', *id, '_', 'S', *id, '_', 'E' }, 11);
	assert_null(bee_demangle(bee_buf_text(&symbol)));
	symbol.len = 14 + 3 * 11;

	char *name = bee_demangle(bee_buf_text(&symbol));

	assert_non_null(name);
	free(name);
	bee_vec_free(&symbol);
}

static void read_all_over(struct bee_elf *elf, const struct bee_buf *whole)
{
	uint8_t bytes[3000];

	for (size_t at = 0; at + sizeof(bytes) <= whole->len; at += sizeof(bytes)) {
		assert_true(bee_elf_read(elf, at, bytes, sizeof(bytes)));
		assert_memory_equal(bytes, whole->at + at, sizeof(bytes));
	}
}

/* With 128 KiB at hand, unwinding read the same blocks of a busy program again and again. */
static void a_file_in_steady_use_is_kept_within_its_limit(void **state)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	struct bee_buf whole = { 0 };
	struct bee_elf *elf;

	(void)state;
	assert_int_equal(bee_read_file(AT_FDCWD, "/proc/self/exe", SIZE_MAX / 2, &whole), 0);
	assert_true(whole.len > 256 * BEE_KIB);
	assert_int_equal(bee_elf_open(fd, "self", &(struct bee_error){ 0 }, &elf), 0);
	read_all_over(elf, &whole);
	assert_int_equal(bee_elf_cached_bytes(elf), 128 * BEE_KIB);
	bee_elf_limit_cache(elf, BEE_MIB);
	read_all_over(elf, &whole);
	assert_in_range(bee_elf_cached_bytes(elf), 256 * BEE_KIB, BEE_MIB);
	bee_elf_limit_cache(elf, 0);
	read_all_over(elf, &whole);
	assert_int_equal(bee_elf_cached_bytes(elf), 128 * BEE_KIB);
	bee_elf_close(elf);
	bee_vec_free(&whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_and_aliases_are_respected),
		cmocka_unit_test(a_file_changed_in_place_tells_nothing),
		cmocka_unit_test(a_file_in_steady_use_is_kept_within_its_limit),
		cmocka_unit_test(names_are_shortened),
		cmocka_unit_test(a_name_that_doubles_again_and_again_stays_mangled),
		cmocka_unit_test(only_mangled_names_are_demangled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
