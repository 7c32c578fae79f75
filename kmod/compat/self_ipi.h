/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds out whether a lone CPU gets the interrupts that it sends to itself. */
#ifndef BEE_COMPAT_SELF_IPI_H
#define BEE_COMPAT_SELF_IPI_H

#include <linux/types.h>

/*
 * Before Linux 4.9, an SMP kernel addresses them by a mask that a one-core Arm GIC does not have.
 * No irq_work then runs, and perf spins for ever when an event that has queued one is closed.
 * Process context. It sleeps for a fifth of a second before it says no.
 */
bool bee_self_ipi_works(void);

#endif
