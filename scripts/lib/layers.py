# SPDX-License-Identifier: GPL-2.0-or-later
"""The reader's includes point down its layers: never up, and never sideways."""

import os
import re
from pathlib import Path

# A folder that is not listed belongs to the one that holds it.
LAYERS = (
    ("cli",),
    ("top", "push"),
    ("record", "history", "import", "export", "scope"),
    ("analysis/stalls",),
    ("record/module", "record/perf", "record/store", "analysis/views"),
    ("record/encode", "analysis/timeline"),
    ("process", "runtimes", "analysis/naming", "scope/collect", "record/config"),
    ("unwind", "symbols", "capture", "analysis/profile"),
    ("elf",),
    ("base",),
)
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+)[">]')


def _folder_of(name: str) -> str | None:
    """The innermost listed folder that holds a file, whose name is relative to user/."""
    return next((str(folder) for folder in Path(name).parents if str(folder) in DEPTH), None)


def violations(path: Path, text: str) -> list[str]:
    """Checks one file, whose path starts with user/."""
    own = _folder_of(str(path.relative_to("user")))
    if own is None:
        return [f"{path}: {path.parent} is in no layer; add it to scripts/lib/layers.py"]
    found = []
    for number, line in enumerate(text.splitlines(), 1):
        if not (include := INCLUDE.match(line)):
            continue
        name = include[1]
        if name.startswith("."):
            name = os.path.relpath(path.parent / name, "user")
        other = _folder_of(name)
        if other is not None and other != own and DEPTH[other] <= DEPTH[own]:
            found.append(f"{path}:{number}: {other}/ is not in a layer below {own}/")
    return found
