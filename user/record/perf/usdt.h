/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The places in an ELF file that can be probed: its USDT probes and its functions. */
#ifndef BEE_RECORD_PERF_USDT_H
#define BEE_RECORD_PERF_USDT_H

#include "base/intern.h"
#include "elf/file.h"

struct bee_probe_site {
	const char *provider; /* NULL for a function */
	const char *name;
	const char *arguments; /* as the assembler spelt them: "8@%rdi -4@12(%rsp)" */
	uint64_t offset, semaphore_offset; /* in the file; the second may be 0 */
};

/* A zeroed one is empty. */
struct bee_probe_sites {
	BEE_VEC(struct bee_probe_site) all; /* USDT probes first, then by name; none twice */
	struct bee_intern texts;
};

void bee_probe_sites_read(struct bee_elf *elf, struct bee_probe_sites *out);
void bee_probe_sites_free(struct bee_probe_sites *sites);

/*
 * Spells argument @number, from 1, as tracefs does: "+12(%sp):u32". NULL if there is no such
 * argument, or tracefs cannot fetch it. The caller frees it.
 */
char *bee_usdt_argument(const char *arguments, unsigned int number);

/*
 * The same for an argument that points to a string: the pointer as a u64, and then more fields with
 * the first BEE_REQUEST_NAME_BYTES that it points to.
 */
char *bee_usdt_string(const char *arguments, unsigned int number);

#endif
