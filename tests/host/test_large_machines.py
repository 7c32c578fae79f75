# SPDX-License-Identifier: GPL-2.0-or-later
"""The recorder on made-up rings, of machines that no guest could be."""

import json

from harness.recordings import Stacks, describe
from lib.host import run


def record(tools, path, cpus, seconds, switches, threads, stacks):
    run(tools / "record_made_up", path, cpus, seconds, switches, 4, threads, stacks, 5)


def test_the_queues_of_256_cpus_merge_in_order_and_keep_their_stacks(beeread, tools, tmp_path):
    record(tools, tmp_path / "x.bee", cpus=256, seconds=1, switches=40, threads=1024, stacks=100)
    run(beeread, "-i", "x.bee", "-o", "out.ndjson", "-o", "out.folded", cwd=tmp_path)
    events = map(json.loads, (tmp_path / "out.ndjson").read_text().splitlines())
    switches = [event for event in events if event["type"] == "switch"]
    # The CPUs take turns. A record that came too late would share the time of the one before it.
    assert [event["cpu"] for event in switches] == list(range(256)) * 40
    assert len({event["time_ns"] for event in switches}) == len(switches)
    stacks = Stacks.read(tmp_path / "out.folded")
    assert len(stacks) == 100
    assert stacks.through("_start", "main", "copy_own_stack").total() == 256 * 99


def test_listing_very_many_threads_does_not_swell_the_capture(beeread, tools, tmp_path):
    capture = tmp_path / "x.bee"
    record(tools, capture, cpus=8, seconds=20, switches=10_000, threads=100_000, stacks=10)
    switches = describe(beeread, capture)["events"]["switches"]
    assert switches == 1_600_000
    assert capture.stat().st_size / switches < 24
