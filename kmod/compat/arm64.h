/* SPDX-License-Identifier: GPL-2.0-only */
/* How older arm64 kernels differ. */
#ifndef BEE_COMPAT_ARM64_H
#define BEE_COMPAT_ARM64_H

#include "compat/compat.h"

#ifndef read_sysreg /* 4.5 */
#define read_sysreg(name)                                     \
	({                                                    \
		u64 value;                                    \
		asm volatile("mrs %0, " #name : "=r"(value)); \
		value;                                        \
	})
#define write_sysreg(value, name) asm volatile("msr " #name ", %0" : : "r"((u64)(value)))
#endif

#ifndef read_sysreg_par /* 5.10 */
#define read_sysreg_par() read_sysreg(par_el1)
#endif

/* The field moved in 4.17. For a 32-bit task, task_user_tls() gives the one that follows it. */
#define bee_tp_value(task) (task_user_tls(task)[is_compat_thread(task_thread_info(task)) ? -1 : 0])

/* Before 4.10 these did not exist. Without the option they do nothing. */
#ifndef CONFIG_ARM64_SW_TTBR0_PAN
#define uaccess_ttbr0_enable() barrier()
#define uaccess_ttbr0_disable() barrier()
#endif

#endif
