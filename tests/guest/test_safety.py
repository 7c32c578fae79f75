# SPDX-License-Identifier: GPL-2.0-or-later
"""The module under abuse. Any complaint in the kernel's log fails a test by itself."""

import json
import re

import pytest

from harness.recordings import BACKGROUND, EVERYTHING, Stacks
from lib import build
from lib.host import CHECKOUT

KPTR_RESTRICT = "/proc/sys/kernel/kptr_restrict"


@pytest.mark.smoke
def test_random_calls_get_a_result_or_an_errno(guest):
    done = guest.run(f"{guest.compile('random_calls', '-D_FILE_OFFSET_BITS=64')} 1 6")
    assert all(int(successes) > 0 for successes in done.stdout.split())


@pytest.mark.needs("USER_NS")
def test_neither_a_user_namespace_nor_a_passed_descriptor_gives_access(guest):
    ask = "import fcntl; fcntl.ioctl(3, 0xBE80, bytes([32]) + bytes(31))"
    done = guest.run(
        f"""
        exec 3<> /dev/beeprof
        /usr/bin/python3 -S -c '{ask}'
        if setpriv --bounding-set -sys_admin /usr/bin/python3 -S -c '{ask}'; then exit 1; fi
        limit=/proc/sys/user/max_user_namespaces  # which is 0 on EL 7
        [ ! -e $limit ] || echo 100 > $limit
        if unshare -Ur beeread -o out.svg; then exit 1; fi
        """
    )
    assert "PermissionError" in done.stderr and "no permission to open" in done.stderr


@pytest.mark.needs("x86_64", "TRACEPOINTS")
def test_wild_stack_pointers_give_cut_stacks(guest, workdir):
    wild, nanosleep = guest.compile("wild_stack"), 35
    addresses = "0 13 0x7fffffffeff9 0x8000000000000000 0xffffffff81000000 0xffffffffffffffff"
    guest.run(
        f"""
        for address in {addresses}; do
            {wild} $address &
            until grep -q "^{nanosleep} " /proc/$!/syscall; do sleep 0.05; done
        done
        beeread -d 1s -p $$ --view wall -o out.folded
        """
    )
    stacks = Stacks.read(workdir / "out.folded").through("wild_stack", "hrtimer_nanosleep_[k]")
    assert stacks and all(stack[1:3] == ("[truncated]", "main") for stack in stacks)


@pytest.mark.smoke
@pytest.mark.needs("TRACEPOINTS")
def test_memory_beside_a_stack_is_never_read(guest):
    program = guest.compile("neighbours", "-fno-omit-frame-pointer", "-D_FILE_OFFSET_BITS=64")
    scenes = ["fibre", "chain", "signal", "memo"] + ["device"] * ("CONFIG_DEVMEM" in guest.config)
    done = guest.run(f"for scene in {' '.join(scenes)}; do {program} $scene; done")
    assert done.stdout.splitlines() == [f"{scene}: own 1, foreign 0" for scene in scenes]


@pytest.mark.only_on("6.1-armhf")
def test_hooks_on_32_bit_arm_neither_lock_nor_print(guest, workdir):
    # The kernel's unwinder prints if it is led into a module that has no tables, as this build is.
    flags = f"KCFLAGS=-fno-unwind-tables -include {CHECKOUT}/tests/fixtures/pi_uaccess.h"
    module = build.module(guest.kernel, flags, variant="pi")
    done = guest.run(
        f"""
        rmmod beeprof; insmod {module}
        beeread --no-inlines -S offcpu,waker --off-cpu -o out.folded -- sh -c '
            sleep 0.2; dd if=/dev/zero of=file bs=4k count=100 conv=fsync status=none'
        dmesg
        """
    )
    assert "unwind:" not in done.stdout
    stacks = Stacks.read(workdir / "out.folded")
    asleep = stacks.through("sleep", "do_nanosleep_[k]")
    assert asleep and not asleep.through("[truncated]_[k]")
    # The work folder is on 9p, which is a module.
    in_module = stacks.through("dd", "p9_client_rpc_[k]")
    assert in_module == in_module.through("[truncated]_[k]") != {}
    assert in_module.where(lambda stack: stack[1] != "[truncated]")


@pytest.mark.needs("HOTPLUG_CPU", "x86_64")
def test_a_cpu_that_comes_online_is_sampled_and_its_mappings_seen(guest, workdir):
    guest.run(
        BACKGROUND
        + f"""
        online=/sys/devices/system/cpu/cpu1/online
        trap 'echo 1 > $online' EXIT
        for name in first again; do cp {guest.compile("three_to_one")} /run/$name; done
        echo 0 > $online
        start_recording -d 1h {EVERYTHING} -o out.folded
        for name in first again; do
            echo 1 > $online
            sleep 1.5
            taskset -c 1 /run/$name 0.6
            echo 0 > $online
        done
        end_recording
        """
    )
    stacks = Stacks.read(workdir / "out.folded")
    assert stacks.through("_start", "main", "heavy").threads() == {"first", "again"}


def test_a_planted_link_is_replaced_and_not_followed(guest, workdir):
    (workdir / "precious").write_text("precious")
    for name in ("out.svg", "beeprof.bee"):
        (workdir / name).symlink_to("precious")
    guest.run("beeread -o out.svg -- true")
    assert (workdir / "precious").read_text() == "precious"
    assert not (workdir / "out.svg").is_symlink()


def test_a_closed_pipe_is_a_failure_and_what_was_sent_opens(guest):
    done = guest.run(
        """
        beeread -d 1h -D - | head -c 12k > x.bee
        echo status ${PIPESTATUS[0]}
        beeread -i x.bee -I || echo replay $?
        """
    )
    assert "Broken pipe" in done.stderr
    assert "status 1\n" in done.stdout and "replay 1\n" in done.stdout
    assert "ending: cut short" in done.stdout


@pytest.mark.needs("TRACEPOINTS")
def test_no_kernel_address_reaches_a_file(guest, workdir):
    done = guest.run(
        f"""
        beeread {EVERYTHING} -o out.ndjson -o out.pb -- sh -c 'ls /usr; sync; sleep 0.3' > /dev/null
        grep -w _stext /proc/kallsyms
        """
    )
    text_start = int(done.stdout.split()[0], 16)
    log = (workdir / "out.ndjson").read_text()
    stacks = [event for event in map(json.loads, log.splitlines()) if event["type"] == "stack"]
    offsets = [frame["offset"] for s in stacks for frame in s["frames"] if frame.get("kernel")]
    assert offsets and max(offsets) < min(text_start - (1 << 25), 1 << 32)
    upper_digits = f"{text_start:x}"[:-6].encode()
    for name in ("out.ndjson", "out.pb"):
        assert not re.search(
            rb"\b(0x)?" + upper_digits + rb"[0-9a-f]{6}\b", (workdir / name).read_bytes()
        )


def test_the_module_names_addresses_only_for_those_who_may_see_them(guest):
    done = guest.run(
        f"""
        trap "echo $(cat {KPTR_RESTRICT}) > {KPTR_RESTRICT}" EXIT
        ask={guest.compile("ask_symbol")}
        for level in 0 1 2; do echo $level > {KPTR_RESTRICT}; $ask; done
        echo 1 > {KPTR_RESTRICT}
        $ask without-syslog
        """
    )
    assert done.stdout.splitlines() == ["answered", "answered", "refused", "refused"]


@pytest.mark.needs("SECURITY_LOCKDOWN_LSM", "x86_64")
def test_a_kernel_locked_down_for_confidentiality_is_refused(guest):
    done = guest.run(
        """
        mount -t securityfs none /sys/kernel/security
        echo confidentiality > /sys/kernel/security/lockdown
        ! beeread -o out.svg -- true
        """
    )
    guest.retire()  # There is no way back from a lockdown.
    assert "locked down for confidentiality" in done.stderr
