# SPDX-License-Identifier: GPL-2.0-or-later
"""What the user gets from a capture that is damaged, cut short, or from a later version."""

import random
import struct
import zlib

import pytest

from harness.captures import MS, Capture
from host.profiles import folded, refusal, run, write
from lib.host import CHECKOUT

HEADER_BYTES = 56
CHUNKS = [f"segment{segment}_chunk{chunk}" for segment in range(3) for chunk in range(2)]


@pytest.fixture
def whole(tools, tmp_path):
    """Each chunk has one sample, in a function of its name."""
    capture = Capture()
    thread = capture.thread(10, "t")
    for index, name in enumerate(CHUNKS):
        if index and index % 2 == 0:
            capture.segment(capture.now)
        elif index:
            capture.add("flush")
        capture.sample(capture.now + 200 * MS, thread, capture.stack(name))
    return capture.save(tmp_path / "whole.bee").read_bytes()


def chunks_of(content):
    """The range of each one's bytes."""
    start = 0
    while start < len(content):
        tables, _, events = struct.unpack_from("<III", content, start + 16)
        yield range(start, start := start + HEADER_BYTES + tables + events)


def lines(names):
    return "".join(f"t;{name} 1\n" for name in names)


def flipped(content, offset):
    return content[:offset] + bytes([content[offset] ^ 0x10]) + content[offset + 1 :]


def test_a_flipped_byte_costs_the_rest_of_one_segment_and_one_warning(beeread, whole, tmp_path):
    chance = random.Random(1)
    others = [f"-o{tmp_path}/x.{kind}" for kind in ("pb", "html", "ndjson")]
    for index, chunk in enumerate(chunks_of(whole)):
        kept = CHUNKS[:index] + CHUNKS[index // 2 * 2 + 2 :]
        for offset in chunk[0], chunk[8], chunk[-1], chance.choice(chunk):
            path = write(tmp_path / "x.bee", flipped(whole, offset))
            done = run(beeread, "-i", path, "-o-", "--format=folded", *others)
            assert done.stdout == lines(kept)
            assert done.stderr.count("warning") == 1 and "nothing was lost" not in done.stderr


def test_a_flipped_byte_among_the_names_costs_no_sample(beeread, tmp_path):
    content = (CHECKOUT / "tests/fixtures/captures/v1-arm64.bee").read_bytes()
    *_, names = chunks_of(content)
    assert content[names[10]] & 2
    for offset in names[8], names[-1]:
        done = run(beeread, "-i", write(tmp_path / "x.bee", flipped(content, offset)), "-I")
        assert "\n  samples: 78\n" in done.stdout and done.stderr.count("warning") == 1


def test_a_cut_file_opens_to_its_last_whole_chunk_and_the_status_says_so(beeread, whole, tmp_path):
    chance = random.Random(1)
    for index, chunk in list(enumerate(chunks_of(whole)))[1:]:
        for size in chunk[1], chunk[-1], chance.choice(chunk[1:]):
            path = write(tmp_path / "x.bee", whole[:size])
            done = run(beeread, "-i", path, "--format=folded", status=1)
            assert done.stdout == lines(CHUNKS[:index])
            assert "cut short" in done.stderr and "warning" not in done.stderr
    assert folded(beeread, "-i", path, "-d300") == lines(CHUNKS[:1])
    merged = run(beeread, "-i", path, "-i", tmp_path / "whole.bee", "--format=folded", status=1)
    assert f"t;{CHUNKS[0]} 2\n" in merged.stdout and f"{path} is incomplete" in merged.stderr
    assert "only segment" in refusal(beeread, "-i", write(path, whole[:100]))


def test_a_newer_format_is_refused_by_name(beeread, whole, tmp_path):
    header = whole[:8] + struct.pack("<H", 2) + whole[10:52]
    path = write(tmp_path / "x.bee", header + struct.pack("<I", zlib.crc32(header)) + whole[56:])
    message = refusal(beeread, "-i", path, "-o", tmp_path / "x.svg")
    assert "has capture format 2" in message and "use a newer beeread" in message
    assert not (tmp_path / "x.svg").exists()
