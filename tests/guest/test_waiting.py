# SPDX-License-Identifier: GPL-2.0-or-later
"""Why threads were not running, against what the kernel and the programs themselves know."""

import collections
import json
import re
import subprocess

import pytest

from harness import needs
from harness.recordings import BACKGROUND, Stacks
from harness.scopes import record_stalled_request

pytestmark = pytest.mark.needs("TRACEPOINTS")
# Time is then counted in instructions, so a busy host cannot stretch a sleep.
steady_clock = pytest.mark.vm(cpus=1, icount=True)

FTRACE_STATES = {
    "R+": "preempted",
    "R": "runnable",
    "S": "sleeping",
    "D": "uninterruptible",
    "T": "stopped",
    "t": "traced",
    "X": "dead",
    "Z": "zombie",
    "P": "parked",
    "I": "idle",
}
FTRACE_LINE = re.compile(r"-(\d+) +\[(\d+)\] \S+ +([\d.]+): sched_(switch|waking): (.*)")


@pytest.fixture
def replay(beeread, workdir):
    """On the host, where it is quick."""

    def replay(output, *options):
        subprocess.run([beeread, "-R", "-o", output, *options], cwd=workdir, check=True)
        path = workdir / output
        if path.suffix == ".ndjson":
            return [json.loads(line) for line in path.read_text().splitlines()]
        return Stacks.read(path) if path.suffix == ".folded" else path

    return replay


def ftrace_events(text):
    by_cpu = collections.defaultdict(list)
    for tid, cpu, seconds, kind, rest in FTRACE_LINE.findall(text):
        fields = dict(re.findall(r"(\w+)=(\S+)", rest))
        if kind == "switch":
            state = FTRACE_STATES[fields["prev_state"]]
            what = (kind, int(fields["prev_pid"]), state, int(fields["next_pid"]))
        else:
            what = (kind, int(tid), int(fields["target_cpu"]), int(fields["pid"]))
        by_cpu[int(cpu)].append((float(seconds) * 1e9, what))
    return by_cpu


def our_events(log):
    by_cpu = collections.defaultdict(list)
    for event in log:
        if event["type"] == "switch":
            what = ("switch", event["tid"], event["state"], event["next_tid"])
        elif event["type"] == "waking":
            what = ("waking", event["tid"], event["target_cpu"], event["target_tid"])
        else:
            continue
        by_cpu[event["cpu"]].append((log[0]["origin_monotonic_ns"] + event["time_ns"], what))
    return by_cpu


def without_cpus(events):
    return [(*what[:2], what[3]) if what[0] == "waking" else what for what in events]


def woken_in_passing(by_cpu):
    """The switches, as (cpu, index), whose threads another CPU began to wake in that instant."""
    wakings = collections.defaultdict(list)
    for cpu, events in by_cpu.items():
        for time, (kind, *_, target) in events:
            if kind == "waking":
                wakings[target].append((cpu, time))
    return {
        (cpu, index)
        for cpu, events in by_cpu.items()
        for index, (time, (kind, tid, *_)) in enumerate(events)
        if kind == "switch"
        and any(other != cpu and abs(at - time) < 20_000 for other, at in wakings[tid])
    }


def without_states(events, indexes):
    return [(*what[:2], None, what[3]) if i in indexes else what for i, what in enumerate(events)]


@pytest.mark.needs("EVENT_TRACING", "states in ftrace")
def test_switches_and_wakings_are_those_of_ftrace(guest, workdir, replay):
    guest.run(
        f"""{BACKGROUND}
        t=$TRACING/instances/ours
        mkdir $t; trap "rmdir $t" EXIT
        echo 0 > $t/tracing_on; echo mono > $t/trace_clock
        echo sched_switch sched_waking > $t/set_event
        start_recording -d 1h -S none -o beeprof.bee
        echo 1 > $t/tracing_on
        {guest.compile("waits")} mutex & waits=$!
        {guest.compile("pingpong")} 200
        sleep 100 & kill -STOP $!; sleep 0.2; kill -KILL $!
        wait $waits
        echo 0 > $t/tracing_on
        end_recording
        cat $t/trace > ftrace.txt"""
    )
    theirs = ftrace_events((workdir / "ftrace.txt").read_text())
    ours = our_events(replay("out.ndjson"))
    # Before Linux 5.18 each probe reads the state for itself, and a waker may come between.
    passing = woken_in_passing(theirs) if needs.lacking(guest.kernel, ["5.18"]) else set()
    for cpu, expected in theirs.items():
        # ftrace's times are rounded, and its probe runs a moment before or after ours.
        later = sum(time < expected[0][0] for time, _ in ours[cpu])
        found = [what for _, what in ours[cpu]]
        candidates = [found[start : start + len(expected)] for start in range(later - 3, later + 3)]
        wanted = [what for _, what in expected]
        raced = {index for at, index in passing if at == cpu}
        (ours_too, *_) = (
            run
            for run in candidates
            if without_cpus(without_states(run, raced))
            == without_cpus(without_states(wanted, raced))
        )
        # Between the two probes, another CPU may move a woken thread that has not yet slept.
        assert sum(a != b for a, b in zip(ours_too, wanted)) <= len(wanted) / 100
    everything = [what for events in theirs.values() for _, what in events]
    assert len(everything) > 400
    states = {state for kind, _, state, _ in everything if kind == "switch"}
    assert states >= {"runnable", "sleeping", "stopped", "zombie", "dead"}


@pytest.mark.smoke
def test_the_waker_of_a_mutex_is_the_function_that_released_it(guest, replay):
    program = guest.compile("waits", "-fomit-frame-pointer")
    guest.run(f"beeread --view waker -o live.folded -- {program} mutex")
    waits = replay("out.folded", "--view=waker").through("waiter", "take_ledger")
    # The rest are page faults.
    locking = waits.where(lambda stack: any("futex" in frame for frame in stack))
    released = locking.through("wait_for_ledger", "[woken by owner]", "main", "release_ledger")
    assert released.total() > 0.9 * locking.total() > 0
    assert not waits.through("[truncated]")


@pytest.mark.smoke
def test_a_wait_is_one_stack_whether_it_began_before_the_recording_or_in_it(guest, replay):
    program = guest.compile("large_frames", "-fomit-frame-pointer", "-funwind-tables")
    done = guest.run(
        f"""{BACKGROUND}
        cp {program} /var/tmp
        /var/tmp/large_frames pause & sleeper=$!
        wake_it() {{
            kill -USR1 $sleeper
            until grep -q 'frames) S' /proc/$sleeper/stat; do sleep 0.1; done
            sleep 0.2
        }}
        until grep -q 'SigCgt:.*200$' /proc/$sleeper/status; do sleep 0.1; done
        wake_it
        start_recording --no-inlines -d 1h -p $sleeper --off-cpu -o beeprof.bee
        wake_it
        # With a second tracer, the tracepoint calls its probes by way of another function.
        export sleeper; export -f wake_it
        beeread -S none -o /run/other.bee -- bash -c wake_it
        end_recording
        echo $sleeper"""
    )
    log = [e for e in replay("out.ndjson") if e.get("state") == "sleeping"]
    kinds = [event["type"] for event in log if event["tid"] == int(done.stdout)]
    assert kinds == ["waiting", "switch", "switch"]
    # On EL 7, a call that begins during a recording does enter the kernel by another way.
    (wait,) = {
        tuple(frame.replace("tracesys", "system_call_fastpath") for frame in stack)
        for stack in replay("out.folded", "--view=wall").through("[blocked]")
    }
    assert Stacks([wait]).through("_start", "main", "waits_under_512k", "pause", "schedule_[k]")


def test_the_readers_helpers_give_no_stacks_but_a_child_that_it_inherits_does(guest, replay):
    done = guest.run(
        f"""{BACKGROUND}
        mkdir bin
        printf '#!/bin/bash\\n%s\\n' \\
            'bash -c "until [ -e over ]; do sleep 0.1; done" > /dev/null & echo $! > child
            exec {guest.beeread} "$@"' > bin/beeread
        chmod +x bin/beeread
        PATH=$PWD/bin:$PATH start_recording -d 1h -S offcpu --no-inlines -o beeprof.bee
        switches() {{ grep ^voluntary /proc/$(< child)/status; }}
        before=$(switches)
        while [ "$(switches)" = "$before" ]; do sleep 0.1; done
        cat child
        touch over
        end_recording"""
    )
    child = int(done.stdout)
    switches = [event for event in replay("out.ndjson") if event["type"] == "switch"]
    helpers = [switch for switch in switches if switch["thread"] == "beeread-files"]
    assert helpers and not any("stack" in switch for switch in helpers)
    assert any("stack" in switch for switch in switches if switch["pid"] == child)


def test_a_loss_is_unknown_time(guest, replay):
    done = guest.run(
        f"""{BACKGROUND}
        sleep 1000 &
        echo $!
        until grep -q '(sleep) S' /proc/$!/stat; do sleep 0.1; done
        start_recording -d 1h --ring-size 64K --off-cpu -o live.folded
        kill -STOP $recorder
        {guest.compile("pingpong")} 800
        kill -CONT $recorder
        end_recording"""
    )
    log = replay("out.ndjson")
    gap_ns = next(e["time_ns"] for e in log if e["type"] == "lost" and e["kind"] == "sched")
    # By its id, since the script's own waiting runs other sleeps.
    sleeper = "-p", done.stdout.split()[0]
    before = replay("before.folded", "--off-cpu", f"--replay-end={gap_ns}ns", *sleeper)
    assert before.where(lambda stack: "nanosleep" in "".join(stack))
    after = replay("after.folded", "--off-cpu", f"--replay-start={gap_ns + 1}ns", *sleeper)
    assert list(after) == [("sleep", "[unknown]")]


@pytest.mark.needs("SMP", "x86_64")
def test_the_sources_reach_perfetto_and_the_report(guest, perfetto, replay):
    guest.run(
        f"""beeread -f ipi,wq,idle,freq --pmu page-faults -o beeprof.bee -- \\
        sh -c 'taskset -c 0 true; taskset -c 1 true; {guest.compile("pingpong")} 200; sleep 1'"""
    )
    trace = perfetto.open(replay("out.pb"))
    assert trace.problems() == {}

    def count(sql):
        return trace.value(f"select count(*) from {sql}")

    slices = "slice join track on track.id = track_id where"
    assert count(f"{slices} track.name glob 'Irq Cpu *' and slice.name glob '*timer*'") > 0
    assert count(f"{slices} track.name glob 'SoftIrq Cpu *' and slice.name = 'TIMER'") > 0
    assert count(f"{slices} slice.name glob 'IRQ (IPI: *'") > 0
    assert count(f"{slices} track.name = 'Off CPU' and slice.name glob '*nanosleep*'") > 0
    assert count("slice where category = 'workqueue' and name not glob '0x*'") > 0
    assert count("slice where dur < 0") == 0
    assert count("counter join counter_track t on t.id = track_id where name = 'cpuidle'") > 0
    assert count("ftrace_event where name = 'sched_migrate_task'") > 0
    assert trace.value("select sum(int_value) from args where key = 'debug.page-faults'") > 100
    report = replay("out.txt", "-n", "sleep").read_text()
    timer = "softirq HRTIMER" if "CONFIG_PREEMPT_RT" in guest.config else r"irq \S*timer"
    assert re.search(rf"Top wakers(\n.+)*\n +\d+ +sleep .* {timer}", report)


@steady_clock
def test_two_naps_weigh_what_they_took(guest, replay):
    guest.run(f"beeread --off-cpu -o live.folded -- {guest.compile('waits')} nap")
    stacks = replay("out.folded", "--off-cpu")
    for function, microseconds in ("nap_briefly", 100_000), ("nap_long", 300_000):
        naps = stacks.through("_start", "main", function)
        assert naps.total() == pytest.approx(microseconds, rel=0.05)
        ends = (stack[-2 if stack[-1] in ("[runnable]", "[preempted]") else -1] for stack in naps)
        assert all(frame.endswith("_[k]") for frame in ends)


@steady_clock
def test_preempted_time_has_the_stack_where_the_thread_was_stopped(guest, replay):
    pingpong, waits = (guest.compile(name, "-funwind-tables") for name in ("pingpong", "waits"))
    guest.run(f"beeread --off-cpu -o beeprof.bee -- sh -c '{pingpong} 2000; {waits} compete'")
    preempted = replay("out.folded", "--off-cpu").through("[preempted]")
    in_call = preempted.where(lambda stack: stack[0] in ("ping", "pong"))
    # A thread that exits has no user stack left, and one preemption there can outweigh the game.
    playing = in_call.where(lambda stack: "do_exit_[k]" not in stack)
    # Which of the two calls is preempted depends on the scheduler's version.
    calls = playing.through("_start", "main", "write") + playing.through("_start", "main", "read")
    assert calls.total() > playing.total() / 2
    in_own_code = preempted.where(lambda stack: stack[0] == "eager")
    assert in_own_code.through("work_and_sleep").total() > in_own_code.total() * 0.9
    assert all(len(stack) > 2 for stack in in_call + in_own_code)


@steady_clock
def test_a_request_runs_for_as_long_as_its_threads_clock_says(guest, workdir):
    _, row, on_cpu, _ = record_stalled_request(guest, workdir)
    assert 5e6 < row["running"] < on_cpu * 1.1 + 2e6


@steady_clock
@pytest.mark.needs("SCHED_INFO")
def test_running_and_runnable_times_are_the_kernels(guest, replay):
    done = guest.run(
        f"""echo 1 > /proc/sys/kernel/sched_schedstats || true
        beeread --view wall -o live.folded -- {guest.compile("waits")} compete"""
    )
    lines = [map(int, line.split()) for line in done.stdout.splitlines()]
    assert len(lines) == 3
    sleeps = [line for line in replay("out.ndjson") if line.get("state") == "sleeping"]
    compared = 0
    for tid, switches, running_ns, runnable_ns, counted_waits in lines:
        # The kernel's sums were read in its last sleep, and so lack what it takes to exit.
        end_ms = max(line["time_ns"] for line in sleeps if line["tid"] == tid) // 10**6 + 2
        # By id, since its first wait comes before it has taken its name.
        own = replay("out.folded", "--view=wall", f"--tid={tid}", f"--duration={end_ms}ms")
        runnable = own.through("[runnable]") + own.through("[preempted]")
        running = own - runnable - own.through("[blocked]")
        assert not own.through("[unknown]")
        assert running.total() == pytest.approx(running_ns / 1000, rel=0.02)
        if counted_waits < switches:
            # The kernel's sum leaves out a preemption that comes on the way into a sleep.
            assert runnable.total() > runnable_ns / 1000
        else:
            assert runnable.total() == pytest.approx(runnable_ns / 1000, rel=0.02)
            compared += 1
    assert compared


@steady_clock
@pytest.mark.slow
@pytest.mark.only_on("6.1-arm64")
def test_a_pmu_gives_each_threads_instructions_and_ipc(guest, replay):
    program = guest.compile("waits")
    guest.run(f"beeread --pmu cycles --pmu instructions -o beeprof.bee -- {program} compete")
    table = replay("out.txt").read_text().split("\nCounters\n")[1].split("\n\n")[0]
    rows = {name: rest for _, name, *rest in map(str.split, table.splitlines())}
    # Here an instruction takes a nanosecond and a cycle.
    for name, milliseconds in ("eager", 96), ("steady", 72), ("lazy", 60):
        _, instructions, ipc = rows[name]
        assert int(instructions.replace(",", "")) == pytest.approx(milliseconds * 1e6, rel=0.05)
        assert float(ipc) == pytest.approx(1, abs=0.02)
