# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks and names from real recordings."""

import re
import shutil
import subprocess

import pytest

from harness import programs
from harness.awkward import CALLERS_OF_LEAF, callers_of_leaf
from harness.recordings import BACKGROUND, Stacks
from lib import arch, symbols
from lib.workloads import STOCK_PROGRAMS

BUILDS = {
    "x86_64": {"default": [], "i386": ["-m32"]},
    "arm64": {"signed": ["-mbranch-protection=standard"], "armhf": ["-funwind-tables"]},
    "armhf": {"thumb": ["-funwind-tables"], "arm": ["-marm", "-funwind-tables"], "bare": ["-g0"]},
}


def build_for(guest, name, flags):
    if name == "armhf":
        return programs.compile_for(arch.ARMHF, "awkward_frames", *flags)
    return guest.compile("awkward_frames", *flags)


@pytest.mark.smoke
@pytest.mark.needs("TRACEPOINTS")
def test_awkward_frames_are_whole_and_keep_their_names_once_deleted(guest, beeread, workdir):
    builds = dict(BUILDS[guest.arch])
    if guest.arch == "x86_64" and "CONFIG_IA32_EMULATION" not in guest.config:
        del builds["i386"]
    for name, flags in builds.items():
        shutil.copy(build_for(guest, name, flags), workdir / name)
    strip = f"{arch.ARMHF.cross_compile}strip"
    if guest.arch == "armhf":  # or .debug_frame would stand in for the exception index
        subprocess.run([strip, "--strip-debug", *builds], cwd=workdir, check=True)
    names = " ".join(builds)
    guest.run(
        f"""
        mv {names} /var/tmp
        beeread -o live.folded -- sh -ec 'cd /var/tmp; for p in {names}; do ./$p 120; rm $p; done'
        """
    )
    stacks = Stacks.read(workdir / "live.folded")
    for name in builds:
        own = stacks.where(lambda stack: stack[0] == name)
        assert callers_of_leaf(own) == CALLERS_OF_LEAF, name
        assert own.through("[truncated]", "leaf") == {}
    subprocess.run([beeread, "-R", "-o", "host.folded"], cwd=workdir, check=True)
    assert (workdir / "host.folded").read_bytes() == (workdir / "live.folded").read_bytes()


def test_hidden_kernel_addresses_cost_one_warning_and_no_user_name(guest, workdir):
    done = guest.run(
        f"""
        setting=/proc/sys/kernel/kptr_restrict
        trap "echo $(cat $setting) > $setting" EXIT
        echo 2 > $setting
        beeread -o out.folded -- sh -c '
            dd if=/dev/zero of=/dev/null bs=1M count=2000; {guest.compile("awkward_frames")} 50'
        """
    )
    names = {name for stack in Stacks.read(workdir / "out.folded") for name in stack}
    assert done.stderr.count("kptr_restrict") == 1
    # A kernel with Arm's tables cannot unwind all of itself, which leaves a mark that is no name.
    marks = {"[truncated]_[k]"} if "CONFIG_ARM_UNWIND" in guest.config else set()
    assert {name for name in names if name.endswith("_[k]")} - marks == {"[kernel]_[k]"}
    assert "leaf" in names


GENERATED = 'made <at> "run" & time'


@pytest.mark.needs("PID_NS", "TRACEPOINTS")
def test_deep_huge_alternate_and_generated_frames(guest, workdir):
    program = guest.compile("hard_stacks", "-fno-stack-clash-protection")
    guest.run(
        f"""
        cp {program} /var/tmp/hard
        beeread --no-inlines --stack-bytes 512K -o out.folded -- sh -ec '
            /var/tmp/hard; mv /var/tmp/hard /var/tmp/contained
            unshare -mpf sh -ec "mount -t tmpfs x /tmp; /var/tmp/contained generated; sleep 1"'
        """
    )
    stacks = Stacks.read(workdir / "out.folded").through("leaf")
    assert stacks.through("_start", "main", "on_alternate_stack", "handler", "leaf").total() >= 5
    assert stacks.through("_start", "main", "huge_frame", "leaf").total() >= 5
    if "CONFIG_PREEMPT_RT" in guest.config:  # where a copy is at most 16 KiB
        assert stacks.through("deep") == stacks.through("[truncated]", "deep") != {}
    else:
        assert {stack.count("deep") for stack in stacks.through("_start", "deep")} == {1001}
        assert stacks.through("[truncated]").total() <= stacks.total() / 20
    if guest.arch != "armhf":  # where code has no common way to keep frame records
        generated = stacks.through("_start", "through_generated_code", GENERATED, "leaf")
        assert generated.threads() == {"hard", "contained"}


@pytest.mark.needs("x86_64", "TRACEPOINTS")
def test_stripped_go_and_pythons_stubs(guest, workdir):
    subprocess.run(["strip", symbols.build_go(workdir)], check=True)
    python = guest.compile("hard_stacks", "-DAS_PYTHON")
    guest.run(
        f"""
        cp goroutine {python} /var/tmp
        beeread --no-inlines -o out.folded -- sh -ec '
            cd /var/tmp; ./goroutine; ./hard_stacks generated'
        """
    )
    stacks = Stacks.read(workdir / "out.folded")
    whole = stacks.through("runtime.goexit", "main.worker", "main.leaf")
    assert whole.total() >= max(5, stacks.through("main.leaf").total() * 0.95)
    assert stacks.through("_start", "through_generated_code", GENERATED, "leaf").total() >= 5


@pytest.mark.needs("x86_64", "TRACEPOINTS")
def test_go_stays_whole_while_the_reader_is_held_up(guest, workdir):
    symbols.build_go(workdir)
    guest.run(
        f"""{BACKGROUND}
        cp goroutine /var/tmp
        mkfifo /run/go-$$ /run/done-$$
        (
            read < /run/go-$$; /var/tmp/goroutine; /var/tmp/goroutine
            echo > /run/done-$$; sleep 1000
        ) &> /dev/null &
        start_recording --no-inlines -d 1h -p $! -o out.folded
        kill -STOP $recorder
        echo > /run/go-$$
        read < /run/done-$$
        kill -CONT $recorder
        end_recording
        """
    )
    stacks = Stacks.read(workdir / "out.folded").through("goroutine", "main.leaf")
    stacks -= stacks.through("runtime.sigtramp.abi0")  # on a stack of its own
    assert stacks == stacks.through("runtime.goexit.abi0", "main.worker") != {}


LARGE_FRAMES = (
    "large_frames",
    "-fno-stack-clash-protection",
    "-fomit-frame-pointer",
    "-funwind-tables",
)


@pytest.mark.vm(cpus=1, icount=True)  # so that a busy host cannot hold the reader up
@pytest.mark.needs("not PREEMPT_RT")
def test_large_frames_keep_their_callers(guest, workdir):
    guest.run(f"beeread --no-inlines -o out.folded -- {guest.compile(*LARGE_FRAMES)} spin")
    stacks = Stacks.read(workdir / "out.folded").through("leaf")
    for name in "buffer_64k", "table_512k":
        assert stacks.through("_start", "main", name)
        assert not stacks.through("[truncated]", name, "leaf").where(lambda s: s[-1] == "leaf")
    assert stacks.through("in_thread", "table_512k")
    # The first samples may come before the thread's stack has been looked up.
    assert stacks.through("in_thread", "outer_hole", "inner_hole")


@pytest.mark.needs("not PREEMPT_RT")
def test_the_advised_stack_bytes_mend_the_stacks(guest, workdir):
    program = guest.compile(*LARGE_FRAMES)

    def record(*options):
        done = guest.run(
            f"beeread --no-inlines {' '.join(options)} -o out.folded -- {program} deep"
        )
        advice = re.findall(r"record with (--stack-bytes (\d+)K)$", done.stderr, re.MULTILINE)
        return Stacks.read(workdir / "out.folded"), advice, done.stderr

    stacks, [(option, kib)], _ = record("-F 29")
    assert stacks.through("[truncated]", "leaf") and 150 < int(kib) < 200
    stacks, _, notes = record("-F 29", option)
    assert {stack.count("deep") for stack in stacks.through("leaf")} == {150}
    assert "--stack-bytes" not in notes
    if "CONFIG_TRACEPOINTS" in guest.config:
        # No figure lifts the scheduler's limit.
        rival = f"& taskset 1 {program} deep; wait"
        done = guest.run(
            "beeread --no-inlines --stack-bytes 16K -S offcpu --off-cpu -o out.folded -- "
            f"sh -c 'taskset 1 {program} deep {rival}'"
        )
        # But it may mend one caught on its way down: 32K at most, or 48K with the margin.
        advice = re.findall(r"record with --stack-bytes (.*)", done.stderr)
        assert "deeper than the bytes" in done.stderr
        assert all(re.fullmatch(r"(32|48)K to mend \d of them", one) for one in advice), advice


@pytest.mark.smoke
def test_a_sample_inside_execve_has_its_caller(guest, workdir):
    program = guest.compile("failing_exec", "-funwind-tables")
    guest.run(f"beeread --no-inlines -o out.folded -- {program}")
    stacks = Stacks.read(workdir / "out.folded").through("failing_exec")
    stacks = stacks.where(lambda stack: any(frame.startswith("do_open_exec") for frame in stack))
    assert stacks.through("main", "search_path").total() >= max(5, stacks.total() * 0.9)


@pytest.mark.only_on("6.1", "6.1-armhf")
def test_deferred_stacks_are_unwound_and_named_from_the_unstripped_build(guest, beeread, workdir):
    built = guest.compile("opaque", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    is_arm = guest.arch == "armhf"
    prefix = arch.ARMHF.cross_compile if is_arm else ""
    subprocess.run([f"{prefix}strip", "-o", workdir / "opaque", built], check=True)
    symfs = workdir / "symfs"
    symfs.mkdir()
    shutil.copy(built, symfs)
    guest.run(
        """
        cp opaque /var/tmp
        cp $(grep -o '/.*/libc.so.6' /proc/self/maps | head -1) symfs
        beeread --no-inlines --defer-unwind -D - -- /var/tmp/opaque > x.bee
        """
    )

    def replay(*options):
        command = [beeread, "-i", "x.bee", "-o", "out.folded", *options]
        subprocess.run(command, cwd=workdir, check=True)
        return Stacks.read(workdir / "out.folded")

    as_recorded, deferred = replay(), replay("--symfs", symfs)
    assert as_recorded.through("[truncated]").total() >= 20
    assert deferred.total() == as_recorded.total()
    whole = deferred.through("_start", "main", "opaque", "leaf")
    assert whole.total() >= max(20, deferred.through("leaf").total() * 0.9)


WRITE = "for i in 1 2 3 4; do dd if=/dev/zero of={} bs=1M count=16 oflag=direct status=none; done"


def drivers_in(path):
    """The functions that the block layer hands dd's writes to."""
    stacks = Stacks.read(path).through("dd", "__submit_bio_[k]")
    return {name for stack in stacks for name in stack[stack.index("__submit_bio_[k]") + 1 :][:1]}


@pytest.mark.only_on("6.1")
def test_modules_that_come_or_go_keep_their_names(guest, workdir):
    guest.run(
        f"""
        trap 'rmmod zram zsmalloc' EXIT
        modprobe brd rd_nr=1
        beeread --no-inlines -o out.folded -- sh -ec '
            modprobe zram; echo 16M > /sys/block/zram0/disksize
            {WRITE.format("/dev/zram0")}; {WRITE.format("/dev/ram0")}; rmmod brd'
        """
    )
    assert drivers_in(workdir / "out.folded") >= {"brd_submit_bio_[k]", "zram_submit_bio_[k]"}


@pytest.mark.only_on("6.1")
def test_a_module_that_was_never_seen_does_not_get_its_successors_names(guest, workdir):
    guest.run(
        f"""{BACKGROUND}
        trap 'rmmod loop' EXIT
        start_recording --no-inlines --ring-size 4M -d 5m -o out.folded
        kill -STOP $recorder
        modprobe brd rd_nr=1; {WRITE.format("/dev/ram0")}; rmmod brd
        modprobe loop
        kill -CONT $recorder
        end_recording
        """
    )
    drivers = drivers_in(workdir / "out.folded")
    assert "[kernel]_[k]" in drivers
    assert not [name for name in drivers if "loop" in name or name.startswith("lo_")]


@pytest.mark.slow
@pytest.mark.needs("x86_64")
@pytest.mark.parametrize("name", STOCK_PROGRAMS)
def test_stock_programs_reach_their_roots(guest, workdir, name):
    # Repeated by the clock, so that a fast guest takes enough samples too.
    loop = f"while [ $SECONDS -lt 15 ]; do {{ {STOCK_PROGRAMS[name]}; }} || exit; done"
    (workdir / "workload").write_text(loop)
    done = guest.run("beeread -o out.folded -- bash workload", timeout=900)
    print(done.stderr)
    stacks = Stacks.read(workdir / "out.folded").with_user_frames()
    assert stacks.total() > 400
    assert stacks.through("[truncated]").total() <= stacks.total() * 0.005
    assert name != "node" or stacks.where(lambda stack: any("fib" in frame for frame in stack))
