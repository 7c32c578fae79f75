# SPDX-License-Identifier: GPL-2.0-or-later
"""Kernels and machines that are not Debian's, and what `beeread --check` says of each."""

import re

import pytest

from harness.exports import unknown_imports
from harness.recordings import Stacks
from lib import build
from lib.arch import ARMHF, X86_64
from lib.host import run

MB = 10**6


@pytest.mark.smoke
def test_the_module_imports_only_what_upstream_exports(guest):
    assert unknown_imports(guest.module) == []


@pytest.mark.smoke
@pytest.mark.long
def test_a_static_reader_records_on_a_busybox_root(guest, workdir):
    reader = build.static_reader(guest.kernel.arch)
    if guest.kernel.arch.foreign:
        assert reader.stat().st_size < 2.5 * MB
    guest.run(
        f"""
        root=$(mktemp -d -p /run)
        mkdir $root/{{dev,proc,sys}}
        cp /run/busybox {reader} {guest.compile("three_to_one", "-static", "-funwind-tables")} $root
        unshare --mount chroot $root /busybox sh -ec '
            /busybox mount -t proc proc /proc
            /busybox mount -t sysfs sysfs /sys
            /busybox mount -t devtmpfs devtmpfs /dev
            /beeread -o out.folded -- /three_to_one 1'
        cp $root/out.folded .
        """
    )
    assert Stacks.read(workdir / "out.folded").through("main", "first", "heavy")


@pytest.mark.only_on("6.1-armhf", "appliance")
@pytest.mark.vm(cpus=1, memory_mb=128)
def test_a_small_board_records_in_16_mb(guest, workdir):
    done = guest.run(
        f"""
        {build.static_reader(guest.kernel.arch)} -D - -- sh -c '
            python3 -c "sum(range(10**6))"; head -c 300k /usr/bin/python3 | xz -0 >/dev/null
            grep VmHWM /proc/$PPID/status; grep -F "[beeprof]" /proc/vmallocinfo' >out.bee
        """
    )
    reader_bytes = 1024 * int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1])
    # The rings are in both figures, since the reader maps them.
    module_bytes = sum(map(int, re.findall(r"^0x\S+\s+(\d+)", done.stderr, re.MULTILINE)))
    print(f"{reader_bytes=} {module_bytes=}")
    assert module_bytes and reader_bytes + module_bytes < 16 * MB
    replay = "-i", workdir / "out.bee", "--interpreter-frames", "-o", workdir / "out.folded"
    run(build.reader(X86_64), *replay)
    assert Stacks.read(workdir / "out.folded").through("_PyEval_EvalFrameDefault")


@pytest.mark.only_on("6.1-arm64", "6.12-arm64")
def test_a_32_bit_reader_records_on_a_64_bit_kernel(guest, workdir):
    guest.run(f"{build.reader(ARMHF)} -o out.folded -- {guest.compile('three_to_one')} 1")
    stacks = Stacks.read(workdir / "out.folded")
    assert stacks.through("_start", "main", "first", "heavy")
    assert stacks.where(lambda stack: any(re.match(r"el0.*_\[k\]", frame) for frame in stack))


def check(guest, before=""):
    done = guest.run(f"{before} beeread --check", check=False)
    rows = re.findall(r"^(yes|no) +([^:\n]+)(?:: (.*))?", done.stdout, re.MULTILINE)
    assert all((answer == "no") == bool(remedy) for answer, _, remedy in rows)
    return done.returncode, {ability: remedy for _, ability, remedy in rows}


@pytest.mark.smoke
def test_check_agrees_with_the_kernels_configuration(guest):
    status, remedies = check(guest)
    assert status == 0
    for ability in ("stack samples", "kernel stacks", "kernel names", "processes' mappings"):
        assert remedies[ability] == ""
    config = guest.config
    has_tracepoints = "CONFIG_TRACEPOINTS" in config
    for ability, option, named in (
        ("scheduling", "CONFIG_TRACEPOINTS", "CONFIG_FTRACE"),
        ("interrupts", "CONFIG_TRACEPOINTS", "CONFIG_FTRACE"),
        ("IPIs received", "CONFIG_SMP", "CONFIG_SMP"),
        ("kprobes", "CONFIG_KPROBES", "CONFIG_KPROBES"),
        ("uprobes and USDT", "CONFIG_UPROBES", "CONFIG_UPROBE_EVENTS"),
    ):
        if option in config:
            assert remedies[ability] == ""
        else:
            assert (named if has_tracepoints else "CONFIG_FTRACE") in remedies[ability]


def test_check_names_what_an_administrator_can_change(guest):
    status, remedies = check(
        guest,
        """
        trap "echo $(cat /proc/sys/kernel/kptr_restrict) >/proc/sys/kernel/kptr_restrict" EXIT
        echo 2 >/proc/sys/kernel/kptr_restrict
        rmmod beeprof;
        """.rstrip(),
    )
    assert (status, remedies["stack samples"]) == (0, "")
    assert "modprobe beeprof" in remedies["the module"]
    assert "kptr_restrict" in remedies["kernel names"]


@pytest.mark.needs("SMP", "x86_64", "TRACEPOINTS")
@pytest.mark.long
def test_cpus_that_lack_an_event_are_passed_over_with_a_note(guest, workdir):
    work = f"{guest.compile('pingpong')} 50"
    done = guest.run(
        f"""
        insmod {guest.compile_module("hybrid_pmu")}
        beeread --pmu r1 -o counted.txt -- sh -c 'taskset -c 0 {work}; taskset -c 1 true'
        beeread -e r1 -o module.txt -- true
        beeread -e r1 --source perf -o perf.txt -- true
        beeread -e r2 -- true || echo status $?
        rmmod hybrid_pmu
        """
    )
    for name in "counted", "module", "perf":
        assert "there is no r1 on CPU 1;" in " ".join((workdir / f"{name}.txt").read_text().split())
    table = (workdir / "counted.txt").read_text().split("\nCounters\n")[1]
    assert int(re.search(r"pong +([\d,]+)", table)[1].replace(",", "")) >= 25
    assert "cannot sample r2" in done.stderr and "status 125" in done.stdout
