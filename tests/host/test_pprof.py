# SPDX-License-Identifier: GPL-2.0-or-later
"""pprof files, both ways, against Go's own runtime and `go tool pprof`."""

import gzip
import random
import re
import subprocess

import pytest

from harness.captures import Capture, FileKind
from harness.programs import SOURCES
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


def pprof(path, *options):
    command = ["go", "tool", "pprof", "-symbolize=none", *options, path]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def top(path, *options):
    """Each function's self and total weight."""
    text = pprof(path, "-top", "-nodefraction=0", "-nodecount=0", *options)
    rows = re.findall(r"^ *(-?\d+)\w* +\S+% +\S+% +(-?\d+)\w* +\S+% +(.+)$", text, re.M)
    return {re.sub(r" \((partial-)?inline\)$", "", n): (int(a), int(b)) for a, b, n in rows}


def weights(report):
    return {name: (row["self"], row["total"]) for name, row in functions(report).items()}


def export(beeread, tmp_path, *arguments):
    run(beeread, *arguments, "-o", tmp_path / "x.pb.gz")
    return tmp_path / "x.pb.gz"


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    subprocess.run(["go", "run", SOURCES / "go_profiles.go"], cwd=folder, check=True)
    return folder


def test_pprof_reports_our_totals_and_threads(beeread, tmp_path):
    capture = server_capture(tmp_path / "x.bee")
    path = export(beeread, tmp_path, "-i", capture)
    assert top(path) == weights(stats(beeread, "-i", capture))
    assert top(path, "-sample_index=cpu", "-unit=ms")["parse"] == (400, 400)
    assert top(path, "-tagfocus=thread=logger") == {"format": (25, 25), "main": (0, 25)}
    assert folded(beeread, "-i", path) == folded(beeread, "-i", capture)


def test_pprof_sees_mappings_build_ids_inlines_and_lines(beeread, tmp_path):
    capture = Capture()
    program = capture.file("/opt/app", build_id=b"\xbe\xe0\x01")
    frame = capture.frame(program, 0x1234, "outer", "inner", source="app.c", line=42)
    driver = capture.frame(capture.file("nvme", FileKind.MODULE), 0x10, "nvme_irq")
    capture.sample(0, capture.thread(7, "t"), capture.stack(frame, driver))
    path = export(beeread, tmp_path, "-i", capture.save(tmp_path / "x.bee"))
    raw = pprof(path, "-raw")
    assert re.search(r"0x1234 M=1 inner app.c:42.*\n +outer app.c:42", raw)
    assert re.search(r"^1: \S+ /opt/app bee001 ", raw, re.M) and "nvme.ko" in raw
    assert "tid:[7]" in raw
    assert folded(beeread, "-i", path) == "t;outer;inner;nvme_irq_[k] 1\n"


def test_awkward_names_reach_pprof(beeread, tmp_path):
    path = export(beeread, tmp_path, "-i", awkward_capture(tmp_path / "x.bee"))
    assert set(top(path)) == set(AWKWARD_NAMES.values())


def test_a_comparison_is_a_pprof_difference(beeread, tmp_path):
    path = export(beeread, tmp_path, *before_and_after(tmp_path))
    changes = top(path)
    assert (changes["parse"], changes["old"]) == ((60, 60), (0, -20))
    assert folded(beeread, "-i", path) == folded(beeread, *before_and_after(tmp_path))


def test_other_outputs_do_not_change_the_file(beeread, tmp_path):
    capture = server_capture(tmp_path / "x.bee")
    alone = export(beeread, tmp_path, "-i", capture).read_bytes()
    assert export(beeread, tmp_path, "-i", capture, "-o", tmp_path / "x.html").read_bytes() == alone


@pytest.mark.parametrize(
    "name, metric, unit",
    [
        ("cpu", "samples", "minimum"),
        ("cpu", "cpu", "ns"),
        ("heap", "inuse_space", "B"),
        ("heap", "alloc_space", "B"),
        ("heap", "alloc_objects", "minimum"),
    ],
)
def test_go_profiles_give_pprofs_totals(beeread, go_profiles, name, metric, unit):
    path = go_profiles / f"{name}.prof"
    expected = top(path, f"-sample_index={metric}", f"-unit={unit}")
    assert expected["main.fibonacci" if name == "cpu" else "main.block"][0] > 0
    assert weights(stats(beeread, "-i", path, "--metric", metric)) == expected


def test_defaults_and_wrong_metrics(beeread, go_profiles):
    cpu, heap = go_profiles / "cpu.prof", go_profiles / "heap.prof"
    report = stats(beeread, "-i", cpu)
    assert report["view"] == "cpu" and report["facts"]["cpu"]["value"] == report["total"] * 10**7
    assert stats(beeread, "-i", heap)["view"] == "heap"
    assert "alloc_space" in refusal(beeread, "-i", heap, "--metric", "bytes")
    assert "does not weigh" in refusal(beeread, "-i", cpu, "-i", heap)
    assert "does not weigh" in refusal(beeread, "-i", cpu, "--base", heap)


def test_a_damaged_file_is_read_or_refused_in_one_line(beeread, go_profiles, tmp_path):
    whole = gzip.decompress((go_profiles / "heap.prof").read_bytes())
    assert stats(beeread, "-i", write(tmp_path / "x", whole))["total"] > 0
    chance = random.Random(1)
    for _ in range(60):
        damaged = bytearray(whole[: chance.choice([None, chance.randrange(1, len(whole))])])
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        command = [beeread, "-i", write(tmp_path / "x", damaged)]
        done = subprocess.run(command, capture_output=True, timeout=60)
        is_refused = (done.returncode, done.stderr.count(b"\n")) == (1, 1)
        assert done.returncode == 0 or is_refused, done


def message(*fields):
    """Pairs of a field's number, and a number or bytes."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return b"".join(
        varint(field << 3) + varint(value)
        if isinstance(value, int)
        else varint(field << 3 | 2) + varint(len(value)) + value
        for field, value in fields
    )


def test_damage_is_found_before_any_address_is_named(beeread, tmp_path):
    content = message(
        (1, message((1, 1), (2, 2))),
        (2, message((1, 9), (2, 5))),
        (2, message((1, 404), (2, 5))),
        (3, message((1, 1), (2, 0x50000), (3, 0x90000), (5, 3))),
        (4, message((1, 9), (2, 1), (3, 0x51000))),
        *((6, string) for string in (b"", b"samples", b"count", b"/absent/app")),
    )
    said = refusal(beeread, "-i", write(tmp_path / "x", content))
    assert "is a damaged pprof file" in said and "/absent/app" not in said


def test_bare_addresses_are_named_only_from_the_right_build(beeread, compile_for_host, tmp_path):
    program = compile_for_host("three_to_one", "-Wl,--build-id=0xbee0bee0")
    symbols = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout
    offset = int(re.search(r"^(\w+) T main$", symbols, re.M)[1], 16)
    for build_id, name in (b"bee0bee0", "main"), (b"0badc0de", f"three_to_one+{offset:#x}"):
        strings = [b"", b"samples", b"count", bytes(program), build_id]
        content = message(
            (1, message((1, 1), (2, 2))),
            (2, message((1, 9), (2, 5))),
            (3, message((1, 1), (2, 0x50000), (3, 0x90000), (5, 3), (6, 4))),
            (4, message((1, 9), (2, 1), (3, 0x50000 + offset))),
            *((6, string) for string in strings),
        )
        assert folded(beeread, "-i", write(tmp_path / "x", content)) == f"{name} 5\n"


def test_the_longest_duration_divides_nothing_by_zero(beeread, tmp_path):
    types, sample = (1, message((1, 1), (2, 1))), (2, message((2, 5)))
    content = message(types, sample, (6, b""), (6, b"hits"), (10, 2**64 - 1))
    assert folded(beeread, "-i", write(tmp_path / "x", content)) == "[no stack] 5\n"


def test_idle_time_keeps_its_cpu(beeread, tmp_path):
    by_cpu = "-i", server_capture(tmp_path / "x.bee"), "--group-by-cpu"
    assert "CPU 0;[idle] 10\n" in folded(beeread, "-i", export(beeread, tmp_path, *by_cpu))
