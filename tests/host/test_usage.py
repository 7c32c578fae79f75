# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line's own answers, none of which needs the module."""

import re
import shlex
import subprocess

import pytest

from lib import build
from lib.arch import X86_64
from lib.host import CHECKOUT

MISTAKES = {
    "-d 5": "write 5s or 5ms",
    "-d 0": "above zero",
    "-d 1e3": "such as 500ms",
    "-d -2s": "such as 500ms",
    "-F 0": "from 1 to 10000",
    "-F 99Hz": "whole number",
    "-F": "-F needs a value",
    "-p 1 -p 2": "one process",
    "--stack-bytes 2M": "to 1048576 bytes",
    "--ring-size 1k": "from 65536",
    "--bogus": "unknown option --bogus",
    "-Rz": "unknown option -z",
    "ls": "put -- before a command",
    "-R -F 49": "only when recording",
    "--max-overhead 0": "from 0.1 to 100",
    "--max-overhead 101%": "from 0.1 to 100",
    "-S timer,bogus": "give timer, offcpu",
    "-S none -f no-sched": "nothing to record",
    "-S offcpu -f no-sched": "leave out -f no-sched",
    "-S timer --off-cpu": "needs off-CPU stacks; add -S offcpu",
    "-S offcpu -o x.svg": "cpu view needs samples; add -S timer",
    "-f irqs": "give sched, irq",
    "-e cycles:u": "unknown event 'cycles:u'",
    "-e kretprobe:vfs_read": "no return probes; kprobe:vfs_read takes",
    "-e uretprobe:/bin/sh:main": "no return probes; uprobe:/bin/sh:main takes",
    "-u nobody": "add one after --",
    "-e cycles -S offcpu": "add timer",
    "--pmu cs,cs,cs,cs,cs": "at most 4",
    "--trigger-latency 5ms": "add --flight-record",
    "--trigger-request 5ms": "add --flight-record",
    "--flight-record 1s --trigger-blocked 1s -S timer": "add offcpu to -S",
    "--request-name 1": "probes of --requests",
    "--cgroup ''": "give a path",
    "--flight-record 1s --flush-interval 1s": "give one",
    "--flight-record 1ms": "at least 200ms",
    "-D - -o x.svg": "is a stream",
}


def run(beeread, workdir, words):
    command = [beeread, *shlex.split(words)]
    return subprocess.run(command, cwd=workdir, capture_output=True, text=True)


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_gets_one_line_with_the_remedy(beeread, workdir, words):
    done = run(beeread, workdir, words)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(f"beeread: .*{re.escape(MISTAKES[words])}.*\n", done.stderr)
    assert not list(workdir.iterdir())


def test_with_a_command_our_own_failure_is_125(beeread, workdir):
    assert run(beeread, workdir, "-p 1 -- true").returncode == 125
    assert run(beeread, workdir, "-F 0 -- true").returncode == 125


def test_help_and_version(beeread, workdir):
    assert re.fullmatch(r"beeread \d+\.\d+\.\d+\n", run(beeread, workdir, "--version").stdout)
    done = run(beeread, workdir, "--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert max(map(len, done.stdout.splitlines())) <= 100
    assert set("odFpDiRTISfe") <= set(re.findall(r"^  -(\w), --", done.stdout, re.M))


def test_the_man_page_has_todays_options():
    build.make(X86_64, "build/beeread.1")
    fresh, committed = (CHECKOUT / folder / "beeread.1" for folder in ("build", "docs"))
    assert committed.read_text() == fresh.read_text(), "run 'make man'"
