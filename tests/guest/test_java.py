# SPDX-License-Identifier: GPL-2.0-or-later
"""Java's own frames through the module: on the CPU, off it, and from memos."""

import re
import shlex

import pytest

from harness import java
from harness.recordings import BACKGROUND, Stacks
from lib import jdks
from lib.arch import ARM64

pytestmark = pytest.mark.needs("TRACEPOINTS")


def record_and_check(guest, workdir, command, ms, scenes, options=""):
    jvm = shlex.join(command)
    done = guest.run(
        f"""{BACKGROUND}
        mkfifo /run/go
        {jvm} {ms} await {scenes} await 0<> /run/go > printed 2>&1 &
        pid=$!
        await() {{ until [ $(grep -c waiting printed) = $1 ]; do kill -0 $pid; sleep 0.3; done; }}
        await 1
        start_recording -p $pid -d 1h -S timer,offcpu --verify-memo {options} \\
            --no-inlines -D x.bee -o x.svg
        echo > /run/go
        await 2
        end_recording
        """,
        timeout=900,
    )
    guest.run(
        "beeread -i x.bee --lines -o on.folded; beeread -i x.bee --lines --off-cpu -o off.folded"
    )
    printed = (workdir / "printed").read_text()
    on, off = (Stacks.read(workdir / f"{view}.folded") for view in ("on", "off"))
    for stacks in on, off:
        verdict = java.judge(stacks, printed)
        assert not verdict.wrong
        assert verdict.doubtful.total() < verdict.right.total() * 0.05, verdict.doubtful

    def asleep(name):
        return off.where(lambda s: any(frame.startswith(name + " ") for frame in s)).total()

    # This thread had been asleep since before the recording.
    assert asleep("Known.main") and asleep("java.lang.Thread.join")
    brief, long = map(int, re.search(r"napped (\d+) (\d+)", printed).groups())
    share = asleep("Known.briefly") / (asleep("Known.briefly") + asleep("Known.longer"))
    assert share == pytest.approx(brief / (brief + long), abs=0.1)
    hits, differed = re.search(
        r"memo of user stacks: (\d+) hits.* (\d+) differed", done.stderr
    ).groups()
    assert int(hits) > 50 and int(differed) == 0
    return java.judge(on, printed).right


@pytest.mark.long
@pytest.mark.needs("x86_64")
def test_a_running_jvm_has_its_stacks_on_the_cpu_and_off_it(guest, workdir):
    record_and_check(guest, workdir, java.command(jdks.DEBIAN, *jdks.QUICK), 2000, "naps lambdas")


@pytest.mark.slow
@pytest.mark.only_on("6.1-arm64")
@pytest.mark.vm(cpus=1, icount=True)
def test_debians_jvm_is_named_on_arm64(guest, workdir):
    """With both compilers. On the host's clock, an emulated reader would fall behind."""
    scenes = "naps", "lambdas", "calls", "jni", "recursion"
    jvm = java.command(jdks.DEBIAN, "-XX:+UseSerialGC", arch=ARM64)
    right = record_and_check(guest, workdir, jvm, 400, " ".join(scenes), "-F 499")
    assert {java.THREAD + scene for scene in scenes[1:]} <= right.threads()
