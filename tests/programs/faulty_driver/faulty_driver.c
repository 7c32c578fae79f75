// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives a test's guest the faults of real machines.
 *
 * Writing to the parameter hold_ms keeps interrupts off for that long, and adds the true time to
 * held_us. Writing to softirq_ms sleeps while a timer's softirq spins for that long. With
 * lose_self_ipis=1, on x86, irq_work raises no interrupt, as on a one-core Arm GIC.
 */
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/kprobes.h>
#include <linux/ktime.h>
#include <linux/module.h>
#include <linux/timer.h>

static unsigned long held_us;
module_param(held_us, ulong, 0444);

static bool lose_self_ipis;
module_param(lose_self_ipis, bool, 0444);

static int hold_interrupts(const char *text, const struct kernel_param *parameter)
{
	unsigned int ms;
	ktime_t start;

	if (kstrtouint(text, 10, &ms))
		return -EINVAL;
	local_irq_disable();
	start = ktime_get();
	mdelay(ms);
	held_us += ktime_us_delta(ktime_get(), start);
	local_irq_enable();
	udelay(10); /* The pending interrupt comes here, and not after the return. */
	return 0;
}

static const struct kernel_param_ops hold_operations = { .set = hold_interrupts };
module_param_cb(hold_ms, &hold_operations, NULL, 0200);

static DECLARE_COMPLETION(spun);
static unsigned int spin_ms;

static void spin_in_softirq(struct timer_list *timer)
{
	mdelay(spin_ms);
	complete(&spun);
}

static DEFINE_TIMER(spin_timer, spin_in_softirq);

static int wait_for_softirq(const char *text, const struct kernel_param *parameter)
{
	if (kstrtouint(text, 10, &spin_ms))
		return -EINVAL;
	mod_timer(&spin_timer, jiffies + msecs_to_jiffies(50));
	wait_for_completion(&spun);
	return 0;
}

static const struct kernel_param_ops softirq_operations = { .set = wait_for_softirq };
module_param_cb(softirq_ms, &softirq_operations, NULL, 0200);

static void do_nothing(void)
{
}

static int skip_function(struct kprobe *probe, struct pt_regs *regs)
{
	instruction_pointer_set(regs, (unsigned long)do_nothing);
	return 1;
}

/* A probe that has one of these is never turned into a jump, which could not skip. */
static void after_function(struct kprobe *probe, struct pt_regs *regs, unsigned long flags)
{
}

static struct kprobe raise_probe = {
	.symbol_name = "arch_irq_work_raise",
	.pre_handler = skip_function,
	.post_handler = after_function,
};

static int __init start(void)
{
	return lose_self_ipis ? register_kprobe(&raise_probe) : 0;
}
module_init(start);

static void __exit stop(void)
{
	if (lose_self_ipis)
		unregister_kprobe(&raise_probe);
}
module_exit(stop);

MODULE_DESCRIPTION("Faults for beeprof's tests");
MODULE_LICENSE("GPL");
