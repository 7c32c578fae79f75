# SPDX-License-Identifier: GPL-2.0-or-later
"""scripts/demo and scripts/vm, run as a user runs them. Each boots a guest of its own."""

import subprocess

from lib.host import SCRIPTS


def test_the_demo_draws_its_workload(tmp_path, perfetto):
    subprocess.run([SCRIPTS / "demo"], cwd=tmp_path, stdin=subprocess.DEVNULL, check=True)
    flamegraph = (tmp_path / "out.svg").read_text()
    for name in ("c_parse_file", "lzma_code", "sqlite3_step"):
        assert name in flamegraph
    # On a starved machine, Python's part may be over before its own frames are found.
    assert ">Python</text>" in flamegraph or "_PyEval_EvalFrameDefault" in flamegraph
    assert perfetto.open(tmp_path / "out.pb").value("select count(*) from perf_sample") > 0


def test_vm_passes_streams_and_status_through(tmp_path):
    data = bytes(range(256)) * 400
    command = [SCRIPTS / "vm", "--no-build", "--", "sh", "-c", "tee copy; echo oh >&2; exit 3"]
    done = subprocess.run(command, cwd=tmp_path, input=data, capture_output=True)
    assert done.returncode == 3
    assert done.stdout == data == (tmp_path / "copy").read_bytes()
    assert done.stderr.endswith(b"oh\n")
