# SPDX-License-Identifier: GPL-2.0-or-later
"""Replay of a capture that stores no names, as when its recorder was killed."""

import os
import re
import shutil
import subprocess

import pytest

from harness.captures import MS, Capture


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class Program:
    """A private copy of a PIE, in which code addresses equal file offsets."""

    def __init__(self, built, folder):
        self.path = folder / "hive"
        shutil.copy(built, self.path)
        self.start = int(re.search(r"(\w+) t realigned\n", output_of("nm", built))[1], 16)
        found = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", built))
        self.build_id = found[1] if found else ""

    def split(self, debug_file, link=False):
        debug_file.parent.mkdir(parents=True, exist_ok=True)
        output_of("objcopy", "--only-keep-debug", self.path, debug_file)
        links = [f"--add-gnu-debuglink={debug_file}"] if link else []
        output_of("objcopy", "--strip-all", *links, self.path)

    def record(self):
        """Two samples at different places in one function."""
        capture, stat = Capture(), self.path.stat()
        identity = {"size": stat.st_size, "mtime": stat.st_mtime_ns}
        file = capture.file(str(self.path), build_id=bytes.fromhex(self.build_id), **identity)
        thread = capture.thread(100, "t")
        for offset in (1, 9):
            frame = capture.frame(file, self.start + offset)
            capture.sample(offset * MS, thread, capture.stack(frame))
        return capture.save(self.path.with_suffix(".bee"))

    def unnamed(self):
        return {f"t;hive+{self.start + offset:#x} 1" for offset in (1, 9)}


@pytest.fixture
def program(compile_for_host, tmp_path):
    return Program(compile_for_host("awkward_frames"), tmp_path)


@pytest.fixture
def program_without_id(compile_for_host, tmp_path):
    return Program(compile_for_host("awkward_frames", "-Wl,--build-id=none"), tmp_path)


@pytest.fixture
def replay(beeread):
    def run(capture, *options):
        command = [beeread, "-i", capture, "-o", "-", "--format", "folded", *options]
        done = subprocess.run(command, check=True, capture_output=True, text=True, timeout=60)
        return set(done.stdout.splitlines()), re.findall(r"warning: (.*hive .*)", done.stderr)

    return run


NAMED = ({"t;realigned 2"}, [])


def test_the_same_build_gives_names_whatever_its_date(program, replay):
    capture = program.record()
    os.utime(program.path, (1, 1))
    assert replay(capture) == NAMED


def test_another_build_gives_no_names(program, replay, compile_for_host):
    capture = program.record()
    shutil.copy(compile_for_host("awkward_frames", "-static"), program.path)
    stacks, [warning] = replay(capture)
    assert stacks == program.unnamed()
    assert "is not the build that was recorded" in warning


def test_without_a_build_id_the_date_must_match(program_without_id, replay):
    capture = program_without_id.record()
    assert replay(capture) == NAMED
    os.utime(program_without_id.path, (1, 1))
    assert replay(capture)[0] == program_without_id.unnamed()


def test_a_pipe_at_the_path_is_not_opened(program, replay):
    capture = program.record()
    program.path.unlink()
    os.mkfifo(program.path)
    assert replay(capture)[0] == program.unnamed()


def test_a_stripped_function_stays_one_box(program, replay):
    output_of("strip", program.path)
    assert replay(program.record()) == ({f"t;hive+{program.start:#x} 2"}, [])


def test_a_truncated_file_costs_one_warning(program, replay):
    capture = program.record()
    os.truncate(program.path, 4096)
    stacks, warnings = replay(capture)
    assert (stacks, len(warnings)) == (program.unnamed(), 1)


def test_a_debug_file_is_found_by_build_id(program, replay, tmp_path):
    name = f"{program.build_id[:2]}/{program.build_id[2:]}.debug"
    program.split(tmp_path / "debug/.build-id" / name)
    assert replay(program.record(), "--debug-dir", tmp_path / "debug") == NAMED


def test_a_linked_debug_file_must_have_the_right_checksum(program_without_id, replay, tmp_path):
    debug_file = tmp_path / ".debug/hive.debug"
    program_without_id.split(debug_file, link=True)
    capture = program_without_id.record()
    assert replay(capture) == NAMED
    debug_file.write_bytes(debug_file.read_bytes() + b"x")
    assert replay(capture)[0] == {f"t;hive+{program_without_id.start:#x} 2"}
