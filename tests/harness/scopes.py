# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds programs with libbeescope, and reads the reports about them."""

import functools
import json
import os
import re
import subprocess
from collections import Counter

from harness import programs
from harness.recordings import Stacks
from lib import build
from lib.arch import X86_64
from lib.host import CHECKOUT

MIB = 1 << 20
SERVER = CHECKOUT / "examples/server.c"


@functools.cache
def libraries(arch):
    """The folder of the libraries, freshly built."""
    build.make(arch, "scope")
    return build.folder_for(arch)


def with_static(arch, source, *flags):
    return programs.compile_for(arch, source, *flags, f"{libraries(arch)}/libbeescope.a", "-lz")


def with_shared(arch, source, *flags):
    folder = libraries(arch)
    linking = (f"-L{folder}", "-lbeescope", f"-Wl,-rpath,{folder}")
    return programs.compile_for(arch, source, *flags, *linking)


class Report:
    """A .stats.json file."""

    def __init__(self, path):
        self._parsed = json.loads(path.read_text())
        self.notes = self._parsed["notes"]
        self.facts = {key: fact["value"] for key, fact in self._parsed["facts"].items()}

    def rows(self, table):
        return self._parsed["tables"].get(table, {"rows": []})["rows"]

    def by_name(self, table):
        return {row["name"]: row for row in self.rows(table)}

    def counts(self, table="scopes"):
        return {row["name"]: row["count"] for row in self.rows(table) if row["count"]}


class Runs:
    """Runs programs with BEEPROF_OUT, and replays what they leave."""

    def __init__(self, beeread, folder):
        self.beeread, self.folder = beeread, folder

    def run(self, *command, status=0, **settings):
        environment = {**os.environ, "BEEPROF_OUT": "run.bee", **settings}
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def replay(self, output, *options, capture="run.bee"):
        self.run(self.beeread, "-i", capture, "-o", output, *options)
        return self.folder / output

    def report(self, *options, capture="run.bee"):
        return Report(self.replay("out.stats.json", *options, capture=capture))

    def stacks(self, *options):
        return Stacks.read(self.replay("out.folded", *options))

    def events(self):
        return [json.loads(line) for line in self.replay("out.ndjson").read_text().splitlines()]

    def description(self):
        return self.run(self.beeread, "-i", "run.bee", "-I").stdout

    def number(self, key):
        return int(re.search(rf"^  {key}: (\d+)$", self.description(), re.M)[1])


class HeapRuns(Runs):
    def sample(self, *command, **settings):
        """The allocated MiB by stack, of the stacks that have any."""
        done = self.run(*command, LD_PRELOAD=f"{libraries(X86_64)}/libbeeheap.so", **settings)
        self.printed = done.stdout.split()
        return self.mebibytes("alloc_space")

    def mebibytes(self, metric):
        stacks = self.stacks("--view", "heap", "--metric", metric)
        return Counter({stack[1:]: size // MIB for stack, size in stacks.items() if size >= MIB})

    def notes(self):
        return "\n".join(self.report().notes)


def record_stalled_request(guest, workdir):
    """The report, the request's row, and the program's own times on a CPU and for the lock."""
    server = with_static(guest.kernel.arch, SERVER)
    done = guest.run(f"beeread -f no-irq -o out.stats.json -- {server}")
    report = Report(workdir / "out.stats.json")
    (row,) = (row for row in report.rows("slowest_requests") if row["id"] == "4711")
    return report, row, *(float(ms) * 1e6 for ms in re.findall(r"([\d.]+) ms", done.stdout))
