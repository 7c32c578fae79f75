# SPDX-License-Identifier: GPL-2.0-or-later
"""The unwinder, at every instruction of a real program from the loader's first to exit."""

import subprocess

import pytest

from harness.awkward import CALLERS_OF_LEAF, callers_of_leaf
from harness.captures import Stop
from lib.host import CHECKOUT
from lib.symbols import WORKLOADS, compare_with_libdwfl

BUILDS = {
    "pie": (),
    "static-no-header": ("-static", "-O0", "-Wl,--no-eh-frame-hdr"),
    "debug-frame": ("-fno-asynchronous-unwind-tables", "-gz", "-fuse-ld=lld"),
    "i386": ("-m32", "-static"),
}


def step_through(tools, program, folder):
    """Gives the stacks with how each ended, and how many instructions had it."""
    subprocess.run([tools / "step_stacks", folder / "out", program], check=True, timeout=300)
    lines = [line.rpartition(" ") for line in (folder / "out").read_text().splitlines()]
    return [(Stop(int(s.split(";")[0])), s.split(";")[1:], int(count)) for s, _, count in lines]


def share_whole(steps):
    return sum(n for stop, _, n in steps if stop == Stop.ROOT) / sum(n for _, _, n in steps)


@pytest.mark.parametrize("build", BUILDS)
def test_every_instruction_unwinds_to_the_root(tools, compile_for_host, tmp_path, build):
    steps = step_through(tools, compile_for_host("awkward_frames", *BUILDS[build]), tmp_path)
    stacks = [stack for _, stack, _ in steps]

    # In the midst of longjmp, i386's CFI mixes the old stack with the new.
    assert [s for stop, s, _ in steps if stop != Stop.ROOT and "__longjmp" not in s] == []
    assert build == "i386" or share_whole(steps) == 1
    assert callers_of_leaf(stacks) == CALLERS_OF_LEAF
    assert {stack[0] for stack in stacks if "leaf" in stack and "main" in stack} == {"_start"}
    assert len({stack[0] for stack in stacks if "thread_main" in stack}) == 1
    # The C runtime's stubs have no CFI, and the frame pointer would skip their caller.
    assert any(stack[-2:] == ["__do_global_dtors_aux", "deregister_tm_clones"] for stack in stacks)


@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_musl_unwinds_though_it_has_no_tables(tools, tmp_path, linking):
    source, program = CHECKOUT / "tests/programs/awkward_frames.c", tmp_path / "musl"
    subprocess.run(["musl-gcc", "-O2", linking, source, "-o", program], check=True)
    steps = step_through(tools, program, tmp_path)

    assert callers_of_leaf([stack for _, stack, _ in steps]) == CALLERS_OF_LEAF
    assert [stack for stop, stack, _ in steps if "leaf" in stack and stop != Stop.ROOT] == []
    assert share_whole(steps) > 0.98


@pytest.mark.parametrize("workload", WORKLOADS)
def test_libdwfl_agrees_on_the_same_copies(tools, workload):
    result = compare_with_libdwfl(tools, 300, WORKLOADS[workload])
    assert result["samples"] == 300
    assert result["differed"] == 0
    assert result["frames"] > 5 * 300
