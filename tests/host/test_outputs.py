# SPDX-License-Identifier: GPL-2.0-or-later
"""Folded stacks, the text report, and the choosing and writing of outputs."""

import os
import pty
import resource
import shutil
import signal
import subprocess

import pytest

from harness.captures import Capture
from host.profiles import AWKWARD_NAMES, awkward_capture, run, server_capture

pytestmark = pytest.mark.usefixtures("tools")

FOLDED = """\
[idle] 10
logger;main;format 25
server;[truncated];deep 5
server;main;serve;parse;value;parse 40
server;main;serve;read;vfs_read_[k] 20
"""


@pytest.fixture
def capture(tmp_path):
    return server_capture(tmp_path / "in.bee")


def function_rows(report):
    lines = report.split("Top functions")[1].split("\n\n")[0].splitlines()[2:]
    rows = [line.replace("#", "").split() for line in lines]
    return {row[-1]: row[:4] for row in rows}


@pytest.mark.parametrize("arguments", [["-o", "-", "--format", "folded"], ["--format=folded"]])
def test_folded_goes_to_standard_output(beeread, capture, arguments):
    assert run(beeread, "-i", capture, *arguments).stdout == FOLDED


def test_the_text_report_is_the_default_and_counts_recursion_once(beeread, capture):
    report = run(beeread, "-i", capture).stdout
    assert report.splitlines()[0].endswith(": 100 samples")
    rows = function_rows(report)
    assert list(rows)[:3] == ["parse", "format", "vfs_read"]
    assert rows["parse"] == ["40.0%", "40", "40.0%", "40"]
    assert rows["main"] == ["0.0%", "0", "85.0%", "85"]


def test_functions_of_one_name_in_two_files_are_two_rows(beeread, tmp_path):
    capture = Capture()
    thread = capture.thread(1, "t")
    for path in "/lib/a.so", "/lib/b.so":
        capture.sample(0, thread, capture.stack(capture.frame(capture.file(path), 0, "init")))
    report = run(beeread, "-i", capture.save(tmp_path / "x.bee")).stdout
    rows = [line.split()[-2:] for line in report.splitlines() if line.endswith(" init")]
    assert rows == [["a.so", "init"], ["b.so", "init"]]


def test_awkward_names_stay_one_frame_on_one_line(beeread, tmp_path):
    capture = awkward_capture(tmp_path / "x.bee")
    lines = run(beeread, "-i", capture, "--format", "folded").stdout.splitlines()
    names = [name.replace(";", ":") for name in AWKWARD_NAMES.values()]
    assert sorted(lines) == sorted(f"\\x23t:\\xe8\\x9c;{name} 1" for name in names)
    report = run(beeread, "-i", capture).stdout
    assert all(f"  {name}\n" in report for name in AWKWARD_NAMES.values())
    assert "\x1b" not in report


def test_several_inputs_merge(beeread, capture):
    folded = run(beeread, "-i", capture, "-i", capture, "--format", "folded").stdout
    assert "logger;main;format 50\n" in folded


def test_outputs_depend_on_the_content_alone(beeread, capture, tmp_path):
    names = ["o.svg", "o.folded", "o.txt", "o.pb"]
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    shutil.copy(capture, elsewhere / "other.bee")
    run(beeread, "-i", capture, *(f"-o{name}" for name in names), cwd=tmp_path)
    for name in names:
        run(beeread, "-i", "other.bee", "-o", name, cwd=elsewhere, env={"TZ": "JST-9"})
        assert (elsewhere / name).read_bytes() == (tmp_path / name).read_bytes()


@pytest.mark.parametrize(
    "arguments, name",
    [
        (["-o", "OUT.FOLDED"], "OUT.FOLDED"),
        (["-o", "out.txt", "--format", "folded"], "out.txt"),
        (["-o", "out.svg", "-o", "stacks", "--format", "folded"], "stacks"),
    ],
)
def test_the_format_is_chosen(beeread, capture, tmp_path, arguments, name):
    assert run(beeread, "-i", capture, *arguments, cwd=tmp_path).stdout == ""
    assert (tmp_path / name).read_text() == FOLDED


def test_dash_t_writes_perfetto_under_any_name(beeread, capture, tmp_path):
    run(beeread, "-i", capture, "-T", "trace.txt", "-o", "trace.pb", cwd=tmp_path)
    assert (tmp_path / "trace.txt").read_bytes() == (tmp_path / "trace.pb").read_bytes()


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["-o", "x.png"], 2, ["x.png", "unknown extension", ".svg"]),
        (["-o", "-"], 2, ["--format"]),
        (["-o", ""], 2, ["empty"]),
        (["--format", "png"], 2, ["png", "folded"]),
        (["-o", "x.txt", "--format", "folded"], 2, ["applies to no output"]),
        (["-i", "old.svg"], 2, ["also an input"]),
        (["-T", "beeprof.bee"], 2, ["a capture's name"]),
        (["-o", "./old.svg"], 2, ["twice"]),
        (["-o", "new.svg", "-o", "./new.svg"], 2, ["twice"]),
        (["-o", "copy.bee"], 2, ["copy.bee"]),
        (["-I", "-T", "-"], 2, ["standard output"]),
        (["-i", "in.bee", "-o", "x.pb"], 2, ["only one -i"]),
        (["-o", "absent/x.svg"], 1, ["absent/x.svg", "No such file", "create its directory"]),
        (["-T", "."], 1, ["Is a directory", "name a file"]),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(beeread, capture, arguments, status, words):
    folder = capture.parent
    (folder / "old.svg").write_text("earlier")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = run(beeread, "-i", "in.bee", "-o", "old.svg", *arguments, status=status, cwd=folder)
    [line] = done.stderr.splitlines()
    assert all(word in line for word in words), line
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_missing_input_leaves_no_partial_profile(beeread, capture, tmp_path):
    done = run(beeread, "-i", capture, "-i", "absent.bee", "-o", "x.svg", status=1, cwd=tmp_path)
    assert "cannot read absent.bee: No such file" in done.stderr
    assert list(tmp_path.iterdir()) == [capture]


def test_a_failed_write_keeps_the_earlier_file_and_spares_the_rest(beeread, capture, tmp_path):
    def allow_only_small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    (tmp_path / "x.svg").write_text("earlier")
    arguments = ["-i", capture, "-o", "x.svg", "-o", "x.folded"]
    done = run(beeread, *arguments, status=1, cwd=tmp_path, preexec_fn=allow_only_small_files)
    assert "cannot write x.svg: File too large; free some space" in done.stderr
    assert (tmp_path / "x.svg").read_text() == "earlier"
    assert (tmp_path / "x.folded").read_text() == FOLDED
    assert len(list(tmp_path.iterdir())) == 3


def test_binary_output_is_kept_off_a_terminal(beeread, capture):
    ends = pty.openpty()
    command = [beeread, "-i", capture, "-T", "-"]
    done = subprocess.run(command, stdout=ends[1], stderr=subprocess.PIPE, text=True, timeout=60)
    for end in ends:
        os.close(end)
    assert done.returncode == 2 and "terminal" in done.stderr
