# SPDX-License-Identifier: GPL-2.0-or-later
"""Reads a report's findings, and checks those of tests/programs/planted_stalls.c."""

import csv
import io
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest

MS = 10**6
CLOCK = r"at \d\d:\d\d:\d\d UTC"
TIME = r"[\d.]+ m?s"
# What may follow a part that is named first in its sentence.
MORE = r"(?:[,;] [^\n]*)?\."


@dataclass
class Cause:
    """A row of the table of causes. A finding is one of depth 0."""

    kind: str
    ns: int
    thread: str
    function: str
    object: str
    text: str
    times: int
    causes: list["Cause"] = field(default_factory=list)

    def ms_of(self, thread: str, *kinds: str, within: str = "") -> float:
        """Of all such causes below it."""
        return sum(
            cause.ns / MS
            if cause.thread == thread and cause.kind in kinds and within in cause.text
            else cause.ms_of(thread, *kinds, within=within)
            for cause in self.causes
        )


def _replay(beeread: Path, capture: Path, *options: str) -> str:
    done = subprocess.run([beeread, "-i", capture, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def table(beeread: Path, capture: Path, key: str, *options: str) -> list[dict[str, str]]:
    text = _replay(beeread, capture, "--table", key, "--format", "csv", *options)
    return list(csv.DictReader(io.StringIO(text)))


def findings(beeread: Path, capture: Path, *options: str) -> list[Cause]:
    """Also checks that the causes of each add up to it."""
    found: list[Cause] = []
    path: list[Cause] = []
    every = []
    for row in table(beeread, capture, "causes", *options):
        texts = (row[key] for key in ("thread", "function", "object", "text"))
        cause = Cause(row["kind"], int(row["time"]), *texts, times=int(row["times"] or 0))
        del path[int(row["depth"]) :]
        (path[-1].causes if path else found).append(cause)
        path.append(cause)
        every.append(cause)
    for cause in every:
        assert not cause.causes or cause.ns == sum(each.ns for each in cause.causes), cause
    assert all(finding.causes for finding in found)
    return found


def opening_of(report: str) -> list[str]:
    """The paragraphs before the report's heading."""
    paragraphs = report.split("\n\n")
    heading = next(i for i, text in enumerate(paragraphs) if re.search(r"^  Host ", text, re.M))
    return paragraphs[:heading]


def opening(beeread: Path, capture: Path, *options: str) -> list[str]:
    return opening_of(_replay(beeread, capture, *options))


def who(name: str) -> str:
    return rf"{name} \(\d+\)"


def near(ms: float) -> object:
    return pytest.approx(ms, rel=0.05)


class Planted:
    """A capture of the program, and what the program printed."""

    def __init__(self, beeread: Path, capture: Path, printed: str, has_module: bool = True) -> None:
        self.has_module = has_module  # without it, threads' descriptors have no names
        self.journal = r" of /\S*/journal" if has_module else ""
        self.beeread, self.capture = beeread, capture
        self.ms = {name: float(ms) for name, ms in re.findall(r"^(\w+) ([\d.]+)$", printed, re.M)}

    def first(self, victim: str, *lines: str) -> Cause:
        """The victim's longest finding, which the report must open with in these words."""
        only = ("--thread-name", victim)
        words = opening(self.beeread, self.capture, *only)[0]
        assert re.match("\n  ".join(lines), words), words
        finding = findings(self.beeread, self.capture, *only)[0]
        assert finding.ns / MS == near(self.ms[victim]), words
        return finding

    def stall(self, victim: str, where: str, *lines: str) -> Cause:
        split = r"(?:\n  It spent [^\n]*)?"
        return self.first(
            victim, rf"{who(victim)} stalled {TIME} {CLOCK}, {where}\.{split}", *lines
        )

    def check_fsync(self) -> None:
        stall = self.stall(
            "api",
            "in handle_order, on the mutex `cache_lock`",
            rf"(It|That lock) was held by {who('flusher')}, which spent "
            rf"[^\n]*{TIME} in fsync{self.journal}, under write_batch",
        )
        off_cpu_ms = stall.ms_of("flusher", "blocked", within="fsync")
        assert off_cpu_ms <= 1.05 * self.ms["flusher"]
        assert off_cpu_ms + stall.ms_of("flusher", "runnable") >= 0.95 * self.ms["flusher"]
        (lock,) = (row for row in self.locks() if row["lock"] == "cache_lock")
        assert int(lock["waited"]) / MS == near(stall.ms_of("api", "blocked"))
        assert (lock["waiters"], lock["waited_in"]) == ("1", "handle_order")
        assert lock["holder"].startswith("flusher")
        assert lock["released_in"].startswith("flush_cache")

    def locks(self) -> list[dict[str, str]]:
        return table(self.beeread, self.capture, "locks")

    def check_chain(self) -> None:
        stall = self.stall(
            "first",
            "in look_up, on the mutex `outer_lock`",
            rf"(It|That lock) was held by {who('second')}, which spent {TIME} "
            rf"on the mutex `inner_lock`, in update_index{MORE}",
            rf"That lock was held by {who('third')}, which spent {TIME} in \w*nanosleep\w*, "
            "under rebuild_index",
        )
        self.check_nap(stall, "third", "rebuild_index")

    def check_nap(self, stall: Cause, culprit: str, function: str) -> None:
        assert stall.ms_of(culprit, "blocked", within=f"under {function}") == near(300)

    def check_socket(self) -> None:
        named = rf"[^\n]*127\.0\.0\.1:{self.ms['port']:.0f}[^\n]*"
        stall = self.stall(
            "shop",
            f"in ask_price, waiting for read on {named if self.has_module else 'a socket'}",
            rf"The other end was held by {who('pricer')}, which spent {TIME} in \w*nanosleep\w*, "
            "under price_order",
        )
        self.check_nap(stall, "pricer", "price_order")

    def check_flock(self) -> None:
        stall = self.stall(
            "logger",
            r"in append_entry, on the file lock `/\S*/log\.lock`",
            rf"(It|That lock) was held by {who('rotator')}, which spent {TIME} in \w*nanosleep\w*, "
            "under rotate_logs",
        )
        self.check_nap(stall, "rotator", "rotate_logs")

    def check_inversion(self) -> None:
        stall = self.stall(
            "high",
            "in manage_bus, on the mutex `bus_lock`",
            rf"(It|That lock) was held by {who('low')}, which spent {TIME} waiting for a CPU{MORE}",
            rf"The CPU was held for {TIME} by {who('medium')}, "
            r"running(, mostly)? in compress_images\.",
            "This is a priority inversion",
        )
        assert stall.ms_of("low", "runnable") == near(self.ms["medium"])

    def check_throttled(self) -> None:
        stall = self.stall(
            "reporter",
            r"in append_entry, on the file lock `/\S*/batch\.lock`",
            rf"(It|That lock) was held by {who('batch')}, which spent {TIME} "
            "throttled in cgroup /batch",
        )
        assert stall.ms_of("batch", "throttled", "runnable") == near(self.ms["batch"])

    def check_deadlock(self) -> None:
        deadlock = findings(self.beeread, self.capture)[0]
        words = opening(self.beeread, self.capture)[0]
        lines = (
            rf"Deadlock: {who('right')} and {who('left')} "
            rf"waited for each other for {TIME} {CLOCK}\.",
            rf"{who('right')} waited on the mutex `left_lock`, in move_left, for {who('left')}\.",
            rf"{who('left')} waited on the mutex `right_lock`, in move_right, for {who('right')}\.",
        )
        assert re.fullmatch("\n  ".join(lines), words), words
        assert deadlock.ns / MS == near(self.ms["deadlock"])

    def check_idle(self) -> None:
        names = {row["thread"] for row in table(self.beeread, self.capture, "threads")}
        assert {"idle-pool", "idle-worker", "idle-reader", "idle-loop"} <= names
        assert_no_stall(findings(self.beeread, self.capture, "--thread-name", "idle-*"))


def assert_no_stall(found: list[Cause]) -> None:
    """A machine that runs other work may truly keep a thread from its CPU."""
    assert [each.text for each in found if each.causes[0].kind != "runnable"] == []
