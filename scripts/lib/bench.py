# SPDX-License-Identifier: GPL-2.0-or-later
"""What the benchmarks share: rows, CPU time on the host, and instructions in a guest."""

import contextlib
import io
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from . import build, catalog, qemu
from .channel import Streams
from .host import BUILD, CHECKOUT, Failure, note, run
from .machine import Machine

BEEREAD = BUILD / "beeread"
TOOLS = BUILD / "tools"
GUEST_SECONDS = 1200

# The kernel adds to a CPU's total at each switch, which the subshell's start is.
MEASURE = r"""
cd /run
busy() { while read -ra words; do [ $words != cpu0 ] || echo ${words[7]}; done < /proc/schedstat; }
switches() { while read -r key count; do [ $key != ctxt ] || echo $count; done < /proc/stat; }
measure() {
    local switches=$(switches) busy=$(busy) start=${EPOCHREALTIME/./}
    eval "$1" || return
    local us=$((${EPOCHREALTIME/./} - start))
    echo "measured $(($(busy) - busy)) $us $(($(switches) - switches))" >&2
}
export -f busy switches measure
"""


def row(work: str, ours: str, peer: str = "", ratio: str = "", aim: str = "") -> None:
    cells = (f" {cell} " if cell else " " for cell in (work, ours, peer, ratio, aim))
    print(f"|{'|'.join(cells)}|", flush=True)


def require(condition: object, problem: str, output: str = "") -> None:
    if not condition:
        raise Failure(problem, output[-4000:])


def number(pattern: str, text: str) -> float:
    """The pattern's first group."""
    found = re.search(pattern, text, re.M)
    if not found:
        raise Failure(f"found no '{pattern}' in:", text[-4000:])
    return float(found[1].replace(",", ""))


def main(benchmark: Callable[[], None]) -> None:
    try:
        benchmark()
    except Failure as failure:
        sys.exit(f"{Path(sys.argv[0]).name}: {failure}")


@dataclass(frozen=True, order=True)
class Usage:
    seconds: float  # of CPU, children included
    peak_mb: float
    said: str


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(*command: object, output: Path = Path("/dev/null"), given: str | None = None) -> Usage:
    """Through time(1), since a child of this process would start with its peak."""
    with tempfile.NamedTemporaryFile("r") as usage, output.open("wb") as out:
        words = ["time", "-o", usage.name, "-f", "%M", *map(str, command)]
        before = _children_seconds()
        done = subprocess.run(words, input=given, stdout=out, stderr=subprocess.PIPE, text=True)
        require(done.returncode == 0, f"{command[0]} failed:", done.stderr)
        return Usage(_children_seconds() - before, int(usage.read()) * 1024 / 1e6, done.stderr)


def checked_stacks(capture: Path, *options: str, whole_percent: float = 99) -> str:
    """Gives the folded stacks of a capture that has lost nothing and cut next to nothing."""
    with tempfile.NamedTemporaryFile("r", errors="replace") as folded:
        command = (BEEREAD, "-i", capture, *options, "-o", "-", "--format", "folded")
        said = timed(*command, output=Path(folded.name)).said
        require("nothing was lost" in said, "the capture has losses:", said)
        if whole_percent:
            whole = number(r"([\d.]+)% of [\d,]+ user stacks", said)
            require(whole >= whole_percent, "too many stacks are cut:", said)
        return folded.read()


def weight(folded: str, pattern: str = "") -> int:
    lines = folded.splitlines()
    return sum(int(line.rsplit(" ", 1)[1]) for line in lines if re.search(pattern, line))


def perf_samples(data: Path) -> int:
    """Of a recording that has lost nothing."""
    totals = run("perf", "report", "--force", "--stats", "-i", data)
    require(not re.search(r"LOST(_SAMPLES)? events", totals), "perf lost records:", totals)
    return int(number(r"SAMPLE events: +(\d+)", totals))


@dataclass(frozen=True)
class Cost:
    instructions: int  # of the whole guest
    seconds: float  # on its clock, waits included
    switches: int


class CountingGuest:
    """One CPU under -icount, where a nanosecond is an instruction. Scripts run in /run, a tmpfs."""

    def __init__(self, machine: Machine, share: Path) -> None:
        self._machine = machine
        self._share = share
        self.said = ""  # by the last script

    def run(self, script: str) -> str:
        output = io.BytesIO()
        command = ["bash", "-ec", MEASURE + script]
        status = self._machine.run(command, Path("/"), Streams(output, output), GUEST_SECONDS)
        self.said = output.getvalue().decode(errors="replace")
        require(status == 0, f"`{script}` failed in the guest:", self.said)
        return self.said

    def costs(self, script: str) -> list[Cost]:
        """One for each call of `measure COMMAND` in the script, in the order that they end."""
        found = re.findall(r"^measured (\d+) (\d+) (\d+)$", self.run(script), re.M)
        return [Cost(int(busy), int(us) / 1e6, int(switches)) for busy, us, switches in found]

    def cost(self, command: str, tracer: str = "") -> Cost:
        """Of the time that the command takes, inside the tracer's."""
        cost = self.costs(f"{tracer} bash -ec {shlex.quote('measure ' + shlex.quote(command))}")[-1]
        note(f"{cost.instructions:,} instructions, {cost.switches:,} switches: {tracer} {command}")
        return cost

    def size(self, name: str) -> int:
        return int(self.run(f"stat -c %s {name}"))

    def put(self, file: Path) -> None:
        shutil.copy(file, self._share)
        self.run(f"cp {self._share / file.name} .")

    def write(self, name: str, text: str) -> None:
        self.run(f"printf %s {shlex.quote(text)} > {name}")

    def compile(self, program: str) -> None:
        run("gcc", "-O2", "-o", self._share / program, CHECKOUT / f"tests/programs/{program}.c")
        self.run(f"cp {self._share / program} .")

    def fetch(self, name: str) -> Path:
        self.run(f"cp {name} {self._share}")
        return self._share / name

    @contextlib.contextmanager
    def offcputime(self, threads: list[str]) -> Iterator[None]:
        """Runs it meanwhile, and checks that it saw threads of those names."""
        self.run(
            """
            env --default-signal=INT offcputime > offcputime.out 2>&1 &
            echo $! > offcputime.pid
            until ls -l /proc/$!/fd | grep -q 'bpf.link'; do kill -0 $!; sleep 1; done
            """
        )
        yield
        report = self.run(
            """
            kill -INT $(< offcputime.pid)
            while kill -0 $(< offcputime.pid) 2> /dev/null; do sleep 1; done
            cat offcputime.out
            """
        )
        # Its table drops some stacks by chance, after it has paid for them. So look for the tasks.
        require(all(f" {name} (" in report for name in threads), "offcputime missed:", report)


@contextlib.contextmanager
def counting_guest() -> Iterator[CountingGuest]:
    kernel = catalog.obtain(catalog.DEFAULT)
    module, reader = build.module(kernel), build.reader(kernel.arch)
    options = qemu.Options(cpus=1, memory_mb=2048, icount=True)
    with tempfile.TemporaryDirectory() as share:
        with contextlib.closing(Machine(kernel, options, [Path(share)])) as machine:
            machine.chore(f"insmod {module}")
            machine.export({"PATH": "/run:/usr/sbin:/usr/bin"})
            guest = CountingGuest(machine, Path(share))
            guest.put(reader)
            # Or a program's own count would differ from run to run.
            guest.run("echo 0 > /proc/sys/kernel/randomize_va_space")
            yield guest
            machine.tidy()
            machine.check_log()
