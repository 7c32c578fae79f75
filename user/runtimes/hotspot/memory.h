/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a JVM's memory so that one check can cover many reads. */
#ifndef BEE_RUNTIMES_HOTSPOT_MEMORY_H
#define BEE_RUNTIMES_HOTSPOT_MEMORY_H

#include "base/cursor.h"
#include "runtimes/runtime.h"

struct bee_jvm_memory {
	struct bee_target *target;
	bool has_failed; /* some read has, since the caller cleared this */
};

/* What cannot be read comes as zeros. */
bool bee_jvm_read(struct bee_jvm_memory *memory, uint64_t address, void *bytes, size_t size);
uint64_t bee_jvm_number(struct bee_jvm_memory *memory, uint64_t address, size_t size);
/* A C string, cut to fit. */
void bee_jvm_text(struct bee_jvm_memory *memory, uint64_t address, char *out, size_t size);

static inline uint64_t bee_jvm_word(struct bee_jvm_memory *memory, uint64_t address)
{
	return bee_jvm_number(memory, address, sizeof(uint64_t));
}

/* A number in HotSpot's UNSIGNED5 coding. From Java 20 on, that has no zero bytes. */
uint32_t bee_jvm_take_unsigned5(struct bee_cursor *cur, unsigned int version);

#endif
