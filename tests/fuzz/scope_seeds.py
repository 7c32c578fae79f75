# SPDX-License-Identifier: GPL-2.0-or-later
"""Records as in include/beeprof/scope_abi.h, in the steps of tests/fuzz/scopes_fuzz.c."""

import enum
import struct

from harness.captures import MS

Step = enum.IntEnum(
    "Step",
    "OPEN_STREAM APPEND SET_NAMES SET_HEADER SET_STREAM SET_BLOCK LOOK WRITE NEW_SEGMENT VANISH",
    start=0,
)
Kind = enum.IntEnum("Kind", "TIME END BEGIN TAG INSTANT COUNTER FLOW REQUEST ALLOC FREE")
END = struct.pack("<Q", MS << 4 | Kind.END)
COLLECT = bytes([Step.LOOK, 30, Step.WRITE, 0])
FILE = 4


def padded(data):
    return data + bytes(-len(data) % 8)


def record(kind, *numbers, text=b"", name=0):
    extra = struct.pack(f"<{len(numbers)}Q", *numbers) + padded(text)
    return struct.pack("<Q", MS << 32 | name << 14 | len(extra) // 8 << 4 | kind) + extra


def words(step, which, *parts):
    data = padded(b"".join(parts))
    return bytes([step, which, len(data) // 8]) + data


def set_field(step, which, index, value):
    return struct.pack("<BBBI", step, which, index, value)


def contents():
    file = struct.pack("<QQB63s", 1, 1, 2, b"\xbe\xe0") + b"/opt/hive/program\0"
    start = bytes([Step.OPEN_STREAM, 0, 100]) + words(Step.SET_NAMES, 1, b"serve\0")
    first = [
        record(Kind.REQUEST, 0, 7, text=b"get\0"),
        record(Kind.BEGIN, name=1),
        record(Kind.TAG, 2, 0, text=b"who\0me\0"),
        record(Kind.TAG, 1, 0x3FD0 << 48, name=1),
        record(Kind.BEGIN, text=b"inner\0"),
        record(Kind.FLOW, 0, 9),
        END,
        record(Kind.REQUEST, 3, 7),
    ]
    second = [
        record(Kind.REQUEST, 1, 7),
        record(Kind.BEGIN, name=1),
        record(Kind.FLOW, 2, 9),
        record(Kind.COUNTER, 0x4000 << 48, name=1),
        record(Kind.INSTANT, name=1),
        record(Kind.REQUEST, 2, 7),
    ]
    yield b"".join(
        [
            start,
            words(Step.APPEND, 0, *first),
            COLLECT,
            bytes([Step.NEW_SEGMENT, 0, Step.OPEN_STREAM, 1, 101]),
            words(Step.APPEND, 1, *second),
            set_field(Step.SET_BLOCK, 0, 1, 3),
            words(Step.APPEND, 2, END),
            set_field(Step.SET_STREAM, 0, 0, 3),
        ]
    )
    heap = [
        record(Kind.ALLOC, 1, 64, 4096, 1, FILE << 40 | 0x150, FILE << 40 | 0x250),
        record(Kind.ALLOC, 2, 8, 4096, 0, 1),
        struct.pack("<Q", 5 * MS << 4 | Kind.TIME),
        record(Kind.FREE, 2),
    ]
    yield b"".join(
        [
            start,
            words(Step.SET_NAMES, FILE, file),
            words(Step.APPEND, 0, *heap),
            set_field(Step.SET_HEADER, 0, 17, 5),
            COLLECT,
            bytes([Step.VANISH, 0]),
        ]
    )
