# SPDX-License-Identifier: GPL-2.0-or-later
"""The unwinder, at every instruction of a real program from the loader's first to exit."""

import subprocess

import pytest

from harness.awkward import CALLERS_OF_LEAF, callers_of_leaf
from harness.captures import Capture, FileKind, Stop
from host.profiles import add_samples, run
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


@pytest.mark.parametrize("flags", [(), ("-m32",)], ids=["x86_64", "i386"])
def test_code_with_no_frame_never_loses_its_caller_unmarked(
    tools, compile_for_host, tmp_path, flags
):
    program = compile_for_host("frameless", "-static", "-fno-omit-frame-pointer", *flags)
    steps = step_through(tools, program, tmp_path)
    steps = [step for step in steps if {"[jit]", "realigns"} & set(step[1])]
    whole = {tuple(s[s.index("main") + 1 :]) for stop, s, _ in steps if stop == Stop.ROOT}
    cut = {(stop, *stack): count for stop, stack, count in steps if stop != Stop.ROOT}

    generated = ["bare", "pushes", "jumps_on", "late_frame", "calls"]
    assert whole == {(f"to_{name}", "[jit]") for name in generated} | {
        ("to_late_frame", "[jit]", "leaf"),
        ("to_realigns", "realigns"),
    }
    assert cut.pop((Stop.FRAMELESS, "[jit]", "leaf")) > 100
    assert {stop for stop, *_ in cut} <= {Stop.FRAMELESS}
    assert sum(cut.values()) <= 3  # instructions, where each loop has 200


FIBRE_BUILDS = {
    "shared": ("-DWITH_BOOST", "-Wl,-z,now", "-lboost_context"),
    "static": ("-DWITH_BOOST", "-static", "-lboost_context"),
    "i386": ("-m32", "-static"),
}


# Stepping through the loader, as it binds libstdc++, takes a minute.
@pytest.mark.parametrize(
    "build", [pytest.param("shared", marks=pytest.mark.slow), "static", "i386"]
)
def test_fibres_are_whole_at_their_own_entry(tools, compile_for_host, tmp_path, build):
    program = compile_for_host("fibres", *FIBRE_BUILDS[build])
    steps = step_through(tools, program, tmp_path)
    ends = {(s[-2], stop == Stop.ROOT, len(s)) for stop, s, _ in steps if s[-1:] == ["leaf"]}

    others = {("on_boost", True, 3), ("above_abort", True, 3)}
    others |= {("above_function", False, 3), ("above_null", False, 2)}
    assert ends == {("on_ucontext", True, 3)} | (set() if build == "i386" else others)


def test_stripping_costs_a_fibre_nothing(tools, compile_for_host, tmp_path):
    def whole_steps(*flags):
        program = compile_for_host("fibres", *FIBRE_BUILDS["static"], *flags)
        steps = step_through(tools, program, tmp_path)
        return sum(n for stop, s, n in steps if stop == Stop.ROOT and len(s) == 3 and n > 300)

    assert whole_steps("-s") == whole_steps() > 3 * 300


@pytest.mark.parametrize("workload", WORKLOADS)
def test_libdwfl_agrees_on_the_same_copies(tools, workload):
    result = compare_with_libdwfl(tools, 300, WORKLOADS[workload])
    assert result["samples"] == 300
    assert result["differed"] == 0
    assert result["frames"] > 5 * 300


@pytest.mark.parametrize("kind", [FileKind.ELF, FileKind.VDSO, FileKind.JIT])
def test_a_compiler_flag_is_advised_only_for_a_file(beeread, tmp_path, kind):
    capture = Capture()
    outermost = capture.frame(capture.file("code", kind), 1, "entry")
    add_samples(capture, 3, capture.thread(10, "a"), capture.stack(outermost, stop=Stop.NO_RULE))
    text = run(beeread, "-i", capture.save(tmp_path / "x.bee"), "-o", tmp_path / "x.folded").stderr

    assert "3 stacks are cut" in text
    assert ("-fasynchronous-unwind-tables" in text) == (kind == FileKind.ELF)
