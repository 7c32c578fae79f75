# SPDX-License-Identifier: GPL-2.0-or-later
"""Ends a run with the line `N passed, N failed`."""

from collections import Counter


class Tally:
    """Counts each test once: one that passed, but whose guest then complained, has failed."""

    def __init__(self):
        self._outcomes = {}

    def pytest_collectreport(self, report):
        if not report.passed:
            self._outcomes[report.nodeid] = report.outcome

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self._outcomes[report.nodeid] = report.outcome

    def pytest_unconfigure(self):
        counts = Counter(self._outcomes.values())
        skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
        print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
