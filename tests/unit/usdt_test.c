// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "record/perf/usdt.h"

static void check(const char *arguments, unsigned int number, const char *expected)
{
	char *spelt = bee_usdt_argument(arguments, number);

	assert_string_equal(spelt ? spelt : "none", expected);
	free(spelt);
}

static void x86_arguments_are_spelt_for_tracefs(void **state)
{
	(void)state;
	check("8@%rdi -4@%eax", 1, "%di:u64");
	check("8@%rdi -4@%eax", 2, "%ax:u32");
	check("4@%r12d 1@%sil 2@%dx 8@%r8", 1, "%r12:u32");
	check("4@%r12d 1@%sil 2@%dx 8@%r8", 2, "%si:u8");
	check("4@%r12d 1@%sil 2@%dx 8@%r8", 3, "%dx:u16");
	check("4@%r12d 1@%sil 2@%dx 8@%r8", 4, "%r8:u64");
	check("-4@-20(%rbp) 8@(%rax)", 1, "-20(%bp):u32");
	check("-4@-20(%rbp) 8@(%rax)", 2, "+0(%ax):u64");
	check("-4@$5 8@%rdi", 1, "\\5:u32");
}

static void arm_arguments_are_spelt_for_tracefs(void **state)
{
	(void)state;
	check("8@[sp, 24] -4@w1 8@[x19] -4@7", 1, "+24(%sp):u64");
	check("8@[sp, 24] -4@w1 8@[x19] -4@7", 2, "%x1:u32");
	check("8@[sp, 24] -4@w1 8@[x19] -4@7", 3, "+0(%x19):u64");
	check("8@[sp, 24] -4@w1 8@[x19] -4@7", 4, "\\7:u32");
	check("4@[fp, #-8] 4@r3", 1, "-8(%fp):u32");
	check("4@[fp, #-8] 4@r3", 2, "%r3:u32");
}

static void what_tracefs_cannot_fetch_is_refused(void **state)
{
	(void)state;
	check("", 1, "none");
	check("8@%rdi", 2, "none");
	check("8@", 1, "none");
	check("8@(%rax,%rbx,8)", 1, "none");
	check("8@counter(%rip)", 1, "none");
	check("8@%xmm0", 1, "none");
	check("1@%ah", 1, "none");
	check("8@[x0, x1]", 1, "none");
	check("16@%rdi", 1, "none");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_arguments_are_spelt_for_tracefs),
		cmocka_unit_test(arm_arguments_are_spelt_for_tracefs),
		cmocka_unit_test(what_tracefs_cannot_fetch_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
