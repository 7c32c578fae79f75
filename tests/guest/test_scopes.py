# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs' scopes and heaps, recorded by beeread beside the scheduler's events."""

import json
import re

import pytest

from harness.recordings import BACKGROUND, Stacks
from harness.scopes import Report, libraries, record_stalled_request, with_static

pytestmark = pytest.mark.needs("TRACEPOINTS")
MS = 1e6


@pytest.mark.smoke
@pytest.mark.long
def test_a_stalled_request_is_split_and_its_lock_named(guest, workdir):
    report, row, _, lock_wait = record_stalled_request(guest, workdir)
    assert report.counts("requests") == {"GET /page": 21}
    parts = [row[part] for part in ("running", "runnable", "blocked", "queued")]
    assert sum(parts) == row["duration"]
    assert row["running"] > 5 * MS
    # The program's wait for the lock encloses the sleep.
    assert lock_wait - row["runnable"] - row["running"] < row["top_blocked"] < lock_wait
    assert "look_up_cache" in row["blocked_in"]
    assert report.by_name("scopes")["look_up_cache"]["blocked"] >= row["top_blocked"]
    slowest = report.rows("slowest_requests")[0]["id"]
    sentence = rf"Request {slowest} \(GET /page\) took .*: .* on a CPU, .* blocked.* for a CPU"
    assert re.match(sentence, report.facts["slowest_request"])


@pytest.mark.needs("x86_64", "TIME_NS", "PID_NS", "NET_NS")
def test_a_running_program_is_found_in_its_container_also_after_a_killed_reader(
    guest, workdir, perfetto
):
    marks = with_static(guest.kernel.arch, "marks")
    guest.run(
        f"""{BACKGROUND}
        unshare --fork --pid --net --time --monotonic 5000 {marks} tick > /run/inside &
        container=$!
        {marks} tick > /run/outside &
        until grep -q ready /run/inside && grep -q ready /run/outside; do sleep 0.1; done
        pgrep -P $container > pid
        start_recording -p $container -d 60s -D /run/killed.bee
        kill -KILL $recorder
        wait $recorder || true
        beeread -p $container -d 1500 -S none -f no-irq --view scopes --scope-level 2 \
            -o out.pb -o out.stats.json
        """
    )
    report = Report(workdir / "out.stats.json")
    assert not any("lost" in note for note in report.notes)
    detail = report.by_name("scopes")["detail"]
    # Each sleeps for 10 ms. On a wrong clock or thread, the sleep would fall outside the scope.
    assert detail["count"] and detail["min"] >= 10 * MS
    assert detail["blocked"] > 0 and detail["unknown"] < detail["total"] / 2
    trace = perfetto.open(workdir / "out.pb")
    assert trace.problems() == {}
    tids = trace.query(
        """select distinct tid from slice s join thread_track t on t.id = track_id
        join thread using (utid) where s.name = 'tick' and utid in (select utid from sched)"""
    )
    assert [row.tid for row in tids] == [int((workdir / "pid").read_text())]


def test_new_programs_are_recorded_whole_however_short(guest, workdir):
    marks = with_static(guest.kernel.arch, "marks")
    guest.run(
        f"""{BACKGROUND}
        start_recording -d 60s -S none -f no-irq -o out.ndjson
        {marks} family | cat
        {marks} crash || true
        {marks} scribble 1
        end_recording
        """
    )
    by_pid = {}
    for event in map(json.loads, (workdir / "out.ndjson").read_text().splitlines()):
        if event["type"] == "scope_begin":
            by_pid[event["pid"]] = by_pid.get(event["pid"], 0) + 1
    assert list(by_pid.values())[:3] == [3, 12, 1001]


@pytest.mark.needs("x86_64")
def test_the_heap_view_preloads_the_sampler(guest, workdir):
    libraries(guest.kernel.arch)
    script = (
        "cp /bin/dd /run/dd; /run/dd if=/dev/zero of=/dev/null bs=9M count=1; sleep 1; rm /run/dd"
    )
    done = guest.run(f"beeread --view heap -o out.folded -- sh -c '{script}'")
    assert "warning" not in done.stderr
    ((stack, size),) = Stacks.read(workdir / "out.folded").most_common(1)
    assert stack[0] == "dd" and "__libc_start_main" in stack and "[truncated]" not in stack
    assert size == pytest.approx(9 << 20, rel=0.01)


@pytest.mark.smoke
def test_heap_stacks_pass_signal_frames_and_odd_ones(guest, workdir):
    libraries(guest.kernel.arch)
    flags = ["-funwind-tables"]
    if guest.kernel.arch.name == "arm64":
        flags.append("-mbranch-protection=pac-ret")
    program = guest.compile("heap_hazards", *flags)
    guest.run(f"beeread --view heap --metric alloc_space -o out.folded -- {program} odd_frames")
    (stack,) = (stack for stack in Stacks.read(workdir / "out.folded") if "in_handler" in stack)
    assert stack[1] == "_start" and "odd_frames" in stack
    assert stack[-4:] == ("in_handler", "with_realigned_frame", "with_large_frame", "allocate")


@pytest.mark.needs("MEMCG", "4.13")
def test_the_buffer_fits_the_programs_cgroup(guest):
    marks = with_static(guest.kernel.arch, "marks")
    done = guest.run(
        f"""mkdir /run/groups; mount -t cgroup2 none /run/groups
        echo +memory > /run/groups/cgroup.subtree_control
        mkdir /run/groups/small; echo 32M > /run/groups/small/memory.max
        sh -c 'echo $$ > /run/groups/small/cgroup.procs; exec {marks} tick' > /run/said 2>&1 &
        until grep -q ready /run/said; do sleep 0.1; done
        stat -L -c %s /proc/$!/fd/60
        kill $!; wait $! || true
        rmdir /run/groups/small; umount /run/groups; rmdir /run/groups
        """
    )
    assert 3 << 20 < int(done.stdout) < 6 << 20


@pytest.mark.needs("x86_64")
def test_an_empty_heap_view_names_its_cause_and_each_remedy_works(guest, workdir):
    libraries(guest.kernel.arch)
    static = guest.compile("heap_ways.cc", "-static", "-DSTATIC")
    dynamic = guest.compile("heap_ways.cc")

    def record(command, *options):
        script = f"beeread --view heap {' '.join(options)} -o out.folded -- {command}"
        return guest.run(script, check=False)

    done = record(static)
    assert done.returncode == 125 and "heap_ways: " in done.stderr
    assert "link it dynamically" in done.stderr
    assert "--view heap" not in done.stderr and "nothing was lost" not in done.stderr
    done = record(f"sh -c '{dynamic}; env -u LD_PRELOAD true; exec {static}'")
    assert re.search("true: .* keep LD_PRELOAD", done.stderr) and "statically" in done.stderr
    done = record(f"sh -c '{dynamic}; env true'")
    assert "nothing was lost" in done.stderr and "not sampled" not in done.stderr
    assert Stacks.read(workdir / "out.folded").through("keep_new").total() == 1 << 20

    done = record("getent passwd root", "--heap-interval 256M")
    assert "--heap-interval 1" in done.stderr and "--view heap" not in done.stderr
    assert record("getent passwd root", "--heap-interval 1").returncode == 0


def test_a_flight_recorders_window_has_its_scopes(guest, workdir):
    marks = with_static(guest.kernel.arch, "marks")
    guest.run(f"beeread --flight-record 1s -d 4s -o out.stats.json -- {marks} tick")
    report = Report(workdir / "out.stats.json")
    assert not any("lost" in note or "damaged" in note for note in report.notes)
    tick = report.by_name("scopes")["tick"]
    # Each sleeps for 10 ms, and the whole run has many times as much.
    assert tick["count"] > 2 and tick["min"] >= 10 * MS
    assert tick["total"] < 2500 * MS
