/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the running kernel for the symbol at one address. */
#ifndef BEE_SYMBOLS_KERNEL_SYMBOL_H
#define BEE_SYMBOLS_KERNEL_SYMBOL_H

#include <beeprof/abi.h>

#include "base/util.h"

/* Fills in @symbol for its address, as BEE_IOCTL_SYMBOL does. False if it is refused. */
struct bee_symbol_finder {
	bool (*find)(const void *context, struct bee_kernel_symbol *symbol);
	const void *context;
};

struct bee_found_symbol {
	uint64_t start, size;
	const char *name, *module; /* both lie in @answer; no module means the kernel, or BPF */
	struct bee_kernel_symbol answer;
};

/* The kernel's own code lies below this address. It is 0 if @finder is zeroed or is refused. */
uint64_t bee_kernel_code_limit(const struct bee_symbol_finder *finder);
/* False if no symbol covers @address. */
bool bee_find_kernel_symbol(const struct bee_symbol_finder *finder, uint64_t address,
			    struct bee_found_symbol *out);

#endif
