# SPDX-License-Identifier: GPL-2.0-or-later
"""Tracepoints, kprobes, uprobes and USDT probes, and what they leave in tracefs."""

import pytest

from harness.recordings import BACKGROUND, Stacks
from harness.scopes import SERVER, Report

pytestmark = pytest.mark.needs("x86_64", "UPROBE_EVENTS", "KPROBE_EVENTS")
PROBES = "cat $TRACING/[ku]probe_events"


@pytest.mark.needs("uprobe semaphores")
def test_pythons_own_probes_give_stacks_and_requests(guest, workdir):
    script = "import gc; gc.disable(); [gc.collect() for _ in range(7)]; import errno, pwd"
    pair = "usdt:python3:python:import__find__load__start:import__find__load__done"
    guest.run(
        f"""beeread -e usdt:python3:python:gc__start --requests {pair} -S timer -f no-irq \
            --interpreter-frames \
            -o out.folded -o out.stats.json -- python3 -S -c '{script}'"""
    )
    stacks = Stacks.read(workdir / "out.folded")
    assert stacks.through("[truncated]") == {}
    assert stacks.through("Py_BytesMain", "PyRun_SimpleStringFlags").total() == 7
    report = Report(workdir / "out.stats.json")
    (requests,) = report.rows("requests")
    assert requests["name"] == "python:import__find__load__start"
    assert requests["count"] >= 3 and requests["unfinished"] == 0 and requests["running"] > 0
    assert len({row["id"] for row in report.rows("slowest_requests")}) >= 3


def test_each_kind_counts_its_hits_and_nothing_is_left_behind(guest, workdir):
    server = guest.compile(SERVER, "-DBEE_DISABLE")
    done = guest.run(
        f"""{BACKGROUND}
        mkdir -p /run/ram; mount -t ramfs none /run/ram
        cp {server} '/run/ram/a server'
        echo 'p:theirs/open do_sys_open' >> $TRACING/kprobe_events
        trap 'echo -:theirs/open >> $TRACING/kprobe_events' EXIT
        start_recording -e kprobe:do_exit -e uprobe:{server}:main -d 60s -o /run/killed.folded
        kill -KILL $recorder
        wait $recorder || true
        test $({PROBES} | grep -c beeprof) = 2
        read -r type point < <(findmnt -no FSTYPE,TARGET -T $TRACING)
        umount $point
        beeread -e tracepoint:sched:sched_process_exec,kprobe:do_nanosleep \
            -e 'uprobe:/run/ram/a server:look_up_cache' -o out.folded -- '/run/ram/a server' >&2 ||
            status=$?
        mount -t $type nodev $point
        for probe in kprobe:no_such_function sched:no_such_event uprobe:{server}:nothing; do
            beeread -e kprobe:do_exit,$probe -d 100 2>> errors && exit 1
        done
        {PROBES}
        exit $status
        """
    )
    assert done.stdout == "p:theirs/open do_sys_open\n"
    stacks = Stacks.read(workdir / "out.folded")
    assert stacks.through("work", "look_up_cache").total() == 21
    assert stacks.through("main", "usleep", "kprobe:do_nanosleep").total() == 1
    assert stacks.through("tracepoint:sched:sched_process_exec").total() == 1
    errors = (workdir / "errors").read_text().splitlines()
    for line, remedy in zip(errors, ["kallsyms", "available_events", "--list-probes"], strict=True):
        assert remedy in line
