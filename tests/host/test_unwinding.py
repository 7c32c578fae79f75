# SPDX-License-Identifier: GPL-2.0-or-later
"""The unwinder, at every instruction of a real program from the loader's first to exit."""

import subprocess

import pytest

from harness.awkward import CALLERS_OF_LEAF, callers_of_leaf
from harness.captures import Stop

BUILDS = {
    "pie": (),
    "fixed-address": ("-no-pie", "-fno-pie", "-O0"),
    "static": ("-static",),
}


@pytest.mark.parametrize("flags", BUILDS.values(), ids=BUILDS)
def test_every_instruction_unwinds_to_the_root(tools, compile_for_host, tmp_path, flags):
    program = compile_for_host("awkward_frames", *flags)
    subprocess.run([tools / "step_stacks", tmp_path / "out", program], check=True, timeout=300)
    lines = (tmp_path / "out").read_text().splitlines()
    stacks = [line.rpartition(" ")[0].split(";") for line in lines]

    assert [stack for stack in stacks if int(stack[0]) != Stop.ROOT] == []
    assert callers_of_leaf(stacks) == CALLERS_OF_LEAF
    assert {stack[1] for stack in stacks if "main" in stack} == {"_start"}
    assert len({stack[1] for stack in stacks if "thread_main" in stack}) == 1
    # The C runtime's stubs have no CFI, and the frame pointer would skip their caller.
    assert any(stack[-2:] == ["__do_global_dtors_aux", "deregister_tm_clones"] for stack in stacks)
