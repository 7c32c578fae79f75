# SPDX-License-Identifier: GPL-2.0-or-later
"""Each test meets a problem, does what beeread advises, and sees the problem go."""

import re

import pytest

from harness.recordings import BACKGROUND, Stacks


@pytest.mark.needs("KPROBE_EVENTS")
def test_a_probe_at_the_entry_stands_in_for_a_return_probe(guest, workdir):
    command = "-o out.folded -- dd if=/dev/zero of=/dev/null count=20"
    refused = guest.run(f"beeread -e kretprobe:vfs_read {command}", check=False)
    (advised,) = re.findall(r"no return probes; (\S+) takes", refused.stderr)
    guest.run(f"beeread -e {advised} {command}")
    assert Stacks.read(workdir / "out.folded").through("vfs_read_[k]").total() >= 20


@pytest.mark.needs("TRACEPOINTS")
def test_the_off_cpu_view_shows_a_program_that_no_sample_found(guest, workdir):
    done = guest.run(
        """
        sleep 1000 &
        until grep -q '(sleep) S' /proc/$!/stat; do sleep 0.1; done
        beeread -p $! -d 300ms -o cpu.folded
        beeread -p $! -d 300ms --off-cpu -o out.folded 2> /dev/null
        """
    )
    assert "record with --off-cpu" in done.stderr
    assert Stacks.read(workdir / "out.folded").threads() == {"sleep"}


@pytest.mark.needs("TRACEPOINTS")
def test_a_larger_share_brings_back_the_stacks_that_the_budget_dropped(guest):
    record = "beeread -S offcpu -D x.bee --max-overhead {} -- " + f"{guest.compile('pingpong')} 500"
    assert "raise --max-overhead" in guest.run(record.format(0.1)).stderr
    assert "--max-overhead" not in guest.run(record.format(100)).stderr


@pytest.mark.needs("TRACEPOINTS")
@pytest.mark.long
def test_larger_rings_keep_what_a_reader_that_was_held_up_had_lost(guest):
    def held_up(size):
        return guest.run(
            BACKGROUND
            + f"""
            start_recording -d 1h -S none --ring-size {size} -D x.bee
            kill -STOP $recorder
            {guest.compile("pingpong")} 1500
            kill -CONT $recorder
            end_recording
            """
        ).stderr

    assert "raise --ring-size" in held_up("64K")
    assert "nothing was lost" in held_up("4M")
