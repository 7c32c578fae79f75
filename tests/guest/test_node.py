# SPDX-License-Identifier: GPL-2.0-or-later
"""JavaScript's frames with the module. tests/host/test_node.py has the other cases."""

import shlex

import pytest

from harness import runtimes
from harness.node_stacks import LINES, PROGRAM, check, functions_of, judge
from harness.recordings import BACKGROUND
from lib import nodes
from lib.arch import ARM64

# An emulated reader would fall behind the host's clock, and the module would shed stacks.
pytestmark = [pytest.mark.slow, pytest.mark.vm(cpus=1, icount=True)]
SECONDS = 0.4
DEEPEST_CALL = f"descend ({PROGRAM.name}:{LINES['descend'][1]})"


def record_and_check(guest, workdir, node):
    """At the defaults, of a process that already runs, in a pid namespace of its own."""
    guest.run(
        f"""{BACKGROUND}
        mkfifo /run/go /run/ready
        exec 3<> /run/go 4<> /run/ready
        rm /run/go /run/ready
        unshare --pid --fork {shlex.join(node)} {PROGRAM} {SECONDS} wait \\
            plain closures napping throughNative evaluated deep pause <&3 >&4 &
        program=$!
        read -r <&4
        start_recording -p $(pgrep -P $program) -d 1h --no-inlines -D out.bee -o out.svg
        echo >&3
        read -r <&4
        end_recording
        echo >&3
        wait $program
        """,
        timeout=900,
    )
    on_cpu = check(runtimes.replay(workdir / "out.bee", "--view", "cpu")[0])
    for chain in "closures invoke first spin", "revive spin", "made_a spin", "descend spin":
        assert functions_of(on_cpu).through("main", "repeat", *chain.split())

    waiting, said = runtimes.replay(workdir / "out.bee", "--view", "off-cpu")
    napping = runtimes.without_lines(waiting).through("napping", "nap")
    assert napping.through("first") and napping.through("second")
    # At a switch the module copies 32 KiB at most, which the recursion passes on arm64.
    too_deep = waiting.where(lambda s: s[1] == "[truncated]" and DEEPEST_CALL in s)
    assert not judge(too_deep)[2]
    assert not too_deep or "deeper than may be copied with interrupts off" in said
    check(waiting.where(lambda stack: stack not in too_deep))


@pytest.mark.needs("x86_64")
def test_node_is_named_on_and_off_the_cpu(guest, workdir):
    record_and_check(guest, workdir, ["node"])


@pytest.mark.only_on("6.1-arm64")
def test_debians_node_is_named_on_arm64(guest, workdir):
    record_and_check(guest, workdir, nodes.from_debian(ARM64))
