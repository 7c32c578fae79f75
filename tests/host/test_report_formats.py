# SPDX-License-Identifier: GPL-2.0-or-later
"""The report's tables as CSV, JSON and XML, the d3 tree, the call graph, and comparisons."""

import csv
import io
import json
import subprocess
from xml.etree import ElementTree

import pytest

from harness.captures import Capture
from host.profiles import (
    AWKWARD_NAMES,
    awkward_capture,
    before_and_after,
    folded,
    functions,
    refusal,
    run,
    server_capture,
    stats,
    write,
)

pytestmark = pytest.mark.usefixtures("tools")


@pytest.fixture
def capture(tmp_path):
    return server_capture(tmp_path / "x.bee")


def output(beeread, kind, *arguments):
    return run(beeread, *arguments, "--format", kind).stdout


def csv_rows(beeread, *arguments):
    rows = list(csv.DictReader(io.StringIO(output(beeread, "csv", *arguments))))
    assert all(None not in row and None not in row.values() for row in rows)
    return rows


def rendered(beeread, *arguments):
    """What Graphviz draws: each node's lines by its first, and each edge's label and style."""
    dot = output(beeread, "dot", *arguments)
    done = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    svg = ElementTree.fromstring(done.stdout)
    nodes, edges = (
        {
            group.findtext("{*}title"): (group, [text.text for text in group.findall("{*}text")])
            for group in svg.iterfind(f".//{{*}}g[@class='{kind}']")
        }
        for kind in ("node", "edge")
    )
    calls = {
        tuple(nodes[end][1][0] for end in key.split("->")): (
            lines[0].strip(),
            "stroke-dasharray" in group.find("{*}path").attrib,
        )
        for key, (group, lines) in edges.items()
    }
    return {lines[0]: lines[1:] for _, lines in nodes.values()}, calls


def test_csv_json_and_xml_hold_the_same_tables(beeread, capture):
    report = stats(beeread, "-i", capture)
    assert functions(report)["parse"]["total"] == 40 and len(report["tables"]) > 2
    rows = csv_rows(beeread, "-i", capture)
    xml = ElementTree.fromstring(output(beeread, "xml", "-i", capture))
    for key, table in report["tables"].items():
        spelt = [{k: "" if v is None else str(v) for k, v in row.items()} for row in table["rows"]]
        columns = [column["key"] for column in table["columns"]]
        assert [{k: row[k] for k in columns} for row in rows if row["table"] == key] == spelt
        in_xml = xml.iterfind(f"table[@key='{key}']/row")
        assert [{cell.tag: cell.text or "" for cell in row} for row in in_xml] == spelt
    assert report["facts"]["host"]["value"] == xml.findtext("fact[@key='host']") == "hive"
    assert report["facts"]["started"]["value"] == "2023-11-14 22:13:20 UTC"
    assert [row["fact_text"] for row in rows if row["fact"] == "note"] == report["notes"] != []


def test_one_table_can_be_had_alone_and_in_full(beeread, tmp_path):
    path = write(tmp_path / "x", "".join(f"f{n} {n}\n" for n in range(1, 31)))
    rows = csv_rows(beeread, "-i", path, "--table", "functions")
    assert len(rows) == 30 and "table" not in rows[0] and rows[0]["function"] == "f30"
    assert " f1\n" not in output(beeread, "text", "-i", path)
    assert " f1\n" in output(beeread, "text", "-i", path, "--table", "functions")
    assert "functions" in refusal(beeread, "-i", path, "--table", "calls")


def test_awkward_names_stay_text_everywhere(beeread, tmp_path):
    arguments = "-i", awkward_capture(tmp_path / "x.bee")
    names = set(AWKWARD_NAMES.values())
    assert set(functions(stats(beeread, *arguments))) == names
    xml = ElementTree.fromstring(output(beeread, "xml", *arguments))
    assert {name.text for name in xml.iterfind("table[@key='functions']/row/function")} == names
    [thread] = json.loads(output(beeread, "d3", *arguments))["children"]
    assert {node["name"] for node in thread["children"]} == names
    assert set(rendered(beeread, *arguments)[0]) == names
    in_csv = {row["function"] for row in csv_rows(beeread, *arguments, "--table", "functions")}
    assert in_csv == names - {"=cmd()"} | {"'=cmd()"}


def test_the_d3_tree_nests_and_adds_up(beeread, capture):
    def lines(node, path):
        own = node["value"] - sum(child["value"] for child in node["children"])
        yield from [f"{';'.join(path)} {own}\n"] if own else []
        for child in node["children"]:
            suffix = "_[k]" if child.get("libtype") == "kernel" else ""
            yield from lines(child, [*path, child["name"] + suffix])

    tree = json.loads(output(beeread, "d3", "-i", capture))
    assert "".join(lines(tree, [])) == folded(beeread, "-i", capture)


def test_the_call_graph_counts_recursion_once(beeread, tmp_path):
    nodes, calls = rendered(beeread, "-i", write(tmp_path / "x", "main;a;b;a;b 3\nmain;a;a;a 1\n"))
    assert nodes["a"] == ["self 1 sample (25.0%)", "total 4 samples (100.0%)"]
    assert calls["a", "b"] == calls["b", "a"] == ("3 samples (75.0%)", False)
    assert calls["a", "a"] == ("1 sample (25.0%)", False)


def test_the_call_graph_is_pruned_and_stays_connected(beeread, tmp_path):
    path = write(tmp_path / "x", "".join(f"main;handler{n};malloc 1\n" for n in range(1000)))
    nodes, calls = rendered(beeread, "-i", path)
    assert set(nodes) == {"main", "malloc"}
    assert calls == {("main", "malloc"): ("1,000 samples (100.0%)", True)}


def test_an_empty_profile_is_valid_in_every_format(beeread, tmp_path):
    arguments = "-i", Capture().save(tmp_path / "x.bee")
    assert stats(beeread, *arguments)["total"] == 0
    assert json.loads(output(beeread, "d3", *arguments))["children"] == []
    assert rendered(beeread, *arguments) == ({}, {})
    assert csv_rows(beeread, *arguments, "--table", "functions") == []
    run(beeread, *arguments, "-o", tmp_path / "x.pprof")
    assert stats(beeread, "-i", tmp_path / "x.pprof")["total"] == 0


def test_the_largest_changes_come_first_and_gone_code_is_listed(beeread, tmp_path):
    rows = functions(stats(beeread, *before_and_after(tmp_path)))
    assert [(name, row["self_change"], row["status"]) for name, row in rows.items()] == [
        ("parse", 60, ""),
        ("read", -20, "gone"),
        ("cache", 10, "new"),
        ("main", 0, ""),
        ("old", 0, "gone"),
        ("same", 0, ""),
    ]
    assert "150 samples, was 100 (+50.0%)" in output(beeread, "text", *before_and_after(tmp_path))


def test_a_comparison_reaches_folded_d3_and_dot(beeread, tmp_path):
    arguments = before_and_after(tmp_path)
    assert "main;old;read_[k] 20 0\nmain;parse 40 100\n" in folded(beeread, *arguments)
    [main] = json.loads(output(beeread, "d3", *arguments))["children"]
    assert [node["delta"] for node in main["children"]] == [10, -20, 60, 0]
    assert rendered(beeread, *arguments)[0]["old"] == ["total gone, was 20 samples"]


def test_normalize_scales_the_base_to_the_same_total(beeread, tmp_path):
    report = stats(beeread, *before_and_after(tmp_path), "--normalize")
    assert report["base_total"] == report["total"] == 150
    assert functions(report)["parse"]["self_change"] == 40


def test_frames_match_by_name_across_builds(beeread, tmp_path):
    for build in 1, 2:
        capture = Capture()
        file = capture.file(f"/lib/libapp.so.{build}", build_id=bytes([build]))
        frame = capture.frame(file, 16 * build, "work", source="app.c", line=build)
        capture.sample(0, capture.thread(100 + build, "app"), capture.stack(frame))
        capture.save(tmp_path / f"{build}.bee")
    arguments = "--base", tmp_path / "1.bee", "-i", tmp_path / "2.bee"
    assert folded(beeread, *arguments) == "app;work 1 1\n"
    assert len(stats(beeread, *arguments)["tables"]["functions"]["rows"]) == 1
    base = write(tmp_path / "x", "app;work 3")
    assert folded(beeread, "--base", base, "-i", tmp_path / "2.bee") == "app;work 3 1\n"


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["--normalize"], 2, "--base"),
        (["--base", "x", "-T", "/dev/null"], 2, "applies to no output"),
        (["--table", "functions", "--format", "svg"], 2, "applies to no output"),
        (["--base", "/absent"], 1, "cannot read /absent"),
    ],
)
def test_options_that_cannot_work_are_refused(beeread, tmp_path, arguments, status, words):
    assert words in refusal(beeread, "-i", write(tmp_path / "x", "a 1"), *arguments, status=status)
