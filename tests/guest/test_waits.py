# SPDX-License-Identifier: GPL-2.0-or-later
"""What a wait is on, as the module tells it at a switch and of a sleeper."""

import json
import subprocess
import threading

import pytest

from harness import waits
from harness.recordings import BACKGROUND

pytestmark = pytest.mark.needs("TRACEPOINTS", "UNIX_DIAG")

# The host watches the growing capture, and says when it has seen enough.
SCRIPT = """
modprobe unix_diag  # The guest's kernel cannot find its modules by itself.
folder=$(mktemp -d -p /run)
echo $folder > folder
mkfifo $folder/input
start_program() {
    $program $folder > $folder/said < $folder/input &
    exec 3> $folder/input
    until grep -q ready $folder/said; do kill -0 $!; sleep 0.1; done
    cp $folder/said said.new && mv said.new said
}
record() {
    start_recording -S offcpu --max-overhead 100 -d 1h -p $$ -D - > waits.bee 3>&-
}
for step in $steps; do $step; done
while [[ $(echo enoug[h]) != enough ]] && ((SECONDS < 200)); do sleep 1; done
end_recording
"""


def observe(guest, workdir, beeread, program, steps, otherwise=()):
    def wanted():
        ids = waits.planted((workdir / "said").read_text())
        return waits.expected(ids, (workdir / "folder").read_text().strip()) | dict(otherwise)

    def watch():
        while not is_over.wait(0.5):
            if (workdir / "said").exists():
                seen = waits.last_waits(beeread, workdir / "waits.bee")
                if waits.found(seen, wanted()) == wanted():
                    return (workdir / "enough").touch()

    is_over, watcher = threading.Event(), threading.Thread(target=watch)
    watcher.start()
    try:
        guest.run(f"{BACKGROUND}\nprogram={program} steps='{steps}'\n{SCRIPT}", timeout=300)
    finally:
        is_over.set()
        watcher.join()
    seen = waits.last_waits(beeread, workdir / "waits.bee")
    assert waits.found(seen, wanted()) == wanted()
    assert seen["condition"]["wait_kind"] == "condition variable"
    return seen


@pytest.mark.smoke
def test_a_switch_tells_what_its_wait_is_on(guest, workdir, beeread):
    seen = observe(guest, workdir, beeread, guest.compile("waits_on"), "record start_program")
    assert {seen[name]["first_type"] for name in ("mutex", "tcp-poll", "child")} == {"switch"}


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
    command = [beeread, "-i", workdir / "r.bee", "-o", "-", "--format", "ndjson"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    events = [json.loads(line) for line in log.splitlines() if '"wait_call":"flock"' in line]
    assert any("wait_object" not in event for event in events)
    for event in events:
        path = f"/run/{event['thread']}"
        assert event.get("wait_object", path) in (path, f"{path} (deleted)")
