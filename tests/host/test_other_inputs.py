# SPDX-License-Identifier: GPL-2.0-or-later
"""Inputs that are comparisons already, and files of kinds that beeread does not read."""

import gzip
import struct
import subprocess

import pytest

from host.profiles import folded, refusal, run, stats, write

COMPARISON = "main;new 0 7\nmain;old 20 0\nmain;parse 40 100.5\n"


def test_two_weights_are_before_and_after(beeread, tmp_path):
    path = write(tmp_path / "x", "# a comment\n" + COMPARISON.replace(" 0 ", "\t0  "))
    assert folded(beeread, "-i", path) == COMPARISON
    report = stats(beeread, "-i", path)
    assert (report["base_total"], report["total"]) == (60, 107.5)
    assert stats(beeread, "-i", path, "--normalize")["base_total"] == pytest.approx(107.5)


def test_one_line_with_one_weight_makes_the_numbers_names(beeread, tmp_path):
    lines = "line 10 1\nline 20 2\nmain 3\n"
    assert stats(beeread, "-i", write(tmp_path / "x", lines))["total"] == 6
    assert folded(beeread, "-i", write(tmp_path / "x", lines)) == lines


def test_the_remedy_for_names_that_end_in_numbers_works(beeread, tmp_path):
    assert "put a ; after it" in run(beeread, "-i", write(tmp_path / "x", "line 10 1\n")).stderr
    report = stats(beeread, "-i", write(tmp_path / "x", "line 10; 1\n"))
    assert report["total"] == 1 and "base_total" not in report


def test_our_differential_pprof_is_read_back(beeread, tmp_path):
    whole = COMPARISON.replace("100.5", "100")
    run(beeread, "-i", write(tmp_path / "x", whole), "-o", tmp_path / "diff.pprof")
    assert folded(beeread, "-i", tmp_path / "diff.pprof") == whole


@pytest.mark.parametrize("option", ["-i", "--base"])
def test_a_comparison_is_not_merged_or_compared_again(beeread, tmp_path, option):
    plain, path = write(tmp_path / "plain", "a 1\n"), write(tmp_path / "x", COMPARISON)
    assert "x: is a comparison already" in refusal(beeread, "-i", plain, option, path)


@pytest.mark.parametrize(
    "content, name",
    [
        *(
            (struct.pack(form, 0, 3, 0, 10000, 0), "a gperftools CPU profile")
            for form in ("<5Q", "<5I", ">5Q", ">5I")
        ),
        ("heap profile:      1:  1024 [     1:  1024] @ heapprofile\n", "heap profile in text"),
        ("# callgrind format\nversion: 1\ncreator: callgrind-3.19.0\n", "a Callgrind profile"),
        ('\ufeff{\r\n "nodes": [{"id": 1, "callFrame": {}}]}', "a V8 .cpuprofile"),
        (gzip.compress(b'{"traceEvents": []}', mtime=0), "a Chrome trace"),
        (b"FLR\0\0\2\0\1", "a Java Flight Recorder file"),
        (b"\xfd7zXZ\0\0\4", "packed with xz"),
    ],
)
def test_a_known_kind_is_refused_by_name(beeread, tmp_path, content, name):
    assert f"{name}, which beeread does not read; " in refusal(
        beeread, "-i", write(tmp_path / "x", content)
    )


def test_node_s_own_profile_is_refused_by_name(beeread, tmp_path):
    command = ["node", "--cpu-prof", "--cpu-prof-name=x.cpuprofile", "-e", "0"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert "is a V8 .cpuprofile" in refusal(beeread, "-i", tmp_path / "x.cpuprofile")


@pytest.mark.parametrize("extension, name", [("svg", "an SVG picture"), ("html", "an HTML page")])
def test_our_own_drawings_are_refused_by_name(beeread, tmp_path, extension, name):
    run(beeread, "-i", write(tmp_path / "x", "a 1\n"), "-o", tmp_path / f"x.{extension}")
    assert f"is {name}" in refusal(beeread, "-i", tmp_path / f"x.{extension}")


def test_folded_stacks_may_begin_like_another_kind(beeread, tmp_path):
    assert folded(beeread, "-i", write(tmp_path / "x", '{"a";b 1\n')) == '{"a";b 1\n'
