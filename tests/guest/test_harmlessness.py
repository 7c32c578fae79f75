# SPDX-License-Identifier: GPL-2.0-or-later
"""A recording costs the machine neither its secrets, its disk nor its history, and always ends."""

import re
import stat

import pytest

from harness.recordings import BACKGROUND, Stacks, describe
from harness.scopes import libraries

# `small_disk SIZE` mounts one at $disk. `until_logged TEXT` waits for the recorder to say that.
HELPERS = (
    BACKGROUND
    + """
small_disk() { disk=/run/small-$$; mkdir $disk; mount -t tmpfs -o size=$1 none $disk; }
until_logged() { until grep -q "$1" $recorder_log; do kill -0 $recorder; sleep 0.1; done; }
"""
)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_stranger_s_password_stays_out_of_the_outputs(guest, workdir):
    guest.run(
        """
        bash -c 'while :; do sleep 0.1; done' - "--password=$(echo terces | rev)" &> /dev/null &
        beeread -o o.pb -o o.ndjson -- sleep 0.654
        beeread -R --all-arguments -o all.ndjson
        """
    )
    for name in ("o.pb", "o.ndjson"):
        data = (workdir / name).read_bytes()
        assert b"secret" not in data and b"0.654" in data and mode(workdir / name) == 0o644
    assert b"--password=secret" in (workdir / "all.ndjson").read_bytes()
    assert mode(workdir / "all.ndjson") == 0o600


def test_a_command_runs_as_the_user_named(guest, workdir):
    done = guest.run(
        f"""
        cp {guest.compile("three_to_one")} /run/for-anyone
        beeread -u nobody -o out.folded -- sh -c 'id -u; id -G; echo $HOME; /run/for-anyone 0.3'
        beeread -u 4321 -o out.svg -- id -u
        beeread -u no-such-user -- touch ran || echo $?
        """
    )
    assert done.stdout.split() == ["65534", "65534", "/nonexistent", "4321", "125"]
    assert "-u no-such-user: there is no such user" in done.stderr
    assert Stacks.read(workdir / "out.folded").through("heavy")
    assert not (workdir / "ran").exists()


def test_descendants_that_outlive_the_time_are_named(guest, workdir):
    done = guest.run(
        """
        beeread -d 2s -o out.svg -- sh -c '
            exec > /dev/null 2>&1
            (setsid sleep 1001 & echo $! > daemon); sleep 1002 & echo $! > child; wait'
        """
    )
    pids = {(workdir / name).read_text().strip() for name in ("daemon", "child")}
    (line,) = re.findall(r"2 of the descendants of sh still run: (.*)", done.stderr)
    assert set(re.findall(r"sleep \((\d+)\)", line)) == pids


@pytest.mark.parametrize("options", ["", "--flush-interval 1h"])
def test_a_recording_stops_before_its_disk_is_full(guest, beeread, workdir, options):
    done = guest.run(
        HELPERS
        + f"""
        small_disk 64k
        start_recording {options} -F 499 -D $disk/x.bee -o out.txt -- sh -c '
            until [ -e enough ]; do ls -l /usr > /dev/null; done; touch finished'
        until_logged 'wrote out'
        test $(stat -f -c %a $disk) -gt 0
        rmmod beeprof
        touch enough
        wait $recorder || echo status $?
        cat $recorder_log >&2
        cp $disk/*.bee x.bee
        """
    )
    assert (workdir / "finished").exists() and "status 125" in done.stdout
    assert "nothing was lost" not in done.stderr
    (report,) = workdir.glob("out*.txt")
    assert re.search("stopped early.*disk ran short", report.read_text(), re.DOTALL)
    assert describe(beeread, workdir / "x.bee")["recording"]["ending"] == "stopped early"


@pytest.mark.long
def test_outputs_are_made_on_a_disk_that_another_has_filled(guest, workdir):
    guest.run(
        HELPERS
        + f"""
        small_disk 2m
        cp {guest.compile("three_to_one")} /run/gone
        start_recording -D $disk/x.bee -o $disk/out.folded -- sh -c "
            /run/gone 0.5; rm /run/gone; sleep 1.5; cat /dev/zero > $disk/hog
            until [ -e enough ]; do ls -l /usr > /dev/null; done; touch finished"
        wait_for $disk/out.folded
        touch enough
        wait $recorder || test $? = 125
        cp $disk/out.folded .
        """
    )
    assert (workdir / "finished").exists()
    assert Stacks.read(workdir / "out.folded").through("main", "heavy")


def test_a_large_output_does_not_fill_its_disk(guest, workdir):
    with open(workdir / "in.folded", "w") as folded:
        folded.writelines(f"main;function_{number:0980} 1\n" for number in range(1000))
    done = guest.run(
        HELPERS
        + """
        small_disk 1m
        beeread -i in.folded -o $disk/out.folded || ls -A $disk
        """
    )
    assert "No space left on device" in done.stderr and done.stdout == ""


@pytest.mark.parametrize("end", ["-d", "SIGTERM"])
@pytest.mark.long
def test_a_stalled_stream_does_not_hold_the_recorder(guest, end):
    done = guest.run(
        HELPERS
        + f"""
        mkfifo /run/stalled-$$; exec 3<> /run/stalled-$$
        head -c 65536 /dev/zero >&3
        start_recording -d {"1s" if end == "-d" else "1h"} -D - >&3
        {"" if end == "-d" else "kill -TERM $recorder"}
        until rmmod beeprof 2> /dev/null; do sleep 0.2; done
        wait $recorder || echo status $?
        cat $recorder_log >&2
        """,
        timeout=90,
    )
    assert done.stdout == "status 1\n"
    assert "the stream's reader has taken nothing" in done.stderr


def test_a_stream_that_pauses_loses_nothing(guest, beeread, workdir):
    guest.run(
        """
        set -o pipefail
        { head -c 65536 /dev/zero; beeread -D - -- touch ended; } |
            { until [ -e ended ]; do sleep 0.1; done; sleep 1; tail -c +65537 > x.bee; }
        """
    )
    assert describe(beeread, workdir / "x.bee")["recording"]["ending"] == "complete"


def test_a_recorder_that_is_stuck_still_ends(guest):
    done = guest.run(
        """
        mkfifo /run/stuck-$$; exec 3<> /run/stuck-$$
        head -c 65536 /dev/zero >&3
        beeread -d 1s -o out.svg 2>&3 || echo status $?
        rmmod beeprof
        """,
        timeout=90,
    )
    assert done.stdout == "status 1\n"


def test_runs_from_a_read_only_directory_leave_one_capture(guest, beeread, workdir):
    (workdir / "beeprof-0-a.bee").mkdir()
    guest.run(
        """
        export TMPDIR=$PWD; cd /proc
        for rate in 11 22 33; do beeread -F $rate -o $TMPDIR/out.svg -- true; done
        """
    )
    (capture,) = filter(lambda path: path.is_file(), workdir.glob("beeprof*"))
    assert describe(beeread, capture)["recording"]["rate"] == "33 Hz"


def test_windows_that_stay_in_the_temporary_folder_are_announced(guest, workdir):
    done = guest.run("export TMPDIR=$PWD; cd /proc; beeread --flush-interval 1h -- true")
    assert "numbered windows stay there" in done.stderr and list(workdir.glob("beeprof-*.1.bee"))


def test_numbered_files_are_never_replaced(guest, beeread, workdir):
    for name in ("beeprof.2.bee", "out.7.svg"):
        (workdir / name).write_text("incident")
    guest.run(
        HELPERS
        + """
        beeread --flush-interval 1h -o out.svg -- true
        start_recording --flight-record=1s -o out.svg
        echo -n incident > beeprof.9.bee
        kill -USR1 $recorder
        wait_for out.10.svg
        end_recording
        """
    )
    earlier = {path.name for path in workdir.iterdir() if path.read_bytes() == b"incident"}
    assert earlier == {"beeprof.2.bee", "out.7.svg", "beeprof.9.bee"}
    for name in ("beeprof.8.bee", "beeprof.10.bee"):
        assert describe(beeread, workdir / name)["recording"]["ending"] == "complete"
    assert (workdir / "out.8.svg").exists()


@pytest.mark.long
def test_a_program_that_records_itself_leaves_room_on_its_disk(guest, workdir):
    done = guest.run(
        f"""{HELPERS}
        small_disk 1M
        LD_PRELOAD={libraries(guest.kernel.arch)}/libbeeheap.so BEEPROF_HEAP_INTERVAL=1 \\
            BEEPROF_OUT=$disk/run.bee {guest.compile("heap_hazards")} churn 200000
        while grep -qsx beeprof-writer /proc/[0-9]*/comm; do sleep 0.1; done
        df -k --output=avail $disk | tail -1
        beeread -i $disk/run.bee --view heap --metric alloc_space -o $disk/out.folded
        cp $disk/out.folded .
        """
    )
    assert int(done.stdout) > 200
    assert "the recording stopped early" in done.stderr and "its disk ran short" in done.stderr
    assert Stacks.read(workdir / "out.folded").through("churn")
