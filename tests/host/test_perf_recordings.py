# SPDX-License-Identifier: GPL-2.0-or-later
"""What this machine's perf records, against what perf itself makes of it."""

import gzip
import json
import re
import shutil
import subprocess

import pytest

from host.perf_tool import Perf, by_frame, stacks
from host.profiles import folded, refusal, run, stats, write

CLOCK = "-e cpu-clock -F 499"
FRAMES = "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"
ALONE = "-O0", "-nostdlib", "-static", "-Wl,--build-id"
WHOLE = "own_entry;_start;outer;middle;leaf"


@pytest.fixture(scope="module")
def perf(tmp_path_factory):
    return Perf(tmp_path_factory.mktemp("perf"))


@pytest.fixture(scope="module")
def program(compile_for_host):
    return compile_for_host("three_to_one", *FRAMES)


@pytest.fixture(scope="module")
def recordings(perf, program):
    forms = {"chains": "-g", "copies": "--call-graph dwarf", "flat": "", "ids": "-g --buildid-mmap"}
    made = {
        name: perf.record(name, f"{CLOCK} {options}", program, 0.2)
        for name, options in forms.items()
    }
    piped = perf(*f"record -q --no-bpf-event {CLOCK} --call-graph dwarf -o -".split(), program, 0.2)
    return {**made, "piped": write(perf.folder / "piped", piped)}


@pytest.mark.parametrize("form", ["chains", "copies", "flat", "ids", "piped"])
def test_totals_are_those_of_perf_report(beeread, perf, recordings, form):
    theirs = perf.report(recordings[form], "sym")
    ours = by_frame(stacks(beeread, "-i", recordings[form], "--no-inlines"), -1)
    assert ours.total() == theirs.total() > 0
    assert ours["heavy"] == theirs["heavy"] > 0 and ours["light"] == theirs["light"] > 0


def test_copies_are_unwound_to_the_entry(beeread, recordings):
    heavy = [stack for stack in stacks(beeread, "-i", recordings["copies"]) if ";heavy" in stack]
    assert heavy and all(re.match(r"three_to_one;_start;.*;main;first;heavy", s) for s in heavy)


@pytest.mark.parametrize("form, cause", [("chains", "frame pointers"), ("flat", "no callers")])
def test_stacks_without_an_entry_are_cut(beeread, recordings, form, cause):
    heavy = [stack for stack in stacks(beeread, "-i", recordings[form]) if ";heavy" in stack]
    assert heavy and all(stack.startswith("three_to_one;[truncated];") for stack in heavy)
    assert re.search(f"{cause}.*--call-graph dwarf", run(beeread, "-i", recordings[form]).stdout)


@pytest.mark.parametrize("form", ["copies", "piped"])
def test_a_pipe_gzip_and_a_conversion_change_nothing(beeread, recordings, form, tmp_path):
    path, saved = recordings[form], tmp_path / "x.bee"
    expected = folded(beeread, "-i", path)
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        assert folded(beeread, "-i", "-", stdin=cat.stdout) == expected
    assert (
        folded(beeread, "-i", write(tmp_path / "z", gzip.compress(path.read_bytes()))) == expected
    )
    assert run(beeread, "-i", path, "-o", saved).stdout == ""
    assert folded(beeread, "-i", saved) == expected
    assert saved.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "form, fields",
    [
        *((form, "") for form in ("chains", "copies", "flat")),
        ("chains", "--header --show-mmap-events --show-task-events --ns"),
        ("chains", "-F comm,pid,tid,event,ip,sym,dso"),
        ("chains", "-F comm,ip,sym"),
        ("chains", "-F ip,sym"),
        ("chains", "-F +misc"),
        ("flat", "-F comm,ip,sym,dso"),
        ("flat", "-F comm,tid,time,period,ip,sym"),
        ("flat", "-F ip,sym"),
    ],
)
def test_perf_script_s_text_has_the_same_totals(beeread, perf, recordings, form, fields, tmp_path):
    text = perf("script", "--no-inline", "-i", recordings[form], *fields.split())
    weights = stacks(beeread, "-i", write(tmp_path / "x", text))
    samples = weights if "period" not in fields else {s: w / 2004008 for s, w in weights.items()}
    ours, theirs = by_frame(samples, -1), perf.report(recordings[form], "sym")
    assert ours.total() == theirs.total() and ours["heavy"] == theirs["heavy"] > 0


@pytest.fixture
def alone(compile_for_host, tmp_path):
    """Gives a perf, and the program that it is to record."""
    return Perf(tmp_path), shutil.copy(compile_for_host("own_entry", *ALONE), tmp_path)


def test_a_chain_that_reaches_the_entry_is_whole(beeread, alone):
    perf, program = alone
    path = perf.record("x", f"{CLOCK} -g", program)
    assert stacks(beeread, "-i", path)[WHOLE] == perf.report(path, "sym")["leaf"] > 0


@pytest.mark.parametrize("build_ids", ["", "-B -N"], ids=["build-id", "inode"])
def test_another_build_at_the_path_is_not_used(beeread, alone, compile_for_host, build_ids):
    perf, program = alone
    path = perf.record("x", f"{CLOCK} --call-graph dwarf {build_ids}", program)
    kept, empty = perf.folder / "kept", {**perf.env, "HOME": "/nowhere"}
    expected = stacks(beeread, "-i", path, env=empty)[WHOLE]
    kept.mkdir()
    shutil.move(program, kept)
    shutil.copy(compile_for_host("own_entry", *ALONE, "-DLEAF=wrong"), program)

    done = run(beeread, "-i", path, "--format", "folded", env=empty)
    assert "wrong" not in done.stdout and "own_entry;[truncated];own_entry+0x" in done.stdout
    assert "own_entry is not known to be the build that was recorded" in done.stderr
    assert "the build that perf recorded was not found" in done.stderr
    assert stacks(beeread, "-i", path, "--symfs", kept, env=empty)[WHOLE] == expected > 0
    if build_ids:
        assert "checked only by their layout" in run(beeread, "-i", path, "--symfs", kept).stdout
    else:
        assert stacks(beeread, "-i", path, env=perf.env)[WHOLE] == expected


@pytest.mark.parametrize(
    "options",
    [
        "-a -g -e cpu-clock/freq=99/ -e sched:sched_switch -e sched:sched_waking",
        "-a -e cpu-clock/freq=99/ --switch-events",
        "-g -e cpu-clock/freq=99/ -e sched:sched_switch --switch-events --sample-cpu",
        "-e cpu-clock/freq=99/ --switch-events --sample-cpu",
    ],
)
def test_a_sleep_shows_as_time_off_the_cpu(beeread, perf, options, tmp_path):
    sleeper = shutil.copy(shutil.which("sleep"), tmp_path / "dozer")
    path = perf.record("sched", f"-B -N {options}", sleeper, 0.2)
    rows = stats(beeread, "-i", path)["tables"]["threads"]["rows"]
    assert [row["blocked"] >= 190e6 for row in rows if row["thread"] == "dozer"] == [True]
    if "-g" in options:
        waits = stacks(beeread, "-i", path, "--view", "off-cpu")
        assert sum(w for s, w in waits.items() if re.match("dozer;.*nanosleep", s)) >= 190_000
    outputs = [tmp_path / f"x.{kind}" for kind in ("html", "pb", "ndjson", "pprof", "xplane.pb")]
    run(beeread, "-i", path, *(word for output in outputs for word in ("-o", output)))
    assert all(output.stat().st_size for output in outputs)
    assert json.loads(outputs[2].read_text().splitlines()[0])["source"] == "perf.data"


def test_switches_that_were_only_sampled_make_no_timeline(beeread, perf):
    path = perf.record("some", "-B -N -a -g -F 99 -e cpu-clock -e sched:sched_switch", "sleep", 0.1)
    done = run(beeread, "-i", path, "--view", "off-cpu", status=1)
    assert "as in -e cpu-clock/freq=99/" in done.stderr


@pytest.mark.parametrize("option, cause", [("-z", "compressed records"), ("--threads", "a folder")])
def test_a_refusal_has_a_remedy_that_works(beeread, perf, program, tmp_path, option, cause):
    path = perf.record(tmp_path / "data", f"{CLOCK} -g {option}", program, 0.2)
    assert re.search(f"{cause}.*run 'perf script' on", refusal(beeread, "-i", path))
    text = write(tmp_path / "x", perf("script", "--no-inline", "-i", path))
    assert stats(beeread, "-i", text)["total"] == perf.report(path, "sym").total() > 0


def test_counts_and_reports_are_refused_by_name(beeread, perf, recordings, tmp_path):
    perf("stat", "record", "-e", "task-clock", "-o", "counts", "true")
    assert "counts from perf stat" in refusal(beeread, "-i", perf.folder / "counts")
    report = write(tmp_path / "x", perf("report", "--stdio", "-i", recordings["flat"]))
    assert "is the output of perf report" in refusal(beeread, "-i", report)
