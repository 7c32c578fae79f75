# SPDX-License-Identifier: GPL-2.0-or-later
"""--top on a recording, through perf's events on the host's kernel."""

import contextlib
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest

from harness.recordings import Stacks
from harness.terminal import PROMPT, Terminal, wait_until

TOP = "beeread --top --source perf"
CLOCK = r"^beeprof .* to (\d\d:\d\d:\d\d)"
# The recorder keeps 8 periods for a screen that does not take them.
LONGER_THAN_THE_QUEUE_S = 11

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="this needs root")


@pytest.fixture
def terminal(tmp_path, beeread):
    with contextlib.closing(Terminal(tmp_path, beeread.parent)) as terminal:
        yield terminal
    wait_until(lambda: not processes_in(tmp_path), lambda: processes_in(tmp_path))


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            if link.readlink() == folder:
                found.append(int(link.parent.name))
    return found


def test_a_command_is_shown_and_saved_as_shown(terminal, tmp_path, compile_for_host):
    program = compile_for_host("three_to_one")
    before = terminal.state()
    script = f"cat /proc/self/oom_score_adj; cat; {program} 0.8; exit 3"
    terminal.type(f"{TOP} -F 500 -o x.folded -- sh -c '{script}'; echo status $?")
    terminal.wait_for(r"\[ended\]")
    terminal.press("+", "s")
    terminal.wait_for("Saved x.1.folded")
    heavy = int(terminal.wait_for(r" (\d+)  \S+ +heavy$")[1])
    light = int(terminal.wait_for(r" (\d+)  \S+ +light$")[1])
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.1)
    saved = Stacks.read(tmp_path / "x.1.folded")
    assert saved.where(lambda stack: stack[-3:] == ("main", "first", "heavy")).total() == heavy
    terminal.press("q")
    score = Path("/proc/self/oom_score_adj").read_text().strip()
    terminal.wait_for(rf"^{score}\n(.*\n)*status 3")
    assert terminal.state() == before
    assert [path.name for path in tmp_path.iterdir()] == ["x.1.folded"]


def test_a_paused_moment_holds_still_and_is_the_one_saved(terminal, tmp_path):
    terminal.type(f"{TOP} -o x.txt -- sh -c 'while :; do sleep 0.1; date +%s > now; done'")
    terminal.wait_for(CLOCK)
    terminal.press("-", "-", "Space")
    terminal.wait_for(r"\[paused\]")
    paused = terminal.screen()
    later = time.time() + 2.5
    wait_until(lambda: int((tmp_path / "now").read_text() or 0) > later)
    assert terminal.screen() == paused
    terminal.press("s")
    terminal.wait_for("Saved x.1.txt")
    started = re.search(r"Started +\S+ (\S+) UTC", (tmp_path / "x.1.txt").read_text())[1]
    shown = re.search(CLOCK, paused)[1]
    seconds = [time.mktime(time.strptime(text, "%H:%M:%S")) for text in (started, shown)]
    assert (seconds[1] - seconds[0]) % 86400 <= 2
    terminal.press("Space")
    wait_until(lambda: terminal.wait_for(CLOCK)[1] != shown)
    terminal.press("C-c")
    terminal.wait_for(rf"{PROMPT}$")


@pytest.mark.long
@pytest.mark.parametrize("stop", ["C-s", "C-z"])
def test_a_stopped_screen_holds_up_nothing_and_says_what_it_missed(terminal, tmp_path, stop):
    wait = "until [ -e go ]; do sleep 0.1; done"
    flood = f"seq 500000; sleep {LONGER_THAN_THE_QUEUE_S}; touch done; exec sleep 600"
    terminal.type(f"{TOP} -- sh -c '{wait}; {flood}'")
    terminal.wait_for(CLOCK)
    terminal.press(stop)
    (tmp_path / "go").touch()
    wait_until((tmp_path / "done").exists)
    terminal.press("C-q") if stop == "C-s" else terminal.type("fg")
    terminal.wait_for(r"\[missed [\d.]+ s\]")
    assert "[lost" not in terminal.screen()
    terminal.press("q")
    terminal.wait_for(r"^500000\n(.*\n)*beeread: the screen missed")


def without_taking_it(path, flags):
    return os.open(path, flags | os.O_NOCTTY)


@contextlib.contextmanager
def on_a_bare_terminal(beeread, folder, prefix=""):
    ours, theirs = pty.openpty()
    modes = termios.tcgetattr(theirs)
    command = ["setsid", "--ctty", "sh", "-c", f"{prefix} exec {TOP} -- sleep 600"]
    environment = {"PATH": f"{beeread.parent}:{os.environ['PATH']}", "TERM": "xterm"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    child = subprocess.Popen(command, cwd=folder, env=environment, **streams)
    with open(ours, "rb", 0) as far_end, open(theirs, "rb", 0):
        try:
            seen = b""
            while b"Functions" not in seen:
                assert select.select([far_end], [], [], 120)[0], seen
                seen += far_end.read(4096)
            yield child, far_end, lambda: termios.tcgetattr(theirs) == modes
            child.wait(timeout=120)
            wait_until(lambda: not processes_in(folder))
        finally:
            child.kill()


@pytest.mark.parametrize("prefix", ["", "trap '' HUP;"])
def test_a_dropped_connection_ends_everything(beeread, tmp_path, prefix):
    with on_a_bare_terminal(beeread, tmp_path, prefix) as (child, far_end, _):
        far_end.close()
        assert child.wait(timeout=120) >= 0


def test_a_killed_screen_ends_the_recording(beeread, tmp_path):
    with on_a_bare_terminal(beeread, tmp_path) as (child, _, _):
        child.kill()
        wait_until(lambda: not processes_in(tmp_path))


@pytest.mark.long
def test_a_signal_ends_it_on_a_terminal_that_takes_no_output(beeread, tmp_path):
    with on_a_bare_terminal(beeread, tmp_path) as (child, _, has_its_modes):
        with open(f"/proc/{child.pid}/fd/0", "rb", 0, opener=without_taking_it) as terminal:
            termios.tcflow(terminal, termios.TCOOFF)
        assert not has_its_modes()
        child.terminate()
        assert child.wait(timeout=120) == -signal.SIGTERM
        assert has_its_modes()


@pytest.mark.parametrize("held_ms", [1200, pytest.param(4500, marks=pytest.mark.long)])
def test_a_stall_across_periods_is_listed_once_and_whole(
    terminal, tmp_path, compile_for_host, held_ms
):
    terminal.type(f"{TOP} -- {compile_for_host('hiccup', '-pthread')} {held_ms}")
    terminal.wait_for(CLOCK)
    (tmp_path / "go").touch()
    terminal.press("5")
    terminal.wait_for(r"\[ended\]")
    terminal.type("/look_up")
    terminal.wait_for("search: look_up")
    [seconds] = re.findall(r"([\d.]+) s +waiter \(\d+\) +look_up", terminal.screen())
    assert float(seconds) == pytest.approx(float((tmp_path / "waited").read_text()) / 1e3, rel=0.1)
    terminal.press("Enter")
    terminal.wait_for(r"owner \(\d+\)(.|\n)*rebuild")
    terminal.press("q")


@pytest.mark.slow
def test_memory_and_descriptors_stay_level_while_processes_come_and_go(terminal, tmp_path):
    def held_after(seconds):
        time.sleep(seconds)
        process = Path("/proc") / (tmp_path / "pid").read_text().strip()
        kib = re.search(r"RssAnon:\s+(\d+)", (process / "status").read_text())[1]
        return int(kib), len(list((process / "fd").iterdir()))

    churn = 'sh -c "while :; do ls /usr/bin | sort > /dev/null; sleep 0.1; done"'
    terminal.type(f"sh -c 'echo $$ > pid; exec {TOP} -F 500 -- {churn}'")
    terminal.wait_for(CLOCK)
    (early_kib, early_fds), (late_kib, late_fds) = held_after(45), held_after(90)
    assert late_kib < 1.5 * early_kib and late_fds <= early_fds + 10
    terminal.press("q")
