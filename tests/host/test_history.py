# SPDX-License-Identifier: GPL-2.0-or-later
"""Histories of a made-up machine: what they keep, what they survive, and how they are asked.

tests/tools/make_history.c says what each step holds.
"""

import json
import os
import re
import shutil
import signal
import struct
import subprocess
import time
import zlib
from pathlib import Path

import pytest

from harness.recordings import Stacks
from harness.terminal import wait_until
from lib.host import CHECKOUT

DAY = 86400
TWO_PM = 1797948000  # 2026-12-22 14:00:00 UTC
BOOT = f"boot {TWO_PM - 20}"
FILE, FUNCTION, STACK, ROW, MACHINE, WEIGHTS = 1, 2, 3, 7, 16, 17
FIXTURE = CHECKOUT / "tests/fixtures/history-v1"


class History:
    def __init__(self, beeread, tools, folder):
        self.beeread, self.tools, self.scratch, self.path = beeread, tools, folder, folder / "h"

    def play(self, *lines, keep_s=0, keep_bytes=0):
        words = [self.tools / "make_history", self.path, str(keep_s), str(keep_bytes)]
        script = "\n".join(lines) + "\n"
        return subprocess.run(words, input=script, text=True, capture_output=True, check=True)

    def ask(self, *words, status=0, zone="UTC", path=None):
        done = subprocess.run(
            [self.beeread, "-i", path or self.path, *words],
            cwd=self.scratch,
            env={**os.environ, "TZ": zone},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        return done

    def stacks(self, *words, **options):
        self.said = self.ask(*words, "-o", "out.folded", **options).stderr
        return Stacks.read(self.scratch / "out.folded")

    def steps(self, *words, **options):
        """How many steps were spent in each of api's functions."""
        stacks = self.stacks(*words, **options).through("api", "main")
        return {
            stack[2]: weight / 30 for stack, weight in stacks.items() if "render" not in stack[2]
        }

    def files(self, pattern="*.steps"):
        return sorted(self.path.glob(pattern))

    def bytes_on_disk(self):
        return sum(-(-file.stat().st_size // 4096) * 4096 for file in self.files("0*"))


@pytest.fixture
def history(beeread, tools, tmp_path):
    return History(beeread, tools, tmp_path)


def test_weights_are_those_that_were_planted(history):
    history.play(BOOT, "plain 400 parse")
    cpu = history.stacks()
    assert cpu.through("api", "main", "parse").total() == 400 * 30
    assert cpu[("cc", "compile")] == 400 * 2
    assert cpu[("[idle]",)] == 400 * 7
    assert cpu.total() == 400 * 44
    waits = history.stacks("--off-cpu")
    assert waits[("db", "main", "fsync")] == 400 * 10_000_000
    # Each step is rounded to a millisecond, and what that leaves over must not add up.
    assert waits[("api", "main", "poll")] == pytest.approx(400 * 7_499_700, abs=1000)


def test_throttled_time_is_kept_apart_from_other_waits_for_a_cpu(history):
    history.play(BOOT, "throttled 3")
    assert history.stacks("--off-cpu", "--cgroup", "db.service") == {
        ("db", "main", "fsync"): 3 * 9_000_000,
        ("db", "main", "fsync", "[throttled]"): 3 * 600_000,
        ("db", "main", "fsync", "[runnable]"): 3 * 400_000,
    }


def test_a_frame_keeps_its_language(history):
    history.play(BOOT, "stall 1")
    kept = history.stacks().where(lambda stack: "render" in stack[-1])
    (incident,) = history.files("*.bee")
    assert kept and kept == history.stacks(path=incident).where(lambda s: "render" in s[-1])
    history.ask("-o", "out.svg")
    assert "Python" in (history.scratch / "out.svg").read_text()


def test_processes_and_cgroups_can_be_told_apart(history):
    history.play(BOOT, "plain 3")
    assert history.stacks("-p", "100").threads() == {"api", "cc"}
    assert history.stacks("-n", "cc").threads() == {"cc"}
    assert history.stacks("--off-cpu", "--cgroup", "db.service").threads() == {"db"}
    assert history.stacks("--group-by-process", "--skip-idle").threads() == {"api (100)", "cc"}
    groups = history.stacks("--group-by-cgroup", "--off-cpu").threads()
    assert groups == {"/system.slice/api.service", "/system.slice/db.service"}


def test_waits_keep_what_they_are_on_within_a_bound(history):
    history.play(BOOT, "plain 300")
    waits = history.stacks("--off-cpu", "--group-by-wait")
    assert waits[("fsync of /data/journal", "db", "main", "fsync")] == 300 * 10_000_000
    assert len(waits.where(lambda stack: "port" in stack[0])) == 256
    assert waits[("[another socket]", "api", "main", "poll")] == 44 * 4_000_000


@pytest.mark.parametrize("words", ["--tid 100", "--cpu 0", "--view wall", "--min-block-time 1s"])
def test_what_it_does_not_keep_is_refused(history, words):
    history.play(BOOT, "plain 1")
    assert "keeps CPU and off-CPU profiles" in history.ask(*words.split(), status=2).stderr


def test_a_window_has_just_its_steps_and_every_output_names_it(history):
    history.play(BOOT, "plain 330 early", "plain 60 wanted", "plain 30 late")
    window = ("--since", "2026-12-22 14:55", "--until", "15:05")
    assert history.steps(*window) == {"wanted": 60}
    assert history.steps("--since", "14:55", "-d", "10m") == {"wanted": 60}
    assert history.steps("--since", "14:54:59", "--until", "+2s") == {"early": 1, "wanted": 1}
    outputs = "html svg txt csv json stats.json dot xml folded".split()
    history.ask(*window, *(f"-oout.{extension}" for extension in outputs))
    for extension in outputs:
        text = (history.scratch / f"out.{extension}").read_text()
        assert "2026-12-22 14:55:00 to 15:05:00 UTC" in text, extension
    said = history.ask("--since", "2026-12-23", status=1).stderr
    assert "reaches from 2026-12-22 14:00:00 to 15:10:00 UTC" in said


def test_gaps_restarts_and_changes_of_the_clock_are_shown(history):
    history.play(BOOT, "plain 6 a", "skip 120", "plain 6 b", "clock 3600", "plain 6 c")
    history.play(f"boot {TWO_PM + 7200 - 20}", "plain 6 d", "clock -30", "plain 6 e")
    assert history.ask("-I").stdout.split("coverage\n")[1].split("\n")[:9] == [
        "  2026-12-22 14:00:00 to 14:01:00 UTC (1 min)",
        "  gap of 2 min: not recording",
        "  2026-12-22 14:03:00 to 14:04:00 UTC (1 min)",
        "  the clock was set forward by 1 h",
        "  2026-12-22 15:04:00 to 15:05:00 UTC (1 min)",
        "  gap of 55 min: the machine restarted",
        "  2026-12-22 16:00:00 to 16:01:00 UTC (1 min)",
        "  the clock was set back by 30 s",
        "  2026-12-22 16:00:30 to 16:01:30 UTC (1 min)",
    ]
    assert history.steps() == dict.fromkeys("abcde", 6)
    assert "2 gaps with no record, of 57 min in all" in history.said
    assert history.steps("--since", "boot", "--until", "boot+90s") == {"d": 6, "e": 1}
    assert history.steps("--since", "16:00:30", "--until", "16:01") == {"d": 3, "e": 3}
    assert "the clock was set" in history.said
    assert history.steps("--since", "14:02", "--until", "14:30") == {"b": 6}
    assert "first 1 min" in history.said and "last 26 min" in history.said


def test_the_oldest_goes_when_it_is_too_old(history):
    history.play(BOOT, "stall 100 old", "plain 48 new", keep_s=400)
    assert history.steps().keys() == {"new"} and 40 <= history.steps()["new"] <= 45
    assert not history.files("*.bee")
    history.play(f"boot {TWO_PM + DAY}", "plain 1 next", keep_s=400)
    assert history.steps() == {"next": 1}


def test_setting_the_clock_ages_nothing(history):
    """A board with no battery boots in 1970, and learns the time later."""
    history.play("boot 0", "plain 3 a", f"clock {TWO_PM}", "plain 3 b", keep_s=600)
    history.play("boot 0", "plain 3 c", f"clock {TWO_PM + 400 * DAY}", "plain 3 d", keep_s=600)
    assert history.steps() == dict.fromkeys("abcd", 3)


def test_it_stays_within_its_size_and_touches_nothing_else(history):
    history.play(BOOT, "plain 1 old")
    (history.path / "notes.txt").write_text("mine")
    history.play(f"boot {TWO_PM + 100}", "busy 90", "plain 1 new", keep_bytes=256 << 10)
    assert 128 << 10 < history.bytes_on_disk() <= 256 << 10
    assert history.steps() == {"new": 1}
    assert (history.path / "notes.txt").read_text() == "mine"


def test_a_folder_that_is_emptied_meanwhile_is_still_a_history(history):
    history.play(BOOT, "plain 2 a", "empty", "plain 3 b")
    history.play(f"boot {TWO_PM + 600}", "plain 1 c")
    # The first step finds that its file has gone.
    assert history.steps() == {"b": 2, "c": 1}


def test_a_shared_folder_is_not_made_private(history):
    history.path.mkdir()
    history.path.chmod(0o1777)
    words = [history.beeread, "--history", history.path, "-d", "1s"]
    assert "shared with other users" in subprocess.run(words, capture_output=True, text=True).stderr
    assert history.path.stat().st_mode & 0o7777 == 0o1777 and not history.files("*")


def test_incidents_have_a_timeline_and_a_share_of_the_room(history, perfetto):
    history.play(BOOT, *["plain 3", "stall 3"] * 40, keep_bytes=256 << 10)
    assert 2 <= len(history.files("*.bee")) < 40
    assert sum(file.stat().st_size for file in history.files("*.bee")) <= 64 << 10
    listed = history.ask("-I").stdout
    assert listed.count("db (200) was blocked for at least 840 ms") == 40
    assert "timeline: not kept" in listed
    minute, name = re.search(r"(14:\d\d):33 UTC: db .*\n    timeline: (\S+\.bee)", listed).groups()
    assert name == history.files("*.bee")[0].name
    history.ask("--since", minute, "--until", "+1m", "-o", "out.pb", "-o", "out.folded")
    trace = perfetto.open(history.scratch / "out.pb")
    assert trace.problems() == {}
    assert trace.value("select count(*) from perf_sample") == 2 * 44
    assert Stacks.read(history.scratch / "out.folded").total() == 6 * 44
    said = history.ask("--since", minute, "--until", "+10s", "-o", "none.pb", status=1).stderr
    assert "no timeline of that time" in said


def test_one_window_is_the_base_of_another(history):
    history.play(BOOT, "plain 12 before", f"skip {DAY - 120}", "plain 6 after")
    words = ("--since", "2026-12-23 14:00", "--base-since", "2026-12-22 14:00")
    lines = history.ask(*words, "--format", "folded").stdout.splitlines()
    assert {"api;main;before 180 0", "api;main;after 0 180", "cc;compile 12 12"} <= set(lines)
    longer = history.ask(*words, "--base-until", "14:02", "-o", "-", "--format", "text").stdout
    assert "has records of 2 min, and is compared with 1 min" in longer


def step_ends(data):
    ends = [48]
    while ends[-1] < len(data):
        ends.append(ends[-1] + 12 + struct.unpack_from("<I", data, ends[-1])[0])
    return ends


def test_a_torn_tail_costs_only_itself_and_the_next_run_carries_on(history):
    history.play(BOOT, "plain 2 a", "skip 10", "plain 3 b")
    last = history.files()[-1]
    whole = last.read_bytes()
    ends = step_ends(whole)
    for size in 0, 20, 48, 52, ends[1] - 1, ends[1], ends[2] + 3, ends[2] + 9, ends[3] - 1:
        kept = sum(end <= size for end in ends[1:])
        for tail in b"", bytes(4096):
            last.write_bytes(whole[:size] + tail)
            is_mended = (whole[:size] + tail).startswith(whole[: ends[kept + 1]])
            assert history.steps().get("b", 0) == kept + is_mended
            assert size < 48 or "damage" not in history.said
    history.play(f"boot {TWO_PM + 600}", "plain 2 c")
    assert history.steps().keys() == {"a", "b", "c"}


@pytest.mark.parametrize("offset", [0, 2, 5, 10], ids=["size", "huge size", "length", "data"])
def test_damage_costs_the_rest_of_one_file_and_is_told(history, offset):
    history.play(BOOT, "plain 5 a", "skip 10", "plain 3 b")
    first = history.files()[0]
    data = bytearray(first.read_bytes())
    data[step_ends(data)[2] + offset] ^= 1
    first.write_bytes(data)
    assert history.steps() == {"a": 2, "b": 3}
    assert "to damage" in history.said and "a gap of 40 s" in history.said


def record(kind, *fields):
    """Each field lists its codes, which are below 128."""
    count, rest = bytearray(), len(fields[0])
    while rest > 127:
        count.append(rest & 127 | 128)
        rest >>= 7
    return bytes([kind, len(fields), *count, rest]) + b"".join(map(bytes, fields))


def append_step(file, records):
    """Makes @file hold one step with these records."""
    deflater = zlib.compressobj(wbits=-15)
    deflated = deflater.compress(records) + deflater.flush(zlib.Z_SYNC_FLUSH)
    step = struct.pack("<II", len(deflated), 10_000_000) + deflated
    file.write_bytes(file.read_bytes()[:48] + step + struct.pack("<I", zlib.crc32(step)))


@pytest.mark.parametrize(
    "records",
    [
        pytest.param(b"\x00\x00" * 2_000_001, id="texts"),
        pytest.param(record(FILE, [0] * 2_000_001), id="items"),
        pytest.param(
            record(FUNCTION, [0]) + record(STACK, [0] + [1] * 10_000, [3] * 10_001), id="depth"
        ),
        pytest.param(record(63, [0] * 127) * (260 << 10), id="inflated"),
        pytest.param(record(ROW, [9]), id="id"),
        pytest.param(record(FUNCTION, [0]) + record(STACK, [6], [1]), id="own caller"),
        pytest.param(record(FUNCTION, [0]) + record(STACK, [0], [2]), id="callee"),
        pytest.param(record(WEIGHTS, [1], [2]), id="row"),
        pytest.param(record(ROW, [0] * 9)[:-1], id="count"),
    ],
)
def test_a_file_past_the_limits_counts_as_damaged(history, records):
    history.play(BOOT, "plain 1 a", "skip 10", "plain 1 b")
    append_step(history.files()[0], records)
    assert history.steps() == {"b": 1}
    assert "to damage" in history.said


def test_records_and_fields_of_a_later_release_are_passed_over(history):
    history.play(BOOT, "plain 1")
    machine = record(MACHINE, *([code] for code in (0, 0, 0, 19, 1, 1, 2, 127)))
    items = b"\x00\x01f" + record(FUNCTION, [0], [1]) + record(STACK, [0], [1], [85])
    weights = record(ROW, [0], [3]) + record(WEIGHTS, [1], [8], [99])
    append_step(history.files()[0], machine + record(99, [5, 6], [7, 8]) + items + weights)
    assert history.stacks() == {("f",): 4}


def test_a_newer_format_is_refused(history):
    history.play(BOOT, "plain 1")
    (history.path / "beeprof-history").write_text("beeprof history, format 2\n")
    assert "has history format 2" in history.ask(status=1).stderr
    words = [history.beeread, "--history", history.path]
    assert "use a newer beeread" in subprocess.run(words, capture_output=True, text=True).stderr


def test_the_first_release_s_folder_opens(history):
    """It was made by: boot 1797947980, late 1 parse, names 0, plain 2 parse, stall 2 parse,
    skip 60, plain 2 encode."""
    shutil.copytree(FIXTURE, history.path)
    assert history.steps() == {"parse": 5, "encode": 2}
    assert "a gap of 1 min" in history.said and "damage" not in history.said
    assert history.stacks("--off-cpu", "--cgroup", "db.service", "--group-by-wait") == {
        ("fsync of /data/journal", "db", "main", "fsync"): 70_000_000
    }
    assert "14:00:33 UTC: db (200) was blocked" in history.ask("-I").stdout
    history.ask("-o", "out.ndjson")
    events = map(json.loads, (history.scratch / "out.ndjson").read_text().splitlines())
    assert sum(event["type"] == "trigger" for event in events) == 1
    history.play(f"boot {TWO_PM + 600}", "plain 1 later")
    assert history.steps() == {"parse": 5, "encode": 2, "later": 1}


def test_times_are_local_and_work_on_a_capture(history):
    history.play(BOOT, "plain 3 a", "plain 1 b", "stall 1 c")
    (incident,) = history.files("*.bee")
    paris = "CET-1CEST,M3.5.0,M10.5.0/3"
    assert history.steps("--since", "15:00:30", "--until", "+10s", zone=paris) == {"b": 1}
    assert "2026-12-22 15:00:30 to 15:00:40 CET" in history.said
    assert history.steps(path=incident) == {"b": 1, "c": 1}
    assert history.steps("--since", "15:00:40", path=incident, zone=paris) == {"c": 1}
    assert "15:00:40 to 15:00:50 CET" in (history.scratch / "out.folded").read_text()
    assert history.steps("--until", "2026-12-22T14:00:40Z", path=incident, zone=paris) == {"b": 1}
    said = history.ask("--since", "2026-12-22 14:01", path=incident, status=1).stderr
    assert "it is from 2026-12-22 14:00:30 to 14:00:50 UTC" in said


@pytest.mark.parametrize(
    "words, refusal",
    [
        ("--keep 7d", "add --history DIR"),
        ("--history h --keep 7", "give an age such as 7d"),
        ("--history h --step 3s", "give 1s, 2s, 5s or 10s"),
        ("--history h -o x.svg", "ask the history with 'beeread -i h'"),
        ("--history h -i x", "--history records"),
        ("--since 14:00", "add -i DIR"),
        ("-i h --since 25:00", "give a time such as"),
        ("--history .", "has other files, and is no history"),
        ("--history mine.txt", "is a file"),
    ],
)
def test_mistakes_are_refused(beeread, tmp_path, words, refusal):
    (tmp_path / "mine.txt").write_text("mine")
    done = subprocess.run([beeread, *words.split()], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and refusal in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


@pytest.mark.parametrize("between", [[], ["clock 86400"], ["skip 30", "plain 1 b"]])
def test_names_that_come_late_reach_the_steps_that_lacked_them(history, between):
    """A clock is often set in a boot's first minute, and that begins another file."""
    history.play(BOOT, "late 2 a", *between, "names 0", "plain 1 b")
    assert history.steps("--since", "boot", "--until", "boot+40s") == {"a": 2}
    assert "offset" not in history.said


def test_a_name_that_never_came_is_not_taken_from_another_boot(history):
    history.play(BOOT, "late 1 a")
    history.play(f"boot {TWO_PM + 60}", "late 1 a", "names 0", "plain 1 b")
    assert history.steps() == {"a": 1, "b": 1}
    assert history.stacks().where(lambda stack: "program+0x" in stack[-1]).total() == 32
    assert "only an offset" in history.said


def test_stacks_that_the_writer_forgets_keep_their_weights(history):
    """Four of these steps have more stacks than it holds."""
    history.play(BOOT, "varied 12")
    assert len(history.files()) == 1
    numbers = (index * 2654435761 for index in range(6000))
    spelt = (["abcd"[number >> 2 * depth & 3] for depth in range(14)] for number in numbers)
    assert history.stacks("-n", "varied") == {("varied", *stack): 2 for stack in spelt}
    assert history.stacks("--off-cpu", "-n", "db").total() == 12 * 10_000_000
    assert history.steps("--since", "14:01:50") == {"work": 1}


@pytest.mark.long
def test_a_power_cut_in_the_first_minute_loses_no_step_that_waits_for_names(
    history, compile_for_host
):
    busy = subprocess.Popen([compile_for_host("three_to_one"), "600"])
    busy.send_signal(signal.SIGSTOP)
    words = [history.beeread, "--source", "perf", "--history", history.path, "--step", "1s"]
    recorder = subprocess.Popen([*words, "-F", "99", "-p", str(busy.pid)], stderr=subprocess.PIPE)
    try:
        while b"recording process" not in recorder.stderr.readline():
            assert recorder.poll() is None
        find = ["pgrep", "-x", "-P", str(recorder.pid), "beeread-names"]
        wait_until(lambda: subprocess.run(find, capture_output=True).stdout)
        namer = int(subprocess.check_output(find))
        os.kill(namer, signal.SIGSTOP)
        busy.send_signal(signal.SIGCONT)
        stat = Path(f"/proc/{busy.pid}/stat")
        wait_until(lambda: int(stat.read_text().split()[13]) >= 30)
        busy.send_signal(signal.SIGSTOP)

        def unnamed():
            time.sleep(0.5)
            ask = [history.beeread, "-i", history.path, "--format", "folded"]
            return b"three_to_one+0x" in subprocess.run(ask, capture_output=True).stdout

        while not unnamed():
            assert recorder.poll() is None
        os.kill(namer, signal.SIGCONT)
        recorder.terminate()
        assert recorder.wait(120) == 0
    finally:
        for child in recorder, busy:
            child.kill()
            child.wait()
    # Had those steps been kept back for their names' whole minute, they would lack them for good.
    stacks = history.stacks()
    assert stacks.through("main", "first", "heavy") and "only an offset" not in history.said
    assert not stacks.where(lambda stack: any("three_to_one+0x" in frame for frame in stack))


@pytest.mark.long
def test_a_sleeper_is_known_again_after_switches_were_lost(history, compile_for_host):
    shutil.copy("/bin/sleep", history.scratch / "dozer")
    pingpong = compile_for_host("pingpong")
    dozer = subprocess.Popen([history.scratch / "dozer", "600"])
    words = [history.beeread, "--source", "perf", "--history", history.path, "--step", "1s"]
    recorder = subprocess.Popen([*words, "--ring-size", "256K"], stderr=subprocess.PIPE)
    try:
        while b"recording the whole" not in recorder.stderr.readline():
            assert recorder.poll() is None
        recorder.send_signal(signal.SIGSTOP)
        subprocess.run([pingpong, "20000"], check=True)
        recorder.send_signal(signal.SIGCONT)
        ask = [
            history.beeread,
            "-i",
            history.path,
            "--off-cpu",
            "-n",
            "dozer",
            "--format",
            "folded",
        ]

        def waits(*window):
            return subprocess.run([*ask, *window], capture_output=True, text=True).stdout

        since, deadline = f"@{int(time.time()) + 2}", time.monotonic() + 180
        while "dozer;[blocked]" not in waits("--since", since):
            assert recorder.poll() is None and time.monotonic() < deadline
            time.sleep(1)
        assert "dozer;[unknown]" in waits()
    finally:
        for child in recorder, dozer:
            child.kill()
            child.wait()


def test_a_killed_recording_has_its_names_and_the_next_carries_on(history, compile_for_host):
    program = history.scratch / "old"
    shutil.copy(compile_for_host("three_to_one"), program)
    busy = subprocess.Popen([program, "60"])
    record = [history.beeread, "--source", "perf", "--history", history.path, "--step", "1s"]
    recorder = subprocess.Popen([*record, "-F", "99", "-p", str(busy.pid)], stderr=subprocess.PIPE)
    try:
        assert b"keeping up to 7 d" in recorder.stderr.readline()
        assert b"recording process" in recorder.stderr.readline()
        program.unlink()
        second = subprocess.run(record, capture_output=True, text=True)
        assert second.returncode == 1 and "another beeread is recording" in second.stderr
        ask = [history.beeread, "-i", history.path]
        while subprocess.run(ask, capture_output=True).returncode:
            assert recorder.poll() is None
    finally:
        for child in recorder, busy:
            child.kill()
            child.wait()
    subprocess.run([*record, "-F", "99", "--", compile_for_host("three_to_one"), "0.4"], check=True)
    stacks = history.stacks().through("main", "first", "heavy")
    assert stacks.threads() == {"old", "three_to_one"}
    assert history.path.stat().st_mode & 0o777 == 0o700
    assert {file.stat().st_mode & 0o777 for file in history.files("*")} == {0o600}


@pytest.mark.long
def test_a_recording_ends_when_its_folder_is_removed(history):
    words = [history.beeread, "--source", "perf", "--history", history.path, "--step", "1s"]
    with subprocess.Popen([*words, "-p", str(os.getpid())], stderr=subprocess.PIPE) as recorder:
        try:
            assert b"keeping up to" in recorder.stderr.readline()
            while history.path.exists():
                shutil.rmtree(history.path, ignore_errors=True)
            assert b"has been removed" in recorder.communicate(timeout=300)[1]
            assert recorder.returncode == 1
        finally:
            recorder.kill()


def test_the_init_script_s_log_has_a_bound_and_the_latest_lines(tmp_path):
    script = (CHECKOUT / "service/S05beeprof.sh").read_text()
    folders = r"@BINDIR@|/var/(lib|log|run)|/etc/default"
    (tmp_path / "init").write_text(re.sub(folders, str(tmp_path), script))
    for name, body in ("beeread", "seq -f '%0999g' $2; echo the end >&2"), ("modprobe", ":"):
        (tmp_path / name).write_text(f"#!/bin/sh\nshift 2\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "beeprof").write_text(f"OPTIONS='--lines 300'\nPATH={tmp_path}:$PATH\n")
    subprocess.run(["sh", tmp_path / "init", "start"], capture_output=True)
    log, older = tmp_path / "beeprof.log", tmp_path / "beeprof.log.1"
    wait_until(lambda: log.exists() and log.read_text().endswith("the end\n"))
    assert max(log.stat().st_size, older.stat().st_size) <= 64 << 10
    lines = (older.read_text() + log.read_text()).splitlines()
    assert list(map(int, lines[:-1])) == list(range(196, 301))
