# SPDX-License-Identifier: GPL-2.0-or-later
"""Seeded random captures: every output holds all of the weight that went in, and no more."""

import csv
import json
import random
import re
import string
from collections import Counter
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from harness import wire
from harness.captures import IDLE, MS, US, Capture, Recorded, State, Stop
from host.profiles import folded, run

FUNCTIONS = ["main", "parse", "value", "read", "hash", "vfs_read_[k]"]
PROFILE_KINDS = "folded json svg html pprof stats.json csv xml txt dot".split()


def random_stack(chance, capture):
    """Its id, and its frames as folded stacks spell them."""
    names = sorted(chance.choices(FUNCTIONS, k=chance.randint(1, 6)), key=lambda n: "_[k]" in n)
    stop = chance.choice([Stop.ROOT, Stop.ROOT, Stop.COPY_LIMIT])
    return capture.stack(*names, stop=stop), ";".join(["[truncated]"] * bool(stop) + names)


@pytest.fixture(params=range(2))
def made(request, tools, tmp_path):
    """Threads take turns on one CPU. Each sleeps from its switch until it next gets the CPU."""
    chance = random.Random(request.param)
    capture = Capture(cpus=1, recorded=Recorded.SAMPLES | Recorded.SCHED | Recorded.OFFCPU_STACKS)
    names = {capture.thread(100 + index, name): name for index, name in enumerate("aabc")}
    samples, waits, asleep, current = Counter(), Counter(), {}, IDLE

    def wake(thread, time):
        line, since = asleep.pop(thread)
        waits[line] += (time - since) // US

    capture.running(0, IDLE)
    for thread, name in names.items():
        stack, frames = random_stack(chance, capture)
        capture.waiting(0, thread, stack=stack)
        asleep[thread] = f"{name};{frames}", 0
    for _ in range(600):
        time = capture.now + chance.randint(1, 900) * US
        stack, frames = random_stack(chance, capture) if current else (0, "")
        line = f"{names[current]};{frames}" if current else "[idle]"
        if chance.random() < 0.01:
            capture.segment(time)
        elif chance.random() < 0.6:
            capture.sample(time, current, stack)
            samples[line] += 1
        else:
            to = chance.choice([*asleep, IDLE] if current else [*asleep])
            if to:
                capture.waking(time, current, to)
                wake(to, time)
            capture.switch(time, current, to, State.SLEEPING, stack=stack)
            if current:
                asleep[current] = line, time
            current = to
    for thread in list(asleep):
        wake(thread, capture.now + MS)
    return SimpleNamespace(path=capture.save(tmp_path / "x.bee"), samples=samples, waits=waits)


def lines_of(text):
    return {line.rpartition(" ")[0]: int(line.split()[-1]) for line in text.splitlines()}


def own_weights(node):
    yield node["value"] - sum(child["value"] for child in node["children"])
    for child in node["children"]:
        yield from own_weights(child)


def unpacked(column):
    """A column of whole numbers in the HTML report: see user/export/web/packed.c."""
    digits = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"
    last = 0
    for word in re.findall(f"[{re.escape(digits[32:])}]*.", column):
        code = sum(digits.index(digit) % 32 * 32**place for place, digit in enumerate(word))
        last += code // 2 if code % 2 else -code // 2
        yield last


def weights_in(folder, view):
    """By output, the weights of its parts."""

    def read(kind):
        return (folder / f"x.{kind}").read_text()

    svg = json.loads(ElementTree.fromstring(read("svg")).find("{*}metadata").text)
    page = json.loads(re.search(r'"application/json">(.*?)</script>', read("html"), re.S)[1])
    [shown] = (each for each in page["views"] if each["name"] == view)
    table = ElementTree.fromstring(read("xml")).find("table[@key='functions']")
    rows = csv.DictReader(read("csv").splitlines())
    return {
        "d3": own_weights(json.loads(read("json"))),
        "svg": svg["calls"][3::4],
        "html": [*unpacked(shown["samples"][3]), *unpacked(shown["intervals"][3])],
        "stats": [r["self"] for r in json.loads(read("stats.json"))["tables"]["functions"]["rows"]],
        "csv": [int(row["self"]) for row in rows if row["table"] == "functions"],
        "xml": [int(cell.text) for cell in table.iter("self")],
    }


@pytest.mark.parametrize("view, scale", [("cpu", 1), ("off-cpu", US)])
def test_each_profile_format(beeread, made, tmp_path, view, scale):
    expected = made.samples if view == "cpu" else made.waits
    total = sum(expected.values())
    outputs = [f"-o{tmp_path}/x.{kind}" for kind in PROFILE_KINDS]
    run(beeread, "-i", made.path, "--view", view, *outputs)
    assert lines_of((tmp_path / "x.folded").read_text()) == expected
    assert lines_of(folded(beeread, "-i", tmp_path / "x.pprof")) == expected
    sums = {kind: sum(weights) for kind, weights in weights_in(tmp_path, view).items()}
    assert sums == dict.fromkeys(sums, total * scale)
    if view == "cpu":  # these two round times
        text = (tmp_path / "x.txt").read_text().partition("Top functions")[2].split("\n\n")[0]
        assert sum(map(int, re.findall(r"^ +[\d.]+% #* +(\d+) ", text, re.M))) == total
        assert sum(map(int, re.findall(r"self (\d+)", (tmp_path / "x.dot").read_text()))) == total


def test_each_timeline_format(beeread, made, perfetto, tmp_path):
    outputs = [f"-o{tmp_path}/x.{kind}" for kind in ("pb", "ndjson", "xplane.pb")]
    run(beeread, "-i", made.path, *outputs)
    nr_samples, waited_ns = sum(made.samples.values()), sum(made.waits.values()) * US

    events = map(json.loads, (tmp_path / "x.ndjson").read_text().splitlines())
    assert sum(event["type"] == "sample" for event in events) == nr_samples

    trace = perfetto.open(tmp_path / "x.pb")
    assert trace.value("select count(callsite_id) from perf_sample") == nr_samples
    on_tracks = "from slice join track on track.id = track_id where track.name = 'Off CPU'"
    assert trace.value(f"select sum(dur) {on_tracks}") == waited_ns

    plane = wire.parse(wire.parse((tmp_path / "x.xplane.pb").read_bytes())[1][1])
    names = {each[1][0]: wire.parse(each[2][0])[2][0] for each in map(wire.parse, plane[4])}
    states = [wire.parse(event) for line in plane[3] for event in wire.parse(line)[4]]
    assert sum(each[3][0] for each in states if names[each[1][0]] == b"blocked") == waited_ns * 1000
