# SPDX-License-Identifier: GPL-2.0-or-later
"""What a wait is on, as the module tells it at a switch and of a sleeper."""

import operator
import threading

import pytest

from harness import waits
from harness.recordings import BACKGROUND

pytestmark = pytest.mark.needs("TRACEPOINTS", "UNIX_DIAG")

# The host watches the growing capture, and says when it has seen enough.
SCRIPT = """
folder=$(mktemp -d -p /run)
echo $folder > folder
mkfifo $folder/input $folder/silent
nap() { read -t 0.2 <> $folder/silent || :; }  # Starting sleep is dear in an emulator.
start_program() {
    eval "exec $program" > $folder/said < $folder/input &
    exec 3> $folder/input
    until [[ $(< $folder/said) == *ready ]]; do kill -0 $!; nap; done
    cp $folder/said said.new && mv said.new said
}
record() {
    start_recording -S offcpu --max-overhead 100 -d 1h -p $$ -D - > waits.bee 3>&-
}
for step in $steps; do $step; done
while [[ $(echo enoug[h]) != enough ]] && ((SECONDS < 200)); do nap; done
end_recording
"""


def record_until(guest, workdir, program, steps, is_enough):
    def watch():
        while not is_over.wait(0.5):
            if (workdir / "said").exists() and is_enough():
                return (workdir / "enough").touch()

    is_over, watcher = threading.Event(), threading.Thread(target=watch)
    watcher.start()
    try:
        guest.run(f"{BACKGROUND}\nprogram='{program}' steps='{steps}'\n{SCRIPT}", timeout=300)
    finally:
        is_over.set()
        watcher.join()


def observe(guest, workdir, beeread, program, steps, otherwise=()):
    def compare():
        ids = waits.planted((workdir / "said").read_text())
        wanted = waits.expected(ids, (workdir / "folder").read_text().strip()) | dict(otherwise)
        return waits.found(waits.last_waits(beeread, workdir / "waits.bee"), wanted), wanted

    if guest.config.get("CONFIG_UNIX_DIAG") == "m":
        guest.run("modprobe unix_diag")
    record_until(guest, workdir, f"{program} $folder", steps, lambda: operator.eq(*compare()))
    found, wanted = compare()
    assert found == wanted
    seen = waits.last_waits(beeread, workdir / "waits.bee")
    assert seen["condition"]["wait_kind"] == "condition variable"
    return seen


def test_a_switch_tells_what_its_wait_is_on(guest, workdir, beeread):
    seen = observe(guest, workdir, beeread, guest.compile("waits_on"), "record start_program")
    assert {seen[name]["first_type"] for name in ("mutex", "tcp-poll", "child")} == {"switch"}


@pytest.mark.smoke
def test_a_wait_never_gets_the_file_that_replaced_its_own(guest, workdir, beeread):
    def kinds():
        seen = waits.last_waits(beeread, workdir / "waits.bee")
        events = {name: seen[name] for name in wanted if name in seen}
        return {name: (e["wait_kind"], e["type"] == "switch") for name, e in events.items()}

    wanted = {
        "to-pipe": ("other", False),
        "to-file": ("other", False),
        "kept": ("pipe", False),
        "polling": ("pipe", True),
        "writing": ("other", True),
    }
    program = guest.compile("replaced_descriptor")
    record_until(guest, workdir, program, "start_program record", lambda: kinds() == wanted)
    assert kinds() == wanted


def test_a_major_fault_gives_its_file_and_never_the_next_one_there(guest, workdir, beeread):
    def files():
        return {
            (event["thread"], event.get("wait_object"))
            for event in waits.events(beeread, workdir / "waits.bee")
            if event["wait_kind"] == "page fault" and event["thread"] in names
        }

    names = ("one", "other", "last")
    for name in names:
        (workdir / name).write_bytes(b"x" * 65536)
    program = f"{guest.compile('major_faults')} 10 {' '.join(names)}"
    last = ("last", str(workdir / "last"))
    record_until(guest, workdir, program, "record start_program", lambda: last in files())
    # The first two had been unmapped long before /proc could be asked.
    assert {(name, str(workdir / name)) for name in names} <= files()
    for thread, path in files():
        # The program's own code, too, may have to be read in.
        if path and path.startswith(f"{workdir}/"):
            assert path == str(workdir / thread)


@pytest.mark.slow
def test_so_does_a_thread_that_was_asleep(guest, workdir, beeread):
    observe(guest, workdir, beeread, guest.compile("waits_on"), "start_program record")


@pytest.mark.slow
@pytest.mark.needs("x86_64", "IA32_EMULATION")
def test_so_does_a_32_bit_program(guest, workdir, beeread):
    program = guest.compile("waits_on", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")
    # glibc accepts through socketcall(), which keeps the descriptor in memory.
    nameless = {"tcp-listener": ("socket", None, None)}
    observe(guest, workdir, beeread, program, "record start_program", nameless)


def test_a_reused_descriptor_never_gets_another_files_name(guest, workdir, beeread):
    program = guest.compile("reused_descriptor")
    guest.run(f"cd /run; beeread -S offcpu -D - -- {program} 200 > {workdir}/r.bee")
    events = [e for e in waits.events(beeread, workdir / "r.bee") if e.get("wait_call") == "flock"]
    assert any("wait_object" not in event for event in events)
    for event in events:
        path = f"/run/{event['thread']}"
        assert event.get("wait_object", path) in (path, f"{path} (deleted)")
