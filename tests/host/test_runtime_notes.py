# SPDX-License-Identifier: GPL-2.0-or-later
"""Notes on what stacks lack of a language's frames."""

import subprocess

import pytest

from harness.captures import MS, Capture, ProcessFlag

# As in user/base/language.h and user/capture/event.h.
PYTHON, LACKS_MODULE = 1, 17


@pytest.mark.parametrize("followed, is_noted", [(10, False), (20, True), (0, True)])
def test_a_note_concerns_only_what_the_output_shows(beeread, tmp_path, followed, is_noted):
    """A waker has its stack recorded, though it is not followed."""
    capture = Capture(followed=followed)

    def thread(pid, name):
        flags = ProcessFlag.FOLLOWED if pid == followed else 0
        return capture.thread(pid, name, capture.process(pid, name, flags=flags))

    program, python = thread(10, "program"), thread(20, "python3")
    capture.add("runtime_lack", MS, lacking=python, language=PYTHON, lack=LACKS_MODULE)
    capture.waking(MS, python, program, stack=capture.stack("main", "write"))
    capture.sample(2 * MS, program if followed == 10 else python, capture.stack("main"))
    command = [beeread, "-i", capture.save(tmp_path / "a.bee"), "-o", tmp_path / "a.folded"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert ("Python's functions are not named" in said) == is_noted
