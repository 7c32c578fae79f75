# SPDX-License-Identifier: GPL-2.0-or-later
"""The off-cpu, wall and waker views, the filters, and the report's tables on scheduling."""

import re

import pytest

from harness.captures import (
    IDLE,
    MS,
    US,
    Capture,
    Context,
    Loss,
    ProcessFlag,
    Recorded,
    Span,
    State,
    Stop,
)
from host.profiles import run

pytestmark = pytest.mark.usefixtures("tools")

EVERYTHING = sum(Recorded) & ~Recorded.SCOPES


@pytest.fixture
def replay(beeread, tmp_path):
    def replay(capture, *options, end=100 * MS, status=0):
        path = capture.save(tmp_path / "in.bee", end=end)
        return run(beeread, "-i", path, *options, status=status)

    return replay


@pytest.fixture
def weigh(replay):
    """Gives each stack's weight: milliseconds, or for the cpu view what was counted."""

    def weigh(capture, view, *options):
        lines = replay(capture, "--format=folded", "--view", view, *options).stdout.splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {stack: int(weight) / (1 if view == "cpu" else 1000) for stack, weight in pairs}

    return weigh


def table(report, title):
    rows = report.split(f"\n{title}")[1].split("\n\n")[0].splitlines()[2:]
    return [re.split(r"  +", row.strip()) for row in rows]


def begin(*names, **machine):
    """The first thread runs on CPU 0, and CPU 1 is idle."""
    capture = Capture(recorded=EVERYTHING, **machine)
    threads = [capture.thread(10 * (i + 1), name) for i, name in enumerate(names)]
    capture.running(0, threads[0])
    capture.running(0, IDLE, cpu=1)
    return capture, *threads


def lock_and_hog():
    """The app blocks from 10 to 40 ms, runs from 45, and is preempted from 60 to 80."""
    capture, app, hog = begin("app", "hog")
    capture.waiting(0, hog, State.PREEMPTED)
    capture.sample(5 * MS, app, capture.stack("main", "parse"))
    capture.switch(10 * MS, app, hog, stack=capture.stack("main", "lock", "futex_[k]"))
    capture.waking(40 * MS, hog, app, stack=capture.stack("work", "unlock"))
    capture.switch(45 * MS, hog, app, stack=capture.stack("work", "nap"))
    capture.sample(50 * MS, app, capture.stack("main", "draw"))
    capture.sample(55 * MS, app, capture.stack("main", "draw"))
    capture.waking(60 * MS, app, hog)
    capture.switch(60 * MS, app, hog, State.RUNNABLE, stack=capture.stack("main", "draw"))
    capture.switch(80 * MS, hog, app, State.DEAD)
    return capture


def test_off_cpu_tells_blocked_from_preempted_and_runnable(weigh):
    assert weigh(lock_and_hog(), "off-cpu") == {
        "app;main;lock;futex_[k]": 30,
        "app;main;lock;futex_[k];[runnable]": 5,
        "app;main;draw;[preempted]": 20,
        "hog;[preempted]": 10,
        "hog;work;nap": 15,
    }


def test_wall_time_adds_up_to_each_threads_life(weigh):
    assert weigh(lock_and_hog(), "wall") == {
        "app;main;parse": 15,
        "app;main;draw": 30,
        "app;main;lock;futex_[k];[blocked]": 30,
        "app;main;lock;futex_[k];[runnable]": 5,
        "app;main;draw;[preempted]": 20,
        "hog;[preempted]": 10,
        "hog;[running]": 55,
        "hog;work;nap;[blocked]": 15,
    }


def test_the_waker_is_on_top_of_the_blocked_stack(weigh):
    assert weigh(lock_and_hog(), "waker") == {
        "app;main;lock;futex_[k];[woken by hog];work;unlock": 30,
        "hog;work;nap;[woken by app]": 15,
    }


def test_block_times_count_the_whole_wait_even_if_a_window_clips_it(weigh):
    limits = "--min-block-time=25ms", "--max-block-time=35ms"
    assert weigh(lock_and_hog(), "off-cpu", *limits) == {"app;main;lock;futex_[k]": 30}
    assert weigh(lock_and_hog(), "off-cpu", "--replay-start=35ms", *limits) == {
        "app;main;lock;futex_[k]": 5
    }
    assert set(weigh(lock_and_hog(), "off-cpu", "--max-block-time=10ms").values()) == {5, 10}


@pytest.mark.parametrize("view", ["off-cpu", "wall"])
@pytest.mark.parametrize("cut", ["10ms", "20ms", "42ms", "70ms", "90ms"])
def test_two_windows_add_up_to_the_whole(weigh, view, cut):
    def totals(*all_options):
        found = {}
        for options in all_options:
            for stack, weight in weigh(lock_and_hog(), view, *options).items():
                is_running = view == "wall" and not re.search("blocked|runnable|preempted", stack)
                key = stack.split(";")[0] if is_running else stack
                found[key] = found.get(key, 0) + weight
        return found

    parts = totals([f"--replay-end={cut}"], [f"--replay-start={cut}"])
    assert parts == pytest.approx(totals([]), abs=0.01)


def test_a_thread_that_sleeps_throughout_is_clipped_to_the_capture(weigh):
    capture, _, sleeper = begin("app", "sleeper")
    for time in 3 * MS, 50 * MS:
        capture.segment(time)
        capture.waiting(time, sleeper, stack=capture.stack("main", "pause"))
    assert weigh(capture, "off-cpu") == {"sleeper;main;pause": 100}
    assert weigh(capture, "waker") == {"sleeper;main;pause;[not woken]": 100}


def test_a_waking_that_precedes_its_switch(weigh):
    capture, app = begin("app")
    capture.waking(9 * MS, IDLE, app, cpu=1, context=Context.HARDIRQ)
    capture.switch(10 * MS, app, IDLE, stack=capture.stack("raced"))
    capture.switch(12 * MS, IDLE, app)
    # This one is used up before the thread can leave its CPU.
    capture.waking(20 * MS, IDLE, app, cpu=1, context=Context.HARDIRQ)
    capture.switch(30 * MS, app, IDLE, stack=capture.stack("slept"))
    capture.waking(40 * MS, IDLE, app, context=Context.HARDIRQ)
    capture.switch(40 * MS, IDLE, app)
    assert weigh(capture, "off-cpu") == {"app;raced;[runnable]": 2, "app;slept": 10}


def test_an_interrupt_is_the_waker_and_not_the_thread_that_it_landed_on(weigh, replay):
    capture, app, other = begin("app", "other")
    capture.switch(0, app, other, stack=capture.stack("read"))
    capture.begin(20 * MS, other, Span.HARDIRQ, "eth0", number=9)
    capture.waking(20 * MS, other, app, context=Context.HARDIRQ, stack=capture.stack("spin"))
    capture.end(21 * MS, other, Span.HARDIRQ)
    assert weigh(capture, "waker") == {"app;read;[woken by irq eth0]": 20}
    assert table(replay(capture).stdout, "Top wakers") == [
        ["10", "app", "20.0 ms", "1", "irq eth0"]
    ]


def lossy():
    """CPU 1 loses its switches from 20 to 50 ms."""
    capture, app, sleeper, late = begin("app", "sleeper", "late")
    capture.waiting(0, sleeper, stack=capture.stack("pause"))
    capture.waiting(0, late, State.PREEMPTED)
    capture.lost(20 * MS, Loss.SCHED, cpu=1)
    capture.switch(30 * MS, app, late, stack=capture.stack("read"))
    capture.lost(50 * MS, Loss.SCHED, 9, 30 * MS, cpu=1)
    capture.running(50 * MS, IDLE, cpu=1)
    capture.segment(55 * MS)
    capture.waiting(55 * MS, sleeper, stack=capture.stack("pause"))
    capture.waking(60 * MS, late, app)
    capture.switch(70 * MS, IDLE, app, cpu=1)
    return capture


def test_a_loss_is_unknown_time_and_never_a_stacks(weigh):
    assert weigh(lossy(), "off-cpu") == {
        "app;[unknown]": 30,
        "app;[runnable]": 10,
        "late;[preempted]": 20,
        "late;[unknown]": 10,
        "sleeper;pause": 20,
        "sleeper;[unknown]": 80,
    }
    assert weigh(lossy(), "off-cpu", "--replay-start=40ms") == {
        "app;[unknown]": 20,
        "app;[runnable]": 10,
        "sleeper;[unknown]": 60,
    }


def test_running_time_without_its_samples_is_unknown(weigh):
    capture, app = begin("app")
    capture.sample(10 * MS, app, capture.stack("main"))
    capture.lost(20 * MS, Loss.SAMPLES)
    capture.switch(30 * MS, app, IDLE)
    capture.switch(40 * MS, IDLE, app)
    capture.lost(60 * MS, Loss.SAMPLES, 3, 40 * MS)
    assert weigh(capture, "wall") == {"app;main": 60, "app;[unknown]": 30, "app;[blocked]": 10}


def test_other_events_than_the_clock_weigh_their_period(weigh):
    capture, app = begin("app", event="page-faults")
    capture.sample(1 * MS, app, capture.stack("few"), period=3)
    capture.sample(2 * MS, app, capture.stack("many"), period=500)
    assert weigh(capture, "cpu") == {"app;few": 3, "app;many": 500}
    assert weigh(capture, "wall") == {"app;[running]": 100}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("kprobe:a", "kprobe:b"),
        ("uprobe:/app:a", "uprobe:/lib/x.so:b"),
        ("cpu/event=0x3c,umask=0/u", "cpu/event=0xc0,umask=1/"),
    ],
)
def test_several_events_are_told_apart(weigh, first, second):
    capture, app = begin("app", event=f"{first},{second}", hz=0)
    for sampler in 0, 1, 1:
        capture.sample(1 * MS, app, capture.stack("f"), period=1, sampler=sampler)
    assert weigh(capture, "cpu") == {f"app;f;{first}": 1, f"app;f;{second}": 2}


def crowd():
    capture = Capture(recorded=EVERYTHING)
    server = capture.process(100, "server", parent=1)
    threads = [
        capture.thread(100, "server", server),
        capture.thread(101, "worker-1", server),
        capture.thread(200, "helper", capture.process(200, parent=100)),
        capture.thread(300, "tool", capture.process(300, parent=200)),
        capture.thread(9, "kworker", capture.process(9, flags=ProcessFlag.KERNEL)),
    ]
    for i, thread in enumerate(threads):
        capture.sample((i + 1) * MS, thread, capture.stack("f"), cpu=i % 2)
    capture.sample(9 * MS, IDLE, cpu=1)
    return capture


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ("--tid 101 --tid 9", "worker-1 kworker"),
        ("--no-tid 101 --skip-idle --no-kthread", "server helper tool"),
        ("-p 200", "helper tool"),
        ("-P 100", "kworker [idle]"),
        ("-n serv*", "server worker-1"),
        ("-N server --no-thread-name t??l", "helper kworker [idle]"),
        ("--thread-name *worker* -n server", "worker-1"),
        ("--cpu 1,4-7", "worker-1 tool [idle]"),
        ("--replay-start 2ms -d 2ms", "worker-1 helper"),
    ],
)
def test_filters(weigh, options, left):
    assert {s.split(";")[0] for s in weigh(crowd(), "cpu", *options.split())} == set(left.split())


def test_groups(weigh):
    assert set(weigh(crowd(), "cpu", "--group-by-process", "-n", "server")) == {
        "server (100);server;f",
        "server (100);worker-1;f",
    }
    assert set(weigh(crowd(), "cpu", "--group-by-cpu", "-P", "100")) == {
        "CPU 0;kworker;f",
        "CPU 1;[idle]",
    }


def test_views_of_a_followed_process_leave_out_the_rest(weigh):
    capture = Capture(recorded=EVERYTHING, followed=10)
    app = capture.thread(10, "app", capture.process(10, flags=ProcessFlag.FOLLOWED))
    capture.waiting(0, app, stack=capture.stack("f", stop=Stop.COPY_LIMIT))
    capture.waiting(0, capture.thread(20, "outsider"))
    assert weigh(capture, "off-cpu") == {"app;[truncated];f": 100}
    assert weigh(capture, "off-cpu", "--tid=20") == {"outsider;[blocked]": 100}


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--off-cpu", 1, "-S offcpu"),
        ("--view waker", 1, "-S offcpu,waker"),
        ("--view sleep", 2, "off-cpu wall waker"),
        ("--replay-start 1s", 1, "lasts only 100 ms"),
        ("--replay-end 1s --replay-start 2s", 2, "before --replay-end"),
        ("--min-block-time 2s --max-block-time 1s", 2, "below --max-block-time"),
        ("--cpu 2", 1, "only CPUs 0 to 1"),
        ("--cpu 3-1", 2, "0,2-5"),
        ("--cpu 0,", 2, "0,2-5"),
        ("--tid 77", 0, "no thread passes"),
    ],
)
def test_what_cannot_be_shown_is_explained(replay, options, status, message):
    assert message in replay(Capture(), *options.split(), status=status).stderr


def test_the_report_on_threads(replay):
    report = replay(lock_and_hog()).stdout
    assert table(report, "Thread states") == [
        ["10", "app", "45.0 ms", "25.0 ms", "30.0 ms", "0 ns", "2", "1"],
        ["20", "hog", "55.0 ms", "10.0 ms", "15.0 ms", "0 ns", "2", "0"],
    ]
    assert table(report, "Longest waits for a CPU")[0] == (
        ["10", "app", "20.0 ms", "60.0 ms", "preemption", "0", "20.0 ms", "hog (20)", "exact"]
    )
    assert table(report, "Top blocking stacks")[0][-1] == "lock < main"
    assert table(report, "Top wakers")[0] == ["10", "app", "30.0 ms", "1", "hog (20)"]


def test_blocking_stacks_that_read_alike_are_one_row(replay):
    capture, app = begin("app")
    for i, path in enumerate(["ext4_[k]", "xfs_[k]", "ext4_[k]"]):
        stack = capture.stack("main", "read", path, "wait_on_page_[k]", "schedule_[k]")
        capture.switch(10 * i * MS, app, IDLE, stack=stack)
        capture.switch((11 * i + 1) * MS, IDLE, app)
    assert table(replay(capture).stdout, "Top blocking stacks") == [
        ["10", "app", "6.00 ms", "3", "3.00 ms", "wait_on_page", "read < main"]
    ]


def test_latency_percentiles(replay):
    capture, app, hog = begin("app", "hog")
    for i in range(200):
        time, latency = i * 400 * US, (i * 37 % 200 + 1) * US
        capture.switch(time, app, hog)
        capture.waking(time + US, hog, app)
        capture.switch(time + US + latency, hog, app, State.PREEMPTED)
    assert table(replay(capture).stdout, "Wakeup latency") == [
        ["10", "app", "200", "100 us", "198 us", "200 us", "10.8 ms", "0", "hog (20)"]
    ]


def test_a_stall_is_blamed_on_the_cpu_where_the_thread_queued(replay):
    capture, hog, victim, brief = begin("hog", "victim", "brief")
    capture.waiting(0, victim)
    capture.waking(10 * MS, hog, victim, target_cpu=1)
    capture.add("migrate", 10 * MS, target=victim, from_cpu=1, to_cpu=0)
    capture.switch(55 * MS, hog, brief)
    capture.add("migrate", 60 * MS, target=victim, from_cpu=0, to_cpu=1)
    capture.switch(61 * MS, IDLE, victim, cpu=1)
    capture.add("trigger", 61 * MS, thread=victim, waited=51 * MS)
    report = replay(capture).stdout
    assert "victim (20) waited 51.0 ms for CPU 0 from 10.0 ms on; it was held by hog (10)" in report


@pytest.mark.parametrize("ends", [True, False])
def test_a_trigger_in_mid_stall_reports_all_that_is_known_of_it(replay, ends):
    capture, hog = begin("hog")
    victim = capture.thread(20, "victim")
    capture.waiting(0, victim)
    capture.waking(10 * MS, hog, victim)
    capture.add("trigger", 477 * MS, thread=victim, waited=467 * MS)
    capture.sample(810 * MS, hog)
    if ends:
        capture.switch(810 * MS, hog, victim)
    report = replay(capture).stdout
    assert f"victim (20) waited {'' if ends else 'at least '}800 ms for CPU 0" in report
    assert ("at least" in report.split("Longest waits for a CPU")[1]) != ends


def test_the_report_on_cpus_and_counters(replay):
    capture, app = begin("app", counter0="cycles", counter1="instructions")
    capture.add("online", cpu=1, node=1)
    capture.begin(10 * MS, app, Span.SOFTIRQ, "NET_RX")
    capture.begin(11 * MS, app, Span.HARDIRQ, "eth0")
    capture.end(13 * MS, app, Span.HARDIRQ)
    capture.end(15 * MS, app, Span.SOFTIRQ)
    capture.add("counters", 40 * MS, thread=app, counts=[1000, 2500])
    capture.switch(40 * MS, app, IDLE)
    capture.lost(90 * MS, Loss.SCHED, cpu=1)
    report = replay(capture).stdout
    assert table(report, "CPUs") == [
        ["0", "-", "35.0 ms", "5.00 ms", "3.00 ms", "60.0 ms", "0 ns", "1"],
        ["1", "1", "0 ns", "0 ns", "0 ns", "90.0 ms", "10.0 ms", "0"],
    ]
    assert [row[::4] for row in table(report, "Interrupts and work items")] == [
        ["3.00 ms", "NET_RX"],
        ["2.00 ms", "eth0"],
    ]
    assert table(report, "Counters") == [["10", "app", "1,000", "2,500", "2.50"]]
