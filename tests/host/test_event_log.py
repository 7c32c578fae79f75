# SPDX-License-Identifier: GPL-2.0-or-later
"""NDJSON, and its agreement with the schema in the docs."""

import json
import re

import pytest

from harness.captures import IDLE, MS, Capture, Context, State, Stop
from host.profiles import AWKWARD_NAMES, awkward_capture, run
from host.timelines import sources_capture
from lib.host import CHECKOUT

pytestmark = pytest.mark.usefixtures("tools")


@pytest.fixture
def log(beeread, tmp_path):
    def log(capture, *options):
        path = capture.save(tmp_path / "in.bee") if isinstance(capture, Capture) else capture
        lines = run(beeread, "-i", path, "-J", "-", *options).stdout.split("\n")
        assert lines.pop() == ""
        return [json.loads(line) for line in lines]

    return log


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def life_capture():
    capture = Capture()
    a = capture.thread(11, "a", capture.process(10, "prog", "two words", parent=1))
    b = capture.thread(20, "b", priority=-1)
    inlined = capture.frame(capture.file("/lib/x.so"), 64, "outer", "inner", source="x.c", line=7)
    stack = capture.stack(inlined, "read_[k]", stop=Stop.NO_RULE)
    capture.running(0, a)
    capture.fork(1 * MS, a, b)
    capture.sample(1 * MS, a, stack)
    capture.switch(2 * MS, a, b, State.UNINTERRUPTIBLE, stack=stack)
    capture.exec(3 * MS, b)
    capture.waking(4 * MS, IDLE, a, cpu=1, context=Context.SOFTIRQ)
    capture.add("trigger", thread=a, waited=5)
    capture.exit(5 * MS, b)
    return capture


def test_a_switch_and_its_stack(log):
    events = log(life_capture(), "--all-arguments")
    [stack], [switch] = of_type(events, "stack"), of_type(events, "switch")
    assert events.index(stack) < events.index(*of_type(events, "sample"))
    assert switch == {
        **{"type": "switch", "time_ns": 2 * MS, "cpu": 0, "pid": 10, "tid": 11, "thread": "a"},
        **{"next_pid": 20, "next_tid": 20, "next_thread": "b", "next_priority": -1},
        **{"state": "uninterruptible", "stack": stack["id"]},
    }
    assert stack["ending"] == "no-rule"
    kernel, inner, outer = stack["frames"]
    assert (kernel["function"], kernel["kernel"], inner["inlined"]) == ("read", True, True)
    assert outer == {
        "function": "outer",
        "file": "/lib/x.so",
        "offset": 64,
        "source": "x.c",
        "line": 7,
    }
    assert of_type(events, "process")[0]["command"] == ["prog", "two words"]


def test_a_window_opens_with_what_was_going_on(log):
    header, *events = log(life_capture(), "--replay-start=2500us", "--tid=11")
    assert (header["start_ns"], header["end_ns"]) == (2_500_000, 6 * MS)
    kinds = " ".join(event["type"] for event in events)
    assert kinds == "process thread stack waiting waking trigger end"
    assert of_type(events, "waiting")[0]["waited_ns"] == 500_000
    [span] = of_type(log(sources_capture(), "--replay-start=7ms", "-d500us"), "span_begin")
    assert (span["name"], span["time_ns"]) == ("flush_disk", 7 * MS)


def test_only_a_spans_beginning_has_a_name(log):
    events = log(sources_capture())
    assert all("name" in event for event in of_type(events, "span_begin"))
    assert not any("name" in event for event in of_type(events, "span_end"))


def test_awkward_names_stay_text(log, tmp_path):
    stacks = of_type(log(awkward_capture(tmp_path / "in.bee")), "stack")
    assert [stack["frames"][0]["function"] for stack in stacks] == list(AWKWARD_NAMES.values())


def test_every_type_and_key_is_documented(log):
    page = (CHECKOUT / "docs/event-log.md").read_text()
    common = set(re.findall(r"`(\w+)`", page.split("| Type |")[0]))
    events = log(life_capture()) + log(sources_capture(), "--replay-start=1us")
    for event in events + log(life_capture(), "--replay-start=3ms"):
        [row] = re.findall(rf"^\| [^|]*`{event['type']}`[^|]*\|(.*)", page, re.MULTILINE)
        keys = {re.sub(r"^(next|target|child)_(pid|tid|thread)$", r"\1_", key) for key in event}
        assert keys <= common | set(re.findall(r"`(\w+)`", row)), event
