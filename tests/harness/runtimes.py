# SPDX-License-Identifier: GPL-2.0-or-later
"""Records languages' runtimes on the host, with tests/tools/trace_runtime in the module's place."""

import contextlib
import re
import subprocess

from harness.recordings import BACKGROUND, Stacks
from lib import cache, conda
from lib.archive import Archive
from lib.host import BUILD, run

TRACER = BUILD / "tools/trace_runtime"
FRAME = re.compile(r"(.*) \(([^()]*(?:\(\d+\) : eval\(\)'d code)?):(\d+)\)")
STEPS = """
await() { until [ "$(grep -c waiting /run/said$$)" = $1 ]; do kill -0 $job; sleep 0.2; done; }
reader_ticks() { local stat; read -ra stat < /proc/$recorder/stat; echo $((stat[13] + stat[14])); }
catch_up() {
    local ticks=-99 rests=0
    while (($(reader_ticks) - ticks > 15 && rests < 5)); do
        ticks=$(reader_ticks)
        sleep 1
        # A starved guest counts stolen time as the reader's, which then never seems idle.
        if grep -qE 'poll|select' /proc/$recorder/wchan; then rests=$((rests + 1)); fi
    done
}
mkfifo /run/lines$$
exec 3<> /run/lines$$
: > /run/said$$
"""

from_conda = conda.prefix


def trace(capture, *command, options=()):
    """Records a command from its start, and returns what it printed."""
    words = [TRACER, *options, capture, "--", *command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextlib.contextmanager
def started(*command):
    """For a program that prints a line once it is under way, and then waits for one."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as program:
        try:
            assert program.stdout.readline()
            yield program
        finally:
            program.kill()


def attach(capture, program, options=()):
    """Records such a program, which goes on once recording has begun."""
    words = [TRACER, *options, "-p", str(program.pid), capture]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as tracer:
        assert (said := tracer.stderr.readline()) == "recording\n", said
        print(file=program.stdin, flush=True)
        said = tracer.stderr.read()
    assert tracer.returncode == 0, said


def record(guest, options, command):
    """In a guest, of such a program. It goes on from each wait once the reader has caught up."""
    return guest.run(
        BACKGROUND
        + STEPS
        + f"""
        {command} <&3 > /run/said$$ &
        job=$!
        await 1
        start_recording -d 1h --no-inlines --max-overhead 100 -o a.bee {options} -p $job
        for wait in $(seq 2 {command.count("wait")}); do
            ((wait == 2)) || catch_up
            echo >&3
            await $wait
        done
        end_recording
        cat /run/said$$
        """,
        timeout=600,
    )


def seed(scratch, *command):
    """An input for a runtime's fuzz target, from such a program, which must then stay busy."""
    with started(*command) as program:
        print(file=program.stdin, flush=True)
        run(
            TRACER,
            "-d",
            "60000",
            "-s",
            scratch / "seed",
            "-p",
            str(program.pid),
            scratch / "seed.bee",
        )
    return (scratch / "seed").read_bytes()


def replay(capture, *options):
    """Returns the stacks, with each frame's file and line, and what beeread said."""
    folded = capture.with_suffix(".folded")
    words = [BUILD / "beeread", "-i", capture, "-o", folded, "--lines", *options]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Stacks.read(folded), done.stderr


def place(frame):
    """The function, file and line of a frame that was written with --lines."""
    found = FRAME.fullmatch(frame)
    return (found[1], found[2], int(found[3])) if found else (frame, None, None)


def copies_a_page(stack):
    """While the kernel does so after a fork, that page is unmapped, and no hook can read it."""
    return any("wp_page" in frame for frame in stack)


def without_lines(stacks):
    plain = Stacks()
    for stack, weight in stacks.items():
        plain[tuple(place(frame)[0] for frame in stack)] += weight
    return plain


def from_debian(suite, arch, *packages):
    """The root of these packages and all that they need, and the words that run a program there."""

    def fill(root):
        archive = Archive(suite, arch)
        archive.unpack(archive.with_dependencies(*packages), root)

    name = f"runtimes/{packages[0]}-{arch.debian}"
    root = cache.entry(name, fill, recipe=" ".join((suite, *packages)))
    folders = root / "lib" / arch.triplet, root / "usr/lib" / arch.triplet
    loader = next(folders[0].glob("ld-linux*"))
    return root, (loader, "--library-path", ":".join(map(str, folders)))
