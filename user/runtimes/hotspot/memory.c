// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a JVM's numbers and texts, and notes whether any read has failed. */
#include "runtimes/hotspot/memory.h"

#define PAGE_BYTES 4096
#define UNSIGNED5_MAX_BYTES 5
#define UNSIGNED5_FIRST_HIGH_BYTE 192
#define UNSIGNED5_BITS_PER_BYTE 6

bool bee_jvm_read(struct bee_jvm_memory *memory, uint64_t address, void *bytes, size_t size)
{
	if (bee_peek(memory->target, address, bytes, size))
		return true;
	memset(bytes, 0, size);
	memory->has_failed = true;
	return false;
}

uint64_t bee_jvm_number(struct bee_jvm_memory *memory, uint64_t address, size_t size)
{
	uint8_t bytes[sizeof(uint64_t)] = { 0 };
	struct bee_cursor cur = bee_cursor(bytes, size);

	bee_jvm_read(memory, address, bytes, size);
	return bee_take_le(&cur, size);
}

void bee_jvm_text(struct bee_jvm_memory *memory, uint64_t address, char *out, size_t size)
{
	/* The next page need not be there. */
	size_t first = BEE_MIN(size, PAGE_BYTES - (size_t)(address % PAGE_BYTES));

	bee_jvm_read(memory, address, out, first);
	if (!memchr(out, 0, first))
		bee_jvm_read(memory, address + first, out + first, size - first);
	out[size - 1] = 0;
}

uint32_t bee_jvm_take_unsigned5(struct bee_cursor *cur, unsigned int version)
{
	uint32_t lowest_byte = version >= 20, sum = 0;

	for (unsigned int i = 0; i < UNSIGNED5_MAX_BYTES; i++) {
		uint32_t byte = (uint32_t)bee_take_le(cur, 1);

		sum += (byte - lowest_byte) << i * UNSIGNED5_BITS_PER_BYTE;
		if (byte < UNSIGNED5_FIRST_HIGH_BYTE)
			break;
	}
	return sum;
}
