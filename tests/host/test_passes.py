# SPDX-License-Identifier: GPL-2.0-or-later
"""One pass over a capture serves every output, and those that share it keep apart."""

import random
import re
import stat
import subprocess

import pytest

from harness.captures import IDLE, MS, Capture, Recorded
from host.profiles import run

FORMATS = "pb ndjson xplane.pb html svg folded pprof json dot txt csv stats.json xml".split()
USUAL = Recorded.SAMPLES | Recorded.SCHED | Recorded.TASKS | Recorded.SCOPES
WITH_WAITS = USUAL | Recorded.OFFCPU_STACKS | Recorded.WAKER_STACKS


def outputs(*formats):
    return [word for extension in formats for word in ("-o", f"out.{extension}")]


def take_turns(path, recorded, turns):
    """Times are random, so that the events compress badly and make up most of the file."""
    chance = random.Random(1)
    capture = Capture(cpus=1, recorded=recorded)
    process = capture.process(100, "hive", "--password=honey")
    threads = [capture.thread(100 + index, f"bee{index}", process) for index in range(3)]
    stacks = [capture.stack("main", f"f{index}") for index in range(5)]
    current = IDLE
    capture.running(0, current)
    for turn in range(turns):
        to = threads[turn % len(threads)]
        capture.waking(capture.now + chance.randrange(MS), current, to, stack=chance.choice(stacks))
        capture.switch(capture.now + chance.randrange(MS), current, to, stack=chance.choice(stacks))
        capture.sample(capture.now + chance.randrange(MS), to, chance.choice(stacks))
        current = to
    return capture.save(path)


@pytest.fixture(scope="module")
def captures(tools, tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures")
    return {
        recorded: (
            take_turns(folder / f"{int(recorded)}-short.bee", recorded, 30),
            take_turns(folder / f"{int(recorded)}-long.bee", recorded, 3000),
        )
        for recorded in (USUAL, WITH_WAITS)
    }


def bytes_read(folder, *command):
    """The kernel adds what a child has read to its parent's count. XPlane's spool is no pass."""
    script = '"$@" >/dev/null && cat /proc/$$/io; exit'
    counts = subprocess.check_output(["sh", "-c", script, "sh", *command], cwd=folder, text=True)
    spooled = sum(path.stat().st_size for path in folder.glob("*.xplane.pb"))
    return int(re.search(r"^rchar: (\d+)$", counts, re.M)[1]) - spooled


@pytest.mark.parametrize(
    ("recorded", "options", "passes"),
    [
        *((USUAL, outputs(extension), 1) for extension in ("pb", "xplane.pb", "html", "folded")),
        (USUAL, ["-I"], 1),
        (USUAL, ["-I", *outputs(*FORMATS)], 1),
        (USUAL, ["--replay-start", "5ms", *outputs(*FORMATS)], 1),
        (WITH_WAITS, ["--view", "waker", *outputs("pb", "txt", "svg")], 1),
        # The wall view must know how long each thread ran before it can weigh a sample.
        (WITH_WAITS, ["--view", "wall", *outputs("svg")], 2),
        (WITH_WAITS, ["-I", *outputs(*FORMATS)], 2),
    ],
)
def test_how_often_the_events_are_read(beeread, captures, tmp_path, recorded, options, passes):
    short, long = captures[recorded]
    read = [bytes_read(tmp_path, beeread, "-i", path, *options) for path in (short, long)]
    more_events = long.stat().st_size - short.stat().st_size
    assert (read[1] - read[0]) / more_events == pytest.approx(passes, abs=0.1)


def test_an_output_is_the_same_alone_as_among_others(beeread, captures, tmp_path):
    def made(extension):
        path = tmp_path / f"out.{extension}"
        return path.read_bytes(), stat.S_IMODE(path.stat().st_mode)

    replay = [beeread, "-i", captures[WITH_WAITS][0], "--all-arguments"]
    run(*replay, *outputs(*FORMATS), cwd=tmp_path, umask=0o022)
    together = {extension: made(extension) for extension in FORMATS}
    # Only those that hold the password are private.
    assert [together[name][1] for name in ("pb", "ndjson", "xplane.pb")] == [0o600, 0o600, 0o644]
    for extension in FORMATS:
        (tmp_path / f"out.{extension}").unlink()
        run(*replay, *outputs(extension), cwd=tmp_path, umask=0o022)
        assert made(extension) == together[extension], extension
