# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs this machine's perf, with a build-ID cache of the test's own."""

import functools
import os
import re
import subprocess
from collections import Counter

from host.profiles import folded


class Perf:
    def __init__(self, folder):
        self.folder = folder
        self.env = {**os.environ, "HOME": str(folder), "DEBUGINFOD_URLS": ""}
        self.env.pop("PERF_BUILDID_DIR", None)

    def __call__(self, *arguments):
        """Its status is not checked, since perf record passes on that of the command."""
        command = ["perf", *map(str, arguments)]
        done = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True)
        assert done.returncode <= 0 or done.returncode > 128, done.stderr
        return done.stdout

    def record(self, name, options, *command):
        """Without BPF events perf ends at once, and not after a second."""
        self("record", "-q", "--no-bpf-event", "-o", name, *options.split(), "--", *command)
        return self.folder / name

    @functools.cache
    def report(self, path, key):
        """Samples by `key`, which is "sym" or "comm"."""
        options = "--stdio -q --no-children --no-inline -g none -t ; -F".split()
        text = self("report", "-i", path, *options, f"sample,{key}", "-s", key).decode()
        counts = Counter()
        for count, name in re.findall(r"^ *(\d+) *;(?:\[.\] )?(.*?) *$", text, re.M):
            counts[name] += int(count)
        return counts


def stacks(beeread, *arguments, **options):
    lines = folded(beeread, *arguments, **options).splitlines()
    return Counter({line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines})


def by_frame(weights, index):
    counts = Counter()
    for stack, weight in weights.items():
        counts[stack.split(";")[index].removesuffix("_[k]")] += weight
    return counts
