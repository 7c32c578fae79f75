# SPDX-License-Identifier: GPL-2.0-or-later
"""The description, the summary, and narrowing a replay."""

import pytest

from harness.captures import IDLE, MS, Capture, Loss, ProcessFlag, Recorded, State, Stop
from harness.timelines import Description
from host.profiles import add_samples, run, server_capture

pytestmark = pytest.mark.usefixtures("tools")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.bee"


def describe(beeread, path, *options):
    return Description(run(beeread, "-i", path, "-I", *options).stdout)


def summary(beeread, path, *options):
    return run(beeread, "-i", path, "--format=folded", *options).stderr


def lossy_capture():
    capture = Capture()
    a, b = capture.thread(10, "a"), capture.thread(20, "b")
    capture.waking(1 * MS, a, b)
    capture.switch(2 * MS, a, b)
    capture.sample(3 * MS, b, capture.stack("main"))
    capture.sample(3 * MS, IDLE, cpu=1)
    for cpu in 0, 1:
        capture.lost((100 + 200 * cpu) * MS, Loss.SCHED, cpu=cpu)
        capture.lost((200 + 200 * cpu) * MS, Loss.SCHED, 600, 100 * MS, cpu=cpu)
    capture.lost(499 * MS, Loss.SAMPLES, 3)
    return capture


def test_the_description_counts_events_and_losses(beeread, path):
    description = describe(beeread, lossy_capture().save(path))
    assert description["machine"]["kernel"] == "6.1.0"
    assert description["recording"]["start"] == "2023-11-14 22:13:20 UTC"
    assert description["recording"]["duration"] == "0.500 s"
    assert description["recording"]["ending"] == "complete"
    assert {key: count for key, count in description["events"].items() if count} == {
        "samples": 2,
        "idle samples": 1,
        "switches": 1,
        "wakings": 1,
    }
    assert {key: count for key, count in description["losses"].items() if count} == {
        "samples": 3,
        "sched": 1200,
        "records produced": 1207,
        "records delivered": 4,
    }


def test_the_description_lists_each_process_once_as_it_ended(beeread, path):
    capture = Capture()
    facts = {"uid": 0, "flags": ProcessFlag.HAS_UID, "namespaces": [7, 8], "directory": "/a b"}
    process = capture.process(30, "sh", parent=1, **facts)
    capture.thread(30, "sh", process)
    capture.process(20, "first")
    capture.segment(1 * MS)
    capture.update(2 * MS, process, command="vi\0\x1b[2J\nprocess 1\0\0", executable="/bin/vi")
    capture.process(20, "second")
    first, second, editor = describe(beeread, capture.save(path)).processes
    assert (first["command"], second["command"]) == ("first", "second")
    assert editor == {
        "pid": 30,
        "name": "sh",
        "parent": 1,
        "uid": 0,
        "command": "vi \\x1b[2J\\x0aprocess 1",
        "executable": "/bin/vi",
        "directory": "/a b",
        "namespaces": "mnt=7 pid=8",
    }


def test_a_duration_keeps_what_lies_before_it(beeread, path):
    folded = run(beeread, "-R", "-D", server_capture(path), "-d45ms", "--format=folded")
    assert folded.stdout.splitlines() == [
        "# from 0 s to 45 ms of the capture (the rest is left out) 0",
        "server;main;serve;parse;value;parse 40",
        "server;main;serve;read;vfs_read_[k] 4",
    ]
    assert "44 samples" in folded.stderr
    assert "did not finish" not in folded.stderr
    assert describe(beeread, path, "-d1h")["events"]["samples"] == 100


def test_a_sample_takes_the_name_that_its_thread_had_then(beeread, path):
    capture = Capture()
    thread = capture.thread(10, "sh")
    add_samples(capture, 1, thread, capture.stack("main"))
    capture.update(capture.now, thread, name="ls")
    add_samples(capture, 2, thread, capture.stack("main"))
    add_samples(capture, 3, thread, capture.stack(stop=Stop.SHED))
    folded = run(beeread, "-i", capture.save(path), "--format=folded").stdout
    assert folded.splitlines() == ["ls;[truncated] 3", "ls;main 2", "sh;main 1"]


def test_the_cpu_view_needs_samples(beeread, path):
    Capture(recorded=Recorded.SCHED).save(path)
    assert "-S timer" in run(beeread, "-i", path, "--format=svg", status=1).stderr
    assert "-S timer" in run(beeread, "-i", path, "--view=cpu", status=1).stderr


def test_with_no_samples_the_report_shows_what_there_is(beeread, path):
    for recorded in (Recorded.SCHED, Recorded.SCHED | Recorded.OFFCPU_STACKS):
        capture = Capture(recorded=recorded)
        thread = capture.thread(10, "sleeper")
        capture.running(0, thread)
        capture.switch(MS, thread, IDLE, State.SLEEPING, stack=capture.stack("main", "nap"))
        capture.save(path, end=3 * MS)
        assert "sleeper" in run(beeread, "-i", path).stdout
    assert run(beeread, "-i", path, "--format=folded").stdout == "sleeper;main;nap 2000\n"


def test_slowed_samples_weigh_more_and_are_told_of(beeread, path, perfetto):
    capture = Capture(hz=1000)
    thread, stack = capture.thread(10, "app"), capture.stack("main")
    for time, slowdown in enumerate((0, 3, 3, 1), 1):
        capture.add("sample", time * MS, thread=thread, stack=stack, slowdown=slowdown)
    trace = path.with_suffix(".pb")
    done = run(beeread, "-i", capture.save(path), "-o", trace, "-o", "-", "--format=folded")
    assert done.stdout == "app;main 19\n"
    assert "3 of the samples came at a lower rate, down to 125 Hz" in done.stderr
    rates = perfetto.open(trace).query(
        """select value from counter c join counter_track t on t.id = track_id
        where name like '%sample rate' order by ts"""
    )
    assert [row.value for row in rates] == [1000, 125, 500]


def test_the_summary_blames_the_outermost_file_of_cut_stacks(beeread, path):
    capture = Capture()
    thread = capture.thread(10, "a")
    add_samples(capture, 10, thread, capture.stack("main"))
    add_samples(capture, 50, thread, capture.stack("work_[k]", stop=Stop.KERNEL_ONLY))
    for count, name in (2, "libsmall.so"), (7, "libbig.so"):
        outermost = capture.frame(capture.file(f"/lib/{name}"), 1, "entry")
        add_samples(capture, count, thread, capture.stack(outermost, "f", stop=Stop.NO_RULE))
    add_samples(capture, 1, thread, capture.stack("deep", stop=Stop.COPY_LIMIT))
    counts, no_rule, too_deep = summary(beeread, capture.save(path)).splitlines()
    assert "70 samples" in counts
    assert "50.0% of 20 user stacks are whole; nothing was lost" in counts
    assert "9 stacks are cut in libbig.so (7), libsmall.so (2): no unwind rule" in no_rule
    assert "1 stack is cut in program" in too_deep
    assert "--stack-bytes" in too_deep


def test_one_cut_stack_is_not_rounded_away(beeread, path):
    capture = Capture()
    thread = capture.thread(10, "a")
    add_samples(capture, 4999, thread, capture.stack("main"))
    add_samples(capture, 1, thread, capture.stack("f", stop=Stop.STUCK))
    assert "99.9% of 5,000" in summary(beeread, capture.save(path))


def test_losses_are_in_the_summary_and_the_report(beeread, path):
    done = run(beeread, "-i", lossy_capture().save(path))
    for text in done.stderr, done.stdout:
        assert "lost 3 samples; 1,200 switches and wakings" in text
        assert "nothing was lost" not in text
    assert "lost an unknown number of switches" in summary(beeread, path, "-d150")
    assert "lost at least 600 switches" in summary(beeread, path, "-d350")


def test_a_capture_with_no_end_says_so(beeread, path):
    capture = lossy_capture()
    assert "did not finish" in summary(beeread, capture.save(path, killed=True))
    assert describe(beeread, path)["recording"]["ending"] == "unfinished"
    capture.segment(600 * MS)
    path.write_bytes(capture.save(path).read_bytes()[:-3])
    done = run(beeread, "-i", path, "-I", status=1)
    assert "cut short" in done.stderr
    assert Description(done.stdout)["recording"]["ending"] == "cut short"
