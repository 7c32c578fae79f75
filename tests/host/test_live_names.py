# SPDX-License-Identifier: GPL-2.0-or-later
"""Names are written as a recording goes."""

import shutil
import subprocess
import time


def test_a_killed_recorder_leaves_names(beeread, compile_for_host, tmp_path):
    program = tmp_path / "gone"
    shutil.copy(compile_for_host("three_to_one"), program)
    busy = subprocess.Popen([program, "60"])
    words = [beeread, "--source", "perf", "-p", str(busy.pid), "-D", "x.bee"]
    recorder = subprocess.Popen(words, cwd=tmp_path)

    def stacks():
        words = [beeread, "-i", "x.bee", "--format", "folded"]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stdout

    try:
        while not (tmp_path / "x.bee").exists():
            assert recorder.poll() is None
            time.sleep(0.05)
        # Replay can no longer name anything from the file.
        program.unlink()
        while "main;first;heavy" not in stacks():
            assert recorder.poll() is None
            time.sleep(0.2)
    finally:
        for child in recorder, busy:
            child.kill()
            child.wait()
    assert "main;first;heavy" in stacks()
