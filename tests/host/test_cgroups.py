# SPDX-License-Identifier: GPL-2.0-or-later
"""Cgroups and throttled time in every output, and the tables that say whose a row is."""

import stat

import pytest

from harness.captures import IDLE, MS, Capture, ProcessFlag, Recorded, State
from harness.scopes import Runs

pytestmark = pytest.mark.usefixtures("tools")

EVERYTHING = sum(Recorded) & ~Recorded.SCOPES
WEB = "/system.slice/web.service"
BLOCKED = 1  # as in enum bee_trigger


@pytest.fixture
def runs(beeread, tmp_path):
    return Runs(beeread, tmp_path)


def in_cgroup(capture, pid, name, cgroup):
    process = capture.process(pid, name, cgroup=cgroup)
    return process, capture.thread(pid, name, process)


@pytest.fixture
def throttled(runs):
    """The job runs for 20 ms, is throttled for 70 and queues for 10. The server moves at 50 ms."""
    capture = Capture(recorded=EVERYTHING)
    _, job = in_cgroup(capture, 10, "job", "/batch/one")
    process, server = in_cgroup(capture, 20, "server", "/")
    capture.running(0, job)
    capture.running(0, server, cpu=1)
    capture.sample(10 * MS, job, capture.stack("main", "crunch"))
    capture.switch(20 * MS, job, IDLE, State.RUNNABLE, stack=capture.stack("main", "crunch"))
    capture.sample(30 * MS, server, capture.stack("main", "start"), cpu=1)
    capture.switch(50 * MS, server, IDLE, cpu=1)
    capture.update(50 * MS, process, cgroup=WEB)
    capture.switch(50 * MS, IDLE, server, cpu=1)
    capture.sample(60 * MS, server, capture.stack("main", "serve"), cpu=1)
    capture.add("throttled", 100 * MS, thread=job, cgroup="/batch", ago=80 * MS, duration=70 * MS)
    capture.add("trigger", thread=job, waited=80 * MS)
    capture.switch(100 * MS, IDLE, job)
    capture.save(runs.folder / "run.bee", end=110 * MS)
    return runs


@pytest.mark.parametrize("view", ["off-cpu", "wall"])
def test_throttled_time_has_a_marker_of_its_own(throttled, view):
    stacks = throttled.stacks("--view", view)
    assert stacks["job", "main", "crunch", "[throttled]"] == 70_000
    assert stacks["job", "main", "crunch", "[preempted]"] == 10_000


def test_the_report_blames_the_limit_and_not_the_idle_cpu(throttled):
    report = throttled.report()
    worst = report.rows("stalls")[0]
    assert (worst["waited"], worst["holder"]) == (70 * MS, "the limit of /batch")
    assert report.facts["trigger"] == (
        "job (10) waited 80.0 ms for CPU 0 from 20.0 ms on; "
        "for 70.0 ms it was throttled in cgroup /batch"
    )
    job = report.rows("threads")[0]
    assert [job[key] for key in ("running", "runnable", "throttled")] == [30 * MS, 10 * MS, 70 * MS]


def test_the_table_follows_a_move(throttled):
    keys = ("cgroup", "name", "running", "throttled", "limited_by")
    assert [tuple(row[key] for key in keys) for row in throttled.report().rows("cgroups")] == [
        ("/batch/one", "", 30 * MS, 70 * MS, "/batch"),
        (WEB, "web.service", 60 * MS, None, ""),
        ("/", "", 50 * MS, None, ""),
    ]


@pytest.mark.parametrize("given", ["web", "/system.slice/", f"/sys/fs/cgroup{WEB}", "*.service"])
def test_the_filter_follows_a_move(throttled, given):
    assert set(throttled.stacks("--cgroup", given)) == {("server", "main", "serve")}


def test_a_profile_is_parted_by_cgroup(throttled):
    assert {(stack[0], stack[-1]) for stack in throttled.stacks("--group-by-cgroup")} == {
        *(("/batch/one", "crunch"), ("/", "start"), (WEB, "serve"))
    }


def test_timelines_show_a_throttle(throttled, perfetto):
    (event,) = (event for event in throttled.events() if event["type"] == "throttled")
    assert (event["tid"], event["cgroup"], event["duration_ns"]) == (10, "/batch", 70 * MS)
    trace = perfetto.open(throttled.replay("out.pb"))
    assert trace.problems() == {}
    assert trace.value("select dur from slice where name = 'throttled in cgroup /batch'") == 70 * MS
    assert b"throttled" in throttled.replay("out.xplane.pb").read_bytes()


def test_a_requests_row_has_its_thread_and_its_throttled_time(runs):
    capture = Capture(recorded=sum(Recorded))
    process, _ = in_cgroup(capture, 10, "api", "/batch")
    worker = capture.thread(11, "worker", process)
    capture.running(0, worker)
    capture.add("request", 1 * MS, thread=worker, kind=0, id=7, name="order")
    capture.switch(20 * MS, worker, IDLE, State.RUNNABLE)
    capture.add("throttled", 90 * MS, thread=worker, cgroup="/batch", ago=70 * MS, duration=70 * MS)
    capture.switch(90 * MS, IDLE, worker)
    capture.add("request", 91 * MS, thread=worker, kind=2, id=7)
    capture.save(runs.folder / "run.bee")
    (row,) = runs.report().rows("slowest_requests")
    keys = ("pid", "process", "tid", "thread", "throttled", "runnable", "unknown")
    assert [row[key] for key in keys] == [10, "api", 11, "worker", 70 * MS, 0, 0]


def test_a_block_counts_for_the_programs_own_function(runs):
    capture = Capture(recorded=EVERYTHING)
    app = capture.thread(10, "app")
    libc = capture.frame(capture.file("/lib/libc.so.6"), 16, "getline")
    kernel = ("vfs_read_[k]", "schedule_[k]", "__schedule_[k]")
    capture.running(0, app)
    for start, frames in ((0, ("main", "load", libc)), (30, ("main", "save", "fsync")), (60, ())):
        capture.switch(start * MS, app, IDLE, stack=capture.stack(*frames, *kernel))
        capture.waking((start + 20 - start // 10) * MS, IDLE, app)
        capture.switch((start + 21 - start // 10) * MS, IDLE, app)
    capture.save(runs.folder / "run.bee")
    rows = runs.report("--off-cpu").rows("functions")
    assert [(row["function"], row["self"]) for row in rows] == [
        *(("load", 20 * MS), ("save", 17 * MS), ("vfs_read", 14 * MS), ("[runnable]", 3 * MS))
    ]


@pytest.mark.parametrize("followed", [True, False])
def test_forked_processes_show_their_titles_where_arguments_may_be_shown(runs, followed):
    capture = Capture(recorded=EVERYTHING, **({"followed": 10} if followed else {}))
    for cpu, title in enumerate(["postgres: checkpointer ", "postgres: walwriter"]):
        process = capture.process(11 + cpu, title, parent=10, flags=ProcessFlag.FOLLOWED)
        capture.running(0, capture.thread(11 + cpu, "postgres", process), cpu=cpu)
    capture.save(runs.folder / "run.bee")
    path = runs.replay("out.csv", "--table", "threads")
    assert ('"postgres: checkpointer"' in path.read_text()) == followed
    assert (stat.S_IMODE(path.stat().st_mode) == 0o600) == followed


def test_a_trigger_on_a_block_tells_all_of_it(runs):
    capture = Capture(recorded=EVERYTHING)
    app = capture.thread(10, "app")
    capture.running(0, app)
    capture.switch(10 * MS, app, IDLE, stack=capture.stack("main", "save", "flock"))
    capture.add("trigger", 510 * MS, thread=app, waited=500 * MS, kind=BLOCKED)
    capture.waking(850 * MS, IDLE, app)
    capture.switch(860 * MS, IDLE, app)
    capture.save(runs.folder / "run.bee")
    trigger = runs.report().facts["trigger"]
    assert trigger == "app (10) was blocked for 840 ms from 10.0 ms on, in save"
    log = runs.events()
    assert [event["kind"] for event in log if event["type"] == "trigger"] == ["blocked"]
