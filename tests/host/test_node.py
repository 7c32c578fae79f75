# SPDX-License-Identifier: GPL-2.0-or-later
"""JavaScript's frames: from the module's own walk run under ptrace, and through perf."""

import collections
import json
import math
import re
import subprocess

import pytest

from harness import java, runtimes
from harness.node_stacks import PROGRAM, UNKNOWN, check, functions_of, judge
from harness.programs import SOURCES
from harness.recordings import Stacks
from lib import jdks, nodes

OTHERS = "debian", 18, 20, 22
PARTS = (
    *("plain", "methods", "closures", "napping", "throughNative", "matching", "deep"),
    *("evaluated", "forked", "worker"),
)
TIERS = {"interpreted": ["--no-opt", "--no-sparkplug"], "baseline": ["--no-opt"]}

Recording = collections.namedtuple("Recording", "capture stacks said")


@pytest.fixture(
    scope="module", params=["path", *(pytest.param(v, marks=pytest.mark.slow) for v in OTHERS)]
)
def node(request, beeread):
    if request.param == "path":
        return ["node"]
    return nodes.from_debian() if request.param == "debian" else nodes.from_conda(request.param)


def attach(capture, *command):
    with runtimes.started(*command) as program:
        runtimes.attach(capture, program)
    return Recording(capture, *runtimes.replay(capture))


@pytest.fixture(scope="module")
def recording(node, tmp_path_factory):
    """Of a process that already runs."""
    capture = tmp_path_factory.mktemp("node") / "known.bee"
    return attach(capture, *node, PROGRAM, "0.25", "wait", *PARTS)


def test_no_stack_is_wrong_and_nearly_all_are_right(recording):
    check(recording.stacks)


@pytest.mark.parametrize(
    "chain",
    [
        "plain inner spin",
        "methods spin",
        "closures invoke first spin",
        "closures invoke second spin",
        "napping invoke first nap",
        "napping invoke second nap",
        "throughNative compare spin",
        "evaluated made_a spin",
        "evaluated made_b spin",
        "inChild spin",
        "inWorker spin",
    ],
)
def test_each_kind_of_call_is_found(recording, chain):
    assert functions_of(judge(recording.stacks)[0]).through("main", "repeat", *chain.split())


def test_deep_recursion_is_whole(recording):
    deep = functions_of(recording.stacks).through("descend", "spin")
    assert {stack.count("descend") for stack in deep} == {301}
    assert deep == deep.through("main", "repeat", "deep")


def test_native_frames_and_builtins_stand_between_the_programs(recording):
    stacks = runtimes.without_lines(recording.stacks)
    compared, revived = stacks.through("compare", "spin"), stacks.through("revive", "spin")
    assert compared and compared == compared.through("throughNative", "sort", "compare")
    parser = "v8::internal::Builtin_JsonParse"
    assert revived and revived == revived.through("throughNative", parser, "revive")
    assert stacks.through("matching", "<regular expression>")


def test_v8s_own_frames_show_only_on_request(recording):
    def spinning(stacks):
        return runtimes.without_lines(stacks).through("main", "repeat", "plain", "spin")

    folded = spinning(recording.stacks)
    shown = spinning(runtimes.replay(recording.capture, "--interpreter-frames")[0])
    assert folded.total() == shown.total()
    assert all(stack.index("repeat") == stack.index("main", 5) + 1 for stack in folded)
    assert max(map(len, folded)) < max(map(len, shown))


@pytest.mark.long
@pytest.mark.parametrize("tier", TIERS)
def test_unoptimised_code_is_named_too(node, tier, tmp_path):
    parts = "plain", "methods", "closures", "evaluated"
    done = attach(tmp_path / "a.bee", *node, *TIERS[tier], PROGRAM, "0.3", "wait", *parts)
    assert functions_of(check(done.stacks)).through("methods", "spin")


@pytest.mark.long
def test_lines_and_names_hold_in_a_long_file_with_crlf_and_wide_characters(node, tmp_path):
    source = tmp_path / "wide.mjs"
    lines = [
        *["// ✓ " + "x" * 60] * 2000,
        "function 回す𝒳() { for (const end = process.cpuUsage().user + 3e5; ; )",
        "  if (Math.hypot(...Array(2000).keys()) && process.cpuUsage().user > end) return; }",
        "[1].forEach(() => 回す𝒳());",
        "setTimeout(() => {}, 300);",
    ]
    source.write_bytes("\r\n".join(lines).encode())
    runtimes.trace(tmp_path / "a.bee", *node, source)
    stacks = runtimes.replay(tmp_path / "a.bee")[0]
    assert stacks.through("<anonymous wide.mjs:2003> (wide.mjs:2003)", "回す𝒳 (wide.mjs:2002)")


def through_perf(beeread, folder, *command, rate=499):
    words = [beeread, "--source", "perf", "-F", str(rate), "--lines", "-o", "out.folded", "--"]
    done = subprocess.run([*words, *command], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Stacks.read(folder / "out.folded"), done.stderr


def test_without_the_module_no_name_is_wrong_and_the_rest_are_counted(beeread, node, tmp_path):
    parts = "plain", "methods", "closures", "evaluated"
    stacks, said = through_perf(beeread, tmp_path, *node, PROGRAM, "0.3", "go", *parts)
    right, _, wrong = judge(stacks)
    assert not wrong, list(wrong)[0]
    for chain in "plain inner spin", "closures invoke first spin", "closures invoke second spin":
        assert functions_of(right).through(*chain.split())
    counted = re.search(rf"{re.escape(UNKNOWN)} in (\d+) stacks .*; the module would name", said)
    # A sample that came late weighs more than one.
    assert 0.5 < int(counted[1]) / stacks.through(UNKNOWN).total() <= 1


def test_an_unknown_version_keeps_its_native_frames_with_one_note(compile_for_host, tmp_path):
    runtimes.trace(tmp_path / "a.bee", compile_for_host("future_v8.c", "-rdynamic"))
    stacks, said = runtimes.replay(tmp_path / "a.bee")
    assert said.count("beeread does not know JavaScript on V8 99.1") == 1
    assert runtimes.without_lines(stacks).through("_start", "main")


@pytest.mark.slow
def test_inlined_functions_get_their_true_shares(beeread, node, tmp_path):
    stacks, _ = through_perf(beeread, tmp_path, *node, PROGRAM, "2", "go", "shares")
    ours = functions_of(stacks).through("shares")
    assert ours.through("heavy", "spin").total() / ours.total() == pytest.approx(2 / 3, abs=0.08)
    assert ours.through("light").total() / ours.total() == pytest.approx(1 / 3, abs=0.08)


def stacks_by_v8(path):
    """Those of a .cpuprofile, with the names that beeread gives."""
    profile = json.loads(path.read_text())
    callers = {c: node["id"] for node in profile["nodes"] for c in node.get("children", ())}
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    stacks = Stacks()
    for node in profile["samples"]:
        chain = []
        while node:
            frame, node = frames[node], callers.get(node)
            place = f"{frame['url'].rpartition('/')[2]}:{frame['lineNumber'] + 1}"
            chain.append(frame["functionName"] or f"<anonymous {place}>")
        stacks[tuple(reversed(chain))] += 1
    return stacks


def assert_shares_agree(ours, theirs, functions):
    for function in functions:
        a, b = (s.through(function).total() / s.total() for s in (ours, theirs))
        share = (a + b) / 2
        error = math.sqrt(share * (1 - share) * (1 / ours.total() + 1 / theirs.total()))
        print(f"{function}: {a:.3f}, and {b:.3f} by V8; the standard error is {error:.3f}")
        assert abs(a - b) <= 4 * error, function


@pytest.mark.slow
def test_shares_agree_with_v8s_own_profiler(beeread, node, tmp_path):
    functions = "heavy", "light", "spin"
    # It gives an inlined function's own time to the caller.
    flags = "--cpu-prof", "--cpu-prof-name=v8.cpuprofile", "--no-turbo-inlining"
    stacks, _ = through_perf(beeread, tmp_path, *node, *flags, PROGRAM, "3", "go", "shares")
    ours = functions_of(stacks).through("shares")
    theirs = stacks_by_v8(tmp_path / "v8.cpuprofile").through("shares")
    assert all(ours.through(function).total() > 0.1 * ours.total() for function in functions)
    assert_shares_agree(ours, theirs, functions)


def linting(rounds):
    return SOURCES / "linting.js", nodes.eslint_modules(), str(rounds)


def check_linting(stacks, unnamed_share):
    """Returns those of its rounds, without their lines."""
    stacks = runtimes.without_lines(stacks)
    unnamed, linted = stacks.through(UNKNOWN), stacks.through("lintAll")
    print(f"{unnamed.total()} of {stacks.total()} stacks have a frame with no name")
    assert linted.total() > 100 and unnamed.total() <= unnamed_share * stacks.total()
    return linted


@pytest.mark.slow
def test_a_real_program_is_named_by_the_walk(node, tmp_path):
    """The tracer takes no sample while it reads names, so its shares are no measure."""
    runtimes.trace(tmp_path / "a.bee", *node, *linting(5), options=("-r",))
    assert check_linting(runtimes.replay(tmp_path / "a.bee")[0], 0.01).through("lintOnce", "verify")


@pytest.mark.slow
def test_a_real_programs_shares_agree_with_v8s_own_profiler(beeread, tmp_path):
    # That would count a wait for V8's other threads as work.
    flags = "--single-threaded", "--cpu-prof", "--cpu-prof-name=v8.cpuprofile"
    stacks, _ = through_perf(beeread, tmp_path, "node", *flags, *linting(20), rate=299)
    # Without the module, a new closure of new code is often lost.
    ours = check_linting(stacks, 0.03)
    # It gives the collector's time to no function.
    ours = ours.where(lambda stack: "v8::internal::Heap::CollectGarbage" not in stack)
    theirs = stacks_by_v8(tmp_path / "v8.cpuprofile").through("lintAll")
    counts = collections.Counter()
    for stack, weight in theirs.items():
        counts.update(dict.fromkeys(stack[stack.index("lintAll") :], weight))
    assert_shares_agree(ours, theirs, [function for function, _ in counts.most_common(60)])


@pytest.mark.slow
def test_a_jvm_in_the_same_process_keeps_its_own_frames(
    beeread, compile_for_host, tmp_path, monkeypatch
):
    home, classes = jdks.home(), jdks.compile_classes(SOURCES / "Known.java")
    includes = f"-I{home}/include", f"-I{home}/include/linux"
    linking = f"-L{home}/lib/server", f"-Wl,-rpath,{home}/lib/server", "-ljvm"
    addon = compile_for_host("jvm_within.c", "-shared", "-fPIC", *includes, *linking)
    (tmp_path / "load.js").write_text(f"process.dlopen({{ exports: {{}} }}, '{addon}');")
    monkeypatch.setenv("CLASS_PATH_OPTION", f"-Djava.class.path={classes}")
    command = "node", "-r", tmp_path / "load.js", PROGRAM, "0.3", "go", "plain", "closures"
    printed = runtimes.trace(tmp_path / "a.bee", *command, options=("-r",))
    stacks = runtimes.replay(tmp_path / "a.bee")[0]
    of_java = stacks.where(lambda stack: any(frame.startswith("Known") for frame in stack))
    verdict = java.judge(of_java, printed)
    assert verdict.right.total() > 20 and not verdict.wrong and not of_java.through(UNKNOWN)
    of_node = stacks.where(lambda stack: any(PROGRAM.name in frame for frame in stack))
    assert functions_of(check(of_node)).through("plain", "inner", "spin")
    assert not any(re.search(r"\.java\b|Java\]", ";".join(stack)) for stack in of_node)
