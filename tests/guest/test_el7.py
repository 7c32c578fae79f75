# SPDX-License-Identifier: GPL-2.0-or-later
"""EL 7, whose entry code saves only some registers, and whose scheduler has no sched_waking."""

import collections
import json

import pytest

from harness.recordings import Stacks

pytestmark = [pytest.mark.built_tree, pytest.mark.needs("not 4.1", "x86_64")]

# With no scheduling domains, no two CPUs share a cache.
APART = """
mkdir -p /run/cpuset
mount -t cgroup -o cpuset none /run/cpuset
trap 'echo TTWU_QUEUE >/sys/kernel/debug/sched_features
    echo 1 >/run/cpuset/cpuset.sched_load_balance; umount /run/cpuset' EXIT
echo 0 >/run/cpuset/cpuset.sched_load_balance
"""
ROUNDS = 200
GAME = f"""
import os
there, back = os.pipe(), os.pipe()
is_ping = bool(os.fork())
os.sched_setaffinity(0, [int(is_ping)])
comm = os.open("/proc/self/comm", os.O_WRONLY)
# Before and after, a device wakes them from page faults.
for name in b"before", b"ping" if is_ping else b"pong", b"after":
    os.write(comm, name)
    for _ in range({ROUNDS}):
        os.write(there[1], b"x") if is_ping else os.read(there[0], 1)
        os.read(back[0], 1) if is_ping else os.write(back[1], b"x")
"""


def wakers_of_pong(path):
    events = map(json.loads, path.read_text().splitlines())
    return collections.Counter(
        event["thread"] if event["context"] == "task" else event["context"]
        for event in events
        if event["type"] == "waking" and event["target_thread"] == "pong"
    )


@pytest.mark.needs("SMP", "CPUSETS", "SCHED_DEBUG")
def test_a_waker_with_another_cache_is_unknown_until_the_remedy_is_taken(guest, workdir):
    (workdir / "game.py").write_text(GAME)
    guest.run(
        f"""{APART}
        beeread -S none -o queued.ndjson -- python3 -S game.py 2>queued.log
        echo NO_TTWU_QUEUE >/sys/kernel/debug/sched_features
        beeread -S none -o direct.ndjson -- python3 -S game.py 2>direct.log"""
    )
    queued, direct = (wakers_of_pong(workdir / f"{name}.ndjson") for name in ("queued", "direct"))
    assert queued["unknown"] > ROUNDS / 2 and set(queued) <= {"unknown", "before", "ping", "after"}
    assert direct["ping"] > ROUNDS / 2 and "unknown" not in direct
    assert "NO_TTWU_QUEUE" in (workdir / "queued.log").read_text()
    assert "NO_TTWU_QUEUE" not in (workdir / "direct.log").read_text()


@pytest.mark.parametrize("source", ["module", "perf"])
def test_a_system_call_has_its_own_callers(guest, workdir, source):
    reading = "dd if=/dev/urandom of=/dev/null bs=64k count=400"
    guest.run(f"beeread --source {source} --no-inlines -o out.folded -- {reading}")
    stacks = Stacks.read(workdir / "out.folded").through("dd", "urandom_read_[k]")
    whole = stacks.through("__libc_start_main", "read", "tracesys_[k]")
    assert whole.total() >= max(5, stacks.total() * 0.9)


@pytest.mark.needs("UPROBE_EVENTS")
def test_a_probe_that_would_never_be_hit_is_refused(guest):
    done = guest.run(
        f"""cp {guest.compile("three_to_one")} /run/probed
        if beeread -e uprobe:/run/probed:main -- /run/probed 0.1; then exit 1; fi"""
    )
    assert "cannot probe /run/probed on tmpfs; run it from a disk" in done.stderr
