# SPDX-License-Identifier: GPL-2.0-or-later
"""The reader, built with what other systems ship, must give what the usual build gives."""

import os
import re
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from harness.awkward import CALLERS_OF_LEAF, callers_of_leaf
from harness.captures import MS, Capture
from lib import userlands
from lib.arch import X86_64
from lib.host import CHECKOUT, JOBS, run

Reader = namedtuple("Reader", "folder command")

CAPTURES = sorted((CHECKOUT / "tests/fixtures/captures").glob("*.bee"))
HOST_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
# What a musl system would have beside its C library's own headers
LIBRARY_HEADERS = (
    *("linux", "asm-generic", "x86_64-linux-gnu/asm"),
    *("elfutils", "libelf.h", "gelf.h", "dwarf.h", "libiberty", "zlib.h", "zconf.h", "lzma.h"),
)
# No gcc 4.8 can be had, so the oldest one is made to refuse what came after it.
NEWER_THAN_GCC_4_8 = (
    *("_Atomic", "_Generic", "_Thread_local", "__auto_type"),
    *(f"__builtin_{operation}_overflow" for operation in ("add", "sub", "mul")),
)
RUST_SYMBOL = "_ZN4core3fmt5write17h0123456789abcdefE"


def make(folder, *targets, **variables):
    settings = {"BUILD": folder, "CFLAGS": "-O0 -Werror", **variables}
    assignments = (f"{name}={value}" for name, value in settings.items())
    run("make", JOBS, *assignments, folder / "beeread", *targets, cwd=CHECKOUT)
    return Reader(folder, [folder / "beeread"])


def old_variables():
    """It runs with glibc 2.17's own loader. Its libiberty is gcc's, which comes without headers."""
    prefix = userlands.old_prefix()
    libc = prefix / "x86_64-conda-linux-gnu/sysroot/lib64"
    loading = f"--dynamic-linker={libc}/ld-2.17.so,--disable-new-dtags,-rpath={libc}:{prefix}/lib"
    refused = " ".join(f"-D{word}=@" for word in NEWER_THAN_GCC_4_8)
    headers = f"-isystem {prefix}/include -idirafter /usr/include/libiberty"
    return {
        "CC": prefix / "bin/x86_64-conda-linux-gnu-gcc",
        "CPPFLAGS": f"{headers} {refused} -DPTRACE_O_EXITKILL=0x100000",  # for step_stacks
        "LDFLAGS": f"-L{prefix}/lib -Wl,{loading}",
        "LDLIBS": "-ldl",  # or libdw would get the host's
    }


@pytest.fixture(scope="module")
def glibc_2_17(tmp_path_factory):
    folder = tmp_path_factory.mktemp("glibc-2.17")
    return make(folder, "scope", folder / "tools/step_stacks", **old_variables())


@pytest.fixture(scope="module")
def debian_13_static(tmp_path_factory):
    folder, compiler = tmp_path_factory.mktemp("13"), userlands.debian_compiler("trixie", X86_64)
    reader = make(folder, folder / "tools/step_stacks", CC=compiler, STATIC=1)
    assert (folder / "gen/eu_search.o").exists()
    return reader


@pytest.fixture(scope="module")
def musl(tmp_path_factory):
    """Debian builds no library for musl, so those for glibc stand in."""
    folder, others = tmp_path_factory.mktemp("musl"), tmp_path_factory.mktemp("others")
    for name in LIBRARY_HEADERS:
        (others / Path(name).name).symlink_to(f"/usr/include/{name}")
    for name in ("dw", "elf", "iberty", "lzma", "z"):
        (others / f"lib{name}.a").symlink_to(HOST_LIBRARIES / f"lib{name}.a")
    run("musl-gcc", "-c", CHECKOUT / "tests/programs/glibc_only.c", cwd=others)
    paths = {"CPPFLAGS": f"-idirafter {others}", "LDFLAGS": f"-L{others} {others}/glibc_only.o"}
    return make(folder, folder / "tools/step_stacks", CC="musl-gcc", STATIC=1, **paths)


@pytest.fixture(scope="module")
def armv6(tmp_path_factory):
    """It runs on the first Raspberry Pi's CPU, emulated."""
    folder = tmp_path_factory.mktemp("armv6")
    compiler = userlands.debian_compiler("bookworm", userlands.ARMEL) + " -march=armv6"
    make(folder, "scope", CC=compiler, STATIC=1)
    return Reader(folder, ["qemu-arm", "-cpu", "arm1176", folder / "beeread"])


@pytest.fixture(params=["glibc_2_17", "debian_13_static", "musl", "armv6"])
def reader(request):
    return request.getfixturevalue(request.param)


def replay(command, capture, *options, form="folded", **arguments):
    words = [*command, "-i", capture, "-o", "-", "--format", form, *options]
    return subprocess.run(words, check=True, capture_output=True, **arguments)


def capture_in_inlined_calls(folder, *flags):
    """One sample at "place", with no names stored."""
    program = folder / "hive"
    run("gcc", "-O2", "-g", *flags, CHECKOUT / "tests/programs/inlined.c", "-o", program)
    place = int(re.search(r"(\w+) T place\n", run("nm", program))[1], 16)
    capture, stat = Capture(), program.stat()
    file = capture.file(str(program), size=stat.st_size, mtime=stat.st_mtime_ns)
    stack = capture.stack(capture.frame(file, place + 1))
    capture.sample(MS, capture.thread(100, "t"), stack)
    return capture.save(folder / "hive.bee")


def functions_in(folded):
    return re.findall(r";([a-z]+)", folded.decode())


@pytest.mark.parametrize("form", ["folded", "svg", "ndjson"])
def test_the_fixtures_replay_to_the_same_bytes(reader, beeread, form):
    for capture in CAPTURES:
        expected = replay([beeread], capture, form=form).stdout
        assert b"main" in expected
        assert replay(reader.command, capture, form=form).stdout == expected


def test_a_capture_is_read_from_a_pipe(reader, beeread):
    piped = replay(reader.command, "-", input=CAPTURES[0].read_bytes())
    assert piped.stdout == replay([beeread], CAPTURES[0]).stdout


@pytest.mark.parametrize("flag", ["-gdwarf-4", "-gdwarf-5", "-gz", "-gsplit-dwarf"])
def test_a_real_program_is_named(reader, tmp_path, flag):
    done = replay(reader.command, capture_in_inlined_calls(tmp_path, flag))
    assert functions_in(done.stdout) == ["outer", "middle", "inner"]


@pytest.mark.parametrize("name", ["glibc_2_17", "debian_13_static", "musl"])
def test_a_real_program_is_unwound(request, name, compile_for_host, tmp_path):
    step_stacks = request.getfixturevalue(name).folder / "tools/step_stacks"
    run(step_stacks, tmp_path / "out", compile_for_host("awkward_frames", "-static"))
    lines = (tmp_path / "out").read_text().splitlines()
    stacks = [line.rpartition(" ")[0].split(";")[1:] for line in lines]
    assert callers_of_leaf(stacks) == CALLERS_OF_LEAF
    assert {stack[0] for stack in stacks if "leaf" in stack and "main" in stack} == {"_start"}


def test_nothing_needs_64_bit_atomics(armv6):
    """gcc would quietly take some from libgcc, which MIPS cannot do."""
    needed = run("nm", "--undefined-only", *armv6.folder.glob("**/user/**/*.o"))
    assert "bee_alloc" in needed
    assert re.findall(r"__(?:atomic|sync)_\w+_8\b", needed) == []


def test_an_old_libiberty_costs_only_rusts_names_and_says_so(glibc_2_17, tmp_path):
    def named(*symbols):
        capture = Capture()
        file = capture.file("/hive")
        frames = [capture.frame(file, 16 * i, symbol) for i, symbol in enumerate(symbols, 1)]
        capture.sample(MS, capture.thread(100, "t"), capture.stack(*frames))
        done = replay(glibc_2_17.command, capture.save(tmp_path / "x.bee"), text=True)
        return done.stdout, done.stderr.count("Rust's names stay partly mangled")

    assert named("_ZN4hive4buzzEv") == ("t;hive::buzz 1\n", 0)
    assert named(RUST_SYMBOL) == ("t;core::fmt::write::h0123456789abcdef 1\n", 1)
    too_deep = "_Z1f" + "P" * 60000 + "i"
    assert named(too_deep)[0].startswith("t;_Z1fPPP")


def test_a_libdw_without_split_dwarf_costs_only_that_and_says_so(glibc_2_17, tmp_path):
    """The oldest libdw that can be had is newer, so its mark of 0.171 is hidden."""
    folder, variables = tmp_path / "build", old_variables()
    run("cp", "--archive", glibc_2_17.folder, folder)
    for listing in folder.glob("user/**/*.d"):
        listing.write_text(listing.read_text().replace(str(glibc_2_17.folder), str(folder)))
    os.unlink(folder / "linked-dynamic")
    variables["CPPFLAGS"] += " -Ddwarf_cu_info=absent -Ddwarf_get_units=absent_too"
    command = make(folder, **variables).command
    note = b"need a beeread built with elfutils 0.171"

    done = replay(command, capture_in_inlined_calls(tmp_path, "-gdwarf-4"))
    assert (functions_in(done.stdout), note in done.stderr) == (["outer", "middle", "inner"], False)
    split = capture_in_inlined_calls(tmp_path, "-gdwarf-4", "-gsplit-dwarf")
    done = replay(command, split)
    assert (functions_in(done.stdout), note in done.stderr) == (["outer"], True)
    assert note in replay(command, split, form="svg").stdout


def test_a_static_reader_knows_only_local_users_and_says_so(debian_13_static):
    command = [*debian_13_static.command, "-u", "no-such-user", "--", "true"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "knows only those in /etc/passwd" in done.stderr


def test_arm64s_mark_of_a_signed_return_address_changes_no_rule(tools, tmp_path):
    """Before it knew the mark, libdw read it on arm64 as it still does on x86-64."""
    source = 'int main(void) { __asm__(".cfi_escape 0x2d; nop; nop"); return 0; }'
    (tmp_path / "marked.c").write_text(source)
    run("gcc", "-O2", "-static", "marked.c", "-o", "marked", cwd=tmp_path)
    run(tools / "step_stacks", tmp_path / "out", tmp_path / "marked")
    in_main = re.findall(
        r"^\d+;(.*);main \d+$|^\d+;main \d+$", (tmp_path / "out").read_text(), re.M
    )
    assert {callers.partition(";")[0] for callers in in_main} == {"_start"}
