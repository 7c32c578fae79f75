# SPDX-License-Identifier: GPL-2.0-or-later
"""Makes a pytest item of each case in tests/unit/*_test.c."""

import functools
import re
import subprocess

import pytest

from lib import build
from lib.arch import X86_64
from lib.host import CHECKOUT, Failure

TIMEOUT_SECONDS = 300
DECLARED = re.compile(r"\bcmocka_unit_test\w*\(\s*(\w+)")
REPORTED = re.compile(r"\[ RUN +\] (\w+)\n(.*?)\[ +(OK|FAILED|SKIPPED) +\] \1\n", re.DOTALL)


class Program(pytest.File):
    def collect(self):
        self.names = list(dict.fromkeys(DECLARED.findall(self.path.read_text())))
        if not self.names:
            raise self.CollectError("it has no cmocka_unit_test()")
        return [Case.from_parent(self, name=name) for name in self.names]

    @functools.cached_property
    def run(self):
        program = f"build/tests/{self.path.stem}"
        try:
            build.make(X86_64, program)
        except Failure as failure:
            return subprocess.CompletedProcess(program, 1, str(failure))
        return subprocess.run(
            ["timeout", "--verbose", str(TIMEOUT_SECONDS), program],
            cwd=CHECKOUT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )


class Case(pytest.Item):
    def runtest(self):
        run = self.parent.run
        reports = [
            report for report in REPORTED.findall(run.stdout) if report[0] in self.parent.names
        ]
        own = {verdict: said for name, said, verdict in reports if name == self.name}
        if "FAILED" in own:
            pytest.fail(own["FAILED"], pytrace=False)
        # The last case answers for what no case does, such as a leak found at exit.
        unexplained = run.returncode and all(verdict != "FAILED" for _, _, verdict in reports)
        if not own or (unexplained and self.name == self.parent.names[-1]):
            pytest.fail(f"exit status {run.returncode}:\n{run.stdout}", pytrace=False)
        if "SKIPPED" in own:
            pytest.skip(own["SKIPPED"].strip() or "the case called skip()")

    def reportinfo(self):
        return self.path, 0, self.name
