# SPDX-License-Identifier: GPL-2.0-or-later
"""The unwinder, at every instruction of a real program from the loader's first to exit."""

import subprocess

import pytest

from harness.captures import Stop

BUILDS = {
    "pie": (),
    "fixed-address": ("-no-pie", "-fno-pie", "-O0"),
    "static": ("-static",),
}
CALLERS_OF_LEAF = {
    ("main", "with_alloca"),
    ("main", "realigned"),
    ("main", "interrupted", "handler"),
    ("main", "in_vdso"),
    ("main", "ends_in_call", "jumps_out"),
    ("thread_main",),
}
OWN = {name for callers in CALLERS_OF_LEAF for name in callers}


@pytest.mark.parametrize("flags", BUILDS.values(), ids=BUILDS)
def test_every_instruction_unwinds_to_the_root(tools, compile_for_host, tmp_path, flags):
    program = compile_for_host("awkward_frames", *flags)
    subprocess.run([tools / "step_stacks", tmp_path / "out", program], check=True, timeout=300)
    lines = (tmp_path / "out").read_text().splitlines()
    stacks = [line.rpartition(" ")[0].split(";") for line in lines]

    assert [stack for stack in stacks if int(stack[0]) != Stop.ROOT] == []
    callers = {tuple(f for f in stack if f in OWN) for stack in stacks if stack[-1] == "leaf"}
    assert callers == CALLERS_OF_LEAF
    assert {stack[1] for stack in stacks if "main" in stack} == {"_start"}
    assert len({stack[1] for stack in stacks if "thread_main" in stack}) == 1
    # The C runtime's stubs have no CFI, and the frame pointer would skip their caller.
    assert any(stack[-2:] == ["__do_global_dtors_aux", "deregister_tm_clones"] for stack in stacks)
