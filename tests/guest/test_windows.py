# SPDX-License-Identifier: GPL-2.0-or-later
"""Recordings without end: the flight recorder, numbered outputs, and streams."""

import re
import subprocess

import pytest

from harness.recordings import BACKGROUND, Stacks, describe

SPAN = "select ts, dur from slice join track on track_id = track.id where track.name = 'Recording'"


@pytest.mark.needs("TRACEPOINTS")
@pytest.mark.vm(cpus=1, icount=True)
def test_a_priority_stall_trips_the_flight_recorder(guest, workdir):
    stall = guest.compile("stall")
    guest.run(
        BACKGROUND
        + f"""
        {stall} victim &
        sleep 0.1
        start_recording -p $! --flight-record=2s --trigger-latency 30ms -o out.txt
        {stall} hog 10
        sleep 1
        test ! -e out.1.txt
        {stall} hog 50
        wait_for out.1.txt
        end_recording
        """
    )
    report = (workdir / "out.1.txt").read_text()
    assert re.search(r"victim.* waited (4[4-9]|5[01])\.\d+ ms.* hog", report), report
    assert not (workdir / "out.2.txt").exists()


@pytest.mark.needs("TRACEPOINTS", "SMP")
def test_a_triggered_window_holds_the_end_of_its_stall(guest, workdir):
    stall = guest.compile("stall")
    guest.run(
        BACKGROUND
        + f"""
        taskset -p 2 $$
        {stall} victim &
        sleep 0.5
        start_recording -p $! --flight-record=1s --trigger-latency 500ms -o out.txt
        {stall} hog 2500
        wait_for out.1.txt
        end_recording
        """
    )
    report = (workdir / "out.1.txt").read_text()
    assert float(re.search(r"victim \(\d+\) waited ([\d.]+) s .* hog", report)[1]) > 2, report


@pytest.mark.needs("TRACEPOINTS")
def test_a_window_is_short_and_complete_in_itself(guest, beeread, workdir):
    guest.run(
        BACKGROUND
        + f"""
        cp {guest.compile("three_to_one")} /run/early
        cp {guest.compile("three_to_one")} /run/deleted
        start_recording --flight-record=1s -D x.bee -o out.folded
        /run/early 0.4
        sleep 1000 &
        /run/deleted 1000 &
        sleep 1
        rm /run/deleted
        sleep 3
        kill -USR1 $recorder
        wait_for out.1.folded
        end_recording
        """
    )
    assert sorted(path.name for path in workdir.iterdir()) == [
        *("out.1.folded", "out.folded", "x.1.bee", "x.bee")
    ]
    for capture, profile in (("x.1.bee", "out.1.folded"), ("x.bee", "out.folded")):
        recording = describe(beeread, workdir / capture)["recording"]
        assert recording["ending"] == "complete"
        assert 1 <= float(recording["duration"].split()[0]) < 3
        stacks = Stacks.read(workdir / profile)
        assert stacks.through("_start", "main", "heavy").threads() == {"deleted"}
    # It blocked long before the window began.
    subprocess.run([beeread, "-i", "x.bee", "--off-cpu", "-o", "off.folded"], cwd=workdir)
    asleep = Stacks.read(workdir / "off.folded").through("sleep", "hrtimer_nanosleep_[k]")
    assert any("clock_nanosleep" in frame for stack in asleep for frame in stack)
    assert max(asleep.values()) >= 1_000_000


@pytest.mark.needs("TRACEPOINTS")
def test_a_window_of_a_given_size_stays_within_it(guest, beeread, workdir):
    game = f"taskset -c 0 {guest.compile('pingpong')} 5000"
    guest.run(f"beeread --flight-record=64K -D x.bee -- {game}")
    assert 500 < describe(beeread, workdir / "x.bee")["events"]["switches"] < 8000
    # The names come on top.
    assert (workdir / "x.bee").stat().st_size < 64 * 1024 + 8000


def test_numbered_outputs_leave_no_gap(guest, perfetto, workdir):
    """Even if the recorder is held up until its time is over."""
    guest.run(
        f"""{BACKGROUND}
        # A slow guest may come too late to stop it.
        until start_recording --flush-interval 700ms -d 2s -o out.pb && kill -STOP $recorder; do
            wait $recorder
            rm out.*.pb
        done
        sleep 2
        kill -CONT $recorder
        wait $recorder
        """
    )
    assert sorted(path.name for path in workdir.glob("*.pb")) == [f"out.{n}.pb" for n in (1, 2, 3)]
    spans = [perfetto.open(workdir / f"out.{n}.pb").query(SPAN)[0] for n in (1, 2, 3)]
    assert [span.dur for span in spans] == [700_000_000, 700_000_000, 600_000_000]
    assert [span.ts for span in spans[1:]] == [span.ts + span.dur for span in spans[:-1]]


@pytest.mark.smoke
def test_a_streamed_capture_has_its_names(guest, beeread, workdir):
    guest.run(
        f"""
        set -o pipefail
        cp {guest.compile("three_to_one", "-funwind-tables")} /run/on-the-board
        (cd /proc; beeread -D /dev/stdout -- sh -c 'echo noise; /run/on-the-board 0.6') |
            cat > x.bee
        """
    )
    subprocess.run([beeread, "-i", "x.bee", "-o", "out.folded"], cwd=workdir, check=True)
    assert Stacks.read(workdir / "out.folded").through("main", "first", "heavy")
