# SPDX-License-Identifier: GPL-2.0-or-later
"""Makes captures by hand, so that replay can be tested with no module and no guest.

    capture = Capture()
    worker = capture.thread(100, "worker")
    capture.sample(5 * MS, worker, capture.stack("main", "read", "vfs_read_[k]"))
    capture.save(tmp_path / "x.bee")

Times are nanoseconds from the start, and calls must come in time order. Thread 0 is idle.
"""

import enum
import os
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import quote

US, MS, S = 10**3, 10**6, 10**9
START, BOOTTIME, REALTIME = 1000 * S, 1500 * S, 1_700_000_000 * S
IDLE = 0
TOOL = Path(__file__).resolve().parents[2] / "build/tools/make_capture"

# As in user/capture/event.h and user/base/stop.h.
Recorded = enum.IntFlag(
    "Recorded",
    "SAMPLES SCHED TASKS OFFCPU_STACKS WAKER_STACKS IRQ IPI WORK IDLE FREQUENCY COUNTERS SCOPES",
)
Span = enum.IntEnum("Span", "HARDIRQ SOFTIRQ IPI WORK", start=0)
ProcessFlag = enum.IntFlag("ProcessFlag", "KERNEL OUTSIDER FOLLOWED RECORDER HAS_UID")
NameFlag = enum.IntFlag(
    "NameFlag",
    "INLINED UNKNOWN SYMBOLS_TOO_LARGE DWARF_TOO_LARGE DWARF_UNREADABLE SPLIT_DWARF_MISSING",
)
FileKind = enum.IntEnum("FileKind", "ELF KERNEL MODULE VDSO JIT RUNTIME", start=0)
Context = enum.IntEnum("Context", "TASK SOFTIRQ HARDIRQ", start=0)
Loss = enum.IntEnum("Loss", "SAMPLES SCHED TASKS MAPPINGS DETAIL", start=0)
State = enum.IntEnum(
    "State",
    "PREEMPTED RUNNABLE SLEEPING UNINTERRUPTIBLE STOPPED TRACED DEAD ZOMBIE PARKED IDLE",
    start=0,
)
WaitKind = enum.IntEnum(
    "WaitKind",
    "OTHER FILE FAULT SOCKET PIPE DEVICE EVENT POLL CHILD TIMER SIGNAL FILE_LOCK SEMAPHORE FUTEX "
    "MUTEX RWLOCK CONDITION THREAD",
    start=0,
)
WaitFlag = enum.IntFlag(
    "WaitFlag", "WRITES LISTENS ACCEPTED CONNECTED HELD_BY_PROCESS INHERITS KEEPS_NO_OWNER"
)
Stop = enum.IntEnum(
    "Stop",
    "ROOT KERNEL_ONLY COPY_LIMIT CONTEXT_LIMIT SHED UNREADABLE NO_MAPPING NO_FILE NO_RULE STUCK "
    "DEPTH OUTSIDER DEFERRED OVERHEAD HEAP_GENERATED HEAP_REFUSED KERNEL_GAP HEAP_MUSL "
    "GENERATED UNCOVERED FRAMELESS STACK_SWITCH CHAIN NOT_TAKEN JIT_FRAME VIRTUAL_THREAD",
    start=0,
)


def _spell(value: Any) -> str:
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, list):
        return ",".join(map(_spell, value))
    return quote(os.fsencode(value))


def _line(verb: str, fields: dict[str, Any]) -> str:
    return " ".join([verb, *(f"{key}={_spell(value)}" for key, value in fields.items())])


class Capture:
    """Keyword arguments are the keys that tests/tools/make_capture.c reads."""

    def __init__(self, **machine: Any) -> None:
        self.now = 0
        self._lines: list[str] = []
        self._definitions: dict[tuple[str, int], dict[str, Any]] = {}
        self._serials: dict[Any, int] = {}
        self._delivered = self._lost = 0
        self._machine = {
            "hostname": "hive",
            "release": "6.1.0",
            "version": "#1 SMP",
            "arch": "x86_64",
            "recorder": "beeread 0",
            "cpus": 2,
            "page_size": 4096,
            "start": START,
            "boottime": BOOTTIME,
            "realtime": REALTIME,
            "recorded": Recorded.SAMPLES | Recorded.SCHED | Recorded.TASKS,
            "event": "cpu-clock",
            "hz": 100,
            "stack_bytes": 65536,
            **machine,
        }
        self.segment(0)

    def add(self, verb: str, time: int | None = None, **fields: Any) -> None:
        """Adds one line of the description."""
        self.now = self.now if time is None else time
        self._lines.append(_line(verb, {"time": START + self.now, **fields}))

    def segment(self, time: int) -> None:
        """Starts a segment, and defines everything again."""
        self.add("segment", time)
        self.add("machine", **self._machine)
        for (verb, _), fields in self._definitions.items():
            self.add(verb, **fields)

    def _define(self, verb: str, **fields: Any) -> int:
        serial = len(self._definitions) + 1
        self._definitions[verb, serial] = {"serial": serial, **fields}
        self.add(verb, serial=serial, **fields)
        return serial

    def _define_once(self, verb: str, **fields: Any) -> int:
        key = _line(verb, fields)
        if key not in self._serials:
            self._serials[key] = self._define(verb, **fields)
        return self._serials[key]

    def update(self, time: int, serial: int, **fields: Any) -> None:
        """Gives new facts about a thread or a process."""
        verb = "thread" if ("thread", serial) in self._definitions else "process"
        self._definitions[verb, serial].update(fields)
        self.add(verb, time, **self._definitions[verb, serial])

    def process(self, pid: int, *arguments: str, **fields: Any) -> int:
        return self._define("process", pid=pid, command="\0".join(arguments), **fields)

    def thread(self, tid: int, name: str | bytes, process: int = 0, priority: int = 120) -> int:
        """Without a process, it leads one of its own."""
        process = process or self.process(tid, os.fsdecode(name), parent=1)
        return self._define("thread", tid=tid, name=name, process=process, priority=priority)

    def file(self, path: str, kind: int = FileKind.ELF, **fields: Any) -> int:
        return self._define_once("file", path=path, kind=kind, **fields)

    def frame(self, file: int, offset: int, *functions: str | bytes, **fields: Any) -> int:
        """Each function is inlined into the one before it. With none, replay must name it."""
        known = len(self._definitions)
        frame = self._define_once("frame", file=file, offset=offset)
        for depth, function in enumerate(functions if frame > known else ()):
            flags = NameFlag.INLINED if depth else 0
            self._define("name", **{"frame": frame, "function": function, "flags": flags, **fields})
        return frame

    def _frame_of(self, function: str) -> int:
        offset = 16 * self._serials.setdefault(("offset", function), len(self._serials) + 1)
        if function.endswith("_[k]"):
            return self.frame(self.file("[kernel]", FileKind.KERNEL), offset, function[:-4])
        return self.frame(self.file("/opt/hive/program", build_id=b"\xbe\xe0"), offset, function)

    def stack(self, *frames: str | int, stop: int = Stop.ROOT) -> int:
        """Outermost first: frames, or names of functions. A kernel function ends in _[k]."""
        serials = [self._frame_of(frame) if isinstance(frame, str) else frame for frame in frames]
        return self._define_once("stack", frames=serials, stop=stop)

    def wait(self, kind: int, call: str, name: str | bytes = "", **fields: Any) -> int:
        """For the "wait" of a switch. Those of one kind and name are on one object."""
        key = ("identity", kind, name)
        identity = self._serials.setdefault(key, len(self._serials) + 1) if name else 0
        fields = {"kind": kind, "call": call, "name": name, "identity": identity, **fields}
        return self._define_once("wait", **fields)

    def _record(self, verb: str, time: int, thread: int, **fields: Any) -> None:
        self._delivered += 1
        self.add(verb, time, thread=thread, **fields)

    def running(self, time: int, thread: int, cpu: int = 0) -> None:
        self.add("running", time, thread=thread, cpu=cpu)

    def sample(self, time: int, thread: int, stack: int = 0, **fields: Any) -> None:
        self._record("sample", time, thread, **{"stack": stack, "period": 10 * MS, **fields})

    def switch(
        self, time: int, thread: int, to: int, state: int = State.SLEEPING, **fields: Any
    ) -> None:
        state = state if thread else State.RUNNABLE
        self._record("switch", time, thread, next=to, state=state, **fields)

    def waking(self, time: int, thread: int, target: int, **fields: Any) -> None:
        self._record("waking", time, thread, target=target, **fields)

    def waiting(self, time: int, thread: int, state: int = State.SLEEPING, **fields: Any) -> None:
        self.add("waiting", time, thread=thread, state=state, **fields)

    def blocked_on(self, time: int, thread: int, wait: int, holder: int = 0) -> None:
        self.add("blocked_on", time, thread=thread, wait=wait, holder=holder)

    def begin(self, time: int, thread: int, kind: int, name: str, **fields: Any) -> None:
        self._record("span_begin", time, thread, kind=kind, name=name, **fields)

    def end(self, time: int, thread: int, kind: int, **fields: Any) -> None:
        self._record("span_end", time, thread, kind=kind, **fields)

    def fork(self, time: int, thread: int, child: int, cpu: int = 0) -> None:
        self._record("fork", time, thread, child=child, cpu=cpu)

    def exec(self, time: int, thread: int, cpu: int = 0) -> None:
        self._record("exec", time, thread, cpu=cpu)

    def exit(self, time: int, thread: int, cpu: int = 0) -> None:
        self._record("exit", time, thread, cpu=cpu)

    def lost(self, time: int, kind: int, count: int = 0, duration: int = 0, cpu: int = 0) -> None:
        """A gap opens with a count of 0, and closes with its count and duration."""
        self._lost += count if kind != Loss.MAPPINGS else 0
        self.add("lost", time, kind=kind, count=count, duration=duration, cpu=cpu)

    def save(self, path: Path, end: int | None = None, killed: bool = False) -> Path:
        """Ends 1 ms after the last event, unless told when."""
        time = START + (self.now + MS if end is None else end)
        counts = {"produced": self._delivered + self._lost, "delivered": self._delivered}
        ending = [] if killed else [_line("end", {"time": time, **counts})]
        lines = [*self._lines, *ending, _line("flush", {"time": time}), ""]
        subprocess.run([TOOL, path], input="\n".join(lines), text=True, check=True)
        return path
