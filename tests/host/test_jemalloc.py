# SPDX-License-Identifier: GPL-2.0-or-later
"""Heap dumps from the real jemalloc, against jeprof."""

import math
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from host.profiles import folded, functions, refusal, stats, write

OWN = {"main", "small_objects", "odd_objects", "big_objects", "short_lived", "recursive"}
SYMBOLIZED = """\
--- symbol
binary=/opt/app
0x0000000000001000 je_prof_backtrace
0x0000000000001fff _rjem_malloc
0x0000000000002fff Cursor::operator----grow(int, char)
0x0000000000003fff _ZN3app4mainEv
---
--- heap
heap_v2/524288
  t*: 2: 1048576 [0: 0]
@ 0x1000 0x2000 0x3000 0x4000 0x5000
  t*: 2: 1048576 [0: 0]
  t3: 2: 1048576 [0: 0]
"""


@pytest.fixture(scope="module")
def dumps(compile_for_host, tmp_path_factory):
    program = compile_for_host("jemalloc_dumps", "-fno-optimize-sibling-calls", "-ljemalloc")
    folder = tmp_path_factory.mktemp("heap")
    first, second = folder / "first", folder / "second"
    settings = {"MALLOC_CONF": "prof:true,prof_accum:true,lg_prof_sample:17"}
    subprocess.run([program, first, second], env=settings, check=True)
    return SimpleNamespace(program=program, first=first, second=second)


def jeprof(*arguments):
    """The self and total weight of each of the program's own functions."""
    command = ["jeprof", "--text", "--show_bytes", *arguments]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = re.findall(r"^ *(-?\d+) +\S+% +\S+% +(-?\d+) +\S+% +(\w+)", text, re.M)
    return {name: (int(a), int(b)) for a, b, name in rows if name in OWN and (int(a) or int(b))}


def assert_close(report, expected, keys=("self", "total")):
    rows = functions(report)
    assert len(expected) >= 4
    assert {name for name in OWN & set(rows) if abs(rows[name][keys[1]]) >= 1} == set(expected)
    for name, pair in expected.items():
        # jeprof prints whole numbers.
        assert [rows[name][key] for key in keys] == pytest.approx(pair, rel=0.001, abs=1), name


@pytest.mark.parametrize(
    "metric",
    [
        "inuse_space",
        "alloc_objects",
        pytest.param("inuse_objects", marks=pytest.mark.slow),
        pytest.param("alloc_space", marks=pytest.mark.slow),
    ],
)
def test_totals_match_jeprof(beeread, dumps, metric):
    expected = jeprof(f"--{metric}", dumps.program, dumps.second)
    assert_close(stats(beeread, "-i", dumps.second, "--metric", metric), expected)


def test_changes_match_jeprof(beeread, dumps):
    report = stats(beeread, "-i", dumps.second, "--base", dumps.first)
    expected = jeprof(f"--base={dumps.first}", dumps.program, dumps.second)
    assert_close(report, expected, ("self_change", "total_change"))
    assert functions(report)["big_objects"]["status"] == "gone"


def test_the_symbolized_form_needs_no_files_and_matches_jeprof(beeread, dumps, tmp_path):
    dump = dumps.second.read_text()
    start = int(re.search(rf"^(\w+)-.* {dumps.program}$", dump, re.M)[1], 16)
    listing = subprocess.run(["nm", "-S", dumps.program], capture_output=True, text=True).stdout
    spans = re.findall(r"^(\w+) (\w+) [tT] (\w+)$", listing, re.M)
    table = ""
    for stack in re.findall(r"^@ (.*)$", dump, re.M):
        names = {}
        for depth, word in enumerate(stack.split()):
            address = int(word, 16) - (depth > 0)
            own = [n for at, size, n in spans if 0 <= address - start - int(at, 16) < int(size, 16)]
            is_inner = all(name == "malloc" for name in names.values())
            names[address] = own[0] if own else "malloc" if is_inner else "libc"
        table += "".join(f"0x{address:016x} {name}\n" for address, name in names.items())
    records = dump.split("MAPPED_LIBRARIES")[0]
    path = write(tmp_path / "x", f"--- symbol\nbinary=app\n{table}---\n--- heap\n{records}")
    assert_close(stats(beeread, "-i", path), jeprof(path))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_symbols_are_split_demangled_and_rid_of_the_allocator(beeread, tmp_path, ending):
    path = write(tmp_path / "x", "\ufeff" + SYMBOLIZED.replace("\n", ending))
    stack, weight = folded(beeread, "-i", path).rsplit(" ", 1)
    assert stack == "0x4fff;app::main;Cursor::operator--;grow(int, char)"
    assert float(weight) == pytest.approx(1048576 / (1 - math.exp(-1)), abs=1)


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("0x3000", "0x30zz", ":11: 'zz"),
        ("  t3: 2: 1048576 [0: 0]", "  t3: 2: 10", ":13: counts"),
        ("0x0000000000001000", "1000", ":3: a symbol"),
        ("--- heap\nheap_v2", "--- profile\nheap_v2", "only heap dumps"),
        ("/524288", "/big", ":9: the header"),
        ("  t3: 2: 1048576 [0: 0]", "@ 0x1", "cut short"),
        pytest.param("0x5000", "0x5000 " * 10000, "10,000 frames", id="too deep"),
    ],
)
def test_a_broken_dump_is_refused(beeread, tmp_path, old, new, words):
    assert words in refusal(beeread, "-i", write(tmp_path / "x", SYMBOLIZED.replace(old, new)))


def test_a_dump_cut_between_stacks_is_refused(beeread, dumps, tmp_path):
    cut = dumps.second.read_text().rsplit("@ 0x", 1)[0]
    assert "cut short" in refusal(beeread, "-i", write(tmp_path / "x", cut))


def test_a_missing_program_costs_only_its_names_until_symfs_has_it(beeread, dumps, tmp_path):
    moved = dumps.second.read_text().replace(str(dumps.program), "/absent/app")
    report = stats(beeread, "-i", write(tmp_path / "x", moved))
    assert report["total"] == stats(beeread, "-i", dumps.second)["total"]
    assert report["tables"]["unnamed"]["rows"][0]["path"] == "/absent/app"
    assert "odd_objects" not in functions(report)
    (tmp_path / "absent").mkdir()
    shutil.copy(dumps.program, tmp_path / "absent/app")
    assert "odd_objects" in functions(stats(beeread, "-i", tmp_path / "x", "--symfs", tmp_path))
