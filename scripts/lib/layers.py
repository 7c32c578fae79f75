# SPDX-License-Identifier: GPL-2.0-or-later
"""The reader's includes point down its layers: never up, and never sideways."""

import os
import re
from pathlib import Path

LAYERS = (
    ("cli",),
    ("record", "import", "export", "scope"),
    ("analysis",),
    ("process",),
    ("unwind", "symbols", "capture"),
    ("elf",),
    ("base",),
)
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+)[">]')


def violations(path: Path, text: str) -> list[str]:
    """Checks one file, whose path starts with user/."""
    own = path.parts[1]
    if own not in DEPTH:
        return [f"{path}: {own} is in no layer; add it to scripts/lib/layers.py"]
    found = []
    for number, line in enumerate(text.splitlines(), 1):
        if not (include := INCLUDE.match(line)):
            continue
        name = include[1]
        if name.startswith("."):
            name = os.path.relpath(path.parent / name, "user")
        other = name.partition("/")[0]
        if other != own and other in DEPTH and DEPTH[other] <= DEPTH[own]:
            found.append(f"{path}:{number}: {other}/ is not in a layer below {own}/")
    return found
