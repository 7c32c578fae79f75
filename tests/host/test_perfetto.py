# SPDX-License-Identifier: GPL-2.0-or-later
"""Hand-made captures, as Perfetto's own importer sees their traces."""

import pytest

from harness.captures import (
    BOOTTIME,
    IDLE,
    MS,
    US,
    Capture,
    Context,
    Loss,
    ProcessFlag,
    Recorded,
    State,
    Stop,
)
from harness.timelines import Description, assert_same_counts
from host.profiles import AWKWARD_NAMES, awkward_capture, run
from host.timelines import sources_capture

pytestmark = pytest.mark.usefixtures("tools")


def ms(column, origin=BOOTTIME):
    """Rounds away the nanoseconds that keep simultaneous events in order."""
    return f"cast(round(({column} - {origin}) / 1e6) as int)"


SPAN = f"{ms('ts')}, {ms('ts + dur')}"
SLICES = f"select cpu, {SPAN}, tid, end_state from sched join thread using (utid) where tid"
GAPS = f"""select track.name, slice.name, {SPAN} from slice join track on track_id = track.id
    where track.name glob 'Lost*' order by 1, ts"""
THREADS = f"""select tid, thread.name, pid, {ms("thread.start_ts")}, {ms("thread.end_ts")}
    from thread left join process using (upid) where tid > 1 order by tid, utid"""
PROCESSES = f"""select p.pid, p.cmdline, parent.pid, {ms("p.start_ts")}, {ms("p.end_ts")}
    from process p left join process parent on p.parent_upid = parent.upid
    where p.pid > 1 order by p.pid, p.upid"""
STACKS = """with recursive path(id, text) as (
        select c.id, f.name from stack_profile_callsite c
        join stack_profile_frame f on frame_id = f.id where parent_id is null
        union all select c.id, text || ';' || f.name from stack_profile_callsite c
        join stack_profile_frame f on frame_id = f.id join path on parent_id = path.id)
    select tid, cpu_mode, text from perf_sample join thread using (utid)
    join path on callsite_id = path.id order by ts"""


@pytest.fixture
def load(beeread, perfetto, tmp_path):
    def load(capture, *options, problems=()):
        path = capture.save(tmp_path / "in.bee") if isinstance(capture, Capture) else capture
        done = run(beeread, "-i", path, "-I", "-o", tmp_path / "out.pb", *options)
        trace = perfetto.open(tmp_path / "out.pb")
        assert set(trace.problems()) == set(problems)
        assert_same_counts(trace, Description(done.stdout))
        return trace

    return load


def ping_pong(rounds, step):
    capture = Capture(cpus=4)
    one, other = capture.thread(10, "ping"), capture.thread(20, "pong", priority=-1)
    capture.running(0, one, cpu=2)
    for i in range(1, rounds + 1):
        capture.waking(i * step, one, other, cpu=2)
        capture.switch(i * step, one, other, cpu=2)
        one, other = other, one
    return capture


def test_states_and_wakers(load):
    capture = Capture()
    a, b = capture.thread(10, "a"), capture.thread(20, "b")
    capture.running(0, a)
    capture.running(0, b, cpu=1)
    capture.switch(1 * MS, b, IDLE, State.UNINTERRUPTIBLE, cpu=1)
    capture.waking(2 * MS, a, b, target_cpu=1)
    capture.switch(3 * MS, a, b, State.PREEMPTED)
    capture.switch(4 * MS, b, a)
    capture.waking(5 * MS, IDLE, b, context=Context.HARDIRQ, cpu=1)
    capture.switch(6 * MS, IDLE, b, cpu=1)
    trace = load(capture)
    assert trace.query(f"{SLICES} order by ts") == [
        (0, 0, 3, 10, "R+"),
        (1, 0, 1, 20, "D"),
        (0, 3, 4, 20, "S"),
        (0, 4, 7, 10, "I"),
        (1, 6, 7, 20, "I"),
    ]
    assert (
        trace.query(
            f"""select {SPAN}, tid, irq_context from thread_state
        join thread on thread.utid = waker_utid where state = 'R' order by ts"""
        )
        == [(2, 3, 10, 0), (5, 6, 0, 1)]
    )


def test_simultaneous_events_keep_their_order_across_bundles(load):
    trace = load(ping_pong(5000, 10 * US))
    assert (
        trace.query(
            """select t.name, waker.name, count(*) from thread_state s join thread t using (utid)
        join thread waker on waker.utid = waker_utid where state = 'R' group by 1, 2"""
        )
        == [("ping", "pong", 2500), ("pong", "ping", 2500)]
    )
    assert trace.query("select distinct cpu, priority from sched where utid order by 2") == [
        (2, -1),
        (2, 120),
    ]


def test_a_duration_ends_the_trace_and_its_slices(load):
    trace = load(ping_pong(10, 150 * MS), "-d500")
    assert trace.query(f"select {ms('start_ts')}, {ms('end_ts')} from trace_bounds") == [(0, 500)]
    assert trace.query(f"{SLICES} order by ts")[-2:] == [
        (2, 300, 450, 10, "S"),
        (2, 450, 500, 20, "I"),
    ]


def test_a_cpu_may_begin_with_a_waking_or_a_switch(load):
    capture = Capture()
    a, b = capture.thread(10, "a"), capture.thread(20, "b")
    capture.waking(1 * MS, a, b)
    capture.switch(2 * MS, a, b)
    assert load(capture).query(f"{SLICES} and dur > 10") == [(0, 2, 3, 20, "I")]


def test_an_empty_capture_still_has_its_extent(load, tmp_path):
    trace = load(Capture().save(tmp_path / "in.bee", end=20 * MS))
    assert trace.value("select end_ts - start_ts from trace_bounds") == 20 * MS


def test_samples_alone(load):
    capture = Capture(recorded=Recorded.SAMPLES)
    a = capture.thread(10, "a")
    inlined = capture.frame(capture.file("/lib/libx.so"), 64, "outer", "inner")
    capture.running(0, a)
    capture.sample(1 * MS, a, capture.stack("main", inlined))
    capture.sample(2 * MS, a, capture.stack("main", "vfs_read_[k]"), cpu=1)
    capture.segment(3 * MS)
    capture.sample(3 * MS, a, capture.stack("main", inlined))
    capture.sample(4 * MS, a, capture.stack("deep", stop=Stop.COPY_LIMIT))
    capture.sample(5 * MS, a, capture.stack(stop=Stop.KERNEL_ONLY))
    capture.sample(6 * MS, IDLE)
    trace = load(capture)
    assert trace.value("select count(*) from sched") == 0
    assert trace.query(STACKS) == [
        (10, "user", "main;outer;inner"),
        (10, "kernel", "main;vfs_read"),
        (10, "user", "main;outer;inner"),
        (10, "user", "[truncated];deep"),
        (10, "kernel", "[no stack]"),
        (0, "kernel", "[idle]"),
    ]
    mappings = dict(trace.query("select name, build_id from stack_profile_mapping"))
    assert mappings["/opt/hive/program"] == "bee0"


def test_awkward_names_stay_text(load, tmp_path):
    trace = load(awkward_capture(tmp_path / "in.bee"))
    assert [row.text for row in trace.query(STACKS)] == list(AWKWARD_NAMES.values())


def run_a_child(capture, time, shell, *command):
    process = capture.process(200, "sh", parent=100)
    child = capture.thread(200, "sh", process)
    capture.fork(time, shell, child)
    capture.switch(time + 1 * MS, shell, child)
    capture.update(time + 2 * MS, process, command="\0".join(command), parent=1)
    capture.update(time + 2 * MS, child, name=command[0])
    capture.exec(time + 2 * MS, child)
    capture.exit(time + 3 * MS, child)
    capture.switch(time + 4 * MS, child, shell, State.ZOMBIE)


def test_the_process_tree_with_a_reused_pid(load):
    capture = Capture()
    shell = capture.thread(100, "sh")
    capture.thread(50, "sleeper")
    capture.thread(2, "kthreadd", capture.process(2, flags=ProcessFlag.KERNEL))
    capture.thread(9, "rcu", capture.process(9, flags=ProcessFlag.KERNEL))
    capture.running(0, shell)
    run_a_child(capture, 10 * MS, shell, "ls", "-l")
    run_a_child(capture, 20 * MS, shell, "cat", "x")
    trace = load(capture, "--all-arguments")
    assert trace.query(PROCESSES) == [
        (2, "kthreadd", 0, None, None),
        (9, "rcu", 2, None, None),
        (50, "sleeper", 1, None, None),
        (100, "sh", 1, None, None),
        (200, "ls -l", 100, 10, 14),
        (200, "cat x", 100, 20, 24),
    ]
    assert trace.query(THREADS)[-2:] == [(200, "ls", 200, 10, 14), (200, "cat", 200, 20, 24)]
    assert trace.query(
        "select name, count(*) from ftrace_event where name glob 'sched_process_ex*' group by 1"
    ) == [("sched_process_exec", 2), ("sched_process_exit", 2)]


def test_a_pid_reused_with_no_fork_or_exit_to_tell(load):
    capture = Capture(recorded=Recorded.SAMPLES)
    capture.sample(1 * MS, capture.thread(10, "old"), capture.stack("main"))
    capture.sample(2 * MS, capture.thread(10, "new"), capture.stack("main"))
    assert (
        load(capture).query(
            """select thread.name, process.name from perf_sample join thread using (utid)
        join process using (upid) order by ts"""
        )
        == [("old", "old"), ("new", "new")]
    )


def test_a_sample_after_the_exit_belongs_to_the_same_thread(load):
    capture = Capture(recorded=Recorded.SAMPLES | Recorded.TASKS)
    a = capture.thread(10, "a")
    capture.exit(1 * MS, a)
    capture.sample(2 * MS, a, capture.stack("do_exit_[k]", stop=Stop.KERNEL_ONLY))
    assert load(capture).query(THREADS) == [(10, "a", 10, None, 2)]


def main_thread_exits_first():
    capture = Capture()
    process = capture.process(10, "server", parent=1, executable="/opt/server")
    main, worker = capture.thread(10, "main", process), capture.thread(11, "worker", process)
    capture.running(0, main)
    capture.fork(1 * MS, main, worker)
    capture.exit(2 * MS, main)
    capture.switch(3 * MS, main, worker, State.ZOMBIE)
    return capture, worker


def test_a_process_outlives_its_main_thread(load):
    capture, worker = main_thread_exits_first()
    capture.switch(4 * MS, worker, IDLE)
    capture.switch(5 * MS, IDLE, worker)
    capture.switch(6 * MS, worker, IDLE, State.DEAD)
    trace = load(capture)
    assert trace.query(PROCESSES) == [(10, "server", 1, None, 6)]
    assert trace.query(THREADS) == [(10, "main", 10, None, 6), (11, "worker", 10, 1, 6)]


def test_a_thread_that_execs_takes_over_the_pid(load):
    capture, worker = main_thread_exits_first()
    capture.update(4 * MS, worker, tid=10, name="fresh")
    capture.exec(4 * MS, worker)
    capture.switch(5 * MS, worker, IDLE)
    trace = load(capture)
    assert [row[1:4] for row in trace.query(f"{SLICES} order by ts")] == [
        (0, 3, 10),
        (3, 4, 11),
        (4, 5, 10),
    ]
    assert trace.query(THREADS) == [(10, "fresh", 10, None, None), (11, "worker", 10, 1, 4)]
    assert trace.query("select name, end_ts from process where pid = 10") == [("fresh", None)]


def test_no_slice_spans_a_gap(load):
    capture = Capture()
    a, b = capture.thread(10, "a"), capture.thread(20, "b")
    capture.running(0, a)
    capture.lost(2 * MS, Loss.SCHED)
    capture.lost(2 * MS, Loss.TASKS)
    capture.lost(3 * MS, Loss.SAMPLES, cpu=1)
    capture.segment(4 * MS)
    capture.running(4 * MS, a)
    capture.lost(5 * MS, Loss.SCHED, 1200, 3 * MS)
    capture.lost(5 * MS, Loss.TASKS, 0, 3 * MS)
    capture.running(5 * MS, b)
    capture.lost(6 * MS, Loss.SAMPLES, 7, 3 * MS, cpu=1)
    capture.lost(7 * MS, Loss.SAMPLES, 2, cpu=1)
    capture.lost(8 * MS, Loss.SCHED)
    trace = load(capture, problems=["ftrace_cpu_has_data_loss", "perf_cpu_lost_records"])
    assert trace.problems()["perf_cpu_lost_records"] == 9
    assert trace.query(f"{SLICES} order by ts") == [(0, 0, 2, 10, "I"), (0, 5, 8, 20, "I")]
    assert trace.query(GAPS) == [
        ("Lost: samples, CPU 1", "lost 7 samples", 3, 6),
        ("Lost: samples, CPU 1", "lost 2 samples", 7, 7),
        ("Lost: sched, CPU 0", "lost 1,200 switches and wakings", 2, 5),
        ("Lost: sched, CPU 0", "lost an unknown number of switches and wakings", 8, 9),
    ]


def test_no_slice_spans_damage_to_the_file(load, tmp_path):
    capture = Capture()
    a = capture.thread(10, "a")
    for time in 0, 10 * MS, 20 * MS:
        capture.segment(time)
        capture.running(time, a)
        capture.sample(time + 5 * MS, a, capture.stack("main"))
    path = capture.save(tmp_path / "in.bee")
    data = bytearray(path.read_bytes())
    data[len(data) * 3 // 5] ^= 0xFF
    path.write_bytes(data)
    trace = load(path, problems=["ftrace_cpu_has_data_loss"])
    [(_, _, start, end)] = trace.query(GAPS)
    assert 5 <= start <= 10
    assert end == 20
    assert trace.query(f"{SLICES} order by ts") == [(0, 0, start, 10, "I"), (0, 20, 26, 10, "I")]


def test_the_sources_have_native_tracks(load):
    trace = load(sources_capture(), problems=["ftrace_cpu_has_data_loss"])
    slices = f"""select track.name, slice.name, {SPAN} from slice join track on track_id = track.id
        where track.name glob '*Cpu*' order by ts"""
    assert trace.query(slices) == [
        ("SoftIrq Cpu 0", "NET_RX", 3, 6),
        ("Irq Cpu 0", "IRQ (eth0)", 4, 5),
        ("Cpu 0 IPIs sent", "IPI to CPU 1: reschedule", 7, 7),
        ("Irq Cpu 1", "IRQ (IPI: reschedule)", 8, 9),
        ("Irq Cpu 1", "IRQ (cut)", 14, 15),
    ]
    assert (
        trace.query(
            f"""select tid, slice.name, {SPAN} from slice join thread_track t on track_id = t.id
        join thread using (utid) order by ts"""
        )
        == [(10, "running", 0, 10), (10, "flush_disk", 2, 13)]
    )
    assert (
        trace.query(
            f"""select name, {ms("ts")}, value from counter join counter_track t on track_id = t.id
        order by name, ts"""
        )
        == [
            ("Cpu 0 IPC", 0, 2.5),
            ("Cpu 0 cycles", 0, 1000),
            ("Cpu 0 instructions", 0, 2500),
            ("cpufreq", 1, 2400000),
            ("cpuidle", 1, 1),
            ("cpuidle", 8, 2**32 - 1),
        ]
    )
    arguments = dict(trace.query("select key, display_value from args"))
    assert arguments["debug.IPC"] == "2.5"
    assert arguments["debug.NUMA node of CPU 1"] == "1"
    assert (arguments["orig_cpu"], arguments["dest_cpu"]) == ("0", "1")


WAITS = f"""select thread.name, slice.name, {SPAN}, extract_arg(slice.arg_set_id, 'debug.stack'),
    extract_arg(slice.arg_set_id, 'debug.waker'),
    extract_arg(slice.arg_set_id, 'debug.waker_stack')
    from slice join thread_track t on track_id = t.id join thread using (utid) order by ts"""


def test_a_wait_has_its_stack_and_its_wakers(load):
    capture = Capture()
    a, b = capture.thread(10, "a"), capture.thread(20, "b")
    capture.running(0, a)
    capture.waiting(0, capture.thread(30, "old"), stack=capture.stack("pause"))
    capture.switch(1 * MS, a, b, stack=capture.stack("main", "lock", "futex_[k]"))
    capture.waking(3 * MS, b, a, stack=capture.stack("work", "unlock"))
    capture.switch(4 * MS, b, a, State.PREEMPTED, stack=capture.stack("work"))
    capture.switch(5 * MS, a, b, State.DEAD)
    heir = capture.thread(10, "heir")
    capture.fork(6 * MS, b, heir)
    capture.switch(6 * MS, b, heir, State.DEAD)
    capture.switch(7 * MS, heir, IDLE, stack=capture.stack("read"))
    trace = load(capture)
    assert trace.query(WAITS) == [
        ("old", "pause", 0, 8, "pause", None, None),
        ("a", "lock < main", 1, 3, "futex_[k]\nlock\nmain", "b", "unlock\nwork"),
        ("b", "preempted in work", 4, 5, "work", None, None),
        ("heir", "read", 7, 8, "read", None, None),
    ]
    assert [row[:2] for row in trace.query(THREADS)] == [
        (10, "a"),
        (10, "heir"),
        (20, "b"),
        (30, "old"),
    ]


def test_a_window_on_one_thread(load):
    trace = load(ping_pong(10, 10 * MS), "--replay-start=25ms", "--replay-end=55ms", "--tid=10")
    assert trace.query(f"select {ms('start_ts')}, {ms('end_ts')} from trace_bounds") == [(25, 55)]
    assert trace.query(f"{SLICES} order by ts") == [(2, 25, 30, 10, "S"), (2, 40, 50, 10, "S")]
    assert trace.query(
        "select name from thread_state join thread on thread.utid = waker_utid where state = 'R'"
    ) == [("pong",)]
