# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading folded stacks, and what all inputs share: recognising, limits and merging."""

import collections
import gzip
import os
import random
import subprocess

import pytest

from harness.captures import Capture
from host.profiles import folded, functions, refusal, run, server_capture, stats, write

CLEAN = "main;a b(int, char) 3\nmain;read;vfs_read_[k] 2.5\nmain;z 10\n"
LINES = CLEAN.splitlines()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "".join(f"\ufeff{line}\n" for line in LINES),
        "# made by hand\n\n" + CLEAN.replace("\n", "\n \t\n  # and a note; 5\n"),
        "".join("\t".join(line.rsplit(" ", 1)) + "\n" for line in LINES),
        "".join("  " + "   ".join(line.rsplit(" ", 1)) + " \t\n" for line in LINES),
        CLEAN.replace(";", " ; "),
        CLEAN.rstrip("\n"),
        "\n".join(reversed(LINES)),
        CLEAN.replace("main;z 10", "main;z 4.0\nmain;z; 0.6e1\nmain;unused 0"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_every_spelling_reads_like_the_clean_file(beeread, tmp_path, content):
    assert folded(beeread, "-i", write(tmp_path / "any name", content)) == CLEAN


def test_lines_that_start_alike_stay_apart(beeread):
    lines = "a 1\na;b 2\na;b;c 3\na;bc 4\nab;c 5\n"
    assert folded(beeread, "-i", "-", input=lines + "a;b;c 1\na 1\n") == lines.replace(
        "a 1", "a 2"
    ).replace("c 3", "c 4")


def many_lines():
    """Several pieces' worth. Some repeat, start alike, have blank frames, or weigh nothing."""
    chance, totals = random.Random(1), collections.Counter()
    lines, frames = [], []
    for _ in range(30_000):
        frames = frames[: chance.randint(0, 9)] + chance.choices(["a", "ab", "b" * 30, " "], k=2)
        weight = chance.randint(0, 9)
        lines.append(f"main;{';'.join(frames)}; {weight}")
        totals[";".join(["main", *filter(str.strip, frames)])] += weight
    return lines, +totals


def totals_of(text):
    return {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in text.splitlines()}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("opening", ["", "#" * 10**6 + "\n"], ids=["", "long comment"])
def test_a_large_file_is_read_once(beeread, tmp_path, ending, opening):
    lines, totals = many_lines()
    path = write(tmp_path / "x", opening + ending.join(lines))
    assert totals_of(folded(beeread, "-i", path)) == totals
    write(path, opening + ending.join([*lines, "main;bad"]))
    assert f"x:{len(lines) + 1 + bool(opening)}:" in refusal(beeread, "-i", path)


def test_only_the_last_line_may_show_that_a_large_file_is_no_comparison(beeread, tmp_path):
    path = write(tmp_path / "x", "main;worker 7 1\n" * 50_000)
    assert folded(beeread, "-i", path) == "main;worker 350000 50000\n"
    write(path, path.read_text() + "main 1\n")
    assert folded(beeread, "-i", path) == "main 1\nmain;worker 7 50000\n"


def test_a_frame_that_is_inlined_only_sometimes_is_one_frame(beeread):
    assert folded(beeread, "-i", "-", input="a;f_[i];x 1\na;f;x 2\n") == "a;f;x 3\n"


def test_a_merged_frame_has_the_kind_of_its_first_sample(beeread):
    rows = functions(stats(beeread, "-i", "-", input="a;f_[j] 0\nb;f 1\na;f_[j] 1\n"))
    assert rows["f"]["kind"] == "user"


def test_a_format_is_known_after_any_number_of_comments(beeread, tmp_path):
    script = "# a note\n" * 50_000 + "app 7 1.000000: 1 cycles:\n\t400100 main (/app)\n\n"
    assert folded(beeread, "-i", write(tmp_path / "x", script)) == "app;main 1\n"


def test_suffixes_tell_the_kind(beeread):
    rows = functions(stats(beeread, "-i", "-", input="[truncated];run_[j];in_[i];sys_[k] 1"))
    kinds = {name: row["kind"] for name, row in rows.items()}
    assert kinds == {"[truncated]": "marker", "run": "JIT", "in": "user", "sys": "kernel"}


@pytest.mark.parametrize(
    "view, unit, total", [("off-cpu", "nanoseconds", 1_500_000), ("cpu", "count", 1500)]
)
def test_the_view_tells_what_weights_mean(beeread, view, unit, total):
    report = stats(beeread, "-i", "-", "--view", view, input="a 1500")
    assert (report["unit"], report["total"]) == (unit, total)


@pytest.mark.parametrize(
    "line, words",
    [
        ("main;work", "not in a weight"),
        ("main;work 12ms", "not in a weight"),
        ("main;work nan", "not in a weight"),
        ("main;work 0x10", "not in a weight"),
        ("main;work 1,5", "comma"),
        ("main;work -3", "--base"),
        ("main;work 1e400", "between 0 and"),
        ("main;work 1e-320", "1e-100"),
        ("12", "no stack"),
        ("main;wo\0rk 1", "NUL"),
        pytest.param("f;" * 10000 + "f 1", "10,000 frames", id="too deep"),
    ],
)
def test_a_broken_line_is_named(beeread, tmp_path, line, words):
    path = write(tmp_path / "x", "main;fine 1\r\n" * 6 + f"\n{line}\nmain;fine 1\n")
    message = refusal(beeread, "-i", path)
    assert f"{path}:8: " in message and words in message


@pytest.mark.parametrize(
    "content, words",
    [
        (b"", "no stacks"),
        (b"# only a comment\n", "no stacks"),
        (CLEAN.encode("utf-16"), "iconv"),
        (b"\x7fELF\2\1\1\0", "is a program"),
        (b"\x7fBIN\2\1\1\0", "of another kind"),
        (gzip.compress(CLEAN.encode() * 100, mtime=0)[:-9], "cut short"),
    ],
)
def test_what_is_no_profile_is_refused(beeread, tmp_path, content, words):
    assert words in refusal(beeread, "-i", write(tmp_path / "x", content))


def test_the_deepest_stack_allowed_reaches_every_output(beeread, tmp_path):
    path = write(tmp_path / "x", "f;" * 9999 + "f 1")
    outputs = [f"-o{tmp_path}/x.{kind}" for kind in ("svg", "html", "json", "dot", "pprof")]
    run(beeread, "-i", path, *outputs)
    assert folded(beeread, "-i", tmp_path / "x.pprof") == path.read_text() + "\n"


def test_a_file_past_the_size_limit_is_refused_unread(beeread, tmp_path):
    path = write(tmp_path / "x", "broken at once\n")
    os.truncate(path, 2**30 + 1)
    assert "1 GiB" in refusal(beeread, "-i", path)
    # The same goes for the size that a gzip file declares.
    packed = gzip.compress(os.urandom(2 << 20), 1)[:-4] + (2**30 + 1).to_bytes(4, "little")
    assert "1 GiB" in refusal(beeread, "-i", write(path, packed))


@pytest.mark.slow
def test_gzip_that_hides_its_size_stops_at_the_limit(beeread, tmp_path):
    path = write(tmp_path / "x", gzip.compress(b"\n" * 2**24) * 1000)
    assert "1 GiB" in refusal(beeread, "-i", path)


@pytest.mark.parametrize("arguments", [["-T", "/dev/null"], ["-I"], ["-d", "1s"], ["--skip-idle"]])
def test_what_needs_a_capture_is_refused(beeread, tmp_path, arguments):
    assert "not a capture" in refusal(beeread, "-i", write(tmp_path / "x", CLEAN), *arguments)


@pytest.mark.usefixtures("tools")
def test_inputs_of_every_kind_merge(beeread, tmp_path):
    capture = server_capture(tmp_path / "x.bee")
    run(beeread, "-i", capture, "-o", "x.folded", "-o", "x.pprof", cwd=tmp_path)
    write(tmp_path / "x.gz", gzip.compress(capture.read_bytes()))
    inputs = [f"-i{tmp_path}/x.{kind}" for kind in ("bee", "folded", "pprof", "gz")]
    lines = [line.rsplit(" ", 1) for line in (tmp_path / "x.folded").read_text().splitlines()]
    assert folded(beeread, *inputs) == "".join(f"{stack} {4 * int(n)}\n" for stack, n in lines)
    report = stats(beeread, *inputs)
    assert report["title"] == "4 inputs" and "host" not in report["facts"]
    assert functions(report)["parse"]["total"] == 160
    assert any(note.startswith("input 4: ") for note in report["notes"])


@pytest.mark.usefixtures("tools")
def test_a_capture_may_come_through_a_pipe(beeread, tmp_path):
    capture = server_capture(tmp_path / "x.bee")
    command = [beeread, "-i", "-", "--format", "folded"]
    piped = subprocess.run(command, input=capture.read_bytes(), capture_output=True, check=True)
    assert piped.stdout.decode() == folded(beeread, "-i", capture)


@pytest.mark.usefixtures("tools")
def test_different_rates_are_noted_in_a_merge_and_evened_in_a_comparison(beeread, tmp_path):
    for hz in 100, 400:
        capture = Capture(hz=hz)
        thread = capture.thread(1, "t")
        for _ in range(hz // 100):
            capture.sample(0, thread, capture.stack("work"))
        capture.save(tmp_path / f"{hz}.bee")
    merged = stats(beeread, "-i", "100.bee", "-i", "400.bee", cwd=tmp_path)
    assert "different rates" in merged["notes"][0] and merged["total"] == 8
    compared = stats(beeread, "--base", "100.bee", "-i", "400.bee", cwd=tmp_path)
    assert (compared["base_total"], compared["total"]) == (4, 4)
