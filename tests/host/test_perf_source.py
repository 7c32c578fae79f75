# SPDX-License-Identifier: GPL-2.0-or-later
"""Recording through perf's own events, on the host's kernel, as root and as another user."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness.recordings import Stacks, describe

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
IS_ROOT = os.geteuid() == 0
OTHER_USER = 54321
NOTE = "recorded through perf; the module would add"

needs_root = pytest.mark.skipif(not IS_ROOT, reason="this needs root")
needs_usual_limits = pytest.mark.skipif(PARANOID != 2, reason="perf_event_paranoid is not 2")
as_both = pytest.mark.parametrize(
    "user",
    [pytest.param("root", marks=needs_root), pytest.param("other", marks=needs_usual_limits)],
)


class Host:
    """A folder that any user can reach, with the reader and the programs in it."""

    def __init__(self, folder, beeread, compile_for_host):
        self.folder, self.compile = folder, compile_for_host
        self.beeread = shutil.copy(beeread, folder)
        self.children = []

    def start(self, words, user="root", **options):
        if user == "other" and IS_ROOT:
            options |= {"user": OTHER_USER, "group": OTHER_USER, "extra_groups": []}
        for word in words.split():
            if word.startswith("./") and not (self.folder / word).exists():
                shutil.copy(self.compile(word[2:]), self.folder)
        child = subprocess.Popen(["sh", "-c", f"exec {words}"], cwd=self.folder, **options)
        self.children.append(child)
        return child

    def start_recording(self, words, user="root"):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return self.start(f"{self.beeread} --source perf --no-inlines {words}", user, **pipes)

    def record(self, words, user="root", status=0):
        child = self.start_recording(words, user)
        output, said = child.communicate(timeout=60)
        assert child.returncode == status, said
        return said + output

    def stacks(self, options=""):
        command = [self.beeread, "-R", *options.split(), "-o", "replay.folded"]
        subprocess.run(command, cwd=self.folder, check=True)
        return Stacks.read(self.folder / "replay.folded")

    def describe(self):
        return describe(self.beeread, self.folder / "beeprof.bee")


@pytest.fixture
def host(beeread, compile_for_host):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        made = Host(Path(folder), beeread, compile_for_host)
        yield made
        for child in made.children:
            child.terminate()
            child.communicate()


@as_both
def test_shares_and_total_are_those_that_were_planted(host, user):
    said = host.record("-F 499 -o out.svg -- sh -c ' ./three_to_one 0.8; true'", user)
    assert re.search(r"^beeread: recording .*through perf \(the module would add", said, re.M)
    stacks = host.stacks()
    assert stacks.threads() <= {"sh", "three_to_one", "beeread"}
    heavy = stacks.through("_start", "main", "first", "heavy").total()
    light = stacks.through("_start", "main", "second", "light").total()
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.06)
    # A hypervisor that takes the CPU away adds to the clock's time, but not to the program's.
    assert 0.85 < (heavy + light) / (0.8 * 499) < 1.5


@as_both
def test_work_at_the_samplers_own_period_gets_its_share(host, user):
    host.record("-F 200 -o out.svg -- ./periodic 200 30", user)
    stacks = host.stacks()
    jobs = [stacks.through(f"job{number}").total() for number in range(10)]
    assert sum(map(bool, jobs)) >= 6 and max(jobs) < sum(jobs) / 2, jobs


@needs_root
def test_every_output_names_the_source(host):
    outputs = ("out.svg", "out.txt", "out.html", "out.ndjson", "out.pb")
    host.record(" ".join(f"-o {name}" for name in outputs) + " -- ./three_to_one 0.2")
    for name in "out.svg", "out.txt", "out.ndjson", "out.pb":
        assert NOTE.encode() in (host.folder / name).read_bytes(), name
    assert json.loads((host.folder / "out.ndjson").read_text().split("\n")[0])["source"] == "perf"
    recording = host.describe()["recording"]
    assert recording["source"] == "perf"
    assert {"sched", "offcpu", "waker"} <= set(recording["sources"].split())
    host.record("-o out.pb -- true")
    sources = host.describe()["recording"]["sources"]
    assert "sched" in sources and "offcpu" not in sources


@needs_root
def test_off_cpu_stacks_weigh_the_planted_naps(host):
    host.record("--off-cpu -o out.svg -- ./waits nap")
    stacks = host.stacks("--off-cpu")
    brief, long = (stacks.through("_start", "main", f).total() for f in ("nap_briefly", "nap_long"))
    assert 0.099e6 <= brief < long and 0.299e6 <= long, stacks
    assert stacks.through("nap_long", "do_nanosleep_[k]").total() == long


@needs_root
def test_a_wait_is_credited_to_its_waker(host):
    host.record("-S all -o out.pb -- ./waits mutex")
    stacks = host.stacks("--view waker")
    assert stacks.through("take_ledger", "release_ledger").total() >= 0.2e6, stacks


@needs_root
def test_the_timeline_has_each_switch_that_the_kernel_counted(host):
    said = host.record("-o out.ndjson -- ./waits compete")
    counted = {int(t): int(n) for t, n in re.findall(r"^(\d+) (\d+) \d+ \d+ \d+$", said, re.M)}
    events = [json.loads(line) for line in (host.folder / "out.ndjson").read_text().splitlines()]
    assert len(counted) == 3 and "nothing was lost" in said
    for tid, count in counted.items():
        found = sum(event["type"] == "switch" and event.get("tid") == tid for event in events)
        assert count < found <= count + 10  # it switches again on its way out


@as_both
def test_a_running_process_is_followed_with_its_child(host, user):
    running = host.start("timeout 60 ./three_to_one 60", user)
    while not Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text():
        time.sleep(0.01)
    host.record(f"-F 499 -p {running.pid} -d 400ms -o out.svg", user)
    stacks = host.stacks()
    assert stacks.threads() - {"timeout"} == {"three_to_one"}
    assert stacks.through("_start", "main").total() > stacks.total() * 0.9


@needs_usual_limits
def test_time_in_the_kernel_is_counted_as_unsampled_without_root(host):
    said = host.record("-o out.txt -- dd if=/dev/urandom of=/dev/null bs=1M count=100", "other")
    assert "no scheduling through perf; that needs root" in said
    assert "nothing was lost" not in said
    for note in "time in the kernel was not sampled", "of CPU time has no samples":
        assert note in (host.folder / "out.txt").read_text()
    description = host.describe()
    assert description["losses"]["unsampled"] > description["events"]["samples"]


@needs_root
def test_a_stack_that_the_copy_cuts_is_marked(host):
    said = host.record("--stack-bytes 256 -F 499 -o out.svg -- ./three_to_one 0.2")
    stacks = host.stacks().through("heavy")
    assert stacks and stacks.through("[truncated]", "heavy") == stacks
    assert "deeper than the bytes that --stack-bytes allows" in said


@needs_root
def test_records_that_overflow_a_ring_are_counted(host):
    running = host.start("./three_to_one 60")
    recorder = host.start_recording(f"--ring-size 64K -F 999 -o out.svg -p {running.pid}")
    assert "beeread: recording" in recorder.stderr.readline()
    for stop_or_go, seconds in (signal.SIGSTOP, 0.4), (signal.SIGCONT, 0.3), (signal.SIGINT, 0):
        recorder.send_signal(stop_or_go)
        time.sleep(seconds)
    assert re.search(r"lost .*samples: beeread fell behind", recorder.communicate()[1])
    assert host.describe()["losses"]["samples"] > 100


@needs_root
def test_a_running_program_is_named_though_dated_after_its_start(host):
    """As one is that was just built on a mount whose clock is ahead."""
    program = shutil.copy(host.compile("three_to_one"), host.folder)
    shell = host.start(f"sh -c 'read go; exec {program} 60'", stdin=subprocess.PIPE)
    recorder = host.start_recording(f"-o out.svg -p {shell.pid}")
    assert "beeread: recording" in recorder.stderr.readline()
    recorder.send_signal(signal.SIGSTOP)
    shell.stdin.close()
    while "three_to_one" not in Path(f"/proc/{shell.pid}/maps").read_text():
        time.sleep(0.01)
    time.sleep(0.3)
    os.utime(program)
    recorder.send_signal(signal.SIGCONT)
    time.sleep(1)
    recorder.send_signal(signal.SIGINT)
    assert "was gone" not in recorder.communicate()[1]
    assert host.stacks().through("main", "heavy")


@needs_root
def test_windows_follow_each_other(host):
    host.record("--flush-interval 200ms -F 499 -o out.folded -- ./three_to_one 0.6")
    windows = [Stacks.read(path) for path in host.folder.glob("out.*.folded")]
    assert len(windows) >= 3
    assert sum(each.through("_start", "main").total() for each in windows) > 0.6 * 499 * 0.85


@pytest.mark.parametrize(
    "words, refusal",
    [
        pytest.param("-d 1s", "only root may record the whole machine", marks=needs_usual_limits),
        pytest.param("-p 1", "no permission to watch process 1", marks=needs_usual_limits),
        pytest.param(
            "--off-cpu -- true", "through perf, that needs root", marks=needs_usual_limits
        ),
        ("--pmu cs -- true", "--pmu needs the module"),
        ("--stack-bytes 128K -- true", "above 63K needs the module"),
        ("--max-overhead 5 -- true", "--max-overhead needs the module"),
    ],
)
def test_what_it_cannot_do_is_refused(host, words, refusal):
    said = host.record(f"-o out.svg {words}", "other", status=125 if " -- " in words else 1)
    assert re.fullmatch(f"beeread: .*{refusal}.*\n", said)
    assert not (host.folder / "beeprof.bee").exists()


@as_both
def test_closed_streams_do_not_damage_the_capture(host, user):
    host.record("-o out.svg -- ./three_to_one 0.2 <&- >&- 2>&-", user)
    assert host.describe()["recording"]["ending"] == "complete"


@as_both
def test_check_names_the_source_and_its_limits(host, user):
    said = host.record("--check", user)
    assert "through perf\n" in said and "yes  stack samples\n" in said
    assert "no   interrupts: needs the module\n" in said
    assert ("yes  scheduling\n" if user == "root" else "no   scheduling: needs root\n") in said
