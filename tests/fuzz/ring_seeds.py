# SPDX-License-Identifier: GPL-2.0-or-later
"""Records as in include/beeprof/abi.h, and the actions of tests/fuzz/ring_fuzz.c."""

import enum
import itertools
import struct

from harness.captures import MS, S

Type = enum.IntEnum(
    "Type",
    "PAD GAP LOST RUNNING SAMPLE SWITCH WAKING FORK EXEC RENAME EXIT MIGRATE COUNTERS SPAN_BEGIN "
    "SPAN_END IPI_SEND IDLE FREQUENCY",
    start=0,
)
Action = enum.IntEnum("Action", "NEW_SEGMENT SWEEP FORK EXEC EXIT MAP LOSE_MAPPINGS", start=0xF0)
PID, SP, KERNEL, MODULE = 0x500000, 0x7000, 0xFFFFFFFF81000110, 0xFFFFFFFFC0000010
DEFERS, HAS_TRIGGER, FIRST_MEMO = 1, 2, 1 << 14


def syscall(number, first, flags, rest):
    """On x86-64, with 2 for its third argument."""
    return struct.pack("<iB3BQII32s", number, 1, *flags, first, 0x80, 2, rest)


def task(tid, pid=PID):
    return struct.pack("<IIhH16s", tid, pid, 120, 2, b"worker")


def about(actor, tid, pid=PID):
    return struct.pack("<I", actor) + task(tid, pid)


def copied_stack(pc, caller):
    """It defines the first kernel memo."""
    header = struct.pack("<BBBBHHQIHxx", 1, 1, 4, 17, 2, 1, 0x1FFFF, 0, 1)
    registers = [*[SP] * 16, pc]
    return header + struct.pack("<19Q", MODULE, KERNEL, *registers) + piece(caller, 0)


def piece(*words):
    return struct.pack(f"<QI4x{len(words)}Q", SP, 8 * len(words), *words)


def detail(value, function=0):
    return struct.pack("<IIQ32s", PID, value, function, b"eth0")


def contents(leaf, caller):
    """Takes the addresses of a function's first instruction, and of a place in _start."""
    times = itertools.count(S, MS)

    def record(kind, body=b"", detail=0, number=0, cpu=0):
        header = struct.pack(
            "<BBHIQ", kind, detail, number, 16 + len(body), cpu << 56 | next(times)
        )
        return header + body

    def sample(body, **fields):
        return record(Type.SAMPLE, about(0, PID) + struct.pack("<Q", 10 * MS) + body, **fields)

    stack = copied_stack(leaf, caller)
    memos = struct.pack("<BBBBHHQIHxx", 1, 8, 0, 0, 0, 0, 0, FIRST_MEMO, 1)
    locking = syscall(202, 0x404040, (0, 1, 0), struct.pack("<5I", 0, 2, 0, PID, 1))
    reading = syscall(0, 3, (1, 0, 0), struct.pack("<Q3I", 77, 1, 1, 0o100600))
    yield struct.pack("<I", HAS_TRIGGER) + b"".join(
        [
            record(Action.MAP),
            record(Type.RUNNING, about(0, PID)),
            record(Action.FORK, detail=0x10),
            record(Type.FORK, about(PID, PID + 1)),
            record(Type.COUNTERS, bytes(32)),
            record(Type.WAKING, about(PID, PID + 1) + stack),
            record(Type.COUNTERS, struct.pack("<4Q", 5, 9, 0, 0)),
            record(Type.SWITCH, about(PID, PID + 1) + memos, detail=2),
            record(Type.SWITCH, about(PID + 1, PID) + locking + memos, detail=2, number=1),
            record(Type.SWITCH, about(PID, PID + 1) + reading + memos, detail=2, number=1),
            record(Action.NEW_SEGMENT),
            record(Type.EXEC, about(PID + 1, PID) + b"ls\0-l\0\0\0", number=6),
            record(Type.RENAME, about(PID, PID)),
            record(Type.EXIT, about(PID, PID)),
            record(Type.SWITCH, about(PID, 0), detail=6),
            record(Action.SWEEP),
        ]
    )
    times = itertools.count(S, MS)
    yield struct.pack("<I", DEFERS) + b"".join(
        [
            record(Action.MAP),
            record(Action.MAP, number=4 * 16 + 1),
            record(Action.MAP, number=4 * 32 + 2),
            sample(copied_stack(leaf, 0x401010)),
            sample(bytes(16), detail=2, number=16),
            record(Type.SPAN_BEGIN, detail(9), cpu=1),
            record(Type.SPAN_END, detail(9)[:8], cpu=1),
            record(Type.SPAN_BEGIN, detail(0, KERNEL), detail=3),
            record(Type.IPI_SEND, detail(0), number=1),
            record(Type.IDLE, detail(1)[:8]),
            record(Type.FREQUENCY, detail(2400000)[:8]),
            record(Type.MIGRATE, about(PID, PID + 1) + bytes(8), number=1),
            record(Type.GAP, detail=1),
            record(Type.PAD),
            record(Type.LOST, struct.pack("<4Q", 1, 2, 0, 3)),
            sample(bytes(8), detail=3, number=8),
            record(Action.LOSE_MAPPINGS),
        ]
    )
