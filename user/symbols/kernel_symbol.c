// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes apart the kernel's text for an address: "name+0xOFFSET/0xSIZE [module]". */
#include "symbols/kernel_symbol.h"

#include <stdlib.h>
#include <string.h>

static bool ask(const struct bee_symbol_finder *finder, uint64_t address,
		struct bee_kernel_symbol *answer)
{
	*answer = (struct bee_kernel_symbol){ .size = sizeof(*answer), .address = address };
	return finder->find && finder->find(finder->context, answer);
}

uint64_t bee_kernel_code_limit(const struct bee_symbol_finder *finder)
{
	struct bee_kernel_symbol answer;

	return ask(finder, 0, &answer) ? answer.code_limit : 0;
}

bool bee_find_kernel_symbol(const struct bee_symbol_finder *finder, uint64_t address,
			    struct bee_found_symbol *out)
{
	char *at;

	if (!ask(finder, address, &out->answer) || !(at = strchr(out->answer.text, '+')))
		return false;
	*at = 0;
	out->name = out->answer.text;
	out->start = address - strtoull(at + 1, &at, 16);
	out->size = *at == '/' ? strtoull(at + 1, &at, 16) : 0;
	out->module = NULL;
	if (at[0] == ' ' && at[1] == '[') {
		at[strcspn(at, "]")] = 0;
		out->module = at + 2;
	}
	return address - out->start < out->size;
}
