// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: compare_kallsyms STRIDE
 *
 * Names the first and the last byte of every STRIDEth function of the kernel and its modules, from
 * /proc/kallsyms and through the module. Prints where they differ, and then how many agreed.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "record/module/device.h"
#include "symbols/kallsyms.h"
#include "symbols/kernel_symbol.h"

static size_t nr_asked, nr_in_kernel, nr_in_modules;

static bool count_and_ask(const void *device, struct bee_kernel_symbol *symbol)
{
	nr_asked++;
	return bee_device_symbol(device, symbol);
}

/* Padding never runs. Where a section starts with some, the list has only the linker's mark. */
static bool is_marked_padding(const struct bee_device *device, uint64_t address, const char *name)
{
	struct bee_kernel_symbol symbol = { .size = sizeof(symbol), .address = address };

	return strstr(name, "_text_") && bee_device_symbol(device, &symbol) &&
	       strncmp(symbol.text, "__pfx_", 6) == 0;
}

static void compare(const struct bee_device *device, struct bee_kallsyms *listed,
		    struct bee_kallsyms *asked, uint64_t address)
{
	struct bee_kernel_place want, got = { 0 };

	if (!bee_kallsyms_find(listed, address, &want) || !want.function ||
	    is_marked_padding(device, address, want.function))
		return;
	if (bee_kallsyms_find(asked, address, &got) && got.function &&
	    strcmp(got.function, want.function) == 0 && got.offset == want.offset &&
	    strcmp(got.module ?: "", want.module ?: "") == 0)
		++*(want.module ? &nr_in_modules : &nr_in_kernel);
	else
		printf("%" PRIx64 " is %s [%s], not %s [%s]\n", address, want.function,
		       want.module ?: "", got.function ?: "?", got.module ?: "");
}

int main(int argc, char **argv)
{
	struct bee_device device;
	struct bee_error error;
	FILE *file = fopen("/proc/kallsyms", "re");
	unsigned long stride = argc == 2 ? strtoul(argv[1], NULL, 10) : 0, count = 0;
	char line[1024], *type;

	if (!stride || !file)
		errx(2, "usage: compare_kallsyms STRIDE");
	if (bee_device_open(&device, &error) < 0)
		errx(1, "%s", error.text);

	struct bee_kallsyms *listed = bee_kallsyms_create("/proc", NULL);
	struct bee_kallsyms *asked = bee_kallsyms_create(
		"/proc", &(struct bee_symbol_finder){ .find = count_and_ask, .context = &device });

	while (fgets(line, sizeof(line), file)) {
		uint64_t address = strtoull(line, &type, 16);

		if (strchr("tTwW", type[1]) && count++ % stride == 0) {
			compare(&device, listed, asked, address);
			compare(&device, listed, asked, address - 1);
		}
	}
	printf("kernel %zu modules %zu asked %zu\n", nr_in_kernel, nr_in_modules, nr_asked);
	return 0;
}
