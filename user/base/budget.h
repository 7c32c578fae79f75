/* SPDX-License-Identifier: MIT */
/*
 * The memory budget of beeread and its children. It is a share of what would be available without
 * them, and is worked out anew whenever they grow.
 */
#ifndef BEE_BASE_BUDGET_H
#define BEE_BASE_BUDGET_H

#include "base/error.h"

/* In eighths. What can best be done without gives way first, and leaves room for the rest. */
enum bee_share {
	BEE_SHARE_HALF = 4, /* for DWARF, and for what is sized in advance */
	BEE_SHARE_RECORDING = 5, /* also for a file's symbols and unwind tables */
	BEE_SHARE_ALL = 6,
};

/*
 * From here on, an allocation or a write to tmpfs that would pass BEE_SHARE_ALL ends the program
 * with a message and @exit_status. Until then there is no budget.
 */
void bee_budget_start(int exit_status);

/* What would be available without beeread; UINT64_MAX if that is not known. */
uint64_t bee_budget_basis(void);
/* How much more fits in @share. */
uint64_t bee_budget_room(enum bee_share share);

/* Asks before loading a table that can be done without. A refusal is counted. */
bool bee_budget_allows(uint64_t bytes);
unsigned int bee_budget_refusals(void);

/* For a new child: where memory is short, it waits until its earlier siblings have ended. */
void bee_budget_wait_if_short(void);

/* Sets how much the kernel holds for us. */
void bee_budget_set_kernel_bytes(uint64_t bytes);
/* Counts a file that is held in memory, or with a negative size, one that no longer is. */
void bee_budget_count_copy(int64_t bytes);

/*
 * While this process records, passing the budget does not end it, so that the capture can be
 * finished. It must ask bee_budget_check() often, and stop when that fails.
 */
void bee_budget_set_recording(bool is_recording);
int bee_budget_check(struct bee_error *err);

/* What to do before this process ends for lack of memory. The latest is run first. */
struct bee_cleanup {
	void (*run)(void *context);
	void *context;
	struct bee_cleanup *outer;
	int pid;
};

void bee_cleanup_push(struct bee_cleanup *cleanup);
void bee_cleanup_pop(struct bee_cleanup *cleanup);

/* For a new child: the kernel holds it to @bytes, and it ends in silence if it runs out. */
#define BEE_STATUS_NO_MEMORY 12
void bee_budget_confine(uint64_t bytes);

#endif
