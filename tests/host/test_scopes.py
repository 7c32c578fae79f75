# SPDX-License-Identifier: GPL-2.0-or-later
"""libbeescope and libbeeheap on their own, and all that beeread makes of their captures."""

import math
import re
import signal
import statistics
import struct
import subprocess
import sys
from collections import defaultdict

import pytest

from harness import programs, wire
from harness.scopes import Runs, libraries, with_shared, with_static
from lib import build
from lib.arch import X86_64
from lib.host import CHECKOUT

MIB = 1 << 20


@pytest.fixture
def runs(beeread, tmp_path):
    return Runs(beeread, tmp_path)


@pytest.fixture(scope="module")
def marks():
    return with_static(X86_64, "marks")


@pytest.fixture(scope="module")
def tour(beeread, marks, tmp_path_factory):
    done = Runs(beeread, tmp_path_factory.mktemp("tour"))
    done.run(marks, "tour")
    return done


def expected_row(lengths):
    ordered = sorted(lengths)
    return {
        "count": len(ordered),
        "total": sum(ordered),
        "mean": statistics.fmean(ordered),
        "stddev": statistics.pstdev(ordered),
        "min": ordered[0],
        "median": statistics.median_low(ordered),
        "p99": ordered[math.ceil(len(ordered) * 99 / 100) - 1],
        "max": ordered[-1],
    }


def assert_rows_match(rows, expected):
    assert rows.keys() == expected.keys()
    for name, figures in expected.items():
        assert {key: rows[name][key] for key in figures} == pytest.approx(figures, rel=1e-9), name


def test_scope_statistics_match_the_event_log(tour):
    stacks, lengths, own = defaultdict(list), defaultdict(list), defaultdict(int)
    for event in tour.events():
        if event["type"] == "scope_begin":
            stacks[event["tid"]].append(event)
        elif event["type"] == "scope_end":
            begin = stacks[event["tid"]].pop()
            length = event["time_ns"] - begin["time_ns"]
            lengths[begin["name"]].append(length)
            own[begin["name"]] += length
            for outer in stacks[event["tid"]][-1:]:
                own[outer["name"]] -= length
    report = tour.report()
    assert_rows_match(
        report.by_name("scopes"),
        {name: {**expected_row(each), "self": own[name]} for name, each in lengths.items()},
    )
    once = dict.fromkeys(["tour", "produce", "consume", "explicit", "forgotten", "é" * 511], 1)
    assert report.counts() == {"item 0": 150, "item 1": 150, "inner": 300, **once}
    assert report.notes == []
    weights = tour.stacks()
    assert weights[("marks", "tour")] == pytest.approx(own["tour"] / 1000, abs=1)


def test_request_statistics_match_the_event_log(tour):
    phases, lengths = defaultdict(dict), defaultdict(list)
    for event in tour.events():
        if event["type"] == "request":
            phases[event["id"]][event["phase"]] = event
    for each in phases.values():
        lengths[each["begin"]["name"]].append(each["end"]["time_ns"] - each["begin"]["time_ns"])
    report = tour.report()
    assert_rows_match(report.by_name("requests"), {k: expected_row(v) for k, v in lengths.items()})
    assert report.counts("requests") == {"get": 200, "put": 100, "moved": 1}
    slowest = report.rows("slowest_requests")
    assert [row["duration"] for row in slowest] == sorted(sum(lengths.values(), []))[::-1][:100]
    moved = phases[2**64 - 1]
    (row,) = (row for row in slowest if row["id"] == str(2**64 - 1))
    assert row["queued"] == moved["step"]["time_ns"] - moved["pause"]["time_ns"] >= 3e6
    assert row["running"] is None


def test_perfetto_nests_the_slices_and_links_the_flow(tour, perfetto):
    trace = perfetto.open(tour.replay("out.pb"))
    assert trace.problems() == {}
    nesting = trace.query(
        """select thread.name as thread, parent.name as outer, s.name, count(*) as n from slice s
        join slice parent on parent.id = s.parent_id join thread_track t on t.id = s.track_id
        join thread using (utid) where s.name in ('inner', 'ready') group by 1, 2, 3"""
    )
    assert [tuple(row) for row in nesting] == [
        ("marks", "item 0", "inner", 150),
        ("marks", "item 1", "inner", 150),
        ("marks", "produce", "ready", 1),
    ]
    links = trace.query(
        """select a.name as source, b.name as target from flow
        join slice a on a.id = slice_out join slice b on b.id = slice_in order by flow.id"""
    )
    assert [tuple(row) for row in links] == [("produce", "tour"), ("tour", "consume")]
    tags = trace.query(
        "select key, display_value from args join slice using (arg_set_id) where name = 'produce'"
    )
    assert dict(tags) == {"debug.count": "-3", "debug.share": "0.25", "debug.who": "café"}
    counter = "from counter join process_counter_track t on t.id = track_id where name = 'items'"
    assert tuple(trace.query(f"select count(*) as n, max(value) as top {counter}")[0]) == (
        300,
        149.5,
    )
    requests = "from slice s join process_track t on t.id = track_id where t.name = 'Requests'"
    assert trace.value(f"select count(*) {requests} and dur > 0") == 301
    assert trace.value("select count(*) from process where pid > 0") == 1


def test_xplane_has_the_scopes_in_picoseconds(tour):
    plane = wire.parse(wire.parse(tour.replay("out.xplane.pb").read_bytes())[1][0])
    event_names, stat_names = (
        {each[1][0]: wire.parse(each[2][0])[2][0] for each in map(wire.parse, plane[field])}
        for field in (4, 5)
    )
    events = [wire.parse(event) for line in plane[3] for event in wire.parse(line)[4]]
    (produce,) = (event for event in events if event_names[event[1][0]] == b"produce")
    stats = {stat_names[stat[1][0]]: stat for stat in map(wire.parse, produce[4])}
    assert plane[2] == [b"/host:CPU"]
    assert produce[3] == [tour.report().by_name("scopes")["produce"]["total"] * 1000]
    assert stats[b"count"][4] == [2**64 - 3]
    assert stats[b"share"][2] == [struct.pack("<d", 0.25)]
    assert stats[b"who"][5] == ["café".encode()]


def test_xplane_needs_no_copy_of_a_scopes_tags_for_each_new_one(runs, marks):
    runs.run(marks, "tags", "10000")
    runs.run("prlimit", f"--as={100 * MIB}", runs.beeread, "-i", "run.bee", "-o", "x.xplane.pb")
    plane = wire.parse(wire.parse((runs.folder / "x.xplane.pb").read_bytes())[1][0])
    outer, *inner = (wire.parse(event)[4] for event in wire.parse(plane[3][0])[4])
    assert [wire.parse(stat)[4] for stat in outer] == [[turn] for turn in range(10000)]
    assert [len(stats) for stats in inner] == [1] * 10000


def test_a_window_keeps_the_scopes_that_it_opens_in(tour):
    (begin,) = (event for event in tour.events() if event.get("name") == "consume")
    window = ("--replay-start", f"{begin['time_ns'] // 1000 + 2}us")
    assert ("consumer", "consume") in tour.stacks(*window)
    assert tour.report(*window).by_name("scopes")["tour"]["unfinished"] == 1


def test_levels(runs, marks):
    runs.run(marks, "tour", BEEPROF_LEVEL="2")
    assert runs.report().counts()["detail"] == 1
    assert "ignoring BEEPROF_LEVEL=high" in runs.run(marks, "tour", BEEPROF_LEVEL="high").stderr
    assert "detail" not in runs.report().counts()


def test_ten_million_scopes_from_64_threads_are_all_kept(runs, marks):
    runs.run(marks, "flood", "64", "10000000")
    description = runs.description()
    assert "  scopes: 10000000\n" in description and "  marks: 0\n" in description


def test_a_full_buffer_counts_exactly_what_it_drops(runs, marks):
    runs.run(marks, "flood", "64", "640000", BEEPROF_BUFFER="256K")
    report, lost = runs.report(), runs.number("marks")
    assert 0 < lost == 640000 - sum(report.counts().values())
    (note,) = report.notes
    assert f"lost {lost:,} scopes" in note and "BEEPROF_BUFFER" in note


def test_threadsanitizer_finds_nothing(runs):
    flags = "-O1 -g -fsanitize=thread"
    build.make(X86_64, "BUILD=build/tsan", f"CFLAGS={flags}", "build/tsan/libbeescope.a")
    library = f"{CHECKOUT}/build/tsan/libbeescope.a"
    program = programs.compile_for(X86_64, "marks", *flags.split(), library, "-lz")
    # The sanitizer cannot place its shadow memory under the widest address randomisation.
    assert runs.run("setarch", "-R", program, "flood", "64", "320000").stderr == ""
    assert runs.number("scopes") == 320000


def test_what_was_written_survives_a_kill(runs, marks):
    runs.run(marks, "crash", status=-signal.SIGKILL)
    report = runs.report()
    assert report.counts() == {"outer": 500, "inner": 500}
    assert report.by_name("scopes")["doomed"]["unfinished"] == 1
    assert "ending: complete" in runs.description()


def test_threads_that_exit_end_their_scopes(runs, marks):
    runs.run(marks, "churn")
    assert runs.report().counts() == {"left open": 1000}


def test_a_child_that_outlives_its_parent_and_execs_joins_the_capture(runs, marks):
    runs.run(marks, "family")
    by_pid = defaultdict(list)
    for event in runs.events():
        if event["type"] == "scope_begin":
            by_pid[event["pid"]].append(event["name"])
    assert sorted(by_pid.values()) == [["outer", "inner"] * 6, ["parent", "outer", "inner"]]


def test_start_and_stop_calls(runs, marks):
    runs.run(marks, "calls", "a.bee", "b.bee", BEEPROF_OUT="")
    assert runs.report(capture="a.bee").counts() == {"outer": 5, "inner": 5}
    assert runs.report(capture="b.bee").counts() == {"outer": 10, "inner": 10}


@pytest.mark.parametrize("link", [with_static, with_shared])
def test_plugins_may_be_unloaded(runs, marks, link):
    runs.run(marks, "plugins", link(X86_64, "marks", "-shared", "-fPIC"))
    assert runs.report().counts() == {"plugin_work": 3}


def test_signal_handlers_break_no_nesting(runs, marks):
    runs.run(marks, "signals")
    counts = runs.report().counts()
    assert counts["outer"] == counts["inner"] == 200000
    assert counts.get("handler", 0) + runs.number("marks") > 0


@pytest.mark.parametrize("seed", "123")
def test_stray_writes_cost_scopes_but_not_the_capture(runs, marks, seed):
    runs.run(marks, "scribble", seed)
    assert "ending: complete" in runs.description()
    assert not any("damage" in note for note in runs.report().notes)


@pytest.mark.parametrize("path", ["no/such/folder.bee", "/dev/null", "."])
def test_an_unusable_path_costs_one_line(runs, marks, path):
    (line,) = runs.run(marks, "tour", BEEPROF_OUT=path).stderr.splitlines()
    assert f"cannot write {path}" in line


def test_a_file_size_limit_does_not_end_the_program(runs, marks):
    done = runs.run("bash", "-c", f"ulimit -f 100; exec {marks} tour")
    assert "File too large" in done.stderr


def test_cxx_scopes_end_with_an_exception_and_cost_nothing_while_off(runs):
    program = with_shared(X86_64, "marks_cxx.cc", "-Wall", "-Wextra", "-Wshadow", "-Werror")
    runs.run(program, BEEPROF_OUT="")
    runs.run(program, status=2)
    begun = [event for event in runs.events() if event["type"] == "scope_begin"]
    assert [(event["depth"], event["name"]) for event in begun[-3:]] == [
        (2, "fail"),
        (3, "named"),
        (2, "caught"),
    ]


def test_compiled_out_there_is_no_code():
    def code(flag):
        flags = ("-S", "-g0", "-Wall", "-Wextra", "-Werror", flag)
        text = programs.compile_for(X86_64, "marks_cxx.cc", *flags).read_text()
        return re.sub(r"\.L\w+", "", text)

    assert code("-DBEE_DISABLE") == code("-DNO_MARKS")


@pytest.mark.parametrize("listing", ["-D libbeescope.so", "-g libbeescope.a"])
def test_only_the_api_is_exported(listing):
    header = (CHECKOUT / "include/beeprof/scope.h").read_text()
    declared = set(re.findall(r"^(?:int|void|bee_scope_t|extern).*?(bee_\w+)[(;]", header, re.M))
    command = ["nm", "--defined-only", *listing.split()]
    symbols = subprocess.check_output(command, cwd=libraries(X86_64), text=True)
    assert set(re.findall(r" [A-Z] (\w+)", symbols)) == declared


def test_the_installed_library_is_found_by_pkg_config(runs, tmp_path):
    build.make(X86_64, "install-scope", f"PREFIX={tmp_path}")
    flags = f"$(PKG_CONFIG_PATH={tmp_path}/lib/pkgconfig pkg-config --cflags --libs beescope)"
    runs.run("sh", "-c", f"gcc -std=gnu11 -pthread {CHECKOUT}/examples/server.c {flags}")
    runs.run("./a.out", LD_LIBRARY_PATH=f"{tmp_path}/lib")
    assert runs.report().facts["slowest_request"].startswith("Request 4711 (GET /page) took ")


def bytes_by_site(runs, metric):
    sites = defaultdict(int)
    for stack, weight in runs.stacks("--view", "heap", "--metric", metric).items():
        assert stack[1] == "_start"
        sites[stack[-1]] += weight / MIB
    return {name: size for name, size in sites.items() if size > 1}


@pytest.mark.parametrize("link", [with_static, with_shared])
def test_heap_estimates_are_within_five_percent(runs, link):
    # At this interval, chance alone takes no site anywhere near the bound.
    runs.run(
        link(X86_64, "allocations", "-DMARKS"),
        LD_PRELOAD=f"{libraries(X86_64)}/libbeeheap.so",
        BEEPROF_HEAP_INTERVAL="80K",
    )
    sites = "churn_512 large_part_768 small_part_256 keep_64 spike_100 pool_32".split()
    allocated = {site: int(site.rpartition("_")[2]) for site in sites}
    assert bytes_by_site(runs, "alloc_space") == pytest.approx(allocated, rel=0.05)
    assert bytes_by_site(runs, "heap") == pytest.approx({"keep_64": 64, "pool_32": 16}, rel=0.05)
    at_peak = {"keep_64": 64, "spike_100": 100}
    assert bytes_by_site(runs, "peak_space") == pytest.approx(at_peak, rel=0.05)
    report = runs.report()
    assert report.facts["peak_heap"] == pytest.approx(164 * MIB, rel=0.05)
    by_scope = {name: row["memory"] / MIB for name, row in report.by_name("scopes").items()}
    assert by_scope == pytest.approx({"churn_512": 512, "keep_64": 64}, rel=0.05)


def test_an_unchanged_program_gets_a_heap_counter(runs, perfetto):
    program = programs.compile_for(X86_64, "allocations")
    runs.run(program, LD_PRELOAD=f"{libraries(X86_64)}/libbeeheap.so")
    trace = perfetto.open(runs.replay("out.pb"))
    assert trace.problems() == {}
    assert trace.value("select max(value) from counter") == runs.report().facts["peak_heap"]
    assert runs.stacks().through("keep_64")
    done = runs.run(runs.beeread, "-i", "run.bee", "--view", "scopes", status=1)
    assert "libbeescope" in done.stderr


SCRIPT = """
import beescope

@beescope.traced
def decorated():
    raise ValueError

def plain():
    with beescope.request("job", 5), beescope.scope("block", size=3, name="x\\udcff"):
        try:
            decorated()
        except ValueError:
            pass

with beescope.scope("hidden", level=2):
    plain()
beescope.trace_calls()
plain()
"""


def test_the_python_binding(runs, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    runs.run(
        *(sys.executable, "-B", "script.py"),
        PYTHONPATH=f"{CHECKOUT}/bindings/python",
        LD_LIBRARY_PATH=str(libraries(X86_64)),
    )
    events = runs.events()
    begun = [(event["depth"], event["name"]) for event in events if event["type"] == "scope_begin"]
    assert begun[:6] == [
        (0, "block"),
        (1, "decorated"),
        (0, "__main__.plain"),
        (1, "block"),
        (2, "decorated"),
        (3, "__main__.decorated"),
    ]
    tags = {event["name"]: event["value"] for event in events if event["type"] == "tag"}
    assert tags == {"size": 3, "name": "x\\udcff"}
    assert runs.report().counts("requests") == {"job": 2}


def test_probes_are_listed_and_their_spelling_checked(runs):
    listed = runs.run(runs.beeread, "--list-probes", "/usr/bin/python3").stdout.splitlines()
    assert "usdt:/usr/bin/python3:python:gc__start" in listed
    assert listed.count("uprobe:/usr/bin/python3:Py_Initialize") == 1
    for option, value, remedy in (
        ("-e", "usdt:python3:gc__start", "usdt:FILE:PROVIDER:NAME"),
        ("-e", "kprobe:open x=%ax", "kprobe:FUNCTION"),
        ("-e", "uprob:file:main", "uprobe:FILE:FUNCTION"),
        ("--requests", "usdt:python3:python:gc__start", "BEGIN:END"),
    ):
        assert remedy in runs.run(runs.beeread, option, value, status=2).stderr
