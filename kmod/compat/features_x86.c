// SPDX-License-Identifier: GPL-2.0-only
/* As features.c, for x86. */
#include <linux/types.h>

#ifdef TRY_X86_CR3_ADDRESS /* 4.13 */
#include <linux/sched.h>
void *const check = read_cr3_pa;
#endif

#ifdef TRY_X86_UNWIND_ERROR /* 4.12 */
#include <asm/unwind.h>
void *const check = unwind_error;
#endif

#ifdef TRY_X86_UNWIND /* 4.9 */
#include <asm/unwind.h>
#endif

#ifdef TRY_X86_PARTIAL_REGS /* before 4.1 */
#include <asm/processor.h>
const size_t check = offsetof(struct thread_struct, usersp);
#endif

#ifdef TRY_X86_FSBASE /* 4.7 */
#include <asm/processor.h>
const size_t check = offsetof(struct thread_struct, fsbase);
#endif

#ifdef TRY_X86_TRACE_CAN_STOP /* 4.6 to 4.8 */
#include <linux/sched.h>
#include <asm/stacktrace.h>
int address(void *data, unsigned long address, int reliable);
const struct stacktrace_ops check = { .address = address };
#endif

#ifdef TRY_X86_THREAD_SIGNALS_FAULTS /* from 4.8, until 6.9 and its backports */
#include <asm/processor.h>
int check(struct thread_struct *thread)
{
	return thread->sig_on_uaccess_err;
}
#endif

#ifdef TRY_X86_INFO_SIGNALS_FAULTS /* before 4.8 */
#include <linux/sched.h>
int check(struct thread_info *info)
{
	return info->sig_on_uaccess_error;
}
#endif
