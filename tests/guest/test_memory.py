# SPDX-License-Identifier: GPL-2.0-or-later
"""Recordings on a machine, or in a cgroup, that is short of memory."""

import re

import pytest

from harness.recordings import Stacks, describe
from lib.symbols import output_of

pytestmark = pytest.mark.needs("x86_64")

DWARF_MB = 45
# A sample may find the command before its exec, while it is still a copy of the reader.
NOTE = re.compile("inlined functions and lines are missing in (beeread, )?bulky")
# The limit is on the parent of the cgroup that the script moves into.
LIMIT = """
mkdir -p /run/cgroup && mount -t cgroup2 none /run/cgroup
trap 'echo $$ > /run/cgroup/cgroup.procs; umount -l /run/cgroup' EXIT
echo +memory > /run/cgroup/cgroup.subtree_control
limited=/run/cgroup/limited-$$
mkdir -p $limited/inner
echo {}M > $limited/memory.max
echo $$ > $limited/inner/cgroup.procs
"""
NO_KILLS = "grep -x 'oom_kill 0' $limited/memory.events\n"


@pytest.fixture(scope="module")
def bulky(guest):
    """A small program whose DWARF inflates to much."""
    folder = guest.new_workdir()
    (folder / "zeros").write_bytes(bytes(DWARF_MB * 10**6))
    plain = guest.compile("three_to_one")
    output_of("objcopy", "--add-section=.debug_addr=zeros", plain, "bulky", cwd=folder)
    output_of("objcopy", "--compress-debug-sections", "bulky", cwd=folder)
    return folder / "bulky"


@pytest.mark.vm(cpus=1, memory_mb=256)
@pytest.mark.long
def test_naming_kills_no_service(guest, beeread, workdir, bulky):
    done = guest.run(
        f"""
        mkfifo /run/ready
        {guest.compile("hold_memory")} \\
            $(awk '/MemAvailable/ {{ print int($2 / 1024) - 40 }}' /proc/meminfo) &> /run/ready &
        read < /run/ready
        beeread -o out.folded -- {bulky} 0.4
        kill $!
        """
    )
    stacks = Stacks.read(workdir / "out.folded")
    assert NOTE.search(done.stderr)
    assert stacks.through("first", "heavy") and not stacks.through("spin")
    assert NOTE.search(output_of(beeread, "-i", workdir / "beeprof.bee"))
    again = output_of(beeread, "-i", workdir / "beeprof.bee", "--symfs", "/")
    assert re.search(r"bulky +spin\n", again) and not NOTE.search(again)


@pytest.mark.long
def test_children_are_counted_and_killed_first_and_the_command_is_neither(guest, workdir, bulky):
    done = guest.run(
        f"""
        show='cat /proc/self/oom_score_adj /proc/self/limits'
        $show > outside
        printf '#!/bin/bash\\ncat /proc/{{$PPID,$$}}/oom_score_adj > scores' > debuginfod-find
        chmod +x debuginfod-find
        PATH=$PWD:$PATH DEBUGINFOD_URLS=file:///nowhere beeread -o out.folded -- bash -c "
            $show > inside
            read < <(exec {guest.compile("hold_memory")} {2 * DWARF_MB}) && kill \\$!
            {bulky} 0.4"
        """
    )
    assert Stacks.read(workdir / "out.folded").through("heavy", "spin")
    assert DWARF_MB < float(re.search(r"(\S+) MB of memory", done.stderr)[1]) < 2 * DWARF_MB
    assert (workdir / "inside").read_text() == (workdir / "outside").read_text()
    assert (workdir / "scores").read_text().split() == ["980", "990"]


def test_the_summary_has_the_cpu_time_of_children(guest, bulky):
    done = guest.run(
        f"""
        {bulky} 1000 &> /dev/null &
        TIMEFORMAT='took %U %S'
        time beeread -d 0.6s -p $! --flush-interval 0.3s -o out.folded
        """
    )
    took = sum(map(float, re.search(r"took (\S+) (\S+)", done.stderr).groups()))
    assert 0.8 * took < float(re.search(r"used (\S+) s", done.stderr)[1]) < took + 0.02


@pytest.mark.needs("MEMCG", "4.13")
@pytest.mark.long
def test_windows_take_turns_within_a_cgroup(guest, workdir, bulky):
    guest.run(
        LIMIT.format(3 * DWARF_MB)
        + f"""
        {bulky} 1000 &> /dev/null &
        beeread -p $! -d 1.2s --flush-interval 0.3s -o out.txt -o out.folded
        """
        + NO_KILLS
    )
    for number in range(1, 4):
        assert Stacks.read(workdir / f"out.{number}.folded").through("spin")


@pytest.mark.needs("MEMCG", "4.13", "TRACEPOINTS")
def test_rings_and_files_on_tmpfs_count(guest, tools, workdir):
    output_of(tools / "record_made_up", workdir / "x.bee", *"8 4 10000 4 64 10 5".split())
    done = guest.run(
        LIMIT.format(16)
        + """
        beeread --ring-size 4M -d 0.1s -o out.txt && exit 1
        beeread -d 0.1s -o out.txt
        beeread -i x.bee -o /dev/shm/out.ndjson && exit 1
        ls -A /dev/shm > left
        """
        + NO_KILLS
    )
    assert re.search(r"rings and memos need .* lower --ring-size", done.stderr)
    assert re.search(r"available in its cgroup, so it stops.* rather than tmpfs", done.stderr)
    assert not (workdir / "left").read_text()


def test_a_recording_stops_when_memory_runs_short_and_the_command_runs_on(guest, workdir):
    done = guest.run(
        f"""
        cp /proc/meminfo /run/meminfo
        mount --bind /run/meminfo /proc/meminfo
        trap 'umount /proc/meminfo' EXIT
        beeread -o out.folded -- bash -c '
            {guest.compile("three_to_one")} 0.2
            echo "MemAvailable: 0 kB" > /run/meminfo
            long=$(printf %04000d 0)  # for arguments, which the recorder holds
            until grep -qe "cannot go on [r]ecording" -e $RANDOM$long said; do :; done
            touch ran-on' 2> said
        """,
        check=False,
    )
    assert done.returncode == 125 and (workdir / "ran-on").exists()
    guest.run("beeread -i beeprof.bee -o later.folded")
    assert Stacks.read(workdir / "later.folded").through("first", "heavy")


@pytest.mark.slow
@pytest.mark.needs("MEMCG", "4.13", "TRACEPOINTS")
def test_a_capture_on_tmpfs_ends_within_the_budget(guest, beeread, workdir):
    done = guest.run(
        LIMIT.format(16)
        + f"""
        {guest.compile("pingpong")} 1000000000 &> /dev/null &
        beeread -d 15m -D /dev/shm/x.bee && exit 1
        kill $!
        mv /dev/shm/x.bee .
        """
        + NO_KILLS,
        timeout=1000,
    )
    assert re.search(r"available in its cgroup, so it cannot go on recording", done.stderr)
    assert describe(beeread, workdir / "x.bee")["events"]["switches"] > 1000
