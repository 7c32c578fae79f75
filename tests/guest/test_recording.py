# SPDX-License-Identifier: GPL-2.0-or-later
"""How a recording starts, ends, fails and is kept."""

import re
import stat
import subprocess

import pytest

from harness.recordings import BACKGROUND, Stacks, describe
from harness.timelines import assert_same_counts

EXTENSIONS = ("pb", "svg", "folded", "txt")


def outputs(stem):
    return [word for extension in EXTENSIONS for word in ("-o", f"{stem}.{extension}")]


@pytest.mark.smoke
def test_replay_on_the_host_gives_the_same_bytes(guest, beeread, workdir):
    guest.run(
        f"""
        cp {guest.compile("three_to_one")} /run/only-in-the-guest
        beeread {" ".join(outputs("live"))} -- /run/only-in-the-guest 1
        """
    )
    subprocess.run([beeread, "-R", *outputs("again")], cwd=workdir, check=True)
    for extension in EXTENSIONS:
        live, again = (workdir / f"{stem}.{extension}" for stem in ("live", "again"))
        assert live.read_bytes() == again.read_bytes(), extension
    assert Stacks.read(workdir / "again.folded").through("heavy")


def test_replay_needs_no_root_and_no_module(guest, workdir):
    guest.run(
        f"""
        SUDO_UID=1234 SUDO_GID=1234 beeread -D /run/$$.bee -o live.folded \\
            -- {guest.compile("three_to_one")} 0.6
        rmmod beeprof
        test "$(stat -c %u:%g:%a /run/$$.bee)" = 1234:1234:600
        cp "$(command -v beeread)" /run/beeread
        setpriv --reuid 1234 --regid 1234 --clear-groups \\
            /run/beeread -i /run/$$.bee -o - --format folded > again.folded
        """
    )
    assert (workdir / "live.folded").read_text() == (workdir / "again.folded").read_text() != ""


def test_replay_of_the_first_half_second(guest, beeread, perfetto, workdir):
    guest.run(f"beeread -o all.pb -- {guest.compile('three_to_one')} 1.6")
    subprocess.run([beeread, "-R", "-d500", "-o", "part.pb"], cwd=workdir, check=True)
    whole, part = perfetto.open(workdir / "all.pb"), perfetto.open(workdir / "part.pb")
    span = (
        "select ts, dur from slice join track on track_id = track.id where track.name = 'Recording'"
    )
    start = whole.query(span)[0].ts
    assert part.query(span) == [(start, 500_000_000)]
    times = "select ts from perf_sample where ts < {} order by ts"
    assert part.query(times.format(2**62)) == whole.query(times.format(start + 500_000_000)) != []


@pytest.mark.smoke
def test_ctrl_c_leaves_complete_outputs(guest, beeread, perfetto, workdir):
    guest.run(
        BACKGROUND
        + f"""
        start_recording -d 1h {" ".join(outputs("out"))}
        {guest.compile("three_to_one")} 0.6
        end_recording
        """
    )
    description = describe(beeread, workdir / "beeprof.bee")
    assert description["recording"]["ending"] == "complete"
    trace = perfetto.open(workdir / "out.pb")
    assert trace.problems() == {}
    assert_same_counts(trace, description)
    assert Stacks.read(workdir / "out.folded").through("heavy")
    assert (workdir / "out.svg").read_text().rstrip().endswith("</svg>")
    assert not list(workdir.glob(".*"))


@pytest.mark.smoke
def test_after_kill_the_module_unloads_and_the_capture_opens(guest, beeread, workdir):
    guest.run(
        BACKGROUND
        + f"""
        start_recording -d 1h -o out.pb
        if rmmod beeprof; then exit 1; fi
        {guest.compile("three_to_one", "-funwind-tables")} 3
        kill -9 $recorder
        wait $recorder || true
        rmmod beeprof
        """
    )
    assert describe(beeread, workdir / "beeprof.bee")["recording"]["ending"] != "complete"
    subprocess.run([beeread, "-R", "-o", "out.folded"], cwd=workdir, check=True)
    assert Stacks.read(workdir / "out.folded").through("main", "first", "heavy").total() > 50


REFUSALS = {
    "no module": ("rmmod beeprof; beeread --source module", 1, "not loaded.*modprobe beeprof"),
    "no permission": (
        "cp $(command -v beeread) /run/; setpriv --reuid 1234 /run/beeread -D /dev/shm/x.bee",
        1,
        "(no permission.*sudo|cannot write out.pb.*that you can write)",
    ),
    "no capability": ("setpriv --bounding-set -sys_admin beeread", 1, "no permission.*sudo"),
    "another ABI": ("LD_PRELOAD={shim} beeread", 1, "has ABI 2.*needs ABI 1.*same source"),
    "unknown extension": ("beeread -o out.flame", 2, r"out\.flame.*\.svg"),
    "unwritable output": ("beeread -o no/such/x.svg", 1, "no/such/x.svg.*create its directory"),
    "unwritable capture": ("beeread -D /proc/x.bee", 1, "cannot write /proc/x.bee"),
    "no such process": ("beeread -p 4000000", 1, "no process 4000000.*ps"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusal_is_one_line_and_destroys_nothing(guest, workdir, case):
    command, status, pattern = REFUSALS[case]
    for name in ("out.pb", "beeprof.bee"):
        (workdir / name).write_text("earlier")
        (workdir / name).chmod(0o666)
    command = command.format(shim=guest.compile("other_abi", "-shared", "-fPIC"))
    done = guest.run(f"{command} -d 1h -o out.pb", check=False)
    assert done.returncode == status
    lack = "" if "CONFIG_TRACEPOINTS" in guest.config else "(beeread: note: no scheduling.*\n)?"
    assert re.fullmatch(f"{lack}beeread: .*{pattern}.*\n", done.stderr)
    assert {path.name: path.read_text() for path in workdir.iterdir()} == {
        "out.pb": "earlier",
        "beeprof.bee": "earlier",
    }


def test_exit_status_is_the_commands(guest, workdir):
    (workdir / "out.svg").write_text("earlier")
    done = guest.run(
        """
        beeread -o out.svg -- no-such-program; echo $?
        beeread -o out.svg -- /dev/null; echo $?
        beeread -o no/such/x.svg -- touch ran; echo $?
        ls -A; cat out.svg; echo
        beeread -o out.svg -- sh -c 'exit 7'; echo $?
        beeread -o out.svg -- sh -c 'kill -TERM $$'; echo $?
        beeread -o out.svg -d 200ms -- sleep 1000; echo $?
        """,
        check=False,
    )
    assert done.stdout.split() == ["127", "126", "125", "out.svg", "earlier", "7", "143", "0"]


@pytest.mark.needs("TRACEPOINTS")
def test_a_process_that_was_not_followed_gets_a_remedy_that_works(guest, workdir):
    done = guest.run(
        f"""
        {guest.compile("three_to_one")} 1000 &
        beeread -D x.bee -- sleep 0.5 2> /dev/null
        beeread -i x.bee -p $! -o left-out.folded
        beeread -p $! -d 1s -o followed.folded 2> /dev/null
        """
    )
    assert "followed only process" in done.stderr and "record them with -p" in done.stderr
    assert "no sample found" not in done.stderr
    assert Stacks.read(workdir / "followed.folded").through("main")


def test_standard_output_carries_only_the_output(guest):
    done = guest.run(
        f"beeread -o - --format folded -- sh -c 'echo noise; {guest.compile('three_to_one')} 0.4'"
    )
    assert "noise\n" in done.stderr
    assert re.fullmatch(r"(.+ \d+\n)+", done.stdout)


def test_the_capture_before_is_kept_and_a_busy_one_is_left_alone(guest, beeread, workdir):
    done = guest.run(
        BACKGROUND
        + """
        beeread -o out.svg -F 11 -- true
        start_recording -d 1h -F 22 -o out.svg
        TMPDIR=$PWD beeread -F 33 -o other.svg -- true
        end_recording
        """
    )
    (spare,) = workdir.glob("beeprof-*.bee")
    assert f"in use by another recording, so the capture goes to {spare}" in done.stderr
    for path, rate in (
        (workdir / "beeprof.bee.old", 11),
        (workdir / "beeprof.bee", 22),
        (spare, 33),
    ):
        assert describe(beeread, path)["recording"]["rate"] == f"{rate} Hz"
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_two_runs_that_start_together_keep_both_captures(guest, beeread, workdir):
    guest.run(
        """
        export TMPDIR=$PWD
        both='touch $$.up; until [ $(ls *.up | wc -l) = 2 ]; do sleep 0.1; done; sleep 1'
        beeread -F 11 -o 1.svg -- sh -c "$both" &
        beeread -F 22 -o 2.svg -- sh -c "$both"
        wait $!
        """
    )
    captures = list(workdir.glob("beeprof*"))
    assert not (workdir / "beeprof.bee.old").exists()
    assert {describe(beeread, path)["recording"]["rate"] for path in captures} == {"11 Hz", "22 Hz"}


def test_a_terminal_shows_progress(guest):
    script = "import pty, sys; pty.spawn(sys.argv[1:])"
    done = guest.run(f"/usr/bin/python3 -c '{script}' beeread -d 2s -o out.svg < /dev/null")
    assert re.search(r"\d\.\d of 2 s, \d+ samples, \d+ events, 0 lost", done.stdout)


def test_the_reader_is_quiet_on_an_idle_machine(guest, workdir):
    is_realtime = "CONFIG_PREEMPT_RT" in guest.config
    # There, the softirqs that follow any timer interrupt take switches too. Elsewhere they do not.
    softirqs = "$(grep -l '^Name:.ksoftirqd/' /proc/[0-9]*/status || true)" if is_realtime else ""
    done = guest.run(
        BACKGROUND
        + f"softirqs={softirqs}"
        + r"""
        mkfifo /run/never-$$
        count_sleeps() {
            local status lines line
            sleeps=0
            for status; do
                mapfile -t lines < $status
                for line in "${lines[@]}"; do
                    [[ $line != voluntary* ]] || sleeps=$((sleeps + ${line#*:}))
                done
            done
        }
        switches() {
            local lines line
            mapfile -t lines < /proc/stat
            for line in "${lines[@]}"; do [[ $line != ctxt* ]] || count=${line#ctxt }; done
            count_sleeps $softirqs
            count=$((count - 2 * sleeps))
            count_sleeps ${recorder:+/proc/$recorder/task/*/status}
            own=$sleeps
        }
        # No program starts meanwhile, since the reader would have its files to read.
        switches_in_each_2s() {
            local before
            for _ in {1..15}; do
                switches; before=$count own_before=$own
                read -rt 2 <> /run/never-$$ || true
                switches; echo -n "$((count - before)) "; own_in_2s=$((own - own_before))
                # A slow reader works off its start, and lets go of files, for some seconds.
                [ $((count - before)) -gt $1 ] || break
            done
            echo
        }
        switches_in_each_2s 80
        start_recording -d 1h -D /run/idle.bee -o out.pb
        switches_in_each_2s 100
        end_recording
        echo $own_in_2s > own
        """
    )
    # The quietest of each, in which what came before has died down.
    without, with_reader = (min(map(int, line.split())) for line in done.stdout.splitlines())
    assert 0 < int((workdir / "own").read_text()) / 2 < 25
    # A wakeup costs two switches, and on real-time kernels two more for the timers' thread.
    switches_per_wakeup = 4 if is_realtime else 2
    assert (with_reader - without) / 2 < 25 * switches_per_wakeup


@pytest.mark.smoke
@pytest.mark.needs("TRACEPOINTS")
@pytest.mark.long
def test_every_record_is_delivered_or_counted_as_lost(guest, beeread, perfetto, workdir):
    done = guest.run(
        BACKGROUND
        + f"""
        switches() {{ sed -n 's/^ctxt //p' /proc/stat; }}
        before=$(switches)
        start_recording -d 1h --ring-size 64K -F 250 -o out.pb
        kill -STOP $recorder
        {guest.compile("pingpong")} 3000
        {guest.compile("three_to_one")} 2
        kill -CONT $recorder
        sleep 1
        {guest.compile("pingpong")} 10
        end_recording
        echo $(($(switches) - before))
        """
    )
    description = describe(beeread, workdir / "beeprof.bee")
    losses, events = description["losses"], description["events"]
    lost = sum(losses[kind] for kind in ("samples", "sched", "tasks", "detail"))
    assert losses["records delivered"] + lost == losses["records produced"]
    assert losses["sched"] > 0 and losses["samples"] > 0
    # The kernel's own count says the same: each switch has at most about one waking.
    assert 6000 <= events["switches"] + events["wakings"] + losses["sched"] <= 3 * int(done.stdout)
    assert re.search(rf"lost .*{losses['sched']:,}", done.stderr)
    trace = perfetto.open(workdir / "out.pb")
    assert set(trace.problems()) <= {"ftrace_cpu_has_data_loss", "perf_cpu_lost_records"}
    assert_same_counts(trace, description)
    gaps = "select count(*) from slice join track on track_id = track.id where track.name glob "
    assert trace.value(gaps + "'Lost: sched*'") > 0
    assert trace.value(gaps + "'Lost: samples*'") > 0


@pytest.mark.slow
def test_four_sessions_run_side_by_side_and_a_fifth_is_refused(guest, workdir):
    done = guest.run(
        BACKGROUND
        + f"""
        for n in 1 2 3 4; do start_recording -d 1h -D $n.bee -o $n.folded; all+=" $recorder"; done
        if beeread -D 5.bee; then exit 1; fi
        {guest.compile("three_to_one")} 0.6
        kill -INT $all
        for pid in $all; do wait $pid; done
        """
    )
    assert "4 recordings are running" in done.stderr
    for number in range(1, 5):
        assert Stacks.read(workdir / f"{number}.folded").through("main", "heavy")
