/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The input of a runtime's fuzz target: a made-up process, and stacks of it. It is a series of parts,
 * each a byte of this kind, two bytes of size, and its content. trace_runtime -s writes real ones.
 */
#ifndef BEE_FUZZ_RUNTIME_INPUT_H
#define BEE_FUZZ_RUNTIME_INPUT_H

#include <stdint.h>

enum fuzz_part {
	FUZZ_IMAGE, /* a struct fuzz_image, and its path */
	FUZZ_EXPORT, /* of the image before it: a struct fuzz_export, and its name */
	FUZZ_MEMORY, /* an address, and the bytes there. The rest of their pages is zeros. */
	FUZZ_THREAD_POINTER,
	FUZZ_FRAME, /* of the next stack, from the innermost: its address, sp and runtime_frame */
	FUZZ_REGISTER, /* of the next stack: a struct fuzz_register */
	FUZZ_STACK, /* a struct fuzz_stack, and the results of its walks */
	FUZZ_NR_PARTS
};

struct fuzz_image {
	uint64_t bias, start, end, abi;
};

struct fuzz_export {
	uint64_t address, size, is_thread_local;
};

struct fuzz_register {
	uint32_t native, number;
	uint64_t value;
};

struct fuzz_stack {
	uint32_t thread; /* 0 is the process's first */
	uint32_t stop;
};

#endif
