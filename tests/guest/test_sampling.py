# SPDX-License-Identifier: GPL-2.0-or-later
"""Samples of programs whose stacks are known."""

import re

import pytest

from harness.recordings import BACKGROUND, Stacks, describe


@pytest.mark.smoke
def test_three_to_one_under_the_right_callers(guest, workdir):
    guest.run(f"beeread -o out.folded -- {guest.compile('three_to_one', '-funwind-tables')} 4")
    stacks = Stacks.read(workdir / "out.folded")
    heavy, light = stacks.through("heavy"), stacks.through("light")
    assert heavy == stacks.through("_start", "main", "first", "heavy")
    assert light == stacks.through("_start", "main", "second", "light")
    assert heavy.total() + light.total() > 200
    assert heavy.total() / (heavy.total() + light.total()) == pytest.approx(0.75, abs=0.07)


@pytest.mark.smoke
def test_kernel_frames_stand_above_user_frames(guest, workdir):
    # Not as a command, since a slow guest would spend the time starting it.
    guest.run("dd if=/dev/zero of=/dev/null bs=1M & beeread -d 2s -o out.folded -p $!")
    stacks = Stacks.read(workdir / "out.folded").through("dd")
    for stack in stacks:
        in_kernel = [frame.endswith("_[k]") for frame in stack[1:]]
        assert in_kernel == sorted(in_kernel), stack
    # With nothing to do after the driver's read(), and no frame pointers, vfs_read() jumps to it.
    jumps = "CONFIG_UNWINDER_ORC" in guest.config and "CONFIG_FSNOTIFY" not in guest.config
    callers = {"ksys_read_[k]"} if jumps else {"vfs_read_[k]", "__vfs_read_[k]"}
    reading = stacks.where(lambda stack: callers & set(stack)).with_user_frames()
    assert reading.total() > stacks.total() / 2
    # Nothing of the interrupt that took the sample. A softirq may truly run at an interrupt's end.
    ours = re.compile(r"bee_|on_overflow|perf_swevent|perf_event_overflow|stack_trace_save")
    assert not stacks.where(lambda stack: any(map(ours.search, stack)))
    in_libc = reading.where(lambda stack: any(re.search(r"^(\w+_)?read$", f) for f in stack))
    assert in_libc.total() > 0.9 * reading.total()
    if guest.arch == "armhf":
        entries = {next(frame for frame in stack if frame.endswith("_[k]")) for stack in in_libc}
        assert {entry.strip("_") for entry in entries} == {"ret_fast_syscall_[k]"}


def test_pid_follows_descendants_present_and_future(guest, workdir):
    guest.run(
        BACKGROUND
        + f"""
        for name in present future outsider; do cp {guest.compile("three_to_one")} /run/$name; done
        mkfifo /run/go-$$
        /run/outsider 1000 &
        (/run/present 1000 & read < /run/go-$$; sh -c '/run/future 1; :'; kill $!) &
        start_recording -p $! -o out.folded
        echo > /run/go-$$
        wait $recorder
        """
    )
    stacks = Stacks.read(workdir / "out.folded")
    assert stacks.through("main", "heavy").threads() == {"present", "future"}
    assert not {"outsider", "beeread", "[idle]"} & stacks.threads()


def test_whole_machine_shows_idle_and_what_already_ran(guest, workdir):
    guest.run(f"{guest.compile('three_to_one')} 1000 & sleep 0.5; beeread -d 2s -o out.folded")
    stacks = Stacks.read(workdir / "out.folded")
    assert stacks.through("three_to_one", "main", "first", "heavy").total() > 50
    assert stacks[("[idle]",)] > 0 or "CONFIG_SMP" not in guest.config


@pytest.mark.needs("x86_64")
def test_a_childs_generated_code_is_not_named_from_its_parents_map(guest, workdir):
    guest.run(f"beeread -o out.folded -- {guest.compile('forked_jit')}")
    stacks = Stacks.read(workdir / "out.folded")
    assert stacks.through("code_of_parent").threads() == {"parent"}
    assert stacks.through("code_of_child").threads() == {"child"}


def test_rate_is_as_asked(guest, workdir):
    guest.run(f"beeread -F 25 -o out.folded -- {guest.compile('three_to_one')} 2")
    assert Stacks.read(workdir / "out.folded").total() == pytest.approx(50, rel=0.3)


def test_page_faults_are_weighted_by_their_period(guest, workdir):
    script = "import mmap; m = mmap.mmap(-1, 4096 * 20000); m[::4096] = bytes(20000)"
    guest.run(f"beeread -e page-faults -F 999 -o out.folded -- /usr/bin/python3 -S -c '{script}'")
    assert Stacks.read(workdir / "out.folded").total() == pytest.approx(20000, rel=0.25)


@pytest.mark.only_on("6.1-arm64")
def test_cycles_on_a_pmu(guest, workdir):
    guest.run(f"beeread -e cycles -o out.folded -- {guest.compile('three_to_one')} 3")
    stacks = Stacks.read(workdir / "out.folded")
    heavy, light = (stacks.through("main", name).total() for name in ("heavy", "light"))
    assert heavy > 1e8
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.1)


def test_description_has_each_process_with_its_details(guest, beeread, workdir):
    (workdir / "a dir").mkdir()
    guest.run(
        """beeread -D x.bee -- sh -c 'cd "a dir"; /bin/true "$(echo brief)"; unshare -u sleep 1'"""
    )
    by_command = {p.get("command"): p for p in describe(beeread, workdir / "x.bee").processes}
    sleeper = by_command["sleep 1"]
    assert sleeper["executable"].endswith("bin/sleep")
    assert sleeper["directory"] == str(workdir / "a dir")
    first = next(process for process in by_command.values() if process["pid"] == 1)
    ours, theirs = (dict(n.split("=") for n in p["namespaces"].split()) for p in (first, sleeper))
    assert {kind for kind in ours if ours[kind] != theirs[kind]} == {"uts"}
    if "CONFIG_TRACEPOINTS" in guest.config:  # or it is gone before its arguments can be read
        assert by_command["/bin/true brief"]["executable"].endswith("bin/true")


def test_a_program_that_is_gone_before_the_reader_looks_is_still_named(guest, workdir):
    guest.run(
        BACKGROUND
        + f"""
        cp {guest.compile("three_to_one", "-funwind-tables")} /run/kept
        cp /run/kept /run/rewritten
        start_recording -d 1h --ring-size 4M -o out.folded
        kill -STOP $recorder
        /run/kept 0.4
        /run/rewritten 0.4
        sleep 0.1
        cat {guest.compile("same_place")} > /run/rewritten
        kill -CONT $recorder
        end_recording
        """
    )
    stacks = Stacks.read(workdir / "out.folded")
    assert stacks.through("_start", "main", "first", "heavy").threads() == {"kept"}
    assert stacks.through("rewritten", "[truncated]").total() > 20
    assert not stacks.through("rewritten", "main")
