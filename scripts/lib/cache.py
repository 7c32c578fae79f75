# SPDX-License-Identifier: GPL-2.0-or-later
"""Things that are fetched or built once, and shared by every checkout of one user."""

import contextlib
import fcntl
import hashlib
import os
import shutil
from pathlib import Path
from typing import Callable, Iterator

from .host import note

ROOT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "beeprof"


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keeps other processes out of a directory, which need not exist."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with open(directory.parent / f".{directory.name}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note(f"Waiting for another process to finish with {directory}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def entry(name: str, fill: Callable[[Path], object], recipe: str = "") -> Path:
    """Returns a directory that `fill` has filled. Another recipe gives another directory."""
    if recipe:
        name += "-" + hashlib.sha256(recipe.encode()).hexdigest()[:8]
    directory = ROOT / name
    # Filled in place, not renamed: compilers and kernel trees remember where they are.
    complete = directory / ".complete"
    with locked(directory):
        if not complete.exists():
            note(f"Preparing {directory} (first use only)")
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            fill(directory)
            complete.touch()
    return directory
