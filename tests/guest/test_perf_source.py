# SPDX-License-Identifier: GPL-2.0-or-later
"""Without the module, beeread records through perf's own events."""

import pytest

from harness.recordings import BACKGROUND, Stacks, describe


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
