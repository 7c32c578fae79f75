// SPDX-License-Identifier: GPL-2.0-only
#include "arch/arch.h"

/* In the Physical Address Register. */
#define PAR_FAILED 1
#define PAR_HIGH_ADDRESS_MASK 0xff

unsigned long bee_arch_thread_pointer(struct task_struct *task, enum bee_user_abi abi)
{
	return task_thread_info(task)->tp_value[0];
}

bool bee_arch_user_regs(struct pt_regs *regs, struct bee_user_regs *out)
{
	const struct pt_regs *user = regs && user_mode(regs) ? regs : task_pt_regs(current);

	if (!user_mode(user))
		return false;
	/* r0 to r15, and the cpsr. */
	for (out->count = 0; out->count < 17; out->count++)
		out->values[out->count] = user->uregs[out->count];
	out->abi = BEE_ABI_ARM;
	out->valid = BIT_ULL(out->count) - 1;
	out->sp = user->ARM_sp;
	out->fp = 0; /* Compilers and instruction sets each lay out their frames differently. */
	out->thread_pointer = current_thread_info()->tp_value[0];
	out->word_bytes = 4;
	out->red_zone_bytes = 0;
	return true;
}

#if __LINUX_ARM_ARCH__ >= 7
/* The MMU translates the address as for a read by the task (ATS1CUR), and touches nothing. */
bool bee_arch_is_ram(unsigned long address)
{
	unsigned int access = uaccess_save_and_enable();
	u32 low, high = 0;

	asm volatile("mcr p15, 0, %0, c7, c8, 2" : : "r"(address));
	isb();
	if (IS_ENABLED(CONFIG_ARM_LPAE))
		asm volatile("mrrc p15, 0, %0, %1, c7" : "=r"(low), "=r"(high));
	else
		asm volatile("mrc p15, 0, %0, c7, c4, 0" : "=r"(low));
	uaccess_restore(access);
	return !(low & PAR_FAILED) &&
	       pfn_valid(((u64)(high & PAR_HIGH_ADDRESS_MASK) << 32 | low) >> PAGE_SHIFT);
}
#else
/* Not every ARMv6 can translate an address on request, so any page that can be read counts. */
bool bee_arch_is_ram(unsigned long address)
{
	u32 word;

	return bee_arch_read_user(&word, round_down(address, sizeof(word)), sizeof(word));
}
#endif

u64 bee_arch_address_mask(void)
{
	return U32_MAX;
}
