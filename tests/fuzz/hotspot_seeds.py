# SPDX-License-Identifier: GPL-2.0-or-later
"""A small made-up JVM and its stacks, in the form that runtime_input.h describes."""

import collections
import re
import struct

from lib.host import CHECKOUT

BASE, LIBJVM, SEGMENT = 0x100000, 0x7000000, 64
IMAGE, EXPORT, MEMORY, _, FRAME, REGISTER, STACK = range(7)
Cpu = collections.namedtuple("Cpu", "abi pc sp fp link bcp_slot call code")
CPUS = (
    # Each has a prologue, a poll in a loop, a call and an epilogue.
    Cpu(
        1,
        16,
        7,
        6,
        0,
        8,
        "e800000000",
        "89842400c0feff 55 4883ec10 418502 75fb CALL 4883c410 5d c3",
    ),
    Cpu(
        3,
        32,
        31,
        29,
        30,
        9,
        "00000094",
        "ff8300d1 fd7b01a9 1f0140b9 e1ffff54 CALL fd7b41a9 ff830091 c0035fd6",
    ),
)


def part(kind, content):
    return struct.pack("<BH", kind, len(content)) + content


def needed_names(version):
    """Those of the decoder's table. Any layout will do, as long as the JVM tells it."""
    source = (CHECKOUT / "user/runtimes/hotspot/layout.c").read_text()
    for first, last, member, name in re.findall(
        r'(?:IN\((\d+), (\d+), |ALL\()([\w.]+), "(.+)"\),', source
    ):
        if int(first or 8) <= version <= int(last or 21) and '"' not in name:
            yield member, name
    for kind in "Object", "String", "Thread":
        old = f"SystemDictionary::_well_known_klasses[SystemDictionary::{kind}_klass_knum]"
        new = f"vmClasses::_klasses[static_cast<int>(vmClassID::{kind}_klass_knum)]"
        yield f"klass.{kind.lower()}", old if version < 17 else new


class Jvm:
    STATICS = re.compile(
        r"version.(current|release)|heap.(only|list)|blob.call_stub_return|counters|oop.*"
        r"|klass.(object|string|thread|base|shift)|thread.(first|list)|flag.(table|count)"
    )
    SIZES = {"heap.block_bytes": 16, "pc_desc.bytes": 24}
    RECORD_BYTES = 256

    def __init__(self, version, cpu):
        self.version, self.cpu = version, cpu
        self.memory = bytearray(8)
        self.at = {}  # each member's offset, address or size
        self.exports = self.make_tables()
        self.set(self.at["version.current"], {"version.major": version})

    def add(self, content):
        self.memory += bytes(-len(self.memory) % 8)
        self.memory += content
        return BASE + len(self.memory) - len(content)

    def text(self, text):
        return self.add(text.encode() + b"\0")

    def words(self, *values):
        return self.add(struct.pack(f"<{len(values)}Q", *values))

    def put(self, address, value):
        struct.pack_into("<Q", self.memory, address - BASE, value)

    def set(self, address, members):
        for member, value in members.items():
            self.put(address + self.at[member], value)
        return address

    def record(self, members, rest=b""):
        return self.set(self.add(bytes(self.RECORD_BYTES) + rest), members)

    def make_tables(self):
        fields, types, used = [], [], collections.Counter()
        for member, name in needed_names(self.version):
            owner, _, field = name.partition("::")
            if not field:
                self.at[member] = self.SIZES.get(member, self.RECORD_BYTES)
                types += [self.text(owner), self.at[member]]
                continue
            is_static = bool(self.STATICS.fullmatch(member))
            group = member.split(".")[0].replace("nmethod", "blob")
            used[group] += 0 if is_static else 8
            self.at[member] = self.words(0, 0) if is_static else used[group]
            # A space is part of a heap, and a block's header is short.
            self.at[member] = {"heap.segmap": 128, "heap.is_used": 8, "heap.memory": 0}.get(
                member, self.at[member]
            )
            fields += [self.text(owner), self.text(field), is_static, self.at[member]]
        field_entry = {"ArrayStride": 32, "TypeNameOffset": 0, "FieldNameOffset": 8}
        field_entry |= {"IsStaticOffset": 16, "OffsetOffset": 24, "AddressOffset": 24}
        type_entry = {"ArrayStride": 16, "TypeNameOffset": 0, "SizeOffset": 8}
        values = {"Structs": self.words(*fields, 0), "Types": self.words(*types, 0)}
        values |= {f"StructEntry{name}": value for name, value in field_entry.items()}
        values |= {f"TypeEntry{name}": value for name, value in type_entry.items()}
        return {f"gHotSpotVM{name}": self.words(value) for name, value in values.items()}

    def numbers(self, *values):
        """As UNSIGNED5, if they are small."""
        return bytes(value + (self.version >= 20) for value in values)

    def symbol(self, text):
        address = self.add(bytes(self.at["symbol.body"]) + text.encode())
        return self.set(address, {"symbol.length": len(text)})

    def make_class(self, name, *texts):
        """Each text is a constant, and the name of a field too."""
        entries = struct.pack(f"<{len(texts) + 1}Q", 0, *map(self.symbol, texts))
        indexes = range(1, len(texts) + 1)
        fields = b"".join(struct.pack("<6H", 0, i, 0, 0, (8 + 8 * i) << 2, 0) for i in indexes)
        if self.version == 21:
            rows = (self.numbers(i, 0, 8 + 8 * i, 0, 0) for i in indexes)
            fields = self.numbers(len(texts), 0) + b"".join(rows)
        pool = self.record({}, entries)
        array = self.add(struct.pack("<I", len(fields)) + fields)
        klass = self.record(
            {"klass.name": self.symbol(name), "klass.pool": pool, "klass.fields": array}
        )
        if self.version < 21:
            self.set(klass, {"klass.nr_fields": len(texts)})
        self.set(*((klass, {"klass.file": 1}) if self.version < 17 else (pool, {"pool.file": 1})))
        return klass, self.set(pool, {"pool.holder": klass})

    def method(self, pool, name):
        members = {"method.pool": pool, "method.name": name, "method.code_size": 8}
        members |= {"method.flags": 1, "method.size": self.RECORD_BYTES // 8 + 2}
        lines = b"\xff" + self.numbers(0, 40) + b"\x21\0\0\0\0"
        constant = self.record(members, bytes(8) + lines)
        return self.record({"method.constant": constant}), constant + self.RECORD_BYTES

    def add_thread(self):
        thread_class, _ = self.make_class("java/lang/Thread", "name")
        string_class, _ = self.make_class("java/lang/String", "value", "coder")
        for kind, klass in ("thread", thread_class), ("string", string_class), ("object", 0):
            self.put(self.at[f"klass.{kind}"], klass)
        array = self.add(struct.pack("<3Q", 0, 0, 4) + "é😀x".encode("utf-16-le"))
        instance = self.words(0, thread_class, self.words(0, string_class, array, 1))
        thread = self.record(
            {
                "thread.object": instance if self.version < 17 else self.words(instance),
                "thread.os_thread": self.record({"thread.tid": 100}),
            }
        )
        if self.version < 17:
            self.put(self.at["thread.first"], thread)
        else:
            members = {"thread.list_len": 1, "thread.list_data": self.words(thread)}
            self.put(self.at["thread.list"], self.record(members))

    def blob(self, name, frame_words, content):
        """Adds it to the code cache, and gives the address of its content."""
        self.memory += bytes(-len(self.memory) % SEGMENT)
        self.blocks.append(self.words(0, 1))
        members = {"blob.name": self.names[name], "blob.frame_size": frame_words}
        members["blob.size"] = self.RECORD_BYTES + len(content)
        return self.record(members, content) + self.RECORD_BYTES

    def nmethod(self, outer, inner):
        """Gives its code, and the place after its call."""
        before, after = (bytes.fromhex(half) for half in self.cpu.code.split("CALL"))
        call = bytes.fromhex(self.cpu.call)
        code, called = (before + call + after).ljust(48, b"\0"), len(before + call)
        scopes = (b"\0" + self.numbers(0, 1, 2, 1, 0, 1, 2, 5, 1, 0)).ljust(16, b"\0")
        poll = len(before) - (5 if self.cpu.abi == 1 else 8)
        descs = b"".join(
            struct.pack("<3q", 0, *pair) for pair in [(-1, 0), (poll, 6), (called, 1), (99, 0)]
        )
        start = self.blob("nmethod", 4, code + struct.pack("<2Q", outer, inner) + scopes + descs)
        head = self.RECORD_BYTES
        pointer = head if self.version == 8 else start
        members = {"blob.code": pointer, "blob.frame_complete": poll, "nmethod.entry": start}
        members |= {"nmethod.method": outer, "nmethod.compile_id": 7, "nmethod.original_pc": 8}
        members |= {"nmethod.stubs": head + 40, "nmethod.handlers": head + 44}
        members |= {"nmethod.deopt": pointer + 44, "nmethod.metadata": head + 48}
        members |= {"nmethod.scopes": pointer + 64, "nmethod.pcs": head + 80}
        self.set(start - head, members | {"nmethod.pcs_end": head + 80 + len(descs)})
        return start, start + called

    def add_code(self, outer, inner):
        kinds = ("Interpreter", "StubRoutines", "I2C/C2I adapters", "vtable chunks", "nmethod")
        self.names, self.blocks = {name: self.text(name) for name in kinds}, []
        stubs = [self.blob(name, 0, bytes(32)) for name in kinds[:-1]]
        code, called = self.nmethod(outer, inner)
        end = BASE + len(self.memory)
        starts = [(block - self.blocks[0]) // SEGMENT for block in self.blocks]
        count = (end - self.blocks[0]) // SEGMENT + 1
        segmap = self.add(bytes(i - max(s for s in starts if s <= i) for i in range(count)))
        heap = self.record(
            {"heap.low": self.blocks[0], "heap.reserved_end": end, "heap.log2_segment": 6}
        )
        self.set(heap + self.at["heap.segmap"], {"heap.low": segmap})
        if self.version == 8:
            self.put(self.at["heap.only"], heap)
        else:
            members = {"heap.list_len": 1, "heap.list_data": self.words(heap)}
            self.put(self.at["heap.list"], self.record(members))
        self.put(self.at["blob.call_stub_return"], stubs[1] + 8)
        return stubs, code, called

    def add_stack(self, stubs, called, method, bcp):
        """Two compiled frames, an interpreted one and the call stub's. Gives the sp and the fp."""
        sp = self.add(bytes(-len(self.memory) % 16 + 256)) + 15 & ~15
        fp = sp + 160
        slot = fp - 8 * (7 if self.version == 8 else self.cpu.bcp_slot)
        frames = {sp + 16: fp, sp + 24: called, sp + 48: fp, sp + 56: stubs[0] + 8}
        frames |= {slot: bcp, slot - 8: slot - 8, fp - 24: method, fp - 8: fp + 16}
        frames |= {fp: fp + 32, fp + 8: stubs[1] + 8, fp + 40: LIBJVM + 8}
        for address, value in frames.items():
            self.put(address, value)
        return sp, fp


def seed(version, cpu):
    jvm = Jvm(version, cpu)
    jvm.add_thread()
    _, pool = jvm.make_class("hive/Bee+0x1", "Bee.java", "fly", "buzz")
    (outer, bcp), (inner, _) = jvm.method(pool, 2), jvm.method(pool, 3)
    stubs, code, called = jvm.add_code(outer, inner)
    sp, fp = jvm.add_stack(stubs, called, outer, bcp)
    parts = [part(IMAGE, struct.pack("<4Q", 0, LIBJVM, LIBJVM + 4096, cpu.abi) + b"/libjvm.so")]
    for name, address in jvm.exports.items():
        parts.append(part(EXPORT, struct.pack("<3Q", address, 8, 0) + name.encode()))
    parts.append(part(MEMORY, struct.pack("<Q", BASE) + jvm.memory))
    for pc in called, *range(code, code + 32, 4), *stubs:
        registers = {cpu.pc: pc, cpu.sp: sp, cpu.fp: fp, cpu.link: called, 13: sp + 32}
        for number, value in registers.items():
            parts.append(part(REGISTER, struct.pack("<IIQ", 0, number, value)))
        parts += [part(FRAME, struct.pack("<2Q", pc, sp)), part(STACK, bytes(8))]
    return b"".join(parts)


def hotspot(_):
    return (seed(version, cpu) for version in (8, 11, 17, 21) for cpu in CPUS)
