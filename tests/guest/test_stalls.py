# SPDX-License-Identifier: GPL-2.0-or-later
"""With the module, the report names planted causes, and culprits that are not followed."""

import re

import pytest
from guest.test_cgroups import COMMON, newest_mount

from harness.findings import TIME, Planted, opening_of, who
from harness.recordings import BACKGROUND

pytestmark = pytest.mark.needs("TRACEPOINTS")
CASES = ("fsync", "chain", "socket", "inversion", "flock", "throttled", "idle", "deadlock")


@pytest.mark.long
@pytest.mark.needs("CFS_BANDWIDTH")
@pytest.mark.vm(cpus=1, icount=True)  # so that a busy host is in no measurement
def test_planted_causes_are_named(guest, workdir, beeread):
    done = guest.run(
        f"""{COMMON}{newest_mount(guest)}
        limit batch 15000
        cp {guest.compile("planted_stalls")} /run/planted
        CGROUP_PROCS=$cg/batch/cgroup.procs beeread --no-inlines -- /run/planted {" ".join(CASES)}
        """
    )
    assert done.stdout.startswith("Deadlock: "), done.stdout[:2000]
    planted = Planted(beeread, workdir / "beeprof.bee", done.stderr)
    for case in CASES:
        getattr(planted, f"check_{case}")()


def test_a_holder_that_is_not_followed_has_its_stack(guest):
    """flock(1) holds the lock from before the recording, and waits for its command."""
    done = guest.run(
        """
        flock /run/x.lock sh -c 'touch /run/held; exec sleep 1000' > /dev/null 2>&1 &
        until [ -e /run/held ] && pgrep -x sleep; do :; done > /dev/null
        beeread --no-inlines -o report.txt -- flock -w 4 -E 0 /run/x.lock true
        beeread -R --table causes --format csv >&2
        cat report.txt
        rm /run/held
        """
    )
    words = next(each for each in opening_of(done.stdout) if "x.lock" in each)
    assert re.search(
        rf"on the file lock `/run/x.lock`\.\n(  It spent .*\n)?  .* was held by {who('flock')}, "
        rf"which spent {TIME} in wait.*\n  That wait was caused by {who('sleep')}, "
        rf"which spent {TIME} in clock_nanosleep",
        words,
    ), words
    assert re.search(r",sleep,.*do_nanosleep_\[k\] < .* < __libc_start_main < ", done.stderr)


@pytest.mark.long
def test_a_hog_that_trips_the_trigger_has_its_stack(guest, workdir):
    guest.run(
        f"""{BACKGROUND}
        cp {guest.compile("stall")} /run/stall
        /run/stall victim > /dev/null 2>&1 &
        start_recording -p $! --no-inlines --flight-record=10s --trigger-latency 200ms -o out.txt
        /run/stall hog 500
        until [ -s out.1.txt ]; do sleep 0.1; done
        end_recording
        """
    )
    words = opening_of((workdir / "out.1.txt").read_text())[0]
    assert re.match(
        rf"{who('victim')} stalled .*, waiting for a CPU\.\n"
        rf"  The CPU was held for {TIME} by {who('hog')}, running.* (in|under) (main|now_ms)\.",
        words,
    ), words
