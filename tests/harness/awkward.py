# SPDX-License-Identifier: GPL-2.0-or-later
"""The true stacks of tests/programs/awkward_frames.c."""

CALLERS_OF_LEAF = {
    ("main", "with_alloca"),
    ("main", "realigned"),
    ("main", "interrupted", "handler"),
    ("main", "in_vdso"),
    ("main", "ends_in_call", "jumps_out"),
    ("thread_main",),
}
OWN = {name for callers in CALLERS_OF_LEAF for name in callers}


def callers_of_leaf(stacks: list[list[str]]) -> set[tuple[str, ...]]:
    """Leaves out the C library's frames, whose names vary."""
    return {tuple(name for name in stack if name in OWN) for stack in stacks if "leaf" in stack}
