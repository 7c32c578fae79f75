# SPDX-License-Identifier: GPL-2.0-or-later
"""Outputs get shared, so they carry only the followed processes' arguments."""

import gzip
import json
import stat

import pytest

from harness.captures import IDLE, MS, Capture, ProcessFlag
from host.profiles import run

pytestmark = pytest.mark.usefixtures("tools")

EXTENSIONS = "pb ndjson xplane.pb svg html folded pprof json dot txt csv stats.json xml".split()
WITH_TITLE = {"svg", "html", "dot", "txt", "stats.json", "xml"}
TIMELINES = {"pb", "ndjson"}


def machine(followed=0, **fields):
    """Process 100 has the child 101. The others are strangers."""
    capture = Capture(followed=followed, **fields)
    processes = (
        (100, 1, "make", "/usr/bin/make", ("make", "OWN=1")),
        (101, 100, "cc", "/usr/bin/gcc-12", ("cc", "-DCHILD")),
        (200, 1, "mysql", "/usr/bin/mysql", ("mysql", "-pSECRET")),
        (201, 1, "sshd", "/usr/sbin/sshd", ("sshd: SECRET@pts/0",)),
        (202, 1, "app", "/opt/app", ("app --key=SECRET /opt/app",)),
        (203, 1, "job", "", ("SECRET",)),
    )
    for pid, parent, name, executable, words in processes:
        flags = ProcessFlag.FOLLOWED if not followed or pid < 200 else 0
        process = capture.process(pid, *words, parent=parent, executable=executable, flags=flags)
        thread = capture.thread(pid, name, process)
        capture.switch(capture.now + MS, IDLE, thread)
        capture.sample(capture.now + MS, thread, capture.stack("main"))
        capture.switch(capture.now + MS, thread, IDLE)
    return capture


@pytest.fixture
def holders(beeread, tmp_path):
    """Writes every format. Gives which of them hold each word, and which are private."""

    def holders(capture, *options):
        paths = {extension: tmp_path / f"out.{extension}" for extension in EXTENSIONS}
        words = [word for path in paths.values() for word in ("-o", path)]
        run(beeread, "-i", capture.save(tmp_path / "in.bee"), *words, *options)
        contents = {extension: path.read_bytes() for extension, path in paths.items()}
        contents["pprof"] = gzip.decompress(contents["pprof"])
        found = {
            word: {extension for extension, data in contents.items() if word.encode() in data}
            for word in ("SECRET", "OWN=1", "-DCHILD")
        }
        modes = {extension: stat.S_IMODE(path.stat().st_mode) for extension, path in paths.items()}
        found["private"] = {extension for extension, mode in modes.items() if mode == 0o600}
        return found

    return holders


def test_the_whole_machine_shows_only_programs(holders, tmp_path):
    assert not any(holders(machine()).values())
    events = map(json.loads, (tmp_path / "out.ndjson").read_text().splitlines())
    commands = {event["pid"]: event["command"] for event in events if event["type"] == "process"}
    assert [commands[pid] for pid in (200, 201, 202)] == [
        ["mysql"],
        ["/usr/sbin/sshd"],
        ["/opt/app"],
    ]


def test_a_command_shows_its_own_arguments_to_anyone(holders):
    assert holders(machine(100, started=1)) == {
        "SECRET": set(),
        "OWN=1": WITH_TITLE | TIMELINES,
        "-DCHILD": TIMELINES,
        "private": set(),
    }


def test_what_holds_a_running_process_s_arguments_is_private(holders):
    found = holders(machine(100))
    assert found["SECRET"] == set()
    assert found["private"] == found["OWN=1"] == WITH_TITLE | TIMELINES


def test_a_process_chosen_at_replay_shows_its_arguments(holders):
    found = holders(machine(), "-p", "100")
    assert found["SECRET"] == set()
    assert found["private"] == found["-DCHILD"] == TIMELINES


def test_all_arguments_gives_the_rest_in_private(holders):
    found = holders(machine(100, started=1), "--all-arguments")
    assert found["private"] == found["SECRET"] == TIMELINES


def test_the_description_lists_all(beeread, tmp_path):
    done = run(beeread, "-I", "-i", machine().save(tmp_path / "in.bee"))
    assert "command: mysql -pSECRET\n" in done.stdout
