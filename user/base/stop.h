/* SPDX-License-Identifier: MIT */
/* Why a stack ends where it does. Captures store these numbers: append only. */
#ifndef BEE_BASE_STOP_H
#define BEE_BASE_STOP_H

#include "base/util.h"

enum bee_stop {
	BEE_STOP_ROOT, /* whole: it reaches the program's, loader's or thread's entry */
	BEE_STOP_KERNEL_ONLY, /* there is no user stack: a kernel thread, or inside exec or exit */
	BEE_STOP_COPY_LIMIT, /* deeper than --stack-bytes */
	BEE_STOP_CONTEXT_LIMIT, /* deeper than may be copied in NMI, in the scheduler or on RT */
	BEE_STOP_SHED, /* not copied, to spare the ring or the CPU */
	BEE_STOP_UNREADABLE, /* a needed word or register was not there to copy */
	BEE_STOP_NO_MAPPING, /* an address lies in no known code */
	BEE_STOP_NO_FILE, /* the mapped file could not be read */
	BEE_STOP_NO_RULE, /* no unwind rule, and no frame pointer to follow */
	BEE_STOP_STUCK, /* a rule led nowhere */
	BEE_STOP_DEPTH, /* more frames than BEE_MAX_FRAMES, or than the module's limit */
	BEE_STOP_OUTSIDER, /* the task is outside the recorder's pid namespace */
	BEE_STOP_DEFERRED, /* the copy is kept in the capture, to be unwound at replay */
	BEE_STOP_OVERHEAD, /* not taken, to keep to --max-overhead */
	BEE_STOP_HEAP_GENERATED, /* the heap sampler met code of no file that it knows */
	BEE_STOP_HEAP_REFUSED, /* the kernel would not copy the stack for the heap sampler */
	BEE_STOP_KERNEL_GAP, /* the user frames are whole, but the kernel's are not */
	BEE_STOP_HEAP_MUSL, /* the heap sampler met musl's code, which has no unwind tables */
	BEE_STOP_GENERATED, /* generated code has no frame pointer to follow */
	BEE_STOP_UNCOVERED, /* like NO_RULE, where no compiler flag would help */
	BEE_STOP_FRAMELESS, /* following the frame pointer might have skipped a caller */
	BEE_STOP_STACK_SWITCH, /* Go's runtime came from a stack that was not copied */
	BEE_STOP_CHAIN, /* perf's chain of frame pointers misses the entry, or some caller */
	BEE_STOP_NOT_TAKEN, /* perf was not asked for the user's callers */
	BEE_STOP_JIT_FRAME, /* a runtime's frame was half made, or its code is gone */
	BEE_STOP_VIRTUAL_THREAD, /* Java keeps its outer frames in the heap */
	BEE_NR_STOPS
};

#define BEE_MAX_FRAMES 4096

static inline bool bee_stop_is_cut(enum bee_stop stop)
{
	return stop > BEE_STOP_KERNEL_ONLY;
}

/* Whether its outermost frames are missing. A gap among the kernel's is marked where it lies. */
static inline bool bee_stop_lacks_root(enum bee_stop stop)
{
	return bee_stop_is_cut(stop) && stop != BEE_STOP_KERNEL_GAP;
}

#endif
