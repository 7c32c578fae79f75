# SPDX-License-Identifier: GPL-2.0-or-later
"""Real recordings, as Perfetto's own importer sees their traces."""

import shutil

import pytest

from harness.recordings import BACKGROUND
from harness.timelines import Description, assert_same_counts

pytestmark = pytest.mark.needs("TRACEPOINTS")

ROUNDS = 1000


def record(guest, perfetto, workdir, command):
    script = f"{guest.beeread} -o out.pb -- {command} && {guest.beeread} -R -I"
    description = Description(guest.run(script).stdout)
    trace = perfetto.open(workdir / "out.pb")
    assert trace.problems() == {}
    assert_same_counts(trace, description)
    return trace, description


@pytest.mark.smoke
def test_each_side_of_a_ping_pong_wakes_the_other(guest, perfetto, workdir):
    shutil.copy(guest.compile("pingpong"), workdir)
    # On one CPU, and with no preemption at a wakeup, both sides sleep in nearly every round.
    command = f"taskset -c 0 chrt --batch 0 ./pingpong {ROUNDS}"
    trace, description = record(guest, perfetto, workdir, command)
    assert description["events"]["switches"] >= 2 * ROUNDS
    assert description["events"]["samples"] > 0
    for woken, waker in ("ping", "pong"), ("pong", "ping"):
        wakings = trace.value(
            f"""select count(*) from thread_state join thread woken using (utid)
            join thread waker on waker.utid = waker_utid
            where state = 'R' and woken.name = '{woken}' and waker.name = '{waker}'"""
        )
        assert wakings > 0.8 * ROUNDS
    assert trace.value("select count(*) from ftrace_event where name = 'task_newtask'") > 0


def test_a_shell_and_its_children_form_a_tree(guest, perfetto, workdir):
    trace, _ = record(guest, perfetto, workdir, "sh -c 'sleep 0.11; sleep 0.12; true'")
    children = trace.query(
        """select child.cmdline, parent.cmdline as parent, child.end_ts - child.start_ts as life
        from process child join process parent on parent.upid = child.parent_upid
        where child.cmdline glob 'sleep 0.1*' order by child.start_ts"""
    )
    assert [child.cmdline for child in children] == ["sleep 0.11", "sleep 0.12"]
    for child in children:
        assert child.parent.startswith("sh -c")
        assert child.life > 0.11e9


def test_frequencies_that_hardware_picks_are_followed(guest, perfetto, workdir):
    """As with intel_pstate's HWP, sysfs knows the frequency, and no tracepoint fires."""
    guest.run(
        BACKGROUND
        + """
        cpu=/sys/devices/system/cpu/cpu0
        mount -t tmpfs none $cpu
        trap 'umount $cpu' EXIT
        mkdir $cpu/cpufreq
        pick() { echo $1 > $cpu/next; mv $cpu/next $cpu/cpufreq/scaling_cur_freq; }
        pick 800000
        start_recording -d 1h -S none -f freq -o out.pb
        for khz in 4200000 1600000; do
            pick $khz
            # Until the file has been read, which brings its access time up to date.
            touch -a -d @1 $cpu/cpufreq/scaling_cur_freq
            for _ in {1..100}; do
                (( $(stat -c %X $cpu/cpufreq/scaling_cur_freq) > 1 )) && break
                sleep 0.1
            done
        done
        end_recording
        """
    )
    rows = perfetto.open(workdir / "out.pb").query(
        """select value from counter join cpu_counter_track t on t.id = track_id
        where name = 'cpufreq' and cpu = 0 order by ts"""
    )
    assert [row.value for row in rows] == [800000, 4200000, 1600000]
