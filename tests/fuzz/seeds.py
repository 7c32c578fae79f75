# SPDX-License-Identifier: GPL-2.0-or-later
"""usage: python3 -m fuzz.seeds FOLDER TARGET...

Makes each target's first inputs, in FOLDER/TARGET. It needs `make tools fuzz-targets`.
"""

import gzip
import os
import random
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from fuzz import hotspot_seeds, perf_seeds, ring_seeds, scope_seeds
from harness import runtimes
from harness.captures import IDLE, MS, Capture, Context, Loss, State, Stop
from harness.programs import SOURCES
from harness.script_stacks import LUA, PERL
from harness.wire import field
from host.profiles import awkward_capture
from host.timelines import sources_capture
from lib.arch import X86_64
from lib.host import BUILD, CHECKOUT, run

TARGETS = BUILD / "fuzz"
PROGRAM = "/opt/hive/program"
BASE_FOLLOWS = b"\n--base\n"
NR_OUTPUTS, NR_VIEWS, SYMFS = 14, 7, 1 << 9


def with_options(*contents):
    """Each content for each output, some with a view and filters. See tests/fuzz/replay.c."""
    chance = random.Random(1)
    for content in contents:
        for output in range(NR_OUTPUTS):
            yield struct.pack("<BBH", output, 0, SYMFS) + content
            view, filters = chance.randrange(NR_VIEWS), chance.getrandbits(16)
            yield struct.pack("<BBH", output, view, filters & chance.getrandbits(16)) + content


def address_of(function):
    """In the made-up machine's program, which is linked at 0x400000."""
    words = run("nm", TARGETS / "program").split()
    return int(words[words.index(function) - 2], 16)


def folded(_):
    text = "# made up\nt;main;read;vfs_read_[k] 3\r\nt;main;f_[i];g_[j] 1.5e2\n[idle] 7\n".encode()
    other = "\ufefft;[truncated];f.isra.0;蜂<a>&\"' 2\nt;main;main;main 40 1\n".encode()
    return with_options(text, text + BASE_FOLLOWS + other, gzip.compress(other, mtime=0))


def pprof(folder):
    run(BUILD / "beeread", "-i", busy_capture().save(folder / "x.bee"), "-o", folder / "x.pb.gz")
    ours = gzip.decompress((folder / "x.pb.gz").read_bytes())
    texts = ["", "inuse_space", "bytes", PROGRAM, "bee0bee0", "_ZN3app4mainEv", "[kernel]"]
    mapping = field(1, 1) + field(2, 0x400000) + field(5, 3) + field(6, 4)
    bare = b"".join(
        [
            field(1, field(1, 1) + field(2, 2)),
            field(2, field(1, 1) + field(1, 2) + field(1, 3) + field(2, 4096)),
            field(3, mapping),
            field(3, field(1, 2) + field(5, 6)),
            field(4, field(1, 1) + field(2, 2)),
            field(4, field(1, 2) + field(2, 1) + field(3, address_of("leaf"))),
            field(4, field(1, 3) + field(4, field(1, 1) + field(2, 7))),
            field(5, field(1, 1) + field(2, 5)),
            *(field(6, text.encode()) for text in texts),
        ]
    )
    return with_options(ours, bare, bare + BASE_FOLLOWS + bare)


def jeprof(_):
    leaf, start = address_of("leaf"), address_of("_start")
    heap = (
        "heap_v2/524288\n  t*: 3: 4160 [9: 9000]\n"
        f"@ 0x7f0010 {leaf + 1:#x} {start + 8:#x}\n  t*: 2: 4096 [8: 8936]\n  t3: 2: 4096 [0: 0]\n"
        "@ 0x1000 0x2000\n  t*: 1: 64 [1: 64]\n"
    )
    maps = (
        f"\nMAPPED_LIBRARIES:\n00400000-00401000 r-xp 00000000 08:01 7 {PROGRAM}\n"
        "007f0000-007f1000 r-xp 00001000 08:01 8 /lib/libjemalloc.so.2\n"
    )
    symbols = (
        "--- symbol\nbinary=/opt/app\n0x1000 je_malloc\n0x1fff _ZN1A1fEv--B::operator----g\n"
        "---\n--- heap\n"
    )
    plain, symbolized = (heap + maps).encode(), (symbols + heap).encode()
    return with_options(plain, symbolized, plain + BASE_FOLLOWS + symbolized)


def perf_data(_):
    return with_options(*perf_seeds.files(PROGRAM, address_of("leaf"), address_of("_start")))


def perf_script(_):
    return with_options(*(text.encode() for text in perf_seeds.SCRIPTS))


def _dumped(kind, *numbers, rest=b""):
    fields = struct.pack(f"<{len(numbers)}Q", *numbers) + rest
    return struct.pack("<IIQIIQ", kind, 32 + len(fields), 0, 1, 1, 0) + fields


def jit_map(_):
    head = struct.pack("<4s5I2Q", b"DTiJ", 1, 40, 62, 0, 1, 0, 0)
    load = _dumped(0, 0x1000, 0x20, 7, rest=b"loaded\0code")
    yield head + load + _dumped(2, 0) + _dumped(1, 0x1000, 0x7F0000001000, 0x20, 7) + load[:50]
    yield head + _dumped(0, 0, 0x20, 1, rest=b"x" * 5000 + b"\0") + bytes(64)
    yield b"1000 20 LazyCompile:*f /a.js:1\n0x1010 0x8 other\r\n\xef\xbb\xbf10 1 x\nbad line"
    yield b"0 20 <filler>\n7f0000001000 40 py::main:/a.py\nffffffffffffffff 1 last\n"
    for symbol in (
        "_ZNSt6vectorIiSaIiEE9push_backB5cxx11ERKi@plt",
        "_ZN1AlsIJicEEEvDpT_",
        "_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE",
        "_RINvNtCs1234_4core3mem4swapRShEB4_",
    ):
        yield f"1000 20 {symbol}\n".encode()


def busy_capture():
    capture = Capture(recorded=0xFFF)
    server = capture.thread(100, "server", capture.process(100, "server", "-v", flags=4))
    child = capture.thread(101, "child", capture.process(101, "child", parent=100))
    program = capture.file(PROGRAM, build_id=b"\xbe\xe0\xbe\xe0")
    inlined = capture.frame(program, 16, "_ZN3app4mainEv", "inner", source="a.c", line=3)
    stack = capture.stack(inlined, capture.frame(program, address_of("leaf") % 4096), "read_[k]")
    capture.running(0, server)
    capture.waiting(0, child, stack=stack)
    capture.sample(1 * MS, server, stack)
    capture.waking(2 * MS, server, child, stack=stack)
    capture.switch(4 * MS, server, child, State.UNINTERRUPTIBLE, stack=stack)
    capture.exec(6 * MS, child)
    capture.sample(7 * MS, child, capture.stack("deep", stop=Stop.COPY_LIMIT))
    capture.lost(8 * MS, Loss.SCHED, cpu=1)
    capture.segment(9 * MS)
    capture.lost(10 * MS, Loss.SCHED, 4, 2 * MS, cpu=1)
    capture.waking(11 * MS, IDLE, server, context=Context.HARDIRQ, cpu=1)
    capture.fork(12 * MS, child, capture.thread(102, "worker"))
    capture.exit(13 * MS, child)
    capture.switch(16 * MS, child, server, State.DEAD)
    capture.add("trigger", thread=server, waited=5 * MS)
    capture.sample(17 * MS, IDLE, cpu=1)
    return capture


def parted(capture):
    """In the form that tests/fuzz/capture_fuzz.c takes, with the tables unpacked."""
    chunks = b""
    while capture:
        header = bytearray(capture[:56])
        tables_end = 56 + struct.unpack_from("<I", header, 16)[0]
        end = tables_end + struct.unpack_from("<I", header, 24)[0]
        tables = capture[56:tables_end]
        if header[10] & 1:
            header[10] &= ~1
            tables = zlib.decompress(tables)
        chunks += header + tables + b"\211EVENTS" + capture[tables_end:end]
        capture = capture[end:]
    return chunks


def written_by(target, content, folder):
    (folder / "input").write_bytes(bytes(4) + content)
    environment = {**os.environ, "BEEPROF_FUZZ_KEEP": str(folder / "kept")}
    command = [TARGETS / target, folder / "input"]
    subprocess.run(command, env=environment, capture_output=True, check=True)
    return (folder / "kept").read_bytes()


def ring_contents():
    return ring_seeds.contents(address_of("leaf"), address_of("_start") + 12)


def capture(folder):
    path = folder / "x.bee"
    made = [
        busy_capture().save(path).read_bytes(),
        sources_capture().save(path).read_bytes(),
        awkward_capture(path).read_bytes(),
        *(written_by("ring", content, folder) for content in ring_contents()),
        *(written_by("scopes", content, folder) for content in scope_seeds.contents()),
    ]
    yield from with_options(*map(parted, made), parted(made[0]) + BASE_FOLLOWS + parted(made[3]))
    yield bytes(4) + made[0]
    for fixture in sorted((CHECKOUT / "tests/fixtures/captures").iterdir()):
        yield bytes(4) + parted(fixture.read_bytes())


def ring(_):
    return with_options(*ring_contents())


def scopes(_):
    return with_options(*scope_seeds.contents())


def stack_in(chance, places):
    """See tests/fuzz/stacks.c."""
    words = [chance.choice(places) for _ in range(32)]
    for index in range(8, 32, 2):
        words[index] = 0x8000 + 8 * (index + 4)
    return struct.pack("<32H", *words)


def cfi(folder):
    no_tables = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
    chance, path = random.Random(1), folder / "tiny"
    for command in (
        "gcc -shared -fPIC -Wl,--eh-frame-hdr",
        "gcc -m32 -static",
        f"gcc -static {no_tables}",
        f"gcc -static {no_tables} -g1 -gz",
        "aarch64-linux-gnu-gcc -shared -fPIC -Wl,--eh-frame-hdr -mbranch-protection=standard",
        f"aarch64-linux-gnu-gcc -static {no_tables}",
        "arm-linux-gnueabihf-gcc -shared -fPIC -funwind-tables",
        "arm-linux-gnueabihf-gcc -shared -fPIC -funwind-tables -marm",
        "arm-linux-gnueabihf-gcc -static -g1",
    ):
        small = "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16"
        run(*command.split(), "-O2", "-nostdlib", small, "-o", path, SOURCES / "tiny.c")
        words = run("readelf", "--wide", "--sections", path).split()
        start, size = (int(words[words.index(".text") + after], 16) for after in (3, 4))
        for step in 1, 2, 4:
            yield stack_in(chance, range(start - 32, start + size, step)) + path.read_bytes()


def go_table(magic, word, flags_position):
    """Three functions of 32 bytes: a plain one, one that switches stacks, and an outermost one."""
    names, sp_values = b"main.leaf\0runtime.goexit\0", bytes([0, 2, 4, 48, 20, 47, 8, 0])
    rows = b"".join(struct.pack("<II", 32 * i, 32 + 44 * i) for i in range(4))
    for index, flags in enumerate((0, 2, 1)):
        entry = struct.pack("<II8xI", 32 * index, 10 * (index == 2), 1)
        rows += (entry.ljust(flags_position, b"\0") + bytes([flags])).ljust(44, b"\0")
    start = 8 + 8 * word
    fields = 3, 0, 0x400000, start, 0, 0, start + len(names), start + len(names + sp_values)
    header = struct.pack(f"<IxxBB8{'Q' if word == 8 else 'I'}", magic, 1, word, *fields)
    return header + names + sp_values + rows


def go(_):
    chance = random.Random(1)
    for machine, word in enumerate((8, 8, 4, 4)):
        for magic, flags_position in (0xFFFFFFF0, 37), (0xFFFFFFF1, 41):
            table = go_table(magic, word, flags_position)
            yield bytes([machine]) + stack_in(chance, range(100)) + table


def unpacked(steps):
    """In the form that tests/fuzz/history_fuzz.c takes."""
    inflater, records, at = zlib.decompressobj(-15), [], 48
    while at < len(steps):
        start, at = at + 8, at + 12 + struct.unpack_from("<I", steps, at)[0]
        records.append(inflater.decompress(steps[start : at - 4]))
    return b"\211STEP".join(records)


def history(_):
    files = sorted((CHECKOUT / "tests/fixtures/history-v1").glob("*.steps"))
    first, last = files[0].read_bytes(), files[-1].read_bytes()
    both = unpacked(first) + b"\211FILE" + unpacked(last)
    return with_options(both, unpacked(last) + BASE_FOLLOWS + unpacked(first), first)


def python(scratch):
    program = SOURCES / "known_stacks.py"
    for part in "methods", "through_c", "threads":
        yield runtimes.seed(scratch, "/usr/bin/python3", program, "1000", "wait", part)


def v8(scratch):
    program = SOURCES / "known_stacks.js"
    for flags in (), ("--no-opt",), ("--no-opt", "--no-sparkplug"):
        yield runtimes.seed(scratch, "node", *flags, program, "1000", "wait", "plain")


def php(scratch):
    program = SOURCES / "known_stacks.php"
    for part in "methods", "through_c", "fibers":
        yield runtimes.seed(scratch, "php", "-n", program, "1000", "wait", part)


def ruby(scratch):
    program = SOURCES / "known_stacks.rb"
    for part in "objects", "through_c", "threads":
        yield runtimes.seed(scratch, "ruby", "--disable-gems", program, "1000", "wait", part)


def lua(scratch):
    for version, part in ("5.1", "through_c"), ("5.3", "methods"), ("5.4", "coroutines"):
        yield runtimes.seed(scratch, *LUA.command(X86_64, f"lua{version}"), "1000", "wait", part)


def perl(scratch):
    for part in "methods", "through_c", "evaluated":
        yield runtimes.seed(scratch, "/usr/bin/perl", PERL.path, "1000", "wait", part)


MAKERS = {
    maker.__name__: maker
    for maker in (
        ring,
        hotspot_seeds.hotspot,
        capture,
        cfi,
        go,
        jit_map,
        scopes,
        folded,
        pprof,
        jeprof,
        perf_data,
        perf_script,
        python,
        php,
        ruby,
        lua,
        perl,
        v8,
        history,
    )
}


def write(target, folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for number, seed in enumerate(MAKERS[target](Path(scratch))):
            (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        write(name, Path(sys.argv[1], name))
