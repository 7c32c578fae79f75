// SPDX-License-Identifier: GPL-2.0-only
/* 32-bit, little-endian MIPS. */
#include "arch/arch.h"

#include <linux/module.h>
#include <asm/irq.h>
#include <asm/shmparam.h>
#include <asm/stacktrace.h>
#include <asm/syscall.h>

#include "arch/syscall.h"
#include "arch/walk.h"
#include "probes.h"

enum { V0 = 2, A0 = 4, SP = 29, FP = 30, RA = 31, EPC = 32 };

/* A system call saves v0, v1, a0 to a3, t9, gp, sp and ra. Any other entry saves all but k0 and k1. */
#define SAVED_IN_CALLS (0xb20000fcULL | BIT_ULL(EPC))
#define SAVED_IN_TRAPS (0xf3fffffeULL | BIT_ULL(EPC))
#define CAUSE_SYSCALL 8
/* The thread pointer is biased, so that 16-bit offsets from it reach further. */
#define THREAD_POINTER_BIAS 0x7000
/* The first task's outermost frame starts this far below the saved user registers. */
#define ARGUMENT_BYTES 16

#define ADDIU_SP 0x27bd0000
#define SW_AT_SP(reg) (0xafa00000 | (reg) << 16)
/* The system call handler calls through t2, within this many instructions of its start and end. */
#define JALR_T2 0x0140f809
#define HANDLER_BEFORE_CALL 80
#define HANDLER_AFTER_CALL 10

/* IPIs and the timer come through the handlers of ordinary interrupts. */
const struct bee_probe bee_arch_probes[] = { {} };

struct frame {
	unsigned long pc, sp, fp;
	unsigned long ra; /* 0 unless it was interrupted */
};

/*
 * The kernel's unwinder looks up a symbol and reads a prologue for each frame. This keeps its answers
 * for return addresses in code that stays, each in one word, so that any CPU may write one.
 */
#define NR_SHAPES 1024
#define SHAPE_TAG GENMASK(31, 12) /* the bits of the address that are not in the index */
#define SHAPE_BYTES GENMASK(11, 3)
#define SHAPE_SAVES_FP 1 /* just below ra, which is at the frame's top */
static u32 shapes[NR_SHAPES];

static u32 *shape_of(unsigned long pc)
{
	return &shapes[pc / 4 % NR_SHAPES];
}

static bool step_by_shape(struct frame *frame)
{
	u32 shape = READ_ONCE(*shape_of(frame->pc)), bytes = shape & SHAPE_BYTES;
	const unsigned long *top = (const unsigned long *)(frame->sp + bytes);

	if (!bytes || (shape ^ frame->pc) & SHAPE_TAG ||
	    frame->sp % THREAD_SIZE + bytes >= THREAD_SIZE)
		return false;
	frame->pc = READ_ONCE_NOCHECK(top[-1]);
	frame->sp += bytes;
	if (shape & SHAPE_SAVES_FP)
		frame->fp = READ_ONCE_NOCHECK(top[-2]);
	return true;
}

/* Where a function has saved a register by now, or -1. The unwinder has seen it make this frame. */
static int find_saved(unsigned long pc, u32 frame_bytes, unsigned int reg)
{
	const u32 *at = (const u32 *)pc;

	while (*at != (ADDIU_SP | (u16)-frame_bytes))
		at--;
	for (; at < (const u32 *)pc; at++)
		if (*at >> 16 == SW_AT_SP(reg) >> 16 && (u16)*at < frame_bytes && *at % 4 == 0)
			return (u16)*at;
	return -1;
}

static void learn_shape(unsigned long pc, u32 bytes, int fp_offset)
{
	/* OpenWrt puts modules in KSEG0 too. The kernel's text lies before its data. */
	bool is_in_image = pc >= KSEG0 && pc < (unsigned long)&init_task;

	if ((is_in_image || within_module_core(pc, THIS_MODULE)) && !(bytes & ~SHAPE_BYTES) &&
	    find_saved(pc, bytes, RA) == bytes - 4 && (fp_offset < 0 || fp_offset == bytes - 8))
		WRITE_ONCE(*shape_of(pc),
			   (pc & SHAPE_TAG) | bytes | (fp_offset < 0 ? 0 : SHAPE_SAVES_FP));
}

/* A trap in kernel code saves the registers just below that code's stack pointer. */
static const struct pt_regs *regs_at(unsigned long sp)
{
	const struct pt_regs *regs = (const struct pt_regs *)sp;

	if (sp % THREAD_SIZE + sizeof(*regs) >= THREAD_SIZE)
		return NULL;
	return regs->regs[SP] == sp + sizeof(*regs) ? regs : NULL;
}

/* It takes no lock. If it fails, the pc is 0, and the stack pointer may have moved all the same. */
static void unwind(struct frame *frame, unsigned long pc)
{
#ifdef CONFIG_KALLSYMS
	frame->pc = unwind_stack_by_address(round_down(frame->sp, THREAD_SIZE), &frame->sp, pc,
					    &frame->ra);
#else
	frame->pc = 0;
#endif
}

static void step_by_unwinder(struct frame *frame)
{
	const struct frame callee = *frame;
	unsigned long pc = callee.pc;
	int fp_offset;
	u32 bytes;

	unwind(frame, pc);
	/* A call that never returns may be its function's last. */
	if (!frame->pc && !callee.ra && frame->sp == callee.sp && !regs_at(callee.sp))
		unwind(frame, pc -= 4);
	bytes = frame->sp - callee.sp;
	/* Older kernels' unwinder steps over a trap, where find_saved() would seek a prologue in vain. */
	if (!bytes || bytes > S16_MAX || (bytes == sizeof(struct pt_regs) && regs_at(callee.sp)))
		return;
	/* The unwinder takes an interrupted instruction for done. */
	if (callee.ra && *(const u32 *)pc == (ADDIU_SP | (u16)-bytes)) {
		*frame = (struct frame){ .pc = callee.ra, .sp = callee.sp, .fp = callee.fp };
		return;
	}
	if (callee.ra && find_saved(pc, bytes, RA) < 0)
		frame->pc = callee.ra;
	fp_offset = find_saved(pc, bytes, FP);
	if (fp_offset >= 0)
		frame->fp = READ_ONCE_NOCHECK(*(const unsigned long *)(callee.sp + fp_offset));
	if (frame->pc && !callee.ra && pc == callee.pc)
		learn_shape(pc, bytes, fp_offset);
}

static struct frame interrupted_at(const struct pt_regs *regs)
{
	return (struct frame){ .pc = regs->cp0_epc,
			       .sp = regs->regs[SP],
			       .fp = regs->regs[FP],
			       .ra = regs->regs[RA] };
}

/* The top of an interrupt stack points to the registers that were saved on the task's. */
static const struct pt_regs *regs_before_switch(struct task_struct *task, unsigned long sp)
{
#ifdef IRQ_STACK_START
	if (task == current && sp % THREAD_SIZE == IRQ_STACK_START &&
	    object_is_on_stack(*(void **)sp))
		return *(const struct pt_regs **)sp;
#endif
	return NULL;
}

/* Moves @frame to the entry code, and gives true, if it gets that far. @walk may be NULL. */
static bool walk_from(struct task_struct *task, struct frame *frame, struct bee_walk *walk)
{
	const struct pt_regs *root = task_pt_regs(task);
	unsigned int steps;

	for (steps = 0; steps < 2 * BEE_MAX_KERNEL_FRAMES; steps++) {
		const struct frame callee = *frame;
		const struct pt_regs *trap;

		/* The reader takes later frames for return addresses, and looks just before them. */
		if (walk && !bee_walk_add(walk, frame->pc + (steps && frame->ra)))
			return false;
		if (!IS_ALIGNED(frame->pc | frame->sp, 4))
			return false;
		trap = regs_before_switch(task, frame->sp);
		if (frame->sp == (unsigned long)root || trap == root)
			return true;
		if (!trap && (frame->ra || !step_by_shape(frame)))
			step_by_unwinder(frame);
		/* Entry code has no frame that the unwinder knows, or one that holds the registers. */
		if (!trap && (!frame->pc || frame->sp - callee.sp == sizeof(*trap)))
			trap = regs_at(callee.sp);
		if (trap)
			*frame = interrupted_at(trap);
		if (frame->pc < KSEG0)
			return !task->pid && frame->sp + ARGUMENT_BYTES - (unsigned long)root <=
						     ARGUMENT_BYTES + sizeof(*root);
	}
	return false;
}

/* The frame of whoever calls this. */
static noinline notrace void find_own_frame(struct frame *frame)
{
	unsigned long fp;

	asm volatile("move %0, $30" : "=r"(fp));
	*frame = (struct frame){ .pc = _RET_IP_,
				 .sp = (unsigned long)__builtin_dwarf_cfa(),
				 .fp = fp };
}

static struct frame switched_at(struct task_struct *task)
{
	return (struct frame){ .pc = task->thread.reg31,
			       .sp = task->thread.reg29,
			       .fp = task->thread.reg30 };
}

static unsigned int collect(struct task_struct *task, struct frame frame, struct bee_walk walk,
			    bool *is_whole)
{
	*is_whole = walk_from(task, &frame, &walk) && walk.count;
	return walk.count;
}

unsigned int bee_arch_own_stack(const struct bee_call_site *hook, unsigned long first, u64 *frames,
				unsigned int max, bool *is_whole)
{
	struct bee_walk walk = { .frames = frames, .max = max, .first = first };
	struct frame frame;

	find_own_frame(&frame);
	*is_whole = walk_from(current, &frame, &walk) && walk.count;
	return walk.count;
}

unsigned int bee_arch_kernel_stack(struct pt_regs *regs, bool may_lock, u64 *frames,
				   unsigned int max, bool *is_whole)
{
	/* For an event that comes by no trap, perf gives registers that are all zero. */
	if (!regs->cp0_epc)
		return bee_arch_own_stack(NULL, 0, frames, max, is_whole);
	return collect(current, interrupted_at(regs),
		       (struct bee_walk){ .frames = frames, .max = max }, is_whole);
}

unsigned int bee_arch_sleeping_stack(struct task_struct *task, u64 *frames, unsigned int max,
				     bool *is_whole)
{
	return collect(task, switched_at(task), (struct bee_walk){ .frames = frames, .max = max },
		       is_whole);
}

static bool is_in_syscall_handler(unsigned long pc)
{
	const u32 *at = (const u32 *)pc - HANDLER_AFTER_CALL;

	/* The kernel's text lies before its data. */
	if ((unsigned long)at < KSEG0 || pc >= (unsigned long)&init_task)
		return false;
	for (; at < (const u32 *)pc + HANDLER_BEFORE_CALL; at++)
		if (*at == JALR_T2)
			return true;
	return false;
}

/*
 * A system call leaves s0 to s8 to the C code that preserves them. Without s8, no frame of code with
 * alloca() or with no optimisation can be left, so follow it up the kernel's stack to the handler.
 * Other entry code may work for a new thread or a sigreturn, and has the user's s8 only if it says so.
 */
static bool recover_fp(struct task_struct *task, const struct pt_regs *regs, u64 *out)
{
	const struct pt_regs *user = task_pt_regs(task);
	struct frame frame;

	if (task != current)
		frame = switched_at(task);
	else if (regs && regs != user && regs->cp0_epc)
		frame = interrupted_at(regs);
	else
		find_own_frame(&frame);
	if (!walk_from(task, &frame, NULL) ||
	    (frame.fp != user->regs[FP] && !is_in_syscall_handler(frame.pc)))
		return false;
	*out = frame.fp;
	return true;
}

static bool is_in_syscall(const struct pt_regs *user)
{
	return (user->cp0_cause & CAUSEF_EXCCODE) >> CAUSEB_EXCCODE == CAUSE_SYSCALL;
}

unsigned long bee_arch_thread_pointer(struct task_struct *task, enum bee_user_abi abi)
{
	unsigned long biased = task_thread_info(task)->tp_value;

	return biased ? biased - THREAD_POINTER_BIAS : 0;
}

bool bee_arch_user_regs(struct pt_regs *regs, struct bee_user_regs *out)
{
	const struct pt_regs *user = regs && user_mode(regs) ? regs : task_pt_regs(current);
	/* These may be a sleeper's. Each kernel stack starts with its thread_info. */
	struct thread_info *owner =
		(struct thread_info *)round_down((unsigned long)user, THREAD_SIZE);

	if (!user_mode(user))
		return false;
	out->valid = is_in_syscall(user) ? SAVED_IN_CALLS : SAVED_IN_TRAPS;
	/* The other slots hold whatever was last left there. */
	for (out->count = 0; out->count < EPC; out->count++)
		out->values[out->count] =
			out->valid & BIT_ULL(out->count) ? user->regs[out->count] : 0;
	out->values[out->count++] = user->cp0_epc;
	if (is_in_syscall(user) && recover_fp(owner->task, regs, &out->values[FP]))
		out->valid |= BIT_ULL(FP);
	out->abi = BEE_ABI_MIPS;
	out->sp = user->regs[SP];
	out->fp = 0; /* There are no frame records. */
	out->thread_pointer = bee_arch_thread_pointer(owner->task, out->abi);
	out->word_bytes = 4;
	out->red_zone_bytes = 0;
	return true;
}

enum bee_argument bee_arch_syscall(struct bee_syscall *call)
{
	struct pt_regs *regs = task_pt_regs(current);
	long number = is_in_syscall(regs) ? syscall_get_nr(current, regs) : -1;
	/* With syscall(), the number is the first argument. */
	const unsigned long *arguments = &regs->regs[A0 + (regs->regs[V0] == __NR_syscall)];

	bee_set_syscall(call, BEE_ABI_MIPS, number, arguments[0], arguments[1], arguments[2]);
	if (number == __NR_futex || number == __NR_Linux + BEE_FUTEX_TIME64)
		return BEE_ARGUMENT_FUTEX;
	return number == __NR_poll || number == __NR_ppoll ||
			       number == __NR_Linux + BEE_PPOLL_TIME64 ?
		       BEE_ARGUMENT_POLL :
		       BEE_ARGUMENT_PLAIN;
}

/* A table is freed only after an IPI to each CPU that uses it, and this one's interrupts are off. */
bool bee_arch_is_ram(unsigned long address)
{
	pmd_t *middle = (pmd_t *)pgd_offset(current->mm, address); /* there are two levels */
	pte_t entry;

	if (!pmd_present(*middle) || pmd_bad(*middle))
		return false;
	entry = READ_ONCE(*pte_offset_kernel(middle, address));
	return pte_present(entry) && pfn_valid(pte_pfn(entry)) &&
	       (pte_val(entry) & _CACHE_MASK) == _page_cachable_default;
}

u64 bee_arch_address_mask(void)
{
	/*
	 * Data caches may alias, so a ring needs one colour in both of its mappings. vmalloc_user()
	 * aligns it to SHMLBA, and mmap() gives a shared mapping the colour of its offset. A user's
	 * stack is read only at the user's own addresses.
	 */
	BUILD_BUG_ON(BEE_RING_OFFSET(0) % SHMLBA);
	return U32_MAX;
}
