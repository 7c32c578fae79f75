# SPDX-License-Identifier: GPL-2.0-or-later
"""Replay within the memory budget. A made-up /proc/meminfo says how little is available."""

import gzip
import json
import re
import subprocess

import pytest

from harness.captures import MS, Capture, NameFlag
from lib import symbols
from lib.host import CHECKOUT
from lib.symbols import output_of

MB = 10**6
DWARF_NOTE = "inlined functions and lines are missing in {}: the debug information did not fit"
CHAIN = "t;outer;middle;inner 1\n"


@pytest.fixture
def replay(beeread, tmp_path):
    """The result also has the peak of the largest process, less that of an idle beeread."""

    def peak_of(*command, **options):
        timed = ["time", "-o", tmp_path / "peak", "-f", "%M", *command]
        done = subprocess.run(timed, cwd=tmp_path, capture_output=True, timeout=120, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        done.peak = int((tmp_path / "peak").read_text().split()[-1]) * 1024
        return done

    def run(available_mb, *arguments, before="true", **options):
        (tmp_path / "meminfo").write_text(f"MemAvailable: {available_mb * MB // 1024} kB\n")
        script = f'mount --bind meminfo /proc/meminfo && {before} && exec "$@"'
        done = peak_of("unshare", "-rm", "sh", "-c", script, "sh", beeread, *arguments, **options)
        done.peak -= peak_of(beeread, "--version").peak
        return done

    return run


def capture_of(program, addresses, path, *names, **fields):
    capture = Capture()
    build_id = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", program))[1]
    file = capture.file(str(program), build_id=bytes.fromhex(build_id))
    thread = capture.thread(100, "t")
    for number, address in enumerate(addresses):
        frame = capture.frame(file, address, *names, **fields)
        capture.sample(number * MS, thread, capture.stack(frame))
    capture.save(path)


def build(folder, *more):
    program = folder / "hive"
    output_of("gcc", "-O2", "-g", CHECKOUT / "tests/programs/inlined.c", *more, "-o", program)
    return program, int(re.search(r"(\w+) T place\n", output_of("nm", program))[1], 16)


FOLDED = ["-i", "x.bee", "-o", "-", "--format", "folded"]


@pytest.mark.parametrize("name", ["libc", "libstdc++"])
def test_lines_are_all_there_or_said_to_be_missing(replay, tmp_path, name):
    binary = symbols.LARGE_BINARIES[name]
    capture_of(binary, symbols.random_addresses(binary, 300), tmp_path / "x.bee")
    whole, outcomes = replay(4000, *FOLDED, "--lines"), set()
    assert "missing" not in whole.stderr
    for available_mb in (8, 16, 22, 28, 34, 42, 100):
        done = replay(available_mb, *FOLDED, "--lines")
        is_noted = DWARF_NOTE.format(binary.name) in done.stderr
        assert done.returncode == 0 and "damaged" not in done.stderr, done.stderr
        assert is_noted == (done.stdout != whole.stdout)
        assert "names are missing" not in done.stderr
        assert done.peak < available_mb * MB * 3 / 4
        outcomes.add(is_noted)
    assert outcomes == {True, False}


def test_a_stored_note_shows_in_the_outputs_until_its_remedy_is_followed(replay, tmp_path):
    program, place = build(tmp_path)
    capture_of(program, [place], tmp_path / "x.bee", "outer", flags=NameFlag.DWARF_TOO_LARGE)
    kinds = "txt csv stats.json xml svg html pb ndjson pprof xplane.pb"
    outputs = [f"o.{kind}" for kind in kinds.split()]
    done = replay(4000, "-i", "x.bee", *(f"--output={name}" for name in outputs))
    assert DWARF_NOTE.format("hive") in done.stderr and "--symfs /" in done.stderr
    assert "nothing was lost" not in done.stderr
    for name in outputs:
        content = (tmp_path / name).read_bytes()
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        assert DWARF_NOTE.format("hive").encode() in content, name
    assert json.loads((tmp_path / "o.ndjson").read_text().splitlines()[-1])["type"] == "note"
    done = replay(4000, *FOLDED, "--symfs", "/")
    assert done.stdout == CHAIN and "missing" not in done.stderr


def test_symbols_that_do_not_fit_are_given_up(replay, tmp_path):
    many = tmp_path / "many.s"
    lines = "".join(f"f{number}: ret\n" for number in range(300_000))
    many.write_text(f'{lines}.section .note.GNU-stack,"",@progbits\n')
    program, place = build(tmp_path, many, "-g0")
    capture_of(program, [place], tmp_path / "x.bee")
    done = replay(6, *FOLDED)
    assert done.stdout.startswith("t;hive+0x") and done.peak < 6 * MB
    assert "names are missing in hive: the symbols did not fit" in done.stderr
    assert replay(100, *FOLDED).stdout == "t;outer 1\n"


def test_a_limit_on_address_space_costs_only_the_inlines(replay, tmp_path):
    program, place = build(tmp_path)
    (tmp_path / "zeros").write_bytes(bytes(80 * MB))
    output_of("objcopy", "--add-section=.debug_addr=zeros", program, cwd=tmp_path)
    capture_of(program, [place], tmp_path / "x.bee")
    done = replay(4000, *FOLDED, before="ulimit -v 60000")
    assert done.stdout == "t;outer 1\n" and DWARF_NOTE.format("hive") in done.stderr


def assert_stopped(done, available_mb):
    assert done.returncode == 1
    assert re.search(r"out of memory: .* of the \S+ MB available on this machine", done.stderr)
    assert done.peak < available_mb * MB


@pytest.fixture
def long_capture(tools, tmp_path):
    output_of(tools / "record_made_up", tmp_path / "x.bee", *"8 20 10000 4 64 10 5".split())
    return tmp_path / "x.bee"


def test_a_profile_that_does_not_fit_is_an_error(replay, tmp_path):
    lines = (f"main;f{number};g{number};h{number} 1\n" for number in range(100_000))
    (tmp_path / "big.folded").write_text("".join(lines))
    assert_stopped(replay(16, "-i", "big.folded", "-o", "o.svg"), 16)
    assert replay(400, "-i", "big.folded", "-o", "o.svg").returncode == 0


def test_an_exporter_that_stops_leaves_no_file(replay, long_capture, tmp_path):
    (tmp_path / "out").mkdir()
    assert_stopped(replay(16, "-i", long_capture, "-o", "out/o.xplane.pb", "-o", "out/o.html"), 16)
    assert not list((tmp_path / "out").iterdir())


def test_xplane_is_streamed(replay, long_capture, tmp_path):
    done = replay(16, "-i", long_capture, "-o", "o.xplane.pb")
    assert done.returncode == 0 and done.peak < (tmp_path / "o.xplane.pb").stat().st_size / 10


def test_xplane_for_a_pipe_says_why_it_has_no_spool(beeread, long_capture, tmp_path):
    command = [beeread, "-i", long_capture, "-d", "1s", "--format", "xplane"]
    done = subprocess.run(command, capture_output=True, env={"TMPDIR": tmp_path / "absent"})
    assert (done.returncode, done.stdout) == (1, b"") and b"absent/beeprof-spool" in done.stderr


def test_a_piped_capture_counts_and_a_plain_one_does_not(replay, long_capture):
    available_mb = long_capture.stat().st_size // MB
    assert replay(available_mb, "-i", long_capture, "-I").returncode == 0
    piped = replay(available_mb, "-i", "-", "-I", input=long_capture.read_bytes())
    assert_stopped(piped, available_mb)


def test_dwarf_far_larger_than_the_memory_is_read_a_unit_at_a_time(replay, tmp_path):
    program, places = symbols.build_with_many_units(tmp_path, 60)
    assert program.stat().st_size > 60 * MB
    code = re.search(r"LOAD +(\w+) (\w+) .* R E", output_of("readelf", "-lW", program))
    offsets = [place + 1 + int(code[1], 16) - int(code[2], 16) for place in places]
    capture_of(program, offsets, tmp_path / "x.bee")
    done = replay(30, *FOLDED)
    assert done.stdout == "t;outer;inner 60\n"
    assert done.peak < 25 * MB
