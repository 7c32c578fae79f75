# SPDX-License-Identifier: GPL-2.0-or-later
"""CPython's frames, from the module's own walk run under ptrace. See also the guest's tests."""

import collections
import json
import math
import re
import shutil
import statistics
import struct
import subprocess

import pytest

from harness import interpreters, runtimes
from harness.programs import SOURCES
from harness.python_stacks import PROGRAM, check, functions_of, judge
from harness.recordings import Stacks
from lib.host import run

DEBIAN = "/usr/bin/python3"
PARTS = "plain", "methods", "closures", "through_c", "deep", "evaluated", "forked", "threads"
THREADS = "first worker of the pool", "zweiter Fleißige ✓"

Recording = collections.namedtuple("Recording", "capture stacks said")


@pytest.fixture(scope="module", params=interpreters.versions("python"))
def python(request, beeread):
    return interpreters.command("python", request.param)[0]


@pytest.fixture(scope="module")
def recording(python, tmp_path_factory):
    """Of a process that already runs. Its last part has no new code, which would go unread."""
    capture = tmp_path_factory.mktemp("python") / "known.bee"
    with runtimes.started(python, PROGRAM, "0.25", "wait", *PARTS, "chains", "plain") as program:
        runtimes.attach(capture, program)
    return Recording(capture, *runtimes.replay(capture))


def test_no_stack_is_wrong_and_nearly_all_are_right(recording):
    check(recording.stacks)


@pytest.mark.parametrize(
    "chain",
    [
        "<module> main repeat plain inner spin",
        "repeat methods __init__ spin",
        "repeat methods __getitem__ spin",
        "repeat methods numbers spin",
        "repeat closures first spin",
        "repeat closures second spin",
        "repeat evaluated made_a spin",
        "repeat evaluated made_b spin",
        "repeat evaluated made_c spin",
        "<module> main forked repeat in_child spin",
        "<module> main chains long_chain nap",
    ],
)
def test_each_kind_of_call_is_found(recording, chain):
    assert functions_of(judge(recording.stacks)[0]).through(*chain.split())


def test_deep_recursion_is_whole(recording):
    deep = functions_of(recording.stacks).through("descend", "spin")
    assert {stack.count("descend") for stack in deep} == {601}
    assert deep == deep.through("<module>", "main", "repeat", "deep")


def test_a_librarys_frames_stand_between_pythons(recording):
    compared = runtimes.without_lines(recording.stacks).through("compare")
    assert compared and compared == compared.through("through_c", "ffi_call", "qsort_r", "compare")


def test_the_interpreters_frames_show_only_on_request(recording):
    def spinning(stacks):
        return runtimes.without_lines(stacks).through("plain", "inner", "spin")

    folded = spinning(recording.stacks)
    shown = spinning(runtimes.replay(recording.capture, "--interpreter-frames")[0])
    assert folded.total() == shown.total()
    assert all(stack.index("inner") == stack.index("plain") + 1 for stack in folded)
    assert not any(frame.startswith(("Py", "_Py")) for stack in folded for frame in stack)
    assert all("EvalFrame" in stack[stack.index("<module>") - 1] for stack in shown)


def test_threads_have_their_names_and_wait_for_each_other(recording):
    stacks = runtimes.without_lines(recording.stacks).through("repeat", "in_thread")
    assert {stack[0] for stack in stacks} >= set(THREADS)
    for name, other in THREADS, THREADS[::-1]:
        waits = stacks.where(lambda stack: stack[0] == name).through("[waiting for the GIL]")
        assert waits.through("[waiting for the GIL]", f"[held by {other}]")
        assert not waits.through(f"[held by {name}]")


def test_a_thread_that_sleeps_or_joins_waits_for_no_gil(recording):
    stacks = runtimes.without_lines(recording.stacks)
    for waiting in stacks.through("nap"), stacks.through("forked"):
        assert waiting and not waiting.through("[waiting for the GIL]")


def test_a_command_gets_names_from_its_start(python, tmp_path):
    runtimes.trace(tmp_path / "a.bee", python, PROGRAM, "0.3", "plain")
    right, _, wrong = judge(runtimes.replay(tmp_path / "a.bee")[0])
    assert not wrong and functions_of(right).through("<module>", "main", "plain", "inner", "spin")


def test_code_that_is_gone_is_counted_and_never_misnamed(python, tmp_path):
    """Its names are too long to be copied with a stack, and differ only at their ends."""
    script = tmp_path / "churn.py"
    script.write_text(
        "def run(name):\n"
        "    scope = {}\n"
        "    exec('def %s():\\n    sum(range(200000))' % name, scope)\n"
        "    scope.pop(name)()\n"
        "def even(n): run('a_function_that_is_soon_gone_%06d' % (2 * n))\n"
        "def odd(n): run('a_function_that_is_soon_gone_%06d' % (2 * n + 1))\n"
        "for n in range(200): even(n); odd(n)\n"
    )
    runtimes.trace(tmp_path / "a.bee", python, script)
    stacks, said = runtimes.replay(tmp_path / "a.bee")
    stacks = runtimes.without_lines(stacks)
    for stack in stacks:
        if number := re.search(r"gone_(\d+)", ";".join(stack)):
            assert ("even", "odd")[int(number[1]) % 2] in stack
    count = re.search(r"\[unknown Python\] in ([\d,]+) stack", said)[1]
    assert int(count.replace(",", "")) == stacks.through("[unknown Python]").total()


def test_a_stack_too_deep_to_walk_is_marked(python, tmp_path):
    script = tmp_path / "deep.py"
    script.write_text(
        "import sys\n"
        "sys.setrecursionlimit(5000)\n"
        "def bottom(): sum(range(10000000))\n"
        "def descend(n): descend(n - 1) if n else bottom()\n"
        "for _ in range(4): descend(3000)\n"
    )
    runtimes.trace(tmp_path / "a.bee", python, script, options=("-F", "99"))
    stacks = runtimes.without_lines(runtimes.replay(tmp_path / "a.bee")[0]).through("bottom")
    assert stacks and all(s[1] == "[truncated]" and s.count("descend") > 600 for s in stacks)


def test_an_unknown_version_keeps_its_native_frames(beeread, tmp_path):
    future = tmp_path / "python3"
    symbols = subprocess.check_output(["readelf", "-W", "--dyn-syms", DEBIAN], text=True)
    address = int(re.search(r": (\w+) .* Py_Version\n", symbols)[1], 16)
    segments = subprocess.check_output(["readelf", "-Wl", DEBIAN], text=True)
    offset, start = max(
        (int(offset, 16), int(start, 16))
        for offset, start in re.findall(r"LOAD +(\w+) (\w+)", segments)
        if int(start, 16) <= address
    )
    with open(shutil.copy(DEBIAN, future), "r+b") as file:
        file.seek(address - start + offset)
        file.write(struct.pack("<I", 0x036300F0))
    runtimes.trace(tmp_path / "a.bee", future, PROGRAM, "0.2", "plain", "forked")
    stacks, said = runtimes.replay(tmp_path / "a.bee")
    stacks = runtimes.without_lines(stacks)
    assert stacks.through("_PyEval_EvalFrameDefault") and not stacks.through("spin")
    assert re.findall(".*Python.*", said) == [
        "beeread: beeread does not know Python 3.99, whose stacks have only native frames"
    ]


def test_without_the_module_a_note_says_what_it_would_add(beeread, tmp_path):
    command = [beeread, "--source", "perf", "-o", "a.folded", "--", DEBIAN, PROGRAM, "0.3", "plain"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stderr.count("Python's functions are not named without the module") == 1
    assert Stacks.read(tmp_path / "a.folded").through("_PyEval_EvalFrameDefault")


def test_every_output_has_the_function_and_its_file(recording, beeread, tmp_path):
    for name in "a.svg", "a.html", "a.txt", "a.ndjson", "a.pb":
        run(beeread, "-i", recording.capture, "-o", tmp_path / name)
        assert b"spin" in (tmp_path / name).read_bytes()
    assert ">Python</text>" in (tmp_path / "a.svg").read_text()
    events = map(json.loads, (tmp_path / "a.ndjson").read_text().splitlines())
    frames = [frame for event in events for frame in event.get("frames", ())]
    places = {(f["source"], f["file"]) for f in frames if f["function"] == "spin"}
    assert places == {(str(PROGRAM), "[Python]")}


def leaves(stacks):
    """The samples of each innermost Python function."""
    counts = collections.Counter()
    for stack, weight in stacks.items():
        own = [(name, file) for name, file, _ in map(runtimes.place, stack) if ".py" in str(file)]
        if own:
            counts[own[-1][0].rpartition(".")[2], own[-1][1].rpartition("/")[2]] += weight
    return counts


@pytest.mark.slow
def test_shares_agree_with_py_spy(beeread, tmp_path):
    """Both watch one process at one time. A busy host repeats samples, so rounds give the error."""
    spy = runtimes.from_conda("py-spy=0.4.2") / "bin/py-spy"
    theirs, ours, rounds = tmp_path / "spy.folded", tmp_path / "a.bee", []
    spying = spy, "record", "--nonblocking", "-i", "-d", "2", "-r", "99", "-f", "raw", "-o", theirs
    with runtimes.started(DEBIAN, SOURCES / "python_work.py") as program:
        for _ in range(12):
            with subprocess.Popen([*spying, "-p", str(program.pid)], stdout=subprocess.DEVNULL):
                runtimes.attach(ours, program, options=("-d", "2000", "-F", "99"))
            rounds.append((leaves(runtimes.replay(ours)[0]), leaves(Stacks.read(theirs))))
    for leaf, _ in sum((a + b for a, b in rounds), collections.Counter()).most_common(6):
        totals = [sum(side, collections.Counter()) for side in zip(*rounds)]
        a, b = (counts[leaf] / counts.total() for counts in totals)
        gaps = [x[leaf] / x.total() - y[leaf] / y.total() for x, y in rounds]
        # The error is never less than that of independent samples.
        least = math.sqrt(a * (1 - a) / totals[0].total() + b * (1 - b) / totals[1].total())
        error = max(least, statistics.stdev(gaps) / math.sqrt(len(rounds)))
        print(f"{leaf}: {a:.3f} and {b:.3f}, {abs(a - b) / error:.1f} standard errors")
        assert abs(a - b) <= 4 * error, leaf
