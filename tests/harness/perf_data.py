# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes perf.data files with planted content, such as this machine's perf cannot record."""

import struct

MS = 1_000_000
IP, TID, TIME, CALLCHAIN, CPU, PERIOD, RAW = (1 << bit for bit in (0, 1, 2, 5, 7, 8, 10))
REGS_USER, STACK_USER, IDENTIFIER = 1 << 12, 1 << 13, 1 << 16
IN_KERNEL, IN_USER, FLAG = 1, 2, 1 << 13
KERNEL_MARK, USER_MARK = 2**64 - 128, 2**64 - 512
BY_RATE, SAMPLE_ID_ALL = 1 << 10, 1 << 18

COMMON = [("unsigned char", "common_flags", 2, 1), ("int", "common_pid", 4, 4)]
# As in Linux 4.4, whose states have other bits than today's.
SWITCH = (
    "sched_switch",
    [
        *(("char", "prev_comm[16]", 8, 16), ("pid_t", "prev_pid", 24, 4)),
        *(("int", "prev_prio", 28, 4), ("long", "prev_state", 32, 8)),
        *(("char", "next_comm[16]", 40, 16), ("pid_t", "next_pid", 56, 4)),
        ("int", "next_prio", 60, 4),
    ],
    '__print_flags(REC->prev_state & (2048-1), "|", { 1, "S"} , { 2, "D" }, { 128, "K" }, '
    '{ 1024, "N" })',
)
# EL 8 reports each state one bit above its letter. The fix changed how the bits are spelt.
SHIFTED_SWITCH, FIXED_SWITCH = (
    (
        *SWITCH[:2],
        '__print_flags(REC->prev_state & 255, "|", %s)'
        % ", ".join(f'{{ 0x{1 << i:0{digits}x}, "{name}" }}' for i, name in enumerate("SDTtXZPI")),
    )
    for digits in (2, 4)
)
# The first releases of Linux 4.14 report its number.
NUMBERED_SWITCH = (*SWITCH[:2], SHIFTED_SWITCH[2] + ', REC->prev_state & 0x1000 ? "+" : ""')
WAKING = (
    "sched_waking",
    [
        *(("__data_loc char[]", "comm", 8, 4), ("pid_t", "pid", 12, 4)),
        *(("int", "prio", 16, 4), ("int", "target_cpu", 20, 4)),
    ],
    "",
)


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def string(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


class PerfData:
    """Event 1 is cpu-clock at 1,000 Hz. With `sched`, 2 is sched_switch and 3 is sched_waking."""

    def __init__(self, arch="x86_64", regs=0, sched=False, bits=0, switch_format=SWITCH):
        common = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN
        stack = REGS_USER | STACK_USER if regs else 0
        self.attrs = [self._attr(1, 0, 1000, common | stack, BY_RATE | bits, regs)]
        if sched:
            self.attrs += [self._attr(2, number, 1, common | RAW, 0, 0) for number in (2, 3)]
        self.arch, self.records, self.build_ids = arch, [], b""
        self.formats = switch_format, WAKING

    @staticmethod
    def _attr(kind, config, period, fields, bits, regs):
        start = struct.pack("<II", kind, 128) + words(config, period, fields, 0)
        return (start + words(bits | SAMPLE_ID_ALL, 0, 0, 0, 0, regs, 8192)).ljust(128, b"\0")

    def add(self, kind, body, misc=0, time=0, tid=0, cpu=0):
        trailer = struct.pack("<II", tid, tid) + words(time, cpu, 1)
        self.records.append(record(kind, body + trailer, misc))

    def name(self, tid, name, time=0, is_exec=False):
        self.add(3, struct.pack("<II", tid, tid) + padded(name), is_exec * FLAG, time, tid)

    def fork(self, time, parent, child):
        self.add(7, struct.pack("<4IQ", child, parent, child, parent, time), 0, time, parent)

    def exit(self, time, tid):
        self.add(4, struct.pack("<4IQ", tid, 1, tid, 1, time), 0, time, tid)

    def map(self, tid, start, size, path, build_id=None, offset=0, mode=IN_USER):
        self.add(1, struct.pack("<II", tid, tid) + words(start, size, offset) + padded(path), mode)
        if build_id:
            listed = path.removesuffix("_text")
            body = bytes(4) + build_id.ljust(20, b"\0") + struct.pack("<I", len(build_id))
            self.build_ids += record(67, body + padded(listed), mode | 1 << 15)

    def lost(self, time, count, cpu=0):
        self.add(2, words(1, count), time=time, cpu=cpu)

    def sample(self, time, tid, user=(), kernel=(), cpu=0, event=1, rest=b""):
        chain = [*([KERNEL_MARK, *kernel] if kernel else []), *([USER_MARK, *user] if user else [])]
        start = words(event, [*kernel, *user, 0][0]) + struct.pack("<II", tid, tid)
        body = start + words(time, cpu, MS if event == 1 else 1, len(chain), *chain) + rest
        self.records.append(record(9, body, IN_KERNEL if kernel or event > 1 else IN_USER))

    def copy(self, time, tid, abi, regs, stack):
        rest = words(abi, *regs, len(stack)) + stack + words(len(stack))
        self.sample(time, tid, rest=rest)

    def _hit(self, time, tid, event, fields, user, cpu):
        raw = (struct.pack("<HBBI", event, 0, 0, tid) + fields).ljust(68, b"\0")
        self.sample(time, tid, user, cpu=cpu, event=event, rest=struct.pack("<I", 68) + raw)

    def switch(self, time, previous, state, following, user=(), cpu=0):
        """Threads are named t100 and so on."""
        names = b"t%d" % previous, b"t%d" % following
        fields = struct.pack(
            "<16sIIQ16sII", names[0], previous, 120, state, names[1], following, 120
        )
        self._hit(time, previous, 2, fields, user, cpu)

    def waking(self, time, waker, target, user=(), cpu=0):
        fields = struct.pack("<HHIII8s", 24, 8, target, 120, cpu, b"t%d" % target)
        self._hit(time, waker, 3, fields, user, cpu)

    def _tracing_data(self):
        data = b"\x17\x08\x44tracing0.6\0\0\x08\0\x10\0\0"
        data += b"header_page\0" + words(0) + b"header_event\0" + words(0)
        data += struct.pack("<II6sI", 0, 1, b"sched", 2)
        for number, (name, fields, printed) in enumerate(self.formats, 2):
            lines = "".join("\tfield:%s %s;\toffset:%d;\tsize:%d;\n" % f for f in COMMON + fields)
            text = f"name: {name}\nID: {number}\nformat:\n{lines}\nprint fmt: {printed}\n"
            data += words(len(text)) + text.encode()
        return data + bytes(-len(data) % 8)

    def _features(self):
        return {3: string("elsewhere"), 6: string(self.arch), 7: struct.pack("<II", 2, 1)}

    def as_file(self):
        tracing = {1: self._tracing_data()} if len(self.attrs) > 1 else {}
        features = {**tracing, 2: self.build_ids, **self._features()}
        ids, data = words(*range(1, len(self.attrs) + 1)), b"".join(self.records)
        attrs = b"".join(attr + words(104 + 8 * i, 8) for i, attr in enumerate(self.attrs))
        data_at = 104 + len(ids + attrs)
        table, at = b"", data_at + len(data) + 16 * len(features)
        for content in features.values():
            table += words(at, len(content))
            at += len(content)
        header = words(104, 144, 104 + len(ids), len(attrs), data_at, len(data), 0, 0)
        header += words(sum(1 << bit for bit in features), 0, 0, 0)
        return b"PERFILE2" + header + ids + attrs + data + table + b"".join(features.values())

    def as_pipe(self):
        parts = [record(64, attr + words(i)) for i, attr in enumerate(self.attrs, 1)]
        parts += [record(80, words(bit) + content) for bit, content in self._features().items()]
        if len(self.attrs) > 1:
            parts += [record(66, words(len(self._tracing_data()))), self._tracing_data()]
        return b"PERFILE2" + words(16) + b"".join([*parts, self.build_ids, *self.records])
