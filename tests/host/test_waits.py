# SPDX-License-Identifier: GPL-2.0-or-later
"""What a wait is on: as perf's source finds it in /proc, and as the outputs show it."""

import csv
import gzip
import io
import os
import signal
import subprocess
import time

import pytest

from harness import waits
from harness.captures import IDLE, MS, Capture, Recorded, State, WaitFlag, WaitKind
from harness.programs import SOURCES
from harness.recordings import Stacks
from host.profiles import run

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="this needs root")
PATIENCE_S = 120
NAMES = ("api", "flusher", "idler")
# In waits_on, other threads could have replaced these threads' descriptors.
UNCONFIRMED = {"tcp-client", "tcp-poll", "tcp-listener", "unix-client", "udp"}
UNCONFIRMED |= {"pipe-reader", "pipe-writer", "timerfd", "eventfd"}


def expected_through_perf(ids, folder):
    every = waits.expected(ids, folder)
    return every | {name: (every[name][0], None, None) for name in UNCONFIRMED}


@pytest.fixture
def observe(beeread, tmp_path):
    """Records a running waits_on until the capture says what `expect` gives, and returns both."""
    children = []

    def observe(command, expect):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        children.append(program := subprocess.Popen([*command, tmp_path], **pipes))
        wanted = expect(waits.planted(program.stdout.readline()) | {"command": program.pid})
        capture = tmp_path / "waits.bee"
        options = ["--source", "perf", "-S", "none", "-d", "1h", "-p", str(program.pid)]
        recorder = subprocess.Popen([beeread, *options, "-D", capture, "-o", tmp_path / "out.txt"])
        deadline = time.monotonic() + PATIENCE_S
        while recorder.poll() is None and time.monotonic() < deadline:
            time.sleep(0.2)
            if waits.found(waits.last_waits(beeread, capture), wanted) == wanted:
                break
        recorder.send_signal(signal.SIGTERM)
        recorder.wait()
        return waits.last_waits(beeread, capture), wanted

    yield observe
    for child in children:
        child.communicate()


@needs_root
def test_sleepers_waits_are_named_with_their_holders(beeread, observe, compile_for_host, tmp_path):
    seen, wanted = observe(
        [compile_for_host("waits_on")], lambda ids: expected_through_perf(ids, tmp_path)
    )
    assert waits.found(seen, wanted) == wanted
    ids = {name: seen[name]["wait_object_id"] for name in ("shared", "shared-too", "mutex")}
    assert ids["shared"] == ids["shared-too"] != ids["mutex"]
    unconfirmed = {name for name, wait in seen.items() if wait.get("wait_object_unconfirmed")}
    assert unconfirmed & set(wanted) == UNCONFIRMED
    report = run(beeread, "-i", tmp_path / "waits.bee", "--thread-name", "abandoned").stdout
    assert "The lock's holder is gone: it has exited" in report


@needs_root
@pytest.mark.parametrize("child", ["sleep 0.5 &", "sleep 0.7 3>&-; sleep 0.8 &"])
def test_a_child_that_briefly_inherits_a_pipe_is_not_its_peer(beeread, tmp_path, child):
    # A search starts from the reader's id, so it comes to the child first.
    script = f"/bin/true; /bin/true; exec 3> >(exec cat); {child} sleep 4 3>&-; echo $$"
    capture = tmp_path / "waits.bee"
    options = ["--source", "perf", "-S", "none", "-D", capture, "-o", tmp_path / "out.txt"]
    shell = int(run(beeread, *options, "--", "bash", "-c", script).stdout)
    assert waits.last_waits(beeread, capture)["cat"]["wait_object"] == f"pipe from bash ({shell})"


@needs_root
def test_holders_and_sockets_are_found_in_other_namespaces(observe, compile_for_host, tmp_path):
    def expect(ids):
        main = int(subprocess.check_output(["pgrep", "-P", str(ids["command"])]))
        every = expected_through_perf(ids | {"main": main}, tmp_path)
        same = {name: wait for name, wait in every.items() if wait[2] or name == "unix-server"}
        # Its id for the child would be some other process's here.
        return same | {"child": ("child", None, None)}

    unshare = ["unshare", "--pid", "--net", "--fork", "--mount-proc"]
    seen, wanted = observe([*unshare, compile_for_host("waits_on")], expect)
    assert waits.found(seen, wanted) == wanted
    assert seen["unix-server"]["peer_pid"] == seen["unix-client"]["pid"]


@needs_root
def test_a_sleeper_does_not_get_a_file_that_replaced_its_pipe(observe, compile_for_host, tmp_path):
    wanted = {"to-file": ("other", None, None), "to-pipe": ("pipe", None, None)}
    seen, _ = observe([compile_for_host("replaced_descriptor")], lambda ids: wanted)
    assert waits.found(seen, wanted) == wanted
    assert seen["kept"]["wait_kind"] == "pipe"
    assert seen["to-pipe"]["wait_object_unconfirmed"]
    assert "the module names them" in " ".join((tmp_path / "out.txt").read_text().split())


@needs_root
def test_musls_mutexes_have_a_holder_if_they_keep_one(observe, tmp_path):
    program = tmp_path / "waits_on"
    subprocess.run(["musl-gcc", "-static", "-o", program, SOURCES / "waits_on.c"], check=True)
    wanted = {
        "mutex": ("mutex", "cache_lock", None),
        "recursive": ("mutex", "recursive_lock", "holder"),
        "robust": ("mutex", "robust_lock", "holder"),
        "inheriting": ("mutex", "inheriting_lock", "holder"),
        "member": ("mutex", "pool+0x20", None),
    }
    seen, _ = observe([program], lambda ids: wanted)
    assert waits.found(seen, wanted) == wanted
    assert seen["condition"]["wait_kind"] != "mutex"


@pytest.fixture
def stalled(tmp_path):
    """api waits for a mutex, which flusher holds through two fsyncs. idler waits for work."""
    capture = Capture(recorded=Recorded.SCHED | Recorded.TASKS | Recorded.OFFCPU_STACKS)
    api, flusher, idler = (capture.thread(10 + i, name) for i, name in enumerate(NAMES))
    mutex = capture.wait(WaitKind.FUTEX, "futex", "cache_lock")
    journal = capture.wait(WaitKind.FILE, "fsync", "/data/jour;nal\x1b")
    client = capture.wait(WaitKind.SOCKET, "read", flags=WaitFlag.ACCEPTED)
    syncing = {"state": State.UNINTERRUPTIBLE, "stack": capture.stack("main", "fsync")}
    capture.waiting(0, idler, stack=capture.stack("main", "read"), wait=client)
    capture.running(0, api)
    capture.switch(10 * MS, api, flusher, stack=capture.stack("main", "pthread_mutex_lock"))
    capture.blocked_on(15 * MS, api, mutex, holder=flusher)
    for start, end in (20, 50), (60, 70):
        capture.switch(start * MS, flusher, IDLE, wait=journal, **syncing)
        capture.waking(end * MS, IDLE, flusher)
        capture.switch(end * MS, IDLE, flusher)
    capture.waking(80 * MS, flusher, api)
    return capture.save(tmp_path / "stalled.bee", end=100 * MS)


def table(beeread, capture, *options):
    text = run(beeread, "-i", capture, "--table", "waits", "-o", "-", "--format", "csv", *options)
    keys = ("kind", "call", "object", "idle", "waits", "blocked", "longest")
    return [tuple(row[key] for key in keys) for row in csv.DictReader(io.StringIO(text.stdout))]


def test_the_table_puts_waits_for_work_last(beeread, stalled):
    assert table(beeread, stalled) == [
        ("mutex", "futex", "cache_lock", "no", "1", str(70 * MS), str(70 * MS)),
        ("file", "fsync", "/data/jour;nal\\x1b", "no", "2", str(40 * MS), str(30 * MS)),
        ("socket", "read", "", "yes", "1", str(100 * MS), str(100 * MS)),
    ]


def test_a_window_opens_with_what_each_wait_is_on(beeread, stalled):
    rows = table(beeread, stalled, "--replay-start", "65ms")
    assert [(row[0], row[5]) for row in rows] == [
        ("mutex", str(15 * MS)),
        ("file", str(5 * MS)),
        ("socket", str(35 * MS)),
    ]


def test_grouping_by_wait_parts_the_same_time(beeread, stalled, tmp_path):
    plain, grouped = tmp_path / "plain.folded", tmp_path / "grouped.folded"
    run(beeread, "-i", stalled, "-o", plain)
    run(beeread, "-i", stalled, "-o", grouped, "--group-by-wait")
    stacks = Stacks.read(grouped)
    assert stacks.total() == Stacks.read(plain).total()
    assert {stack[:2] for stack in stacks if stack[0] not in NAMES} == {
        ("mutex cache_lock", "api"),
        ("fsync of /data/jour:nal\\x1b", "flusher"),
        ("read on a socket", "idler"),
    }


def test_pprof_labels_waits_and_changes_no_other_output(beeread, stalled, tmp_path):
    alone, beside, pprof = (tmp_path / name for name in ("a.folded", "b.folded", "b.pprof"))
    run(beeread, "-i", stalled, "-o", alone)
    run(beeread, "-i", stalled, "-o", beside, "-o", pprof)
    assert alone.read_text() == beside.read_text()
    strings = gzip.decompress(pprof.read_bytes())
    assert b"\x09wait_kind" in strings and b"\x10mutex cache_lock" in strings


def test_a_slice_has_its_object_and_holder(beeread, stalled, tmp_path, perfetto):
    run(beeread, "-i", stalled, "-o", tmp_path / "out.pb")
    trace = perfetto.open(tmp_path / "out.pb")
    rows = trace.query(
        "select name, dur, extract_arg(arg_set_id, 'debug.holder_tid') as holder from slice"
        " where extract_arg(arg_set_id, 'debug.wait_kind') = 'mutex'"
    )
    assert [tuple(row) for row in rows] == [
        ("mutex cache_lock: pthread_mutex_lock < main", 70 * MS, 11)
    ]
