# SPDX-License-Identifier: GPL-2.0-or-later
"""The sampler's timer against work that keeps time, and against machines that hold it off."""

import csv

import pytest

from harness.recordings import BACKGROUND, Stacks

MAX_RATE = "/proc/sys/kernel/perf_event_max_sample_rate"
PARAMETERS = "/sys/module/faulty_driver/parameters"
ONE_TIMED_CPU = pytest.mark.vm(cpus=1, icount=True)


@pytest.fixture
def faulty_driver(guest):
    return guest.compile_module("faulty_driver")


@pytest.mark.needs("HIGH_RES_TIMERS", "x86_64")
@ONE_TIMED_CPU
@pytest.mark.long
def test_periodic_work_cannot_keep_step_with_the_sampler(guest, workdir):
    guest.run(f"beeread -F 2000 -o out.folded -- {guest.compile('periodic')} 2000 400")
    stacks = Stacks.read(workdir / "out.folded")
    counts = [stacks.through(f"job{number}").total() for number in range(10)]
    # 40 are due, give or take 6.
    assert 12 < min(counts) and max(counts) < 76, counts


@pytest.mark.needs("x86_64", "SMP", "KPROBES", "kprobes that skip", "not PREEMPT_RT")
@ONE_TIMED_CPU
def test_a_lone_cpu_that_cannot_interrupt_itself_is_refused(guest, faulty_driver):
    done = guest.run(
        f"""
        insmod {faulty_driver} lose_self_ipis=1
        beeread -o out.folded -- /bin/true || echo status $?
        beeread --check || true
        rmmod faulty_driver
        beeread --check
        """,
        timeout=60,
    )
    assert "cannot interrupt itself" in done.stderr and "status 125" in done.stdout
    assert "no   stack samples: this kernel's one CPU" in done.stdout
    assert "yes  stack samples" in done.stdout


@pytest.mark.needs("x86_64", "TRACEPOINTS", "KPROBES", "4.15", "not PREEMPT_RT")
@ONE_TIMED_CPU
@pytest.mark.long
def test_a_late_sample_weighs_the_time_that_it_stands_for(guest, workdir, faulty_driver):
    hz = next(hz for hz in (100, 250, 300, 1000) if f"CONFIG_HZ_{hz}" in guest.config)
    done = guest.run(
        BACKGROUND
        + f"""
        insmod {faulty_driver}
        trap "rmmod faulty_driver; echo $(cat {MAX_RATE}) > {MAX_RATE}" EXIT
        echo {hz} > {MAX_RATE}
        start_recording -d 1h -o out.folded -o out.csv -o out.txt
        for _ in {{1..6}}; do echo 50 > {PARAMETERS}/hold_ms; sleep 0.05; done
        echo 100 > {PARAMETERS}/softirq_ms
        end_recording
        cat {PARAMETERS}/held_us
        """
    )
    stacks = Stacks.read(workdir / "out.folded")
    held = int(done.stdout) / 1e6
    # Each hold may gain or lose a period of 10 ms.
    assert stacks.through("hold_interrupts_[k]").total() / 99 == pytest.approx(held, abs=0.06)
    rows = csv.DictReader((workdir / "out.csv").read_text().splitlines())
    cpu = next(row for row in rows if row["table"] == "cpus")
    idle_share = float(cpu["idle"]) / sum(float(cpu[key]) for key in ("busy", "irq", "idle"))
    assert stacks[("[idle]",)] / stacks.total() == pytest.approx(idle_share, abs=0.08)
    assert stacks.through("spin_in_softirq_[k]").total() == pytest.approx(10, abs=2)
    assert "was sampled late" in done.stderr
    assert "was sampled late" in (workdir / "out.txt").read_text()
