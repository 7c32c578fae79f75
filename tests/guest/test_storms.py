# SPDX-License-Identifier: GPL-2.0-or-later
"""Storms, under a recording with every source on. A complaint in the kernel's log fails a test."""

import re
from pathlib import Path

import pytest

from harness import needs
from harness.programs import SOURCES
from harness.recordings import BACKGROUND, EVERYTHING, Stacks, describe
from lib.machine import COMPLAINT

pytestmark = pytest.mark.needs("TRACEPOINTS")

SCRIPT = Path(__file__).parents[1] / "harness/storms.sh"
STORMS = {
    "tasks": [],
    "maps": [],
    "stacks": [],
    "walks": [],
    "hotplug": ["HOTPLUG_CPU"],
    "memory": ["SWAP", "BLK_DEV_RAM", "5.4"],
    "readers": [],
    "sessions": [],
}
CI_SECONDS = 60
ROUND_SECONDS = 700


def weather(guest, beeread, workdir, storms, seconds):
    options = EVERYTHING + (" -e cycles" if guest.kernel.has_pseudo_nmi else "")
    done = guest.run(
        BACKGROUND
        + f"""
        . {SCRIPT}
        seconds={seconds} options="{options}" churn={guest.compile("churn", "-D_GNU_SOURCE")}
        wild_stack={guest.compile("wild_stack") if guest.arch == "x86_64" else ""}
        known_stacks={SOURCES / "known_stacks.py"}
        start_recording -d 1h $options --verify-memo --no-inlines -o steady.bee
        for storm in {" ".join(storms)}; do storm_$storm & pids+=" $!"; done
        for pid in $pids; do wait $pid; done
        end_recording
        """,
        timeout=seconds + 900,
    )
    rounds = dict(re.findall(r"^(\w+) (\d+)$", done.stdout, re.MULTILINE))
    assert all(int(rounds[storm]) > 0 for storm in storms)
    assert "memory" not in storms or int(rounds["swapped_kib"]) > 0
    assert re.findall(r"(\d+) differed", done.stderr) == ["0", "0"]
    described = describe(beeread, workdir / "steady.bee")
    losses = described["losses"]
    lost = sum(losses[kind] for kind in ("samples", "sched", "tasks", "detail"))
    assert losses["records delivered"] + lost == losses["records produced"] > 0
    assert described["stacks"]["whole"] > 0


def all_at_once(guest):
    """The storm of sessions is three storms of readers, and there is no room for a fourth."""
    possible = [name for name, needed in STORMS.items() if not needs.lacking(guest.kernel, needed)]
    return [name for name in possible if name != "readers"]


@pytest.mark.long
def test_a_minute_of_all_storms(guest, beeread, workdir):
    weather(guest, beeread, workdir, all_at_once(guest), CI_SECONDS)


@pytest.mark.torture
@pytest.mark.parametrize(
    "storm",
    [pytest.param(name, marks=pytest.mark.needs(*needed)) for name, needed in STORMS.items()],
)
def test_one_storm(guest, beeread, workdir, storm, storm_seconds):
    weather(guest, beeread, workdir, [storm], max(1, storm_seconds // 4 // len(STORMS)))


@pytest.mark.torture
def test_all_storms_for_long(guest, beeread, workdir, storm_seconds):
    left = storm_seconds * 3 // 4
    while left > 0:
        weather(guest, beeread, workdir, all_at_once(guest), min(left, ROUND_SECONDS))
        left -= ROUND_SECONDS


@pytest.mark.parametrize("count", [10, pytest.param(1000, marks=pytest.mark.torture)])
def test_loads_and_unloads(guest, count):
    done = guest.run(
        f"""
        rmmod beeprof
        cp "$BEEPROF_KO" /run/
        {guest.compile("sessions", "-D_FILE_OFFSET_BITS=64")} loads /run/beeprof.ko {count}
        """,
        timeout=3600,
    )
    assert done.stdout.split() == [str(-(-count // 25)), "0"]


@pytest.mark.torture
@pytest.mark.needs("FAILSLAB", "FAIL_PAGE_ALLOC")
def test_each_allocation_of_a_session_may_fail(guest):
    # The allocators report their failures with a backtrace, so the console is closed meanwhile.
    done = guest.run(
        f"""
        mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
        cd /sys/kernel/debug
        echo N | tee fail*/ignore-gfp-* > /dev/null
        echo 0 | tee fail*/verbose fail_page_alloc/min-order > /dev/null
        trap 'dmesg -n 5' EXIT
        dmesg -C; dmesg -n 1
        dmesg -W > /run/log &
        {guest.compile("sessions", "-D_FILE_OFFSET_BITS=64")} failures \\
            $(< $TRACING/events/sched/sched_process_exec/id)
        sleep 1; kill $!
        grep -v -e '] *[ ?].*+0x' /run/log >&2 || true
        """,
        timeout=3600,
    )
    passed, refused = map(int, done.stdout.split())
    assert passed > 0 and refused > 40
    assert not COMPLAINT.search(re.sub("Call [Tt]race:", "", done.stderr))


@pytest.mark.torture
@pytest.mark.only_on("debug-nmi")
def test_nmis_strike_inside_the_modules_own_probes(guest, workdir):
    guest.run(
        f"""
        beeread -e cycles -F 999 {EVERYTHING} --max-overhead 50 -o out.folded -- \\
            {guest.compile("pingpong")} 20000
        """,
        timeout=900,
    )
    # This function runs only with interrupts off.
    assert Stacks.read(workdir / "out.folded").through("bee_stack_reserve_[k]").total() > 0


@pytest.mark.torture
@pytest.mark.needs("PROVE_LOCKING")
def test_lockdep_is_still_watching(guest):
    assert re.search(r"debug_locks: +1", guest.run("cat /proc/lockdep_stats").stdout)


@pytest.mark.torture
@pytest.mark.needs("DEBUG_KMEMLEAK")
def test_nothing_has_leaked(guest):
    # An object is reported once it is 5 s old, and has looked the same in two scans.
    done = guest.run(
        """
        mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
        rmmod beeprof
        for _ in 1 2; do sleep 6; echo scan > /sys/kernel/debug/kmemleak; done
        cat /sys/kernel/debug/kmemleak
        """,
        timeout=900,
    )
    assert done.stdout == ""
