# SPDX-License-Identifier: GPL-2.0-or-later
"""Any user can run a program whose headers claim far more than its few real bytes."""

import os
import struct
import subprocess

import pytest

from lib import symbols

GIB = 1 << 30
E_SHOFF, E_PHNUM, E_SHNUM, E_SHSTRNDX = 40, 56, 60, 62
SH_SIZE, SH_INFO, SHT_NOTE = 32, 44, 7


class Program:
    def __init__(self, path):
        self.content = bytearray(path.read_bytes())
        [self.sections] = struct.unpack_from("<Q", self.content, E_SHOFF)
        self.count, self.names = struct.unpack_from("<HH", self.content, E_SHNUM)

    def set(self, layout, offset, value):
        struct.pack_into(layout, self.content, offset, value)

    def resize(self, name, size):
        [names] = struct.unpack_from("<Q", self.content, self.sections + 64 * self.names + 24)
        for header in range(self.sections, self.sections + 64 * self.count, 64):
            [start] = struct.unpack_from("<I", self.content, header)
            if self.content.startswith(name + b"\0", names + start):
                self.set("<Q", header + SH_SIZE, size)


def many_sections(program):
    program.set("<H", E_SHNUM, 0)
    program.set("<Q", program.sections + SH_SIZE, 1 << 21)
    return "65,535 sections"


def many_segments(program):
    program.set("<H", E_PHNUM, 0xFFFF)
    program.set("<I", program.sections + SH_INFO, 1 << 22)
    return "damaged program headers"


def many_notes(program):
    for offset in range(GIB, GIB + 4 * 4000, 4):
        program.content += struct.pack("<IIQQQQ24x", 0, SHT_NOTE, 0, 0, offset, 65536)
    program.set("<H", E_SHNUM, program.count + 4000)
    return "main"


def long_section_names(program):
    program.resize(b".shstrtab", GIB // 4)
    return "main"


def many_symbols(program):
    program.resize(b".symtab", 900 * GIB)
    return "symbol table of over 1 GiB"


def many_relocations(program):
    program.resize(b".rela.plt", 900 * GIB)
    return "relocations of over 1 GiB"


@pytest.fixture(scope="module")
def honest(compile_for_host):
    return compile_for_host("three_to_one", "-g0", "-Wl,--build-id=none")


def name_places(tools, path, addresses):
    """Returns all that was printed, and the peak of memory in MiB."""
    command = ["time", "-f", "\n%M", "prlimit", "--cpu=5", tools / "symbolize", path]
    done = subprocess.run(
        command, input=symbols.as_input(addresses), capture_output=True, text=True
    )
    assert done.returncode in (0, 1), done.stderr
    return done.stdout + done.stderr, int(done.stderr.split()[-1]) / 1024


@pytest.mark.parametrize(
    "spoil",
    [many_sections, many_segments, many_notes, long_section_names, many_symbols, many_relocations],
)
def test_a_sparse_file_costs_little_memory_and_time(tools, honest, tmp_path, spoil):
    program, path = Program(honest), tmp_path / "hostile"
    expected = spoil(program)
    path.write_bytes(program.content)
    os.truncate(path, 1000 * GIB)
    addresses = [*symbols.section_of(honest, ".plt")[::16], *symbols.section_of(honest, ".text")]
    printed, peak_mib = name_places(tools, path, addresses)
    assert expected in printed and peak_mib < 50


def test_a_sparse_debug_file_is_not_checksummed(tools, honest, tmp_path):
    path, debug_file = tmp_path / "hostile", tmp_path / "hostile.debug"
    debug_file.write_bytes(honest.read_bytes())
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug_file}", honest, path], check=True)
    os.truncate(debug_file, 1000 * GIB)
    printed, _ = name_places(tools, path, symbols.section_of(honest, ".text")[:1])
    assert "hostile.debug is over 1 GiB" in printed
