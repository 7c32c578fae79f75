# SPDX-License-Identifier: GPL-2.0-or-later
"""Reads what beeread -I prints, and compares a Perfetto trace with it."""

from harness.perfetto import Trace

MADE_UP = "extract_arg(arg_set_id, 'prev_prio') = 1000"
Section = dict[str, int | str]


class Description:
    """description["events"]["samples"] is a number. Each process also has its "pid"."""

    def __init__(self, text: str) -> None:
        self._sections: dict[str, Section] = {}
        self.processes: list[Section] = []
        for line in text.removesuffix("\n").split("\n"):
            if line.startswith("process "):
                section: Section = {"pid": int(line.split()[1])}
                self.processes.append(section)
            elif not line.startswith("  "):
                section = self._sections[line] = {}
            else:
                key, value = line[2:].split(": ", 1)
                section[key] = int(value) if value.isdecimal() else value

    def __getitem__(self, title: str) -> Section:
        return self._sections[title]


def assert_same_counts(trace: Trace, description: Description) -> None:
    __tracebackhide__ = True
    ftrace = "select count(*) from ftrace_event where name = "
    made_up = trace.value(f"{ftrace} 'sched_switch' and {MADE_UP}")
    found = {
        # A sample that stands for several periods is repeated, with the same time.
        "samples": trace.value("select count(distinct ts) from perf_sample where callsite_id >= 0"),
        "switches": trace.value("select count(*) from sched") - made_up,
        "wakings": trace.value(f"{ftrace} 'sched_waking'"),
    }
    expected = {key: description["events"][key] for key in found}
    assert found == expected, f"the trace has {found}, and the capture {expected}"
