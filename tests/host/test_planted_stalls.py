# SPDX-License-Identifier: GPL-2.0-or-later
"""The report names planted causes, in one program and in real servers, recorded through perf."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness.findings import (
    CLOCK,
    MS,
    TIME,
    Planted,
    assert_no_stall,
    findings,
    near,
    opening,
    opening_of,
    table,
    who,
)
from harness.terminal import wait_until
from lib.host import CHECKOUT

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="this needs root")
CASES = ("fsync", "chain", "socket", "inversion", "flock", "idle", "deadlock")
PERF = ("--source", "perf", "--no-inlines")
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
# So that a busy host neither blurs what a server measures, nor starves the recorder.
URGENT = ("chrt", "--fifo", "1")


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@contextlib.contextmanager
def running(*command, ending=signal.SIGINT, **options):
    with subprocess.Popen(command, text=True, **options) as child:
        try:
            yield child
        finally:
            child.send_signal(ending)


@contextlib.contextmanager
def recording(beeread, pid, capture, *options):
    """Leaves the report beside the capture."""
    outputs = ("-D", capture, "-o", capture.with_suffix(".txt"))
    command = (*URGENT, beeread, *PERF, "-p", str(pid), *outputs, *options)
    with running(*command, stderr=subprocess.PIPE) as recorder:
        while "recording" not in (line := recorder.stderr.readline()):
            assert line
        yield
        recorder.send_signal(signal.SIGINT)
        said = recorder.stderr.read()
        assert recorder.wait() == 0, said


@pytest.fixture(scope="module")
def planted(beeread, compile_for_host):
    # On a disk, where fsync has something to wait for.
    with tempfile.TemporaryDirectory(dir=CHECKOUT / "build") as folder:
        command = (*URGENT, beeread, *PERF, "--", compile_for_host("planted_stalls"), *CASES)
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        assert done.stdout.startswith("Deadlock: "), done.stdout
        yield Planted(beeread, Path(folder, "beeprof.bee"), done.stderr, has_module=False)


@pytest.mark.parametrize("case", CASES)
def test_the_planted_cause_is_named(planted, case):
    getattr(planted, f"check_{case}")()


def test_a_pool_that_takes_turns_trips_no_trigger(beeread, compile_for_host, tmp_path):
    trigger = ("--flight-record", "1h", "--trigger-blocked", "150ms", "-o", "x.txt")
    program = (compile_for_host("planted_stalls"), "idle", "chain")
    output_of(*URGENT, beeread, *PERF, *trigger, "--", *program, cwd=tmp_path)
    said = re.search(r"Trigger +(.*)", (tmp_path / "x.txt").read_text())[1]
    assert re.match(rf"({who('first')}|{who('second')}) was blocked", said), said


@pytest.fixture
def postgres():
    """A server of the test's own, and the command that talks to it."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, NOBODY["user"])
        output_of(programs / "initdb", "-N", "-Atrust", "-Ubee", folder, cwd=folder, **NOBODY)
        server = (programs / "postgres", "-D", folder, "-k", folder, "-h", "", "-F")
        psql = (programs / "psql", "-XqAt", "-h", folder, "-Ubee", "postgres")
        with running(*server, "--autovacuum=off", cwd=folder, **NOBODY) as child:
            output_of("chrt", "--fifo", "-p", "1", str(child.pid))
            wait_until(
                lambda: not subprocess.run([*psql, "-c", ""], capture_output=True).returncode
            )
            yield child.pid, psql


def test_a_row_lock_in_postgresql(beeread, postgres, tmp_path):
    pid, psql = postgres
    capture = tmp_path / "x.bee"
    update = "update orders set state = state + 1;"
    output_of(*psql, "-c", f"create table orders as select 1 as state; {update}")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1}
    # Neither part of the wait is as long as that.
    trigger = ("--flight-record", "1h", "--trigger-blocked", "1100ms")
    with recording(beeread, pid, capture, *trigger), running(*psql, **pipes) as holder:
        print(f"begin; {update} select pg_backend_pid();", file=holder.stdin)
        holder_pid = holder.stdout.readline().strip()
        time.sleep(1.2)  # It waits for its client in the same epoll_wait, which trips nothing.
        with running(*URGENT, *psql, "-c", r"\timing", "-c", update, **pipes) as waiter:
            waits = "select count(*) from pg_locks where not granted"
            wait_until(lambda: output_of(*psql, "-c", waits).strip() == "1")
            # Past deadlock_timeout, at which the waiter wakes and goes back to sleep.
            print("select pg_sleep(1.2); commit;", file=holder.stdin)
            measured_ms = float(re.search(r"Time: ([\d.]+) ms", waiter.communicate()[0])[1])
        holder.communicate()
        wait_until((tmp_path / "x.1.txt").exists)
    window = (tmp_path / "x.1.txt").read_text()
    words = opening_of(window)[0]
    assert re.search(rf"Trigger +{re.escape(words.split(' stalled')[0])} was blocked", window)
    assert re.match(
        rf"{who('postgres')} stalled {TIME} {CLOCK}, in heap_update, "
        rf"on a lock \(XactLockTableWait\)\.\n  It was held by postgres \({holder_pid}\), "
        rf"which spent [^\n]*{TIME} in epoll_\w+, under [\w <]*pg_sleep",
        words,
    ), words
    stall = next(each for each in findings(beeread, capture) if each.kind == "stall")
    assert stall.ns / MS == near(measured_ms)
    assert stall.ms_of("postgres", "blocked", within="pg_sleep") == near(1200)
    lock = table(beeread, capture, "locks")[0]
    assert (lock["waits"], lock["holder"]) == ("1", f"postgres ({holder_pid})")


@pytest.fixture
def redis(tmp_path):
    """A server of the test's own, and a function that sends it a command."""
    server = ("redis-server", "--port", "0", "--unixsocket", "socket", "--save", "")
    server += ("--enable-debug-command", "yes", "--logfile", "log")
    with running(*URGENT, *server, cwd=tmp_path, ending=signal.SIGKILL) as child:
        wait_until((tmp_path / "socket").exists)
        yield child.pid, lambda *words: output_of("redis-cli", "-s", "socket", *words, cwd=tmp_path)


def test_a_slow_script_and_a_save_in_redis(beeread, redis, tmp_path):
    pid, ask = redis
    capture = tmp_path / "x.bee"
    ask("debug", "populate", "400000", "key", "100")
    with recording(beeread, pid, capture):
        for command in (("ping",), ("eval", "for i = 1, 5e7 do end", "0"), ("save",), ("ping",)):
            ask(*command)
            time.sleep(0.2)
    log = ask("slowlog", "get")
    report = "\n\n".join(opening_of(capture.with_suffix(".txt").read_text()))
    found = [each for each in findings(beeread, capture) if each.kind == "busy loop"]
    for command, function in ("eval", "evalGenericCommand"), ("save", "rdbSave"):
        words = rf"{who('redis-server')} kept its event loop busy for [^\n]*\n(  .*\n)+"
        told = re.search(rf"^({words})  Its stack: [\w <]*\b{function} < ", report, re.M)
        assert told, report
        (turn,) = (each for each in found if told[0].startswith(each.text))
        assert turn.ns / MS == near(int(re.search(rf"(\d+)\n{command}\n", log)[1]) / 1000)


@pytest.mark.long
def test_the_fork_of_a_background_save_in_redis(beeread, redis, tmp_path):
    pid, ask = redis
    capture = tmp_path / "x.bee"
    # The time of a fork goes with the memory that is mapped.
    for number in range(4):
        ask("setrange", f"large{number}", str(500 * 2**20), "x")
    # The child is to write next to nothing before it is stopped.
    ask("config", "set", "rdb-key-save-delay", "10000000")
    with recording(beeread, pid, capture):
        time.sleep(0.3)
        ask("bgsave")
        time.sleep(0.3)
    ask("flushall", "async")
    fork_ms = int(re.search(r"latest_fork_usec:(\d+)", ask("info", "stats"))[1]) / 1000
    turn = findings(beeread, capture, "--tid", str(pid))[0]
    assert (turn.kind, turn.function) == ("busy loop", "redisFork"), turn.text
    assert turn.ns / MS == near(fork_ms)


@pytest.mark.long
def test_idle_servers_have_no_stall(beeread, postgres, redis, tmp_path):
    capture = tmp_path / "x.bee"
    with running(*postgres[1], stdin=subprocess.PIPE) as client:
        with recording(beeread, os.getpid(), capture):
            time.sleep(1.5)
        client.communicate()
    servers = ("-n", "postgres", "-n", "redis-server")
    names = {row["thread"] for row in table(beeread, capture, "threads", *servers)}
    assert {"postgres", "redis-server"} <= names
    found = findings(beeread, capture, *servers)
    assert_no_stall(found)
    assert bool(opening(beeread, capture, *servers)) == bool(found)


@pytest.mark.long
def test_a_hog_that_is_not_followed_has_its_stack(beeread, compile_for_host, tmp_path):
    program, capture = compile_for_host("stall"), tmp_path / "x.bee"
    with running(program, "victim", ending=signal.SIGKILL) as victim:
        with recording(beeread, victim.pid, capture):
            output_of(program, "hog", "300")
    stall = findings(beeread, capture)[0]
    assert (stall.thread, stall.causes[0].kind) == ("victim", "runnable")
    hog = stall.causes[0].causes[0]
    assert (hog.thread, hog.function) in {("hog", "main"), ("hog", "now_ms")}
    assert output_of(beeread, "-i", capture, "--format", "folded").count("hog;") == 0
