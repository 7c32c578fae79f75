# SPDX-License-Identifier: GPL-2.0-or-later
"""A signal leaves nothing behind of the output that was being written."""

import signal
import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("is_ignored", [False, True])
def test_no_hidden_file_stays(beeread, compile_for_host, tmp_path, number, is_ignored):
    library = compile_for_host("interrupted_sync", "-shared", "-fPIC")
    done = subprocess.run(
        [beeread, "-i", "-", "-o", tmp_path / "out.svg"],
        input=b"main 1\n",
        env={"LD_PRELOAD": library, "SIGNAL": str(int(number))},
        preexec_fn=lambda: signal.signal(number, signal.SIG_IGN if is_ignored else signal.SIG_DFL),
    )
    left = [path.name for path in tmp_path.iterdir()]
    assert (done.returncode, left) == ((0, ["out.svg"]) if is_ignored else (-number, []))


def test_none_stays_of_timelines_that_are_written_together(beeread, compile_for_host, tmp_path):
    capture = Path(__file__).parents[1] / "fixtures/captures/v1-x86_64.bee"
    library = compile_for_host("interrupted_sync", "-shared", "-fPIC")
    done = subprocess.run(
        [beeread, "-i", capture, "-o", "out.pb", "-o", "out.ndjson", "-o", "out.xplane.pb"],
        cwd=tmp_path,
        env={"LD_PRELOAD": library, "SIGNAL": str(int(signal.SIGTERM))},
    )
    assert (done.returncode, list(tmp_path.iterdir())) == (-signal.SIGTERM, [])
