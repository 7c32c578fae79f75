// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * symbolize FILE < ADDRESSES
 *
 * Names hexadecimal addresses, in rising order. Prints a line for each: the address, and then for
 * each function, outermost first, a tab and "symbol source:line".
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/vec.h"
#include "symbols/symbolizer.h"

static void print_place(void *addresses, size_t index, const struct bee_place *place)
{
	printf("%" PRIx64, ((const uint64_t *)addresses)[index]);
	for (size_t i = 0; i < place->nr_functions; i++)
		printf("\t%s %s:%" PRIu32, place->functions[i].symbol, place->functions[i].source,
		       place->functions[i].line);
	putchar('\n');
}

static int compare(const void *a, const void *b)
{
	return BEE_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int main(int argc, char **argv)
{
	BEE_VEC(uint64_t) addresses = { 0 }, offsets = { 0 };
	struct bee_error error;
	struct bee_elf *elf;
	char line[64];

	if (argc != 2)
		errx(2, "usage: symbolize FILE < ADDRESSES");
	if (bee_elf_open(open(argv[1], O_RDONLY), argv[1], &error, &elf) != 0)
		errx(1, "%s", error.text);
	while (fgets(line, sizeof(line), stdin))
		bee_vec_push(&addresses, strtoull(line, NULL, 16));
	bee_vec_sort(&addresses, compare);
	bee_vec_for_each(address, &addresses) {
		struct bee_extent extent = { 0 };

		bee_elf_extent_from(elf, *address, &extent);
		bee_vec_push(&offsets, extent.offset);
	}
	bee_symbolize_all(elf, &(struct bee_symbol_options){ 0 },
			  &(struct bee_place_query){ offsets.at, offsets.len, print_place,
						     addresses.at });
	bee_elf_close(elf);
	free(addresses.at);
	free(offsets.at);
	return 0;
}
