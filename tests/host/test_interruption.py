# SPDX-License-Identifier: GPL-2.0-or-later
"""A signal leaves nothing behind of the output that was being written."""

import signal
import subprocess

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
