# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds names and stacks against those of llvm-symbolizer and libdwfl."""

import collections
import os
import random
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .host import CHECKOUT

Frame = tuple[str, str, int]
Chains = dict[int, list[Frame]]
Differences = dict[int, tuple[list[Frame], list[Frame]]]

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
# With DWARF in a compressed debug file, the same after LTO, and C++ with its own.
LARGE_BINARIES = {
    "libc": LIBRARIES / "libc.so.6",
    "python": Path("/usr/bin/python3.11"),
    "libstdc++": LIBRARIES / "debug/libstdc++.so.6",
}
LLVM_SYMBOLIZER = ["llvm-symbolizer", "--addresses", "--inlines", "--no-demangle", "-e"]
# Each runs until it is killed.
WORKLOADS = {
    "python": [
        "/usr/bin/python3",
        "-c",
        "import json, re\nwhile 1: re.split('a+', json.dumps([[{'a': i}] for i in range(99)]))",
    ],
    "xz": ["sh", "-c", "exec xz -T1 < /dev/urandom > /dev/null"],
    "bash": ["bash", "-c", "f() { x=$((x + ${#1})); }; while :; do f ${x/1/2}; done"],
}


def output_of(*command: str | Path, **options: Any) -> str:
    return str(
        subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout
    )


def _search(pattern: str, text: str) -> re.Match[str]:
    found = re.search(pattern, text)
    if not found:
        raise LookupError(pattern)
    return found


def compare_with_libdwfl(tools: Path, samples: int, command: list[str]) -> dict[str, int]:
    line = subprocess.check_output([tools / "compare_libdwfl", str(samples), *command], text=True)
    return {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", line)}


def section_of(binary: Path, name: str) -> range:
    """Its range of addresses."""
    found = _search(
        rf" {re.escape(name)} +\w+ +(\w+) \w+ (\w+)", output_of("readelf", "-SW", binary)
    )
    return range(int(found[1], 16), int(found[1], 16) + int(found[2], 16))


def as_input(addresses: Iterable[int]) -> str:
    return "".join(f"{address:#x}\n" for address in addresses)


def random_addresses(binary: Path, count: int) -> list[int]:
    return random.Random(1).choices(section_of(binary, ".text"), k=count)


def _frame(symbol: str, place: str) -> Frame:
    source, _, line = place.rpartition(":")
    return symbol, os.path.basename(source) if int(line) else "", int(line)


def parse_ours(output: str) -> Chains:
    """By address: (symbol, file, line) for each function, outermost first."""
    rows = [line.split("\t") for line in output.splitlines()]
    return {int(row[0], 16): [_frame(*cell.rsplit(" ", 1)) for cell in row[1:]] for row in rows}


def parse_llvm(output: str) -> Chains:
    """The same, for the addresses that it gives a function and a line."""
    chains = {}
    for block in output.strip().split("\n\n"):
        address, *lines = block.split("\n")
        pairs = zip(lines[::2], lines[1::2])
        chain = [_frame(name, place.rpartition(":")[0]) for name, place in pairs][::-1]
        if chain[0][0] != "??" and chain[-1][2]:
            chains[int(address, 16)] = chain
    return chains


def names_of(tools: Path, binary: Path, addresses: Iterable[int]) -> Chains:
    return parse_ours(output_of(tools / "symbolize", binary, input=as_input(addresses)))


def symbol_addresses(binary: Path) -> dict[str, set[str]]:
    """From the binary, and from its debug file."""
    build_id = _search(r"Build ID: (\w\w)(\w+)", output_of("readelf", "-n", binary))
    debug_file = Path(f"/usr/lib/debug/.build-id/{build_id[1]}/{build_id[2]}.debug")
    addresses = collections.defaultdict(set)
    for line in output_of("nm", debug_file if debug_file.exists() else binary).splitlines():
        addresses[line[19:].partition("@")[0]].add(line[:16])
    return addresses


def disagreements(binary: Path, ours: Chains, theirs: Chains) -> Differences:
    """Aliases, such as malloc and __libc_malloc, count as one name; so do f and f.cold."""
    addresses = symbol_addresses(binary)

    def agree(a: list[Frame], b: list[Frame]) -> bool:
        if not a or a[1:] != b[1:] or a[0][1:] != b[0][1:]:
            return False
        first, second = (re.split("[@.]", chain[0][0])[0] for chain in (a, b))
        return first == second or bool(addresses[first] & addresses[second])

    return {at: (ours[at], chain) for at, chain in theirs.items() if not agree(ours[at], chain)}


def compare_with_llvm(tools: Path, binary: Path, addresses: list[int]) -> tuple[int, Differences]:
    """How many addresses it resolves, and the disagreements among them."""
    theirs = parse_llvm(output_of(*LLVM_SYMBOLIZER, binary, input=as_input(addresses)))
    return len(theirs), disagreements(binary, names_of(tools, binary, addresses), theirs)


def build_go(folder: Path) -> Path:
    source = CHECKOUT / "tests/programs/goroutine.go"
    output_of("go", "build", "-o", folder / "goroutine", source)
    return folder / "goroutine"


def build_with_many_units(folder: Path, count: int, *flags: str) -> tuple[Path, list[int]]:
    """A program with a megabyte of DWARF in each unit, and an inlined address in each."""
    unit, program = folder / "many_types.o", folder / "many_types"
    source = CHECKOUT / "tests/programs/many_types.c"
    output_of(
        "gcc", *flags, "-O2", "-g", "-fno-eliminate-unused-debug-types", "-c", source, "-o", unit
    )
    output_of("gcc", *flags, "-shared", "-nostdlib", "-fuse-ld=lld", *[unit] * count, "-o", program)
    places = re.findall(r"(\w+) t place\n", output_of("nm", program))
    return program, sorted(int(place, 16) for place in places)
