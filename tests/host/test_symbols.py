# SPDX-License-Identifier: GPL-2.0-or-later
"""Names, inlined functions and lines, for each way of building and splitting a program."""

import functools
import http.server
import lzma
import os
import random
import re
import shutil
import subprocess
import tempfile
import threading

import pytest

from harness.captures import MS, Capture, FileKind, NameFlag
from lib import symbols
from lib.host import BUILD, CHECKOUT
from lib.symbols import names_of, output_of

SOURCE = CHECKOUT / "tests/programs/inlined.c"
LINES = {
    found[1]: number
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (found := re.search(r"/\* in (\w+) \*/", line))
}
CHAIN = [(name, "inlined.c", LINES[name]) for name in ("outer", "middle", "inner")]


def build(folder, *flags, compiler="gcc", name="hive"):
    folder.mkdir(parents=True, exist_ok=True)
    output_of(compiler, "-O2", "-g", SOURCE, "-o", name, *flags, cwd=folder)
    return folder / name


def address_of(program, symbol):
    return int(re.search(rf"(\w+) [tT] {re.escape(symbol)}\n", output_of("nm", program))[1], 16)


def build_id_of(program):
    return re.search(r"Build ID: (\w+)", output_of("readelf", "-n", program))[1]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static"])
def test_each_linker_with_two_code_segments(tools, tmp_path, linker, kind):
    program = build(tmp_path, f"-fuse-ld={linker}", kind, "-Wl,--section-start=.far=0x3000000")
    place, far = address_of(program, "place"), address_of(program, "far_away")
    assert far == 0x3000000
    names = names_of(tools, program, [place, far])
    assert names[place] == CHAIN
    assert names[far][0][0] == "far_away"


DWARF = {
    "version-4": ["-gdwarf-4"],
    "compressed": ["-gz=zlib"],
    "compressed-by-name": ["-gz=zlib-gnu"],
    "split": ["-gsplit-dwarf"],
    "split-version-4": ["-gsplit-dwarf", "-gdwarf-4"],
    "lto": ["-flto"],
    "i386": ["-m32"],
}


@pytest.mark.parametrize("form", DWARF)
def test_each_form_of_dwarf(tools, tmp_path, form):
    program = build(tmp_path, *DWARF[form])
    place = address_of(program, "place")
    assert names_of(tools, program, [place]) == {place: CHAIN}


def test_a_pipe_in_place_of_split_dwarf_is_not_opened(tools, tmp_path):
    program = build(tmp_path, "-gsplit-dwarf")
    [dwo] = tmp_path.glob("*.dwo")
    dwo.unlink()
    os.mkfifo(dwo)
    place = address_of(program, "place")
    output = output_of(tools / "symbolize", program, input=f"{place:x}", timeout=60)
    assert [name for name, _, _ in symbols.parse_ours(output)[place]] == ["outer"]


# GNU's packer knows only DWARF 4.
PACKAGES = {
    "gcc-4": ("g++", "dwp", ["-gdwarf-4"]),
    "gcc-4-i386": ("gcc", "dwp", ["-gdwarf-4", "-m32"]),
    "clang-4": ("clang++", "llvm-dwp", ["-gdwarf-4"]),
    "clang-5": ("clang++", "llvm-dwp", ["-gdwarf-5", "-ffunction-sections"]),
    "gcc-5-unpacked": ("g++", None, ["-gdwarf-5"]),
}
SORTS = """
#include <algorithm>
void sort_ints(int *at, int n) { std::sort(at, at + n); }
void sort_reals(double *at, int n) { std::sort(at, at + n); }
"""


@pytest.mark.parametrize("kind", PACKAGES)
def test_split_dwarf_tells_all_that_plain_dwarf_does(tools, tmp_path, kind):
    compiler, packer, flags = PACKAGES[kind]
    sources = [SOURCE, CHECKOUT / "tests/programs/three_to_one.c"]
    if "++" in compiler:
        sources[1] = tmp_path / "sorts.cc"
        sources[1].write_text(SORTS)
    for name, split in ("plain", []), ("hive", ["-gsplit-dwarf"]):
        for source in sources:
            renames = [] if source == SOURCE else ["-Dmain=other_main"]
            output_of(compiler, "-O2", "-c", *flags, *split, *renames, source, cwd=tmp_path)
        objects = [f"{source.stem}.o" for source in sources]
        output_of(compiler, *flags, *objects, "-o", name, cwd=tmp_path)
    if packer:
        output_of(packer, "-e", "hive", "-o", "hive.dwp", cwd=tmp_path)
        for dwo in tmp_path.glob("*.dwo"):
            dwo.unlink()
    addresses = symbols.section_of(tmp_path / "hive", ".text")
    plain = names_of(tools, tmp_path / "plain", addresses)
    assert sum(len(chain) > 1 for chain in plain.values()) > 100
    assert names_of(tools, tmp_path / "hive", addresses) == plain


def test_a_package_may_be_compressed_and_its_program_stripped(tools, tmp_path):
    program = build(tmp_path, "-gsplit-dwarf", "-gdwarf-4")
    place, [dwo] = address_of(program, "place"), tmp_path.glob("*.dwo")
    output_of("dwp", dwo, "-o", "plain.dwp", cwd=tmp_path)
    dwo.unlink()
    output_of("objcopy", "--compress-debug-sections", "plain.dwp", "hive.dwp", cwd=tmp_path)
    output_of("objcopy", "--only-keep-debug", "hive", "hive.debug", cwd=tmp_path)
    output_of("objcopy", "--strip-all", "--add-gnu-debuglink=hive.debug", "hive", cwd=tmp_path)
    assert names_of(tools, program, [place]) == {place: CHAIN}


def test_a_damaged_package_costs_no_name(tools, tmp_path):
    program = build(tmp_path, "-gsplit-dwarf", "-gdwarf-4")
    place, [dwo] = address_of(program, "place"), tmp_path.glob("*.dwo")
    output_of("dwp", dwo, "-o", "hive.dwp", cwd=tmp_path)
    dwo.unlink()
    original, chance = (tmp_path / "hive.dwp").read_bytes(), random.Random(1)
    for _ in range(60):
        damaged = bytearray(original)
        for _ in range(6):
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 1, 0x7F])
        (tmp_path / "hive.dwp").write_bytes(damaged)
        command = [tools / "symbolize", program]
        done = subprocess.run(command, input=b"%x" % place, capture_output=True, timeout=60)
        assert done.returncode == 0 and b"\touter " in done.stdout


@pytest.mark.parametrize("linker", ["gold", "lld"])
def test_folded_functions_are_all_named_and_aliases_are_not(tools, tmp_path, linker):
    program, source = tmp_path / "hive", CHECKOUT / "tests/programs/folded.cc"
    flags = ["-O2", "-g", "-fno-ipa-icf", "-ffunction-sections", f"-fuse-ld={linker}"]
    output_of("g++", *flags, "-Wl,--icf=all", source, "-o", program)
    listing = {name: at for at, name in re.findall(r"(\w+) [TW] (\w+)", output_of("nm", program))}

    def chain_of(symbol):
        [chain] = names_of(tools, program, [int(listing[symbol], 16)]).values()
        return [(name, source) for name, source, _ in chain]

    assert chain_of("busy") == [("[one of busy, idle]", "")]
    assert chain_of("_Z1dv") == [("[one of a, b, c, ...]", "")]
    assert chain_of("_ZN4CellILi2EE4fillEv") == [("Cell::fill", "")]
    assert chain_of("relinquish") == [("release", "folded.cc")]
    assert chain_of("_ZN4CombC2Ev") == [("_ZN4CombC1Ev", "folded.cc")]


def test_the_c_library_keeps_its_public_names(tools, tmp_path):
    static = build(tmp_path, "-static", "-fuse-ld=lld", "-Wl,--icf=all")
    for binary, option in (static, "-n"), (symbols.LARGE_BINARIES["libc"], "-D"):
        listing = re.findall(r"(\w+) [tTW] (free|lseek|write)\b", output_of("nm", option, binary))
        names = names_of(tools, binary, [int(at, 16) for at, _ in listing])
        assert {chain[0][0] for chain in names.values()} == {"free", "lseek", "write"}


def test_dwz(tools, tmp_path):
    program = build(tmp_path)
    shutil.copy(program, tmp_path / "twin")
    output_of("dwz", "-m", "shared.debug", "hive", "twin", cwd=tmp_path)
    place = address_of(program, "place")
    assert names_of(tools, program, [place]) == {place: CHAIN}
    (tmp_path / "shared.debug").unlink()
    assert names_of(tools, program, [place]) == {place: [("outer", "", 0)]}


def test_mini_debug_info(tools, tmp_path):
    program, mini = build(tmp_path, "-rdynamic"), tmp_path / "mini"
    wanted = {address_of(program, name): [(name, "", 0)] for name in ("outer", "main")}
    output_of("objcopy", "--only-keep-debug", program, mini)
    output_of("objcopy", "--strip-all", "--keep-symbol=outer", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    output_of("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}", program)
    assert names_of(tools, program, wanted) == wanted


PLTS = {
    "lazy": ("", []),
    "now": ("", ["-Wl,-z,now"]),
    "ibt": ("", ["-fcf-protection", "-Wl,-z,ibtplt"]),
    "lld": ("", ["-fuse-ld=lld"]),
    "i386": ("", ["-m32"]),
    "arm64": ("aarch64-linux-gnu-", []),
    "armhf": ("arm-linux-gnueabihf-", []),
}


@pytest.mark.parametrize("kind", PLTS)
def test_plt_stubs_are_named_as_objdump_names_them(tools, tmp_path, kind):
    prefix, flags = PLTS[kind]
    program = build(tmp_path, *flags, compiler=f"{prefix}gcc")
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", output_of(f"{prefix}objdump", "-d", program), re.M)
    wanted = {int(at, 16) + into: [(name, "", 0)] for at, name in stubs for into in (0, 4)}
    assert [("strlen@plt", "", 0)] in wanted.values()
    assert names_of(tools, program, wanted) == wanted


def test_stripped_go_is_named_from_its_own_table(tools, tmp_path):
    program = symbols.build_go(tmp_path)
    listing = re.findall(r"(\w+) [tT] ((?:main|runtime)\.[a-zA-Z]+)\n", output_of("nm", program))
    wanted = {int(at, 16): name for at, name in listing if not name.endswith("text")}
    output_of("strip", program)
    names = names_of(tools, program, wanted)
    assert {"main.leaf", "runtime.mallocgc"} <= set(wanted.values())
    assert {at: chain[0][0] for at, chain in names.items()} == wanted


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("flags", ["-DMODULE -no-pie", "-DMODULE -pie", "-pie"])
def test_go_text_is_found_after_c_code(tools, tmp_path, linker, flags):
    program, source = tmp_path / "hive", CHECKOUT / "tests/programs/go_layout.S"
    output_of("gcc", f"-fuse-ld={linker}", *flags.split(), source, "-o", program)
    text = address_of(program, "text")
    output_of("strip", program)
    assert names_of(tools, program, [text - 1, text, text + 63]) == {
        text - 1: [],
        text: [("main.first", "", 0)],
        text + 63: [("main.second", "", 0)],
    }


@pytest.mark.parametrize("name", symbols.LARGE_BINARIES)
def test_llvm_symbolizer_agrees(tools, name):
    binary = symbols.LARGE_BINARIES[name]
    addresses = symbols.random_addresses(binary, 10_000)
    resolved, differing = symbols.compare_with_llvm(tools, binary, addresses)
    assert resolved > 9000
    assert len(differing) <= resolved / 1000, list(differing.items())[:5]


def test_damaged_files_cost_at_most_one_warning(tools, tmp_path):
    program = build(tmp_path)
    addresses = symbols.as_input(symbols.section_of(program, ".text")[::8])
    original, chance = program.read_bytes(), random.Random(1)
    for _ in range(150):
        damaged = bytearray(original)
        for _ in range(12):  # the tables and the DWARF are at the end
            damaged[-chance.randrange(1, 7000)] = chance.choice([0, 0xFF, chance.randrange(256)])
        program.write_bytes(damaged)
        command = [tools / "symbolize", program]
        done = subprocess.run(command, input=addresses.encode(), capture_output=True, timeout=60)
        assert done.returncode == 0
        assert done.stderr.count(b"warning") <= 1


class Desk:
    """A capture from a device that had only a stripped program, and the build of that program."""

    def __init__(self, beeread, folder):
        self.beeread, self.folder = beeread, folder
        self.program = build(folder / "symfs/bin", compiler="aarch64-linux-gnu-gcc")

    def capture(self, path="/usr/bin/hive", kind=FileKind.ELF, base=0, stored="hive+0x700", **name):
        capture = Capture(arch="aarch64")
        file = capture.file(path, kind, build_id=bytes.fromhex(build_id_of(self.program)))
        name = {"flags": NameFlag.UNKNOWN if stored and "+" in stored else 0, **name}
        offset = address_of(self.program, "place") - base
        frame = capture.frame(file, offset, *filter(None, [stored]), **name)
        capture.sample(MS, capture.thread(100, "t"), capture.stack(frame))
        capture.save(self.folder / "x.bee")

    def replay(self, *options, **environment):
        command = [self.beeread, "-i", "x.bee", "-o", "-", "--format", "folded", *options]
        environment = {"PATH": os.environ["PATH"], **environment}
        done = subprocess.run(
            command, cwd=self.folder, env=environment, check=True, capture_output=True, text=True
        )
        return done.stdout.strip(), re.findall(r"warning: (.*)", done.stderr)


@pytest.fixture
def desk(beeread, tmp_path):
    return Desk(beeread, tmp_path)


def test_symfs_names_win_over_stored_offsets(desk):
    desk.capture()
    assert desk.replay() == ("t;hive+0x700 1", [])
    assert desk.replay("--symfs", "symfs") == ("t;outer;middle;inner 1", [])
    assert desk.replay("--symfs", "symfs/bin", "--no-inlines") == ("t;outer 1", [])
    with_lines = ";".join(f"{name} ({file}:{line})" for name, file, line in CHAIN)
    assert desk.replay("--symfs", "symfs", "--lines") == (f"t;{with_lines} 1", [])


def test_another_build_in_symfs_costs_a_warning_and_no_stored_name(desk):
    desk.capture(stored="exported")
    build(desk.program.parent, "-O1", compiler="aarch64-linux-gnu-gcc")
    assert desk.replay("--symfs", "symfs") == (
        "t;exported 1",
        ["symfs/bin/hive is not the build that was recorded; it is not used"],
    )


def test_vmlinux_adds_inlined_functions_if_it_is_the_same_build(desk):
    desk.program = build(desk.folder, "-Wl,--defsym=_stext=_start")
    desk.capture("[kernel]", FileKind.KERNEL, address_of(desk.program, "_stext"), "outer")
    assert desk.replay("--vmlinux", "hive") == ("t;outer_[k];middle_[k];inner_[k] 1", [])
    stack, [warning] = desk.replay("--vmlinux", "symfs/bin/hive")
    assert stack == "t;outer_[k] 1"
    assert "is not the build that was recorded" in warning


@pytest.mark.parametrize("packed", [False, True])
def test_missing_split_dwarf_is_told_with_a_remedy_that_works(desk, packed):
    flags = "-gsplit-dwarf", "-gdwarf-4"
    desk.program = build(desk.folder / "bin", *flags)
    [dwo] = desk.program.parent.glob("*.dwo")
    kept = desk.folder / "kept"
    kept.mkdir()
    if packed:
        output_of("dwp", dwo, "-o", kept / "hive.dwp")
    else:
        shutil.copy(dwo, kept)
    shutil.copy(build(desk.folder / "other", *flags, "-O1").with_name(dwo.name), dwo)

    def report(*options):
        return output_of(desk.beeread, "-i", "x.bee", *options, cwd=desk.folder)

    note = "inlined functions are missing in hive: .* --debug-dir DIR"
    for stored in {}, {"stored": "outer", "flags": NameFlag.SPLIT_DWARF_MISSING, "source": "x.c"}:
        desk.capture(str(desk.program), **{"stored": None, **stored})
        stack, warnings = desk.replay()
        assert stack == "t;outer 1" and re.search(note, report())
        assert stored or "inlined.dwo is missing or of another build" in warnings[0]
        assert desk.replay("--debug-dir", "kept") == ("t;outer;middle;inner 1", [])
        assert not re.search(note, report("--debug-dir", "kept"))


def test_debuginfod_is_asked_only_if_its_variable_is_set(desk):
    served = desk.folder / "server/buildid" / build_id_of(desk.program)
    served.mkdir(parents=True)
    shutil.copy(desk.program, served / "debuginfo")
    desk.capture(str(desk.program))
    output_of("aarch64-linux-gnu-strip", desk.program)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served.parents[1])
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cache = {"DEBUGINFOD_CACHE_PATH": str(desk.folder / "cache")}
        asked = desk.replay(DEBUGINFOD_URLS=f"http://127.0.0.1:{server.server_port}", **cache)
        server.shutdown()
    assert asked == ("t;outer;middle;inner 1", [])
    assert desk.replay(**cache) == ("t;hive+0x700 1", [])


@pytest.mark.parametrize("change", ["rewritten", "truncated"])
def test_a_large_file_that_changes_while_it_is_read_lends_no_new_name(tools, tmp_path, change):
    """Full pipes hold the naming up halfway."""
    program, places = symbols.build_with_many_units(tmp_path, 40)
    renamed = program.read_bytes().replace(b"inner\0", b"wrong\0")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([tools / "symbolize", program], text=True, **pipes) as naming:
        naming.stdin.write(symbols.as_input(places * 500))
        naming.stdin.close()
        assert "\tinner " in naming.stdout.readline()
        with program.open("r+b") as file:
            file.write(renamed) if change == "rewritten" else file.truncate(4096)
        rest, said = naming.stdout.read(), naming.stderr.read()
    assert "wrong" not in rest and "inner" not in rest.splitlines()[-1]
    assert "was changed while in use" in said and "damaged" not in said


def test_a_file_too_large_to_map_has_its_dwarf_read(tools, tmp_path):
    program = build(tmp_path)
    place = symbols.as_input([address_of(program, "place")])
    os.truncate(program, 1 << 30)
    limited = "prlimit", f"--as={1 << 29}"
    assert "\tinner " in output_of(*limited, tools / "symbolize", program, input=place)


@pytest.fixture(scope="module")
def many_units(tmp_path_factory):
    return symbols.build_with_many_units(tmp_path_factory.mktemp("many"), 40)


def name_compressed(tools, many_units, folder, form, temporary, damage=lambda path: None):
    """Gives how many places have their inlined function, the peak in KiB, and what it said."""
    program, places = many_units
    output_of("objcopy", f"--compress-debug-sections={form}", program, folder / "packed")
    damage(folder / "packed")
    done = subprocess.run(
        ["time", "-f", "%M", tools / "symbolize", folder / "packed"],
        input=symbols.as_input(places),
        env={**os.environ, "TMPDIR": str(temporary)},
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout.count("\tinner "), int(done.stderr.split()[-1]), done.stderr


@pytest.fixture
def on_disk():
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        yield folder


@pytest.mark.long
@pytest.mark.parametrize("form", ["zlib", "zlib-gnu"])
def test_much_compressed_dwarf_takes_little_memory(tools, many_units, tmp_path, on_disk, form):
    named, peak_kib, _ = name_compressed(tools, many_units, tmp_path, form, on_disk)
    assert named == 40 and peak_kib < 20_000 and not os.listdir(on_disk)


@pytest.mark.long
def test_so_does_that_of_a_32_bit_program(tools, tmp_path, on_disk):
    built = symbols.build_with_many_units(tmp_path, 40, "-m32")
    named, peak_kib, _ = name_compressed(tools, built, tmp_path, "zlib", on_disk)
    assert named == 40 and peak_kib < 20_000


@pytest.mark.long
@pytest.mark.parametrize("temporary", ["/dev/shm", "/missing"])
def test_with_no_disk_it_is_inflated_in_memory(tools, many_units, tmp_path, temporary):
    named, peak_kib, _ = name_compressed(tools, many_units, tmp_path, "zlib", temporary)
    assert named == 40 and peak_kib > 40_000


@pytest.mark.long
def test_much_compressed_dwarf_that_is_damaged_is_reported(tools, many_units, tmp_path, on_disk):
    def damage(path):
        with path.open("r+b") as file:
            file.seek(path.stat().st_size // 2)
            file.write(bytes(range(256)))

    named, _, said = name_compressed(tools, many_units, tmp_path, "zlib", on_disk, damage)
    assert named == 0 and "cannot read" in said and not os.listdir(on_disk)
