// SPDX-License-Identifier: GPL-2.0-only
#include "clock.h"

#include <linux/math64.h>
#include <linux/random.h>
#include <linux/smp.h>
#include <asm/irq_regs.h>

#include "compat/hrtimer.h"
#include "sampler.h"
#include "session.h"

/* The least time between one sample's end and the next one's start. */
#define MIN_REST_NS (10 * NSEC_PER_USEC)

static u32 slot_length_ns(const struct bee_clock *clock)
{
	return clock->period_ns << clock->slowdown;
}

/* By xorshift, since the kernel's generators may take a lock. */
static u64 random_moment_ns(struct bee_clock *clock)
{
	clock->random ^= clock->random << 13;
	clock->random ^= clock->random >> 17;
	clock->random ^= clock->random << 5;
	return clock->slot_ns + ((u64)clock->random * slot_length_ns(clock) >> 32);
}

/* Moves on to the first slot whose moment is after @now_ns, and gives that moment. */
static u64 advance(struct bee_clock *clock, u64 now_ns)
{
	u64 due_ns;
	u32 length_ns;

	clock->slot_ns += slot_length_ns(clock);
	clock->slowdown = bee_sampler_slowdown(clock->sampler);
	length_ns = slot_length_ns(clock);
	if (now_ns >= clock->slot_ns + length_ns)
		clock->slot_ns += div_u64(now_ns - clock->slot_ns, length_ns) * length_ns;
	due_ns = random_moment_ns(clock);
	if (due_ns > now_ns)
		return due_ns;
	clock->slot_ns += length_ns;
	return random_moment_ns(clock);
}

/* Runs in a hard interrupt, also on PREEMPT_RT. */
static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	struct bee_clock *clock = container_of(timer, struct bee_clock, timer);
	struct bee_sample sample = { .regs = get_irq_regs(), .slowdown = clock->slowdown };
	u64 now_ns = ktime_get_mono_fast_ns(), from_ns = clock->slot_ns, due_ns, end_ns;

	/* A CPU that goes offline hands its timers to another. */
	if (smp_processor_id() != clock->cpu)
		return HRTIMER_NORESTART;
	/* Outside an interrupt there is nothing to sample. The next sample stands for this one too. */
	if (!sample.regs) {
		hrtimer_set_expires(timer, ns_to_ktime(now_ns + clock->period_ns));
		return HRTIMER_RESTART;
	}
	/* If it was held off, it stands for every slot whose moment has passed. */
	due_ns = advance(clock, now_ns);
	sample.period = clock->slot_ns - from_ns;
	bee_sampler_write(clock->sampler, &sample);
	/* However slow a sample is, the CPU gets as long again for its own work. */
	end_ns = max(ktime_get_mono_fast_ns(), now_ns);
	end_ns += clamp_t(u64, end_ns - now_ns, MIN_REST_NS, slot_length_ns(clock));
	hrtimer_set_expires(timer, ns_to_ktime(max(due_ns, end_ns)));
	return HRTIMER_RESTART;
}

/* Runs on the clock's CPU, with interrupts off. */
static void start_here(void *argument)
{
	struct bee_clock *clock = argument;

	clock->slot_ns = ktime_get_mono_fast_ns();
	hrtimer_start(&clock->timer, ns_to_ktime(random_moment_ns(clock)), BEE_HRTIMER_MODE);
}

int bee_clock_start(struct bee_clock *clock, const struct bee_sampler *sampler, unsigned int cpu)
{
	*clock = (struct bee_clock){
		.sampler = sampler,
		.cpu = cpu,
		.period_ns = (u32)NSEC_PER_SEC / (u32)bee_sampler_event(sampler)->period,
	};
	get_random_bytes(&clock->random, sizeof(clock->random));
	clock->random |= 1; /* Xorshift never leaves 0. */
	bee_hrtimer_setup(&clock->timer, on_timer);
	return smp_call_function_single(cpu, start_here, clock, true) ? -ENODEV : 0;
}

void bee_clock_stop(struct bee_clock *clock)
{
	if (clock->sampler)
		hrtimer_cancel(&clock->timer);
	clock->sampler = NULL;
}
