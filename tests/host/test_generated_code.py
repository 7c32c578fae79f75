# SPDX-License-Identifier: GPL-2.0-or-later
"""Code that beeread cannot name by itself: jitdump files, LuaJIT's stacks, and the remedies."""

import re
import subprocess

import pytest

from harness.programs import SOURCES
from harness.recordings import Stacks


@pytest.fixture
def record(beeread, tmp_path):
    """Returns a command's stacks, and what beeread said."""

    def run(*command):
        words = [beeread, "--source", "perf", "-F", "499", "-o", "out.folded", "--", *command]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return Stacks.read(tmp_path / "out.folded"), done.stderr

    return run


@pytest.fixture(scope="module")
def dumper(compile_for_host):
    return compile_for_host("dumped_jit.c", "-fno-omit-frame-pointer")


@pytest.mark.parametrize("kind", ["plain", "moved", "unfinished"])
def test_a_jitdump_names_code(record, dumper, kind):
    stacks, said = record(dumper, kind)
    assert stacks.through("main", "dumped_loop").total() > stacks.total() / 2
    assert not stacks.through("[jit]") and "[jit]" not in said and "damaged" not in said


@pytest.mark.parametrize("kind", ["none", "replaced", "damaged"])
def test_code_with_no_sure_name_gets_a_remedy(record, dumper, kind):
    stacks, said = record(dumper, kind)
    unnamed = stacks.through("main", "[jit]").total()
    assert unnamed > stacks.total() / 2 and not stacks.through("dumped_loop")
    counted = re.search(r"\[jit\] in (\d+) stacks is code that a runtime did not name: have", said)
    assert unnamed / 2 < int(counted[1]) <= stacks.through("[jit]").total()
    assert ("is damaged" in said) == (kind == "damaged")


def test_perf_data_leads_to_its_jitdump(beeread, dumper, tmp_path):
    words = ["perf", "record", "-N", "-e", "cpu-clock", "-o", "perf.data", dumper, "plain", "keep"]
    subprocess.run(words, cwd=tmp_path, capture_output=True, check=True)
    subprocess.run([beeread, "-i", "perf.data", "-o", "out.folded"], cwd=tmp_path, check=True)
    stacks = Stacks.read(tmp_path / "out.folded")
    assert stacks.through("dumped_loop").total() > stacks.total() / 2


@pytest.mark.parametrize("flag", [None, "--perf-basic-prof", "--perf-prof"])
def test_nodes_remedy_names_webassembly(record, flag):
    stacks, said = record("node", *filter(None, [flag]), SOURCES / "wasm_loop.js")
    called = stacks.through("callWasm")
    named = called.where(lambda stack: any("countDown" in frame for frame in stack))
    assert (named if flag else called.through("[jit]")).total() > called.total() / 2
    assert flag or "is code that Node did not name" in said and "--perf-basic-prof" in said


@pytest.mark.parametrize("mode", ["-jon", "-joff"])
def test_luajit_keeps_its_native_stack(record, mode):
    stacks, said = record("luajit", mode, SOURCES / "hot_loops.lua")
    running = stacks.through("main", "lua_cpcall", "lua_pcall")
    assert running.total() > 0.9 * stacks.with_user_frames().total()
    assert stacks.through("[truncated]").total() <= 0.01 * stacks.total()
    assert ("is code that LuaJIT did not name" in said) == (mode == "-jon")
    # A third of the time is spent under gsub(), whose frames must not be passed over.
    depths = Stacks()
    for stack, weight in running.items():
        depths[sum(not frame.endswith("_[k]") for frame in stack)] += weight
    deep = sum(weight for depth, weight in depths.items() if depth >= min(depths) + 2)
    assert 0.2 < deep / running.total() < 0.8
