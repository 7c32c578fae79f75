# SPDX-License-Identifier: GPL-2.0-or-later
"""Running programs on this machine, and reporting how that went."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Mapping

CHECKOUT = Path(__file__).resolve().parents[2]
SCRIPTS = CHECKOUT / "scripts"
BUILD = CHECKOUT / "build"
CPUS = len(os.sched_getaffinity(0))
JOBS = f"-j{CPUS}"

# Debian keeps depmod and modprobe off an ordinary user's path.
PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"


class Failure(Exception):
    """An error whose message is all that the user needs."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(f"{message}\n{output}".rstrip())
        self.output = output.rstrip()


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(
    *command: str | Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    show_warnings: bool = False,
) -> str:
    """Returns the command's standard output. A failure carries all that it printed."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            cwd=cwd,
            env={**os.environ, "PATH": PATH, "LC_ALL": "C", **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise Failure(f"{words[0]} is not installed; run scripts/install-packages") from None
    if done.returncode:
        raise Failure(f"{shlex.join(words)} failed:", done.stdout + done.stderr)
    if show_warnings:
        sys.stderr.write(done.stderr)
    return done.stdout
