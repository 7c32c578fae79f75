# SPDX-License-Identifier: GPL-2.0-or-later
"""The pages of --top, on files whose answers are known."""

import contextlib
import re
import subprocess

import pytest

from harness.captures import MS, Capture, Loss, Recorded, State
from harness.terminal import PROMPT, Terminal, wait_until

ALL = Recorded.SAMPLES | Recorded.SCHED | Recorded.TASKS | Recorded.OFFCPU_STACKS
ESCAPES = b"\x1b]2;owned\x07\x1b[2J\x9b31m\xc2\x9b31m\xe2\x80\xae\x0e"


@pytest.fixture
def terminal(tmp_path, beeread):
    with contextlib.closing(Terminal(tmp_path, beeread.parent)) as terminal:
        yield terminal


def shop(**machine):
    """One second. api runs for 600 ms and then reads; batch waits for its CPU, and then runs."""
    capture = Capture(**{"recorded": ALL, **machine})
    api = capture.thread(10, "api", capture.process(10, "api", cgroup="/web.slice/api.service"))
    batch = capture.thread(20, "batch", capture.process(20, "batch", cgroup="/jobs"))
    capture.running(0, api)
    capture.running(0, 0, cpu=1)
    capture.waiting(0, batch, State.RUNNABLE)
    stacks = [
        *[(api, "main", "serve", "parse", "copy")] * 30,
        *[(api, "main", "serve", "render", "copy")] * 10,
        *[(api, "main", "serve", "render", "write", "vfs_write_[k]")] * 20,
        *[(batch, "main", "walk", "walk", "walk")] * 15,
        *[(batch, "main", "walk", "hash")] * 5,
        *[(0,)] * 20,
    ]
    for number, (thread, *frames) in enumerate(stacks):
        if number == 60:
            read = capture.frame(capture.file("/lib/libc.so.6"), 1, "read")
            stack = capture.stack("main", "serve", read, "vfs_read_[k]", "schedule_[k]")
            stack *= bool(machine.get("recorded", ALL) & Recorded.OFFCPU_STACKS)
            capture.switch(600 * MS, api, batch, State.UNINTERRUPTIBLE, stack=stack)
        if number == 80:
            capture.switch(800 * MS, batch, 0)
        capture.sample((10 * number + 5) * MS, thread, capture.stack(*frames) if frames else 0)
    return capture


@pytest.fixture
def top(terminal, tmp_path):
    shop().save(tmp_path / "shop.bee", end=1000 * MS)
    terminal.type("beeread --top -i shop.bee")
    terminal.wait_for("q quit")
    return terminal


def test_functions_are_ranked_without_idle_time(top):
    top.wait_for(r"^CPU: 80 samples, 0.80 CPUs busy$")
    top.wait_for(r"^> 50.0% ████ +50.0% +40  program +copy\n +25.0% ██ +25.0% +20 .* vfs_write$")
    top.wait_for(r"^ +18.8% █▌ +25.0% +15  program +walk$")
    top.press("o")
    top.wait_for(r"^> +0.0% +100.0% .* main\n.* 75.0% .* serve$")
    top.press("o", "K")
    top.wait_for(r"^ +25.0% .* 20  program +write$")


def test_callers_and_callees_count_a_recursive_stack_once(top):
    top.press("Enter")
    top.wait_for(r" 25.0% .* 10 .* from render\n +75.0% .* 30 .* from parse\n>100.0% .* copy$")
    top.press("Up", "Up", "Enter")
    top.wait_for(r" from serve\n>.* 30 .* render\n +66.7% .* to write\n +33.3% .* to copy$")
    top.press("BSpace")
    top.type("/WALK")
    top.press("Enter")
    top.wait_for(r" 15 .* from walk\n.* 20 .* from main\n>.* walk\n.* 15 .* to walk\n.* to hash$")


def test_threads_and_cgroups_narrow_the_functions(top):
    top.press("2")
    top.wait_for(r"^> 75.0% █+ +60.0% +0 ns +400 ms +10  api\n.* 20.0% +600 ms +200 ms +20  batch")
    top.press("o")
    top.wait_for(r"^>.* batch$")
    top.press("Enter")
    top.wait_for(r"20 samples.* only thread batch\n.*\n> 75.0% .* walk\n +25.0% .* hash$")
    top.press("BSpace", "3")
    top.wait_for(r"^> 75.0% .* api.service  /web.*\n +25.0% .* /jobs$")
    top.press("Enter")
    top.wait_for(r"60 samples.* only cgroup api.service.*\n.*\n> 66.7% .* copy$")


def test_waiting_counts_for_the_programs_own_function(top):
    top.press("w")
    top.wait_for(r"^Off-CPU: 1.20 s(.*\n)+ +33.3% .* 400 ms  program +serve$")
    top.press("K")
    top.wait_for(r"^ +33.3% .* 400 ms .* schedule$")
    top.press("K")
    top.wait_for(r"^ +33.3% .* 400 ms  libc.so.6 +read$")


def test_threads_wait_also_where_waits_have_no_stacks(terminal, tmp_path):
    shop(recorded=ALL & ~Recorded.OFFCPU_STACKS).save(tmp_path / "bare.bee", end=1000 * MS)
    terminal.type("beeread --top -i bare.bee")
    terminal.wait_for("q quit")
    terminal.press("w")
    terminal.wait_for("These waits have no stacks; record with --off-cpu")
    terminal.press("2")
    terminal.wait_for(r"^> 66.7% .* 600 ms +200 ms +20  batch$")


def test_the_flamegraph_is_to_scale_and_zooms(top):
    top.press("4")
    top.wait_for(r"^▏api {56}▏batch\n▏main {55}▏main\n▏serve {54}▏walk\n▏parse {24}▏render {23}▏")
    top.press("Down", "Down", "Down", "Down", "Right", "Enter")
    top.wait_for(r"^▏serve\n>render\n▏copy {22}▏write$")
    top.wait_for(r"^37.5%, 30 samples: render")
    top.press("BSpace")
    top.wait_for(r"^▏parse {24}>render")
    top.type("/copy")
    top.wait_for(r"search: copy \(50.0%\)(.*\n)+37.5%, 30 samples: copy")
    top.press("n")
    top.wait_for(r"^12.5%, 10 samples: copy")
    top.press("c")
    top.wait_for("from parse")


def test_stalls_are_listed_by_time_or_length_and_explained(top):
    top.press("5")
    top.wait_for(r"^>\d\d:\d\d:\d\d +400 ms\+ +api \(10\) .*\n.* 600 ms\+ +batch \(20\) +runnable$")
    top.press("o", "Enter")
    top.wait_for(r"batch \(20\) stalled at least 600 ms(.*\n)+.*api \(10\)")


def test_every_page_survives_any_size(top):
    for columns, rows in (1, 1), (30, 8), (200, 50):
        top.tmux("resize-window", "-x", columns, "-y", rows)
        for page in "123456?":
            top.press(page, "End", "NPage", "Enter", "PPage", "Home", "BSpace", "BSpace")
    top.press("4", "Home")
    top.wait_for(r"^▏api {146}▏batch$")
    top.press("2")
    top.wait_for(r"TID +PID +Process +Thread$")


@pytest.mark.parametrize("settings", ["TERM=vt100 LANG=C", "NO_COLOR=1 LC_ALL=C"])
def test_without_colour_or_utf8(terminal, tmp_path, settings):
    shop().save(tmp_path / "shop.bee")
    terminal.type(f"{settings} beeread --top -i shop.bee")
    terminal.wait_for(r"^> 50.0% #### ")
    terminal.press("4")
    terminal.wait_for(r"^\|api-{56}\|batch-{14}$")
    drawn = terminal.screen("-e")
    assert drawn.isascii() and not re.search(r"\x1b\[[34][0-8]", drawn)


@pytest.mark.parametrize("locale, wide", [("C.UTF-8", "蜂蜜"), ("C", r"\xe8\x9c\x82")])
def test_names_cannot_drive_the_terminal(terminal, tmp_path, locale, wide):
    capture = Capture(hostname=ESCAPES)
    thread = capture.thread(10, ESCAPES, capture.process(10, "x", cgroup=b"/" + ESCAPES))
    file = capture.file(b"/" + ESCAPES)
    for offset, name in enumerate((ESCAPES, "蜂蜜" * 50, "%s%n\r\n\t")):
        capture.sample(offset * MS, thread, capture.stack(capture.frame(file, 1 + offset, name)))
    capture.save(tmp_path / "odd.bee")
    terminal.tmux("pipe-pane", f"cat > {tmp_path}/sent")
    terminal.type(f"LANG={locale} beeread --top -i odd.bee")
    terminal.wait_for(re.escape(wide) + r".*[…~]$")
    terminal.wait_for(re.escape(r"%s%n\x0d\x0a\x09"))
    for page in "2346":
        terminal.press(page)
        terminal.wait_for(rf"\[{page} (.*\n)+.*\\x1b]2;owned\\x07")
    terminal.press("q")
    sent = tmp_path / "sent"
    wait_until(lambda: sent.read_bytes().rstrip().endswith(PROMPT.encode()))
    assert not re.search("\x07|\x1b]|\x9b|\u202e|\x0e", sent.read_text())


def test_losses_are_shown_on_every_page(terminal, tmp_path):
    capture = shop()
    capture.lost(996 * MS, Loss.SAMPLES, 1234)
    capture.save(tmp_path / "lossy.bee")
    terminal.type("beeread --top -i lossy.bee")
    terminal.wait_for(r"\[lost 1,234 records\]")
    terminal.press("6")
    terminal.wait_for(r"\[lost 1,234 records\](.*\n)+ Note: lost 1,234 samples")


def test_saving_never_replaces_a_file(top, tmp_path, beeread):
    (tmp_path / "top.1.html").write_text("mine")
    top.press("s")
    top.wait_for("^Saved top.2.html$")
    subprocess.run([beeread, "-i", "shop.bee", "-o", "plain.html"], cwd=tmp_path, check=True)
    assert (tmp_path / "top.1.html").read_text() == "mine"
    assert (tmp_path / "top.2.html").read_bytes() == (tmp_path / "plain.html").read_bytes()


@pytest.mark.parametrize(
    "command, row",
    [
        ("beeread --top -i a.pprof", "> 75.0% .* 30 .* slow$"),
        ("gzip < a.folded | beeread --top -i -", "> 75.0% .* 30 .* slow$"),
        ("beeread --top -i a.folded -i b.folded", "> 60.0% .* 60 .* fast$"),
        ("beeread --top -i b.folded --base a.folded", r"> 83.3% .* \+40 .* fast$"),
        ("beeread --top -i empty.bee", "Nothing to show"),
    ],
)
def test_any_input_can_be_browsed(terminal, tmp_path, beeread, command, row):
    (tmp_path / "a.folded").write_text("main;slow 30\nmain;fast 10\n")
    (tmp_path / "b.folded").write_text("main;slow 10\nmain;fast 50\n")
    Capture().save(tmp_path / "empty.bee")
    subprocess.run([beeread, "-i", "a.folded", "-o", "a.pprof"], cwd=tmp_path, check=True)
    terminal.type(f"{command}; echo status $?")
    terminal.wait_for(row)
    terminal.press(*"w 2 3 4 Down Enter c Enter 5 Enter 6 q".split())
    terminal.wait_for("status 0")


@pytest.mark.parametrize("ending", ["q", "C-c", "C-\\", "TERM", "HUP", "SEGV"])
def test_the_terminal_is_left_as_it_was(terminal, tmp_path, ending):
    shop().save(tmp_path / "shop.bee")
    before = terminal.state()
    terminal.type("ulimit -c 0; sh -c 'echo $$ > pid; exec beeread --top -i shop.bee'")
    terminal.wait_for("q quit")
    # Saving sets signal handlers of its own.
    terminal.press("s")
    terminal.wait_for("Saved")
    assert terminal.state() != before
    if ending.isalpha() and ending.isupper():
        subprocess.run(["kill", "-s", ending, (tmp_path / "pid").read_text().strip()], check=True)
    else:
        terminal.press(ending)
    terminal.wait_for(rf"ulimit(.*\n)+.*wrote top.1.html(.*\n)+{PROMPT}$")
    assert terminal.state() == before


def test_ctrl_z_gives_the_terminal_back_until_fg(terminal, tmp_path):
    shop().save(tmp_path / "shop.bee")
    before = terminal.state()
    terminal.type("beeread --top -i shop.bee")
    terminal.wait_for("q quit")
    terminal.press("C-z")
    terminal.wait_for("Stopped")
    assert terminal.state() == before
    terminal.tmux("resize-window", "-x", 120, "-y", 30)
    terminal.type("fg")
    terminal.wait_for("q quit")
    terminal.press("4", "Down")
    terminal.wait_for(r"^>api {86}▏batch$")
    terminal.press("C-z")
    terminal.wait_for(rf"fg(.*\n)+.*Stopped(.*\n)+{PROMPT}$")
    terminal.type("kill %1; bg; wait; echo gone $((1 + 1))")
    terminal.wait_for("gone 2")
    assert terminal.state() == before


@pytest.mark.parametrize(
    "command, error",
    [
        ("TERM=nonesuch beeread --top -i shop.bee", "no full-screen terminal called 'nonesuch'"),
        ("TERM=dumb beeread --top -i shop.bee", "no full-screen terminal called 'dumb'"),
        ("beeread --top -i shop.bee </dev/null 2>&1 | cat", "--top needs a terminal"),
        ("beeread --top -i absent.bee", "cannot read absent.bee"),
        ("beeread --top -i shop.bee -o x.pb", "cannot save to x.pb"),
        ("beeread --top --view heap", "does not go with --view heap"),
        ("beeread --top -D x.bee", "does not go with a capture"),
        ("beeread --top --source perf -p 2147483647", "there is no process 2147483647"),
    ],
)
def test_an_error_stays_on_a_terminal_that_is_as_it_was(terminal, tmp_path, command, error):
    shop().save(tmp_path / "shop.bee")
    before = terminal.state()
    terminal.type(command)
    terminal.wait_for(rf"{error}(.*\n)+{PROMPT}$")
    assert terminal.state() == before
