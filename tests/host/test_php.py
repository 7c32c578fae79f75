# SPDX-License-Identifier: GPL-2.0-or-later
"""PHP's frames, from the module's own walk run under ptrace. See also the guest's tests."""

import collections
import re
import socket
import struct
import subprocess
import urllib.request
from pathlib import Path

import pytest

from harness import interpreters, runtimes
from harness.known_calls import PHP

DEBIAN = "/usr/bin/php8.2"
PARTS = "plain", "methods", "closures", "through_c", "deep", "evaluated", "fibers", "forked"
PAGE = """<?php
class Page_%(name)s {
    function render_all_the_parts_of_%(name)s() {
        for ($i = 0; $i < 100000; $i++);
    }
}
%(gap)s(new Page_%(name)s)->render_all_the_parts_of_%(name)s();
"""

Recording = collections.namedtuple("Recording", "capture stacks said")


@pytest.fixture(scope="module", params=interpreters.versions("php"))
def php(request, beeread):
    return interpreters.command("php", request.param)


@pytest.fixture(scope="module")
def recording(php, tmp_path_factory):
    """Of a process that already runs."""
    capture = tmp_path_factory.mktemp("php") / "known.bee"
    with runtimes.started(*php, PHP.path, "0.15", "wait", *PARTS, "chains") as program:
        runtimes.attach(capture, program)
    return Recording(capture, *runtimes.replay(capture))


def test_no_stack_is_wrong_and_nearly_all_are_right(recording):
    PHP.check(recording.stacks)


@pytest.mark.parametrize(
    "chain",
    [
        "{main} main repeat plain inner spin",
        "methods Shape::__construct spin",
        "methods Shape::__get spin",
        "methods Shape::größe_with_a_long_name spin",
        "methods iterator_to_array numbers spin",
        "closures {closure:62} first spin",
        "closures {closure:65} second spin",
        "through_c usort compare spin",
        "through_c array_map gzcompress deflate",
        "evaluated {eval} first spin",
        "evaluated {eval} second spin",
        "{main} main forked repeat in_child spin",
        "{main} main chains long_chain nap usleep",
    ],
)
def test_each_kind_of_call_is_found(recording, chain):
    assert runtimes.without_lines(recording.stacks).through(*chain.split())


def test_deep_recursion_is_whole(recording):
    deep = runtimes.without_lines(recording.stacks).through("descend", "spin")
    assert {stack.count("descend") for stack in deep} == {401}


def test_the_innermost_line_is_the_one_that_runs(recording):
    """The frame itself does not tell, as a loop that calls nothing keeps that in a register."""
    lines = collections.Counter()
    for stack, weight in recording.stacks.items():
        function, _, line = runtimes.place(stack[-1])
        lines[PHP.lines[line].strip() if function == "spin" else None] += weight
    del lines[None]
    assert lines["$total += $rounds % 7;"] > lines.total() / 4


def test_a_fiber_follows_whoever_resumed_it(php, recording):
    stacks = runtimes.without_lines(recording.stacks)
    for method in "Fiber::start", "Fiber::resume":
        assert bool(stacks.through("{main}", "fibers", method, "in_fiber")) == (php[0] == DEBIAN)


def test_the_interpreters_frames_show_only_on_request(recording):
    folded = runtimes.without_lines(recording.stacks).through("compare")
    shown = runtimes.without_lines(runtimes.replay(recording.capture, "--interpreter-frames")[0])
    assert all(stack.index("compare") == stack.index("usort") + 1 for stack in folded)
    chain = "execute_ex", "{main}", "usort", "zend_call_function", "execute_ex", "compare"
    assert shown.through(*chain).total() == folded.total() > 0


def test_a_server_whose_code_dies_with_each_request(php, tmp_path):
    """The pages are alike in size, so each takes the place of the one before."""
    for gap, name in enumerate("abc"):
        (tmp_path / f"{name}.php").write_text(PAGE % {"name": name, "gap": "\n" * gap})
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = *php, "-q", "-S", address, "-t", tmp_path
    tracing = runtimes.TRACER, "-r", "-p"
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert "started" in server.stderr.readline()
            words = *tracing, str(server.pid), tmp_path / "a.bee"
            tracer = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
            assert tracer.stderr.readline() == "recording\n"
            for name in "abc" * 600:
                fetch(f"http://{address}/{name}.php").close()
        finally:
            server.kill()
    tracer.communicate()
    stacks, said = runtimes.replay(tmp_path / "a.bee")
    counts = collections.Counter()
    for stack, weight in stacks.items():
        text = ";".join(stack)
        names = set(re.findall(r"(?:Page_|parts_of_|\()([abc])\b", text))
        assert len(names) <= 1, stack
        if "[unknown PHP]" in text:
            counts["unknown"] += weight
        elif "Page_" in text:
            name = names.pop()
            assert re.findall(r"\{main\} \(\w\.php:(\d)", text) in (
                [],
                [str(7 + "abc".index(name))],
            )
            counts[name] += weight
    print(counts, said)
    assert all(counts[name] for name in "abc")
    assert not counts["unknown"] or f"[unknown PHP] in {counts['unknown']:,} stack" in said


@pytest.mark.long
@pytest.mark.parametrize("jit", ["off", "tracing"])
def test_with_opcache(beeread, tmp_path, jit):
    settings = "zend_extension=opcache", "opcache.enable_cli=1", "opcache.file_update_protection=0"
    settings += f"opcache.jit={jit}", "opcache.jit_buffer_size=16M"
    command = DEBIAN, "-n", *(f"-d{setting}" for setting in settings), PHP.path, "0.15", "wait"
    with runtimes.started(*command, "plain", "methods", "through_c", "chains") as program:
        runtimes.attach(tmp_path / "a.bee", program)
    right = PHP.check(runtimes.replay(tmp_path / "a.bee")[0])
    assert runtimes.without_lines(right).through("{main}", "main", "plain", "inner", "spin")


def test_an_unknown_version_keeps_its_native_frames(beeread, tmp_path):
    future = tmp_path / "php"
    ours, other = (struct.pack("<HxxI", 168, api) for api in (20220829, 20990101))
    future.write_bytes(Path(DEBIAN).read_bytes().replace(ours, other))
    future.chmod(0o755)
    runtimes.trace(tmp_path / "a.bee", future, "-n", PHP.path, "0.3", "plain")
    stacks, said = runtimes.replay(tmp_path / "a.bee")
    stacks = runtimes.without_lines(stacks)
    assert stacks.through("execute_ex") and not stacks.through("spin")
    assert said.count("does not know PHP with API 20990101, whose stacks have only native") == 1
