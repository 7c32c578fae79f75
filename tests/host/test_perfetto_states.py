# SPDX-License-Identifier: GPL-2.0-or-later
"""Perfetto decodes thread states by the kernel's release, so they must be written to match it."""

import pytest

from harness.captures import IDLE, MS, Capture, State
from host.profiles import run

pytestmark = pytest.mark.usefixtures("tools")

LETTERS = dict(zip(State, ("R+", "R", "S", "D", "T", "t", "X", "Z", "P", "I"), strict=True))


@pytest.mark.parametrize("release", ["4.4.155", "4.8.0-58-generic", "4.14.0", "6.1-custom"])
def test_every_state_keeps_its_meaning(beeread, perfetto, tmp_path, release):
    capture = Capture(release=release)
    capture.running(0, IDLE)
    for state in State:
        thread = capture.thread(10 + state, state.name)
        capture.switch((2 * state + 1) * MS, IDLE, thread)
        capture.switch((2 * state + 2) * MS, thread, IDLE, state)
    run(beeread, "-i", capture.save(tmp_path / "x.bee"), "-o", tmp_path / "x.pb")
    trace = perfetto.open(tmp_path / "x.pb")
    assert trace.problems() == {}
    found = trace.query("select tid - 10, end_state from sched join thread using (utid) where tid")
    assert dict(found) == LETTERS
    told = trace.value("select str_value from metadata where name = 'system_release'")
    assert told == release or release == "6.1-custom"
