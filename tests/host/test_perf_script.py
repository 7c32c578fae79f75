# SPDX-License-Identifier: GPL-2.0-or-later
"""perf script's text, as versions of perf print it and as tickets hold it."""

import pytest

from host.perf_tool import stacks
from host.profiles import refusal, run, stats, write

FRAMES = (
    "\tffffffff81000210 vfs_read+0x10 ([kernel.kallsyms])\n"
    "\t            11b8 spin+0x37 (inlined)\n"
    "\t            11b8 A::run(void (*)(int)) const+0x37 (/opt/my app (deleted))\n"
    "\t    7f0000001000 LazyCompile:f a.js:1 (/tmp/perf-10.map)\n"
    "\t            2000 [unknown] (/lib/libc.so.6)\n"
)
STACK = "[libc.so.6];LazyCompile:f a.js:1;A::run(void (*)(int)) const;spin;vfs_read_[k]"
SAMPLE = f"web 2    11 [001]     5.000001:     250000 cpu-clock:ppp: \n{FRAMES}\n"


@pytest.mark.parametrize(
    "header",
    [
        "web 2    11 [001]     5.000001:     250000 cpu-clock:ppp: ",
        "web 2 10/11 5.000001123: cpu-clock:",
        "web 2 11 [001] U 5.000001: 1 cycles:P:",
        "web 2    11 cycles:",
        "web 2 11 [001] 5.1: sched:sched_switch: prev_comm=web 2 next_prio=120",
    ],
)
def test_a_thread_s_name_may_hold_spaces_and_digits(beeread, tmp_path, header):
    path = write(tmp_path / "x", f"{header}\n{FRAMES}\n" * 2)
    assert stacks(beeread, "-i", path) == {f"web 2;{STACK}": 2}


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\t", "        "),
        lambda text: "\n".join(" ".join(line.split()) for line in text.splitlines()),
        lambda text: "".join(f"    {line}\n" for line in text.splitlines()),
        lambda text: text.replace("\n\n", "\n").rstrip(),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: "# ========\n# captured on : Tue Dec 29 14:01:44 2026\n#\n" + text,
        lambda text: text.replace("(inlined)", "\n  a.c:28 (inlined)").replace(
            "map)", "map)\n  ??:0"
        ),
    ],
    ids="windows tabs squeezed indented no-blanks double-spaced header srcline".split(),
)
def test_what_editors_and_tickets_do_to_the_text_changes_nothing(beeread, tmp_path, change):
    path = write(tmp_path / "x", change(SAMPLE * 3))
    assert stacks(beeread, "-i", path) == {f"web 2;{STACK}": 3}


def test_other_lines_and_losses_are_counted(beeread, tmp_path):
    lost = "web 2 11 [001] 5.2: PERF_RECORD_LOST lost 7\n"
    path = write(tmp_path / "x", f"$ perf script\n{SAMPLE}{lost}{SAMPLE}```\n")
    assert stats(beeread, "-i", path)["total"] == 2
    report = " ".join(run(beeread, "-i", path).stdout.split())
    assert "passed over: 2, from line 1" in report and "perf lost 7 records" in report


def test_each_event_is_a_metric_of_its_own(beeread, tmp_path):
    events = "sched:sched_waking: pid=1", "30 cycles:u:", "5 instructions:", "12 cycles:k:"
    path = write(tmp_path / "x", "".join(f"a 1 1.5: {event}\n{FRAMES}\n" for event in events))
    assert stats(beeread, "-i", path)["total"] == 42
    assert stats(beeread, "-i", path, "--metric", "instructions")["total"] == 5
    assert stats(beeread, "-i", path, "--metric", "sched:sched_waking")["total"] == 1


@pytest.mark.parametrize(
    "text, cause",
    [
        (SAMPLE.replace(" (/tmp", "\n(/tmp"), "x:7: this frame belongs to no sample"),
        ("# ========\n# captured on : today\n", "with no samples"),
        ("a 1 1.5: cycles:\n" + "\t1 f (/a)\n" * 10001, "limit of 10,000 frames"),
        ("".join(f"a 1 1.5: e{i}:\n\t1 f (/a)\n" for i in range(33)), "limit of 32 events"),
    ],
    ids=range(4),
)
def test_bad_text_is_refused_with_its_cause(beeread, tmp_path, text, cause):
    assert cause in refusal(beeread, "-i", write(tmp_path / "x", text))


def test_folded_stacks_may_look_like_perf_s_lines(beeread, tmp_path):
    assert (
        stacks(beeread, "-i", write(tmp_path / "x", "a 1 1.5: cycles: 3\n\tadd f 2\n")).total() == 5
    )
