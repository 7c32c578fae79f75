# SPDX-License-Identifier: GPL-2.0-or-later
"""Captures from each architecture, which every later beeread must open whole. Never remake them.

Each is of `same_place 5` in a guest, with every stack and source on.
"""

import subprocess

import pytest

from harness.recordings import Stacks, describe
from lib.host import CHECKOUT

COUNTS = {
    "v1-x86_64.bee": {"samples": 83, "switches": 268, "wakings": 146},
    "v1-arm64.bee": {"samples": 78, "switches": 288, "wakings": 151},
    "v1-armhf.bee": {"samples": 116, "switches": 361, "wakings": 186},
    "v1-i386.bee": {"samples": 16, "switches": 625, "wakings": 344},
    "v1-riscv64.bee": {"samples": 2, "switches": 163, "wakings": 87},
    "v1-mipsel.bee": {"samples": 30, "switches": 410, "wakings": 249},
}


@pytest.mark.parametrize("name", COUNTS)
def test_a_stored_capture_opens_whole(beeread, workdir, name):
    capture = CHECKOUT / "tests/fixtures/captures" / name
    description = describe(beeread, capture)
    assert {key: description["events"][key] for key in COUNTS[name]} == COUNTS[name]
    assert description["recording"]["ending"] == "complete"
    subprocess.run([beeread, "-i", capture, "--off-cpu", "-o", workdir / "x.folded"], check=True)
    stacks = Stacks.read(workdir / "x.folded")
    entry = "__start" if "mips" in name else "_start"
    assert stacks.through(entry, "main", "caller_3", "nap", "usleep", "hrtimer_nanosleep_[k]")
