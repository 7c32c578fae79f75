# SPDX-License-Identifier: GPL-2.0-or-later
"""JavaScript's frames with the module. tests/host/test_node.py has the other cases."""

import shlex

import pytest

from harness import runtimes
from harness.node_stacks import PROGRAM, check, functions_of
from harness.recordings import BACKGROUND, Stacks
from lib import nodes
from lib.arch import ARM64


def record_and_check(guest, workdir, node, seconds):
    """Of a process that already runs, in a pid namespace of its own."""
    guest.run(
        f"""{BACKGROUND}
        mkfifo /run/go /run/ready
        unshare --pid --fork {shlex.join(node)} {PROGRAM} {seconds} wait \\
            plain closures napping throughNative evaluated deep <> /run/go > /run/ready &
        program=$!
        read -r < /run/ready
        start_recording -p $(cat /proc/$program/task/$program/children) -F 99 -S timer,offcpu -D out.bee
        echo > /run/go
        wait $program
        wait $recorder
        rm /run/go /run/ready
        """,
        timeout=400,
    )
    on_cpu = check(runtimes.replay(workdir / "out.bee", "--view", "cpu")[0])
    for chain in "closures invoke first spin", "revive spin", "made_a spin", "descend spin":
        assert functions_of(on_cpu).through("main", "repeat", *chain.split())

    waiting = runtimes.replay(workdir / "out.bee", "--view", "off-cpu")[0]
    napping = runtimes.without_lines(waiting).through("napping", "nap", "schedule_[k]")
    assert napping.through("first") and napping.through("second")
    check(Stacks({s: w for s, w in waiting.items() if "schedule_[k]" in s}))


@pytest.mark.long
@pytest.mark.needs("x86_64")
def test_node_is_named_on_and_off_the_cpu(guest, workdir):
    record_and_check(guest, workdir, ["node"], 1)


@pytest.mark.slow
@pytest.mark.only_on("6.1-arm64")
def test_debians_node_is_named_on_arm64(guest, workdir):
    record_and_check(guest, workdir, nodes.from_debian(ARM64), 2)
