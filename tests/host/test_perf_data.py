# SPDX-License-Identifier: GPL-2.0-or-later
"""perf.data files with planted answers: other machines, other kernels, losses and damage."""

import json
import os
import re
import struct

import pytest

from harness.perf_data import (
    FIXED_SWITCH,
    IN_KERNEL,
    MS,
    NUMBERED_SWITCH,
    SHIFTED_SWITCH,
    WAKING,
    PerfData,
)
from harness.programs import SOURCES
from host.perf_tool import stacks
from host.profiles import refusal, run, stats, write
from lib import host

BASE, STACK, KERNEL = 0x400000, 0x7000, 0xFFFFFFFF90000000
CALLS = """
__attribute__((noinline)) void leaf(void) { for (;;); }
__attribute__((noinline)) void middle(void) { volatile int x; leaf(); x = 1; }
void _start(void) { volatile int x; middle(); x = 1; }
"""


def link(folder, compiler, source, *flags):
    """Gives the program, which is to be mapped at BASE, and its functions' addresses."""
    program = folder / "program"
    layout = f"-Wl,--build-id=0xbee0bee0,--eh-frame-hdr,-z,noseparate-code,-Ttext-segment={BASE:#x}"
    host.run(*compiler.split(), "-g", "-nostdlib", "-static", layout, *flags, "-o", program, source)
    symbols = [line.split() for line in host.run("nm", program).splitlines()]
    return program, {words[2]: int(words[0], 16) & ~1 for words in symbols}


def return_address(objdump, program, callee):
    lines = host.run(objdump, "-d", program).splitlines()
    call = next(i for i, line in enumerate(lines) if re.search(rf"\t(call|bl).*<{callee}>", line))
    return int(lines[call + 1].split(":")[0], 16)


def mapped(program, **options):
    data = PerfData(**options)
    data.name(100, "app")
    data.map(100, BASE, 4096, str(program), b"\xbe\xe0\xbe\xe0")
    return data


# The compiler; perf's arch, ABI and count of registers; its numbers for the sp, pc and lr.
MACHINES = {
    "x86-64": ("gcc", "x86_64", 2, 24, 7, 8, None),
    "i386": ("gcc -m32 -fno-pic", "i686", 1, 16, 7, 8, None),
    "i386-on-x86-64": ("gcc -m32 -fno-pic", "x86_64", 1, 24, 7, 8, None),
    "arm64": ("aarch64-linux-gnu-gcc", "aarch64", 2, 33, 31, 32, 30),
    "arm": ("arm-linux-gnueabihf-gcc", "armv7l", 1, 16, 13, 15, 14),
    "arm-on-arm64": ("arm-linux-gnueabihf-gcc", "aarch64", 1, 33, 13, 15, 14),
}


@pytest.mark.parametrize("machine", MACHINES)
def test_copies_from_each_kind_of_machine_are_unwound(beeread, tmp_path, machine):
    compiler, arch, abi, nr_regs, sp, pc, link_register = MACHINES[machine]
    source = write(tmp_path / "calls.c", CALLS)
    program, at = link(tmp_path, compiler, source, "-O0", "-fomit-frame-pointer")
    objdump = compiler.split()[0].replace("gcc", "objdump")
    # The thread is at the first instruction of middle(), which _start() has just called.
    returns_to = return_address(objdump, program, "middle") | machine.endswith(("arm", "on-arm64"))
    regs, stack = [0] * nr_regs, bytes(64)
    regs[sp], regs[pc] = STACK, at["middle"]
    if link_register:
        regs[link_register] = returns_to
    else:
        stack = struct.pack("<Q", returns_to) + stack
    data = mapped(program, arch=arch, regs=2**nr_regs - 1)
    data.copy(MS, 100, abi, regs, stack)
    for form in data.as_file(), data.as_pipe():
        assert stacks(beeread, "-i", write(tmp_path / "x", form)) == {"app;_start;middle": 1}


def test_a_chain_is_whole_only_if_every_link_holds(beeread, tmp_path):
    program, at = link(tmp_path, "gcc", SOURCES / "own_entry.c", "-O0")
    callers = [return_address("objdump", program, callee) for callee in ("leaf", "middle", "outer")]
    data = mapped(program)
    data.sample(1 * MS, 100, [at["leaf"] + 20, *callers])
    data.sample(2 * MS, 100, [at["leaf"], *callers[1:]])  # before it has made its frame
    data.sample(3 * MS, 100, [at["leaf"] + 20, callers[0], 0x1234, callers[2]])
    assert stacks(beeread, "-i", write(tmp_path / "x", data.as_file())) == {
        "app;_start;outer;middle;leaf": 1,
        "app;[truncated];_start;outer;leaf": 1,
        "app;[truncated];middle;leaf": 1,
    }


def kernel_sample(build_id):
    data = PerfData()
    data.map(2**32 - 1, KERNEL, 4096, "[kernel.kallsyms]_text", build_id, KERNEL, IN_KERNEL)
    data.name(100, "worker")
    data.sample(MS, 100, kernel=[KERNEL + 0x210, KERNEL + 0x110])
    return data.as_file()


def test_another_kernel_is_named_only_from_its_own_symbols(beeread, tmp_path):
    path, env = write(tmp_path / "x", kernel_sample(b"\xab\xcd")), {"HOME": str(tmp_path)}
    assert stacks(beeread, "-i", path, env=env) == {"worker;[kernel]_[k];[kernel]_[k]": 1}
    assert "run 'perf archive'" in run(beeread, "-i", path, env=env).stdout

    # They are from another boot, where it lay elsewhere.
    cached = tmp_path / ".debug/.build-id/ab/cd"
    cached.mkdir(parents=True)
    symbols = "000 T _text", "000 T _stext", "100 T kthread", "200 t work", "fff T _etext"
    write(cached / "kallsyms", "".join(f"ffffffff81000{line}\n" for line in symbols))
    assert stacks(beeread, "-i", path, env=env) == {"worker;kthread_[k];work_[k]": 1}


def test_vmlinux_names_a_kernel_of_its_own_build(beeread, tmp_path):
    functions = "".join(
        f".org {at}\n.type {name}, @function\n{name}: nop\n.size {name}, 256\n"
        for at, name in ((0x100, "kthread"), (0x200, "work"))
    )
    start = ".globl _start, _text, _stext\n_text:\n_stext:\n_start:\n"
    source = write(tmp_path / "k.s", f"{start}{functions}.org 999\n")
    vmlinux, _ = link(tmp_path, "gcc", source)
    expected = {b"\xbe\xe0\xbe\xe0": "kthread_[k];work_[k]", b"\1": "[kernel]_[k];[kernel]_[k]"}
    for build_id, names in expected.items():
        path = write(tmp_path / "x", kernel_sample(build_id))
        assert stacks(beeread, "-i", path, "--vmlinux", vmlinux) == {f"worker;{names}": 1}


def test_generated_code_is_named_from_a_map_under_symfs(beeread, tmp_path):
    data = PerfData()
    data.name(100, "vm")
    data.map(100, 0x5000, 4096, "//anon")
    data.sample(MS, 100, [0x5010])
    (tmp_path / "tmp").mkdir()
    write(tmp_path / "tmp/perf-100.map", "5000 20 hot\n")
    path = write(tmp_path / "x", data.as_file())
    assert stacks(beeread, "-i", path, "--symfs", tmp_path) == {"vm;[truncated];hot": 1}


def waits():
    """t100 is off its CPU for 6 ms. CPU 1's records come last, as from a ring read later."""
    data = PerfData(sched=True)
    data.switch(1 * MS, 0, 0, 100)
    data.switch(2 * MS, 100, 2 | 128, 0)
    data.switch(8 * MS, 0, 0, 100)
    data.switch(9 * MS, 100, 2048, 0)
    data.switch(1 * MS, 0, 0, 200, cpu=1)
    data.waking(7 * MS, 200, 100, cpu=1)
    return data


@pytest.mark.parametrize("form", [PerfData.as_file, PerfData.as_pipe])
def test_switches_follow_the_recorded_kernel_s_format(beeread, tmp_path, form):
    path = write(tmp_path / "x", form(waits()))
    assert sum(stacks(beeread, "-i", path, "--view", "off-cpu").values()) == pytest.approx(
        6000, abs=1
    )
    log = run(beeread, "-i", path, "--format", "ndjson").stdout
    assert '"uninterruptible"' in log and '"preempted"' in log


@pytest.mark.parametrize(
    "switch_format, bits_of, preempted",
    [
        (SHIFTED_SWITCH, lambda number: 1 << number, 0x100),
        (NUMBERED_SWITCH, lambda number: number, 0x1000),
        (FIXED_SWITCH, lambda number: (1 << number) >> 1, 0x100),
    ],
    ids=["shifted", "numbered", "fixed"],
)
def test_states_that_belie_their_format(beeread, tmp_path, switch_format, bits_of, preempted):
    data = PerfData(sched=True, switch_format=switch_format)
    data.name(2, "kthreadd")
    data.map(202, 0x10000, 0x1000, "/throttled")
    names = "runnable sleeping uninterruptible stopped traced dead zombie parked".split()
    left = [(0, preempted, "preempted")]
    left += [(100 + i, bits_of(i), name) for i, name in enumerate(names)]
    left += [(200, preempted, "preempted"), (2, bits_of(8), "idle"), (201, bits_of(8), "idle")]
    left += [(0, preempted, "preempted"), (202, preempted, "preempted")]
    following = [tid for tid, _, _ in left[1:]] + [0]
    for time, ((tid, bits, _), next_tid) in enumerate(zip(left, following), 1):
        data.switch(time * MS, tid, bits, next_tid)
    log = run(beeread, "-i", write(tmp_path / "x", data.as_file()), "--format", "ndjson").stdout
    switches = [event for event in map(json.loads, log.splitlines()) if event["type"] == "switch"]
    assert [event["state"] for event in switches] == [name for _, _, name in left]


@pytest.mark.parametrize("tracepoint", ["sched_waking", "sched_wakeup"])
def test_a_wakeup_on_its_targets_cpu_is_not_credited_to_a_bystander(beeread, tmp_path, tracepoint):
    names = "_text", "ttwu_do_wakeup", "try_to_wake_up", "sched_ttwu_pending", "other", "_etext"
    wakeup, waker, pending, other = (KERNEL + 0x100 * i + 1 for i in range(1, 5))
    cached = tmp_path / ".debug/.build-id/ab/cd"
    cached.mkdir(parents=True)
    symbols = (f"{KERNEL + 0x100 * i:x} T {name}\n" for i, name in enumerate(names))
    write(cached / "kallsyms", f"{KERNEL:x} T _stext\n" + "".join(symbols))
    flags = {"task": 0, "hardirq": 8, "softirq": 16}
    # Who runs on CPU 0, its context, the target's CPU, the kernel's frames, and whether it is sure.
    hits = [
        (200, "task", 0, [], True),
        (200, "softirq", 0, [], True),
        (200, "hardirq", 1, [], True),
        (200, "hardirq", 0, [wakeup, other, waker], True),
        (200, "hardirq", 0, [wakeup, other, pending, other, other, other, waker], False),
        (200, "hardirq", 0, [], False),
        (0, "task", 0, [], False),
        (9, "task", 0, [], False),
    ]
    data = PerfData(sched=True)
    data.formats = data.formats[0], (tracepoint, *WAKING[1:])
    data.map(2**32 - 1, KERNEL, 4096, "[kernel.kallsyms]_text", b"\xab\xcd", KERNEL, IN_KERNEL)
    data.name(9, "migration/0")
    data.switch(MS, 0, 0, 200)
    for i, (actor, context, cpu, kernel, _) in enumerate(hits, 2):
        raw = struct.pack(
            "<HBBIHHIII8s", 3, flags[context], 0, actor, 24, 8, 100 + i, 120, cpu, b"t"
        )
        data.sample(
            i * MS, actor, kernel=kernel, event=3, rest=struct.pack("<I", 36) + raw + bytes(4)
        )
    path, env = write(tmp_path / "x", data.as_file()), {"HOME": str(tmp_path)}
    log = map(
        json.loads, run(beeread, "-i", path, "--format", "ndjson", env=env).stdout.splitlines()
    )
    is_exact = tracepoint == "sched_waking"
    assert [event["context"] for event in log if event["type"] == "waking"] == [
        context if is_sure or is_exact else "unknown" for _, context, _, _, is_sure in hits
    ]
    assert ("record sched:sched_waking" in run(beeread, "-i", path, env=env).stdout) != is_exact


def test_births_before_the_switches_begin_are_not_on_the_timeline(beeread, tmp_path):
    data = waits()
    data.fork(MS // 2, 100, 300)
    data.fork(20 * MS, 100, 301)
    threads = stats(beeread, "-i", write(tmp_path / "x", data.as_file()))["tables"]["threads"]
    assert {row["tid"]: row["runnable"] for row in threads["rows"] if row["runnable"] > 1} == {
        100: pytest.approx(MS, abs=1)
    }


def test_losses_are_counted_in_the_output(beeread, tmp_path):
    data = PerfData()
    data.sample(1 * MS, 100, [1])
    data.lost(5 * MS, 42)
    data.add(13, struct.pack("<Q", 45))  # the event's own count, which perf adds at the end
    report = run(beeread, "-i", write(tmp_path / "x", data.as_file())).stdout
    assert "lost 45 samples: perf fell behind" in report


@pytest.mark.parametrize("runs", [3, 100])
def test_runs_of_records_that_overlap_in_time_are_all_read(beeread, tmp_path, runs):
    """perf writes each CPU's ring in turn, so time order jumps about the file."""
    data, each = PerfData(), 6000 // runs
    for number in range(runs):
        data.name(100 + number, f"t{number}")
        for turn in range(each):
            data.sample(MS + turn * runs + number, 100 + number, [1] * (1 + turn % 7))
    found = stacks(beeread, "-i", write(tmp_path / "x", data.as_file()))
    by_thread = {stack.split(";")[0]: count for stack, count in found.items()}
    assert by_thread == {f"t{number}": each for number in range(runs)}


def three_samples(**options):
    data = PerfData(**options)
    for number in 1, 2, 3:
        data.sample(number * MS, 100, [1])
    return data


def test_a_file_that_is_cut_short_gives_what_it_has_and_says_so(beeread, tmp_path):
    data = three_samples()
    for whole in data.as_file(), data.as_pipe():
        path = write(tmp_path / "x", whole[: whole.index(data.records[2]) + 20])
        done = run(beeread, "-i", path, "--format", "folded")
        assert done.stdout.endswith(" 2\n") and "is cut short" in done.stderr
        assert "did not finish" in run(beeread, "-i", path).stdout


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"2ELIFREP" + bytes(200), "from a big-endian machine"),
        (b"PERFILE2" + bytes(200), "damaged near byte"),
        (three_samples().as_pipe() + bytes(8), "damaged near byte"),
        (three_samples().as_pipe() + struct.pack("<IHH", 9, 0, 8), "damaged near byte"),
        (three_samples().as_pipe() + struct.pack("<IHH", 71, 0, 8), "with a hardware trace"),
        (three_samples(bits=1 << 38).as_file(), "with deferred call chains"),
        (mapped("/app").as_file(), "with no samples"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_refused_by_name(beeread, tmp_path, content, cause):
    path, saved = write(tmp_path / "x", content), tmp_path / "x.bee"
    assert cause in refusal(beeread, "-i", path, "-o", saved) and not saved.exists()


def test_copies_from_an_unknown_machine_are_refused(beeread, tmp_path):
    data = PerfData(arch="s390x", regs=1)
    data.copy(MS, 100, 2, [0], bytes(8))
    assert "from s390x" in refusal(beeread, "-i", write(tmp_path / "x", data.as_file()))


def test_only_one_perf_data_converts(beeread, tmp_path):
    path, saved = write(tmp_path / "x", three_samples().as_file()), tmp_path / "x.bee"
    for inputs in (path, "-i", path), (write(tmp_path / "y", "a 1\n"),):
        assert "makes a capture" in refusal(beeread, "-i", *inputs, "-o", saved, status=2)
    os.rename(path, saved)
    assert "is also the input" in refusal(beeread, "-i", saved, "-o", saved, status=2)
