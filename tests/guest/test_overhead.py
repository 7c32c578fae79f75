# SPDX-License-Identifier: GPL-2.0-or-later
"""The module gives way before it takes a CPU over."""

import json

import pytest

from harness.recordings import BACKGROUND, EVERYTHING, Stacks, describe
from lib.host import run

MAX_RATE = "/proc/sys/kernel/perf_event_max_sample_rate"


def samples_in(log):
    events = map(json.loads, log.read_text().splitlines())
    return [event for event in events if event["type"] == "sample"]


@pytest.mark.smoke
def test_past_its_budget_the_rate_falls_and_the_weights_stay_right(guest, beeread, workdir):
    program = guest.compile("three_to_one", "-funwind-tables")
    done = guest.run(
        f"""beeread -F 2000 --max-overhead 0.1% -f no-sched --no-inlines -o x.bee \
            -- chrt --fifo 1 {program} 2"""
    )
    assert "came at a lower rate" in done.stderr
    run(beeread, "-i", "x.bee", "-o", "out.folded", "-o", "out.ndjson", cwd=workdir)
    samples = samples_in(workdir / "out.ndjson")
    weights = [sample["period"] / 500_000 for sample in samples]
    # The first may stand for time before the start, which is left out.
    total = Stacks.read(workdir / "out.folded").total()
    assert sum(weights[1:]) < total <= sum(weights)
    assert all(weight >= sample.get("slowdown", 1) for weight, sample in zip(weights, samples))
    assert max(sample.get("slowdown", 1) for sample in samples) >= 4
    # Together they weigh the time that truly passed, to within a slot at each end.
    # That holds only while the program spins, and not while it waits to be loaded.
    spinning = [sample for sample in samples if sample["time_ns"] > samples[-1]["time_ns"] - 1.8e9]
    passed = spinning[-1]["time_ns"] - spinning[0]["time_ns"]
    assert sum(sample["period"] for sample in spinning[1:]) == pytest.approx(passed, abs=2 * 128e6)


@pytest.mark.needs("x86_64")
def test_once_the_rate_has_fallen_the_stacks_come_back(guest, workdir):
    program = guest.compile("three_to_one", "-funwind-tables")
    guest.run(f"beeread -F 10000 --max-overhead 1 -o out.folded -- {program} 4")
    stacks = Stacks.read(workdir / "out.folded")
    heavy, light = (stacks.through("main", name).total() for name in ("heavy", "light"))
    assert heavy + light > 0.7 * stacks.total()
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.15)


@pytest.mark.needs("TRACEPOINTS")
def test_past_its_budget_stacks_are_dropped_and_switches_are_not(guest, beeread, workdir):
    done = guest.run(
        f"beeread -S offcpu --max-overhead 0.1 -D x.bee -- {guest.compile('pingpong')} 3000"
    )
    described = describe(beeread, workdir / "x.bee")
    assert "raise --max-overhead" in done.stderr and "nothing was lost" in done.stderr
    assert described["stacks"]["overhead"] > 1000
    assert described["events"]["switches"] > 3000


@pytest.mark.needs("TRACEPOINTS")
@pytest.mark.long
def test_at_the_top_rate_with_every_source_the_guest_answers_and_stops(guest, beeread, workdir):
    done = guest.run(
        BACKGROUND
        + f"""
        cat {MAX_RATE}
        for _ in 1 2; do {guest.compile("three_to_one")} 1000 & done
        start_recording -d 1h -F 10000 {EVERYTHING} -o x.bee
        for _ in 1 2 3; do sleep 0.5; done
        end_recording
        cat {MAX_RATE}
        """
    )
    before, after = done.stdout.split()
    assert before == after
    described = describe(beeread, workdir / "x.bee")
    assert described["recording"]["ending"] == "complete"
    assert described["stacks"]["whole"] > 100


def test_the_machines_limit_on_the_rate_is_obeyed(guest, beeread, workdir):
    done = guest.run(
        f"""
        trap "echo $(cat {MAX_RATE}) > {MAX_RATE}" EXIT
        echo 2000 > {MAX_RATE}
        beeread -F 5000 -o x.bee -- true
        """
    )
    assert "the most that kernel.perf_event_max_sample_rate allows" in done.stderr
    assert describe(beeread, workdir / "x.bee")["recording"]["rate"] == "2000 Hz"


@pytest.mark.only_on("6.1-arm64", "debug-nmi")
def test_a_pmus_slow_interrupts_leave_the_machines_limit_as_it_was(guest):
    done = guest.run(
        f"""
        echo 100000 > {MAX_RATE}
        beeread -e cycles -F 999 -o x.bee -- \
            sh -c '{guest.compile("three_to_one")} 1; cat {MAX_RATE}'
        cat {MAX_RATE}
        """
    )
    during, after = map(int, done.stdout.split())
    assert during < after == 100000


@pytest.mark.only_on("6.1-arm64", "debug-nmi")
def test_the_limit_comes_back_after_recorders_that_overlap_and_are_killed(guest):
    done = guest.run(
        BACKGROUND
        + f"""
        echo 100000 > {MAX_RATE}
        {guest.compile("three_to_one")} 1000 &
        until_lowered() {{ while (( $(< {MAX_RATE}) == 100000 )); do sleep 0.1; done; }}
        start_recording -d 1h -e cycles -F 499 -o first.bee
        first=$recorder
        until_lowered
        start_recording -d 1h -e cycles -F 499 -o second.bee
        kill -KILL $first
        sleep 0.5
        until_lowered
        kill -KILL $recorder
        for _ in {{1..100}}; do grep -qs beeread /proc/[0-9]*/comm || break; sleep 0.1; done
        cat {MAX_RATE}
        """
    )
    assert int(done.stdout) == 100000


def test_past_its_budget_a_counter_is_thinned_and_keeps_its_total(guest, workdir):
    script = "import mmap\nfor _ in range(10): mmap.mmap(-1, 4096 * 5000)[::4096] = bytes(5000)"
    done = guest.run(
        f"""beeread -e page-faults -F 5000 --max-overhead 0.1 -o out.folded \
            -- /usr/bin/python3 -S -c '{script}'"""
    )
    assert "came at a lower rate" in done.stderr
    assert Stacks.read(workdir / "out.folded").total() == pytest.approx(50000, rel=0.25)


@pytest.mark.needs("EVENT_TRACING")
def test_a_trace_event_that_counts_nanoseconds_is_one_sample_a_hit(guest, workdir):
    guest.run(
        f"""beeread -e sched:sched_stat_runtime -o out.folded -o out.ndjson \
            -- {guest.compile("three_to_one")} 0.4"""
    )
    runtimes = samples_in(workdir / "out.ndjson")
    assert Stacks.read(workdir / "out.folded").total() == len(runtimes) > 10
    # It fires at each tick and switch. Once for each nanosecond, it would come in hundreds.
    assert len(runtimes) < 3000
