# SPDX-License-Identifier: GPL-2.0-or-later
"""Cgroups of both versions: who is in them, and how long their limits hold threads back."""

import re

import pytest

from harness.needs import lacking
from harness.recordings import BACKGROUND, Stacks
from harness.scopes import Report

pytestmark = pytest.mark.needs("TRACEPOINTS", "CFS_BANDWIDTH")

# `limit NAME MICROSECONDS` makes a cgroup that gets so much of each 100 ms. The CPU controller is
# in one version at a time, and the kernel lets go of it only a while after its last use.
COMMON = """
cg=/run/cgroups-$$
mkdir $cg
tidy() {
    set +e
    kill $(jobs -p) 2> /dev/null
    wait
    find $cg -mindepth 1 -depth -type d -exec rmdir {} +
    [ ! -e $cg/cgroup.subtree_control ] || echo -cpu > $cg/cgroup.subtree_control
    sleep 0.5
    umount $cg
}
trap tidy EXIT
"""
MOUNT = {
    2: """mount -t cgroup2 none $cg
        until echo +cpu > $cg/cgroup.subtree_control; do sleep 0.1; done
        limit() { mkdir -p $cg/$1; echo $2 100000 > $cg/$1/cpu.max; }
        """,
    1: """until mount -t cgroup -o cpu none $cg; do sleep 0.1; done
        limit() { mkdir -p $cg/$1; echo $2 > $cg/$1/cpu.cfs_quota_us; }
        """,
}
ENTER = "sh -c 'echo $$ > $0/cgroup.procs; exec \"$@\"'"
LONG = pytest.mark.long


def newest_mount(guest):
    return MOUNT[1 if lacking(guest.kernel, ["4.15"]) else 2]


def counted_ns(path):
    unit, count = re.search(r"throttled_(time|usec) (\d+)", path.read_text()).groups()
    return int(count) * (1000 if unit == "usec" else 1)


def by_cgroup(path):
    return {row["cgroup"]: row for row in Report(path).rows("cgroups")}


@pytest.mark.parametrize(
    "version, source",
    [
        pytest.param(2, "module", marks=[pytest.mark.smoke, pytest.mark.needs("4.15")]),
        pytest.param(1, "module", marks=[pytest.mark.built_tree, pytest.mark.needs("not 4.15")]),
        pytest.param(1, "perf", marks=[LONG, pytest.mark.needs("4.3")]),
    ],
)
def test_throttled_time_is_told_from_queuing(guest, workdir, version, source):
    """A hog shares the CPU with a cgroup whose parent has a limit, and has none itself."""
    guest.run(
        f"""{BACKGROUND}{COMMON}{MOUNT[version]}
        cp {guest.compile("limited")} /run/limited
        limit batch 15000
        mkdir $cg/batch/job.service $cg/hog
        taskset 1 {ENTER} $cg/hog sh -c 'while :; do :; done' &
        {ENTER} $cg/batch/job.service sleep 1000 &
        until grep -q . $cg/batch/job.service/cgroup.procs; do sleep 0.1; done
        start_recording --source {source} -S none -f no-irq -d 100s -o out.stats.json
        cp $cg/batch/cpu.stat before
        taskset 1 /run/limited $cg/batch/job.service 1 450 > held_back
        cp $cg/batch/cpu.stat after
        end_recording
        """
    )
    rows = by_cgroup(workdir / "out.stats.json")
    job = rows["/batch/job.service"]
    counted = counted_ns(workdir / "after") - counted_ns(workdir / "before")
    assert (job["name"], job["limited_by"]) == ("job.service", "/batch")
    assert job["throttled"] > 0.85 * counted
    # Threads that wait on one CPU share a throttle, so only each on its own is within the count.
    threads = Report(workdir / "out.stats.json").rows("threads")
    assert max(row["throttled"] or 0 for row in threads) < 1.01 * counted
    assert job["throttled"] + job["runnable"] > 0.9 * int((workdir / "held_back").read_text())
    assert rows["/hog"]["runnable"] > 0 and rows["/hog"]["throttled"] is None


@pytest.mark.parametrize(
    "version, source",
    [
        pytest.param(2, "perf", marks=pytest.mark.needs("4.15")),
        pytest.param(1, "module", marks=LONG),
    ],
)
def test_a_process_is_shown_while_it_is_in_the_cgroup(guest, workdir, version, source):
    guest.run(
        f"""{BACKGROUND}{COMMON}{MOUNT[version]}
        for name in mover outsider newcomer; do cp {guest.compile("limited")} /run/$name; done
        mkdir -p $cg/web.service/inner $cg/other
        /run/mover $cg/other 1 1000000 &
        mover=$!
        start_recording --source {source} --cgroup web -d 100s --group-by-cgroup -o out.folded
        /run/outsider $cg/other 1 300
        echo $mover > $cg/web.service/inner/cgroup.procs
        {ENTER} $cg/web.service /run/newcomer $cg/web.service 1 1000
        end_recording
        """
    )
    roots = {stack[:2] for stack in Stacks.read(workdir / "out.folded").through("spin")}
    assert roots == {("web.service: /web.service/inner", "mover"), ("/web.service", "newcomer")}


@LONG
def test_a_history_keeps_throttled_time(guest, workdir):
    guest.run(
        f"""{BACKGROUND}{COMMON}{newest_mount(guest)}
        cp {guest.compile("limited")} /run/limited
        limit batch 15000
        {ENTER} $cg/batch sleep 1000 &
        until grep -q . $cg/batch/cgroup.procs; do sleep 0.1; done
        start_recording --history /run/history --step 1s
        cp $cg/batch/cpu.stat before
        taskset 1 /run/limited $cg/batch 1 450 > /dev/null
        cp $cg/batch/cpu.stat after
        end_recording
        beeread -i /run/history --off-cpu -n limited -o out.folded
        chmod a+r out.folded
        rm -r /run/history
        """
    )
    counted = counted_ns(workdir / "after") - counted_ns(workdir / "before")
    throttled = Stacks.read(workdir / "out.folded").through("[throttled]").total() * 1000
    # The main thread may share a throttle with the spinner as that starts, and as it ends.
    assert 0.85 * counted < throttled < counted + 200_000_000
