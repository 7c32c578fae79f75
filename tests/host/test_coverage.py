# SPDX-License-Identifier: GPL-2.0-or-later
"""Every output names its window and its filters."""

import csv
import gzip

import pytest

from host.profiles import run, server_capture, stats, write
from host.test_passes import FORMATS

pytestmark = pytest.mark.usefixtures("tools")


@pytest.fixture
def capture(tmp_path):
    return server_capture(tmp_path / "x.bee")


def contents(beeread, capture, *options):
    paths = {kind: capture.with_name(f"out.{kind}") for kind in FORMATS}
    done = run(beeread, "-i", capture, "-I", *options, *(f"-o{path}" for path in paths.values()))
    found = {kind: path.read_bytes() for kind, path in paths.items()}
    return {**found, "pprof": gzip.decompress(found["pprof"]), "-I": done.stdout.encode()}


def test_every_format_names_the_window_and_the_filters(beeread, capture):
    window, filters = b"from 10.5 ms to 70 ms of the capture", b"--tid 100"
    narrowed = contents(beeread, capture, "--replay-start=10500us", "-d59500us", "--tid=100")
    assert b'"start_ns":10500000,"end_ns":70000000' in narrowed["ndjson"]
    assert [kind for kind, content in narrowed.items() if window not in content] == ["ndjson"]
    assert [kind for kind, content in narrowed.items() if filters not in content] == []


@pytest.mark.parametrize("nr_weights", [1, 2])
def test_a_reader_that_knows_no_comments_gets_the_right_totals(beeread, capture, nr_weights):
    options = "-i", capture, "--replay-start=50ms", *(["--base", capture] * (nr_weights - 1))
    text = run(beeread, *options, "--format=folded").stdout
    weights = [line.rsplit(" ", nr_weights)[1:] for line in text.splitlines()]
    assert text.startswith("# ") and weights[0] == ["0"] * nr_weights
    total = sum(int(numbers[-1]) for numbers in weights)
    assert total == stats(beeread, *options)["total"] > 0
    assert stats(beeread, "-i", write(capture.with_name("x.folded"), text))["total"] == total


def test_a_whole_capture_needs_no_words(beeread, capture):
    assert not {"window", "filters"} & set(stats(beeread, "-i", capture, "-d1h")["facts"])
    assert "#" not in run(beeread, "-i", capture, "--format=folded").stdout


def test_the_filters_read_as_options(beeread, capture):
    options = (
        "--pid 100 --no-tid 7 --thread-name 's*' --no-process-name 'x' --cpu 0-1,3,5-7 "
        "--skip-idle --no-kthread --min-block-time 1.000001s --max-block-time 90s"
    )
    facts = stats(beeread, "-i", capture, *options.replace("'", "").split())["facts"]
    assert sorted(facts["filters"]["value"].split("--")[1:-1]) == sorted(options.split("--")[1:-1])
    assert facts["filters"]["value"].endswith("--max-block-time 90s")


def test_a_lone_table_and_merged_inputs_say_it_too(beeread, capture):
    options = "-i", capture, "--replay-start=50ms"
    window = "from 50 ms to the end of the capture"
    table = run(beeread, *options, "--table=functions", "--format=csv").stdout
    assert {row["covers"] for row in csv.DictReader(table.splitlines())} == {window}
    assert stats(beeread, *options, "-i", capture)["facts"]["window"]["value"] == window
