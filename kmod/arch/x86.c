// SPDX-License-Identifier: GPL-2.0-only
#include "arch/arch.h"

#include <linux/highmem.h>
#include <linux/uaccess.h>
#include <asm/desc.h>

#include "arch/walk.h"
#include "compat/tracepoint.h"
#include "compat/x86.h"

/* A device's page is uncached, or at least marked as having no struct page. */
#define NOT_RAM (_PAGE_PCD | _PAGE_PWT | _PAGE_SPECIAL)

static void fill_32bit(const struct pt_regs *regs, struct bee_user_regs *out)
{
	const u32 values[] = { regs->ax, regs->cx, regs->dx, regs->bx, regs->sp,
			       regs->bp, regs->si, regs->di, regs->ip };

	for (out->count = 0; out->count < ARRAY_SIZE(values); out->count++)
		out->values[out->count] = values[out->count];
	out->abi = BEE_ABI_I386;
	out->sp = (u32)regs->sp;
	out->fp = (u32)regs->bp;
	out->thread_pointer = get_desc_base(&current->thread.tls_array[0]);
	out->word_bytes = 4;
	out->red_zone_bytes = 0;
}

static bool is_on_task_stack(unsigned long address)
{
	return address >= (unsigned long)task_stack_page(current) &&
	       address <= (unsigned long)task_pt_regs(current);
}

#ifdef CONFIG_X86_64
#define DWARF_BX 3
#define DWARF_BP 6
#define DWARF_SP 7

static bool has_quick_syscalls __read_mostly;

void __init bee_arch_init(void)
{
	has_quick_syscalls = bee_has_quick_syscalls();
	bee_wakeup_init();
}

static void fill_64bit(const struct pt_regs *__restrict regs, struct bee_user_regs *__restrict out)
{
	struct dwarf_regs {
		u64 values[17];
	};

	*(struct dwarf_regs *)out->values =
		(struct dwarf_regs){ { regs->ax, regs->dx, regs->cx, regs->bx, regs->si, regs->di,
				       regs->bp, regs->sp, regs->r8, regs->r9, regs->r10, regs->r11,
				       regs->r12, regs->r13, regs->r14, regs->r15, regs->ip } };
	out->abi = BEE_ABI_X86_64;
	out->count = sizeof(struct dwarf_regs) / sizeof(u64);
	out->sp = regs->sp;
	out->fp = regs->bp;
	out->thread_pointer = bee_fs_base(current);
	out->word_bytes = 8;
	out->red_zone_bytes = 128;
}

/*
 * The quick way into a system call saves none of the registers that C code preserves. The frame
 * pointer is still to be had: the call's outermost function pushed it, right below @user. A zero
 * there may be the entry code's own doing.
 */
static void drop_unsaved(const struct pt_regs *user, unsigned long fp, struct bee_user_regs *out)
{
	const unsigned long *outermost = (const unsigned long *)user - 2;
	unsigned long floor = 0;

	out->valid &= ~(BIT(DWARF_BX) | BIT(DWARF_BP) | GENMASK(15, 12));
	/* Their slots hold whatever the kernel last left there. */
	out->values[DWARF_BX] = out->values[DWARF_BP] = out->fp = 0;
	memset(&out->values[12], 0, 4 * sizeof(*out->values));
	if (!IS_ENABLED(CONFIG_FRAME_POINTER))
		return;
	for (; fp > floor && is_on_task_stack(fp); floor = fp, fp = *(const unsigned long *)fp) {
		if (fp == (unsigned long)outermost && *outermost) {
			out->values[DWARF_BP] = out->fp = *outermost;
			out->valid |= BIT(DWARF_BP);
			return;
		}
	}
}

#ifdef BEE_HAVE_X86_PARTIAL_REGS
#include "compat/x86_partial_regs.h"
#include "compat/x86_wakeup.h"
#else
#define mend_partial_regs(regs, user, out) true
#endif

unsigned long bee_arch_thread_pointer(struct task_struct *task, enum bee_user_abi abi)
{
	return abi == BEE_ABI_I386 ? get_desc_base(&task->thread.tls_array[0]) : bee_fs_base(task);
}

bool bee_arch_user_regs(struct pt_regs *regs, struct bee_user_regs *out)
{
	struct pt_regs *user = regs && user_mode(regs) ? regs : task_pt_regs(current);

	/* An NMI can strike the entry code before it has saved them, or reached this stack. */
	if (regs && regs != user && !(regs->flags & X86_EFLAGS_IF) && !is_on_task_stack(regs->sp))
		return false;
	/* Or a switch, or the patching of code, when the page tables are not this task's. */
	if (regs && regs != user && __va(read_cr3_pa()) != current->mm->pgd)
		return false;
	if (!user_mode(user) || bee_faults_send_signal())
		return false;
	if (user_64bit_mode(user))
		fill_64bit(user, out);
	else
		fill_32bit(user, out);
	out->valid = BIT_ULL(out->count) - 1;
	if (has_quick_syscalls && user_64bit_mode(user) && (long)user->orig_ax >= 0)
		drop_unsaved(user, regs ? regs->bp : (unsigned long)__builtin_frame_address(0),
			     out);
	return mend_partial_regs(regs, user, out);
}

/* From the tables that this CPU has loaded, which cannot be freed while its interrupts are off. */
bool bee_arch_is_ram(unsigned long address)
{
	const pte_t *table = __va(read_cr3_pa());
	unsigned int shift;

	for (shift = PGDIR_SHIFT;; shift -= PMD_SHIFT - PAGE_SHIFT) {
		pte_t entry = READ_ONCE(table[(address >> shift) % PTRS_PER_PTE]);

		if (!(pte_flags(entry) & _PAGE_PRESENT))
			return false;
		if (shift == PAGE_SHIFT || pte_flags(entry) & _PAGE_PSE)
			return !(pte_flags(entry) & NOT_RAM);
		table = __va(pte_val(entry) & PTE_PFN_MASK);
	}
}
#else
unsigned long bee_arch_thread_pointer(struct task_struct *task, enum bee_user_abi abi)
{
	return get_desc_base(&task->thread.tls_array[0]);
}

/* Whether an NMI has struck before the user's registers or page tables were all in place. */
static bool is_in_flux(struct pt_regs *regs)
{
	unsigned long sp = kernel_stack_pointer(regs);

	/* The entry code moves to the task's stack first, and then copies the registers there. */
	if (!(regs->flags & X86_EFLAGS_IF) &&
	    (!is_on_task_stack(sp) || sp == (unsigned long)task_pt_regs(current)))
		return true;
	return __va(read_cr3_pa()) != current->mm->pgd;
}

/* Every way in saves them all. SYSENTER leaves the pc at 0 until C code fills it in. */
bool bee_arch_user_regs(struct pt_regs *regs, struct bee_user_regs *out)
{
	struct pt_regs *user = regs && user_mode(regs) ? regs : task_pt_regs(current);

	if ((regs && regs != user && is_in_flux(regs)) || !user_mode(user) || v8086_mode(user) ||
	    !user->ip)
		return false;
	fill_32bit(user, out);
	out->valid = BIT_ULL(out->count) - 1;
	return true;
}

/* With PAE, an entry's address and flags are in two words. They belong together if it stays put. */
static u64 read_entry(const pte_t *entry)
{
	const u32 *half = (const u32 *)entry;
	u32 low = READ_ONCE(half[0]), high = 0;

	if (IS_ENABLED(CONFIG_X86_PAE)) {
		smp_rmb(); /* This and the next pair with the one between the kernel's two stores. */
		high = READ_ONCE(half[1]);
		smp_rmb();
		if (READ_ONCE(half[0]) != low)
			return 0;
	}
	return pte_val(native_make_pte((u64)high << 32 | low));
}

/* As on x86-64, but the last table may lie in high memory, where a mapping takes no lock. */
bool bee_arch_is_ram(unsigned long address)
{
	const pte_t *table = __va(read_cr3_pa());
	u64 entry = read_entry(table + pgd_index(address));

	if (IS_ENABLED(CONFIG_X86_PAE) && entry & _PAGE_PRESENT) {
		table = __va((unsigned long)(entry & PTE_PFN_MASK));
		entry = read_entry(table + pmd_index(address));
	}
	if ((entry & (_PAGE_PRESENT | _PAGE_PSE)) == _PAGE_PRESENT) {
		pte_t *last =
			kmap_atomic(pfn_to_page((unsigned long)PHYS_PFN(entry & PTE_PFN_MASK)));

		entry = read_entry(last + pte_index(address));
		kunmap_atomic(last);
	}
	return (entry & (_PAGE_PRESENT | NOT_RAM)) == _PAGE_PRESENT;
}
#endif

bool bee_arch_read_user(void *to, unsigned long address, unsigned long bytes)
{
	return bee_read_user_raw(to, address, bytes);
}

#ifdef BEE_ARCH_SEES_SWITCH
unsigned long bee_switch_site;
#endif

#ifdef BEE_HAVE_X86_UNWIND
#include "arch/x86_unwind.h"

static bool unwind(struct task_struct *task, struct pt_regs *regs, struct bee_walk *walk)
{
	struct unwind_state state;

	bee_unwind_start(&state, task, regs);
	return bee_unwind_rest(&state, walk);
}
#else
#include "compat/x86_dump_trace.h"
#endif

/* From @regs, or if that is NULL from where @task is. True if it reached the root. */
static bool walk_stack(struct task_struct *task, struct pt_regs *regs, struct bee_walk *walk)
{
	return BEE_ARCH_CAN_WALK && unwind(task, regs, walk) && walk->count &&
	       walk->count < walk->max;
}

unsigned int bee_arch_kernel_stack(struct pt_regs *regs, bool may_lock, u64 *frames,
				   unsigned int max, bool *is_whole)
{
	struct bee_walk walk = { .frames = frames, .max = max };

	*is_whole = bee_walk_add(&walk, regs->ip) && walk_stack(current, regs, &walk);
	return walk.count;
}

unsigned int bee_arch_own_stack(const struct bee_call_site *hook, unsigned long first, u64 *frames,
				unsigned int max, bool *is_whole)
{
	struct bee_walk walk = { .frames = frames, .max = max, .first = first };

	*is_whole = walk_stack(current, NULL, &walk);
	return walk.count;
}

unsigned int bee_arch_sleeping_stack(struct task_struct *task, u64 *frames, unsigned int max,
				     bool *is_whole)
{
	struct bee_walk walk = { .frames = frames, .max = max };

#ifdef BEE_ARCH_SEES_SWITCH
	if (BEE_ARCH_CAN_WALK && READ_ONCE(bee_switch_site))
		bee_walk_add(&walk, bee_switch_site);
#endif
	/* The scheduler has always been called by something. */
	*is_whole = walk_stack(task, NULL, &walk) && walk.count > 1;
	return walk.count;
}

u64 bee_arch_address_mask(void)
{
	return ULONG_MAX;
}
