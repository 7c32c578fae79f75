/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Notes what decoders are told, up to their first few stacks, as the input of a fuzz target. The
 * linker sends their calls here: see mk/fuzz.mk.
 */
#ifndef BEE_TESTS_RUNTIME_SEED_H
#define BEE_TESTS_RUNTIME_SEED_H

#include <err.h>
#include <stdio.h>

#include "../fuzz/runtime_input.h"
#include "base/map.h"
#include "runtimes/runtimes.h"

#define SEED_STACKS 4

#define WRAP(result, name, ...)            \
	result __real_##name(__VA_ARGS__); \
	result __wrap_##name(__VA_ARGS__); \
	result __wrap_##name(__VA_ARGS__)

static struct {
	bool is_wanted;
	size_t nr_stacks;
	struct bee_buf facts, stacks, registers;
	struct bee_map words; /* by address; those that are 0 are left out */
	struct bee_map pages; /* a set: those where a 0 was read */
	uint64_t last_image;
} seed;

static bool is_noting(void)
{
	return seed.is_wanted && seed.nr_stacks < SEED_STACKS;
}

static void add_part(struct bee_buf *out, enum fuzz_part kind, const void *head, size_t head_size,
		     const void *rest, size_t rest_size)
{
	size_t size = head_size + rest_size;

	if (size > UINT16_MAX)
		return;
	bee_buf_add(out, (uint8_t[]){ (uint8_t)kind, (uint8_t)size, (uint8_t)(size >> 8) }, 3);
	bee_buf_add(out, head, head_size);
	bee_buf_add(out, rest, rest_size);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
bool __real_bee_peek(struct bee_target *target, uint64_t address, void *bytes, size_t size);

static void note_memory(struct bee_target *target, uint64_t address, size_t size)
{
	for (uint64_t at = address & ~7ULL, word; is_noting() && at < address + size; at += 8)
		if (__real_bee_peek(target, at, &word, sizeof(word)))
			bee_map_put(word ? &seed.words : &seed.pages, word ? at : at & ~4095ULL,
				    word ?: 1);
}

#define WRAP_PEEK(result, name, size, parameters, arguments) \
	WRAP(result, name, BEE_UNWRAP parameters)            \
	{                                                    \
		result got = __real_##name arguments;        \
		note_memory(target, address, size);          \
		return got;                                  \
	}
#define BEE_UNWRAP(...) struct bee_target *target, uint64_t address, ##__VA_ARGS__

WRAP_PEEK(bool, bee_peek, size, (void *to, size_t size), (target, address, to, size))
WRAP_PEEK(bool, bee_peek_anew, size, (void *to, size_t size), (target, address, to, size))
WRAP_PEEK(uint64_t, bee_peek_number, size, (size_t size), (target, address, size))
WRAP_PEEK(uint64_t, bee_peek_word, 8, (), (target, address))
WRAP_PEEK(uint64_t, bee_peek_prefetched, 8, (), (target, address))
WRAP_PEEK(bool, bee_peek_bytes, out->len, (size_t size, struct bee_buf *out),
	  (target, address, size, out))
WRAP_PEEK(bool, bee_peek_text, out->len, (size_t size, struct bee_buf *out),
	  (target, address, size, out))

WRAP(bool, bee_elf_export, struct bee_elf *elf, const char *name, struct bee_exported *out)
{
	bool is_found = __real_bee_elf_export(elf, name, out);

	if (is_found && is_noting() && seed.last_image == (uintptr_t)elf)
		add_part(&seed.facts, FUZZ_EXPORT,
			 &(struct fuzz_export){ out->address, out->size, out->is_thread_local },
			 sizeof(struct fuzz_export), name, strlen(name));
	return is_found;
}

static void note_image(const struct bee_image *image)
{
	if (is_noting() && seed.last_image != (uintptr_t)image->elf)
		add_part(&seed.facts, FUZZ_IMAGE,
			 &(struct fuzz_image){ image->bias, image->start, image->end,
					       image->arch->abi },
			 sizeof(struct fuzz_image), image->path, strlen(image->path));
	seed.last_image = (uintptr_t)image->elf;
}

WRAP(bool, bee_image_export, struct bee_target *target, const struct bee_image *image,
     const char *name, struct bee_exported *out)
{
	note_image(image);
	return __real_bee_image_export(target, image, name, out);
}

WRAP(uint64_t, bee_image_address, struct bee_target *target, const struct bee_image *image,
     const char *name)
{
	note_image(image);
	return __real_bee_image_address(target, image, name);
}

WRAP(uint64_t, bee_thread_pointer, struct bee_target *target, uint32_t tid)
{
	uint64_t pointer = __real_bee_thread_pointer(target, tid);

	if (is_noting() && tid == bee_target_pid(target))
		add_part(&seed.facts, FUZZ_THREAD_POINTER, &pointer, sizeof(pointer), NULL, 0);
	return pointer;
}

WRAP(bool, bee_stack_word, struct bee_runtime_stack *stack, uint64_t address, uint64_t *out)
{
	bool is_there = __real_bee_stack_word(stack, address, out);

	if (is_there && is_noting() && *out)
		bee_map_put(&seed.words, address, *out);
	return is_there;
}

WRAP(bool, bee_stack_register, struct bee_runtime_stack *stack, size_t native, unsigned int number,
     uint64_t *out)
{
	bool is_there = __real_bee_stack_register(stack, native, number, out);

	if (is_there && is_noting())
		add_part(&seed.registers, FUZZ_REGISTER,
			 &(struct fuzz_register){ (uint32_t)native, number, *out },
			 sizeof(struct fuzz_register), NULL, 0);
	return is_there;
}

WRAP(const struct bee_splice *, bee_target_splice, struct bee_target *target,
     const struct bee_splice_input *input)
{
	const struct bee_splice *splice = __real_bee_target_splice(target, input);
	const struct bee_unwound *native = input->native;

	/* A decoder may have found its root in the registers of a stack that got no frames. */
	if (!is_noting() ||
	    (!bee_splice_has_frames(splice) && (!seed.registers.len || seed.stacks.len))) {
		seed.registers.len = 0;
		return splice;
	}
	bee_buf_add(&seed.stacks, seed.registers.at, seed.registers.len);
	seed.registers.len = 0;
	for (size_t i = 0; i < native->nr_frames; i++)
		add_part(&seed.stacks, FUZZ_FRAME, &native->frames[i].address, sizeof(uint64_t),
			 (uint64_t[]){ native->frames[i].sp, native->frames[i].runtime_frame },
			 2 * sizeof(uint64_t));
	add_part(&seed.stacks, FUZZ_STACK,
		 &(struct fuzz_stack){ input->tid - bee_target_pid(target), native->stop },
		 sizeof(struct fuzz_stack), input->words.at, input->words.size);
	seed.nr_stacks += bee_splice_has_frames(splice);
	return splice;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void write_seed(const char *path)
{
	FILE *file = fopen(path, "we");
	struct bee_buf run = { 0 };

	bee_map_for_each(entry, &seed.pages)
		add_part(&seed.facts, FUZZ_MEMORY, &entry->key, sizeof(entry->key), "", 1);
	bee_map_for_each(entry, &seed.words) {
		if (bee_map_get(&seed.words, entry->key - 8))
			continue;
		run.len = 0;
		for (uint64_t word; (word = bee_map_get(&seed.words, entry->key + run.len));)
			bee_buf_add(&run, &word, sizeof(word));
		add_part(&seed.facts, FUZZ_MEMORY, &entry->key, sizeof(entry->key), run.at,
			 run.len);
	}
	bee_buf_add(&seed.facts, seed.stacks.at, seed.stacks.len);
	if (!file || fwrite(seed.facts.at, seed.facts.len, 1, file) != 1 || fclose(file) != 0)
		err(1, "%s", path);
	bee_vec_free(&run);
}

#endif
