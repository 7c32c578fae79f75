// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * check_inference FILE < INSTRUCTIONS
 *
 * Holds the rules that are inferred from instructions against the compiler's own CFI. Each line of
 * input is "ADDRESS IS_THUMB". Prints "same", "other" or "none", and the address, for each that CFI
 * covers. The file's code addresses must equal its offsets.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "unwind/cfi.h"
#include "unwind/follow.h"

static const struct bee_step *return_step(const struct bee_rule_draft *draft)
{
	for (size_t i = 0; i < draft->rule.nr_steps; i++)
		if (draft->steps[i].reg == draft->rule.return_reg)
			return &draft->steps[i];
	return NULL;
}

/* NULL where the two count from different registers, and so cannot be compared. */
static const char *compare(const struct bee_rule_draft *truth, const struct bee_rule_draft *guess)
{
	const struct bee_step *true_return = return_step(truth), *guessed = return_step(guess);

	if (truth->rule.cfa.kind != BEE_STEP_IS_REG || truth->rule.cfa.base != guess->rule.cfa.base)
		return NULL;
	/* Just after it is saved or restored, the return address is in two places. */
	return truth->rule.cfa.offset == guess->rule.cfa.offset &&
			       (!true_return || !guessed ||
				true_return->offset == guessed->offset) ?
		       "same" :
		       "other";
}

int main(int argc, char **argv)
{
	struct bee_code_reader code = { 0 };
	struct bee_error error;
	char line[64], *rest;

	if (argc != 2 || bee_elf_open(open(argv[1], O_RDONLY), argv[1], &error, &code.elf) != 0)
		errx(2, "usage: check_inference FILE < INSTRUCTIONS");

	const struct bee_arch *arch = bee_arch_of_file(code.elf);
	struct bee_fde_table *eh_frame = bee_fde_table_create(code.elf);
	struct bee_fde_table *debug_frame = bee_fde_table_create_debug(code.elf);

	while (fgets(line, sizeof(line), stdin)) {
		struct bee_site site = { strtoull(line, &rest, 16) };
		struct bee_rule_draft truth = { 0 }, guess = { 0 };
		const char *verdict = "none";
		struct bee_fde fde;

		site.is_thumb = strtol(rest, NULL, 10);
		if ((bee_fde_find(eh_frame, site.offset, &fde) != BEE_FDE_FOUND &&
		     bee_fde_find(debug_frame, site.offset, &fde) != BEE_FDE_FOUND) ||
		    !bee_cfi_rule(arch, &fde, site.offset, &truth))
			continue;
		if (bee_rule_from_epilogue(arch, &code, site, &guess) ||
		    bee_rule_from_prologue(arch, &code, site, &guess))
			verdict = compare(&truth, &guess);
		if (verdict)
			printf("%s %" PRIx64 "\n", verdict, site.offset);
	}
	bee_fde_table_destroy(eh_frame);
	bee_fde_table_destroy(debug_frame);
	bee_elf_close(code.elf);
	return 0;
}
