# SPDX-License-Identifier: GPL-2.0-or-later
"""Java's own frames, from JVMs that have no flags, recorded through perf on the host."""

import collections
import itertools
import os
import re
import signal
import subprocess

import pytest

from harness import java
from harness.programs import SOURCES
from harness.recordings import Stacks
from lib import jdks
from lib.host import run

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="this needs root")

VERSIONS = [jdks.DEBIAN, *(pytest.param(v, marks=pytest.mark.slow) for v in (8, 11, 21))]
SCENES = "inlined calls intrinsics jni lambdas recursion deoptimised generated".split()
RECORD = ["--source", "perf", "-f", "no-sched", "--lines", "-D", "x.bee", "-o", "x.folded"]
Recording = collections.namedtuple("Recording", "stacks printed said folder")


def record(beeread, folder, *words, rate=499):
    command = [beeread, *RECORD, "-F", str(rate), *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return Recording(Stacks.read(folder / "x.folded"), done.stdout, done.stderr, folder)


def attach(beeread, folder, jvm, before, during):
    """Records a JVM that waits between those scenes, and outlives the recording."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([*jvm, "500", *before, "await", *during, "await"], **pipes) as child:

        def read_until_it_waits():
            return "".join(itertools.takewhile(lambda line: line != "waiting\n", child.stdout))

        read_until_it_waits()
        command = [beeread, *RECORD, "-F", "499", "-d", "1h", "-p", str(child.pid)]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as recorder:
            assert any("recording" in line for line in recorder.stderr)
            child.stdin.write("\n")
            printed = read_until_it_waits()
            recorder.send_signal(signal.SIGINT)
            said = recorder.stderr.read()
    assert (folder / "x.folded").exists(), said
    return Recording(Stacks.read(folder / "x.folded"), printed, said, folder)


def replay(beeread, recording, *options):
    command = [beeread, "-i", "x.bee", *options, "-o", "again.folded"]
    subprocess.run(command, cwd=recording.folder, check=True, capture_output=True)
    return Stacks.read(recording.folder / "again.folded")


def of_scene(stacks, scene):
    return stacks.where(lambda stack: stack[0] == java.THREAD + scene)


def check(stacks, printed, least_samples):
    verdict = java.judge(stacks, printed)
    assert not verdict.wrong
    assert verdict.right.total() >= least_samples
    assert verdict.doubtful.total() <= verdict.right.total() / 99, verdict.doubtful


@pytest.fixture(scope="module", params=VERSIONS)
def scenes(request, beeread, tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    return attach(beeread, folder, java.command(request.param), [], SCENES)


def test_known_stacks_are_right_with_their_lines(scenes):
    check(scenes.stacks, scenes.printed, 1000)


@pytest.mark.parametrize(
    "scene, frames",
    [
        ("inlined", "java.lang.Thread.run Known.inlined Known.outer Known.middle Known.burn"),
        ("jni", "Known.jni java.util.zip.Deflater.deflateBytes.* Java_java_util_zip_Deflater.*"),
        ("lambdas", r"Known.lambdas Known.lambda\$lambdas\$1 Known.lambda\$lambdas\$0 Known.burn"),
        ("recursion", "Known.descend " * 121 + "Known.burn"),
        ("deoptimised", "Known.deoptimised Known.assuming Known.join Known.burn"),
        ("generated", r"Known.spell Known\$Copy\d+.applyAsLong Known.burn"),
    ],
    ids=lambda value: value if " " not in value else "",
)
def test_time_goes_to_the_method_that_took_it(beeread, scenes, scene, frames):
    def has_frames(stack):
        rest = iter(stack)
        return all(any(re.fullmatch(name, frame) for frame in rest) for name in frames.split())

    stacks = of_scene(replay(beeread, scenes), scene)
    assert stacks.where(has_frames).total() > stacks.total() * 0.5 > 0, stacks


def test_the_jvms_own_frames_are_folded_only_where_they_run_java(beeread, scenes):
    def count(stacks):
        return stacks.where(lambda s: any("JavaCalls::call_helper" in f for f in s)).total()

    shown = of_scene(replay(beeread, scenes, "--interpreter-frames"), "inlined")
    assert count(of_scene(scenes.stacks, "inlined")) < shown.total() * 0.05
    assert count(shown) > shown.total() * 0.95
    assert replay(beeread, scenes).through("CompileBroker::compiler_thread_loop")


@pytest.mark.long
@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("flags", [[], pytest.param(["-XX:-UsePerfData"], marks=pytest.mark.slow)])
def test_a_class_never_gets_the_name_of_one_that_had_its_place(beeread, tmp_path, version, flags):
    made = record(beeread, tmp_path, "--", *java.command(version, *flags), "1000", "unloaded")
    verdict = java.judge(made.stacks, made.printed)
    assert not verdict.wrong
    assert verdict.right.total() + verdict.doubtful.total() > 250
    if verdict.doubtful:
        assert re.search(r"Java.*(gone|freed)|(gone|freed).*Java", made.said), made.said


@pytest.mark.slow
def test_without_class_ids_no_name_is_wrong_and_lasting_classes_keep_theirs(beeread, tmp_path):
    wiper = f"-Xbootclasspath/a:{jdks.compile_classes(SOURCES / 'NoClassIds.java')}"
    jvm = [*java.command(jdks.DEBIAN, "-XX:-UseCompressedClassPointers", wiper)[:-1], "NoClassIds"]
    made = attach(beeread, tmp_path, jvm, [], ["calls", "unloaded", "unloaded"])
    assert not java.judge(made.stacks, made.printed).wrong
    lasting = java.judge(of_scene(made.stacks, "calls"), made.printed)
    assert lasting.right.total() > 20 * lasting.doubtful.total()
    brief = java.judge(of_scene(made.stacks, "unloaded"), made.printed)
    print(f"{brief.right.total()} stacks of brief classes are named, {brief.doubtful.total()} not")
    assert brief.right.total() + brief.doubtful.total() > 250
    assert not brief.doubtful or "[unknown Java] in" in made.said, made.said


@pytest.mark.slow
def test_unloaded_code_never_gets_the_name_of_the_next_class(beeread, tmp_path):
    """With few samples in each copy, one is often first decoded after its class has gone."""
    at_once = "-Xbatch", "-XX:CompileCommand=CompileThresholdScaling,Known$Copy*::*,0.01"
    jvm = java.command(jdks.DEBIAN, *at_once)
    made = record(beeread, tmp_path, "--no-inlines", "--", *jvm, "6000", "unloaded", rate=120)
    verdict = java.judge(made.stacks, made.printed)
    assert not verdict.wrong
    assert verdict.right.total() > 50


WITHOUT_FLUSHING = """
    -XX:-UseCodeCacheFlushing -XX:TieredStopAtLevel=4 -XX:Tier4InvocationThreshold=400
    -XX:Tier4MinInvocationThreshold=400
"""


@pytest.mark.long
@pytest.mark.parametrize("version", [jdks.DEBIAN, pytest.param(11, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "more", ["", pytest.param(WITHOUT_FLUSHING, marks=pytest.mark.slow, id="without_flushing")]
)
def test_code_never_gets_the_name_of_code_that_took_its_place(beeread, tmp_path, version, more):
    """Each copy is compiled at once, and is swept away a few copies later. No class is unloaded."""
    flags = """
        -Xnoclassgc -Xbatch -XX:CompileThresholdScaling=0.005 -XX:TieredStopAtLevel=1
        -XX:CompileCommand=compileonly,Known$Copy*::apply* -XX:ReservedCodeCacheSize=4m
        -XX:StartAggressiveSweepingAt=100 -XX:NmethodSweepActivity=2000 -XX:-UseCodeAging
    """
    jvm = java.command(version, *flags.split(), *more.split())
    made = record(beeread, tmp_path, "--no-inlines", "--", *jvm, "1000", "replaced")
    assert not java.judge(made.stacks, made.printed).wrong
    assert made.stacks.where(lambda stack: any("Known.burn" in f for f in stack)).total() > 250
    assert re.search(r"\[unknown Java\] in [\d,]+ stacks", made.said), made.said


@pytest.mark.long
@pytest.mark.parametrize("version", VERSIONS)
def test_a_jvm_that_already_runs_in_a_container(beeread, tmp_path, version):
    """It has unloaded classes, too, which must not put the others in doubt."""
    jvm = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *java.command(version)]
    made = attach(beeread, tmp_path, jvm, ["unloaded"], ["inlined", "calls"])
    check(made.stacks, made.printed, 250)
    assert {java.THREAD + "inlined", java.THREAD + "calls"} <= made.stacks.threads()


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", ["FORK", "POSIX_SPAWN"])
def test_a_child_jvm_and_its_parent_keep_their_own_names(beeread, tmp_path, mechanism):
    jvm = java.command(jdks.DEBIAN, f"-Djdk.lang.Process.launchMechanism={mechanism}")
    made = attach(beeread, tmp_path, jvm, [], ["inlined", "forked", "recursion"])
    check(made.stacks, made.printed, 500)
    right = java.judge(made.stacks, made.printed).right
    for scene in "inlined", "lambdas", "recursion":
        assert of_scene(right, scene).total() > 150


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "-Xint",
        "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "-XX:-TieredCompilation -XX:-UseCompressedOops -XX:-UseCompressedClassPointers",
        "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
        "-XX:+UseZGC",
        "-XX:-UseCodeCacheFlushing",
    ],
)
def test_flags_make_no_difference(beeread, tmp_path, flags):
    jvm = java.command(jdks.DEBIAN, *flags.split())
    made = attach(beeread, tmp_path, jvm, [], SCENES)
    check(made.stacks, made.printed, 1000)
    assert java.THREAD + "inlined" in made.stacks.threads()


@pytest.mark.slow
def test_an_unknown_version_keeps_native_frames_and_gets_one_note(beeread, tmp_path):
    made = record(beeread, tmp_path, "--", *java.command(25), "300", "inlined")
    assert len(re.findall(r"Java 25\b", made.said)) == 1, made.said
    assert not any(frame.startswith("Known") for stack in made.stacks for frame in stack)
    assert any("JavaCalls::call_helper" in frame for stack in made.stacks for frame in stack)


@pytest.mark.slow
def test_ten_thousand_classes_fit_in_64_mb(beeread, tmp_path):
    made = record(beeread, tmp_path, "--no-inlines", "--", *java.command(), "20000", "crowd")
    copies = {frame for stack in made.stacks for frame in stack if frame.startswith("Known$Copy")}
    assert len(copies) > 5000
    assert float(re.search(r"([\d.]+) MB of memory", made.said)[1]) < 64


@pytest.mark.slow
def test_methods_that_differ_only_past_the_cut_get_neither_ones_name(beeread, tmp_path):
    stem = "m" * 1022
    loop = "(long x) { for (long i = 0; i < 300000000; i++) x = x * 31 + (x >>> 7); return x; }"
    (tmp_path / "L.java").write_text(
        f"class L {{ static long {stem}a{loop} static long {stem}b{loop}"
        f" public static void main(String[] w) {{ System.out.println({stem}a({stem}b(1))); }} }}"
    )
    run(jdks.home() / "bin/javac", tmp_path / "L.java")
    made = record(beeread, tmp_path, "--", jdks.home() / "bin/java", "-cp", tmp_path, "L")
    names = {frame.split()[0] for stack in made.stacks for frame in stack if "L.mm" in frame}
    assert names == {f"L.{stem}"}


def shares(stacks):
    """Of each method, with all that it calls."""
    totals = collections.Counter()
    for stack, weight in stacks.items():
        totals.update(dict.fromkeys(stack, weight / stacks.total()))
    return totals


def flight_recorders_stacks(path):
    """With the names that beeread gives: a hidden class has no address."""
    classes = jdks.compile_classes(SOURCES / "FlightStacks.java", release=jdks.DEBIAN)
    text = run(jdks.home() / "bin/java", *jdks.QUICK, "-cp", classes, "FlightStacks", path)
    return Stacks(tuple(re.sub(r"\+0x\w+[./]\d+", "", line).split()) for line in text.splitlines())


@pytest.mark.slow
def test_shares_agree_with_the_flight_recorder(beeread, tmp_path):
    sampling = "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=20ms"
    recorder = f"-XX:StartFlightRecording=filename=x.jfr,settings=none,{sampling}"
    depth = "-XX:FlightRecorderOptions=stackdepth=2048"
    jvm = [jdks.home() / "bin/java", *jdks.QUICK, recorder, depth]
    classes = jdks.compile_classes(SOURCES / "Compiling.java")
    work = ["-cp", classes, "Compiling", "5", "-d", ".", SOURCES / "Known.java"]
    made = record(beeread, tmp_path, "--no-inlines", "--", *jvm, *work, rate=199)
    compiler = "com.sun.tools.javac.main.JavaCompiler.compile"
    theirs = flight_recorders_stacks(tmp_path / "x.jfr").through(compiler)
    # The flight recorder samples a thread only while it runs Java.
    ours = replay(beeread, made).through(compiler).where(java.ends_in_java)
    assert min(ours.total(), theirs.total()) > 100
    our_shares, their_shares = shares(ours), shares(theirs)
    for name, share in their_shares.most_common(60):
        error = (share * (1 - min(share, 1)) * (1 / ours.total() + 1 / theirs.total())) ** 0.5
        print(f"{name}: {our_shares[name]:.3f}, and {share:.3f} by the flight recorder")
        assert our_shares[name] == pytest.approx(share, abs=4 * error + 0.01), name
