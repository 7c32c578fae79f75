# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that beeread holds cost nobody a disk or a mount, and a hung mount cannot stop it."""

import re
import shutil
import subprocess

import pytest

from harness.recordings import BACKGROUND, Stacks

pytestmark = pytest.mark.needs("x86_64")

# Each script has mounts of its own. `within SECONDS COMMAND` tries until the command succeeds.
PREAMBLE = f"""{BACKGROUND}
within() {{
    for _ in $(seq $(($1 * 5))); do "${{@:2}}" 2> /dev/null && return; sleep 0.2; done
    "${{@:2}}"
}}
trap 'kill -KILL $(jobs -p) 2> /dev/null || true' EXIT
mount -t tmpfs none /run
mkdir /run/mnt
"""
STALLING = """
start_server() {
    modprobe fuse 2> /dev/null || true
    ./server files /run/mnt "$@" &> /dev/null & server=$!
    within 30 test -e /run/mnt/alpha
}
"""
UNANSWERED = r"missing in [^:]*\b{}\b[^:]*: .* a mount did not answer"


@pytest.fixture
def run(guest, workdir):
    def run_script(script, *builds):
        (workdir / "files").mkdir(exist_ok=True)
        for name, *flags in builds:
            built = guest.compile("holds_files", "-g", f"-DSPIN={name}", *flags)
            shutil.copy(built, workdir / "files" / name)
        if "start_server" in script:
            shutil.copy(guest.compile("stalling_mount"), workdir / "server")
        (workdir / "script").write_text(PREAMBLE + STALLING + script)
        return guest.run("unshare -m bash -e script")

    return run_script


def assert_named(path, thread, *functions):
    """The thread has samples in these functions, and its program's names are never missing."""
    stacks = Stacks.read(path).where(lambda stack: stack[0] == thread)
    assert stacks.through("main", *functions).total() >= 5
    # A file's first PLT stub has no name, and neither have the C library's start-up functions.
    unnamed = stacks.where(lambda stack: sum(f"{thread}+0x" in frame for frame in stack) > 1)
    assert not unnamed


@pytest.mark.long
def test_deleted_programs_leave_their_names_but_not_their_space(run, workdir):
    run(
        """
        mount -t tmpfs -o size=7M none /run/mnt; cp files/* /run
        beeread -o out.folded -- bash -ec 'for _ in $(seq 5); do for name in alpha beta; do
            cp /run/$name /run/mnt/; /run/mnt/$name spin 60; rm /run/mnt/$name; done; done'
        """,
        ("alpha", "-DPADDING=2000000"),
        ("beta", "-DPADDING=2000000"),
    )
    for name, other in ("alpha", "beta"), ("beta", "alpha"):
        stacks = Stacks.read(workdir / "out.folded").where(lambda stack: stack[0] == name)
        assert stacks.through("main", name, "inlined").total() >= 10
        assert not stacks.through(other)


@pytest.mark.long
def test_a_mount_is_free_soon_after_its_last_use_and_windows_keep_the_names(run, workdir):
    run(
        """
        mount -t tmpfs none /run/mnt; cp files/* /run/mnt
        start_recording --flight-record=10m -S timer -f no-sched -o out.folded
        /run/mnt/alpha spin 300
        kill -USR1 $recorder
        files/alpha dlclose /run/mnt/library > unloaded &
        # Its parent never reaps it.
        (/run/mnt/zombie spin 300 & exec sleep 1000) > /dev/null &
        within 60 test -s unloaded
        within 60 umount /run/mnt

        mount -t tmpfs none /run/mnt; cp -p files/zombie /run/mnt/alpha
        kill -USR1 $recorder
        within 120 test -e out.2.folded
        end_recording
        """,
        ("alpha",),
        ("zombie",),
        ("library", "-shared", "-fPIC"),
    )
    assert_named(workdir / "out.1.folded", "alpha", "alpha", "inlined")
    for window in "out.2.folded", "out.folded":
        assert_named(workdir / window, "alpha", "alpha", "inlined")
        assert_named(workdir / window, "alpha", "library", "inlined")
        assert_named(workdir / window, "zombie", "zombie", "inlined")


@pytest.mark.slow
def test_a_program_that_is_not_followed_does_not_keep_its_mount(run):
    run(
        """
        mount -t tmpfs none /run/mnt; cp files/alpha /run/mnt
        sleep 1000 & followed=$!
        start_recording -p $followed -d 10m -o out.folded
        for _ in 1 2 3; do /run/mnt/alpha spin 10; done
        within 30 umount /run/mnt
        end_recording
        """,
        ("alpha",),
    )


def test_running_out_of_descriptors_is_told_with_a_remedy_that_works(run, workdir):
    run(
        """
        tee /run/nap{1..20} < /bin/sleep > /dev/null; chmod +x /run/nap*
        job='for nap in /run/nap*; do $nap 1000 & done
             for pid in $(jobs -p); do until [[ $(< /proc/$pid/comm) = nap* ]]; do :; done; done
             files/beta spin 300; kill $(jobs -p)'
        (ulimit -n 40; beeread --no-inlines -o few.folded -- bash -c "$job" 2> few.log)
        (ulimit -n 1024; beeread --no-inlines -o many.folded -- bash -c "$job" 2> many.log)
        """,
        ("beta",),
    )
    said = (workdir / "few.log").read_text()
    assert "ran out of file descriptors; raise ulimit -n" in said and "as root" not in said
    assert "descriptors" not in (workdir / "many.log").read_text()
    assert_named(workdir / "many.folded", "beta", "beta")


@pytest.mark.needs("FUSE_FS")
@pytest.mark.long
def test_a_mount_and_a_process_that_hang_from_the_start(run, workdir):
    """beeread's streams close too, though what has waited for the mount can never be killed."""
    run(
        """
        start_server
        /run/mnt/alpha phases > alpha.log &
        files/locked lock /run/mnt/beta > locked.log & locked=$!
        within 30 test -s alpha.log -a -s locked.log
        kill -USR1 $server $locked
        within 30 awk 'END { exit NR < 2 }' locked.log
        files/beta phases > /dev/null &
        set -o pipefail
        timeout -s KILL 100 beeread -d 2s -o out.folded -o out.txt 2>&1 | timeout 120 cat > log
        rmmod beeprof
        """,
        ("alpha",),
        ("beta",),
        ("locked",),
    )
    assert_named(workdir / "out.folded", "beta", "first_phase", "inlined")
    for said in (workdir / "log").read_text(), " ".join((workdir / "out.txt").read_text().split()):
        assert re.search(UNANSWERED.format("alpha"), said)
        assert re.search(UNANSWERED.format("maps"), said)
        assert "fell behind" not in said


@pytest.mark.needs("FUSE_FS")
@pytest.mark.slow
def test_a_mount_that_hangs_for_a_while_and_then_for_good(run, workdir):
    done = run(
        """
        start_server
        /run/mnt/alpha phases > alpha.log & hung=$!
        /run/mnt/beta phases > beta.log & late=$!
        within 30 test -s alpha.log -a -s beta.log
        kill -STOP $late
        start_recording -d 10m -o out.folded
        kill -USR1 $server; kill -CONT $late
        within 60 grep -q 'does not answer' $recorder_log
        kill -USR2 $server; sleep 2
        kill -USR1 $hung $late; sleep 1
        kill -KILL $late
        within 60 test ! -e /proc/$late/maps
        within 60 sh -c "! ls -l /proc/[0-9]*/fd | grep -q /run/mnt/beta"
        kill -USR1 $server
        kill -INT $recorder
        within 60 test ! -e /proc/$recorder/maps
        wait $recorder; cat $recorder_log >&2
        """,
        ("alpha",),
        ("beta",),
    )
    assert Stacks.read(workdir / "out.folded").through("beta", "main", "second_phase").total() >= 5
    assert re.search(UNANSWERED.format("alpha"), done.stderr)
    assert "fell behind" not in done.stderr


@pytest.mark.needs("FUSE_FS")
def test_debug_information_that_hangs_costs_only_the_inlines(guest, run, workdir):
    program = workdir / "padded"
    (workdir / "padding").write_bytes(bytes(1 << 20))
    built = guest.compile("holds_files", "-g", "-DSPIN=alpha")
    subprocess.run(
        ["objcopy", "--add-section", f".debug_ranges={workdir}/padding", built, program], check=True
    )
    size = program.stat().st_size
    done = run(
        f"""
        cp padded files/alpha
        start_server {size // 3} {size // 3 * 2}
        set -o pipefail
        timeout -s KILL 100 beeread -o out.folded -- /run/mnt/alpha spin 300 2>&1 | timeout 120 cat
        """
    )
    assert_named(workdir / "out.folded", "alpha", "alpha")
    assert re.search(UNANSWERED.format("alpha"), done.stdout)
