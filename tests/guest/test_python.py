# SPDX-License-Identifier: GPL-2.0-or-later
"""CPython's frames as the module walks them: at samples, blocks, wakers, memo hits and sleepers."""

import re

import pytest

from harness import runtimes
from harness.python_stacks import PROGRAM, check, functions_of
from harness.recordings import BACKGROUND

THREADS = "first worker of the pool", "zweiter Fleißige ✓"
SHARES = {"short_chain": 1 / 7, "middle_chain": 2 / 7, "long_chain": 4 / 7}


def view(workdir, name):
    return runtimes.replay(workdir / "a.bee", "--view", name)[0]


@pytest.mark.smoke
@pytest.mark.needs("TRACEPOINTS")
def test_a_running_program_is_named_on_the_cpu_and_off_it(guest, workdir, beeread):
    # On Arm, a hook cannot read a page that a child has not touched since its fork. An emulated
    # child takes over a tenth of a second to get out of os.fork(), so the work there is longer.
    seconds, share = (0.4, 0.99) if guest.arch == "x86_64" else (1.2, 0.97)
    works = "wait plain evaluated wait forked threads wait"
    command = f"/usr/bin/python3 -S {PROGRAM} {seconds} {works}"
    runtimes.record(guest, "-S timer,offcpu,waker", command)
    on_cpu = functions_of(check(view(workdir, "cpu"), share))
    assert on_cpu.through("<module>", "main", "repeat", "plain", "inner", "spin")
    assert on_cpu.through("<module>", "main", "forked", "repeat", "in_child", "spin")
    assert on_cpu.through("in_thread").threads() == set(THREADS)

    blocked = runtimes.without_lines(check(view(workdir, "off-cpu"), share))
    waits = blocked.through("[waiting for the GIL]")
    assert waits.through(THREADS[0], "in_thread", f"[held by {THREADS[1]}]")
    assert not waits.through(THREADS[0], f"[held by {THREADS[0]}]")

    # The first wait began before the recording did.
    woken = runtimes.without_lines(view(workdir, "waker"))
    assert woken.through("<module>", "main", "wait", "[woken by bash]")
    assert any(woken.through("threads", f"[woken by {name}]", "worker") for name in THREADS)


@pytest.mark.needs("TRACEPOINTS")
def test_a_child_that_ends_before_it_is_read_is_named_through_its_parent(guest, workdir, beeread):
    """On Arm, the hook cannot even read the code of main(), which the child never touches."""
    guest.run(
        f"""{BACKGROUND}{runtimes.STEPS}
        /usr/bin/python3 -S {PROGRAM} 0.5 wait plain wait forked wait <&3 > /run/said$$ &
        job=$!
        await 1
        start_recording -d 1h --no-inlines --max-overhead 100 -F 29 -o a.bee -S timer,offcpu -p $job
        echo >&3
        await 2
        catch_up
        kill -STOP $recorder
        echo >&3
        await 3
        kill -CONT $recorder
        end_recording
        """,
        timeout=600,
    )
    child = functions_of(view(workdir, "cpu")).through("in_child")
    assert child.total() >= 5
    assert child.through("<module>", "main", "forked", "repeat").total() == child.total()


@pytest.mark.needs("TRACEPOINTS")
def test_chains_that_block_in_one_place_keep_their_own_times(guest, workdir, beeread):
    """In a container: its ids are not ours, and its interpreter has a path that we do not."""
    inside = "mount -t tmpfs none /mnt; cp /usr/bin/python3 /mnt/app; PYTHONHOME=/usr exec /mnt/app"
    command = f"unshare -mpf sh -c '{inside} -S {PROGRAM} 1 wait chains wait chains wait'"
    done = runtimes.record(guest, "-S offcpu --verify-memo", command)
    hits, differed = re.search(r"user stacks: (\d+) hits.* (\d+) differed", done.stderr).groups()
    assert int(hits) >= 30 and differed == "0"
    stacks = check(view(workdir, "off-cpu"))
    assert not any("EvalCode" in frame for stack in stacks.through("app") for frame in stack)
    # The program times only its sleeps, and may be preempted on either side of one.
    naps = functions_of(stacks.where(lambda stack: "[preempted]" not in stack)).through("nap")
    for chain, share in SHARES.items():
        measured = sum(map(float, re.findall(rf"{chain} ([\d.]+)", done.stdout)))
        assert 0.8 * 2 * share <= naps.through(chain).total() / 1e6 <= measured
