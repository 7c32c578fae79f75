// SPDX-License-Identifier: GPL-2.0-only
/* 64-bit RISC-V. The kernel exports no walk that starts from given registers, so this has its own. */
#include "arch/arch.h"

#include <asm/csr.h>

#include "arch/syscall.h"
#include "arch/walk.h"
#include "probes.h"

#define NR_INTEGER_REGS 32
/* The trap handler and its way back lie within this much of the trap vector. */
#define TRAP_CODE_BYTES 1024
#define MAX_FUNCTION_BYTES (32 * 1024)
/* Modules lie just below the kernel, and devices are mapped far below them. */
#define LOWEST_CODE (KERNEL_LINK_ADDR - SZ_2G)

/* The low 12 bits of "jal ra" and "auipc ra", and the low 20 of "jalr ra, (ra)". */
#define JAL_TO_RA 0x0ef
#define AUIPC_TO_RA 0x097
#define JALR_TO_RA 0x080e7

/* IPIs and the timer come through the handlers of ordinary interrupts. */
const struct bee_probe bee_arch_probes[] = { {} };

unsigned long bee_arch_thread_pointer(struct task_struct *task, enum bee_user_abi abi)
{
	return task_pt_regs(task)->tp;
}

/* Every trap saves them all, in the order of their numbers, with the pc in place of x0. */
bool bee_arch_user_regs(struct pt_regs *regs, struct bee_user_regs *out)
{
	struct pt_regs *user = regs && user_mode(regs) ? regs : task_pt_regs(current);

	/* An event from the firmware can strike the entry code, or a switch. */
	if (regs && regs != user && in_nmi() && !(regs->status & SR_PIE))
		return false;
	if (!user_mode(user) || (user->status & SR_UXL) == SR_UXL_32)
		return false;
	memcpy(out->values, user, NR_INTEGER_REGS * sizeof(u64));
	out->values[0] = 0;
	out->values[NR_INTEGER_REGS] = user->epc;
	out->abi = BEE_ABI_RISCV64;
	out->count = NR_INTEGER_REGS + 1;
	out->valid = BIT_ULL(out->count) - 1;
	out->sp = user->sp;
	out->fp = 0; /* Programs seldom keep one. */
	out->thread_pointer = user->tp;
	out->word_bytes = 8;
	out->red_zone_bytes = 0;
	return true;
}

enum bee_argument bee_arch_syscall(struct bee_syscall *call)
{
	const struct pt_regs *regs = task_pt_regs(current);
	long number = regs->cause == EXC_SYSCALL && !in_compat_syscall() ? regs->a7 : -1;

	bee_set_syscall(call, in_compat_syscall() ? BEE_ABI_NONE : BEE_ABI_RISCV64, number,
			regs->orig_a0, regs->a1, regs->a2);
	if (number == __NR_futex)
		return BEE_ARGUMENT_FUTEX;
	return number == __NR_ppoll ? BEE_ARGUMENT_POLL : BEE_ARGUMENT_PLAIN;
}

/* Before 6.7 a table can be freed even while interrupts are off, so no entry is taken on trust. */
bool bee_arch_is_ram(unsigned long address)
{
	const pte_t *table = (const pte_t *)current->mm->pgd;
	unsigned int shift;

	for (shift = PGDIR_SHIFT; shift >= PAGE_SHIFT; shift -= PMD_SHIFT - PAGE_SHIFT) {
		pte_t entry = READ_ONCE(table[(address >> shift) % PTRS_PER_PTE]);

		if (!(pte_val(entry) & _PAGE_PRESENT) || !pfn_valid(pte_pfn(entry)))
			return false;
		if (pte_val(entry) & _PAGE_LEAF)
			return !pte_special(entry);
		table = pfn_to_virt(pte_pfn(entry));
	}
	return false;
}

u64 bee_arch_address_mask(void)
{
	return U64_MAX;
}

/* A function keeps this just below its frame pointer, which is its caller's stack pointer. */
struct record {
	unsigned long fp, ra;
};

struct position {
	struct task_struct *task;
	unsigned long floor, fp;
	const struct pt_regs *trap; /* what has interrupted this frame; NULL if it made a call */
};

static bool is_on_task_stack(struct task_struct *task, unsigned long address)
{
	return address - (unsigned long)task_stack_page(task) <= THREAD_SIZE;
}

/* The interrupt stack's bounds are not exported. A walk can only leave it for the task's. */
static bool read_record(const struct position *at, struct record *out)
{
	const struct record *record = (const struct record *)at->fp - 1;
	bool is_leaving = !is_on_task_stack(at->task, at->floor) &&
			  is_on_task_stack(at->task, at->fp);
	/* A stack that is mapped is also aligned. Beyond it, a device may be. */
	unsigned long top = IS_ENABLED(CONFIG_VMAP_STACK) ? ALIGN(at->floor, THREAD_SIZE) :
							    at->floor + THREAD_SIZE;

	if (!IS_ALIGNED(at->fp, sizeof(*record)) ||
	    (!is_leaving && (at->fp <= at->floor || at->fp > top)))
		return false;
	if (!is_on_task_stack(at->task, (unsigned long)record))
		return at->task == current && !copy_from_kernel_nofault(out, record, sizeof(*out));
	*out = (struct record){ .fp = READ_ONCE_NOCHECK(record->fp),
				.ra = READ_ONCE_NOCHECK(record->ra) };
	return true;
}

/* The function that a direct call before this address leads to, or 0. */
static unsigned long callee_of(unsigned long return_address)
{
	u32 code[2];

	if (return_address < LOWEST_CODE ||
	    copy_from_kernel_nofault(code, (void *)return_address - sizeof(code), sizeof(code)))
		return 0;
	if ((code[0] & 0xfff) == AUIPC_TO_RA && (code[1] & 0xfffff) == JALR_TO_RA)
		return return_address - 8 + (s32)(code[0] & ~0xfff) + ((s32)code[1] >> 20);
	if ((code[1] & 0xfff) != JAL_TO_RA)
		return 0;
	return return_address - 4 +
	       sign_extend32((code[1] >> 31) << 20 | (code[1] & 0xff000) | (code[1] >> 9 & 0x800) |
				     (code[1] >> 20 & 0x7fe),
			     20);
}

/*
 * Whether interrupted code has no record of its own, as in a prologue or in assembly, so that its
 * caller is in ra alone. That is so if the pc is not in the function that the record belongs to.
 */
static bool lacks_record(const struct pt_regs *trap, const struct record *record)
{
	unsigned long owner = callee_of(record->ra), callee = callee_of(trap->ra);

	if (trap->ra == record->ra || trap->epc - callee >= MAX_FUNCTION_BYTES)
		return false;
	return owner ? owner > trap->epc || owner < callee : trap->ra < callee;
}

/* If a trap in kernel code led to this frame, the registers that it has saved just above. */
static const struct pt_regs *trap_above(const struct position *at, const struct record *record)
{
	const struct pt_regs *regs = (const struct pt_regs *)at->fp;
	unsigned long sp;

	if (record->ra - csr_read(CSR_TVEC) >= TRAP_CODE_BYTES ||
	    copy_from_kernel_nofault(&sp, &regs->sp, sizeof(sp)))
		return NULL;
	return sp == at->fp + ALIGN(sizeof(*regs), STACK_ALIGN) ? regs : NULL;
}

/* True if it reached the root, where the frame pointer leads to the saved user registers. */
static bool walk_from(struct position at, struct bee_walk *walk)
{
	unsigned long root = (unsigned long)task_pt_regs(at.task);
	struct record record;

	while (at.floor < root || !is_on_task_stack(at.task, at.floor)) {
		if (!BEE_ARCH_CAN_WALK || !read_record(&at, &record))
			return false;
		/* A function that calls no other may keep only the frame pointer, in ra's place. */
		if (at.trap &&
		    (record.ra - at.fp <= THREAD_SIZE || is_on_task_stack(at.task, record.ra)))
			record = (struct record){ .fp = record.ra, .ra = at.trap->ra };
		else if (at.trap && lacks_record(at.trap, &record))
			bee_walk_add(walk, at.trap->ra);
		if (!bee_walk_add(walk, record.ra))
			return false;
		at.trap = trap_above(&at, &record);
		/* The reader takes a frame for a return address, and looks just before it. */
		if (at.trap)
			bee_walk_add(walk, at.trap->epc + 1);
		at.floor = at.trap ? at.trap->sp : at.fp;
		at.fp = at.trap ? at.trap->s0 : record.fp;
	}
	return walk->count && walk->count < walk->max;
}

unsigned int bee_arch_kernel_stack(struct pt_regs *regs, bool may_lock, u64 *frames,
				   unsigned int max, bool *is_whole)
{
	struct position at = { .task = current, .floor = regs->sp, .fp = regs->s0, .trap = regs };
	struct bee_walk walk = { .frames = frames, .max = max };

	*is_whole = bee_walk_add(&walk, regs->epc) && walk_from(at, &walk);
	return walk.count;
}

unsigned int bee_arch_own_stack(const struct bee_call_site *hook, unsigned long first, u64 *frames,
				unsigned int max, bool *is_whole)
{
	unsigned long fp = (unsigned long)__builtin_frame_address(0);
	struct bee_walk walk = { .frames = frames, .max = max, .first = first };

	*is_whole =
		walk_from((struct position){ .task = current, .floor = fp - 1, .fp = fp }, &walk);
	return walk.count;
}

unsigned int bee_arch_sleeping_stack(struct task_struct *task, u64 *frames, unsigned int max,
				     bool *is_whole)
{
	struct position at = { .task = task, .floor = task->thread.sp, .fp = task->thread.s[0] };
	struct bee_walk walk = { .frames = frames, .max = max };

	*is_whole = bee_walk_add(&walk, task->thread.ra) && walk_from(at, &walk);
	return walk.count;
}
