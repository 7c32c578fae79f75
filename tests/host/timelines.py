# SPDX-License-Identifier: GPL-2.0-or-later
"""A capture with every optional source, for the tests of the timeline formats."""

from harness.captures import IDLE, MS, Capture, Loss, Span, State


def sources_capture():
    capture = Capture(counter0="cycles", counter1="instructions")
    worker = capture.thread(10, "kworker")
    capture.add("online", cpu=1, node=1)
    capture.running(0, worker)
    capture.running(0, IDLE, cpu=1)
    capture.end(1 * MS, worker, Span.HARDIRQ)  # it began before the recording
    capture.add("frequency", value=2400000)
    capture.add("idle", cpu=1, value=2)
    capture.begin(2 * MS, worker, Span.WORK, "flush_disk")
    capture.begin(3 * MS, worker, Span.SOFTIRQ, "NET_RX", number=3)
    capture.begin(4 * MS, worker, Span.HARDIRQ, "eth0", number=9)
    capture.end(5 * MS, worker, Span.HARDIRQ, number=9)
    capture.end(6 * MS, worker, Span.SOFTIRQ, number=3)
    capture.add("ipi", 7 * MS, thread=worker, target_cpu=1, reason="reschedule")
    capture.add("idle", 8 * MS, cpu=1, value=0)
    capture.begin(8 * MS, IDLE, Span.IPI, "reschedule", cpu=1)
    capture.end(9 * MS, IDLE, Span.IPI, cpu=1)
    capture.add("counters", 10 * MS, thread=worker, counts=[1000, 2500])
    capture.switch(10 * MS, worker, IDLE, State.PREEMPTED)
    capture.add("migrate", 11 * MS, target=worker, from_cpu=0, to_cpu=1)
    capture.switch(12 * MS, IDLE, worker, cpu=1)
    capture.end(13 * MS, worker, Span.WORK, cpu=1)
    capture.begin(14 * MS, worker, Span.HARDIRQ, "cut", cpu=1)
    capture.lost(15 * MS, Loss.DETAIL, cpu=1)
    capture.lost(17 * MS, Loss.DETAIL, 5, 2 * MS, cpu=1)
    capture.end(18 * MS, worker, Span.HARDIRQ, cpu=1)
    return capture
