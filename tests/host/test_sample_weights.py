# SPDX-License-Identifier: GPL-2.0-or-later
"""Samples weigh time: when they come late, when rates differ, and in Perfetto's flamegraph."""

import pytest

from harness.captures import MS, Capture, S
from host.profiles import folded, run, stats

pytestmark = pytest.mark.usefixtures("tools")

WEIGHTS_IN_PERFETTO = """select f.name, count(*), sum(value) from perf_sample s
    join stack_profile_callsite c on c.id = callsite_id
    join stack_profile_frame f on f.id = frame_id
    join (select distinct ts, value from counter
        join perf_counter_track t on t.id = track_id) using (ts)
    group by 1 order by 1"""


def uneven_capture(path, **machine):
    """At 1000 Hz: 3 ms on time, 8 ms at an eighth of the rate, and 50 ms with interrupts off."""
    capture = Capture(hz=1000, **machine)
    thread = capture.thread(1, "app")
    for time_ms, name, period_ms, slowdown in (
        (1, "plain", 1, 0),
        (9, "slowed", 8, 3),
        (59, "late", 50, 0),
        (60, "plain", 1, 0),
        (61, "plain", 1, 0),
    ):
        fields = {"stack": capture.stack(name), "period": period_ms * MS, "slowdown": slowdown}
        capture.add("sample", time_ms * MS, thread=thread, **fields)
    return capture.save(path)


def one_second(path, hz, name):
    capture = Capture(hz=hz)
    thread, stack = capture.thread(1, "app"), capture.stack(name)
    for number in range(hz):
        capture.add("sample", number * S // hz, thread=thread, stack=stack, period=S // hz)
    return capture.save(path)


def test_a_late_sample_weighs_its_time_and_the_report_says_how_much(beeread, tmp_path):
    capture = uneven_capture(tmp_path / "x.bee")
    assert folded(beeread, "-i", capture) == "app;late 50\napp;plain 3\napp;slowed 8\n"
    report = run(beeread, "-i", capture, "--format", "text").stdout
    assert "Sampled late" in report and "49.0 ms (80.3%) was sampled late" in report


def test_a_late_sample_brings_no_time_from_before_the_start(beeread, tmp_path):
    capture = uneven_capture(tmp_path / "x.bee")
    assert folded(beeread, "-i", capture, "--replay-start=50ms") == "app;late 10\napp;plain 2\n"


def test_perfetto_has_our_shares_whether_it_counts_or_sums(beeread, perfetto, tmp_path):
    run(beeread, "-i", uneven_capture(tmp_path / "x.bee"), "-o", tmp_path / "x.pb")
    trace = perfetto.open(tmp_path / "x.pb")
    assert trace.problems() == {}
    assert trace.query(WEIGHTS_IN_PERFETTO) == [
        ("late", 50, 50 * MS),
        ("plain", 3, 3 * MS),
        ("slowed", 8, 8 * MS),
    ]


def test_perfetto_gets_each_samples_own_count_of_events(beeread, perfetto, tmp_path):
    run(beeread, "-i", uneven_capture(tmp_path / "x.bee", event="cycles"), "-o", tmp_path / "x.pb")
    assert perfetto.open(tmp_path / "x.pb").query(WEIGHTS_IN_PERFETTO) == [
        ("late", 1, 50 * MS),
        ("plain", 3, 3 * MS),
        ("slowed", 1, 8 * MS),
    ]


@pytest.mark.parametrize("rates", [(99, 999), (999, 99), (499, 99, 999)], ids=str)
@pytest.mark.parametrize("kind", ["bee", "pprof"])
def test_equal_runs_at_different_rates_merge_to_equal_shares(beeread, tmp_path, rates, kind):
    inputs = []
    for hz in rates:
        capture = one_second(tmp_path / f"{hz}.bee", hz, f"at_{hz}")
        if kind == "pprof":
            run(beeread, "-i", capture, "-o", capture.with_suffix(".pprof"))
        inputs += ["-i", capture.with_suffix(f".{kind}")]
    lines = map(str.split, folded(beeread, *inputs).splitlines())
    weights = {stack: float(weight) for stack, weight in lines}
    assert weights == pytest.approx({f"app;at_{hz}": 999 for hz in rates})
    assert "each sample here stands for 1.00 ms" in stats(beeread, *inputs)["notes"][0]


def test_bases_at_different_rates_are_weighed_by_time(beeread, tmp_path):
    slow, fast, middle = (one_second(tmp_path / f"{hz}.bee", hz, "work") for hz in (99, 999, 499))
    compared = stats(beeread, "--base", slow, "--base", fast, "-i", middle, "-i", slow)
    assert compared["base_total"] == pytest.approx(998, abs=0.01)
    assert compared["total"] == pytest.approx(998, abs=0.01)
