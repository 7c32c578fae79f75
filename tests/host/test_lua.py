# SPDX-License-Identifier: GPL-2.0-or-later
"""Lua's frames, from the module's own walk run under ptrace. See also the guest's tests."""

import collections
import re
import shutil
import subprocess
import time

import pytest

from harness import runtimes
from harness.script_stacks import LUA
from lib.arch import X86_64

PARTS = "plain", "methods", "closures", "through_c", "deep", "evaluated", "coroutines", "forked"
OLDER = [pytest.param(version, marks=pytest.mark.long) for version in ("5.1", "5.2", "5.3")]

Recording = collections.namedtuple("Recording", "capture stacks")


@pytest.fixture(scope="module", params=[*OLDER, "5.4"])
def recording(request, beeread, tmp_path_factory):
    capture = tmp_path_factory.mktemp("lua") / "known.bee"
    command = LUA.command(X86_64, f"lua{request.param}")
    with runtimes.started(*command, "0.25", "wait", *PARTS, "chains") as program:
        runtimes.attach(capture, program)
    return Recording(capture, runtimes.replay(capture)[0])


def test_no_stack_is_wrong_and_nearly_all_are_right(recording):
    found = LUA.check(recording.stacks)
    for chain in (
        "top again plain inner spin",
        "again methods area spin",
        "again methods __index spin",
        "again closures first spin",
        "again closures second spin",
        "again through_c protected applied compare spin",
        "again evaluated made_a spin",
        "again evaluated made_b spin",
        "again evaluated made spin",
        "top again coroutines resumed spin",
        "top again coroutines wrapped nested spin",
        "top forked again in_child spin",
        "top chains long_chain nap",
    ):
        assert found.through(*chain.split()), chain
    assert {stack.count("descend") for stack in found.through("descend", "spin")} == {601}


def test_functions_have_the_names_by_which_they_were_called(recording):
    labels = {runtimes.place(frame)[0].partition(" <")[0] for s in recording.stacks for frame in s}
    assert labels >= {"spin", "inner", "area", "first", "pcall", "table.sort", "coroutine.resume"}


def test_a_loop_that_calls_nothing_has_its_own_lines(recording):
    lines = collections.Counter()
    for stack, weight in recording.stacks.items():
        if stack[-1].startswith("spin <"):
            lines[LUA.lines[runtimes.place(stack[-1])[2] or 0].strip()] += weight
    assert lines["total = total + i % 7"] > lines.total() / 3
    assert lines[""] + lines["local total = 0"] < lines.total() / 20


def test_an_extensions_frames_stand_between_luas_and_the_interpreters_are_folded(recording):
    def compared(stacks):
        right = stacks.through("table.sort")
        return {re.sub(r" <[^;]*", "", ";".join(stack)) for stack in right}

    folded = compared(recording.stacks)
    assert folded and all(re.search(";pcall;<[^;]*;apply;extension_apply;<", s) for s in folded)
    assert not any(re.search(r"main chunk.*;lua(_|5\.)", stack) for stack in folded)
    shown = compared(runtimes.replay(recording.capture, "--interpreter-frames")[0])
    assert shown and all(";extension_apply;lua_call" in stack for stack in shown)


@pytest.fixture
def bare(tmp_path):
    """An interpreter whose stacks are all cut."""
    sections = "-R", ".eh_frame", "-R", ".eh_frame_hdr"
    subprocess.run(["objcopy", *sections, "/usr/bin/lua5.4", tmp_path / "lua5.4"], check=True)
    return tmp_path / "lua5.4"


@pytest.mark.long
def test_an_interpreter_without_unwind_tables_is_named(beeread, bare, tmp_path):
    """As Debian's are on armhf. No stack reaches a protected call, or a coroutine's lua_resume."""
    parts = "plain", "methods", "closures", "through_c", "coroutines", "chains"
    # A new coroutine has no name until the next drain, up to 125 ms on. That must be well under 1%.
    with runtimes.started(*LUA.command(X86_64, bare), "1", "wait", *parts) as program:
        runtimes.attach(tmp_path / "a.bee", program)
    stacks = runtimes.replay(tmp_path / "a.bee")[0]
    assert stacks.through("[truncated]").total() > 0.9 * stacks.total()
    found = LUA.check(stacks)
    for chain in (
        "top again plain inner spin",
        "top again through_c protected applied compare spin",
        "top again coroutines resumed spin",
        "top again coroutines wrapped nested spin",
        "top chains long_chain nap",
    ):
        assert found.through(*chain.split()), chain


@pytest.mark.long
def test_a_cut_stack_never_gets_the_state_of_the_thread_next_to_it(beeread, bare, tmp_path):
    spin = "local t = os.clock() while os.clock() < t + 0.3 do for _ = 1, 1e4 do end end"
    extension = LUA.command(X86_64, bare)[-1]
    call = f"package.loadlib('{extension}', 'extension_neighbours')('{spin}', '\\n{spin}')"
    runtimes.trace(tmp_path / "a.bee", bare, "-e", call)
    stacks = runtimes.replay(tmp_path / "a.bee")[0]
    chunks = {tuple(frame for frame in stack if "<[string]>" in frame) for stack in stacks}
    assert ("main chunk <[string]> ([string]:2)",) in chunks
    assert all(len(frames) <= 1 for frames in chunks)


@pytest.mark.long
def test_a_stack_too_deep_to_walk_is_marked(beeread, tmp_path):
    script = tmp_path / "deep.lua"
    script.write_text(
        "function bottom() local t = os.clock() while os.clock() < t + 0.3 do end end\n"
        "function descend(n) if n > 0 then descend(n - 1) else bottom() end end\n"
        "descend(3000)\n"
    )
    runtimes.trace(tmp_path / "a.bee", "lua5.4", script, options=("-F", "99"))
    stacks = runtimes.without_lines(runtimes.replay(tmp_path / "a.bee")[0])
    deep = stacks.through("bottom <deep.lua:1>")
    assert deep and all(s[1] == "[truncated]" and s.count(s[3]) > 600 for s in deep)


@pytest.mark.long
def test_code_that_is_gone_is_counted_and_never_misnamed(beeread, tmp_path):
    script = tmp_path / "churn.lua"
    script.write_text(
        "function run(n) collectgarbage() load('for i = 1, 4e5 do end', '=gone' .. n)() end\n"
        "function even(n) run(2 * n) end\n"
        "function odd(n) run(2 * n + 1) end\n"
        "for n = 1000, 1100 do even(n) odd(n) end\n"
    )
    runtimes.trace(tmp_path / "a.bee", "lua5.4", script)
    stacks, said = runtimes.replay(tmp_path / "a.bee")
    for stack in map(";".join, stacks):
        if number := re.search(r"gone(\d+)", stack):
            assert (";even <", ";odd <")[int(number[1]) % 2] in stack
    count = re.search(r"\[unknown Lua\] in ([\d,]+) stack", said)[1]
    assert int(count.replace(",", "")) == stacks.through("[unknown Lua]").total()


@pytest.mark.long
def test_redis_keeps_its_own_frames_around_a_scripts(beeread, tmp_path):
    script = (
        "local function store(n) redis.call('set', 'key', n) end\n"
        "for n = 1, 300000 do store(n) end\n"
    )
    socket, capture = tmp_path / "socket", tmp_path / "a.bee"
    serve = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
    serve += ["--busy-reply-threshold", "0"]
    with subprocess.Popen(serve, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            while not socket.exists():
                assert server.poll() is None
                time.sleep(0.05)
            words = [runtimes.TRACER, "-F", "199", "-p", str(server.pid), capture]
            with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as tracer:
                assert tracer.stderr.readline() == "recording\n"
                for request in ("eval", script, "0"), ("shutdown",):
                    subprocess.run(["redis-cli", "-s", socket, *request], timeout=200)
        finally:
            server.kill()
    stacks = runtimes.replay(capture)[0].through("evalGenericCommand", "setCommand")
    chain = "main chunk <user_script> (user_script:2)", "store <user_script:1> (user_script:1)"
    named = stacks.through("evalGenericCommand", *chain, "redis.call", "scriptCall", "setCommand")
    assert named and named == stacks.where(lambda stack: "lua_pcall" not in stack)
    assert named.total() > stacks.total() / 2


def test_an_unknown_version_keeps_its_native_frames(beeread, tmp_path):
    future = tmp_path / "lua"
    shutil.copy("/usr/bin/lua5.4", future)
    future.write_bytes(future.read_bytes().replace(b"Version: Lua 5.4", b"Version: Lua 5.9"))
    runtimes.trace(tmp_path / "a.bee", *LUA.command(X86_64, future), "0.2", "plain", "forked")
    stacks, said = runtimes.replay(tmp_path / "a.bee")
    assert stacks.through("lua_pcallk") and not LUA.functions(stacks).through("spin")
    (note,) = re.findall(".*Lua.*", said)
    assert re.search(r"does not know Lua 5\.9\.\d+, whose stacks have only native frames", note)
