# SPDX-License-Identifier: GPL-2.0-or-later
"""A shell in a tmux of its own, whose screen a test can read."""

import os
import re
import subprocess
import tempfile
import time

PROMPT = "ready>"


def wait_until(condition, describe=lambda: "", timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain\n{describe()}"
        time.sleep(0.05)
    return result


class Terminal:
    def __init__(self, folder, path):
        # A socket's path must be short.
        self._private = tempfile.TemporaryDirectory()
        self._environment = {
            "PATH": f"{path}:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "HISTFILE": "",
            "SHELL": "/bin/sh",
        }
        # dash, unlike bash, never mends the terminal's modes.
        shell = f"exec env PS1='{PROMPT} ' TERM=screen-256color dash -i"
        self.tmux("-f", "/dev/null", "new", "-d", "-x", "80", "-y", "24", "-c", folder, shell)
        self.wait_for(PROMPT)
        self.device = self.ask("pane_tty")

    def tmux(self, *words):
        command = ["tmux", "-u", "-S", f"{self._private.name}/socket", *map(str, words)]
        return subprocess.check_output(command, env=self._environment, text=True)

    def ask(self, variable):
        return self.tmux("display", "-p", f"#{{{variable}}}").strip()

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", text.replace(";", "; ") + "\r")

    def wait_for(self, pattern):
        """Returns the match. Each line can have a ^ and a $."""
        return wait_until(lambda: re.search(pattern, self.screen(), re.MULTILINE), self.screen)

    def state(self):
        """All that a program must put back."""
        modes = subprocess.check_output(["stty", "-g", "-F", self.device], text=True)
        return modes, *map(self.ask, ("alternate_on", "cursor_flag", "keypad_cursor_flag"))

    def close(self):
        self.tmux("kill-server")
        self._private.cleanup()
