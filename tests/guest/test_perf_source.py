# SPDX-License-Identifier: GPL-2.0-or-later
"""Without the module, beeread records through perf's own events."""

import json

import pytest

from harness.recordings import BACKGROUND, Stacks, describe
from lib.host import run


@pytest.mark.smoke
def test_the_source_is_the_module_only_while_it_is_loaded(guest, workdir, beeread):
    program = guest.compile("three_to_one")
    done = guest.run(
        f"""
        beeread -D module.bee -o module.folded -- /bin/true
        rmmod beeprof
        beeread -D perf.bee -o perf.folded -- {program} 0.6
        """
    )
    assert "through the module\n" in done.stderr and "through perf (the module" in done.stderr
    for source in "module", "perf":
        assert describe(beeread, workdir / f"{source}.bee")["recording"]["source"] == source
    stacks = Stacks.read(workdir / "perf.folded")
    heavy = stacks.through("_start", "main", "first", "heavy").total()
    assert heavy > stacks.through("_start", "main", "second", "light").total() > 0


@pytest.mark.needs("SMP", "HOTPLUG_CPU")
def test_a_cpu_that_comes_online_is_taken_up(guest, workdir, beeread):
    program = guest.compile("three_to_one")
    done = guest.run(
        f"""{BACKGROUND}
        online=/sys/devices/system/cpu/cpu1/online
        trap "echo 1 > $online" EXIT
        echo 0 > $online
        start_recording --source perf -d 1h -o out.folded
        echo 1 > $online
        sleep 1
        taskset -c 1 {program} 0.4
        end_recording
        """
    )
    assert "a CPU came online" in done.stderr
    assert Stacks.read(workdir / "out.folded").through("_start", "main").total() > 20


@pytest.mark.needs("TRACEPOINTS")
@pytest.mark.slow
def test_each_state_is_told_from_the_others(guest, workdir, beeread):
    done = guest.run(
        f"""{BACKGROUND}
        start_recording --source perf -S none -d 1h
        sleep 1000 &
        until grep -q '(sleep) S' /proc/$!/stat; do sleep 0.1; done
        kill -STOP $!
        until grep -q '(sleep) T' /proc/$!/stat; do sleep 0.1; done
        kill -KILL $!
        echo $!
        end_recording
        """
    )
    log = map(
        json.loads, run(beeread, "-i", workdir / "beeprof.bee", "--format", "ndjson").splitlines()
    )
    switches = [event for event in log if event["type"] == "switch"]
    states = {event["state"] for event in switches if event["tid"] == int(done.stdout)}
    assert {"sleeping", "stopped"} <= states and "traced" not in states
