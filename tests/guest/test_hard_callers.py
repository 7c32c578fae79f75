# SPDX-License-Identifier: GPL-2.0-or-later
"""Callers that no frame pointer leads to: past code with no frame, and on other stacks."""

import os
import subprocess

import pytest

from harness import programs
from harness.recordings import Stacks

ROUNDS = 60_000_000


def record(guest, workdir, program, arguments=""):
    guest.run(
        f"""
        cp {program} /var/tmp/program
        beeread --no-inlines -o out.folded -- /var/tmp/program {arguments}
        """
    )
    return Stacks.read(workdir / "out.folded")


@pytest.mark.only_on("6.1", "6.1-arm64")
@pytest.mark.long
def test_code_with_no_frame_keeps_its_caller_or_is_marked(guest, workdir):
    program = guest.compile("frameless", "-fno-omit-frame-pointer")
    stacks = record(guest, workdir, program, ROUNDS)
    unmarked = stacks.where(lambda s: "[truncated]" not in s and {"[jit]", "realigns"} & set(s))

    assert unmarked.where(lambda s: not s[s.index("main") + 1].startswith("to_")) == {}
    for name in "bare", "pushes", "jumps_on", "late_frame":
        assert unmarked.through("_start", "main", f"to_{name}", "[jit]")
    assert unmarked.through("_start", "main", "to_realigns", "realigns")
    assert stacks.through("[truncated]", "[jit]", "leaf")


@pytest.mark.only_on("6.1", "6.1-arm64", "6.1-armhf")
def test_a_fibre_is_whole(guest, workdir):
    stacks = record(guest, workdir, guest.compile("fibres"), ROUNDS)
    stacks = stacks.where(lambda stack: ("on_ucontext", "leaf") in zip(stack, stack[1:]))
    assert stacks.through("[truncated]") == {} != stacks


@pytest.mark.only_on("6.1", "6.1-arm64")
def test_go_reaches_its_goroutine_from_the_system_stack(guest, workdir):
    cross = {"GOARCH": "arm64", "CC": "aarch64-linux-gnu-gcc"} if guest.arch == "arm64" else {}
    subprocess.run(
        ["go", "build", "-o", workdir / "switches", programs.SOURCES / "go_switches.go"],
        env={**os.environ, "CGO_ENABLED": "1", **cross},
        check=True,
    )
    stacks = record(guest, workdir, "switches")
    stacks = Stacks(
        {tuple(f.removesuffix(".abi0") for f in stack): n for stack, n in stacks.items()}
    )

    for inner, callers in {
        ("c_leaf",): ("main.main", "main.callC", "runtime.asmcgocall"),
        ("runtime.callers.func1",): ("main.main", "main.walkStack", "runtime.systemstack"),
        ("runtime.copystack",): ("main.grow", "main.deep", "runtime.morestack"),
        ("time.now",): ("main.main", "main.readClock"),
    }.items():
        there = stacks.through(*inner)
        whole = there.through("runtime.goexit", *callers, *inner)
        assert whole.total() >= max(3, there.total() * 0.7), (inner, there)
    # A handler leads to the function that it interrupted, and is whole only from a real root.
    handlers = stacks.where(lambda s: {"runtime.sigtramp", "runtime.cgoSigtramp"} & set(s))
    assert handlers.where(lambda s: s[1] == "runtime.sigtramp") == {} != handlers
