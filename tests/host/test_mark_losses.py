# SPDX-License-Identifier: GPL-2.0-or-later
"""Marks are kept whichever thread made them, and a loss or a cut stack names its true cause."""

import os
import subprocess

import pytest

from harness import programs
from harness.recordings import Stacks
from harness.scopes import MIB, HeapRuns, libraries, with_static
from lib.arch import X86_64

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="this needs root")


@pytest.fixture
def runs(beeread, tmp_path):
    return HeapRuns(beeread, tmp_path)


def unmarked(*flags):
    return programs.compile_for(X86_64, "odd_markers", "-DBEE_DISABLE", *flags)


def record(runs, *words):
    """Records through perf's events into run.bee, and gives what beeread said."""
    libraries(X86_64)
    command = [runs.beeread, "--source", "perf", "-D", "run.bee", "-o", "live.folded", *words]
    done = subprocess.run(command, cwd=runs.folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_sample_in_a_child_of_vfork_leaves_the_parent_its_thread(runs):
    runs.sample(unmarked(), "vfork")
    large = [e for e in runs.events() if e["type"] == "alloc" and e["bytes"] >= MIB]
    assert [event["tid"] == event["pid"] for event in large] == [True, True]


@needs_root
def test_a_sample_in_a_child_of_vfork_costs_the_parent_no_marks(runs):
    said = record(runs, "--view", "heap", "--", unmarked(), "vfork")
    assert "scopes and other marks" not in said and "frees were lost" not in said
    live = Stacks.read(runs.folder / "live.folded")
    assert live.through("keep").total() == 2 * MIB
    assert live.total() < 3 * MIB


@needs_root
def test_brief_threads_in_another_pid_namespace_keep_their_scopes(runs):
    marks = with_static(X86_64, "marks")
    record(runs, "--view", "scopes", "--", "unshare", "--fork", "--pid", marks, "churn")
    assert runs.report().counts() == {"left open": 1000}
    assert runs.number("marks") == 0


def test_scopes_that_nest_too_deep_are_not_blamed_on_the_buffer(runs):
    runs.run(with_static(X86_64, "odd_markers"), "deep")
    assert "lost 7 scopes and other marks: scopes were nested" in runs.notes()
    assert "BEEPROF_BUFFER" not in runs.notes()


def test_a_compiler_flag_is_advised_only_where_it_mends_a_heap_stack(runs):
    (stack,) = runs.sample(unmarked(), "fibre")
    assert (stack[0], stack[-1]) == ("[truncated]", "keep")
    assert "no unwind table covers" in runs.notes() and "-fasync" not in runs.notes()
    runs.sample(unmarked("-fno-asynchronous-unwind-tables"))
    assert "-fasynchronous-unwind-tables" in runs.notes()
