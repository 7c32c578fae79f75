/* SPDX-License-Identifier: MIT */
/*
 * What the parts of the heap sampler's unwinder share. It runs inside malloc(), where the program
 * may hold any lock. So it takes none, and reads the program only through bee_peek().
 */
#ifndef BEE_SCOPE_WALK_H
#define BEE_SCOPE_WALK_H

#include <limits.h>

#include "base/cursor.h"
#include "scope/library.h"

#define BEE_PAGE_BYTES 4096 /* no page is smaller */
#define BEE_HEAP_NUMBERS 4 /* in a sample, before its frames */
#define BEE_MAX_HEAP_FRAMES 500
#define BEE_WALKER_SEGMENTS 64
#define BEE_WALKER_RULES 2048

/* The registers from which compilers find a frame. BASE is a second frame pointer. */
enum bee_reg {
	BEE_REG_SP,
	BEE_REG_PC,
	BEE_REG_LINK,
	BEE_REG_FRAME,
	BEE_REG_BASE,
	BEE_NR_REGS,
	BEE_REG_CFA = BEE_NR_REGS, /* the stack pointer before the call */
	BEE_REG_OTHER,
};

enum bee_recovery_kind { BEE_IS_SAME, BEE_IS_LOST, BEE_IS_SUM, BEE_IS_AT_SUM };

/* Where a caller's register is. The sum is that of the callee's register @base and @offset. */
struct bee_recovery {
	int32_t offset;
	uint8_t kind, base;
};

/* How to get from a frame to its caller's. A pc that stays the same is in the link register. */
struct bee_frame_rule {
	struct bee_recovery regs[BEE_NR_REGS + 1]; /* the last is the CFA */
	bool is_found, is_root, is_signal;
	bool is_amid_tables; /* it is not found, though its file was compiled with tables */
};

/* An executable segment of the program or of a library. */
struct bee_segment {
	uintptr_t start, end;
	uintptr_t table, table_bytes; /* .eh_frame_hdr, or on Arm .ARM.exidx */
	uintptr_t entry; /* 0 unless the process began in this file */
	uintptr_t build_id_address;
	uint64_t file_offset;
	uint64_t key; /* differs for another file, or the same in another place */
	uint64_t checked_walk; /* the last in which it was seen to be loaded */
	uint32_t file_index; /* among the names */
	struct bee_shared_file file;
};

/* One thread has it at a time. It is too large for a stack, which may be a fibre's. */
struct bee_walker {
	uint64_t numbers[BEE_HEAP_NUMBERS + BEE_MAX_HEAP_FRAMES];
	uint64_t nr_walks;
	uint32_t *is_taken;
	pid_t tid;
	bool is_refused; /* the kernel would not copy */
	uintptr_t page_address; /* of @page, or 1 */
	uint8_t page[BEE_PAGE_BYTES];
	size_t nr_loaded;
	struct bee_segment segments[BEE_WALKER_SEGMENTS];
	struct {
		uint64_t key;
		struct bee_frame_rule rule;
	} rules[BEE_WALKER_RULES];
	char path[PATH_MAX];
	uint8_t cie[256], fde[64 * BEE_KIB];
};

static inline void *bee_pointer(uintptr_t address)
{
	return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* walk.c */

/* Whether this library is libbeeheap, whose hooks can lie between a program's frames. */
extern bool bee_hides_own_frames;

/* NULL if none is left. */
struct bee_walker *bee_take_walker(void);
void bee_return_walker(struct bee_walker *walker);

/* peek.c */

/* Comes before each walk, since the program may have got a seccomp filter since the last. */
void bee_choose_peek(struct bee_walker *walker);
/* Copies the program's memory. False if any of it is not there. With no walker, it must be. */
bool bee_peek(struct bee_walker *walker, uintptr_t address, void *out, size_t size);
/* The same through a copy of its page, for small things that lie close together. */
bool bee_peek_near(struct bee_walker *walker, uintptr_t address, void *out, size_t size);

/* segments.c */

/* NULL if @address lies in no loaded file's code. Valid until the next call. */
const struct bee_segment *bee_segment_of(struct bee_walker *walker, uintptr_t address);

/* eh_frame.c, or on Arm exidx.c */

/* @out starts zeroed. False if the tables have no rule, or one that we cannot follow. */
bool bee_find_rule(struct bee_walker *walker, const struct bee_segment *segment, uintptr_t address,
		   struct bee_frame_rule *out);

#endif
