# SPDX-License-Identifier: GPL-2.0-or-later
"""The flight recorder's triggers on a long block and on a slow request."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.recordings import BACKGROUND
from harness.scopes import Report, with_static

pytestmark = pytest.mark.needs("TRACEPOINTS")

BLOCKED = r"tripping \(\d+\) was blocked for (.*) s from .* on, in pass_gate: mutex gate"
REQUEST = r"request 7 \(order\) on tripping \(\d+\) took (.*) s from .* on"
# As on Arm, and with old linkers. Its mutex then lies in what was first mapped as code.
CODE_FIRST = "-Wl,-z,noseparate-code"
LONG = pytest.mark.long
SCHED_BY_PERF = pytest.mark.needs("4.3")  # for sched_waking


def trip(guest, workdir, options, arguments, then=""):
    """What the first window says of its trigger."""
    guest.run(
        f"""{BACKGROUND}
        cp {with_static(guest.kernel.arch, "tripping", CODE_FIRST)} /run/tripping
        start_recording {options} -f no-irq -o out.stats.json -- /run/tripping {arguments} > took
        until [ -e out.1.stats.json ]; do kill -0 $recorder; sleep 0.1; done
        {then}
        end_recording || true
        """
    )
    return Report(workdir / "out.1.stats.json").facts["trigger"]


@pytest.mark.parametrize(
    "options, stall, said",
    [
        ("--trigger-blocked 1s", "lock", BLOCKED),
        pytest.param(
            "--trigger-blocked 1s --source perf", "lock", BLOCKED, marks=[LONG, SCHED_BY_PERF]
        ),
        pytest.param("--trigger-request 1s", "request", REQUEST, marks=LONG),
    ],
    ids=["block", "block-perf", "request"],
)
def test_a_stall_trips_it_and_a_wait_for_work_does_not(guest, workdir, options, stall, said):
    ended = "until [ -s took ]; do sleep 0.1; done"
    trigger = trip(guest, workdir, f"--flight-record 5s {options}", f"{stall} 2000", ended)
    took = int((workdir / "took").read_text()) / 1e9
    assert float(re.fullmatch(said, trigger)[1]) == pytest.approx(took, rel=0.05), trigger


@pytest.mark.long
def test_a_block_without_end_trips_it_once(guest, workdir):
    options = "--flight-record 1s --trigger-blocked 1s"
    trigger = trip(guest, workdir, options, "lock 0", "sleep 3")
    assert re.fullmatch(BLOCKED, trigger)[1].startswith("at least "), trigger
    assert Report(workdir / "out.stats.json").facts.get("trigger") is None
    assert not (workdir / "out.2.stats.json").exists()


@pytest.mark.slow
def test_a_request_without_end_trips_it(guest, workdir):
    trigger = trip(guest, workdir, "--flight-record 5s --trigger-request 1s", "request 0")
    assert re.fullmatch(REQUEST, trigger)[1].startswith("at least "), trigger


def make_database(programs, archive):
    """On the host, where it takes a second."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user or os.geteuid())
        initdb = [programs / "initdb", "-N", "-Atrust", "-Upostgres", "--locale=C", folder]
        subprocess.run(initdb, cwd=folder, user=user, check=True)
        subprocess.run(["tar", "-cf", archive, "-C", folder, "."], check=True)


@pytest.mark.slow
@pytest.mark.needs("x86_64", "UPROBE_EVENTS", "uprobe semaphores")
def test_a_slow_query_trips_it_under_its_own_text(guest, workdir):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    make_database(programs, workdir / "data.tar")
    (workdir / "queries").write_text(
        f"select 1\nselect length('{'x' * 9000}')\nselect  \\\n  pg_sleep(3)\nselect 1\n"
    )
    guest.run(
        f"""install -d -m 700 /run/pg
        tar -xf data.tar -C /run/pg
        chown -R nobody /run/pg
        beeread -u nobody -f no-irq --flight-record 60s --trigger-request 2s --request-name 1 \
            --requests usdt:{programs}/postgres:postgresql:query__start:query__done \
            -o out.stats.json -o out.txt -- {programs}/postgres --single -FD /run/pg \
            postgres < queries
        """
    )
    report = Report(workdir / "out.stats.json")
    cut = f"select length('{'x' * 193}..."
    assert report.counts("requests") == {"select 1": 2, cut: 1, "select pg_sleep(3)": 1}
    assert "(select pg_sleep(3)) on postgres (" in report.facts["trigger"]
