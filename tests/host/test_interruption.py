# SPDX-License-Identifier: GPL-2.0-or-later
"""A signal leaves nothing behind of the output that was being written."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.recordings import describe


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


def test_the_last_window_is_kept_though_an_earlier_one_s_writer_is_stuck(beeread, tmp_path):
    def wait_for(name):
        deadline = time.monotonic() + 60
        while not (tmp_path / name).exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    os.mkfifo(tmp_path / "unread.folded")
    options = ["--source", "perf", "--flight-record=1s", "-D", "x.bee", "-o", "unread.folded"]
    recorder = subprocess.Popen(
        [beeread, *options, "--", "sleep", "60"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        assert any("keeping only the last window" in line for line in recorder.stderr)
        recorder.send_signal(signal.SIGUSR1)
        wait_for("x.1.bee")
        recorder.terminate()
        wait_for("x.bee")
        assert describe(beeread, tmp_path / "x.bee")["recording"]["ending"] == "complete"
    finally:
        os.killpg(recorder.pid, signal.SIGKILL)
        recorder.wait()
